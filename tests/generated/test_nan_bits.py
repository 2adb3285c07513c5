"""A NaN keeps its sign, its payload and whether it signals."""

import dataclasses
import inspect
import pickle
import struct

import pytest

from helpers.codecs_for_tests import build, schema_text

NANS = {
    "f16": ["7c01", "fe55", "7fff"],
    "bf16": ["7f81", "ffc5", "7fff"],
    "f32": ["7f800001", "ffc01234", "7fbfffff"],
    "f64": ["7ff0000000000001", "fff8000000001234"],
}


def codecs(ir):
    """With the engine, where that is in use, and without."""
    both = ir.deserialize, ir.serialize
    return both, [*map(inspect.unwrap, both)]


def copies(value):
    return value, dataclasses.replace(value), pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize("kind", NANS)
def test_on_the_packed_wire(kind, order):
    fields = "a: T, b: T, c: 'list<T, u8>', d: optional<T>".replace("T", kind + order)
    ir = build(schema_text(f"Root: {{fields: {{{fields}}}}}"))
    for bits in NANS[kind]:
        nan = bytes.fromhex(bits)[:: 1 if order == "be" else -1]
        data = nan + nan + b"\2" + nan + nan + b"\1" + nan
        for decode, encode in codecs(ir):
            assert {*map(encode, copies(decode(data)))} == {data}


@pytest.mark.parametrize("bits", NANS["f32"])
def test_in_a_flatbuffer(bits):
    types = "Root: {fields: {a: {type: f32, default: nan}, b: list<f32>}}"
    ir = build(f"wire: flatbuffers\n{schema_text(types)}")
    plain = ir.serialize(ir.Root(1.5, b=[1.5, 1.5]))
    data = plain.replace(struct.pack("<f", 1.5), bytes.fromhex(bits)[::-1])
    for decode, encode in codecs(ir):
        assert {*map(encode, copies(decode(data)))} == {data} != {plain}


@pytest.mark.parametrize(("kind", "quiet"), [("f16", "7e00"), ("f32", "7fc00000")])
def test_a_payload_that_does_not_fit_leaves_a_nan(kind, quiet):
    ir = build(schema_text("Unused: {fields: {}}", root=kind))
    [nan] = struct.unpack(">d", bytes.fromhex("7ff0000000000001"))
    assert {encode(nan)[::-1].hex() for _, encode in codecs(ir)} == {quiet}
