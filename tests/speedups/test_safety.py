"""The engine's memory: buffers, references, the stack, and unknown tables."""

import array
import gc
import inspect
import mmap
import random
import struct
import sys
import tracemalloc
from functools import cache

import pytest

import opwire_graph
from helpers.codecs_for_tests import build, schema_text
from helpers.engine_checks import (
    all_parts,
    damaged,
    engine_of,
    on_a_small_stack,
    spoiled,
)

EVERYTHING = """
Root:
  fields:
    names: list<string>
    blob: bytes
    numbers: array<i64; 2>
    maybe: list<optional<optional<f32>>>
    trees: list<Tree>
Mode: {enum: u8, values: {A: 0, B: 1}}
Tree:
  union: u8
  variants:
    Nil: {tag: 3}
    Leaf: {tag: 1, fields: {mode: Mode, size: u64, on: bool}}
    Pair: {tag: 2, fields: {left: Tree, right: Tree}}
"""
CHAIN = "Root: {fields: {next: list<Root>}}"


def test_any_buffer(tmp_path):
    ir = opwire_graph
    graph = ir.Graph([ir.Node(0, ir.Add(), ["abcdefg"], ["b"])])
    data, codec = ir.serialize(graph), engine_of(ir)
    data_twice = bytes(byte for byte in data for _ in range(2))
    buffers = [
        bytearray(data),
        memoryview(b"x" + data)[1:],
        memoryview(data_twice)[::2],
        memoryview(data[::-1])[::-1],
        memoryview(data).cast("B", (5, 7)),
        array.array("B", data),
    ]
    for buffer in buffers:
        assert codec.decode(buffer, False) == ir.deserialize(buffer) == graph
    buffers[0].clear()  # which fails while anything still holds a view
    assert codec.decode(buffers[0], False) is NotImplemented

    (tmp_path / "graph").write_bytes(data)
    with (
        (tmp_path / "graph").open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
    ):
        assert codec.decode(mapped, False) == ir.deserialize(mapped) == graph
    for other in "00", 4, None:
        assert codec.decode(other, False) is NotImplemented
        with pytest.raises(TypeError):
            ir.deserialize(other)


def check_for_leaks(ir, value):
    codec, rng = engine_of(ir), random.Random(0)
    data, parts = codec.encode(value), all_parts(value)
    files = [data, *(data[:cut] for cut in range(len(data)))]
    files += [damaged(rng, data) for _ in range(200)]
    values = [value, *(spoiled(rng, value, parts) for _ in range(300))]
    watched = [*parts, *map(type, parts), *all_parts(codec.decode(data, False)), *files]
    watched = [each for each in watched if each is not None and type(each) is not int]

    def work():
        for each in files:
            codec.decode(each, False), codec.decode(each, True)
        for each in values:
            codec.encode(each)
        engine_of(ir)

    def measure(rounds):
        for _ in range(rounds):
            work()
        gc.collect()
        counts = array.array("q", map(sys.getrefcount, watched))
        return counts.tobytes(), sys.getrefcount(None)

    tracemalloc.start()
    try:
        counts, nones = measure(2)
        before, _ = tracemalloc.get_traced_memory()
        counts_after, nones_after = measure(100)
        after, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert counts_after == counts
    assert abs(nones_after - nones) < 50
    assert after - before - len(counts) < 1600  # the least object, once in each round


@pytest.mark.parametrize("wire", ["packed", "flatbuffers"])
def test_nothing_leaks_on_success_or_on_failure(wire):
    types = EVERYTHING
    if wire == "flatbuffers":
        types = types.replace("array<i64; 2>", "list<i64>")
        types = types.replace("list<optional<optional<f32>>>", "optional<list<f32>>")
    ir = build(f"wire: {wire}\n{schema_text(types)}")
    leaf = ir.Leaf(ir.Mode.B, 2**63, True)
    names = ["a long enough name", "größe", "a long enough name", ""]
    maybe = [None, ir.NestedNone(1), 0.5] if wire == "packed" else None
    trees = [ir.Pair(leaf, ir.Pair(ir.Nil(), leaf)), leaf, leaf, leaf]
    check_for_leaks(ir, ir.Root(names, b"blob", [-(2**40), 1000], maybe, trees=trees))


def test_nor_does_any_other_encoding():
    types = """
    Root:
      fields:
        n: varu32
        wide: array<i128be; 2>
        names: {type: list<string<nul>>, count: n, align: 4}
        table: map<string, sized<Tree, varu32>>
        old: {type: "map<u8, f16>", default: [[1, 2]], until: 1}
        trees: list<Tree, until Nil>
        tail: optional<list<bf16, u8>, rest>
    Tree:
      union: zigzag32
      size: u16
      unknown: Other
      variants:
        Nil: -1
        Flags: {tag: 1, bits: u16, fields: {a: i5, b: u11}}
        Many: {tag: 2, fields: {items: "list<Tree, rest>"}}
    """
    ir = build(f"version: 2\n{schema_text(types)}")
    tree = ir.Many([ir.Flags(-7, 2047), ir.Other(900, b"xyz"), *[ir.Many([])] * 9])
    table = {"a key": tree, "another": ir.Nil()}
    value = ir.Root([-(2**100), 7], ["größe"], table, trees=[tree], tail=[0.5])
    check_for_leaks(ir, value)


def test_deep_values_do_not_use_the_c_stack():
    ir = build(schema_text(CHAIN))
    codec, one, none = engine_of(ir), struct.pack("<I", 1), bytes(4)
    deep = one * 49_999 + none  # 100,000 levels, of records and lists
    assert on_a_small_stack(lambda: codec.encode(codec.decode(deep, False))) == deep
    for beyond in one + deep, one * 1_000_000, deep[:-1]:
        assert on_a_small_stack(codec.decode, beyond, False) is NotImplemented
    assert codec.encode(ir.Root([codec.decode(deep, False)])) is NotImplemented


def test_nor_do_deep_flatbuffers():
    ir = build(f"wire: flatbuffers\n{schema_text(CHAIN)}")
    codec, deep = engine_of(ir), ir.Root([])
    for _ in range(49_999):
        deep = ir.Root([deep])
    data = on_a_small_stack(codec.encode, deep)
    assert on_a_small_stack(lambda: codec.encode(codec.decode(data, False))) == data
    assert codec.encode(ir.Root([deep])) is NotImplemented
    assert engine_of(ir, max_depth=99_999).decode(data, False) is NotImplemented


def test_a_value_that_holds_itself_is_refused():
    ir = build(schema_text(CHAIN))
    object.__setattr__(ring := ir.Root([]), "next", [ring])
    with pytest.raises(ir.EncodeError, match="more than 100,000 levels"):
        ir.serialize(ring)


def test_an_unset_field_is_an_encode_error():
    ir = opwire_graph
    with pytest.raises(ir.EncodeError) as caught:
        ir.serialize(ir.Graph([object.__new__(ir.Node)]))
    assert str(caught.value) == "nodes[0]: its field 'id' was never set"


def test_a_list_that_grows_while_it_is_written_keeps_its_count():
    """A tracer stands in for another thread. The engine lets none run."""
    ir, items = build(schema_text("Root: {fields: {}}", root="list<bool>")), [True]
    encode = inspect.unwrap(ir.serialize)
    encode(items)

    def grow(*_):
        items.extend([True] * (len(items) < 200))
        return grow

    before = sys.gettrace()
    sys.settrace(grow)
    try:
        data = encode(items)
    finally:
        sys.settrace(before)
    count = len(data) - 4
    assert count > 1 and data == struct.pack("<I", count) + b"\1" * count


def test_a_value_that_is_changed_by_force_spoils_no_later_one():
    types = "Root: {union: u8, variants: {A: {tag: 0, fields: {x: u8}}}}"
    ir = build(schema_text(types))
    codec = engine_of(ir)
    object.__setattr__(codec.decode(b"\0\1", False), "x", 9)
    assert codec.decode(b"\0\1", False) == ir.A(1)


def test_false_counts_claim_little_memory():
    codec = engine_of(build(schema_text(CHAIN)))
    data = struct.pack("<I", 10_000) * 10_000  # each count alone would fit
    tracemalloc.start()
    result = codec.decode(data, False)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result is NotImplemented and peak < 10 * len(data)


def test_the_limit_on_items_of_no_bytes_holds():
    ir = build(schema_text("Unit: {fields: {}}", root="list<list<Unit>>"))
    codec, half = engine_of(ir), (ir.Unit(),) * 500_000
    assert (
        codec.decode(struct.pack("<3I", 2, 500_000, 500_001), False) is NotImplemented
    )
    assert codec.encode([half, (*half, ir.Unit())]) is NotImplemented
    data = struct.pack("<3I", 2, 500_000, 500_000)
    assert codec.encode(codec.decode(data, False)) == data


class One:
    __slots__ = ("_unknown", "x")


class Loose:
    x = 1


U8 = "Integer", 8, False, ("Fixed", 1)
BAD_CLASSES = Loose, slice, opwire_graph.Concat


@cache
def package_of_one(wire):
    return build(f"wire: {wire}\n" + schema_text("One: {fields: {x: u8}}", root="One"))


def bind_steps(step=U8, cls=One, entry=None, **changes):
    """The codec of a record with one field, `x`."""
    types = {"One": ("Body", cls, [entry or ("Store", "x", step)])}
    return engine_of(package_of_one("packed"), types=types, **changes)


def test_a_table_of_steps_with_anything_unknown_is_declined():
    assert bind_steps().decode(b"\7", False).x == 7
    steps = [
        *("u8", 7, None, (), ("Step",), ("Call", "Two"), ("Lookup", "One", U8)),
        ("Integer", 8, False, ("Fixed", 2)),
        ("Integer", 129, False, ("Varint", "varu")),
        ("Integer", 32, False, ("Varint", "golomb")),
        ("Integer", 32, False, ("BitField", 100)),
        ("Integer", 8, False, ("Mapped", U8, 0)),
        ("Repeat", U8, U8, None, False, False, 1, "more"),
        ("Repeat", U8, ("Terminator",)),
        ("Blob", ("Binary", "**", 2, 2)),
        ("Frame", U8, ("Rest",)),
    ]
    tables = [{"step": each} for each in steps] + [
        {"cls": each} for each in BAD_CLASSES
    ]
    tables += [{"entry": ("Seek", 4)}, {"format": 2}, {"map": list}, {"order": "big"}]
    assert [each for each in tables if bind_steps(**each)] == []


def bind(x="u8", cls=One, **changes):
    """The same, for FlatBuffers."""
    ir = package_of_one("flatbuffers")
    record = {
        "record": ir.One if cls is One else cls,
        "fields": {"x": ("slot", 0, x, ...)},
    }
    return engine_of(ir, **{"types": {"One": record}} | changes)


def test_so_is_such_a_flatbuffers_layout():
    enum = {"enum": "u8", "values": {0: "A"}}
    assert bind() and bind(enum) and bind(("list", "u16"))
    types = [
        *("u16be", "u24", "list<u8>", 7, None),
        ("list", "u8", "u16"),
        ("list", "u24"),
        ("array", "u8", 2),
        ("optional", "u8"),
        enum | {"enum": "f32"},
        enum | {"order": "big"},
        {"union": "varint", "variants": {}},
        {"struct": One},
    ]
    tables = [{"x": each} for each in types] + [{"cls": each} for each in BAD_CLASSES]
    tables += [
        {"format": 2},
        {"types": {"One": {"record": One, "fields": {"x": "u8"}}}},
    ]
    assert [each for each in tables if bind(**each)] == []
