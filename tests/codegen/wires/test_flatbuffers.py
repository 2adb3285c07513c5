"""The FlatBuffers wire against flatc, Google's package and bytes laid out by hand."""

import json
import math
import random
import re
import struct

import flatbuffers
import pytest

from helpers.codecs_for_tests import build, command, import_folder, schema_text
from helpers.flat_schemas import as_flat_yaml, decode, encode, random_types
from helpers.manual_pages import Page
from helpers.random_schemas import random_value

SCENE = Page("flatbuffers").take("yaml")

# By flatc 25.12.19, from the manual's schema in its own language.
FLATC_SCENE = bytes.fromhex(
    "2000000053434e4500000000000012001c00040008000c000000000000001000"
    "1200000044000000380000001000000000000000000000000000000002000000"
    "18000000080000000400060004000000000006000800040006000000fdffffff"
    "020000000201000002000000c3a90000"
)
SCENE_VALUE = {
    "name": "é",
    "shapes": [{"Box": {"side": -3}}, "Dot"],
    "scale": 1.0,
    "seed": 0,
}


UNION = "\nU: {union: u8, variants: {A: 1}}"


def flat(types, head=""):
    return f"wire: flatbuffers\n{head}\n{schema_text(types)}"


@pytest.fixture(scope="module")
def scene():
    return build(SCENE)


def test_a_file_of_flatc(scene):
    assert scene.to_dict(scene.deserialize(FLATC_SCENE)) == SCENE_VALUE
    assert scene.serialize(scene.from_dict(SCENE_VALUE))[4:8] == b"SCNE"


@pytest.mark.parametrize("seed", range(40))
def test_both_ways_against_googles_package(seed):
    rng = random.Random(seed)
    types = random_types(rng)
    ir = build(as_flat_yaml(types))
    for _ in range(12):
        value = random_value(rng, types)
        text = json.dumps(value)  # which tells -0.0 from 0.0
        assert json.dumps(ir.to_dict(ir.deserialize(encode(types, value, rng)))) == text
        assert json.dumps(decode(types, ir.serialize(ir.from_dict(value)))) == text


@pytest.mark.parametrize(
    ("at", "patch", "kind", "offset", "path"),
    [
        (4, b"X", "wrong_magic", 4, ""),
        (0, b"\0", "invalid_offset", 0, ""),
        (0, b"\x22", "invalid_offset", 0, ""),
        (3, b"\x80", "truncated", 0, ""),
        (32, b"\x30", "invalid_vtable", 32, ""),
        (32, b"\x13", "invalid_vtable", 32, ""),
        (35, b"\xff", "truncated", 32, ""),
        (14, b"\2", "invalid_vtable", 14, ""),
        (15, b"\1", "truncated", 14, ""),
        (17, b"\1", "truncated", 32, ""),
        (18, b"\x1c", "invalid_vtable", 18, "name"),
        (18, b"\2", "invalid_vtable", 18, "name"),
        (18, b"\0", "missing_field", 32, "name"),
        (30, b"\x14", "invalid_offset", 52, "seed"),
        (20, b"\0", "invalid_union", 32, "shapes"),
        (22, b"\0", "invalid_union", 32, "shapes"),
        (96, b"\1", "invalid_union", 96, "shapes"),
        (63, b"\x7f", "truncated", 60, "shapes"),
        (100, b"\0", "unknown_tag", 100, "shapes[0]"),
        (101, b"\3", "unknown_tag", 101, "shapes[1]"),
        (110, b"x", "invalid_string", 110, "name"),
        (109, b"x", "invalid_utf8", 108, "name"),
    ],
)
def test_damage_is_named(scene, at, patch, kind, offset, path):
    with pytest.raises(scene.DecodeError) as caught:
        scene.deserialize(FLATC_SCENE[:at] + patch + FLATC_SCENE[at + 1 :])
    error = caught.value
    assert (error.kind, error.offset, error.path) == (kind, offset, path)


def test_lenient_reading_takes_fallbacks_and_odd_bools():
    types = """
    Root: {fields: {flag: bool, mode: Mode, shape: Shape}}
    Mode: {enum: u8, values: {A: 0, B: 1%s}, fallback: B}
    Shape: {union: u8, variants: {Unknown: 1%s}, fallback: Unknown}
    """
    old = build(flat(types % ("", "")))
    newer = types % (", C: 2", ", Box: {tag: 2, fields: {side: u8}}")
    new = build(flat(newer.replace("bool", "u8")))
    for value, advice in [
        (new.Root(2, shape=new.Unknown()), "reads it as 1"),
        (new.Root(0, new.Mode.C, shape=new.Unknown()), "reads it as Mode.B"),
        (
            new.Root(shape=new.Box(3)),
            "Shape has no tag 2; lenient=True reads it as Unk",
        ),
    ]:
        with pytest.raises(old.DecodeError, match=advice):
            old.deserialize(new.serialize(value))
    data = new.serialize(new.Root(2, new.Mode.C, shape=new.Box(3)))
    expected = old.Root(True, old.Mode.B, shape=old.Unknown())
    assert old.deserialize(data, lenient=True) == expected


def chain(levels, fan_out):
    """Tables whose `fan_out` references all lead to the next."""
    size, slots = 4 + 4 * fan_out, range(4, 4 + 4 * fan_out, 4)
    vtables = struct.pack(f"<4H{fan_out}H", 4, 4, 4 + 2 * fan_out, size, *slots)
    data = bytearray(4) + vtables + bytes(-len(vtables) % 4)
    data[:4] = struct.pack("<I", len(data))
    for _ in range(levels):
        data += struct.pack(f"<i{fan_out}I", len(data) - 8, *(size - s for s in slots))
    return bytes(data + struct.pack("<i", len(data) - 4))


TREE = flat("Root: {fields: {a: optional<Root>, b: optional<Root>}}")


def test_shared_tables_are_read_until_they_expand_too_far():
    ir = build(TREE)
    tree = ir.Root()
    for _ in range(8):
        tree = ir.Root(tree, tree)
    assert ir.deserialize(chain(8, 2)) == tree
    with pytest.raises(ir.DecodeError, match="shared so often") as caught:
        ir.deserialize(chain(200, 2))
    assert caught.value.kind == "too_many_items"


def test_a_shared_string_cannot_expand_without_bound():
    ir = build(flat("Root: {fields: {words: list<string>}}"))

    def file(count, length):
        head = struct.pack("<I3H2xiII", 12, 6, 8, 4, 8, 4, count)
        references = struct.pack(f"<{count}I", *range(4 * count, 0, -4))
        return head + references + struct.pack("<I", length) + b"x" * length + b"\0"

    assert ir.deserialize(file(5_000, 100)).words == ("x" * 100,) * 5_000
    with pytest.raises(ir.DecodeError, match="shared so often"):
        ir.deserialize(file(50_000, 200_000))


def test_depth_needs_no_recursion_and_has_a_limit():
    ir = build(TREE)
    deep = ir.deserialize(chain(20_000, 1))
    assert ir.deserialize(ir.serialize(deep)) == deep
    with pytest.raises(ir.DecodeError, match="100,000 levels deep"):
        ir.deserialize(chain(100_000, 1))


def test_what_is_absent_is_the_default_but_an_explicit_field_is_demanded():
    fields = (
        "a: {type: f32, default: 0.1}, b: optional<u8>, c: {type: u8, explicit: true}"
    )
    ir = build(flat(f"Root: {{fields: {{{fields}, d: {{type: string, default: x}}}}}}"))
    empty = struct.pack("<IHHi", 8, 4, 4, 4)
    assert ir.deserialize(empty) == ir.Root(c=0) == ir.Root(0.1, None, c=0, d="x")
    with pytest.raises(TypeError, match="'c'"):
        ir.Root()
    with pytest.raises(ir.EncodeError, match="c: the field is missing"):
        ir.from_dict({})
    assert b"x\0" in ir.serialize(ir.Root(c=0))


def test_a_negative_zero_is_not_taken_for_the_default():
    ir = build(flat("Root: {fields: {x: f64}}"))
    assert math.copysign(1, ir.deserialize(ir.serialize(ir.Root(-0.0))).x) == -1
    assert len(ir.serialize(ir.Root(0.0))) == 12


@pytest.mark.parametrize(
    ("change", "path", "problem"),
    [
        ({"name": None}, "name", "expected str, found None"),
        ({"name": "\ud800"}, "name", "lone surrogate"),
        ({"seed": -1}, "seed", "out of range for u64"),
        ({"scale": "1"}, "scale", "expected a number"),
        ({"shapes": 3}, "shapes", "expected a list or tuple"),
        ({"shapes": [None]}, "shapes[0]", "expected a variant of Shape"),
    ],
)
def test_a_misfit_has_its_path(scene, change, path, problem):
    with pytest.raises(scene.EncodeError, match=problem) as caught:
        scene.serialize(scene.Scene(**{"name": "", "shapes": []} | change))
    assert caught.value.path == path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (flat("Root: {fields: {a: array<u8; 2>}}"), "use list<u8>"),
        (flat("Root: {fields: {a: list<list<u8>>}}"), "inner list<u8> in a record"),
        (flat("Root: {fields: {a: list<bytes>}}"), "inner bytes in a record"),
        (flat("Root: {fields: {a: list<optional<u8>>}}"), "cannot store"),
        (flat("Root: {fields: {a: u8, b: {type: u8, slot: 0}}}"), "repeated slot 0: a"),
        (flat("Root: {fields: {a: {type: u8, slot: 9000}}}"), "past the last one"),
        (flat("Root: {fields: {a: {type: optional<u8>, default: 1}}}"), "no other"),
        (flat("Root: {fields: {a: {type: string, explicit: true}}}"), "for numbers"),
        (flat("Root: {union: u8, variants: {A: 1}}"), "the root of a FlatBuffer"),
        (flat("Root: {fields: {}}\nU: {union: u16, variants: {A: 1}}"), "`union: u8`"),
        (flat("Root: {fields: {}}\nU: {union: u8, variants: {A: 0}}"), "from 1"),
        (flat("Root: {fields: {u: {type: U, slot: 0}}}" + UNION), "cannot have slot 0"),
        (flat("Root: {fields: {}}", "magic: LONGER"), "4 bytes, not 6"),
        (flat("Root: {fields: {}}", "version: 1"), "a field of the root"),
        (schema_text("Root: {fields: {a: {type: u8, slot: 1}}}"), "'slot' belongs to"),
    ],
)
def test_what_the_wire_cannot_store_is_refused(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(text)
    result = command("generate", tmp_path / "s.yaml", "-o", tmp_path)
    assert result.exit_code == 2 and message in result.stderr


def test_imports_work_within_the_wire(tmp_path):
    (tmp_path / "scene.yaml").write_text(SCENE)
    types = "Root: {fields: {best: Shape, scenes: list<Scene>}}"
    (tmp_path / "film.yaml").write_text(flat(types, "imports: [scene.yaml]"))
    for name in ("scene.yaml", "film.yaml"):
        assert command("generate", tmp_path / name, "-o", tmp_path).exit_code == 0
    (tmp_path / "__init__.py").write_text("from . import demo_ir")
    ir = import_folder(tmp_path).demo_ir
    value = {"best": {"Box": {"side": 2}}, "scenes": [SCENE_VALUE]}
    assert ir.to_dict(ir.deserialize(ir.serialize(ir.from_dict(value)))) == value

    (tmp_path / "film.yaml").write_text("imports: [scene.yaml]\n" + schema_text(types))
    result = command("generate", tmp_path / "film.yaml", "-o", tmp_path)
    assert "scene_ir is on the flatbuffers wire" in result.stderr


def test_explain_accounts_for_every_byte(tmp_path):
    (schema := tmp_path / "s.yaml").write_text(re.sub(" +seed: .*\n", "", SCENE))
    result = command("explain", schema, "-", "--format", "json", input=FLATC_SCENE)
    rows = json.loads(result.stdout)["rows"]
    assert "".join(row["hex"] for row in rows) == FLATC_SCENE.hex()
    meanings = {row["offset"]: (row["path"], row["value"]) for row in rows}
    assert meanings[14] == ("", "vtable: 4 8 12 - - - 16")
    assert meanings[48] == ("", "slot 6 of Scene is not in the schema")
    assert meanings[64] == ("shapes[0]", "-> table at 88")
    assert meanings[92] == ("shapes[0].side", "-3")
    assert meanings[100] == ("shapes[0]", "Box (tag 2)")

    result = command("explain", schema, "-", input=FLATC_SCENE[:60])
    assert result.exit_code == 1
    assert result.stdout.endswith("needs 108 bytes of data, and there are 60\n")


def test_decode_says_nothing_of_an_ordinary_file(tmp_path):
    (schema := tmp_path / "s.yaml").write_text(SCENE)
    result = command("decode", schema, "-", input=FLATC_SCENE)
    assert (json.loads(result.stdout), result.stderr) == (SCENE_VALUE, "")


def test_a_buffer_with_no_identifier_or_with_a_size_prefix_is_named_as_such():
    head = "wire: flatbuffers\nmagic: ABCD\n"
    ir = build(head + schema_text("Root: {fields: {}}"))
    bare, prefixed = flatbuffers.Builder(), flatbuffers.Builder()
    for builder in bare, prefixed:
        builder.StartObject(0)
    bare.Finish(bare.EndObject())
    prefixed.FinishSizePrefixed(prefixed.EndObject(), b"ABCD")
    for builder, cause in (bare, "make `magic` optional"), (prefixed, "a size prefix"):
        with pytest.raises(ir.DecodeError, match=cause):
            ir.deserialize(bytes(builder.Output()))
