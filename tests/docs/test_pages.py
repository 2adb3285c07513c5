"""Every command and code block of the manual, run as it is written."""

import inspect
import json
import re
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import yaml

import opwire
import opwire_graph as ir
import opwire_schema
from helpers import edited_models
from helpers.codecs_for_tests import build, commit, git, schema_text
from helpers.hf_models import edit_json, write_model
from helpers.manual_pages import PAGES, ROOT, Page, blocks_of, shell
from helpers.model_samples import DOT_MODEL, LLAMA
from helpers.onnx_samples import model, normal
from helpers.outside_tools import run

GRAPH_SCHEMA = (ROOT / "schema/graph.yaml").read_text("utf-8")
CHUNK = ir.Graph([ir.Node(1, ir.Chunk(axis=2, chunks=3), [], [])])


def test_every_page_with_a_block_has_a_test():
    tested = {
        name.removeprefix("test_").replace("_", "-")
        for name, test in globals().items()
        if name.startswith("test_") and "page" in inspect.signature(test).parameters
    }
    assert {path.stem for path in PAGES if blocks_of(path)} == tested


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_link_leads_somewhere(path):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", path.read_text("utf-8"), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            slugs = [
                re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
            ]
            assert anchor in slugs, (file, anchor)


def repository():
    """With the graph schema and a stored graph, on main."""
    Path("schema").mkdir()
    Path("schema/graph.yaml").write_text(GRAPH_SCHEMA, "utf-8")
    shutil.copy(ROOT / "schema/graph.lock", "schema")
    Path("old.yaml").write_text(GRAPH_SCHEMA, "utf-8")
    Path("models").mkdir()
    for path in "model.graph", "models/a.graph":
        Path(path).write_bytes(ir.serialize(CHUNK))
    git("init", "--quiet", "--initial-branch", "main")
    commit()


def edit_schema(old, new):
    assert GRAPH_SCHEMA.count(old) == 1
    Path("schema/graph.yaml").write_text(GRAPH_SCHEMA.replace(old, new), "utf-8")


def swap_fields():
    edit_schema("{axis: u32, chunks: u32}", "{chunks: u32, axis: u32}")


def unnumbered(message):
    """Without its line or byte, which any edit to the graph schema would move."""
    return re.sub(r"(yaml:|at byte )\d+", r"\1", message)


def a_folder_in_place_of_the_hub():
    """With a tiny model. `make demo` converts and runs the real one."""
    Path("HuggingFaceTB").mkdir()
    write_model(folder := Path("HuggingFaceTB/SmolLM2-135M-Instruct"), "llama-tied-f16")
    template = "{% for message in messages %}{{ message.content }}{% endfor %}"
    edit_json(folder / "tokenizer_config.json", chat_template=template)


def test_README(page):
    ci = (ROOT / ".ci/run").read_text().splitlines()
    assert {line.split("#")[0].strip() for line in page.take("sh").splitlines()} <= {
        *ci
    }
    Path("demo.yaml").write_text(page.take("yaml"))
    shell("opwire-schema generate demo.yaml -o .")
    Path("use.py").write_text(page.take("python"))
    shell("python use.py")
    like_tflite = edited_models.FLAT_SCHEMA.replace("graphs", "subgraphs")
    net = edited_models.package(like_tflite.replace(" ops:", " operators:"))
    page.names |= {"ir": net, "data": net.serialize(edited_models.model(net))}
    page.python()
    [graph] = net.deserialize(page.names["data"]).subgraphs
    assert [tensor.name for tensor in graph.tensors] == ["x", "w", "a", "y"]
    repository()
    swap_fields()
    report = shell("opwire-schema diff --against main schema/graph.yaml", status=1)
    assert unnumbered(report).startswith(unnumbered(page.take("text")))
    a_folder_in_place_of_the_hub()
    assert page.sh()[1].strip()


def test_schema(page):
    example = page.take("yaml")
    Path("demo.yaml").write_text(example)

    repository()
    Path("schema/p.yaml").write_text("package: p\nroot: Program\n" + page.take("yaml"))
    assert "graph.yaml" in shell("opwire-schema reference schema/p.yaml")
    Path("bad.yaml").write_text(example.replace("type: f32", "type: f23"))
    assert shell("opwire-schema lock bad.yaml", status=2) == page.take("text")

    Path("demo.yaml").write_text(page.take("yaml") + example)
    assert page.sh()[-1] == GRAPH_SCHEMA.split("#\n", 1)[1]  # less the editors' line
    assert Path("generated/demo_ir/__init__.py").exists() and Path("demo.md").exists()
    page.python()
    assert page.names["ir"].Relu.TAG == 0


def test_packed_wire(page):
    for _ in range(3):
        Path("s.yaml").write_text(page.take("yaml"))
        Path("use.py").write_text(page.take("python"))
        shell("rm -f s.lock; opwire-schema generate s.yaml -o .; python use.py")


def test_editing(page):
    Path("net.yaml").write_text(page.take("yaml"))
    page.python()
    command, printed = page.take("console").split("\n", 1)
    assert shell(command.removeprefix("$ "), status=1) == printed
    jvm = yaml.safe_load((ROOT / "examples/formats/jvm.yaml").read_text("utf-8"))
    shown, whole = yaml.safe_load(page.take("yaml"))["references"], jvm["references"]
    assert shown["Index"] == whole["Index"]
    holds = (each["Attribute.info"]["holds"].items() for each in (shown, whole))
    assert next(holds) < next(holds)
    assert '"-> h"' in page.sh(0, 1)[-1]
    page.python()


def test_rust_and_cpp(page):
    repository()
    page.sh()
    for file in "opwire_graph.hpp", "opwire_graph-rs/src/codec.rs":
        assert (
            Path("generated", file).read_bytes()
            == (ROOT / "generated" / file).read_bytes()
        )

    Path("kind.yaml").write_text(schema_text(page.take("yaml"), "Kind"))
    assert "GeluTanh = 8" in opwire_schema.generate("kind.yaml", ".", "cpp").read_text()
    Path("graph.yaml").write_text(page.take("yaml"))
    page.sh()
    types = Path("src/graph/types.rs").read_text()
    assert "id: crate::NodeId" in types and "dims: Vec<usize>" in types
    Path("weights.yaml").write_text(page.take("yaml"))
    crate = opwire_schema.generate("weights.yaml", ".", "rust")
    types = (crate / "src/types.rs").read_text()
    assert "name: String" in types and "data: &'a [u8]" in types

    source = '#include <cstdio>\n#include "generated/opwire_graph.hpp"\n'
    source += f"int f(std::uint8_t* data, int size) {{ {page.take('cpp')} return 0; }}"
    run("g++", "-fno-exceptions", "-fsyntax-only", "-xc++", "-", input=source.encode())
    page.sh()
    assert '"error": "unknown_tag"' in Path("vectors.jsonl").read_text()


def test_tutorial(page):
    def console(status):
        command, output = page.take("console").removeprefix("$ ").split("\n", 1)
        assert shell(command, status=status) == output

    git("init", "--quiet", "--initial-branch", "main")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.com")
    (schema := Path("filter.yaml")).write_text(first := page.take("yaml"))
    console(0)
    page.sh()
    Path("use.py").write_text(page.take("python"))
    shell("python use.py")
    git("checkout", "--quiet", "-b", "passes")
    schema.write_text(first + "          passes: u8\n")
    console(1)
    schema.write_text(first.replace("value: 1", "value: 2") + page.take("yaml"))
    assert json.loads(page.sh()[2])[1] == {"Blur": {"radius": 5, "passes": 1}}
    assert "2 safe" in page.sh()[0]


def test_codec(page, capsys):
    page.python()
    page.python()
    assert capsys.readouterr().out == f"{ir.uses_engine()}\n"
    nodes = [*CHUNK.nodes * 3, ir.Node(0, ir.Rope(1, 2, 3), [], [])]
    message = page.take("text").strip()
    data = ir.serialize(ir.Graph(nodes))
    with pytest.raises(ir.DecodeError) as caught:
        ir.deserialize(data[: len(data) - 15])
    assert unnumbered(str(caught.value)) == unnumbered(message)


def test_flatbuffers(page):
    scene = build(page.take("yaml"))
    Path("scene.fbs").write_text(page.take("text"))
    git("init", "--quiet", "--initial-branch", "main")
    commit()
    value = scene.Scene("a", [scene.Dot(), scene.Box(2)], seed=0)
    Path("a.scene").write_bytes(data := scene.serialize(value))
    page.sh()
    assert json.loads(Path("a.json").read_text()) == scene.to_dict(value) | {
        "a": 0,
        "b": 0,
    }
    page.python()
    assert page.names["scene"].serialize(page.names["value"]) == data


def test_review(page):
    repository()
    swap_fields()
    reports = page.sh(1, 1, 1)
    assert unnumbered(reports[1]).startswith(unnumbered(page.take("text")))
    assert "a.graph" in reports[2]
    Path("other").mkdir()
    with chdir("other"):
        check_the_lock(page)

    step, locked = yaml.safe_load(page.take("yaml"))
    git("update-ref", "refs/remotes/origin/main", "main")
    assert shell(f"GITHUB_BASE_REF=main; {step['run']}", status=1).startswith("::error")
    shell(locked["run"], status=1)
    [entry] = yaml.safe_load(page.take("yaml"))
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    for used, hook in zip(entry["hooks"], hooks, strict=True):
        assert used["id"] == hook["id"]
        said = shell(f"{hook['entry']} schema/graph.yaml 2>&1", status=1)
        assert "field-moved" in said


def check_the_lock(page):
    def settle(*variants):
        fields = f"union: u16, variants: {{{', '.join(variants)}}}"
        text = f"package: p\nroot: Op\ntypes: {{Op: {{{fields}}}}}"
        Path("schema/graph.yaml").write_text(text)

    Path("schema").mkdir()
    git("init", "--quiet")
    rope = "Rope: {tag: 26, fields: {head_dim: u32, base: f32}}"
    for variants in ["Relu: 0", rope], ["Relu: 0"]:
        settle(*variants)
        shell("opwire-schema lock schema/graph.yaml")
        commit()
    assert page.take("yaml") in Path("schema/graph.lock").read_text()
    settle("Relu: 0", rope.replace("f32", "f64"))
    page.sh()
    assert "No file with a Rope" in Path("schema/graph.lock").read_text()
    assert page.take("text") in (ROOT / ".gitattributes").read_text()


def test_stored_files(page):
    repository()
    page.sh()
    assert yaml.safe_load(Path("model.yaml").read_text()) == ir.to_dict(CHUNK)
    assert Path("again.graph").read_bytes() == ir.serialize(CHUNK)

    command, listing = page.take("console").removeprefix("$ ").split("\n", 1)
    assert shell(command, status=1) == listing

    swap_fields()
    page.sh()
    swapped = ir.serialize(ir.Graph([ir.Node(1, ir.Chunk(3, 2), [], [])]))
    assert (
        Path("new.graph").read_bytes() == Path("models/a.graph").read_bytes() == swapped
    )
    page.sh()
    assert "+      chunks: 3" in shell("git diff models")


def test_programs(page):
    page.python()
    page.python()
    np.save("x.npy", np.float32([[3, 0, 0, 0]]))
    page.sh()
    assert np.load("out.npz")["y"].tolist() == [[2, 0]]


def test_passes(page):
    for _ in range(5):
        page.python()
    page.sh()
    assert opwire.load_program("small.opw").outputs["y"].shape == ("batch", 32)


def test_onnx(page):
    text = "(float[batch, 300] x) => (float y) { y = MatMul(x, w) }"
    Path("model.onnx").write_bytes(model(text, w=normal(300, 4)).SerializeToString())
    np.save("x.npy", np.ones((8, 300), "f4"))
    page.python()
    page.sh()
    assert np.array_equal(np.load("out.npz")["y"], page.names["y"])
    assert opwire.load_program("model.opw").outputs["y"].shape == ("batch", 4)


def test_planning(page):
    page.python()
    for name, dim in ("a", -1), ("b", 0):
        b = opwire.Builder("demo")
        h = b.input("h", opwire.TensorSpec(("batch", 4)))
        y = b.softmax(h, dim=dim, name="y")
        b.output(y)
        if name == "b":
            b.relu(y, name="z")
        b.build().save(f"{name}.opw")
    assert page.sh(0, 0, 1)[2] == page.take("text")
    assert "digraph" in Path("graph.dot").read_text()
    assert "<svg" in Path("arena.svg").read_text()


def test_debugging(page, capsys):
    page.python()
    assert capsys.readouterr().out == page.take("text")
    page.python()
    np.save("x.npy", np.float32([1, 2]))
    assert all(json.loads(text)["profile"]["ops"] for text in page.sh())


def test_halide(page):
    page.python()
    page.python()
    shown, changed = page.sh(0, 1)
    assert "result(x, y) = uint8(min(toned(x, y), 255.0f))" in shown
    assert "splits[0].factor: 16" in changed


def test_models(page, capsys):
    a_folder_in_place_of_the_hub()
    assert all(text.strip() for text in page.sh(input="Hello\n")[1:])
    page.python()
    assert capsys.readouterr().out
    page.python()
    assert page.names["state"].ids == tuple(page.names["ids"])
    assert json.loads(page.sh()[0])["decode"]["tokens_per_second"] > 0
    page.python()


def test_model_graphs(page):
    shutil.copy(LLAMA, "smol.gguf")
    Path("edited.graph").write_bytes(ir.serialize(opwire.extract_graph("smol.gguf")))
    page.sh()
    assert opwire.open_gguf("new.gguf").metadata["opwire.graph"]


def test_model_files(page):
    shutil.copy(LLAMA, "smol.gguf")
    page.names["opwire"] = opwire
    shutil.copy(DOT_MODEL, "tiny.model")
    for _ in range(3):
        page.python()
    assert page.names["block"].attn_q.shape[1] == page.names["tensor"].shape[1]


def test_development(page):
    for line in page.take("text").splitlines():
        assert (ROOT / line.split()[0]).is_dir()


def add_the_entry(entry, schema, package):
    text = schema.read_text().replace("\n  SampleMethod:", f"{entry}\n  SampleMethod:")
    schema.write_text(text.replace("package: opwire_graph", f"package: {package}"))


def test_adding_ops(page):
    Path("my_ops.yaml").write_text(page.take("yaml"))
    page.sh()
    Path("kernels.py").write_text(page.take("python"))
    Path("use.py").write_text(page.take("python"))
    shell("python use.py")
    np.save("x.npy", np.float32([-99, 99]))
    shown = page.sh()[-1]
    assert np.load("y.npy").tolist() == [0, 3]
    assert page.take("text") in shown
    page.take("yaml"), page.take("python")  # these are run in a clone, below


def test_adding_an_op_in_a_clone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual = Page("adding-ops")
    manual.take("yaml"), manual.take("python"), manual.take("python")
    for folder in "schema", "generated", "runtime":
        shutil.copytree(ROOT / folder, folder)
    add_the_entry(manual.take("yaml"), Path("schema/graph.yaml"), "opwire_graph")
    for name in "graph", "program":
        shell(f"opwire-schema generate schema/{name}.yaml -o generated")
    with Path("runtime/opwire/_ops/elementwise.py").open("a") as module:
        module.write(manual.take("python"))
    Path("use.py").write_text(
        "import opwire\n"
        "b = opwire.Builder('capped')\n"
        "b.output(b.soft_cap(b.input('x', opwire.TensorSpec([2])), cap=30), name='y')\n"
        "b.build().save('capped.opw')\n"
        "print(opwire.Session(opwire.load_program('capped.opw')).run({'x': [0, 999]}))"
    )
    assert "array([ 0., 30.]" in shell("python use.py", "generated", "runtime")
