"""`decode --format flatc`, and `encode` from flatc's JSON, judged by flatc."""

import json

import pytest

from helpers.codecs_for_tests import command
from helpers.edited_models import SCHEMA
from helpers.flatc import Flatc

FBS = """
namespace far;
table Away { n: int; }
namespace near;
enum Color : ubyte (bit_flags) { Red, Green, Blue }
enum Mode : short { Off = -1, On = 0, Auto }
struct Point { x: float; modes: [Mode:2]; raw: [ubyte:2]; }
table Leaf { name: string; }
table Empty {}
union Any { Leaf, far.Away, Empty, Leaf2: Leaf, Point, Text: string }
table Root {
  color: Color = Red; colors: [Color]; mode: Mode; modes: [Mode];
  one: Any; absent: Any; many: [Any];
  data: [ubyte]; empty: [ubyte]; signed: [byte]; flags: [bool]; texts: [string];
  point: Point; points: [Point]; maybe: int = null; big: ulong; ratio: double = 1;
  odd: [float]; inner: [ubyte] (nested_flatbuffer: "Root");
  id32: uint (hash: "fnv1a_32");
  id64: ulong (hash: "fnv1_64");
  flex: [ubyte] (flexbuffer);
}
root_type Root;
"""
# As people write it for flatc.
TEXT = """// A comment, with a " in it.
{
  color: "Green Blue", colors: [0, Red, 9], mode: Off, modes: [Auto, 0, 7, "On"],
  one: { name: "a // b" }, one_type: Leaf2,
  many_type: [far_Away, Empty, Point, Text, 1],
  many: [{n:-3}, {}, {x: 0.1, modes: [On, Off], raw: [1, 2]}, "text", {}],
  data: [0, 0xFF, 16], empty: [], signed: [-1], flags: [true, 0, 1], texts: ["é", "7"],
  point: { x: 1e-3, modes: [0, 1], raw: [0, 0] }, points: [], maybe: 0,
  big: 18446744073709551615, ratio: "2.5",
  odd: [nan, inf, -inf, -0.0, .5, 3, -0x1.8p-3],
  inner: { mode: "Auto", inner: { data: [1] }, }, /* nested twice */
  id32: "two", id64: "three",
}
"""


@pytest.fixture
def flatc(tmp_path):
    (schema := tmp_path / "s.fbs").write_text(FBS)
    return Flatc(schema, tmp_path)


def compiled(flatc, text):
    (file := flatc.folder / "theirs.json").write_text(text, "utf-8")
    flatc.run("--binary", flatc.schema, file)
    return file.with_suffix(".bin").read_bytes()


def test_both_tools_read_what_either_writes(flatc):
    theirs = compiled(flatc, TEXT)
    flatc.run("--json", "--raw-binary", flatc.schema, "--", flatc.folder / "theirs.bin")
    loose = (flatc.folder / "theirs.json").read_text("utf-8")
    [strict] = flatc.decode([theirs])
    ours = command(
        "decode", flatc.schema, "-", "--format", "flatc", input=theirs
    ).stdout
    assert json.loads(ours)["many_type"] == [
        "far_Away",
        "Empty",
        "Point",
        "Text",
        "Leaf",
    ]
    assert flatc.decode([compiled(flatc, ours)]) == [strict]
    for text in TEXT, loose, strict, ours:
        done = command("encode", flatc.schema, "-", input=text)
        assert done.exit_code == 0, done.stderr
        assert flatc.decode([done.stdout_bytes]) == [strict]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{ one_type: Laef, one: {} }", "one_type: Any has no member Laef"),
        ("{ one_type: NONE, one: {name: a} }", "one_type is NONE"),
        ("{ one_type: Leaf }", "one"),
        ("{ many_type: [Leaf], many: [] }", "not equally long"),
        ("{ data: [256] }", "Root.data: expected hex, or a list of numbers"),
        ("{ flex: [1, 2] }", "Root.flex is a FlexBuffer"),
    ],
)
def test_what_would_be_misread_is_refused(flatc, text, message):
    done = command("encode", flatc.schema, "-", input=text)
    assert done.exit_code == 2 and message in done.stderr


def test_decode_refuses_what_flatc_could_not_read(flatc):
    data = command("encode", flatc.schema, "-", input='{"flex": "010401"}').stdout_bytes
    done = command("decode", flatc.schema, "-", "--format", "flatc", input=data)
    assert done.exit_code == 2 and "FlexBuffer" in done.stderr
    (packed := flatc.folder / "p.yaml").write_text(SCHEMA)
    done = command("decode", packed, "-", "--format", "flatc", input=b"")
    assert done.exit_code == 2 and "only for FlatBuffers" in done.stderr
