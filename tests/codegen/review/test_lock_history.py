"""What a commit gave out stays bound, however git takes it away again."""

import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from helpers.codecs_for_tests import command, commit, git, schema_text
from opwire_schema._review.lock import history

LOCK = Path("s.lock")
SCALE, SHIFT = (
    f"{name}: {{tag: 1, fields: {{by: u32}}}}" for name in ("Scale", "Shift")
)
REUSE = "Op.Shift takes tag 1, which was Scale's"


def text_of(*variants, head=""):
    lines = "".join(f"\n    {each}" for each in ("Relu: 0", *variants))
    return schema_text(f"Op:\n  union: u8\n  variants:{lines}", root="Op") + head


def lock(*variants, flags=(), file="s.yaml", head=""):
    Path(file).write_text(text_of(*variants, head=head))
    return command("lock", file, *flags)


def settle(*variants, **options):
    result = lock(*variants, **options)
    assert result.exit_code == 0, result.stderr
    commit()


def accept(path):
    return [f"--accept={path}", "--reason=No such file."]


def revert(ref="HEAD"):
    git("revert", "--no-edit", ref)


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    git("init", "--quiet", "--initial-branch", "main", str(tmp_path / "origin"))
    monkeypatch.chdir(tmp_path / "origin")
    settle()


@pytest.fixture
def clone(monkeypatch):
    def enter(depth):
        git("clone", "--quiet", f"--depth={depth}", Path.cwd().as_uri(), "../clone")
        monkeypatch.chdir("../clone")

    return enter


def test_a_reverted_tag_is_retired():
    settle(SCALE)
    given_out = git("rev-parse", "HEAD")[:12]
    revert()
    assert (
        f"would read as Shift (by the lock of commit {given_out})" in lock(SHIFT).stderr
    )
    assert REUSE in command("diff", "--against=HEAD", "s.yaml").stdout
    assert lock(flags=["--check"]).exit_code == 1
    settle()
    assert "Op.Scale: {tag: 1, fields: {by: u32}}  # retired\n" in LOCK.read_text()
    settle(SCALE)


def test_an_accepted_reuse_of_a_reverted_tag_is_asked_for_once():
    settle(SCALE)
    revert()
    settle(SHIFT, flags=accept("Op.Shift"))
    assert command("diff", "--against=HEAD~", "s.yaml").exit_code == 0
    settle(SHIFT.replace("Shift: {", "Move: {was: Shift, "))
    assert command("diff", "--against=HEAD", "s.yaml").exit_code == 0


def test_a_reverted_rename_breaks_nothing():
    settle(SCALE)
    settle(SHIFT.replace("{", "{was: Scale, ", 1))
    revert()
    settle(SCALE)
    assert lock(SCALE, flags=["--check"]).exit_code == 0


def test_a_reverted_version_keeps_its_layout():
    def version_2(type_):
        later = f"u32, more: {{type: {type_}, default: 0, since: 2}}"
        return SCALE.replace("u32", later)

    settle(SCALE, head="version: 1", flags=accept("version"))
    settle(version_2("u8"), head="version: 2")
    revert()
    assert "version fell from 2 to 1" in lock(SCALE, head="version: 1").stderr
    settle(SCALE, head="version: 1", flags=accept("version"))
    assert "changed from u8 to i8" in lock(version_2("i8"), head="version: 2").stderr


@pytest.mark.parametrize("how", ["deleted", "edited", "damaged"])
def test_a_commit_that_spoils_the_lock_frees_nothing(how):
    first = LOCK.read_text()
    settle(SCALE)
    if how == "deleted":
        LOCK.unlink()
    elif how == "edited":
        LOCK.write_text(LOCK.read_text().replace("Scale", "Shift"))
    else:
        LOCK.write_text(f"{LOCK.read_text()}Op.Bad: {{tag: [\n")
        commit()
        LOCK.write_text(first)
    commit()
    assert REUSE in lock(SHIFT).stderr


def test_a_move_after_the_lock_is_deleted_frees_nothing():
    settle(SCALE)
    LOCK.unlink()
    commit()
    git("mv", "s.yaml", "t.yaml")
    commit()
    assert REUSE in lock(SHIFT, file="t.yaml").stderr


def test_history_is_followed_through_a_move():
    settle(SCALE)
    revert()
    for old, new in ("s", "t"), ("t", "u"):
        for suffix in "yaml", "lock":
            git("mv", f"{old}.{suffix}", f"{new}.{suffix}")
        assert REUSE in lock(SHIFT, file=f"{new}.yaml").stderr
        Path(f"{new}.yaml").write_text(text_of())
        commit()
    assert REUSE in lock(SHIFT, file="u.yaml").stderr


@pytest.mark.parametrize("is_committed", [False, True])
@pytest.mark.parametrize("lock_command", ["mv a.lock b.lock", "rm --quiet a.lock"])
def test_a_renamed_fbs_file_is_known(lock_command, is_committed):
    Path("a.fbs").write_text("table R { w: int; h: int; } root_type R;")
    command("lock", "a.fbs")
    commit()
    git("mv", "a.fbs", "b.fbs")
    git(*lock_command.split())
    if is_committed:
        commit()
    Path("b.fbs").write_text("table R { h: int; w: int; } root_type R;")
    assert "R.h moved from slot 1 to slot 0" in command("lock", "b.fbs").stderr
    Path("c.fbs").write_text("table Other { h: int; } root_type Other;")
    assert command("lock", "c.fbs").exit_code == 0


@pytest.mark.parametrize(
    "how", ["merge --squash", "cherry-pick", "cherry-pick --no-commit", "rebase"]
)
def test_another_branch_binds_however_it_is_brought_in(how):
    git("switch", "--quiet", "-c", "side")
    settle(SCALE)
    git("switch", "--quiet", "main")
    settle(SHIFT)
    with suppress(subprocess.CalledProcessError):  # a conflict
        git(*how.split(), "side")
    both = SHIFT, SCALE.replace("tag: 1", "tag: 2")
    assert "Op.Scale moved from tag 1 to 2" in lock(*both).stderr
    assert lock(*both, flags=accept("Op.Scale")).exit_code == 0
    assert lock(*both, flags=["--check"]).exit_code == 0
    commit()
    assert lock(*both, flags=["--check"]).exit_code == 0


def test_a_merge_that_drops_one_side_s_lock_frees_nothing():
    git("switch", "--quiet", "-c", "side")
    settle(SCALE)
    git("switch", "--quiet", "main")
    git("merge", "--quiet", "--no-ff", "--no-edit", "--strategy=ours", "side")
    git("commit", "--quiet", "--allow-empty", "--message", "Later")
    assert REUSE in lock(SHIFT).stderr


def test_a_shallow_clone_checks_but_gives_out_no_number(clone):
    settle(SCALE)
    revert()
    clone(1)
    assert lock(flags=["--check"]).exit_code == 0
    assert "s.lock is stale" in lock(SHIFT, flags=["--check"]).stderr
    refused = lock(SHIFT)
    assert refused.exit_code == 1 and "git fetch --unshallow" in refused.stderr
    assert lock(SHIFT, flags=accept("history")).exit_code == 0
    assert lock(SHIFT, flags=["--check"]).exit_code == 0
    git("checkout", "--quiet", ".")
    git("fetch", "--quiet", "--unshallow")
    assert REUSE in lock(SHIFT).stderr


def test_a_shallow_clone_may_have_all_of_a_lock_s_history(clone):
    settle(file="new.yaml")
    clone(2)
    assert lock(SHIFT, file="new.yaml").exit_code == 0


def test_only_unusual_commits_are_compared_and_each_once(monkeypatch):
    compared, supersedes = [], history._supersedes
    monkeypatch.setattr(
        history, "_supersedes", lambda *given: compared.append(1) or supersedes(*given)
    )
    later = SCALE.replace("u32", "u32, more: {type: u8, default: 0, since: 2}")
    settle(head="version: 1", flags=accept("version"))
    settle(SCALE, "Abs: 2", head="version: 1")
    settle(later, "Abs: 2", head="version: 2")
    settle(later, head="version: 2")
    settle(later, "Abs: 2", head="version: 2")
    assert lock(later, "Abs: 2", head="version: 2").exit_code == 0
    assert len(compared) == 1


@pytest.mark.parametrize(
    ("given", "left"),
    [
        ("Kind.Tensor", {"Tensor.rows", "Op.Pool", "Pool.rows"}),
        ("Tensor", {"Kind.Tensor", "Op.Pool", "Pool.rows"}),
        ("Op.Pool", {"Kind.Tensor", "Tensor.rows"}),
        ("Pool", {"Kind.Tensor", "Tensor.rows"}),
        ("Op.Pool.rows", {"Kind.Tensor", "Tensor.rows", "Op.Pool"}),
        ("Kind.Tensor.rows", "the lock finds no break there"),
        ("rows", "that may be Pool.rows or Tensor.rows"),
    ],
)
def test_accept_covers_only_what_it_names(given, left):
    types = """
        Root: {fields: {k: Kind, t: Tensor, op: Op}}
        Kind: {enum: u8, values: {Int: 0, Tensor: 1}}
        Tensor: {fields: {rows: u8}}
        Op: {union: u8, variants: {Pool: {tag: 1, fields: {rows: u8}}}}
    """
    Path("t.yaml").write_text(schema_text(types))
    command("lock", "t.yaml")
    commit()
    Path("t.yaml").write_text(
        schema_text(types.replace("1", "2").replace("s: u", "s: i"))
    )
    said = command("lock", "t.yaml", *accept(given)).stderr
    if isinstance(left, str):
        assert left in said
    else:
        flags = said.rpartition("add: ")[2].partition(" --reason")[0]
        assert set(flags.split()[1::2]) == left


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_move_in_two_commits_frees_nothing(is_committed):
    settle(SCALE)
    git("rm", "s.yaml", "s.lock")
    commit()
    if is_committed:
        Path("t.yaml").write_text(text_of())
        commit()
    assert REUSE in lock(SHIFT, file="t.yaml").stderr
    Path("other.yaml").write_text(text_of(SHIFT).replace("demo_ir", "other_ir"))
    assert command("lock", "other.yaml").exit_code == 0


def test_ignoring_a_lock_frees_nothing_that_was_committed():
    settle(SCALE)
    git("rm", "s.lock")
    Path(".gitignore").write_text("*.lock\n")
    commit()
    said = lock(SHIFT).stderr
    assert REUSE in said and "afresh" not in said
    assert lock(SHIFT, flags=accept("Op.Shift")).exit_code == 0
    assert lock(SHIFT, flags=["--check"]).exit_code == 0
