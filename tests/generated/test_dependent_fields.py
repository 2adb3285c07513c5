"""Fields that depend on other fields, in the generated Python and in the engine."""

import inspect
import mmap
import random
import struct
import tracemalloc
from functools import cache

import pytest

from helpers.codecs_for_tests import build, generated, schema_text
from helpers.dependent_cases import CASES
from helpers.engine_checks import (
    all_parts,
    check_decoding,
    check_encoding,
    damaged,
    engine_of,
    spoiled,
)

WAYS = lambda function: function, inspect.unwrap


@cache
def package(name):
    return build(CASES[name].text("demo_ir"))


def options_for(ir, data):
    return {"version": ir.version_of(data)} if hasattr(ir, "version_of") else {}


@pytest.mark.parametrize("name", CASES)
def test_bytes_that_are_worked_out_by_hand(name, tmp_path):
    ir, case = generated(CASES[name].text("demo_ir"), tmp_path), CASES[name]
    for digits, form in case.valid:
        data = bytes.fromhex(digits)
        for way in WAYS:
            assert ir.to_dict(way(ir.deserialize)(data)) == form
            assert (
                way(ir.serialize)(ir.from_dict(form), **options_for(ir, data)) == data
            )
    for digits, *fault in case.damaged:
        with pytest.raises(ir.DecodeError) as caught:
            ir.deserialize(bytes.fromhex(digits))
        assert [caught.value.kind, caught.value.offset, caught.value.path] == fault
    for form, path in case.unwritable:
        with pytest.raises(ir.EncodeError) as caught:
            ir.serialize(ir.from_dict(form))
        assert caught.value.path == path


@pytest.mark.parametrize("name", CASES)
def test_the_engine_agrees_and_whatever_is_taken_comes_back(name):
    ir, rng = package(name), random.Random(name)
    codec = engine_of(ir)
    for digits, form in CASES[name].valid:
        data, value = bytes.fromhex(digits), ir.from_dict(form)
        assert check_decoding(ir, codec, data, False) == value
        for _ in range(40):
            check_decoding(ir, codec, bad := damaged(rng, data), True)
            if (found := check_decoding(ir, codec, bad, False)) is not NotImplemented:
                assert codec.encode(found, **options_for(ir, bad)) == bad
            written = check_encoding(ir, codec, spoiled(rng, value, all_parts(value)))
            if written is not NotImplemented:
                assert (
                    ir.serialize(ir.deserialize(written), **options_for(ir, written))
                    == written
                )


@pytest.mark.parametrize(
    "type_",
    ["bytes", "string", "list<u64>", "list<string>", "list<Root>", "map<u8, u8>"],
)
@pytest.mark.parametrize("count", [10**7, 2**63 - 1, 2**64 - 1])
def test_a_computed_count_claims_no_memory(type_, count):
    fields = f"a: u64, b: u64, x: {{type: '{type_}', count: a * b}}"
    ir = build(schema_text(f"Root: {{fields: {{{fields}}}}}"))
    ir.uses_engine()
    tracemalloc.start()
    with pytest.raises(ir.DecodeError, match="needs"):
        ir.deserialize(struct.pack("<2Q", count, 3) + b"\0")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200_000


def test_derived_sizes_and_tags_nest_to_any_depth():
    types = """
    Root: {fields: {size: u32, kind: u8, body: {type: Body, tag: kind, size: size}}}
    Body: {union: u8, variants: {Leaf: 0, More: {tag: 1, type: Root}}}
    """
    ir = build(schema_text(types))
    data = b"".join(struct.pack("<IB", 5 * n, n > 0) for n in range(3000, -1, -1))
    for way in WAYS:
        assert way(ir.serialize)(way(ir.deserialize)(data)) == data
    assert engine_of(ir).encode(engine_of(ir).decode(data, False)) == data


ROOTS = "magic: M\nroots: [Code, Op]\n" + schema_text("""
    Root: {fields: {x: u8}}
    Code: {fields: {ops: 'list<Op, u8>'}}
    Op: {union: u8, variants: {Nop: 0, Go: {tag: 2, fields: {to: u8}}}}
    """)


def test_further_roots_have_no_magic():
    ir = build(ROOTS)
    cases = [
        (ir.Root, ir.Root(7), b"M\7"),
        (ir.Code, ir.Code([ir.Go(5)]), b"\1\2\5"),
        (ir.Op, ir.Go(5), b"\2\5"),
    ]
    for kind, value, data in cases:
        for way in WAYS:
            assert way(ir.deserialize)(data, kind) == value
            assert way(ir.serialize)(value) == data
    assert engine_of(ir).decode(b"\2\5", False, True, ir.Op) == ir.Go(5)
    assert engine_of(ir).encode(ir.Go(5)) == b"\2\5"
    with pytest.raises(TypeError, match="not among the `roots`"):
        ir.deserialize(b"\2\5", ir.Go)


@pytest.mark.parametrize("way", WAYS)
def test_bytes_are_views_of_a_mapped_file(way):
    types = "Root: {fields: {s: string<nul>, m: 'map<bytes, u8>', b: bytes<rest>}}"
    ir = build("length: u8\n" + schema_text(types))
    data = b"hi\0" + b"\1\1k\7" + b"tail"
    with mmap.mmap(-1, len(data)) as mapped:
        mapped.write(data)
        value = way(ir.deserialize)(mapped, copy=False)
        assert value == ir.Root("hi", {b"k": 7}, b"tail") and value.b.readonly
        mapped[-1] = ord("!")
        assert way(ir.serialize)(value) == data[:-1] + b"!"
        assert [type(key) for key in value.m] == [bytes]
        del value  # or else the file could not close
