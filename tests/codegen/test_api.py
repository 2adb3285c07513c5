"""The functions of `opwire_schema`, for build scripts and tests."""

import json
import pickle

import pytest

import opwire_schema
from helpers.codecs_for_tests import command, import_folder, schema_text

OLD = schema_text("Root: {fields: {a: u8, b: u8}}")
NEW = schema_text("Root: {fields: {b: u8, a: u8}}")


@pytest.fixture
def files(tmp_path):
    for name, text in ("old", OLD), ("new", NEW):
        (tmp_path / f"{name}.yaml").write_text(text)
    return tmp_path / "old.yaml", tmp_path / "new.yaml"


def test_generate_does_what_the_command_does(files, tmp_path):
    old, _ = files
    folder = opwire_schema.generate(str(old), tmp_path / "out", target="python")
    ir = import_folder(folder)
    assert ir.serialize(ir.Root(1, 2)) == b"\1\2"
    assert command("generate", old, "-o", tmp_path / "out", "--check").exit_code == 0

    command("lock", old)
    old.write_text(NEW)
    with pytest.raises(
        opwire_schema.SchemaError, match=r"(?s)field-moved.*old.lock refuses"
    ):
        opwire_schema.generate(old, tmp_path / "again")
    with pytest.raises(
        opwire_schema.SchemaError, match="no target 'go'; choose from python"
    ):
        opwire_schema.generate(old, tmp_path / "again", "go")
    assert not (tmp_path / "again").exists()


def test_load_writes_nothing(files, tmp_path):
    ir = opwire_schema.load(files[1])
    assert ir.deserialize(b"\1\2") == ir.Root(b=1, a=2)
    assert sorted(tmp_path.iterdir()) == sorted(files)
    with pytest.raises(opwire_schema.SchemaError, match=r"none\.yaml"):
        opwire_schema.load(tmp_path / "none.yaml")


def test_diff_has_the_fields_of_the_report(files):
    found = opwire_schema.diff(*map(str, files))
    assert (
        found
        == json.loads(command("diff", *files, "--format", "json").stdout)["changes"]
    )
    assert (found[0].severity, found[0].witness.new) == ("silent", {"b": 1, "a": 2})
    assert pickle.loads(pickle.dumps(found)) == found


def test_outside_git_a_stale_lock_gets_advice_that_helps(files, tmp_path):
    old, _ = files
    result = command("lock", "--check", old)
    assert result.exit_code == 1 and f"run `opwire-schema lock {old}`" in result.stderr
    command("generate", old, "-o", tmp_path)
    assert command("lock", "--check", old).exit_code == 0
