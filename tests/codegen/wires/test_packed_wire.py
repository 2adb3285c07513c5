"""Each feature of the packed wire, on bytes that are worked out by hand."""

import inspect
import pickle
import sys

import pytest

from helpers.codecs_for_tests import build, command, schema_text, type_check
from opwire_schema._base.problems import SourceError
from opwire_schema._language import parse_schema

OP = "Op: {union: u8, variants: {End: 0, Nop: 1, Go: {tag: 2, fields: {to: u8}}}}"
FRAMED = """
Root:
  union: u16
  size: {type: u16, unit: 4, plus: 1}
  unknown: Other
  variants: {Ids: {tag: 5, fields: {ids: "list<u16, rest>"}}}
"""


def of_type(type_, head="", types=OP):
    return head + schema_text(types, root=f'"{type_}"')


def of_root(types, head=""):
    return head + schema_text(types)


COUNTED = of_root(
    "Root: {fields: {n: u8, pad: u8, a: {type: list<u8>, count: n},"
    " b: {type: string, count: n}}}"
)
BITS = of_root("Root: {bits: u16, fields: {a: u3, b: i5, c: bool}}")
ALIGNED = of_root(
    "Root: {fields: {s: {type: string<nul>, align: 4}, x: u8}}", "magic: M\n"
)

# LEB128 as the DWARF standard's examples have it, and zigzag as protobuf's.
BYTES = [
    (of_type("list<u16>", "endian: big\n"), [258], "00000001 0102"),
    (of_type("array<u16le; 1>", "endian: big\n"), [258], "0201"),
    (of_type("f32be"), 1.0, "3f800000"),
    (of_type("f16"), -2.0, "00c0"),
    (of_type("bf16be"), 3.140625, "4049"),
    (of_type("i128"), -2, "fe" + "ff" * 15),
    (of_type("u128be"), 2**64 + 2, "0000000000000001 0000000000000002"),
    (of_type("array<varu32; 4>"), [2, 127, 128, 12857], "02 7f 8001 b964"),
    (of_type("array<vari32; 5>"), [2, -2, 127, -128, -129], "02 7e ff00 807f ff7e"),
    (of_type("array<zigzag32; 3>"), [-1, 1, -(2**31)], "01 02 ffffffff0f"),
    (of_type("varu64"), 2**64 - 1, "ff" * 9 + "01"),
    (of_type("string", "length: u64\n"), "é", "0200000000000000 c3a9"),
    (of_type("list<string<nul>, u8>"), ["a", ""], "02 6100 00"),
    (of_type("list<bytes<nul>, u8>"), ["ff", ""], "02 ff00 00"),
    (of_type("list<sized<bytes<rest>, u8>, rest>"), ["0a0b", ""], "020a0b 00"),
    (of_type("optional<u8, rest>"), None, ""),
    (of_type("optional<u8, rest>"), 0, "00"),
    (of_type("list<Op, until End>"), ["Nop", {"Go": {"to": 0}}], "01 0200 00"),
    (of_type("map<string<u8>, bool, u8>"), {"b": True, "a": False}, "02 016201 016100"),
    (of_type("map<i8, u8, u8>"), [[-1, 2]], "01 ff02"),
    (
        of_type("optional<optional<map<string<u8>, optional<u8>, u8>>>"),
        {"?": {"?": None}},
        "01 01 01 013f 00",
    ),
    (of_type("Byte", types="Byte: {alias: u8}"), 7, "07"),
    (COUNTED, {"pad": 9, "a": [1, 2], "b": "é"}, "02 09 0102 c3a9"),
    (BITS, {"a": 5, "b": -2, "c": True}, "f501"),
    (ALIGNED, {"s": "abc", "x": 7}, "4d 61626300 000000 07"),
    (of_root(FRAMED), {"Ids": {"ids": [1, 2]}}, "0500 0200 01000200"),
    (
        of_root(FRAMED),
        {"Other": {"tag": 9, "payload": "01020304"}},
        "0900 0200 01020304",
    ),
]


@pytest.mark.parametrize(
    ("schema", "form", "digits"), BYTES, ids=lambda x: str(x)[-30:]
)
def test_bytes(schema, form, digits):
    ir, data = build(schema), bytes.fromhex(digits)
    for way in lambda function: function, inspect.unwrap:
        assert way(ir.serialize)(ir.from_dict(form)) == data
        assert repr(ir.to_dict(way(ir.deserialize)(data))) == repr(form)


# With what lenient reading makes of it, or else `...`.
DAMAGE = [
    (of_type("varu32"), "8000", "overlong_varint", 0, "", 0),
    (of_type("vari32"), "ff7f", "overlong_varint", 0, "", -1),
    (of_type("varu32"), "ffffffff1f", "invalid_varint", 0, "", ...),
    (
        of_type("varu32", "overlong: true\n"),
        "808080808000",
        "invalid_varint",
        0,
        "",
        ...,
    ),
    (of_type("list<varu32, u8>"), "02 01 80", "truncated", 2, "[1]", ...),
    (of_type("bytes<i8>"), "ff", "invalid_length", 0, "", ...),
    (of_type("string<nul>"), "6162", "truncated", 0, "", ...),
    (of_type("bytes<nul>"), "ff62", "truncated", 0, "", ...),
    (of_type("sized<u8, u8>"), "02 0707", "trailing_bytes", 2, "", ...),
    (of_type("array<sized<u16, u8>; 2>"), "01 07 02 0707", "truncated", 1, "[0]", ...),
    (of_type("list<Op, until End>"), "01 01", "truncated", 2, "[2]", ...),
    (of_type("map<u8, u8, u8>"), "02 0701 0702", "repeated_key", 3, "[1].key", ...),
    (of_root(FRAMED), "0500 0000", "invalid_length", 2, "", ...),
    (BITS, "0002", "unused_bits", 0, "", {"a": 0, "b": 0, "c": False}),
    (ALIGNED, "4d 00 0001 07", "invalid_padding", 2, "s", {"s": "", "x": 7}),
]


@pytest.mark.parametrize(
    ("schema", "digits", "kind", "offset", "path", "form"),
    DAMAGE,
    ids=lambda x: str(x)[-16:],
)
def test_damage(schema, digits, kind, offset, path, form):
    ir, data = build(schema), bytes.fromhex(digits)
    for lenient in [False] + [True] * (form is ...):
        with pytest.raises(ir.DecodeError) as caught:
            ir.deserialize(data, lenient=lenient)
        error = caught.value
        assert (error.kind, error.offset, error.path) == (kind, offset, path)
    assert form is ... or ir.to_dict(ir.deserialize(data, lenient=True)) == form


UNWRITABLE = [
    (of_type("list<bytes<nul>>"), lambda ir: [b"a\0"], "[0]: it holds a zero byte"),
    (of_type("list<string<nul>>"), lambda ir: ["a\0"], "[0]: it holds a zero byte"),
    (of_type("list<u8, u8>"), lambda ir: [0] * 256, "256 is more than a u8 can hold"),
    (
        of_type("sized<bytes<rest>, i8>"),
        lambda ir: bytes(128),
        "more than a i8 can hold",
    ),
    (
        of_type("list<Op, until End>"),
        lambda ir: [ir.Nop(), ir.End()],
        "[1]: End would end",
    ),
    (of_type("map<u8, u8>"), lambda ir: [(1, 2), (1, 3)], "expected a mapping"),
    (of_type("f16"), lambda ir: 1e5, "out of range for f16"),
    (COUNTED, lambda ir: ir.Root(0, [1], "é"), "b: expected 1 bytes, found 2"),
    (BITS, lambda ir: ir.Root(8, 0, True), "a: 8 is out of range for u3 (0 to 7)"),
    (of_root(FRAMED), lambda ir: ir.Ids([1]), "2 bytes, which is no multiple of 4"),
    (
        of_root(FRAMED),
        lambda ir: ir.Other(5, b""),
        "tag (in Other): 5 is the tag of Ids",
    ),
]


@pytest.mark.parametrize(
    ("schema", "make", "message"),
    UNWRITABLE,
    ids=lambda x: str(x)[-16:] if isinstance(x, str) else "",
)
def test_what_would_not_read_back_is_refused(schema, make, message):
    ir = build(schema)
    with pytest.raises(ir.EncodeError) as caught:
        ir.serialize(make(ir))
    assert message in str(caught.value)


def fields(text, head="", more=OP):
    lines = "".join(f"\n    {line}" for line in text.split("; "))
    return of_root(f"Root:\n  fields:{lines}\n{more}") + head


AMBIGUOUS = [
    (fields("a: bytes<rest>; b: u8"), "7:7: Root.b: it follows a", "move a to the end"),
    (
        fields("a: In; b: u8", more="In: {fields: {x: string<rest>}}"),
        "Root.b",
        "sized<...>",
    ),
    (
        fields("a: list<bytes<rest>>"),
        "6:7: Root.a: the first bytes<rest>",
        "sized<...>",
    ),
    (
        fields("a: optional<bytes<rest>, rest>"),
        "would read as none",
        "remove the outer",
    ),
    (fields("a: list<array<u8;0>, rest>"), "takes no bytes", "give a length"),
    (
        fields("a: {type: bytes, count: n}; n: u8"),
        "6:31: Root.a: its count, n",
        "move it up",
    ),
    (fields("n: f32; a: {type: bytes, count: n}"), "n, is f32", "make that an integer"),
    (
        fields("a: {type: u8, since: 2}", "version: 2"),
        "6:7: Root.a",
        "give it a `default`",
    ),
    (
        fields("a: {type: u8, since: 2, default: 0}"),
        "need a version",
        "add `version: N`",
    ),
    (
        fields("a: {type: u8, since: 3, default: 0}", "version: 2"),
        "version 3",
        "raise that",
    ),
    (fields("a: list<Op, until Go>"), "Go closes the list", "no fields"),
    (fields("a: list<Op, until Ned>"), "no variant 'Ned'", "did you mean 'End'?"),
    (fields("a: u3"), "unknown type 'u3'", "a record with `bits`"),
    (of_root("Root: {bits: u8, fields: {a: u5, b: u4}}"), "take 9 bits", "widen it"),
    (
        of_root("Root: {union: u8, unknown: X, variants: {A: 0}}"),
        "`unknown`",
        "needs `size`",
    ),
    (of_root("Root: {alias: list<Root>}"), "leads back to itself", "make one a record"),
    (
        fields("a: sized<In, varu32>", more="In: {fields: {x: {type: u8, align: 4}}}"),
        "depend on each other",
        "fixed width",
    ),
    (fields("a: varu32", "wire: flatbuffers", ""), "6:7: Root.a", "packed"),
]


@pytest.mark.parametrize(
    ("schema", "fault", "remedy"), AMBIGUOUS, ids=lambda x: x[-16:]
)
def test_an_ambiguous_schema_is_refused(schema, fault, remedy):
    with pytest.raises(SourceError) as caught:
        parse_schema(schema, "s.yaml")
    [problem] = str(caught.value).splitlines()
    assert fault in problem and remedy in problem


def test_a_map_is_a_frozen_dict_in_its_order():
    ir = build(of_root("Root: {fields: {m: 'map<string, list<f32>>'}}"))
    value = ir.Root({"b": [0.1], "a": []})
    assert (
        value == ir.Root([("b", (0.1,)), ("a", ())]) != ir.Root({"a": [], "b": [0.1]})
    )
    assert (
        pickle.loads(pickle.dumps(value))
        == ir.deserialize(ir.serialize(value))
        == value
    )
    assert repr(value) == "Root(m={'b': (0.1,), 'a': ()})"
    with pytest.raises(TypeError, match="frozen"):
        value.m["c"] = ()


def test_sized_parts_and_maps_nest_to_any_depth():
    types = "Root: {fields: {m: 'sized<map<u8, Root, rest>>'}}"
    ir, limit = build(of_root(types)), sys.getrecursionlimit()
    data = b"".join((5 * n).to_bytes(4, "little") + b"\7" for n in range(12_000, 0, -1))
    data += bytes(4)
    for way in lambda function: function, inspect.unwrap:
        value = way(ir.deserialize)(data)
        assert way(ir.serialize)(value) == data
        assert hash(value) == hash(ir.from_dict(ir.to_dict(value)))
    assert sys.getrecursionlimit() == limit


def test_imported_types_keep_their_own_encodings(tmp_path, monkeypatch):
    import opwire_schema

    monkeypatch.chdir(tmp_path)
    inner = "In: {fields: {m: 'map<u16, string>', n: {type: u8, default: 4, since: 2}}}"
    head = "endian: big\nlength: u8\nversion: 2\n"
    (tmp_path / "a.yaml").write_text(head + schema_text(inner, "In", "inner"))
    outer = schema_text("Root: {fields: {x: u16, held: In}}")
    (tmp_path / "b.yaml").write_text(
        "imports: a.yaml\nversion: {value: 2, type: u8}\n" + outer
    )
    ir = opwire_schema.load("b.yaml")
    value = ir.from_dict({"x": 1, "held": {"m": [[1, "a"]]}})
    for way in lambda function: function, inspect.unwrap:
        for version, digits in (1, "01 0100 01 0001 0161"), (
            2,
            "02 0100 01 0001 0161 04",
        ):
            assert way(ir.serialize)(value, version=version) == bytes.fromhex(digits)
            assert way(ir.deserialize)(bytes.fromhex(digits)) == value


def test_deprecation_reaches_type_checkers_and_the_reference(tmp_path):
    types = """
    Root:
      fields: {op: Op, mode: Mode, old: {type: u8, deprecated: 'Say "op".'}}
    Mode: {enum: u8, values: {A: {value: 0, deprecated: Too slow.}}}
    Op: {union: u8, variants: {New: 0, Old: {tag: 1, deprecated: Use New.}}}
    Ops: {alias: list<Op>}
    """
    (tmp_path / "s.yaml").write_text(of_root(types))
    assert command("generate", tmp_path / "s.yaml", "-o", tmp_path).exit_code == 0
    (tmp_path / "use.py").write_text(
        "import demo_ir as ir\n"
        "root = ir.Root(ir.Old(), ir.Mode.A, 1)\n"
        "ops: ir.Ops = (root.op,) * root.old\n"
        "assert isinstance(root.op, ir.Op) and root.old == 1\n"
    )
    said = type_check(tmp_path, "use.py", "--enable-error-code=deprecated").stdout
    *problems, _ = said.splitlines()
    assert [(p[:9], p.split(" is deprecated: ")[1][:8]) for p in problems] == [
        ("use.py:2:", "Use New."),
        ("use.py:3:", 'Say "op"'),
        ("use.py:4:", 'Say "op"'),
    ], said
    assert build(of_root(types)).deserialize(b"\1\0\7").old == 7
    assert (
        command("reference", tmp_path / "s.yaml").stdout.count("**Deprecated:**") == 3
    )
