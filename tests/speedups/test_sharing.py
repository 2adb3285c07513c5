"""A FlatBuffer that shares its parts too often is refused before they are built."""

import inspect
import struct
import sys
import tracemalloc
from functools import cache

import pytest

from helpers.codecs_for_tests import build, schema_text
from helpers.engine_checks import engine_of

TYPES = """
Root:
  fields:
    kids: optional<list<Root>>
    words: optional<list<string>>
    numbers: optional<list<i8>>
    blob: optional<bytes>
    next: optional<Root>
    things: optional<list<Thing>>
Thing: {union: u8, variants: {Nil: 1, Box: {tag: 2, fields: {kids: list<Root>}}}}
"""
KIDS, WORDS, NUMBERS, BLOB, NEXT, THINGS = range(6)


@cache
def package():
    return build(f"wire: flatbuffers\n{schema_text(TYPES)}")


class File:
    """Each part refers to the one that is added next."""

    def __init__(self):
        self.data = bytearray(struct.pack("<I", 4 + 20 * 6 + 4))
        for slot in range(6):  # a vtable for each field alone, and one for none
            slots = [0] * slot + ([4, 8] if slot == THINGS else [4])
            size = 12 if slot == THINGS else 8
            vtable = struct.pack(f"<{2 + len(slots)}H", 18, size, *slots)
            self.data += vtable.ljust(20, b"\0")
        self.data += struct.pack("<2H", 4, 4)

    def table(self, slot, *references):
        vtable = len(self.data) - (4 + 20 * slot)
        self.data += struct.pack(f"<i{len(references)}I", vtable, *references)
        return self

    def fan(self, count):
        self.data += struct.pack(f"<I{count}I", count, *range(4 * count, 0, -4))
        return self

    def raw(self, raw):
        self.data += struct.pack("<I", len(raw)) + raw + bytes(4 - len(raw) % 4)
        return self

    def kids(self, count):
        return self.table(KIDS, 4).fan(count)

    def things(self, count, tag):
        self.table(THINGS, 8, 4 + 4 + count + 4 - count % 4)
        return self.raw(bytes([tag]) * count).fan(count)

    def leaf(self):
        return self.table(6)

    def padded(self, size):
        assert size >= len(self.data)
        return bytes(self.data.ljust(size, b"\0"))


def overlapping(slot, length):
    """No two vectors start at one place: each word is a count, or a reference too."""
    file, count = File().table(KIDS, 4), 2_000
    file.data += struct.pack(f"<I{count}I", count, *range(4 * count, 8 * count, 4))
    for index in range(count):
        file.table(slot, 8 * count - 4 * index - 4)
    file.data += struct.pack("<I", length) * (count + length)
    return file


BOMBS = {
    "tables": lambda: File().kids(99).kids(99).kids(99).kids(99).leaf(),
    "unions": lambda: File().kids(2_000).things(2_000, 1).leaf(),
    "variants": lambda: File().things(2_000, 2).kids(2_000).leaf(),
    "short strings": lambda: File().kids(5_000).table(WORDS, 4).fan(5_000).raw(b"a"),
    "bytes": lambda: File().kids(5_000).table(BLOB, 4).raw(bytes(200_000)),
    "numbers": lambda: File().kids(20).table(NUMBERS, 4).raw(b"\x80" * 5_000_000),
    "overlapping numbers": lambda: overlapping(NUMBERS, 50_000),
    "overlapping strings": lambda: overlapping(WORDS, 1_024),
}


@pytest.mark.parametrize("name", BOMBS)
def test_python_does_no_more_work_for_a_padded_bomb(name):
    ir, data, calls = (
        package(),
        BOMBS[name]().padded(16_000_000),
        iter(range(5_000_000)),
    )
    sys.setprofile(lambda *_: next(calls))  # the whole budget would take 100 times more
    try:
        with pytest.raises(ir.DecodeError, match="shared so often") as caught:
            inspect.unwrap(ir.deserialize)(data)
    finally:
        sys.setprofile(None)
    assert caught.value.kind == "too_many_items"


@pytest.mark.parametrize("name", ["tables", "variants", "bytes", "numbers"])
def test_the_engine_builds_little_of_a_padded_bomb(name):
    codec, data = engine_of(package()), BOMBS[name]().padded(16_000_000)
    tracemalloc.start()
    result = codec.decode(data, False)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result is NotImplemented and peak < 40_000_000


@pytest.mark.parametrize("way", ["engine", "python"])
def test_the_dry_run_spends_just_what_the_reader_does(way):
    file = File().table(NEXT, 4).things(6, 2).kids(7).kids(8).table(BLOB, 4)
    file.raw(bytes(120_000))
    # By docs/flatbuffers.md: a table is 16, a vector its bytes, a string an eighth.
    innermost = 16 + 8 * 4 + 8 * (16 + 120_000 // 8)
    cost = 16 + 16 + 6 + 6 * 4 + 6 * (16 + 7 * 4 + 7 * innermost)
    enough, ir = -((2**20 - cost) // 4), package()
    value = ir.Root(kids=[ir.Root(blob=bytes(120_000))] * 8)
    value = ir.Root(next=ir.Root(things=[ir.Box([value] * 7)] * 6))
    if way == "engine":
        codec = engine_of(ir)
        assert codec.decode(file.padded(enough), False)[0] == value
        assert codec.decode(file.padded(enough - 1), False) is NotImplemented
    else:
        assert inspect.unwrap(ir.deserialize)(file.padded(enough)) == value
        with pytest.raises(ir.DecodeError, match="shared so often"):
            ir.deserialize(file.padded(enough - 1))
