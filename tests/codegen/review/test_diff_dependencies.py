"""The review and the lock on edits to fields that depend on other fields."""

import pytest

import opwire_schema
from helpers.codecs_for_tests import changes, command, schema_text

SEVERITIES = ["safe", "source", "wire", "silent"]
BODY = "Body: {union: u8, variants: {A: {tag: 0, type: u8}, B: {tag: 1, type: i8}}}"


def root(fields, more=""):
    return schema_text(f"Root: {{fields: {{{fields}}}}}\n{more}")


def counted(count, before="n: u8"):
    return root(f'{before}, x: {{type: bytes, count: "{count}"}}, tail: bytes<rest>')


def present(condition, type_="u32"):
    optional = f'{{type: optional<u8>, if: "{condition}"}}'
    return root(f"m: {type_}, x: {optional}, tail: bytes<rest>")


def tagged(tag):
    return root(f"k: u8, x: {{type: Body, tag: {tag}}}", BODY)


def checked(names):
    return root(f"a: u8, b: u8, c: {{type: u32, checksum: {{crc32: [{names}]}}}}")


def pool(takes):
    entry = f"E: {{union: u8, variants: {{A: 0, B: {{tag: 1, takes: {takes}}}}}}}"
    return root("x: 'list<E, u8>', tail: bytes<rest>", entry)


def word(fields, order="lsb"):
    return schema_text(f"Root: {{bits: u8, bit_order: {order}, fields: {{{fields}}}}}")


def number(declaration):
    return root("x: N", f"N: {{int: {declaration}}}")


def rooted(type_, roots="Code"):
    return root("x: u8", f"Code: {{fields: {{y: {type_}}}}}") + f"roots: [{roots}]\n"


def slots(field):
    return root(
        f"x: {field}", "E: {union: u8, variants: {A: 0, B: {tag: 1, takes: 2}}}"
    )


def chosen(condition, more=""):
    kind = f"K: {{enum: u8, values: {{A: 1, B: 2, C: 4}}{more}}}\n"
    return present(condition, "K") + f"  {kind}"


def constant(type_, value):
    return root(f"c: {{type: {type_}, const: {value}}}")


def masked(mask):
    fields = (
        f"m: u8, a: {{type: optional<u8>, if: m & {mask}}}, "
        "b: {type: 'optional<list<u8, u8>>', if: m & 2}"
    )
    return schema_text(f"Op: {{fields: {{{fields}}}}}", "list<sized<Op, u8>, rest>")


TWO = "a: u8, b: u8"
OP = schema_text("Root: {union: u4, bits: u8, variants: {A: 1, B: 2}}")
ESCAPES = "u8, escapes: {251: u16"
LATER = "has_x: {type: bool, default: false}, "
LATER += "x: {type: optional<u8>, if: has_x, default: null}"
EDITS = [
    (counted("n"), counted("n - 1"), "length-changed", "silent"),
    (counted("a - b", TWO), counted("a + b", TWO), "length-changed", "silent"),
    (counted("a + b", TWO), counted("a - b", TWO), "length-changed", "silent"),
    (counted("n"), counted("n", "n: 'int<u8, plus 1>'"), "length-changed", "silent"),
    (counted("n + n"), counted("n << 1"), "expression-respelled", "safe"),
    (
        counted("b - a + 1", TWO),
        counted("1 - (a - b)", TWO),
        "expression-respelled",
        "safe",
    ),
    (counted("n"), counted("n & 255"), "field-shown", "source"),
    (counted("n & 255"), counted("n"), "field-hidden", "source"),
    (present("m & 2"), present("m & 0x40002"), "condition-changed", "silent"),
    (present("m > 1000"), present("m >= 1000"), "condition-changed", "silent"),
    (present("m == 77"), present("m == 78"), "condition-changed", "silent"),
    (present("m & 2"), present("(m >> 1) & 1 == 1"), "expression-respelled", "safe"),
    (present("m"), present("m > 0"), "expression-respelled", "safe"),
    (present("m", "i32"), present("m > 0", "i32"), "condition-changed", "silent"),
    (present("not m < 5"), present("m > 4"), "expression-respelled", "safe"),
    (
        present("m < 2 or m > 8"),
        present("not 2 <= m <= 8"),
        "expression-respelled",
        "safe",
    ),
    (tagged("k"), tagged("1 - k"), "tag-source-changed", "silent"),
    (tagged("k & 1"), tagged("k % 2"), "expression-respelled", "safe"),
    (checked("a, b"), checked("b, a"), "checksum-changed", "wire"),
    (
        root("c: {type: u8, const: 7}"),
        root("c: {type: u8, const: 8}"),
        "constant-changed",
        "wire",
    ),
    (root("c: u8"), root("c: {type: u8, const: 1}"), "constant-changed", "wire"),
    (root("c: {type: u8, const: 7}"), root("c: u8"), "field-shown", "source"),
    (
        root("a: u8, b: u8"),
        root("a: u8, b: {type: u8, pad: 2}"),
        "align-changed",
        "wire",
    ),
    (root("x: bytes<2>"), root("x: bytes<3>"), "length-changed", "wire"),
    (
        root("x: string<2>"),
        root("x: {type: string, count: 2}"),
        "length-changed",
        "silent",
    ),
    (
        slots("array<E; 2>"),
        slots("{type: list<E>, count: 2}"),
        "container-changed",
        "wire",
    ),
    (
        slots("{type: list<E>, count: 2}"),
        slots("array<E; 2>"),
        "container-changed",
        "wire",
    ),
    (
        chosen("m != K.C"),
        chosen("m == K.A or m == K.B"),
        "expression-respelled",
        "safe",
    ),
    (
        chosen("m != K.C", ", open: true"),
        chosen("m == K.A or m == K.B", ", open: true"),
        "condition-changed",
        "silent",
    ),
    (masked(0x40), masked(0x80), "condition-changed", "silent"),
    (constant("u16", 1), constant("u16be", 1), "encoding-changed", "wire"),
    (
        root("x: bytes<u8>"),
        root("x: 'sized<bytes<rest>, u16>'"),
        "length-changed",
        "wire",
    ),
    (pool(2), pool(1), "takes-changed", "silent"),
    (word("a: u3"), word("a: u3", "msb"), "field-moved", "wire"),
    (word("a: u3"), word(f"a: u3, {LATER}"), "field-added", "safe"),
    (OP, OP.replace("u8", "u8, bit_order: msb"), "encoding-changed", "wire"),
    (OP, OP.replace("u4", "u5"), "tag-type-changed", "safe"),
    (number("u8"), number("u8, plus: 1"), "encoding-changed", "silent"),
    (number("vlq32"), number("vlq32, stop: 1"), "encoding-changed", "wire"),
    (
        number(f"{ESCAPES}}}"),
        number(f"{ESCAPES}, 252: u32}}"),
        "encoding-changed",
        "safe",
    ),
    (
        number(f"{ESCAPES}}}"),
        number(f"{ESCAPES}, 250: u32}}"),
        "encoding-changed",
        "wire",
    ),
    (rooted("u8"), rooted("i8"), "sign-changed", "silent"),
    (rooted("u8", ""), rooted("u8"), "root-added", "safe"),
]


@pytest.mark.parametrize(
    ("old", "new", "rule", "severity"), EDITS, ids=range(len(EDITS))
)
def test_verdicts(tmp_path, old, new, rule, severity):
    found, _ = changes(tmp_path, old, new)
    worst = max(found, key=lambda change: SEVERITIES.index(change["severity"]))
    assert (worst["rule"], worst["severity"]) == (rule, severity)
    witness = worst["witness"]
    assert bool(witness) == (severity in ("wire", "silent"))
    if witness:
        codec = opwire_schema.load(tmp_path / "old.yaml")
        type_ = [codec.Code] if "roots" in old else []
        value = codec.deserialize(bytes.fromhex(witness["hex"]), *type_)
        assert codec.to_dict(value) == witness["old"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (root("x: bytes<2>"), root("x: {type: bytes, count: 2}")),
        (root("x: bytes<u8>"), root("x: 'sized<bytes<rest>, u8>'")),
        (counted("n - 1"), counted("n", "n: 'int<u8, plus 1>'")),
        (counted("n", "n: 'int<u8, unit 4>'"), counted("n * 4")),
        (
            root("n: u8, x: {type: string<rest>, size: n}"),
            root("n: u8, x: {type: string, count: n}"),
        ),
        (constant("u32", "RIFF"), constant("bytes<4>", "{hex: '52494646'}")),
        (constant("u16", 1), constant("u16be", 256)),
        (root("x: 'sized<u8, u8>'"), root("n: u8, x: {type: u8, size: n}")),
        (
            root("x: 'bytes<int<u8, plus 1>>'"),
            root("n: u8, x: {type: bytes, count: n - 1}"),
        ),
        (root("k: u8, x: {type: Body, tag: k}", BODY), root("x: Body", BODY)),
        (root("c: {type: u16, const: ab}"), root("d: {type: u16, const: 0x6261}")),
    ],
)
def test_other_spellings_of_the_same_bytes(tmp_path, old, new):
    found, _ = changes(tmp_path, old, new)
    assert {change["severity"] for change in found} <= {"safe"}


@pytest.mark.parametrize("new", [rooted("u16"), rooted("u8", "")])
def test_the_lock_guards_a_further_root(tmp_path, new):
    file = tmp_path / "s.yaml"
    for text, status in (rooted("u8"), 0), (new, 1):
        file.write_text(text)
        assert command("generate", file, "-o", tmp_path).exit_code == status
