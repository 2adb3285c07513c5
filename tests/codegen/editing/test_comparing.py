"""compare, check and decode --brief, and dangling references in encode and migrate."""

import hashlib
import json
import random
from pathlib import Path

import pytest

from helpers.codecs_for_tests import command
from helpers.edited_models import (
    FLAT_SCHEMA,
    SCHEMA,
    WEIGHTS,
    model,
    package,
    without_relu,
)
from opwire_schema._data.alignment import Likeness, align


@pytest.fixture(params=[SCHEMA, FLAT_SCHEMA], ids=["packed", "flatbuffers"])
def ir(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.yaml").write_text(request.param)
    ir = package(request.param)
    Path("a").write_bytes(ir.serialize(model(ir)))
    return ir


def compared(ir, thawed, *flags):
    Path("b").write_bytes(ir.serialize(ir.freeze(thawed)))
    done = command("compare", "s.yaml", "a", "b", *flags)
    assert done.exit_code == 1, done.output
    return done.stdout


def test_removing_an_op_is_a_few_lines(ir):
    assert compared(ir, without_relu(ir, model(ir))).splitlines() == [
        '- graphs[0].tensors[3]: {"name": "b", "shape": [4], "buffer": "-> [4]"}',
        '- graphs[0].ops[1]: {"kind": "Relu", "inputs": ["-> a"], "outputs": ["-> b"]}',
        '~ graphs[0].ops[2].inputs: ["-> b", "-> w", null] => ["-> a", "-> w", null]',
        '- buffers[4]: {"data": ""}',
    ]
    same = command("compare", "s.yaml", "a", "a")
    assert (same.exit_code, same.output) == (0, "")


def test_a_change_shows_once_and_not_where_it_is_referred_to(ir):
    thawed = ir.thaw(model(ir))
    [graph] = thawed.graphs
    graph.tensors[2].name, graph.ops[2].kind.scale = "z", 0.1
    graph.tensors.insert(0, graph.tensors.pop())
    thawed.buffers[2].data = other = bytes(2000)
    old, new = (hashlib.sha256(each).hexdigest()[:16] for each in (WEIGHTS, other))
    assert [
        tuple(e.values())
        for e in json.loads(compared(ir, thawed, "--format", "json"))["changes"]
    ] == [
        ("graphs[0].tensors[2].name", "a", "z"),
        ("graphs[0].tensors[4]", {"$position": 4}, {"$position": 0}),
        ("graphs[0].ops[2].kind.scale", 1.0, 0.1),
        ("buffers[2].data", f"64 bytes, sha256:{old}", f"2,000 bytes, sha256:{new}"),
    ]


def test_brief_text_is_for_reading_only(ir):
    assert command("decode", "s.yaml", "a", "--brief", "-o", "a.yaml").exit_code == 0
    [graph] = json.loads(command("decode", "s.yaml", "a", "--brief").stdout)["graphs"]
    assert graph["ops"][0] == {
        "kind": "Conv",
        "inputs": ["-> x", "-> w", None],
        "outputs": ["-> a"],
    }
    assert graph["ops"][2]["kind"] == {"Conv": {"stride": 2}}
    done = command("encode", "s.yaml", "a.yaml", "-o", "b")
    assert done.exit_code == 2 and "decode --brief" in done.stderr


def test_a_dangling_reference_is_found_and_never_written(ir):
    form = ir.to_dict(model(ir))
    form["signatures"][0]["ports"][0]["tensor"] = 5
    Path("bad.json").write_text(json.dumps(form))
    Path("bad").write_bytes(ir.serialize(ir.from_dict(form)))
    Path("short").write_bytes(Path("a").read_bytes()[:20])
    fault = "signatures[0].ports[0].tensor: there is no entry 5"

    assert command("check", "s.yaml", "a").exit_code == 0
    done = command("check", "s.yaml", "bad", "a", "short")
    assert done.exit_code == 1 and done.stdout.startswith(f"bad: {fault}")
    done = command("check", "s.yaml", "bad", "a", "short", "--format", "json")
    assert [e["file"] for e in json.loads(done.stdout)["faults"]] == ["bad", "short"]
    assert command("check", "s.yaml", "missing").exit_code == 2
    assert '"-> y" => 5' in command("compare", "s.yaml", "a", "bad").stdout
    for words in ["encode", "s.yaml", "bad.json"], [
        "migrate",
        "s.yaml",
        "s.yaml",
        "bad",
    ]:
        done = command(*words, "-o", "out")
        assert done.exit_code == 2 and fault in done.stderr and not Path("out").exists()


@pytest.mark.parametrize("values", [3, 100, 10_000])
def test_a_few_edits_leave_the_rest_of_a_long_list_paired(values):
    rng = random.Random(values)
    old = rng.choices(range(values), k=2000)
    new = old.copy()
    for _ in range(3):
        new.pop(rng.randrange(len(new)))
        new.insert(rng.randrange(len(new)), -1)
    kept, moved = align(old, new, Likeness([int], int, int, lambda a, b: int(a == b)))
    assert all(old[i] == new[j] for i, j in kept + moved)
    assert [j for _, j in kept] == sorted({j for _, j in kept})
    assert len(kept) >= 1997


def test_files_that_differ_behind_an_unknown_slot_are_not_equal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    schema = "table T { s: string; %s } table R { ts: [T]; } root_type R;"
    Path("old.fbs").write_text(schema % "")
    Path("new.fbs").write_text(schema % "name: string;")
    for name in "ab":
        text = json.dumps({"ts": [{"s": "x"}, {"name": name}, {"s": "z"}]})
        command("encode", "new.fbs", "-", "-o", name, input=text)
    assert command("compare", "old.fbs", "a", "a").exit_code == 0
    done = command("compare", "old.fbs", "a", "b")
    assert done.exit_code == 1 and done.stdout.startswith("~ $unknown: ")
