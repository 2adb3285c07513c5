"""The engine takes just what the Python codec takes, and gives the same result.

Errors need no comparing: the engine has none, and only declines.
"""

import json
import os
import random
import struct
from functools import cache

import pytest

import opwire_graph
import opwire_program
from helpers import plain_formats, random_files
from helpers.codecs_for_tests import build, schema_text
from helpers.engine_checks import (
    all_parts,
    check_decoding,
    check_encoding,
    damaged,
    engine_of,
    spoiled,
)
from helpers.locations import DATA
from helpers.random_schemas import as_yaml, random_types, random_value

HINT = ("optional", "Hint")
# What `random_types` leaves out. The keys for the schema alone are added below.
CORNERS = {
    "Hint": {"enum": "i16", "values": {"Cpu": 1, "Gpu": -2}},
    "Draw": {
        "union": "u8",
        "variants": {
            "Greedy": {"tag": 0, "fields": {}},
            "Warm": {"tag": 1, "fields": {"temp": "f32"}},
            "Top": {"tag": 3, "fields": {"k": "i8", "temp": "f32"}},
        },
    },
    "Corners": {
        "fields": {
            "hints": ("list", HINT),
            "nested": ("list", ("optional", ("optional", HINT))),
            "draws": ("list", "Draw"),
            "names": ("list", ("list", "string")),
            "rest": "T0",
        }
    },
}


@cache
def random_package(seed):
    rng = random.Random(seed)
    types = random_types(rng) | CORNERS
    root = rng.choice(["T0", "T0", "Corners", "Corners", ("optional", ("list", "T0"))])
    schema = json.loads(as_yaml(types, root))
    declared = schema["types"]
    for each in declared.values():
        if "enum" in each and rng.random() < 0.7:
            each["fallback"] = rng.choice(list(each["values"]))
    declared["Hint"]["values"]["No"] = 0
    declared["Hint"] |= {"absent": "No", "fallback": rng.choice(["No", "Gpu"])}
    slots = {"temp": {"type": "f32", "unused": 1.0}, "k": {"type": "i8", "unused": -1}}
    declared["Draw"] |= {"slots": slots, "fallback": "Warm"}
    if rng.random() < 0.3:
        schema["magic"] = "OP"
    if rng.random() < 0.3:
        schema["version"] = {"value": 3, "oldest": 2, "type": rng.choice(["u8", "u64"])}
    return build(json.dumps(schema)), types, root


@pytest.mark.parametrize("seed", range(50))
def test_random_schemas_values_and_damage(seed):
    ir, types, root = random_package(seed)
    rng, codec = random.Random(seed), engine_of(ir)
    nones = [ir._support.values.NestedNone(depth) for depth in (0, 1, 2, 3, 4, True)]
    for _ in range(12):
        value = ir.from_dict(random_value(rng, types, root))
        data = check_encoding(ir, codec, value)
        for lenient in False, True:
            assert check_decoding(ir, codec, data, lenient) == value
        for _ in range(12):
            bad = damaged(rng, data)
            for lenient in False, True:
                check_decoding(ir, codec, bad, lenient)
            strangers = all_parts(value) + nones
            check_encoding(ir, codec, spoiled(rng, value, strangers))


def test_every_op_of_the_graph_format():
    ir, rng = opwire_graph, random.Random(0)
    codec = engine_of(ir)
    seen = set()
    for line in (DATA / "graph/valid.jsonl").read_text("utf-8").splitlines():
        data = bytes.fromhex(json.loads(line)["hex"])
        graph = check_decoding(ir, codec, data, False)
        assert check_encoding(ir, codec, graph) == data
        seen |= {type(node.op) for node in graph.nodes}
        for _ in range(4):
            check_decoding(ir, codec, damaged(rng, data), rng.random() < 0.5)
            check_encoding(ir, codec, spoiled(rng, graph, all_parts(graph)))
    assert seen == {op for op in ir.Op.__args__ if op.TAG < 32768}


def test_imported_types():
    ir, inner, rng = opwire_program, opwire_graph, random.Random(0)
    graph = inner.Graph([inner.Node(7, inner.Sample(inner.TopK(3, 0.5)), ["x"], ["y"])])
    x = ir.Declaration("x", "float32", [ir.Symbol("T"), ir.Fixed(4)], "input")
    header = ir.Header(9, range(32), "p", None, True, [x], ["y"], [], [], [], graph)
    codec = engine_of(ir)
    data = check_encoding(ir, codec, header)
    assert check_decoding(ir, codec, data, False) == header
    for _ in range(300):
        check_decoding(ir, codec, damaged(rng, data), rng.random() < 0.5)
        check_encoding(ir, codec, spoiled(rng, header, all_parts(header)))


def test_strings_of_every_length_that_differ_in_one_place():
    """The engine copies and compares by words, and shares strings that it has seen."""
    ir = build(schema_text("Root: {fields: {names: list<string>}}"))
    names = [
        "a" * at + other + "a" * (size - at)
        for size in (*range(70), 255, 256)
        for at in range(size + 1)
        for other in "aéab"
    ]
    raw = [name.encode() for name in names]
    data = b"".join(struct.pack("<I", len(each)) + each for each in raw)
    data = struct.pack("<I", len(names)) + data
    codec = engine_of(ir)
    found = codec.decode(data, False).names
    assert found == tuple(names) and set(found) == set(names)
    assert [name.encode() for name in found] == raw
    assert codec.encode(ir.Root(names)) == data


def test_records_that_start_alike_are_kept_apart():
    """The engine shares a record whose bytes it has seen, finding it by their start."""
    types = """
    Root: {fields: {ops: list<Op>}}
    Op:
      union: u8
      variants:
        A: {tag: 0, fields: {head: array<u64; 2>, tail: list<u8>}}
        B: {tag: 1, fields: {head: array<u64; 2>, tail: list<u8>}}
    """
    variants = "".join(
        f"        V{n}: {{tag: {n}, fields: {{head: array<u64; 2>}}}}\n"
        for n in range(2, 100)
    )
    ir, rng = build(schema_text(types.rstrip(" ") + variants)), random.Random(0)
    tails = [], [0], [1], [0, 0], [0] * 9, [0] * 8 + [1]
    ops = [rng.choice([ir.A, ir.B])([0, 0], rng.choice(tails)) for _ in range(300)]
    ops += [getattr(ir, f"V{n}")([0, 0]) for n in range(2, 100)]
    root, codec = ir.Root([*ops, ir.A([0, 0], [0] * 9), ir.A([0, 0], [])]), engine_of(
        ir
    )
    data = check_encoding(ir, codec, root)
    assert check_decoding(ir, codec, data, False) == root
    for cut in range(1, 60):
        check_decoding(ir, codec, data[:-cut], False)


@pytest.mark.parametrize("seed", range(40 * int(os.getenv("OPWIRE_SEEDS", 1))))
def test_every_encoding_with_damage_and_bad_values(seed):
    rng = random.Random(seed)
    format_, files = random_files.usable_format(rng)
    ir = build(plain_formats.as_yaml(format_))
    codec = engine_of(ir)
    for form, version, data in files:
        value = ir.from_dict(form)
        assert check_decoding(ir, codec, data, False) == value
        assert codec.encode(value, **{"version": version} if version else {}) == data
        for _ in range(12):
            bad = damaged(rng, data)
            for lenient in False, True:
                check_decoding(ir, codec, bad, lenient)
            check_encoding(ir, codec, spoiled(rng, value, all_parts(value)))
