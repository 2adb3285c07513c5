"""Expressions mean what they do in Python, and faulty dependencies are refused."""

import itertools
import random

import pytest

from helpers.codecs_for_tests import build, schema_text
from opwire_schema._base.problems import SourceError
from opwire_schema._language import parse_schema
from opwire_schema._language.expressions import parse_expression
from opwire_schema._model.equivalence import are_equivalent
from opwire_schema._model.expressions import Variable, evaluate

OPERATORS = ["+", "-", "*", "//", "%", "&", "|", "==", "!=", "<", "<=", ">", ">="]
OPERATORS += ["and", "or", ">> 1 +", "<< 2 |"]
A, B = Variable("a"), Variable("b")


def random_text(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(["a", "b", "a", str(rng.randrange(5))])
    left, right = (random_text(rng, depth - 1) for _ in range(2))
    text = f"{left} {rng.choice(OPERATORS)} {right}"
    return rng.choice(["({})", "({})", "{}", "abs({})", "(not {})", "-({})"]).format(
        text
    )


def in_python(text, a, b):
    try:
        return int(eval(text, {"a": a, "b": b}))
    except (ZeroDivisionError, ValueError):
        return None


def parsed(rng, count, depth):
    for text in (random_text(rng, depth) for _ in range(count)):
        try:
            yield text, parse_expression(text)
        except ValueError as error:
            assert "divides by zero" in str(error) or "a shift by" in str(error)


def test_results_are_pythons_and_survive_being_spelled_again():
    compared = 0
    for text, expression in parsed(random.Random(1), 300, 3):
        assert parse_expression(str(expression)) == expression
        for a, b in itertools.product((-7, 0, 3), (-2, 0, 5)):
            try:
                result = evaluate(expression, {A: a, B: b})
            except ZeroDivisionError:
                result = None
            except OverflowError:
                continue
            compared += 1
            assert result == in_python(text, a, b), text
    assert compared > 2000


@pytest.mark.parametrize("as_truth", [False, True])
def test_what_is_proven_equivalent_is_so(as_truth):
    """The domains are too large to try whole, so every kind of proof is used."""
    domains = {A: range(-(2**20), 2**20), B: range(2**20)}
    points = [*itertools.product((-(2**20), *range(-6, 10)), (*range(9), 2**20 - 1))]
    meaning = (lambda n: n and 1) if as_truth else (lambda n: n)
    found = dict(parsed(random.Random(2), 130, 1))
    proofs = 0
    for (x, old), (y, new) in itertools.permutations(found.items(), 2):
        if are_equivalent(old, new, domains, as_truth):
            proofs += 1
            for point in points:
                before, after = (meaning(in_python(text, *point)) for text in (x, y))
                assert before in (None, after), (x, y, point)
    assert proofs > 20


def fields(text, more=""):
    return f"Root: {{fields: {{{text}}}}}\n{more}"


def counted(expression, before="n: u8", more=""):
    return fields(f"{before}, x: {{type: bytes, count: '{expression}'}}", more)


UNION = "U: {union: u8, variants: {A: 0}}"
FAULTS = [
    (counted("m + 1"), "unknown field 'm'"),
    (counted("n / 2"), "'/' has no meaning here; write //"),
    (counted("n && 1"), "write and"),
    (counted("n +"), "cannot read 'n +'"),
    (counted("n // (1 - 1)"), "divides by zero"),
    (counted("__import__(n)"), "an expression has integers"),
    (counted("n if n else 0"), "cannot read"),
    (counted("n + (1 << 127)"), "more than 128 bits"),
    (counted("+".join("n" * 60)), "100 parts and 32 levels"),
    (counted("(" * 900 + "n" + ")" * 900), "100 parts and 32 levels"),
    (counted("-1"), "out of range"),
    (counted("n", "n: f32"), "make that an integer"),
    (counted("n + 1", "n: u128"), "up to 64 bits"),
    (counted("n", "n: optional<u8>"), "may be absent"),
    (counted("n.x"), "a dot leads into a record"),
    (counted("h.cont", "h: H", "H: {fields: {count: u8}}"), "did you mean 'count'"),
    (counted("h.n", "h: sized<H>", "H: {fields: {n: u8}}"), "into a sized part"),
    (counted("h.n", "h: optional<H>", "H: {fields: {n: u8}}"), "into an optional"),
    (counted("m", "n: u8, m: {type: u8, size: n}"), "m is a sized part"),
    (counted("n", "n: {type: u8, default: 1}"), "remove that one's `default`"),
    (fields("n: u8, x: {type: u8, size: n, const: 1}"), "remove its size"),
    (fields("n: u8, x: {type: 'optional<u8, rest>', size: n}"), "a `size` of 0"),
    *(
        (
            fields(
                "n: u8, x: {type: 'optional<U, rest>', tag: n}",
                UNION.replace("0", variant),
            ),
            "A may take no bytes, and would read as none",
        )
        for variant in ("0", "{tag: 0, type: bytes<rest>}", "{tag: 0, type: bytes<0>}")
    ),
    (counted("len(n)"), "len() is for what varies in length"),
    (fields("x: {type: bytes, count: n * 2}, n: u8"), "must be stored first"),
    (fields("n: u8, x: {type: u8, if: n}"), "write optional<u8>"),
    (fields("x: {type: optional<u8>, if: 1}"), "reads no field"),
    (fields("n: u8, x: {type: 'optional<u8, rest>', if: n}"), "remove that, or `if`"),
    (fields("n: u8, x: {type: u8, tag: n}"), "`tag` is for a union"),
    (fields("x: {type: u8, const: 256}"), "out of range"),
    (fields("x: {type: bytes<2>, const: abc}"), "a constant that bytes<2> can hold"),
    (fields("x: {type: list<u8>, const: 1}"), "`const` is for a number"),
    (fields("x: {type: u8, const: 1, default: 1}"), "remove its `default`"),
    (fields("x: {type: bytes<2>, default: '00'}"), "a default that bytes<2> can hold"),
    (fields("a: u8, c: {type: u16, checksum: {crc32: [a]}}"), "a CRC-32 is a u32"),
    (fields("c: {type: u32, checksum: {crc32: [a]}}, a: u8"), "no earlier field"),
    (fields("x: 'optional<bytes<u8>, -1>'"), "out of range for u8"),
    (fields("x: 'optional<u8, -1>'"), "starts with no length"),
    (fields("x: N", "N: {int: u8, stop: 1}"), "`stop` is for a varint"),
    (fields("x: N", "N: {int: i8, zigzag: true}"), "`zigzag` is for an unsigned"),
    (fields("x: N", "N: {int: u8, escapes: {251: varu32}}"), "of fixed width"),
    (fields("x: N", "N: {int: u3, plus: 1}"), "is a bit field"),
    (fields("x: E", "E: {enum: u3, values: {A: 0}}"), "is a bit field"),
    (fields("x: U", UNION.replace("u8", "u7")), "is a bit field"),
    (
        fields("n: u8, x: {type: U, tag: n}", UNION.replace("u8", "u8, unknown: O")),
        "`unknown` needs `size`",
    ),
    (
        fields("n: u16be, x: {type: U, tag: n}", "U: {union: u16, variants: {A: ab}}"),
        "give n that type",
    ),
    (
        fields(
            "n: u8, x: {type: R, size: n}", "R: {fields: {a: {type: u8, align: 4}}}"
        ),
        "use `pad`",
    ),
    (
        fields("x: list<sized<U>>", UNION.replace("0", "{tag: 0, takes: 2}")),
        "`takes` counts only in a list<U>",
    ),
    (
        "Root: {union: u7, bits: u8, variants: {A: {tag: 0, fields: {x: u16}}}}",
        "its fields take 23 bits",
    ),
    ("Root: {bits: varu32, bit_order: msb, fields: {a: u3}}", "no fixed highest bit"),
]


@pytest.mark.parametrize(("types", "message"), FAULTS, ids=lambda text: text[-40:])
def test_a_fault_gets_one_error_with_its_place(types, message):
    with pytest.raises(SourceError) as caught:
        parse_schema(schema_text(types), "s.yaml")
    [problem] = str(caught.value).splitlines()
    assert problem.startswith(("s.yaml:4:", "s.yaml:5:")) and message in problem


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ("roots: [Cod]", "did you mean 'Code'"),
        ("roots: [Root]", "is stored as the root Root"),
        ("roots: [Code]\nversion: 2", "Code is stored with no version"),
    ],
)
def test_faulty_roots(head, message):
    since = "since: 2, " * ("version" in head)
    types = fields("x: u8", f"Code: {{fields: {{y: {{type: u8, {since}default: 0}}}}}}")
    with pytest.raises(SourceError, match=message):
        parse_schema(f"{schema_text(types)}{head}\n", "s.yaml")


def in_value(types, record="Root"):
    schema = parse_schema(schema_text(types), "s.yaml")
    return [field.name for field in schema.types[record].fields]


def test_which_fields_are_derived():
    assert in_value(counted("(n << 1) - 3")) == ["x"]
    assert in_value(counted("from + 1", "from: u8")) == ["x"]
    assert in_value(counted("n // 2")) == ["n", "x"]
    assert in_value(counted("n + m", "n: u8, m: u8")) == ["n", "m", "x"]
    # Without its list, nothing would keep the count.
    assert in_value(fields("n: u8, x: {type: optional<bytes>, count: n}")) == ["n", "x"]
    head = "H: {fields: {n: u8, other: u8}}"
    assert in_value(counted("h.n", "h: H", head), "H") == ["other"]
    assert in_value(counted("h.n", "h: H, g: H", head), "H") == ["n", "other"]


def test_a_derived_field_may_repeat_the_versions_of_its_user():
    def text(since):
        user = "x: {type: bytes, count: n, since: 2, default: ''}"
        types = fields(f"n: {{type: u8, since: {since}}}, m: u8, {user}")
        return schema_text(types) + "version: {value: 3, type: u8}\n"

    ir = build(text(2))
    assert ir.deserialize(b"\1\7") == ir.Root(m=7, x=b"")
    assert ir.serialize(ir.Root(m=7, x=b"ab")) == b"\3\2\7ab"
    with pytest.raises(SourceError, match="the `since` and `until` of x, or none"):
        build(text(3))
