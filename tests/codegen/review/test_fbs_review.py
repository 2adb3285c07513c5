"""What edits to a .fbs file do, by `diff` and by the lock."""

import json
from pathlib import Path
from random import Random

import pytest

import opwire_schema
from helpers.codecs_for_tests import command, commit, git
from helpers.every_feature import SCHEMA, package, random_sheet

BASE = """
attribute "was";
enum E : ubyte { A, B, C }
enum F : ubyte (bit_flags) { X, Y }
struct P { a: int; b: int; }
struct Q { c: int; d: int; }
table K { id: int; name: string (required); }
table L { n: int (key); m: int; }
table M { v: float; }
union U { K, Alias: M, P, Text: string }
table T { e: E; f: F; p: P; qs: [Q]; ks: [K]; ls: [L];
  w: [ubyte] (force_align: 16); u: U; }
root_type T;
"""

# Each edit, and its worst change.
EDITS = {
    ("a: int; b: int;", "b: int; a: int;"): ("field-moved", "silent"),
    ("a: int; b: int;", "a: int; b: int; z: int;"): ("struct-changed", "silent"),
    ("a: int; b: int;", "a: int;"): ("field-removed", "source"),
    ("b: int;", 'z: int (was: "b");'): ("field-renamed", "source"),
    ("c: int; d: int;", "c: int;"): ("struct-resized", "silent"),
    ("d: int;", "d: float;"): ("type-changed", "silent"),
    ("struct P", "table P"): ("kind-changed", "silent"),
    ("struct P {", "struct P (force_align: 8) {"): ("struct-realigned", "wire"),
    ("force_align: 16", "force_align: 32"): ("vector-realigned", "safe"),
    (" (force_align: 16)", ""): ("vector-realigned", "source"),
    ("id: int;", "id: int (key);"): ("key-changed", "wire"),
    ("name: string (required)", "name: string (key)"): ("key-changed", "wire"),
    ("n: int (key); m: int;", "n: int; m: int (key);"): ("key-changed", "wire"),
    ("n: int (key)", "n: int"): ("key-removed", "source"),
    ("n: int (key)", 'o: int (key, was: "n")'): ("field-renamed", "source"),
    ("X, Y", "Y, X"): ("value-swapped", "silent"),
    ("X, Y", "X, Y, Z"): ("value-added", "safe"),
    ("X, Y", "X"): ("value-unlisted", "silent"),
    ("(bit_flags) { X, Y }", "{ X = 1, Y = 2 }"): ("flags-changed", "silent"),
    ("A, B, C", "A, B"): ("value-unlisted", "silent"),
    ("A, B, C", "A, B, C = 7"): ("value-changed", "silent"),
    ("E : ubyte", "E : byte"): ("value-type-changed", "silent"),
    ("e: E;", "e: E = B;"): ("default-changed", "silent"),
    ("v: float;", "v: float = 1;"): ("default-changed", "silent"),
    ("v: float;", "v: float; more: K;"): ("field-added", "safe"),
    ("Alias: M", "Alias: L"): ("type-changed", "silent"),
    ("Text: string", "Text: M"): ("kind-changed", "wire"),
    (", Text: string", ""): ("tag-removed", "wire"),
    ("K, Alias: M", "Alias: M, K"): ("tag-swapped", "silent"),
    ("ks: [K];", "ks: [K] (required);"): ("container-changed", "wire"),
    ("u: U;", "u: U; m: M;"): ("field-added", "safe"),
    ("root_type T;", 'root_type T; file_identifier "ABCD";'): ("magic-changed", "wire"),
}
_ORDER = ["safe", "source", "wire", "silent"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old.fbs").write_text(BASE)


@pytest.mark.parametrize("edit", EDITS, ids=" -> ".join)
def test_an_edit(edit):
    Path("new.fbs").write_text(BASE.replace(*edit))
    changes = opwire_schema.diff("old.fbs", "new.fbs")
    worst = max((change.severity for change in changes), key=_ORDER.index)
    assert EDITS[edit] in [(c.rule, worst) for c in changes if c.severity == worst]
    if worst in ("wire", "silent"):
        old, new = map(opwire_schema.load, ("old.fbs", "new.fbs"))
        witness = next(
            c.witness for c in changes if (c.rule, c.severity) == EDITS[edit]
        )
        data = bytes.fromhex(witness.hex)
        assert old.deserialize(data) == old.from_dict(witness.old)
        if worst == "wire":
            with pytest.raises(new.DecodeError):
                new.deserialize(data)
        else:
            assert new.deserialize(data) == new.from_dict(witness.new)
            assert witness.new != witness.old


def test_without_a_root_every_type_may_be_stored():
    Path("old.fbs").write_text("enum E : byte { A, B }")
    Path("new.fbs").write_text("enum E : byte { B, A }")
    change = opwire_schema.diff("old.fbs", "new.fbs")[0]
    assert (change.severity, change.witness.old, change.witness.new) == (
        "silent",
        {"value": "B"},
        {"value": "A"},
    )


def test_against_a_commit_with_an_edit_in_an_included_file():
    git("init", "--quiet")
    Path("lib").mkdir()
    Path("lib/kinds.fbs").write_text("enum E : byte {\n  A,\n  B\n}")
    Path("main.fbs").write_text('include "kinds.fbs"; table T { e: E; } root_type T;')
    commit()
    Path("lib/kinds.fbs").write_text("enum E : byte {\n  A,\n  New,\n  B\n}")
    result = command("diff", "--against", "HEAD", "main.fbs", "-I", "lib")
    assert result.exit_code == 1
    assert "lib/kinds.fbs:4:3: silent [value-changed]" in result.stdout


@pytest.mark.parametrize(
    "removal, reuse",
    [
        (("A, B, C", "A, B"), ("A, B", "A, B, D")),
        (("X, Y", "X"), ("{ X }", "{ X, Z }")),
        ((", P, Text: string", ""), ("Alias: M", "Alias: M, L")),
        ((" u: U;", ""), ("16);", "16); other: int;")),
    ],
)
def test_the_lock_lets_a_number_return_but_not_be_reused(removal, reuse):
    def lock(text, *flags):
        Path("old.fbs").write_text(text)
        return command("lock", "old.fbs", *flags).exit_code

    smaller = BASE.replace(*removal)
    assert lock(BASE) == 0
    if enum := {"A, B": "E", "X": "F"}.get(removal[1]):  # it would read as a number
        assert lock(smaller) == 1
        assert lock(smaller, "--accept", enum, "--reason", "Unused.") == 0
    assert lock(smaller) == 0
    assert lock(smaller.replace(*reuse)) == 1
    assert lock(BASE) == 0
    assert "retired" not in Path("old.lock").read_text()


def test_the_lock_holds_every_feature():
    Path("lab.fbs").write_text(text := SCHEMA.read_text())
    assert command("lock", "lab.fbs").exit_code == 0
    assert command("lock", "lab.fbs", "--check").exit_code == 0
    Path("lab.fbs").write_text(text.replace("[float:3]", "[float:4]"))
    assert "Box.corner" in command("lock", "lab.fbs").stderr


def test_migrate_carries_structs_flags_and_unlisted_numbers():
    text = SCHEMA.read_text().replace(
        "code: short; mark: byte;", "mark: long; code: int;"
    )
    Path("new.fbs").write_text(text.replace("Read, Write,", "Write, Read,"))
    forms = [random_sheet(Random(seed)) for seed in range(6)]
    Path("in").mkdir()
    for n, form in enumerate(forms):
        Path(f"in/{n}").write_bytes(package().serialize(package().from_dict(form)))
    assert command("migrate", SCHEMA, "new.fbs", "in", "-o", "out").exit_code == 0
    new = opwire_schema.load("new.fbs")
    for n, form in enumerate(forms):
        assert new.deserialize(Path(f"out/{n}").read_bytes()) == new.from_dict(form)
    result = command("diff", SCHEMA, "new.fbs", "--corpus", "in", "--format", "json")
    assert {each["status"] for each in json.loads(result.stdout)["corpus"]} <= {
        "wire",
        "silent",
    }


@pytest.mark.parametrize("flags", [[], ["--size-prefixed"]])
@pytest.mark.parametrize(
    ("old", "new"),
    [("[S]", "[Longer]"), ("[S]", "[Wider]"), ("[S]", "[Huge]"), ("[int]", "[long]")],
)
def test_an_item_that_grows_reads_what_follows_its_vector(old, new, flags):
    fields = {"Longer": "b: float;", "Wider": "b: double;", "Huge": "b: [int:999];"}
    for name, type_ in ("old", old), ("new", new):
        more = fields.get(type_.strip("[]"), "")
        Path(f"{name}.fbs").write_text(
            f"struct S {{ a: float; {more} }}"
            f"table R {{ s: {'[S]' if more else type_}; }} root_type R;"
        )
    said = command("diff", "old.fbs", "new.fbs", *flags).stdout
    assert " silent [" in said
    assert "wire [struct-resized]" not in said and "wire [struct-changed]" not in said


def test_a_witness_prints_floats_as_decode_does():
    Path("old.fbs").write_text("table R { a: int; b: float = 0.1; } root_type R;")
    Path("new.fbs").write_text("table R { a: float; b: float = 0.1; } root_type R;")
    [change] = opwire_schema.diff("old.fbs", "new.fbs")
    decoded = command("decode", "new.fbs", "-", input=change.witness.hex).stdout
    assert change.witness.new == json.loads(decoded)
    assert change.witness.new["a"] == 1e-45
