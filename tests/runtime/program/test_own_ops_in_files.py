"""Users' ops in saved programs, bare graphs and models, and on the command line."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.codecs_for_tests import build
from helpers.graphs import graph
from helpers.locations import ROOT
from helpers.manual_pages import shell
from helpers.model_samples import LLAMA
from helpers.opwire_command import invoke
from opwire._ops import own

SCHEMA = """
package: my_ops
root: Op
types:
  Mode: {enum: u8, values: {Add: 0, Mul: 1}}
  Extra: {fields: {bias: f64}}
  Op:
    union: u16
    variants:
      Blend:
        tag: 7
        operands: x, y
        fields: {by: f32, count: u32, mode: Mode, extra: Extra}
"""


@pytest.fixture(autouse=True)
def _nothing_registered(monkeypatch, tmp_path):
    monkeypatch.setattr(own, "_CLASSES", {})
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)


def defined(schema=SCHEMA):
    package = build(schema)

    @opwire.define_op(package.Blend, rule=lambda op, x, y: x)
    def blend(op, x, y, *, out):
        out[...] = x * op.by + y if op.mode.name == "Add" else x * y

    return package


def blend_of(package, by=0.5):
    return package.Blend(by, 3, package.Mode.Add, package.Extra(0.1))


def saved(package, path="a.opw", by=0.5):
    b = opwire.Builder("blend")
    x = b.relu(b.input("x", opwire.TensorSpec(("n", 2))))
    b.output(x)
    b.output(b.apply(blend_of(package, by), x, b.constant("c", [10.0, 20.0])), "y")
    (program := b.build()).save(path)
    return program


def results_of(program):
    results, record = opwire.Session(program).run_recorded({"x": [[2, -2]]})
    return results["y"].tolist(), record.graph_sha256


@pytest.mark.parametrize("by", [0.5, -0.0, 0.1, float("inf")])
def test_a_program_comes_back_as_it_was(by):
    program = saved(defined(), by=by)
    loaded = opwire.load_program("a.opw")
    assert (loaded.graph, loaded.outputs) == (program.graph, program.outputs)
    assert results_of(loaded)[1] == results_of(program)[1]
    loaded.save("b.opw")
    assert Path("b.opw").read_bytes() == Path("a.opw").read_bytes()


@pytest.mark.parametrize(
    ("old", "new"),
    [("", ""), ("{Add: 0, Mul: 1}", "{Mul: 0, Sub: 1, Add: 2}"), ("u16", "u8")],
)
def test_an_edit_that_keeps_the_meaning(old, new):
    saved(defined())
    defined(SCHEMA.replace(old, new))
    assert results_of(opwire.load_program("a.opw"))[0] == [[11, 20]]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("tag: 7", "tag: 8"),
        ("x, y", "y, x"),
        ("by: f32", "by: f64"),
        ("count: u32", "count: i32"),
        ("by: f32, count: u32", "count: u32, by: f32"),
        ("count: u32", "times: u32"),
        ("extra: Extra", "extra: Extra, more: {type: u8, default: 0}"),
        ("Add: 0", "Sum: 0"),
        ("bias: f64", "bias: f32"),
        ("bias: f64", "bias: f64, gain: {type: f64, default: 2}"),
    ],
)
def test_a_changed_op_is_refused(old, new):
    saved(defined())
    defined(SCHEMA.replace(old, new))
    with pytest.raises(opwire.Unsupported, match=r"a\.opw.*my_ops\.Blend has changed"):
        opwire.load_program("a.opw")


def test_an_op_of_that_name_in_another_package_is_not_taken():
    saved(defined())
    own._CLASSES.clear()
    defined(SCHEMA.replace("my_ops", "their_ops"))
    with pytest.raises(opwire.Unsupported, match=r"my_ops\.Blend has no rule"):
        opwire.load_program("a.opw")


def test_a_package_from_the_first_release_saves_too():
    del (package := defined()).Blend._FIELD_TYPES
    saved(package)
    defined()
    assert results_of(opwire.load_program("a.opw"))[0] == [[11, 20]]


@pytest.mark.parametrize("text", ["", "[]", "[" * 100_000, '{"by": "x"}'], ids=len)
def test_attributes_that_make_no_sense(text):
    stored = replace(own.to_custom(blend_of(defined())), attributes=text)
    nodes = graph((stored, "x x", "y"))
    with pytest.raises(opwire.OpwireError, match=r"my_ops\.Blend"):
        opwire.Session(nodes).run({"x": [1.0]})
    Path("a.graph").write_bytes(ir.serialize(nodes))
    assert "my_ops.Blend" in invoke("inspect", "a.graph").stdout


def test_inspect_and_diff_need_no_definition():
    saved(defined())
    saved(defined(SCHEMA.replace("count: u32", "count: u8")), "b.opw", by=0.1)
    own._CLASSES.clear()
    fields = 'count=3, mode="Add", extra={"bias": 0.1})'
    shown = invoke("inspect", "a.opw")
    assert shown.exit_code == 0 and f"y = my_ops.Blend(by=0.5, {fields}" in shown.stdout
    report = json.loads(invoke("inspect", "a.opw", "--format", "json").stdout)
    assert report["outputs"] == {"relu": "float32[n, 2]", "y": "unknown"}
    assert report["ops"] == {"Relu": 1, "my_ops.Blend": 1}
    assert "my_ops.Blend" in invoke("inspect", "a.opw", "--format", "dot").stdout
    changes = json.loads(invoke("diff", "a.opw", "b.opw", "--format", "json").stdout)
    node, declaration = changes["changes"]
    assert node["new"] == f"y = my_ops.Blend(by=0.1, {fields} <- relu, c"
    assert "count: u32" in declaration["old"] and "count: u8" in declaration["new"]


KERNELS = """
import opwire, my_ops

@opwire.define_op(my_ops.Blend, rule=lambda op, x, y: x)
def blend(op, x, y, *, out):
    out[...] = x * op.by + y
"""


def test_only_the_option_imports():
    saved(defined())
    Path("code").mkdir()
    Path("my_ops.yaml").write_text(SCHEMA)
    shell("opwire-schema generate my_ops.yaml -o code")
    Path("code/kernels.py").write_text(KERNELS)
    Path("my_ops.py").write_text("raise SystemExit('imported')")
    np.save("x.npy", np.float32([[2, -2]]))
    run = "opwire run a.opw --input x=x.npy -o out.npz"
    assert "my_ops.Blend has no rule and kernel" in shell(run, ".", status=2)
    shell(f"{run} --ops code/kernels.py")
    assert np.load("out.npz")["y"].tolist() == [[11, 20]]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent_ops", "--ops absent_ops: ModuleNotFoundError: No module named"),
        ("broken_ops", "broken_ops.py:2: ZeroDivisionError: division by zero"),
        ("json.py", "another module is called 'json'; rename the file"),
        ("", "Empty module name"),
    ],
)
def test_a_module_that_does_not_import(name, message):
    Path("broken_ops.py").write_text("\n1 / 0")
    Path("json.py").touch()
    result = invoke("plan", "a.opw", "--ops", name)
    assert result.exit_code == 2 and message in result.stderr


def test_a_model_with_an_op_of_your_own():
    *nodes, last = opwire.extract_graph(LLAMA).nodes
    blend = ir.Node(0, blend_of(defined()), ["raw", "raw"], last.outputs)
    edited = ir.Graph([*nodes, replace(last, outputs=["raw"]), blend])
    opwire.embed_graph(LLAMA, edited, "new.gguf")
    expected = 1.5 * opwire.load_model(LLAMA).logits([1, 2])
    np.testing.assert_allclose(opwire.load_model("new.gguf").logits([1, 2]), expected)

    Path("a.graph").write_bytes(ir.serialize(opwire.portable_graph(edited)))
    bench = "bench", LLAMA, "--graph", "a.graph", "-p4", "-n2", "--rounds=1"
    assert invoke(*bench).exit_code == 0
    own._CLASSES.clear()
    assert "my_ops.Blend has no rule" in invoke(*bench).stderr
    assert "my_ops.Blend" in invoke("inspect", "new.gguf").stdout


def test_a_bare_graph_in_the_bytes_of_a_copy():
    text = (ROOT / "schema/graph.yaml").read_text("utf-8")
    text = text.replace("package: opwire_graph", "package: my_graph")
    entry = "\n      Twice: {tag: 40000, operands: x}\n  SampleMethod:"
    text = text.replace("\n  SampleMethod:", entry).replace(" Silu:", " Thrice:")
    mine = build(text)
    for kind, factor in (mine.Twice, 2), (mine.Thrice, 3):
        opwire.define_op(kind, rule=lambda op, x: x)(
            lambda op, x, out, factor=factor: np.multiply(x, factor, out=out)
        )
        nodes = mine.Graph([mine.Node(0, kind(), ["x"], ["y"])])
        Path(f"{factor}.graph").write_bytes(mine.serialize(nodes))
    np.save("x.npy", np.float32([4]))
    invoke("run", "2.graph", "--input", "x=x.npy", "-o", "y.npy")
    assert np.load("y.npy").tolist() == [8]
    # Thrice has the tag of our Silu.
    assert "read it differently" in invoke("inspect", "3.graph").stderr
