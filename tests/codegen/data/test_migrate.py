"""`migrate` on folders, on files that are migrated already, and with --lenient."""

import struct
from pathlib import Path

import pytest

from helpers.codecs_for_tests import command, schema_text

OLD, NEW = b"\1\7", b"\2\7\0"  # a version, then the field


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    schemas("Root: {fields: {a: u8}}", "Root: {fields: {a: u16}}")
    for name, version in ("old.yaml", 1), ("new.yaml", 2):
        with Path(name).open("a") as file:
            file.write(f"version: {{value: {version}, oldest: {version}, type: u8}}")


def schemas(old, new, head=""):
    Path("old.yaml").write_text(schema_text(old) + head)
    Path("new.yaml").write_text(schema_text(new) + head)


def put(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def tree(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def migrate(*arguments, **options):
    return command("migrate", "old.yaml", "new.yaml", *arguments, **options)


def test_a_folder_keeps_its_tree():
    put({"m/a": OLD, "m/x/a": OLD, "m/x/y/done": NEW, "m/.git/HEAD": b"?", "b": OLD})
    expected = {"a": NEW, "x/a": NEW, "x/y/done": NEW}
    for _ in range(2):  # the second run does not take the output for input
        result = migrate("m", "-o", "m/out")
        assert tree("m/out") == expected and Path("m/a").read_bytes() == OLD
    assert result.stderr.endswith("Files: 2 migrated, 1 migrated already.\n")
    assert migrate("m/x", "b", "-o", "both").exit_code == 0
    assert tree("both") == {"x/a": NEW, "x/y/done": NEW, "b": NEW}


def test_a_second_run_changes_nothing():
    put({"a": OLD, "x/a.hex": OLD.hex().encode()})
    for done in 2, 0:
        assert f"Files: {done} migrated" in migrate(".", "--in-place").stderr
        assert (Path("a").read_bytes(), Path("x/a.hex").read_text()) == (
            NEW,
            "020700\n",
        )
    assert migrate("-", "-o", "-", input=NEW).stdout_bytes == NEW


def test_a_new_magic_also_shows_that_a_file_is_migrated():
    for name, type_ in ("old", "u8"), ("new", "u16"):
        text = schema_text(f"Root: {{fields: {{a: {type_}}}}}") + f"magic: {name}"
        Path(f"{name}.yaml").write_text(text)
    put({"m/a": b"old\7", "m/b": b"new\7\0"})
    assert migrate("m", "--in-place").exit_code == 0
    assert tree("m") == {"a": b"new\7\0", "b": b"new\7\0"}


@pytest.mark.parametrize("other", [b"Read me.", NEW[:-1]])
def test_one_file_that_does_not_read_stops_the_folder(other):
    put({"m/a.bin": OLD, "m/other": other})
    result = migrate("m", "--in-place")
    assert result.exit_code == 2 and "m/other: " in result.stderr
    assert "--match" in result.stderr and tree("m")["a.bin"] == OLD
    assert "holds no files" in migrate("m", "--in-place", "--match", "*.x").stderr
    assert migrate("m", "--in-place", "--match", "*.bin").exit_code == 0
    assert tree("m") == {"a.bin": NEW, "other": other}


MODES = "Root: {fields: {m: M}}\nM: {enum: u8, values: {A: 0, %s}, fallback: A}"
SLOTS = (
    "Root: {union: u8, slots: {k: {type: u8, unused: 0}}, fallback: A, "
    "variants: {A: 0, %s}}"
)


@pytest.mark.parametrize(
    ("types", "old", "new", "stored", "migrated", "said"),
    [
        (MODES, "B: 1", "B: 1", b"\1", b"\1", ""),
        (MODES, "B: 1", "B: 1", b"\2", b"\0", "--lenient replaces it"),
        (MODES, "B: 1", "B: 1, C: 2", b"\2", b"\2", "only the new schema defines"),
        (MODES, "B: 1", "B: 2", b"\2", b"\0", "--lenient replaces it"),
        (SLOTS, "", "B: 1", b"\1\0", b"\1\0", "only the new schema defines"),
        (SLOTS, "", "", b"\0\5", b"\0\0", "--lenient replaces it"),
        (SLOTS, "", "B: {tag: 1, fields: {k: u8}}", b"\1\5", b"", "new schema's B"),
    ],
)
def test_lenient_replaces_nothing_in_silence(types, old, new, stored, migrated, said):
    schemas(types % old, types % new)
    result = migrate("-", "-o", "-", "--lenient", input=stored)
    assert result.stdout_bytes == migrated
    assert said in result.stderr and bool(said) == bool(result.stderr)


def test_a_negative_zero_is_no_integer():
    schemas("Root: {fields: {a: f32}}", "Root: {fields: {a: i32}}")
    assert migrate("-", "-o", "-", input=bytes(4)).stdout_bytes == bytes(4)
    result = migrate("-", "-o", "-", input=struct.pack("<f", -0.0))
    assert result.exit_code == 2 and "a: -0.0 does not fit i32" in result.stderr
