"""`opwire inspect`, `diff`, `plan`, and `run` for programs."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import gguf
import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.graphs import graph
from helpers.locations import DATA
from helpers.opwire_command import invoke

MODEL = DATA / "gguf/llama-gqa-f32.gguf"
ODD = '</text><b>&amp;"]; \\N\x1b[2J\n\u202e'
NODES = (ir.Relu(), "x", "a"), (ir.Softmax(), "a", "b"), (ir.Add(), "a b", "y")


def command(line, status=0):
    result = invoke(*shlex.split(line))
    assert result.exit_code == status, result.output
    return result


def report(line, status=0):
    return json.loads(command(f"{line} --format json", status).stdout)


def save(name, factor=2.0, limit=None, label="x"):
    b = opwire.Builder(label, opwire.Contract(limit))
    x = b.input(label, opwire.TensorSpec(("n", 2)))
    b.output(b.relu(x * factor, name=f"{label}!"), name="file")
    b.build().save(name)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bare").write_bytes(ir.serialize(graph(*NODES)))
    save("program")
    np.save("x.npy", [[1, -1]])


def test_inspect_shows_each_kind_of_file():
    assert "1  b = Softmax(dim=-1) <- a" in command("inspect bare").stdout
    assert report("inspect program")["outputs"] == {"file": "float32[n, 2]"}
    model = report(f"inspect '{MODEL}'")
    theirs = gguf.GGUFReader(MODEL).tensors
    assert model["model"]["architecture"] == "llama"
    assert model["model"]["parameters"] == f"{sum(t.n_elements for t in theirs):,}"
    assert model["model"]["tensors"] == f"{len(theirs)} F32"
    assert list(model["inputs"]) == ["input_ids", "pos"]
    assert model["weights"]["model.norm.weight"].startswith("F32[")
    Path("cycle").write_bytes(ir.serialize(graph((ir.Relu(), "a", "a"))))
    assert "is in a cycle" in command("inspect cycle", status=1).stderr


def test_diff_ignores_ids_and_order_and_names_each_change():
    def changes(*nodes):
        renumbered = [replace(node, id=99 - node.id) for node in graph(*nodes).nodes]
        Path("new").write_bytes(ir.serialize(ir.Graph(renumbered)))
        found = report("diff bare new", status=int({*nodes} != {*NODES}))["changes"]
        return [(change["change"], change["name"]) for change in found]

    assert changes(*NODES[::-1]) == []
    assert changes(NODES[0], (ir.Softmax(0), "a", "b"), NODES[2]) == [("changed", "b")]
    assert changes(*NODES[:2], (ir.Tanh(), "b", "z")) == [
        ("added", "z"),
        ("removed", "y"),
    ]
    renamed = (ir.Relu(), "x", "c"), (ir.Softmax(), "c", "b"), (ir.Add(), "c b", "y")
    assert changes(*renamed) == [("changed", "c")]
    save("other", factor=3.0)
    assert "changed - constants number: " in command("diff program other", 1).stdout
    command(f"extract '{MODEL}' -o extracted")
    assert command(f"diff '{MODEL}' extracted").stdout == "no differences\n"


def test_plan_shows_the_steps_and_checks_the_limit():
    table = command("plan bare --input 'x=float32[n, 16]' --dim n=2").stdout
    assert re.search(
        r"2 +Softmax +(native|numpy) +b +float32\[2, 16\] +128 B +2-3 +arena", table
    )
    assert re.search(r"peak +unknown +bind n", command("plan program").stdout)
    peak = opwire.load_model(MODEL).plan(tokens=3).peak_memory_bytes
    assert report(f"plan '{MODEL}' --dim tokens=3")["peak_memory_bytes"] == peak
    save("limited", limit=1000)
    assert "over the memory limit" in command("plan limited --dim n=1", 1).stderr
    assert "--dim NAME=N" in command("plan limited", 1).stderr


def test_plan_takes_a_limit_for_a_graph_or_in_place_of_a_programs():
    line = "plan bare --input 'x=float32[1000]' --max-memory"
    assert command(f"{line} 1kB", 1).stderr.endswith(
        "limit of 1,000; raise it, or use smaller inputs\n"
    )
    assert re.search(r"limit .* 1,000,000\n", command(f"{line} 1MB").stdout)
    save("limited", limit=1000)
    command("plan limited --dim n=1 --max-memory 1MB")
    long = command(f"plan '{MODEL}' --context 99999 --max-memory 1MB", 1)
    assert "ask for a shorter context" in long.stderr


def test_a_models_graph_alone_lacks_its_weights():
    command(f"extract '{MODEL}' -o alone")
    assert "MODEL --graph FILE" in command("plan alone", 2).stderr


def test_names_stay_text():
    save("odd", label=ODD)
    shown = (
        ODD.replace("\x1b", "\\x1b").replace("\n", "\\n").replace("\u202e", "\\u202e")
    )
    for line in "inspect odd", "plan odd --dim n=99 --svg odd.svg":
        assert shown in command(line).stdout
    assert shown in command("diff program odd", status=1).stdout
    picture = ElementTree.parse("odd.svg")
    tags = {element.tag.rpartition("}")[2] for element in picture.iter()}
    assert tags == {"svg", "rect", "line", "text", "title"}
    assert shown in [element.text for element in picture.iter()]
    dot = command("inspect odd --format dot").stdout
    outside_strings = re.sub(r'"(?:[^"\\\n]|\\["\\n])*"', "", dot)
    assert "text" in dot and "text" not in outside_strings and "&amp;amp;" in dot


def test_run_writes_the_outputs_and_prints_a_record():
    record = json.loads(command("run program --input x=x.npy -o out.npz").stdout)
    assert record["graph_name"] == "x" and record["output_sha256"]
    with np.load("out.npz") as results:
        assert results["file"].tolist() == [[2, 0]]


def test_a_npy_file_takes_a_single_result():
    command("run program --input x=x.npy -o out.npy")
    assert np.load("out.npy").tolist() == [[2, 0]]

    b = opwire.Builder("two")
    x = b.input("x", opwire.TensorSpec((1, 2), "float32"))
    b.output(b.relu(x), name="y")
    b.output(b.add(x, x), name="z")
    b.build().save("two")
    refusal = command("run two --input x=x.npy -o out.npy", status=2).stderr
    assert "there are 2 results; use -o FILE.npz" in refusal
    assert np.load("out.npy").tolist() == [[2, 0]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect x.npy", "is a NumPy array, not a graph"),
        ("diff bare nothing", "cannot read"),
        ("chat program", "is a saved program"),
        ("plan bare", "missing inputs: 'x'; give each with --input NAME=SPEC"),
        ("run program x.npy -o out", "an array after --input NAME="),
        ("plan bare --input x=2x3", "not a spec such as"),
        ("plan program --dim n=-1", "not a length"),
        ("plan program --svg out", "bind n with --dim"),
        ("plan program --dim n=1 --svg program", "the file being planned"),
        ("run program", "-o FILE.npz"),
        ("run program -o out", "inputs: 'x'; give each with --input NAME=FILE.npy"),
        ("run program --input x -o out", "has no '='"),
        ("run program --input x=bare -o out", "not a .npy file"),
        ("run program --input x=x.npy -o x.npy", "is a file that the run reads"),
        ("run program --input x=x.npy -o out --max-memory 1KB", "limit of 1,000"),
        ("run program --input x=x.npy -o out -p hi", "--prompt is for text"),
    ],
)
def test_a_mistake_exits_with_2_and_writes_nothing(line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in command(line, status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("start", "kind"),
    [(b"\x1c\0\0\0TFL3", "a TFLite model"), (b"\x1c\0\0\0ET12", "an ExecuTorch")],
)
def test_a_file_of_another_format_is_named(tmp_path, start, kind):
    (path := tmp_path / "model").write_bytes(start + bytes(99))
    empty = ir.Graph([])
    for use in (
        opwire.load_model,
        opwire.load_program,
        opwire.from_onnx,
        lambda path: opwire.Session(empty, weights=path),
    ):
        with pytest.raises(opwire.FileError, match=f"is {kind}"):
            use(path)
    assert f"is {kind}" in command(f"inspect {path}", status=2).stderr


def test_unknown_bytes_are_no_graph_and_a_program_is_no_weights():
    Path("junk").write_bytes(bytes(range(99)))
    said = command("inspect junk", status=2).stderr
    assert "not a valid graph" in said and "`opwire-schema explain SCHEMA FILE`" in said
    with pytest.raises(opwire.FileError, match="is a saved program, not a GGUF"):
        opwire.Session(ir.Graph([]), weights="program")
