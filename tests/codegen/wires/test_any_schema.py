"""Any schema in the language works: random ones, and the corners by hand."""

import copy
import inspect
import json
import pickle
import random
import struct
import sys

import pytest

from helpers.codecs_for_tests import build, command, schema_text, type_check
from helpers.random_schemas import as_yaml, encode, random_types, random_value


@pytest.mark.parametrize("seed", range(60))
def test_random_schema_agrees_with_an_independent_encoder(seed):
    rng = random.Random(seed)
    types = random_types(rng)
    ir = build(as_yaml(types))
    for _ in range(15):
        data = random_value(rng, types)
        wire = encode(types, data)
        value = ir.from_dict(data)
        assert ir.serialize(value) == wire
        decoded = ir.deserialize(wire)
        assert json.dumps(ir.to_dict(decoded)) == json.dumps(data)
        assert decoded == value == pickle.loads(pickle.dumps(value))
        assert hash(decoded) == hash(value)
        if wire:
            with pytest.raises(ir.DecodeError) as caught:
                ir.deserialize(wire[: rng.randrange(len(wire))])
            assert caught.value.kind == "truncated"


def test_random_schemas_pass_strict_typing(tmp_path):
    for seed in range(6):
        text = as_yaml(random_types(random.Random(seed)))
        schema = tmp_path / f"s{seed}.yaml"
        schema.write_text(text.replace("demo_ir", f"demo_{seed}"))
        assert command("generate", schema, "-o", tmp_path).exit_code == 0
    result = type_check(tmp_path, ".")
    assert result.returncode == 0, result.stdout


TREE = """
Root:
  union: u8
  variants:
    Leaf: {tag: 0, fields: {x: f32}}
    Neg: {tag: 1, fields: {a: Root}}
    Call: {tag: 2, fields: {args: list<optional<Root>>}}
"""


@pytest.mark.parametrize("level", [b"\1", b"\2\1\0\0\0\1"], ids=["field", "list"])
def test_deep_values_need_no_recursion(level):
    ir = build(schema_text(TREE))
    limit = sys.getrecursionlimit()
    wire = level * 12_000 + b"\0" + struct.pack("<f", 0.1)
    value, twin = ir.deserialize(wire), ir.deserialize(wire)
    assert ir.serialize(value) == wire
    assert value == twin and hash(value) == hash(twin)
    assert value != ir.deserialize(wire[:-1] + b"\0")
    assert "Leaf(x=0.1)" in repr(value)
    assert pickle.loads(pickle.dumps(value)) == copy.deepcopy(value) == value
    assert ir.from_dict(ir.to_dict(value)) == value
    assert sys.getrecursionlimit() == limit


def test_the_stated_depth_is_the_limit_both_ways():
    ir = build(schema_text(TREE))
    deepest = ir.deserialize(b"\1" * 100_000 + bytes(5))
    assert len(ir.serialize(deepest)) == 100_005
    with pytest.raises(ir.EncodeError, match="more than 100,000 levels"):
        ir.serialize(ir.Neg(deepest))
    with pytest.raises(ir.DecodeError) as caught:
        ir.deserialize(b"\1" * 100_001 + bytes(5))
    assert caught.value.kind == "too_deep"
    assert len(str(caught.value)) < 400


def test_errors_inside_recursive_types_have_their_path():
    ir = build(schema_text(TREE))
    with pytest.raises(ir.DecodeError) as caught:
        ir.deserialize(bytes.fromhex("01 02 02000000 00 01 09"))
    error = caught.value
    assert (error.kind, error.offset, error.path) == ("unknown_tag", 8, "a.args[1]")
    with pytest.raises(ir.EncodeError) as caught:
        ir.serialize(ir.Neg(ir.Call([None, ir.Leaf("x")])))
    assert caught.value.path == "a.args[1].x"


def test_a_long_chain_of_distinct_types():
    types = {f"T{i}": {"fields": {"next": f"T{i + 1}"}} for i in range(600)}
    ir = build(as_yaml(types | {"T600": {"fields": {"end": "u8"}}}))
    assert ir.serialize(ir.deserialize(b"\7")) == b"\7"


def test_items_of_no_bytes_cannot_exhaust_memory():
    ir = build(schema_text("Unit: {fields: {}}", root="list<list<Unit>>"))
    assert ir.deserialize(struct.pack("<II", 1, 3)) == ((ir.Unit(),) * 3,)
    with pytest.raises(ir.DecodeError) as caught:
        ir.deserialize(struct.pack("<II", 1, 2**32 - 1))
    assert caught.value.kind == "too_many_items"


def test_items_of_no_bytes_count_inside_one_another():
    ir = build(schema_text("Unit: {fields: {}}", root="list<array<Unit; 999>>"))
    in_python = inspect.unwrap(ir.deserialize)
    for decode in ir.deserialize, in_python:
        rows = decode(struct.pack("<I", 1000))
        assert [*map(len, rows)] == [999] * 1000 and rows[-1] == (ir.Unit(),) * 999
        with pytest.raises(ir.DecodeError) as caught:
            decode(struct.pack("<I", 2000))  # 2,000 + 999 arrays of 999 is 1,000,001
        assert (caught.value.kind, caught.value.path) == ("too_many_items", "[998]")


def test_nested_optionals_keep_their_levels_apart():
    ir = build(schema_text("Root: {fields: {x: optional<optional<u8>>}}"))
    cases = {b"\0": None, b"\1\0": ir.NestedNone(1), b"\1\1\5": 5}
    for wire, x in cases.items():
        assert ir.deserialize(wire) == ir.Root(x)
        assert ir.serialize(ir.Root(x)) == wire


def test_defaults_of_every_type():
    types = """
    Root:
      fields:
        count: {type: u16, default: 0x10}
        needed: u8
        eps: {type: f32, default: 1e-5}
        low: {type: f64, default: -.inf}
        flag: {type: bool, default: true}
        word: {type: string, default: no}
        raw: {type: bytes, default: 00ff}
        pair: {type: array<i8; 2>, default: [-1, "2"]}
        none: {type: optional<string>, default: null}
        text: {type: optional<string>, default: "null"}
        mode: {type: Mode, default: off}
        shape: {type: list<Shape>, default: [Dot, {Box: {side: 3}}]}
    Mode: {enum: u8, values: {on: 0, off: 1}}
    Shape:
      union: u8
      variants:
        Dot: {tag: 0}
        Box: {tag: 1, fields: {side: u8, full: {type: bool, default: false}}}
    """
    ir = build(schema_text(types))
    expected = ir.Root(
        16,
        needed=7,
        eps=1e-5,
        low=float("-inf"),
        flag=True,
        word="no",
        raw=b"\0\xff",
        pair=(-1, 2),
        none=None,
        text="null",
        mode=ir.Mode.off,
        shape=[ir.Dot(), ir.Box(side=3, full=False)],
    )
    assert ir.Root(needed=7) == ir.from_dict({"needed": 7}) == expected


def test_f64_fields_print_in_full():
    ir = build(schema_text("Root: {fields: {a: list<f32>, b: f64}}"))
    [rounded] = struct.unpack("<f", struct.pack("<f", 0.1))
    assert repr(ir.Root([0.1], rounded)) == "Root(a=(0.1,), b=0.10000000149011612)"


def test_a_default_may_be_an_inner_none():
    field = "{type: optional<optional<optional<u8>>>, default: {'?': {'?': null}}}"
    ir = build(schema_text(f"Root: {{fields: {{a: {field}}}}}"))
    assert ir.serialize(ir.Root()) == b"\1\1\0"
