"""What `generate` does to the disk, and what it leaves alone."""

import difflib
import os
import subprocess
import sys
from collections import Counter

import pytest

from helpers.codecs_for_tests import command, schema_text
from helpers.locations import ROOT

SMALL = schema_text("Root: {fields: {x: u8, mode: M}}\nM: {enum: u8, values: {A: 0}}")


def files(folder):
    return [p for p in folder.rglob("*.*") if "__pycache__" not in p.parts]


def contents(folder):
    return {str(p.relative_to(folder)): p.read_text("utf-8") for p in files(folder)}


@pytest.fixture
def generate(tmp_path):
    schema = tmp_path / "s.yaml"
    schema.write_text(SMALL)
    return lambda *flags: command("generate", schema, "-o", tmp_path, *flags)


def test_output_is_the_same_from_any_folder_and_hash_seed(tmp_path):
    (tmp_path / "graph.yaml").write_bytes((ROOT / "schema/graph.yaml").read_bytes())
    subprocess.run(
        [sys.executable, "-m", "opwire_schema", "generate", "graph.yaml", "-o", "out"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONHASHSEED": "7", "LC_ALL": "C"},
        check=True,
    )
    committed = contents(ROOT / "generated/opwire_graph")
    assert contents(tmp_path / "out/opwire_graph") == committed


def test_a_new_op_only_adds_a_few_lines(tmp_path):
    text = (ROOT / "schema/graph.yaml").read_text("utf-8")
    new_op = "      Scale: {tag: 65000, fields: {by: f32}}\n"
    schema = tmp_path / "graph.yaml"
    schema.write_text(text.replace("      Matmul:\n", new_op + "      Matmul:\n"))
    assert command("generate", schema, "-o", tmp_path).exit_code == 0
    old, new = (contents(f / "opwire_graph") for f in (ROOT / "generated", tmp_path))
    added = Counter()
    for name in old:
        lines = old[name].splitlines(), new[name].splitlines()
        for kind, _, _, start, end in difflib.SequenceMatcher(
            None, *lines
        ).get_opcodes():
            assert kind in ("equal", "insert")
            added[name.endswith(".pyi")] += (end - start) * (kind == "insert")
    assert 0 < added[False] < 50 and 0 < added[True] < 10


def test_the_order_of_declarations_changes_nothing(tmp_path, generate):
    generate()
    *head, first, second = SMALL.splitlines()
    (tmp_path / "s.yaml").write_text("\n".join([*head, second, first]))
    assert generate("--check").exit_code == 0


def test_unchanged_files_are_not_touched(tmp_path, generate):
    generate()
    folder = tmp_path / "demo_ir"
    for file in files(folder):
        os.utime(file, ns=(0, 0))
    (tmp_path / "s.yaml").write_text(SMALL.replace("Root: {", "Root: {doc: New., "))
    assert generate().exit_code == 0
    assert [p.name for p in files(folder) if p.stat().st_mtime_ns] == ["_types.py"]


def test_stale_files_go_and_foreign_files_stay(tmp_path, generate):
    generate()
    folder = tmp_path / "demo_ir"
    (folder / "_older.py").write_bytes((folder / "_json.py").read_bytes())
    (folder / "mine.py").write_text("x = 1\n")
    assert generate("--check").exit_code == 1
    assert generate().exit_code == 0
    assert not (folder / "_older.py").exists()
    assert (folder / "mine.py").read_text() == "x = 1\n"


def test_a_foreign_file_is_never_overwritten(tmp_path, generate):
    folder = tmp_path / "demo_ir"
    folder.mkdir()
    (folder / "__init__.py").write_text("mine = True\n")
    result = generate()
    assert result.exit_code == 2
    assert "__init__.py: opwire-schema did not write this" in result.stderr
    assert contents(folder) == {"__init__.py": "mine = True\n"}


def test_check_shows_drift_and_writes_nothing(tmp_path, generate):
    assert generate("--check").exit_code == 1
    assert not (tmp_path / "demo_ir").exists()
    generate()
    file = tmp_path / "demo_ir/_serializer.py"
    file.write_text(edited := file.read_text().replace("n.U8, value", "n.U16, value"))
    result = generate("--check")
    assert result.exit_code == 1
    assert '-    w.number(n.U16, value.x, "x")\n+    w.number(n.U8' in result.stdout
    assert file.read_text() == edited


def test_a_package_works_alone_as_a_subpackage(tmp_path):
    (tmp_path / "s.yaml").write_text(SMALL)
    command("generate", tmp_path / "s.yaml", "-o", tmp_path / "app")
    script = "from app.demo_ir import *; print(serialize(Root(7, M.A)).hex())"
    bare = [sys.executable, "-S", "-c", script]  # -S leaves out site-packages
    assert subprocess.check_output(bare, cwd=tmp_path, text=True) == "0700\n"


def test_unusable_paths_are_reported(tmp_path, generate):
    missing = command("generate", tmp_path / "none.yaml", "-o", tmp_path)
    assert missing.exit_code == 2 and "none.yaml: cannot read it" in missing.stderr
    blocked = command("generate", tmp_path / "s.yaml", "-o", tmp_path / "s.yaml")
    assert blocked.exit_code == 2 and "cannot write it" in blocked.stderr
