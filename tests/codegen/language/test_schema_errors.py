"""A faulty schema gets every error, each with its place and a way out."""

import codecs

import pytest

from helpers.codecs_for_tests import build, command, schema_text
from opwire_schema._base.problems import SourceError
from opwire_schema._language import load_schema, parse_schema


def problems(text):
    with pytest.raises(SourceError) as caught:
        parse_schema(text, "s.yaml")
    return str(caught.value).splitlines()


def test_all_errors_come_at_once_and_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.yaml").write_text("""\
package: demo_ir
root: Grpah
types:
  Graph:
    fields:
      ops: list<Opp>
      me: Graph
  Op:
    union: u8
    reserved: [2]
    variants:
      Relu: {tag: 0}
      Gelu: {tag: 0}
      Silu: {tag: 2}
      Tanh: {tag: 256}
      Relu: {tag: 010}
      Rope:
        tag: 5
        feilds: {}
        fields:
          base: f23
          dim: {type: u8, default: -1}
""")
    result = command("generate", "s.yaml", "-o", "out")
    assert result.exit_code == 2
    assert result.stderr.splitlines() == [
        "s.yaml:2:7: root: unknown type 'Grpah'; did you mean 'Graph'?",
        "s.yaml:6:17: Graph.ops: unknown type 'Opp'; did you mean 'Op'?",
        "s.yaml:7:7: Graph: must contain itself (Graph.me -> Graph), so no value could"
        " end; put an optional<...> or a list<...> on the way",
        "s.yaml:13:19: Gelu: repeated tag 0: Relu has it on line 12; choose one that is"
        " not in use",
        "s.yaml:14:19: Silu: tag 2 is reserved; choose one that is not in use",
        "s.yaml:15:19: Tanh: tag 256 is out of range for u8 (0 to 255), the type of"
        " Op's tags",
        "s.yaml:16:7: Op: repeated variant 'Relu', first given on line 12; rename or"
        " remove one",
        "s.yaml:16:19: Relu: 010 has a leading zero; write 10, or 0o10 for octal",
        "s.yaml:19:9: Rope: unknown key 'feilds'; did you mean 'fields'?",
        "s.yaml:21:17: Rope.base: unknown type 'f23'; did you mean 'f32'?",
        "s.yaml:22:36: Rope.dim: default -1 is out of range for u8 (0 to 255)",
    ]
    assert not (tmp_path / "out").exists()


def field(spec):
    return f"Root: {{fields: {{x: {spec}}}}}"


def union(variants, more=""):
    return f"Root: {{union: u8, {more} variants: {{{variants}}}}}"


SLOTS = "slots: {k: {type: u8, unused: 0}},"
ONE_FAULT = [
    (field("float"), "unknown type 'float'; did you mean 'f32'?"),
    (field("lst<u8>"), "did you mean 'list'?"),
    (field("list<u8"), "close its <; inside { }, quote a type that holds a comma"),
    (field("array<u8>"), "has no length"),
    (field("array<array<u8; 2>>"), "has no length"),
    (field("array<u8; -1>"), "array length -1 is out of range"),
    (field("[u8]"), "expected a type, such as u32 or list<string>, found a list"),
    (field("list<" * 40 + "u8" + ">" * 40), "nests more than 32 levels"),
    (field("{default: 1}"), "missing key 'type'"),
    (field("{type: u8, default: 1.5}"), "expected a whole number as the default"),
    (field("{type: u8, default: 1:30}"), "expected a whole number as the default"),
    (field("{type: f32, default: 1e39}"), "default 1e39 is out of range for f32"),
    (field("{type: f64, default: 1e999}"), "default 1e999 is out of range for f64"),
    (field("{type: f32, default: 010}"), "010 has a leading zero"),
    (field("{type: bool, default: yes}"), "expected true or false as the default"),
    (field("{type: bytes, default: abc}"), "expected pairs of hex digits"),
    (field("{type: array<u8; 2>, default: [1]}"), "the default has 1 items"),
    (field("{type: optional<Root>, default: {}}"), "the default would contain itself"),
    (field("{type: u8, doc: one, or two}"), "quote text that holds a comma"),
    (union("A: {tag: 0, operands: x, y}"), "quote text that holds a comma"),
    (union("A: {tag: 70000}"), "the type of Root's tags"),
    (field("f32 = 1.5"), "write {type: f32, default: 1.5}"),
    (field("'string?'"), "write optional<string>"),
    (field("'char[8]'"), "write string<8>"),
    (field("'f32[3]'"), "write array<f32; 3>"),
    (field("'u16[]'"), "write list<u16>"),
    (field("'map<f32, u8>'"), "write a list of records"),
    (field("list<u8; u16>"), "follows a comma: list<u8, u16>"),
    ("Root: {enum: u8, values: [A, B]}", "such as {Max: 0, Avg: 1}, found a list"),
    ("Root: {enum: [A], values: {A: 0}}", "the type of its values, such as u8"),
    (field("array<Root; 1>"), "must contain itself (Root.x -> Root)"),
    (field("A") + "\nA: {fields: {b: B}}\nB: {fields: {a: A}}", "(A.b -> B.a -> A)"),
    (field("u8") + "\nu8: {fields: {}}", "a built-in type has this name"),
    (field("E") + "\nE: {enum: u8, values: {A: 0, B: 1}, absent: A}", "optional<E>"),
    ("Root: {fields: {head-dim: u8}}", "did you mean 'head_dim'?"),
    ("Root: {fields: {x: u8, x: u8}}", "repeated field 'x'"),
    ("Root: u8", "expected a mapping with 'fields', 'union', 'enum', 'alias' or 'int'"),
    ("Root: {enum: u8, values: {}}", "an enum needs at least one value"),
    ("Root: {enum: f32, values: {A: 0}}", "unknown integer type 'f32'"),
    ("Root: {enum: u8, values: {A: 0, B: 0x0}}", "repeated value 0: A has it"),
    ("Root: {enum: u8, values: {Max: 0}, fallback: max}", "did you mean 'Max'?"),
    (union(""), "a union needs at least one variant"),
    (union("A: {}"), "missing key 'tag'"),
    (union("Root: {tag: 0}"), "repeated name: it is also a type"),
    (union("A: {tag: 0, fields: {a: Root}}"), "must contain itself (A.a -> Root)"),
    (union("A: {tag: 0, fields: {a: u8}}", "fallback: A,"), "fallback needs 'slots'"),
    (union("A: {tag: 0, fields: {q: u8}}", SLOTS), "Root has no such slot"),
    (union("A: {tag: 0, fields: {k: i8}}", SLOTS), "its slot in Root is u8, not i8"),
    (union("A: {tag: 0, operands: 'a?, b'}"), "'b' follows an optional operand"),
    (union("A: {tag: 0, operands: 'a..., b'}"), "follows an operand that repeats"),
    ("Root:\n\tfields: {}", "indent with spaces"),
    ("Root: *nowhere", "needs a complete &nowhere before it"),
    ("Root: &loop {fields: *loop}", "needs a complete &loop before it"),
    ("Root: !!python/object:os.system {}", "has no meaning here"),
    ("Root: " + "[" * 200 + "]" * 200, "nested more than 100 levels"),
]


@pytest.mark.parametrize(("types", "message"), ONE_FAULT)
def test_one_fault_gets_one_error(types, message):
    [problem] = problems(schema_text(types))
    assert problem.startswith("s.yaml:")
    assert message in problem


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "s.yaml:1:1: expected a schema"),
        (schema_text(field("u8"), package="json"), "Python has its own 'json'"),
        (schema_text(field("u8"), package="../up"), "'../up' is not a name"),
        (schema_text(field("u8")) + "wire: pakced", "did you mean 'packed'?"),
        (schema_text(field("u8")) + "endian: middle", "unknown endian 'middle'"),
        (schema_text(field("u8")) + "root: Root", "s.yaml:5:1: repeated key 'root'"),
        (schema_text(field("u8")) + "---\na: 1", "a second YAML document"),
    ],
)
def test_faults_of_the_whole_file(text, message):
    [problem] = problems(text)
    assert message in problem


def test_aliases_cannot_expand_without_bound():
    lines = ["a0: &a0 [x, x]"]
    lines += [f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 60)]
    [problem] = problems("\n".join(lines))
    assert "aliases expand to more than 1,000,000" in problem


def test_anchors_and_merge_keys():
    types = """
    Base: {fields: &base {a: u8, b: u8}}
    Root: {fields: {<<: *base, b: u16, c: u8}}
    """
    ir = build(schema_text(types))
    assert ir.serialize(ir.Root(a=1, b=2, c=3)) == b"\1\2\0\3"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", " \r\n").encode(),
        lambda text: text.encode("utf-16"),
    ],
)
def test_files_as_editors_save_them(tmp_path, save):
    file = tmp_path / "s.yaml"
    file.write_bytes(save(schema_text("Root: {doc: Größe, fields: {x: u8}}")))
    assert load_schema(file).types["Root"].doc == "Größe"


def test_other_encodings_are_named(tmp_path):
    file = tmp_path / "s.yaml"
    file.write_bytes("package: p\ndoc: Größe".encode("latin-1"))
    result = command("generate", file, "-o", tmp_path)
    assert result.exit_code == 2
    assert "s.yaml:2:8: byte 0xf6 is not valid text here; save the" in result.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (r'doc: "\U00110000"', "too large for an escape"),
        (r'doc: "\U99999999"', "too large for an escape"),
        (r'imports: ["a\0b"]', "no file can have this name"),
    ],
)
def test_escapes_that_python_cannot_follow(line, message):
    [problem] = problems(schema_text("Root: {fields: {}}") + line)
    assert problem.startswith("s.yaml:5:") and message in problem
