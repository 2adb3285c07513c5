"""The table of a nested FlatBuffer is stored data: it is reviewed, locked, migrated."""

import json
from pathlib import Path

import pytest

import opwire_schema
from helpers.codecs_for_tests import command, commit, git
from helpers.flatc import Flatc

OLD = """attribute "was";
table Leaf { w: int; h: int; }
table Inner { n: long; leaf: [ubyte] (nested_flatbuffer: "Leaf"); }
table Item { blob: [ubyte] (nested_flatbuffer: "Inner"); }
table Outer { items: [Item]; }
root_type Outer;"""
SWAPPED = OLD.replace("w: int; h: int;", "h: int; w: int;")
VALUE = {"items": [{"blob": {"n": 5, "leaf": {"w": 1, "h": 2}}}, {}]}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.fbs").write_text(OLD)


def edited(text):
    Path("new").mkdir(exist_ok=True)
    Path("new/s.fbs").write_text(text)
    return "s.fbs", "new/s.fbs"


def through_flatc(schema, data):
    return json.loads(Flatc(Path(schema), Path()).decode([data])[0])


def store(value):
    Path("a.bin").write_bytes(Flatc(Path("s.fbs"), Path()).encode([value], ".bin")[0])


def test_a_witness_is_a_whole_file_that_flatc_misreads():
    old, new = edited(SWAPPED)
    change = opwire_schema.diff(old, new)[0]
    assert (change.severity, change.path) == ("silent", "Leaf.h")
    data = bytes.fromhex(change.witness.hex)
    assert through_flatc(old, data) == change.witness.old
    assert through_flatc(new, data) == change.witness.new != change.witness.old


@pytest.mark.parametrize(
    "before, after, expected",
    [
        ("h: int;", "h: int; d: int;", ["safe field-added"]),
        ("h: int;", "h: int; s: string (required);", ["wire field-required"]),
        ('"Leaf"', '"Inner"', ["wire type-changed"]),
        ('nested_flatbuffer: "Leaf"', "force_align: 16", ["source nested-changed"]),
        ("Leaf", "Twig", ["source type-renamed"]),
    ],
)
def test_edits(before, after, expected):
    changes = opwire_schema.diff(*edited(OLD.replace(before, after)))
    assert [f"{each.severity} {each.rule}" for each in changes] == expected


@pytest.mark.parametrize("is_released", [False, True])
def test_the_lock_refuses_a_break(is_released):
    """A lock of the first release has the field as plain bytes."""
    plain = OLD.replace('nested_flatbuffer: "Leaf"', "force_align: 16")
    Path("s.fbs").write_text(plain if is_released else OLD)
    git("init")
    assert command("lock", "s.fbs").exit_code == 0
    commit()
    Path("s.fbs").write_text(SWAPPED)
    refused = command("lock", "s.fbs")
    assert refused.exit_code == 1 and "Leaf.h moved" in refused.output
    if not is_released:
        Path("s.fbs").write_text(OLD.replace('"Leaf"', '"Inner"'))
        assert "in place of a Leaf" in command("lock", "s.fbs").output
    Path("s.fbs").write_text(OLD)
    assert command("lock", "s.fbs").exit_code == 0


def test_a_corpus_is_read_to_its_innermost_table():
    store(VALUE)
    result = command("diff", *edited(SWAPPED), "--corpus", "a.bin")
    assert "in items[0].blob: in leaf: misread at" in result.stdout


def test_migrate_rewrites_the_tables_that_changed():
    store(VALUE)
    old, new = edited(SWAPPED)
    assert command("migrate", old, new, "a.bin", "-o", "b.bin").exit_code == 0
    assert through_flatc(new, Path("b.bin").read_bytes()) == VALUE


def test_migrate_keeps_the_identifier_of_a_nested_flatbuffer():
    Path("l.fbs").write_text(f'{OLD} root_type Leaf; file_identifier "LEAF";')
    [leaf] = Flatc(Path("l.fbs"), Path()).encode([{"w": 1, "h": 2}], ".bin")
    ir = opwire_schema.load("s.fbs")
    Path("i.fbs").write_text(f"{OLD} root_type Inner;")
    inner = opwire_schema.load("i.fbs")
    blob = inner.serialize(inner.Inner(leaf=leaf))
    Path("a.bin").write_bytes(ir.serialize(ir.Outer([ir.Item(blob)])))
    old, new = edited(SWAPPED)
    assert command("migrate", old, new, "a.bin", "-o", "b.bin").exit_code == 0
    data = Path("b.bin").read_bytes()
    assert through_flatc(new, data)["items"][0]["blob"]["leaf"] == {"w": 1, "h": 2}
    assert b"LEAF" in data


def test_migrate_refuses_to_lose_a_nested_value():
    store(VALUE)
    arguments = "migrate", *edited(OLD.replace("h: int;", "")), "a.bin", "-o", "b.bin"
    assert "in leaf: h: 2 would be lost" in command(*arguments).stderr
    assert command(*arguments, "--drop", "Leaf.h").exit_code == 0


def test_migrate_opens_no_bytes_whose_table_is_the_same():
    ir = opwire_schema.load("s.fbs")
    Path("a.bin").write_bytes(ir.serialize(value := ir.Outer([ir.Item(b"junk")])))
    wider = edited(OLD.replace("[Item];", "[Item]; more: int;"))
    assert command("migrate", *wider, "a.bin", "-o", "b.bin").exit_code == 0
    assert ir.deserialize(Path("b.bin").read_bytes()).items == value.items
    refused = command("migrate", *edited(SWAPPED), "a.bin", "-o", "c.bin")
    assert refused.exit_code == 2 and "a.bin: in items[0].blob: " in refused.stderr


def test_import_and_export_keep_it():
    assert command("import", "s.fbs", "-o", "t.yaml").exit_code == 0
    assert command("export", "t.yaml", "-o", "u.fbs").exit_code == 0
    store(VALUE)
    assert through_flatc("u.fbs", Path("a.bin").read_bytes()) == VALUE


def test_a_past_commit_opens_with_what_is_now_refused():
    was = 'table T { a: int (was: "b"); c: [ubyte] (nested_flatbuffer: "U"); }'
    Path("s.fbs").write_text(was)
    git("init")
    commit()
    Path("s.fbs").write_text(f'attribute "was"; table U {{}} {was}')
    assert command("diff", "--against", "HEAD", "s.fbs").exit_code == 0
