"""The commands, on pipelines."""

import json
from dataclasses import replace

import pytest

import opwire_graph as ir
import opwire_halide as hl
from helpers.codecs_for_tests import command
from helpers.halide_files import SMALL, read
from helpers.locations import ROOT
from helpers.opwire_command import invoke
from opwire import halide

SCHEMA = ROOT / "schema/halide.yaml"


@pytest.fixture
def stored(tmp_path):
    """Write a reference file, changed or not, under a name that says nothing."""

    def stored(name, change=None):
        data = read(name)
        if change:
            data = hl.serialize(halide.rewrite(hl.deserialize(data), change))
        (path := tmp_path / str(len(list(tmp_path.iterdir())))).write_bytes(data)
        return path

    return stored


def test_inspect_shows_inputs_formulas_and_schedules(stored):
    path = stored("brighten.hlpipe")
    assert invoke("inspect", path).stdout.endswith(
        "inputs\n  gain   float32\n  input  uint8, 1-dimensional\n\n"
        "outputs\n  brighten  uint8 over (x)\n\n"
        "functions\n"
        "  brighten(x) = uint8(min(float32(input_im(x)) * gain, 255.0f))\n"
        "    split x into x.xo and x.xi by 8, ShiftInwards\n"
        "    loops x.xo, x.xi (Vectorized)\n"
        "  input_im(_0) = input(_0)\n"
    )
    report = json.loads(invoke("inspect", path, "--format", "json").stdout)
    assert report["functions"]["input_im"] == ["input_im(_0) = input(_0)"]
    assert invoke("inspect", path, "--format", "dot").stdout.count("->") == 3


@pytest.mark.parametrize("name", SMALL)
def test_every_file_is_shown_and_equals_its_copy(stored, name):
    assert invoke("inspect", stored(name)).exit_code == 0
    result = invoke("diff", stored(name), stored(name, lambda node: None))
    assert (result.stdout, result.exit_code) == ("no differences\n", 0)


def test_a_faulty_file_is_shown_and_a_damaged_one_refused(stored):
    def dangle(node):
        return replace(node, func_index=9) if isinstance(node, hl.Call) else None

    result = invoke("inspect", path := stored("brighten.hlpipe", dangle))
    assert result.exit_code == 1 and "func_index 9 dangles" in result.stderr
    assert "input_im(_0) = input(_0)" in result.stdout
    assert "is a Halide pipeline" in invoke("plan", path).stderr
    path.write_bytes(path.read_bytes()[:900])
    result = invoke("inspect", path)
    assert result.exit_code == 2 and "there are 900" in result.stderr


def differences(*paths):
    result = invoke("diff", *paths, "--format", "json")
    changes = json.loads(result.stdout)["changes"]
    assert result.exit_code == bool(changes)
    return [(c["change"], c["name"], c["old"], c["new"]) for c in changes]


def test_inspect_shows_the_schedule_of_each_specialization(tmp_path):
    x, wide = halide.var("x"), halide.param("wide", "bool")
    function = halide.Function("f", [x], halide.select(wide, x, 0))
    plain = function.func.init_def
    parallel = function.run_as("x", hl.ForType.Parallel).func.init_def
    nested = [
        hl.Specialization(wide.expr, parallel, ""),
        hl.Specialization(halide.cast("bool", True).expr, plain, "narrow"),
    ]
    outer = hl.Specialization(wide.expr, replace(plain, specializations=nested), "")
    first = replace(plain, specializations=[outer])
    function.func = replace(function.func, init_def=first)
    halide.save(halide.assemble(function), tmp_path / "f.hlpipe")
    assert invoke("inspect", tmp_path / "f.hlpipe").stdout.endswith(
        "    specialize wide\n"
        "      specialize wide\n"
        "        loops x (Parallel)\n"
        '      otherwise fail with "narrow"\n'
    )


def test_diff_names_each_change_even_one_that_no_formula_shows(stored):
    def change(node):
        if isinstance(node, hl.Split):
            return replace(node, factor=replace(node.factor, value=4))
        is_read = isinstance(node, hl.Call) and node.name == "input"
        return replace(node, param_name="other") if is_read else None

    assert differences(
        stored("brighten.hlpipe"), stored("brighten.hlpipe", change)
    ) == [
        ("changed", "brighten.init_def.stage_schedule.splits[0].factor", "8", "4"),
        ("changed", "input_im.init_def.values[0].param_name", '"input"', '"other"'),
    ]


def test_diff_shows_where_stored_data_differs_and_a_wrong_list_of_names(stored):
    def change(node):
        if isinstance(node, hl.Buffer):
            return replace(node, data=node.data[:-2] + b"\x01\x00")
        if isinstance(node, hl.Pipeline):
            return replace(node, func_names_in_order=["other"])
        return None

    assert differences(stored("lookup.hlpipe"), stored("lookup.hlpipe", change)) == [
        ("changed", "table.data[14:]", "5802", "0100"),  # 600 became 1
        ("added", "func_names_in_order[0]", None, '"other"'),
    ]


def test_diff_passes_over_renumbering(stored, tmp_path):
    path, x = stored("wrappers.hlpipe"), halide.var("x")
    mixed = halide.functions_of(halide.load(path))["mixed"]
    halide.save(halide.assemble(mixed, halide.Function("a", [x], x)), tmp_path / "new")
    found = differences(path, tmp_path / "new")
    assert [change[:2] for change in found] == [
        ("added", "a"),
        ("added", "a"),
        ("added", "output_names[1]"),
    ]


@pytest.mark.parametrize("style", ["json", "yaml"])
def test_the_deep_file_goes_through_text(stored, tmp_path, style):
    text, again = tmp_path / f"deep.{style}", tmp_path / "again.hlpipe"
    result = command("decode", SCHEMA, stored("deep.hlpipe"), "-o", text)
    assert (result.exit_code, result.stderr) == (0, "")
    assert command("encode", SCHEMA, text, "-o", again).exit_code == 0
    assert halide.load(again) == hl.deserialize(read("deep.hlpipe"))


@pytest.mark.parametrize(
    ("number", "name"), [(0, "18.0.1"), (int.from_bytes(b"HLDE", "little"), "y")]
)
def test_a_graph_that_holds_the_marks_of_a_pipeline(number, name, tmp_path):
    graph = ir.Graph([ir.Node(number, ir.Relu(), ["x"], [name])])
    (path := tmp_path / "graph").write_bytes(ir.serialize(graph))
    assert invoke("inspect", path).stdout.startswith("graph of 1 node\n")
