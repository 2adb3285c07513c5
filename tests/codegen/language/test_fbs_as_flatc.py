"""A .fbs file means to us what it means to flatc."""

import json
import random
import struct
import subprocess
from pathlib import Path

import pytest

import opwire_schema
from helpers.codecs_for_tests import command
from helpers.flatc import Flatc, installation
from helpers.outside_tools import run
from helpers.random_fbs import RandomFbs
from opwire_schema._language import load_schema
from opwire_schema._model.schema import Enum, Loading, Record, Union
from opwire_schema._model.types import innermost

# As much as is needed of the binary form in which flatc writes what it has parsed.
PARSED = """
package: parsed
wire: flatbuffers
root: Schema
types:
  Schema:
    fields: {objects: list<Object>, enums: list<Enum>, root: {type: Object, slot: 4}}
  Object: {fields: {name: string, fields: list<Field>}}
  Field:
    fields: {name: string, type: Type, slot: u16, whole: {type: i64, slot: 4},
             real: f64, is_optional: {type: bool, slot: 11}}
  Type: {fields: {base: u8, element: u8, index: {type: i32, default: -1}}}
  Enum: {fields: {name: string, values: list<Value>}}
  Value: {fields: {name: string, number: i64, type: {type: Type, slot: 3}}}
"""
SEEDS = 300
OBJECT = 15  # a table or a struct, among flatc's base types


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(**texts):
    for name, text in texts.items():
        path = Path(name.replace("__", "/") + ".fbs")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())


def mark(names):
    return next(name for name in names if name[0] == "m")


def flatc_meaning(parsed):
    """By the mark of each definition, what each of its parts is."""
    objects = [mark(f.name for f in each.fields) for each in parsed.objects]
    enums = [mark(v.name for v in each.values) for each in parsed.enums]

    def held(type_):
        return (objects if OBJECT in (type_.base, type_.element) else enums)[
            type_.index
        ]

    def part(field):
        if field.type.index >= 0:
            return field.slot, held(field.type)
        number = None if field.is_optional else field.real or field.whole
        return field.slot, number and struct.pack("f", number)

    meaning = {"root": mark(f.name for f in parsed.root.fields)}
    for name, each in zip(objects, parsed.objects, strict=True):
        fields = (f for f in each.fields if f.name[0] == "f" and "_" not in f.name)
        meaning[name] = {field.name: part(field) for field in fields}
    for name, each in zip(enums, parsed.enums, strict=True):
        values = [v for v in each.values if v.name not in (name, "NONE")]
        is_union = each.values[0].name == "NONE"
        meaning[name] = {held(v.type) if is_union else v.name: v.number for v in values}
    return meaning


def our_meaning(schema):
    def mark_of(name):
        match schema.types[name]:
            case Record(fields=parts) | Enum(members=parts) | Union(variants=parts):
                return parts[0].name

    def part(field):
        if (held := str(innermost(field.type))) in schema.types:
            return field.slot, mark_of(held)
        number = field.default.value
        return field.slot, number and struct.pack("f", number)

    meaning = {"root": mark_of(schema.root.name)}
    for name, each in schema.types.items():
        match each:
            case Record(fields=[_, *fields]):
                parts = {field.name: part(field) for field in fields}
            case Enum(members=[_, *members]):
                parts = {n: m.value for m in members for n in (m.name, *m.also)}
            case Union(variants=[_, *variants]):
                parts = {mark_of(v.holds.name): v.tag for v in variants}
        meaning[mark_of(name)] = parts
    return meaning


def test_random_schemas_with_namespaces_and_includes(tmp_path, monkeypatch):
    Path("parsed.yaml").write_text(PARSED)
    reader, flatc = opwire_schema.load("parsed.yaml"), installation() / "bin/flatc"
    taken = nested = 0
    for seed in range(SEEDS):
        (folder := tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(folder)
        RandomFbs(random.Random(seed)).save()
        words = [flatc, "-I", "far", "--binary"]
        if subprocess.run(
            [*words, "--schema", "main.fbs"], capture_output=True
        ).returncode:
            continue
        taken += 1
        parsed = reader.deserialize(Path("main.bfbs").read_bytes())
        schema = load_schema(Path("main.fbs"), how=Loading((Path("far"),)))
        assert our_meaning(schema) == flatc_meaning(parsed), seed

        # That form leaves nested tables out, but flatc refuses a field that one lacks.
        fields = (f for f in schema.types[schema.root.name].fields if f.nested)
        if value := {
            f.name: {schema.types[f.nested].fields[0].name: 1} for f in fields
        }:
            nested += 1
            Path("value.json").write_text(json.dumps(value))
            run(*words, "main.fbs", "value.json")
    assert taken > SEEDS // 5 and nested > 3


def defaults_of(text):
    """What we and flatc each read in a table that stores nothing."""
    save(s=f"{text} root_type T;")
    ir, empty = opwire_schema.load("s.fbs"), bytes.fromhex("08000000 04000400 04000000")
    [theirs] = Flatc(Path("s.fbs"), Path()).decode([empty])
    return ir.to_dict(ir.deserialize(empty)), json.loads(theirs)


def test_rare_defaults():
    ours, theirs = defaults_of("""
        enum E : byte { sin, B, C, D } enum F : E (bit_flags) { X, Y = 4 }
        namespace inner; enum E : int { B = 64 }
        struct S { e: F = 0; n: int = -0; b: bool = false; }
        table T {
          a: double = rad(180); b: double = cos(deg(sin(1e-7))); c: int = "F.Y E.B";
          e: ubyte = "null";
        }""")
    assert ours == theirs
    assert (ours["a"], ours["c"]) == (3.14159265359, 80)
    ours, theirs = defaults_of("""
        enum E : byte { sin, B, C, D }
        table T { a: E = "B C" (id: 1, id: 0); b: E = sin (id: 0); }""")
    assert ours == theirs == {"a": "D", "b": "sin"}


def test_a_default_too_large_for_its_float_is_infinite():
    """The expected values are those that flatc prints, in what is no JSON."""
    save(s="""
        table T {
          a: float = 1e39; b: double = -1e400; c: float = -0x1p200;
          d: double = 0x1p2000; v: [int] (force_align: 0);
          e: float = 340282356779733661637539395458142568447;
        } root_type T;""")
    ir = opwire_schema.load("s.fbs")
    largest = struct.unpack(">f", bytes.fromhex("7f7fffff"))[0]
    expected = ["inf", "-inf", "-inf", "inf", None, largest]
    assert [*ir.to_dict(ir.T()).values()] == expected


def test_a_struct_that_is_a_key_may_be_absent():
    save(s="struct S {a: int;} table T {k: S (key);} table R {v: [T];} root_type R;")
    ir, flatc = opwire_schema.load("s.fbs"), Flatc(Path("s.fbs"), Path())
    data = ir.serialize(ir.R([ir.T(ir.S(2)), ir.T(), ir.T(ir.S(-1))]))
    assert json.loads(flatc.decode([data])[0])["v"][0] == {}
    assert [each.k for each in ir.deserialize(data).v] == [None, ir.S(-1), ir.S(2)]


def test_a_float_is_rounded_once():
    """The nearest double lies exactly between two floats."""
    ours, _ = defaults_of("table T { a: float = 7.038531e-26; }")
    assert struct.pack(">f", ours["a"]).hex() == "15ae43fd"


def test_escapes_in_strings():
    save(s=rb"""file_identifier "\xc3\xa9\u00e9";
        table T { a: string = "caf\xc3\xa9 \ud83d\ude00 \\x41"; b: string = "0"; }
        root_type T;""")
    [data] = Flatc(Path("s.fbs"), Path()).encode([{}], ".bin")
    ir = opwire_schema.load("s.fbs")
    assert ir.deserialize(data) == ir.T("café 😀 \\x41", None)
    assert command("export", "s.fbs", "-o", "again.fbs").stderr == ""
    assert Flatc(Path("again.fbs"), Path()).encode([{}], ".bin") == [data]


@pytest.mark.parametrize("encoding", ["latin-1", "shift-jis", "gbk"])
def test_comments_in_any_encoding(encoding):
    word = "§°".encode(encoding)
    save(s=b"/* %b */\n/// In %b.\ntable T { a: int; } // %b" % (word, word, word))
    assert opwire_schema.load("s.fbs").T.__doc__.startswith("In \ufffd")
    for text in b'table T { a: string = "%b"; }', b"table %b {}":
        save(s=text % word)
        assert f"byte {word[0]:#x}" in command("reference", "s.fbs").stderr


def test_an_include_leaves_a_linked_folder_by_its_real_parent():
    save(
        main='include "link/a.fbs"; table T { u: U; } root_type T;',
        real__lib__a='include "..\\\\unit.fbs";',
        real__unit="table U { right: int; }",
        unit="table U { wrong: int; }",
    )
    Path("link").symlink_to("real/lib")
    [data] = Flatc(Path("main.fbs"), Path()).encode([{"u": {"right": 1}}], ".bin")
    assert opwire_schema.load("main.fbs").deserialize(data).u.right == 1


def test_a_second_name_of_an_enum_value():
    save(s="""enum E : byte { A, B, Last = 1, None = 1 }
        table T { e: E; d: E = Last; } root_type T;""")
    assert command("import", "s.fbs", "-o", "t.yaml").exit_code == 0
    assert command("export", "t.yaml", "-o", "u.fbs").stderr == ""
    [data] = Flatc(Path("u.fbs"), Path()).encode([{"e": "Last"}], ".bin")
    ir = opwire_schema.load("u.fbs")
    assert ir.to_dict(ir.deserialize(data)) == {"e": "B", "d": "B"}
    assert ir.E.Last is ir.E.B
    assert ir.from_dict({"e": "None"}) == ir.T(ir.E.B)


@pytest.mark.parametrize(
    "values, expected",
    [
        ("A, B, C, Last = 2", ["safe value-added", "source value-renamed"]),
        ("A, First = 1, B = 1, Last = 1", ["source value-renamed"]),
    ],
)
def test_second_names_change_no_stored_file(values, expected):
    text = "enum E : byte { %s } table T { e: E; } root_type T;"
    save(old__s=text % "A, B, Last = 1", new__s=text % values)
    changes = opwire_schema.diff("old/s.fbs", "new/s.fbs")
    assert sorted(f"{each.severity} {each.rule}" for each in changes) == expected


def exported(fields, *options, head=""):
    Path("s.yaml").write_text(
        f"package: s\nwire: flatbuffers\nroot: T\n{head}\n"
        f"types: {{T: {{fields: {fields}}}}}"
    )
    return command("export", "s.yaml", "-o", "s.fbs", *options)


def test_export_leaves_a_gap_between_slots_as_one():
    save(old="table T { a: int; n: ulong; z: ubyte; } root_type T;")
    old = Flatc(Path("old.fbs"), Path())
    [data] = old.encode([value := {"a": 1, "n": 2**40 + 1, "z": 3}], ".bin")
    assert exported("{a: i32, z: {type: u8, slot: 2}}").stderr == ""
    assert opwire_schema.diff("s.yaml", "s.fbs") == []
    new = Flatc(Path("s.fbs"), Path())
    [again] = new.encode([json.loads(new.decode([data])[0])], ".bin")
    assert json.loads(old.decode([again])[0]) == value


def test_export_drops_a_size_prefix_only_when_asked():
    refused = exported("{a: i32}", head="size_prefixed: true")
    assert refused.exit_code == 2 and "give --size-prefixed" in refused.stderr
    assert not Path("s.fbs").exists()
    asked = exported("{a: i32}", "--size-prefixed", head="size_prefixed: true")
    assert asked.exit_code == 0 and "--size-prefixed" in Path("s.fbs").read_text()


def test_export_refuses_the_default_that_flatc_takes_for_none():
    assert "no such default" in exported('{a: {type: string, default: "0"}}').stderr
