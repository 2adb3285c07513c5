"""What the review and the lock say of edits on the FlatBuffers wire."""

import json
import random
from pathlib import Path

import pytest

from helpers.codecs_for_tests import build, changes, command, commit, git, schema_text
from helpers.flat_schemas import as_flat_yaml, decode, encode, random_types, tables_of
from helpers.random_schemas import PRIMITIVES, random_edit, random_value
from opwire_schema._base.problems import SourceError
from opwire_schema._language import parse_schema
from opwire_schema._review.rules.comparison import Comparison

OTHERS = """
U: {union: u8, variants: {A: 1, B: 2}}
E: {enum: u8, values: {A: 1, B: 2}}
"""


def flat(fields, head="wire: flatbuffers", others=OTHERS):
    return f"{head}\n" + schema_text(f"Root: {{fields: {{{fields}}}}}{others}")


def default(type_, value):
    return f"a: {{type: {type_}, default: {value}}}"


@pytest.mark.parametrize(
    ("old", "new", "rule", "severity"),
    [
        ("a: u8", "a: u8, b: u32", "field-added", "safe"),
        ("a: u8", "a: u8, b: optional<U>", "field-added", "safe"),
        ("a: u8", "a: u8, b: {type: string, default: x}", "field-added", "safe"),
        ("a: u8", "a: u8, b: {type: u8, explicit: true}", "field-added", "source"),
        ("a: u8", "a: u8, b: string", "field-required", "wire"),
        ("a: u8", "a: u8, b: E", "field-required", "wire"),
        ("a: u8, b: u8", "a: u8", "field-removed", "source"),
        ("a: U, b: u8", "b: {type: u8, slot: 2}", "field-removed", "source"),
        ("a: u8, b: u8", "b: u8", "field-moved", "silent"),
        ("a: u8", "b: u8, a: u8", "field-moved", "silent"),
        ("a: u8", "b: u8", "field-replaced", "silent"),
        ("a: U", "b: {type: u8, slot: 1}", "field-replaced", "silent"),
        ("a: u8", "b: {type: u8, was: a}", "field-renamed", "source"),
        (
            "a: u8, b: u8",
            "b: {type: u8, slot: 1}, a: {type: u8, slot: 0}",
            "fields-reordered",
            "source",
        ),
        ("a: u8", default("u8", 3), "default-changed", "silent"),
        (default("f32", "1e4"), default("f32", "5e5"), "default-changed", "silent"),
        ("a: f64", default("f64", "-0.0"), "default-changed", "silent"),
        (default("string", "x"), default("string", "y"), "default-changed", "silent"),
        (default("string", "x"), "a: string", "default-changed", "wire"),
        ("a: string", default("string", "x"), "default-added", "safe"),
        ("a: string", "a: optional<string>", "container-changed", "source"),
        ("a: optional<string>", "a: string", "container-changed", "wire"),
        (default("u8", 77), "a: optional<u8>", "container-changed", "silent"),
        ("a: optional<u8>", "a: u8", "container-changed", "silent"),
        ("a: u32", "a: u16", "width-changed", "silent"),
        ("a: E", "a: U", "type-changed", "wire"),
    ],
)
def test_an_edit_gets_this_wires_verdict(tmp_path, old, new, rule, severity):
    found, status = changes(tmp_path, flat(old), flat(new))
    order = ["safe", "source", "wire", "silent"]
    worst = max(found, key=lambda change: order.index(change["severity"]))
    assert (worst["rule"], worst["severity"]) == (rule, severity)
    assert status == (severity in ("wire", "silent")) == bool(worst["witness"])
    if witness := worst["witness"]:
        before = build(flat(old))
        value = before.deserialize(bytes.fromhex(witness["hex"]))
        assert value == before.from_dict(witness["old"])


def test_the_same_addition_breaks_the_packed_wire(tmp_path):
    assert changes(tmp_path, flat("a: u8", ""), flat("a: u8, b: u32", ""))[1] == 1


def test_a_default_follows_its_member_and_not_its_name(tmp_path):
    swapped = "\nE: {enum: u8, values: {B: {value: 1, was: A}, A: {value: 2, was: B}}}"
    old = flat(default("E", "A"), others="\nE: {enum: u8, values: {A: 1, B: 2}}")
    found, _ = changes(tmp_path, old, flat(default("E", "A"), others=swapped))
    assert ("default-changed", "silent") in [(c["rule"], c["severity"]) for c in found]


@pytest.mark.parametrize(
    ("old", "new", "severity"),
    [
        ("ABCD", "{text: ABCD, optional: true}", "safe"),
        ("ABCD", "WXYZ", "wire"),
        ("{text: ABCD, optional: true}", "ABCD", "wire"),
    ],
)
def test_an_identifier_counts_where_it_is_demanded(tmp_path, old, new, severity):
    texts = (flat("a: u8", f"wire: flatbuffers\nmagic: {m}") for m in (old, new))
    [change], _ = changes(tmp_path, *texts)
    assert (change["severity"], bool(change["witness"])) == (
        severity,
        severity != "safe",
    )


def facts(value, path=""):
    if isinstance(value, list | dict):
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        return {
            k: v for key, part in pairs for k, v in facts(part, f"{path}.{key}").items()
        }
    return {path: json.dumps(value)}


@pytest.mark.parametrize("seed", range(40))
def test_what_passes_reads_the_same(seed):
    rng = random.Random(seed)
    while True:
        old = random_types(rng)
        new = random_edit(rng, random_edit(rng, old))
        for table in tables_of(new):
            for name, type_ in table["fields"].items():
                if rng.random() < 0.05:
                    table["fields"][name] = "optional", type_
                elif type_ in PRIMITIVES and rng.random() < 0.05:
                    table.setdefault("defaults", {})[name] = random_value(
                        rng, {}, type_
                    )
        try:
            schemas = [parse_schema(as_flat_yaml(t), "s.yaml") for t in (old, new)]
        except (SourceError, TypeError):  # a default on a type that is no longer plain
            continue
        found = Comparison(*schemas).changes
        if found and not any(change.is_break for change in found):
            break
    reshaped = {"field-added", "field-removed"} & {change.rule for change in found}
    for _ in range(25):
        value = random_value(rng, old)
        was, now = facts(value), facts(decode(new, encode(old, value, rng)))
        for path, fact in was.items():
            # Where a field has come or gone, a value may lie at another path.
            assert now.get(path, fact if reshaped else None) == fact


LOCK = Path("s.lock")


@pytest.fixture
def settle(tmp_path, monkeypatch):
    """Commit a schema with its lock, or return the refusal."""
    monkeypatch.chdir(tmp_path)
    git("init", "--quiet", "--initial-branch", "main")

    def settle(text, *flags):
        Path("s.yaml").write_text(text, "utf-8")
        result = command("lock", "s.yaml", *flags)
        if result.exit_code == 0:
            commit()
            assert command("lock", "s.yaml", "--check").exit_code == 0
        return result.exit_code and result.stderr

    return settle


def test_the_lock_keeps_a_removed_fields_slot(settle):
    assert not settle(flat("a: u8, b: {type: E, default: B}, c: U"))
    assert not settle(flat("a: u8", others=""))
    assert 'Root.b: {slot: 1, type: E, default: "B"}  # retired\n' in LOCK.read_text()
    assert "Root.c: {slot: 3, type: optional<U>}  # retired\n" in LOCK.read_text()
    assert "takes the place of b at slot 1" in settle(flat("a: u8, d: u8", others=""))
    assert "takes the place of c" in settle(flat("a: u8, d: {type: u8, slot: 2}"))
    assert not settle(flat("a: u8, d: {type: u8, slot: 4}", others=""))
    assert not settle(flat("a: u8, b: {type: E, default: B}, d: {type: u8, slot: 4}"))


def test_a_table_that_stands_in_for_another_retires_the_slots_that_it_lacks(settle):
    def schema(held, more=""):
        others = (
            f"\nP: {{fields: {{x: u8, s: string}}}}\nQ: {{fields: {{x: u8{more}}}}}"
        )
        return flat(f"a: {held}, b: Q", others=others)

    assert not settle(schema("P"))
    assert not settle(schema("Q"))
    assert "takes the place of s at slot 1" in settle(schema("Q", ", y: u32"))
    assert not settle(schema("Q", ", y: {type: u32, slot: 2}"))


def test_a_retired_fields_name_may_serve_in_another_slot(settle):
    again = "a: u8, b: {type: optional<string>, slot: 2}"
    assert not settle(flat("a: u8, b: u8"))
    assert "moved from slot 1 to slot 2" in settle(flat(again))
    assert not settle(flat("a: u8"))
    assert not settle(flat(again))
    assert "takes the place" in settle(flat(f"{again}, c: {{type: u8, slot: 1}}"))


def test_a_retired_zero_is_no_default(settle):
    assert not settle(flat("a: E", others="\nE: {enum: u8, values: {A: 0, B: 1}}"))
    without = flat("a: E", others="\nE: {enum: u8, values: {B: 1}}")
    assert "changed its default" in settle(without)
    assert not settle(without, "--accept", "Root.a", "--reason", "No file has A.")


def test_the_lock_holds_defaults_of_any_text(settle):
    text = json.dumps('\\ud83d\\ude42 🙂 é\n"# retired', ensure_ascii=False)
    assert not settle(flat(default("string", text)))
    assert "changed its default" in settle(flat(default("string", "x")))


def test_another_wire_is_a_break_that_can_be_accepted(settle):
    assert not settle(flat("a: u8, b: u8", ""))
    assert "wire changed from packed to flatbuffers" in settle(flat("a: u8"))
    assert not settle(flat("a: u8"), "--accept", "wire", "--reason", "No files yet.")
    assert "Root.a: {slot: 0, type: u8}\n" in LOCK.read_text()
