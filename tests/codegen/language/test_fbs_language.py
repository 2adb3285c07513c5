"""Reading .fbs files, and converting them to and from YAML."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

import opwire_schema
from helpers.codecs_for_tests import command
from helpers.every_feature import SCHEMA, package
from helpers.flatc import Flatc
from helpers.halide_files import read
from helpers.locations import ROOT


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(**texts):
    for name, text in texts.items():
        path = Path(name.replace("__", "/") + ".fbs")
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())


# The ^ stands before the place that the message names.
FAULTS = {
    "table T { a: int ^}": "expected ';' after the field a, found '}'",
    "table T { a: int;^": "expected a field's name, or '}', found the end of the file",
    "^tabel T {}": "found 'tabel'; did you mean 'table'?",
    "table T {}\n^/* open": "this comment never ends",
    'include ^"a.fbs;': "this string does not end on its line",
    "table T { ^é: int; }": "'é' has no meaning here",
    "table T { a: ^flaot; }": "T.a: unknown type 'flaot'; did you mean 'float'?",
    "namespace x; table A {} namespace y; table T { a: ^A; }": "did you mean 'x.A'?",
    "table T { a: string (^requried); }": "did you mean 'required'?",
    "table T { a: int (^mine); }": 'declare it first: attribute "mine";',
    'table T { a: int (^was: "b"); }': 'declare it first: attribute "was";',
    'table T { a: int (^was: "b"); } attribute "was";': "declare it first",
    'table T { a: [ubyte] (nested_flatbuffer: ^"U"); }': "unknown type 'U'",
    'table T { a: string = ^"\\xe9"; }': "byte 0xe9 of the string is not UTF-8",
    "table T { a: int = ^rad(1); }": "'rad' is for a float or a double",
    'enum E : int { A } table T { a: int = ^"E.B"; }': "'E' has no value 'B'",
    "enum E : int { A, B, C = 1, ^C = 1 }": "repeated value 'C'",
    "table T { a: int (^required); }": "a scalar cannot be required",
    "table T { a: [^[int]]; }": "vectors do not nest",
    "table T { ^a: [int:3]; }": "no array<i32; 3> outside structs",
    "table T { a: byte = ^200; }": "default 200 is out of range for i8",
    "table T { a: T = ^1; }": "'1' cannot be its default",
    "table T { a: int;\n ^a: int; }": "repeated field 'a', first given on line 1",
    "table T {} table ^T {}": "it is declared already, at s.fbs:1:7",
    "table T { a: int (id: 0); ^b: int; }": "give one to all or to none",
    "table ^T { a: int (id: 0); b: int (id: 2); }": "no field has id 1",
    "table T { a: int (id: 0); ^b: int (id: 0); }": "repeated slot 0",
    "table T { a: int (key); ^b: int (key); }": "a is the key already",
    "table T { ^a: [int] (force_align: 3); }": "alignment 3 is no power of two",
    "table T { a: [ubyte] (^vector64); }": "'vector64' is not supported",
    "struct S { ^a: string; }": "a struct holds only numbers",
    "struct S { ^a: S; }": "must contain itself",
    "struct ^S {}": "a struct needs a field",
    "struct ^S { a: [long:9000]; }": "it takes over 65,535 bytes",
    "struct S { a: int; } root_type ^S;": "the root of a FlatBuffer is a table",
    "enum E : ^float { A }": "expected an integer type",
    "enum E : byte { A = 127, ^B }": "value 128 is out of range for i8",
    "enum E : byte { A = 1, B = ^1 }": "repeated value 1",
    "enum E : ubyte (bit_flags) { A = ^8 }": "ubyte has no bit 8",
    "enum E : int { A } table T { e: E = ^B; }": "unknown E 'B'",
    "union U { ^int }": "a member is a table, a struct or a string",
    "enum E : int { A } union U { ^E }": "E is no table or struct",
    "table T {} union U { T, ^T }": "repeated member; give it an alias",
    'file_identifier ^"ABC";': "a file identifier has 4 bytes, not 3",
    'include ^"a\\x00.fbs";': "no file can have this name",
    'include ^"gone.fbs";': "cannot read 'gone.fbs' in .; name its folder with -I DIR",
}


@pytest.mark.parametrize("text", FAULTS)
def test_a_fault_has_its_place(text):
    save(s=text.replace("^", ""))
    lines = text.partition("^")[0].split("\n")
    result = command("reference", "s.fbs")
    assert result.exit_code == 2
    assert result.stderr.startswith(f"s.fbs:{len(lines)}:{len(lines[-1]) + 1}: ")
    assert FAULTS[text] in result.stderr


def test_defaults_in_each_spelling():
    save(s="""
        enum E : byte { A = -1, B } enum F : ubyte (bit_flags) { X, Y, Z }
        table T {
          a: int = 010; b: long = -0x10; c: float = .5e1; d: double = 0x1.8p1;
          e: E = A; f: E = 0; g: F = "X Z"; h: bool = 1; i: int = "7"; j: short = null;
          k: string = "q\\t\\u00e9"; l: [int] = []; m: double = +infinity; n: [ubyte];
        }
        root_type T;""")
    ir = opwire_schema.load("s.fbs")
    found = ir.to_dict(ir.deserialize(bytes.fromhex("08000000 04000400 04000000")))
    expected = 10, -16, 5.0, 3.0, "A", "B", ["X", "Z"], True, 7, None, "q\té", [], "inf"
    assert [*found.values()] == [*expected, None]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_and_crlf(encoding):
    text = "/// Café.\r\ntable T {\r\n  a: int;\r\n}\r\nroot_type T;\r\n"
    save(s=text.encode(encoding), bad=text.replace("int", "itn").encode(encoding))
    assert opwire_schema.load("s.fbs").T.__doc__ == "Café."
    assert command("reference", "bad.fbs").stderr.startswith("bad.fbs:3:6: ")


def test_includes_nest_search_and_may_form_a_cycle():
    save(
        a__main='include "sub.fbs"; include "far.fbs"; table T { s: S; } root_type T;',
        a__sub='include "main.fbs"; include "far.fbs"; table S { f: F; t: T; }',
        b__sub="this one is hidden by the one beside the file",
        b__far='include "near.fbs"; table F { n: N; } file_identifier "FFFF";',
        b__near="table N { x: int; }",
    )
    assert "a/main.fbs:1:28: cannot read" in command("lock", "a/main.fbs").stderr
    assert command("generate", "a/main.fbs", "-I", "b", "-o", "out").exit_code == 0
    assert Path("out/main/_types.py").exists() and Path("a/main.lock").exists()
    ir = opwire_schema.load("a/main.fbs", include=["b"])
    assert b"FFFF" not in ir.serialize(ir.T(ir.S(ir.F(ir.N(1)))))
    refused = command("import", "a/main.fbs", "-I", "b", "-o", "b/near.fbs")
    assert "it is an input" in refused.stderr
    save(b__near="\ntable N { x: itn; }")
    assert command("lock", "a/main.fbs", "-Ib").stderr.startswith("b/near.fbs:2:14: ")


@pytest.mark.parametrize(
    "stem, name", [("tosa_1.0", "tosa_1_0"), ("types", "types_fbs"), ("3d", "fbs_3d")]
)
def test_the_package_is_named_after_the_file(stem, name):
    Path(f"{stem}.fbs").write_text("table T {} root_type T;")
    assert opwire_schema.generate(f"{stem}.fbs", "out").name == name


def test_a_schema_without_a_root_lends_its_types():
    save(s="table T { a: int; }")
    Path("t.json").write_text('{"a": 1}')
    assert opwire_schema.load("s.fbs").T(1).a == 1
    for verb in "encode", "decode":
        assert "--root-type" in command(verb, "s.fbs", "t.json").stderr
    data = command("encode", "s.fbs", "t.json", "--root-type", "T").stdout_bytes
    result = command("decode", "s.fbs", "-", "--root-type", "T", input=data)
    assert json.loads(result.stdout) == {"a": 1}


def test_import_and_export_change_nothing():
    assert command("import", SCHEMA, "-o", "lab.yaml").exit_code == 0
    assert command("export", "lab.yaml", "-o", "lab.fbs").stderr == ""
    language = json.loads(command("json-schema").stdout)
    jsonschema.validate(yaml.safe_load(Path("lab.yaml").read_text()), language)
    for file in "lab.yaml", "lab.fbs":
        assert (
            opwire_schema.diff(SCHEMA, file) == opwire_schema.diff(file, SCHEMA) == []
        )
        assert opwire_schema.load(file).Box.__doc__ == package().Box.__doc__
        assert "Its far corner." in Path(file).read_text()
    Flatc(Path("lab.fbs"), Path()).run("--conform", "lab.fbs", "--cpp", "lab.fbs")


def test_flatc_reads_halide_files_with_our_export():
    result = command("export", ROOT / "schema/halide.yaml", "-o", "halide.fbs")
    assert "cannot say that the identifier is optional" in result.stderr
    [text] = Flatc(Path("halide.fbs"), Path()).decode([data := read("brighten.hlpipe")])
    ours = json.loads(
        command("decode", ROOT / "schema/halide.yaml", "-", input=data).stdout
    )
    assert json.loads(text)["output_names"] == ours["output_names"] != []


def test_export_refuses_what_would_change_the_bytes():
    assert (
        "needs `wire: flatbuffers`"
        in command("export", ROOT / "schema/graph.yaml").stderr
    )
    Path("a.yaml").write_text(
        "package: a\nwire: flatbuffers\nroot: T\n"
        "types: {T: {fields: {x: {type: list<u16>, default: [1]}}}}"
    )
    assert (
        "a.yaml:4:22: x: a .fbs file has no such default"
        in command("export", "a.yaml").stderr
    )
