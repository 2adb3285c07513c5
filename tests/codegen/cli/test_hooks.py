"""The pre-commit hooks, run by pre-commit itself."""

import json
from pathlib import Path

import pytest
import yaml

from helpers.codecs_for_tests import command, commit, git, schema_text
from helpers.locations import ROOT
from helpers.manual_pages import shell

OPS = schema_text("Op: {union: u8, variants: {A: 0, B: 1}}", "Op", "ops")
OPS_FILE, MODEL_FILE = Path("schema/ops.yaml"), Path("schema/model.yaml")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The hooks are ours, but run this environment's opwire in place of a new one."""
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    (tmp_path / "project/schema").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    local = {
        "repo": "local",
        "hooks": [hook | {"language": "system"} for hook in hooks],
    }
    Path(".pre-commit-config.yaml").write_text(json.dumps({"repos": [local]}))
    git("init", "--quiet", "--initial-branch", "main")
    OPS_FILE.write_text(OPS)
    MODEL_FILE.write_text(
        "imports: ops.yaml\n" + schema_text("Root: {fields: {op: Op}}")
    )
    command("lock", OPS_FILE, MODEL_FILE)
    commit()


def hooks(status, flags="", stage="--all"):
    git("add", stage)
    return shell(f"pre-commit run {flags}", status=status)


def test_the_lock_of_an_importer():
    OPS_FILE.write_text(OPS.replace("B: 1", "B: 1, C: 2"))
    command("lock", OPS_FILE)
    assert "schema/model.lock is stale" in hooks(1)
    command("lock", MODEL_FILE)
    hooks(0)


def test_a_lock_that_is_deleted_or_not_added():
    git("rm", "--quiet", "schema/ops.lock")
    assert "schema/ops.lock is stale" in hooks(1)
    command("lock", OPS_FILE)
    assert "schema/ops.lock: git does not track it" in hooks(1, stage="--update")


def test_a_schema_that_is_deleted_or_moved():
    for suffix in "yaml", "lock":
        git("mv", f"schema/model.{suffix}", f"schema/net.{suffix}")
    hooks(0)
    git("rm", "--quiet", "--force", "schema/net.yaml", "schema/net.lock")
    assert "schema/model.yaml: this schema was deleted" in hooks(1)


def test_a_range_of_commits():
    git("checkout", "--quiet", "-b", "topic")
    OPS_FILE.write_text(OPS.replace("A: 0, B: 1", "A: 1, B: 0"))
    commit()
    Path("schema/ops.lock").unlink()
    commit()
    assert "tag-swapped" in hooks(1, "opwire-schema-diff --from-ref main --to-ref HEAD")


def test_git_s_colours_hide_nothing():
    for setting in "color.ui", "color.grep":
        git("config", setting, "always")
    git("rm", "--quiet", MODEL_FILE)
    assert "this schema was deleted" in command("hook", "diff").stderr


@pytest.mark.parametrize(
    ("flags", "said"), [(["-I", "lib"], "tile.lock is stale"), ([], "size.fbs")]
)
def test_an_includer_is_found_through_an_include_folder(flags, said):
    Path("lib").mkdir()
    size = Path("lib/size.fbs")
    size.write_text("table Size { w: int; }")
    Path("tile.fbs").write_text('include "size.fbs"; table T { s: Size; } root_type T;')
    command("lock", "-I", "lib", "tile.fbs", size)
    commit()
    size.write_text("table Size { w: int; h: int; }")
    command("lock", size)
    result = command("hook", "lock", *flags, size)
    assert result.exit_code and said in result.stderr and "tile." in result.stderr
