"""An old schema's rewrite keeps a newer writer's slots and padding, or refuses."""

import copy
import dataclasses
import json
import pickle
import random
import struct
from pathlib import Path

import flatbuffers
import pytest

import opwire
import opwire_schema
from helpers.codecs_for_tests import build, command
from helpers.engine_checks import check_decoding, engine_of
from helpers.flat_schemas import as_flat_yaml, decode, encode, random_types, tables_of
from helpers.random_schemas import random_value

ROUTES = [
    lambda ir, value: dataclasses.replace(value),
    lambda ir, value: value.__replace__(),
    lambda ir, value: pickle.loads(pickle.dumps(value)),
    lambda ir, value: copy.deepcopy(value),
    lambda ir, value: ir.from_dict(json.loads(json.dumps(ir.to_dict(value)))),
    lambda ir, value: opwire.rewrite(value, dataclasses.replace),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(name, text):
    Path(name).write_text(f"{text} root_type R;")
    return opwire_schema.load(name)


def older(rng, types):
    """The same schema before some of its tables gained their last fields."""
    types = copy.deepcopy(types)
    for table in tables_of(types):
        for name in [*table["fields"]][rng.randint(0, 3) :]:
            del table["fields"][name]
    return types


def test_random_newer_files():
    outcomes = []
    for seed in range(50):
        types = random_types(rng := random.Random(seed))
        ir = build(as_flat_yaml(older(rng, types)))
        for _ in range(8):
            form = random_value(rng, types, room=3)
            value = check_decoding(ir, engine_of(ir), encode(types, form, rng), False)
            for route in ROUTES:
                value = route(ir, value)
            has_more = "$unknown" in json.dumps(ir.to_dict(value))
            try:
                data = ir.serialize(value)
            except ir.EncodeError as error:
                assert 'drop="' in str(error) and has_more
                bare = ir.deserialize(ir.serialize(value, drop=["unknown", "outside"]))
                assert bare == value and "$unknown" not in json.dumps(ir.to_dict(bare))
                outcomes.append("refused")
            else:
                assert repr(decode(types, data)) == repr(form)
                outcomes += ["kept"] * has_more
    assert min(map(outcomes.count, ["kept", "refused"])) > 15


OLD = "table E {} union U { E } table R { name: string; u: [U]; %s }"


@pytest.mark.parametrize(
    ("field", "value"),
    [("float = 1", 0.25), ("bool", True), ("long", -(2**40)), ("int", 7), ("P", None)],
)
def test_what_cannot_be_a_reference_is_kept(field, value):
    old = load("old.fbs", OLD % "")
    wide = "struct P (force_align: 16) { a: int; b: [short:3]; }"
    new = load("new.fbs", wide + (OLD % f"n: {field};").replace("{}", "{ x: ubyte; }"))
    newer = new.R("a", [new.E(0), new.E(9), new.E(0)], value or new.P(-1, [1, 2, 3]))
    read = old.deserialize(new.serialize(newer))
    plain = old.R("a", [old.E()] * 3)
    assert (read, hash(read), repr(read)) == (plain, hash(plain), repr(plain))
    assert [field.name for field in dataclasses.fields(read)] == ["name", "u"]
    for name in "", "ab", "longer than before":
        data = old.serialize(dataclasses.replace(read, name=name))
        assert new.deserialize(data) == dataclasses.replace(newer, name=name)
    assert old.serialize(read, drop="unknown") == old.serialize(plain)


def test_a_vtable_that_a_smaller_table_shares():
    """Go's builder compares vtables without the sizes of their tables."""
    ir = load("s.fbs", "table R {}")
    data = struct.pack("<IiQ3H", 4, -12, 0x1122334455667788, 6, 8, 4)
    table = flatbuffers.Table(again := ir.serialize(ir.deserialize(data)), again[0])
    assert struct.unpack_from("<Q", again, table.Pos + table.Offset(4)) == (
        0x1122334455667788,
    )


def test_a_slot_between_two_fields():
    new = load("new.fbs", "table R { a: int; b: float; c: int; }")
    old = build(
        "package: p\nwire: flatbuffers\nroot: R\n"
        "types: {R: {fields: {a: i32, c: {type: i32, slot: 2}}}}"
    )
    for value in new.R(1, 2.5, 3), new.R(1, 0, 3), new.R(0, 2.5):
        data = old.serialize(old.deserialize(new.serialize(value)))
        assert new.deserialize(data) == value


def test_a_vast_vtable_that_many_tables_share_is_read():
    ir, count, slots = load("s.fbs", "table T {} table R { t: [T]; }"), 5000, 30_000
    head = struct.pack("<I3H2xiII", 12, 6, 8, 4, 8, 4, count)
    vtable = struct.pack(f"<{2 + slots}H", 4 + 2 * slots, 8, *[4] * slots)
    first = len(head) + 4 * count + len(vtable)
    references = (first + 8 * n - (len(head) + 4 * n) for n in range(count))
    data = head + struct.pack(f"<{count}I", *references) + vtable
    data += b"".join(struct.pack("<ii", len(vtable) + 8 * n, -1) for n in range(count))
    value = ir.deserialize(data)
    assert len(value.t) == count
    with pytest.raises(ir.EncodeError, match="not in the schema"):
        ir.serialize(ir.R(value.t[-1:]))


STRUCTS = """
struct I { a: byte; %s b: short; }
struct S { i: [I:2]; c: int; d: byte; %s }
union U { S }
table R { one: S; many: [S]; u: U; %s }
"""


def test_bytes_in_padding():
    old = load("old.fbs", STRUCTS % ("", "", ""))
    new = load("new.fbs", STRUCTS % ("x: byte;", "y: short;", ""))
    full = new.S([new.I(1, 2, 3), new.I(4, 0, 5)], 6, 7, 777)
    newer = new.R(full, [full, dataclasses.replace(full, y=0)], full)
    Path("a").write_bytes(data := new.serialize(newer))
    value = check_decoding(old, engine_of(old), data, False)
    for route in ROUTES:
        assert old.serialize(route(old, value)) == data
    edited = dataclasses.replace(value, one=dataclasses.replace(value.one, d=-1))
    assert new.deserialize(old.serialize(edited)).one == dataclasses.replace(full, d=-1)
    assert new.deserialize(old.serialize(value, drop="unknown")).u.y == 0

    load("more.fbs", STRUCTS % ("", "", "n: int;"))
    assert command("migrate", "old.fbs", "more.fbs", "a", "-o", "b").exit_code == 0
    assert new.deserialize(Path("b").read_bytes()) == newer
    load("wider.fbs", (STRUCTS % ("", "", "")).replace("d: byte", "d: int"))
    words = "migrate", "old.fbs", "wider.fbs", "a", "-o", "c"
    assert "the padding of S is not empty" in command(*words).stderr
    assert command(*words, "--drop", "unknown").exit_code == 0


@pytest.mark.parametrize("text", ["a.json", "a.yaml"])
def test_through_text(text):
    load("old.fbs", "table R { a: int; }")
    new = load("new.fbs", "table R { a: int; n: long; s: string; }")
    Path("a").write_bytes(new.serialize(new.R(1, 10**12)))
    assert "slot 1 of R" in command("decode", "old.fbs", "a", "-o", text).stderr
    assert command("encode", "old.fbs", text, "-o", "a").exit_code == 0
    assert new.deserialize(Path("a").read_bytes()) == new.R(1, 10**12)

    words = "encode", "old.fbs", "-", "-o", "a"
    assert "would lose them" in command(*words, input='{"a": 2}').stderr
    assert command(*words, "--drop", "unknown", input='{"a": 2}').exit_code == 0

    Path("a").write_bytes(new.serialize(new.R(1, s="text")))
    command("decode", "old.fbs", "a", "-o", text)
    result = command("encode", "old.fbs", text, "-o", "b")
    assert result.exit_code == 2 and "--drop unknown" in result.stderr


@pytest.mark.parametrize(
    ("fields", "newer", "problem"),
    [
        ("a: long; b: int;", {"n": 0.5}, None),
        ("a: int; b: int;", {"s": "text"}, None),  # the file needs no rewrite
        ("a: long; b: int;", {"s": "text"}, "may refer to more data"),
        ("a: int; b: int; other: int;", {"n": 0.5}, "is other in the new"),
        ("b: int; a: int;", {"n": 0.5}, "other slots move"),
    ],
)
def test_migrate(fields, newer, problem):
    load("old.fbs", "table R { a: int; b: int; }")
    writer = load("writer.fbs", "table R { a: int; b: int; n: float; s: string; }")
    new = load("new.fbs", f"table R {{ {fields} }}")
    Path("a").write_bytes(writer.serialize(writer.R(-1, 2, **newer)))
    words = "migrate", "old.fbs", "new.fbs", "a", "-o", "b"
    result = command(*words)
    if problem:
        assert result.exit_code == 2 and problem in result.stderr
        assert problem in command(*words, "--lenient").stderr
        assert command(*words, "--drop", "unknown").stderr == "wrote b\n"
        assert new.deserialize(Path("b").read_bytes()) == new.R(a=-1, b=2)
    else:
        full = load("full.fbs", f"table R {{ {fields} n: float; s: string; }}")
        assert full.deserialize(Path("b").read_bytes()) == full.R(-1, 2, **newer)


@pytest.mark.parametrize(
    ("unknown", "problem"),
    [
        ({"slot": []}, "did you mean 'slots'"),
        ({"slots": [[0, "01"]]}, "slot 0 of R cannot be unknown"),
        ({"slots": [[1, "01" * 70_000]]}, "64 KiB"),
        ({"outside": {"trailer": "01"}}, "trailer_at"),
        ([], "expected dict"),
    ],
)
def test_text_that_was_edited_wrongly(unknown, problem):
    ir = load("s.fbs", "table R { a: int; }")
    with pytest.raises(ir.EncodeError, match=problem):
        ir.serialize(ir.from_dict({"$unknown": unknown}))
