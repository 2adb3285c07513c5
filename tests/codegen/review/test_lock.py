"""The lock through a project's life: drafts, commits, branches and accepted breaks."""

import json
import shutil
from pathlib import Path

import pytest

from helpers.codecs_for_tests import command, commit, git, schema_text

LOCK = Path("s.lock")
RELU = "Relu: {tag: 0}"
ROPE = "Rope: {tag: 1, fields: {dim: u32}}"
MODES = "M: {enum: u8, values: {%s}}"
WIDE = ROPE.replace("u32", "u64")


def write(*variants, more=""):
    lines = "".join(f"\n    {variant}" for variant in variants)
    types = f"{more}\nOp:\n  union: u8\n  variants:{lines}"
    Path("s.yaml").write_text(schema_text(types, root="list<Op>"))


def lock(*flags):
    return command("lock", "s.yaml", *flags)


def settle(*variants, flags=(), **more):
    write(*variants, **more)
    assert lock(*flags).exit_code == 0
    commit()


def against(ref):
    result = command("diff", "--against", ref, "s.yaml", "--format", "json")
    return json.loads(result.stdout)["changes"], result.exit_code


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def repository(folder):
    git("init", "--quiet", "--initial-branch", "main")
    settle(RELU, ROPE)


def test_a_tag_that_is_reused_commits_later_is_refused(repository):
    settle(RELU)
    settle(RELU, "Tanh: {tag: 2}")
    before = LOCK.read_text()
    assert "Op.Rope: {tag: 1, fields: {dim: u32}}  # retired\n" in before
    write(RELU, "Tanh: {tag: 2}", "Scale: {tag: 1, fields: {by: f32}}")
    result = command("generate", "s.yaml", "-o", "out")
    assert result.exit_code == 1
    assert "Op.Scale takes tag 1, which was Rope's" in result.stderr
    assert "--accept Op.Scale --reason TEXT" in result.stderr
    assert LOCK.read_text() == before and not Path("out").exists()

    LOCK.unlink()
    assert lock().exit_code == 1
    commit()
    [change], status = against("HEAD~")
    assert (change["rule"], change["severity"], status) == ("tag-reused", "silent", 1)
    assert (
        "Rope" in change["witness"]["old"][0] and "Scale" in change["witness"]["new"][0]
    )


def test_a_retired_tag_may_return_only_as_it_was(repository):
    settle(RELU)
    write(RELU, WIDE)
    assert lock().exit_code == 1
    write(RELU, ROPE)
    assert lock().exit_code == 0


def test_uncommitted_entries_are_rewritten_freely(repository):
    before = LOCK.read_text()
    for draft in ("New: {tag: 2}", "Other: {tag: 2, fields: {x: u8}}"):
        write(RELU, ROPE, draft)
        assert lock("--check").exit_code == 1
        assert lock().exit_code == 0
    write(RELU, ROPE)
    assert lock().exit_code == 0
    assert LOCK.read_text() == before


def test_an_accepted_break_is_kept_and_excuses_no_other(repository):
    reason = 'Never "shipped": 🙂\n# really'
    write(RELU, WIDE)
    assert lock("--accept", "Rope.dim").exit_code == 2
    assert "did you mean 'Rope.dim'" in lock("--accept=Rope.dum", "--reason=x").stderr
    assert lock("--accept", "Rope.dim", "--reason", reason).exit_code == 0
    assert lock("--check").exit_code == 0
    commit()
    [change], status = against("HEAD~")
    assert (change["accepted"], status) == (reason, 0)

    settle(RELU, ROPE, flags=["--accept", "Rope", "--reason", "Back again."])
    write(RELU, WIDE)
    assert lock().exit_code == 1
    assert against("HEAD")[1] == 1
    assert LOCK.read_text().count("accepted:") == 2


def test_a_removal_passes_review_once_it_is_accepted(repository):
    settle(RELU)
    assert against("HEAD~")[1] == 1
    settle(RELU, flags=["--accept", "Op.Rope", "--reason", "Unused."])
    assert against("HEAD~2")[1] == 0


def test_renames_and_nested_types_are_followed(repository):
    box = "Box: {tag: 2, fields: {size: Size}}"
    settle(RELU, ROPE, box, more="Size: {fields: {w: u8}}")
    renamed = "Turn: {tag: 1, was: Rope, fields: {n: {type: u32, was: dim}}}"
    box = box.replace("Size", "Area")
    settle(RELU, renamed, box, more="Area: {fields: {w: u8}}")
    write(RELU, renamed, box, more="Area: {fields: {w: i8}}")
    assert "Area.w changed from u8 to i8" in lock().stderr
    settle(RELU, renamed)
    settle(RELU, renamed, "Area: {tag: 3}")
    write(RELU, renamed, "Area: {tag: 3}", "Ball: {tag: 2}")
    assert "takes tag 2, which was Box's" in lock().stderr


def test_a_retired_tag_keeps_the_layout_of_what_it_held(repository):
    box, outer = "Box: {tag: 2, fields: {it: Item}}", "Item: {fields: {size: Size}}\n"
    settle(RELU, box, more=outer + "Size: {fields: {w: u8}}")
    settle(RELU, more=outer + "Size: {fields: {w: u8}}")
    settle(RELU, more=outer + "Size: {fields: {w: i8}}")
    assert lock("--check").exit_code == 0
    write(RELU, box, more=outer + "Size: {fields: {w: i8}}")
    assert "Size.w changed from u8 to i8" in lock().stderr
    write(RELU, box, more=outer + "Size: {fields: {w: u8}}")
    assert lock().exit_code == 0


def test_a_renumbered_op_retires_its_old_tag(repository):
    moved = ROPE.replace("tag: 1", "tag: 9")
    settle(RELU, moved, flags=["--accept", "Op.Rope", "--reason", "Tidy."])
    write(RELU, moved, "Tanh: {tag: 1}")
    assert "Op.Tanh takes tag 1" in lock().stderr


@pytest.mark.parametrize("name", ["Tanh", "Add"], ids=["apart", "in conflict"])
def test_two_branches_merge(repository, name):
    git("checkout", "--quiet", "-b", "other")
    settle("Abs: {tag: 2}", RELU, ROPE)
    git("checkout", "--quiet", "main")
    if name == "Add":
        Path(".gitattributes").write_text("*.lock merge=union\n")
    settle(RELU, ROPE, f"{name}: {{tag: 3}}")
    git("merge", "--quiet", "--no-edit", "other")
    assert lock().exit_code == 0
    assert "Op.Abs: {tag: 2}\n" in LOCK.read_text()
    assert f"Op.{name}: {{tag: 3}}\n" in LOCK.read_text()


def test_a_merge_in_progress_keeps_the_other_side_s_history(repository):
    git("checkout", "--quiet", "-b", "other")
    settle(RELU, ROPE, "Abs: {tag: 2, fields: {s: S}}", more="S: {fields: {x: u8}}")
    settle(RELU, ROPE, flags=["--accept", "Op.Abs", "--reason", "Unused."])
    git("checkout", "--quiet", "main")
    settle(RELU, ROPE, "Tanh: {tag: 2}")
    git("merge", "--quiet", "--no-commit", "--strategy=ours", "other")
    assert "Op.Tanh takes tag 2, which was Abs's" in lock().stderr

    git("reset", "--quiet", "--hard", "HEAD~")
    settle(RELU, ROPE, "Tanh: {tag: 3}")
    git("merge", "--quiet", "--no-commit", "--strategy=ours", "other")
    settle(RELU, ROPE, "Tanh: {tag: 3}")
    assert "Op.Abs: {tag: 2, fields: {s: S}}  # retired\n" in LOCK.read_text()
    assert LOCK.read_text().count("Unused.") == 1
    assert lock("--check").exit_code == 0


def test_a_conflict_is_mended_by_generating(repository):
    before = LOCK.read_text()
    LOCK.write_text(f"<<<<<<< ours\n{before}=======\n{before}>>>>>>> theirs\n")
    commit()
    assert lock().exit_code == 0
    assert LOCK.read_text() == before


def test_a_damaged_lock_is_never_passed_over(repository):
    LOCK.write_text(LOCK.read_text().replace("u32", "u23"))
    commit()
    result = lock()
    assert result.exit_code == 2
    assert "HEAD:s.lock:" in result.stderr and "the lock is damaged" in result.stderr


def test_another_tool_s_lock_is_left_alone(folder):
    write(RELU)
    LOCK.write_text("[[package]]")
    assert "this is some other file" in lock().stderr
    assert LOCK.read_text() == "[[package]]"


def test_outside_git_what_generate_wrote_binds(folder):
    def generate(*variants):
        write(*variants)
        return command("generate", "s.yaml", "-o", "out")

    assert generate(RELU, WIDE).exit_code == 0
    refused = generate(RELU, ROPE)
    assert refused.exit_code == 1 and "delete s.lock to start afresh" in refused.stderr
    LOCK.unlink()
    assert generate(RELU, ROPE).exit_code == 0


def test_a_draft_of_the_first_release_binds_and_is_not_stale(folder):
    write(RELU, ROPE)
    lock()
    draft = "# A draft: it binds once it is committed to git.\n#| Op.Relu: {tag: 0}\n"
    LOCK.write_text(f"{LOCK.read_text()}\n{draft}")
    assert lock("--check").exit_code == 0
    write(RELU, WIDE)
    assert lock().exit_code == 1


def test_against_reads_imports_as_they_were(folder):
    git("init", "--quiet")
    Path("parts").mkdir()
    inner = Path("parts/inner.yaml")
    inner.write_text(schema_text("Size: {fields: {w: u8}}", "Size", "inner"))
    Path("s.yaml").write_text(
        schema_text("Root: {fields: {size: Size}}") + "imports: [parts/inner.yaml]\n"
    )
    assert against("HEAD") == ([], 0)
    commit()
    inner.write_text(inner.read_text().replace("u8", "i8"))
    [change], _ = against("HEAD")
    assert (Path(change["file"]), change["line"], change["path"]) == (
        inner,
        4,
        "Size.w",
    )


def test_three_dots_leave_out_what_main_has_gained_since(repository):
    git("branch", "topic")
    settle(RELU, ROPE, "Gelu: {tag: 2}")
    git("switch", "--quiet", "topic")
    settle(RELU, ROPE, "Silu: {tag: 3}")
    assert against("main")[1] == 1
    for ref in "main...", "main...HEAD":
        [change], status = against(ref)
        assert (change["rule"], change["path"], status) == ("tag-added", "Op.Silu", 0)
    git("checkout", "--quiet", "--orphan", "apart")
    commit()
    assert "share no commit" in command("diff", "--against=main...", "s.yaml").stderr


def test_against_says_what_is_missing(folder):
    write(RELU)
    assert "not in a git repository" in command("diff", "--against=x", "s.yaml").stderr
    git("init", "--quiet")
    commit()
    result = command("diff", "--against", "mian", "s.yaml")
    assert result.exit_code == 2 and "git knows no commit 'mian'" in result.stderr
    Path("new.yaml").write_bytes(Path("s.yaml").read_bytes())
    result = command("diff", "--against", "HEAD", "s.yaml", "new.yaml")
    assert result.exit_code == 0 and "new.yaml is not in HEAD" in result.stderr


def test_a_retired_name_may_return_with_a_new_number(repository):
    pool = "Pool: {tag: 2, fields: {m: M}}"
    settle(RELU, ROPE, pool, more=MODES % "A: 0, B: 1")
    settle(RELU, pool, more=MODES % "A: 0")
    again = WIDE.replace("tag: 1", "tag: 9")
    settle(RELU, pool, again, more=MODES % "A: 0, B: 2")
    assert lock("--check").exit_code == 0
    assert [each["severity"] for each in against("HEAD~")[0]] == ["safe", "safe"]
    write(RELU, pool, again, "Tanh: {tag: 1}", more=MODES % "A: 0, B: 2, C: 1")
    refusal = lock().stderr
    assert "Op.Tanh takes tag 1" in refusal and "M.C takes value 1" in refusal


def test_an_uncommitted_acceptance_excuses_no_later_edit(repository):
    write(RELU, WIDE)
    assert lock("--accept", "Op.Rope.dim", "--reason", "Room.").exit_code == 0
    assert against("HEAD")[1] == 0
    write(RELU, ROPE.replace("u32", "f32"))
    assert against("HEAD")[1] == 1


def test_moving_the_schema_hides_nothing(repository):
    settle(RELU)
    write(RELU, "Tanh: {tag: 1}")
    Path("formats").mkdir()
    moved = Path("s.yaml").rename("formats/ops.yaml")
    LOCK.unlink()
    assert "Op.Tanh takes tag 1" in command("lock", moved).stderr
    assert "Op.Tanh takes tag 1" in command("diff", "--against=HEAD", moved).stdout

    moved.write_text(moved.read_text().replace("Tanh: {tag: 1", "Tanh: {tag: 2"))
    assert command("lock", moved).exit_code == 0
    assert "Op.Rope: {tag: 1" in Path("formats/ops.lock").read_text()


def test_several_schemas_are_locked_together_or_not_at_all(repository):
    other = Path("t.lock")
    Path("t.yaml").write_text(Path("s.yaml").read_text())
    write(RELU, WIDE)
    assert command("lock", "t.yaml", "s.yaml").exit_code == 1 and not other.exists()
    accepted = lock("t.yaml", "--accept", "Rope.dim", "--reason", "why")
    assert accepted.exit_code == 2 and "one SCHEMA at a time" in accepted.stderr

    write(RELU, ROPE, "Gelu: {tag: 2}")
    checked = lock("t.yaml", "--check")
    assert checked.exit_code == 1 and not other.exists()
    assert "s.lock is stale" in checked.stderr and "t.lock is stale" in checked.stderr
    assert lock("t.yaml").exit_code == 0
    assert "Gelu" in LOCK.read_text() and "Rope" in other.read_text()
    assert lock("t.yaml", "--check").exit_code == 0

    commit()
    write(RELU, WIDE)
    Path("t.yaml").write_text(Path("s.yaml").read_text())
    refusals = lock("t.yaml").stderr
    assert "lock s.yaml alone" in refusals and "lock t.yaml alone" in refusals


def test_two_schemas_cannot_write_one_lock(folder):
    write(RELU)
    Path("s.yml").write_text(Path("s.yaml").read_text())
    result = lock("s.yml")
    assert result.exit_code == 2 and "share a lock" in result.stderr
    assert not LOCK.exists()


def store(types, root="list<E>", head="", flags=()):
    """Commit a schema with its lock, or return the refusal."""
    Path("s.yaml").write_text(schema_text(types, root=root) + head)
    result = lock(*flags)
    if result.exit_code == 0:
        commit()
        assert lock("--check").exit_code == 0
    return result.exit_code and result.stderr


@pytest.fixture
def empty(folder):
    git("init", "--quiet", "--initial-branch", "main")


ENUM = "E: {enum: u8, values: {A: 0%s}}"
UNION = "E: {union: u8, variants: {A: 0%s}}"
SIGNED = ENUM.replace("u8", "i8")


@pytest.mark.parametrize(
    ("before", "old", "after", "new"),
    [
        (ENUM, "2", UNION, "2"),
        (UNION, "2", ENUM, "2"),
        (UNION, "{tag: 2, fields: {x: u8}}", ENUM, "2"),
        (ENUM, "255", SIGNED, "-1"),
        (SIGNED, "-1", UNION, "255"),
    ],
)
def test_retired_bytes_outlast_a_change_of_type(empty, before, old, after, new):
    assert not store(before % f", Old: {old}")
    assert not store(before % "")
    assert not store(after % "")
    assert "would read as New" in store(after % f", New: {new}")
    # Old may return, but not without the fields that it had.
    assert bool(store(after % f", Old: {new}")) == ("fields" in old)


def test_a_field_may_get_its_own_copy_of_a_type(empty):
    def record(held, copy=""):
        types = f"R: {{fields: {{a: E, b: {held}}}}}\n{ENUM % ''}\n"
        return types + (ENUM % copy).replace("E", held) * (held != "E")

    assert not store(record("E").replace("A: 0", "A: 0, Old: 2"), "R")
    assert not store(record("E"), "R")
    assert "would read as New" in store(record("F", ", New: 2"), "R")
    assert not store(record("F"), "R")
    assert against("HEAD~")[1] == 0
    assert "F.New takes value 2, which was Old's" in store(record("F", ", New: 2"), "R")


@pytest.mark.parametrize("version", ["3", "{value: 2, oldest: 1}"])
def test_a_version_that_guards_a_break_stays_retired(empty, version):
    old, new = "E: {fields: {x: u32}}", "E: {fields: {x: f32}}"
    flags = ["--accept=E.x", "--accept=version", "--reason=Migrated."]
    assert not store(old, head="version: 1")
    assert not store(new, head="version: {value: 2, oldest: 2}", flags=flags)
    assert "silent [version-revived]" in store(new, head=f"version: {version}")
    assert against("HEAD")[1] == 1
    assert not store(new, head="version: {value: 3, oldest: 2}")


def test_a_magic_that_guards_a_break_stays_demanded(empty):
    old, new = "E: {fields: {x: u32}}", "E: {fields: {x: f32}}"
    head, flags = "wire: flatbuffers\n", [
        "--accept=E.x",
        "--accept=magic",
        "--reason=v",
    ]
    assert not store(old, "E", head + "magic: AAA1")
    assert not store(new, "E", head + "magic: AAA2", flags)
    for magic in "", "magic: {text: AAA2, optional: true}":
        assert "silent [magic-revived]" in store(new, "E", head + magic)
        assert against("HEAD")[1] == 1


TAGS = "E: {union: u8, variants: {A: 0, %s}}"
SLOTS = "E: {fields: {a: u8, %s}}"


@pytest.mark.parametrize("merge", ["open", "committed", "squashed"])
@pytest.mark.parametrize("loser", ["Mine", "Theirs"])
@pytest.mark.parametrize(
    ("types", "entry", "head"),
    [(TAGS, "%s: %d", ""), (SLOTS, "%s: {type: u8, slot: %d}", "wire: flatbuffers")],
    ids=["tags", "slots"],
)
def test_both_sides_of_a_merge_bind(empty, types, entry, head, loser, merge):
    Path(".gitattributes").write_text("s.* merge=union\n")
    assert not store(types % "", "E", head)
    git("branch", "topic")
    assert not store(types % (entry % ("Theirs", 1)), "E", head)
    git("switch", "--quiet", "topic")
    assert not store(types % (entry % ("Mine", 1)), "E", head)
    git(
        "merge", "--quiet", "--squash" if merge == "squashed" else "--no-commit", "main"
    )
    if merge != "open":
        commit()

    both = ", ".join(entry % (name, 1 + (name == loser)) for name in ("Mine", "Theirs"))
    refusal = store(types % both, "E", head)
    assert f"E.{loser} moved from" in refusal
    if merge != "squashed":
        assert "main clashes with topic" in refusal
        assert "E.Theirs takes" in refusal and "Mine" in refusal
    assert not store(types % both, "E", head, [f"--accept={loser}", "--reason=Unused."])
    assert LOCK.read_text().count("accepted:") == 1


def test_what_one_side_has_settled_needs_no_second_acceptance(repository):
    git("branch", "topic")
    settle(RELU, WIDE, flags=["--accept=Rope", "--reason=Room."])
    signed = ROPE.replace("u32", "i64")
    settle(RELU, signed, flags=["--accept=Rope", "--reason=Sign."])
    git("switch", "--quiet", "topic")
    settle(RELU, ROPE, "Tanh: {tag: 2}")
    git("merge", "--quiet", "--no-commit", "--strategy=ours", "main")
    settle(RELU, signed, "Tanh: {tag: 2}")
    assert LOCK.read_text().count("accepted:") == 2
    write(RELU, signed.replace("Rope: {", "Turn: {was: Rope, "), "Tanh: {tag: 2}")
    assert lock().exit_code == 0


def test_a_number_that_had_two_meanings_cannot_return(repository):
    git("branch", "topic")
    settle(RELU, ROPE, "Abs: {tag: 2}")
    settle(RELU, ROPE)
    git("switch", "--quiet", "topic")
    settle(RELU, ROPE, "Neg: {tag: 2}")
    settle(RELU, ROPE)
    git("merge", "--quiet", "--no-commit", "--strategy=ours", "main")
    settle(RELU, ROPE)
    for name in "Abs", "Neg":
        write(RELU, ROPE, f"{name}: {{tag: 2}}")
        assert f"Op.{name} takes tag 2" in lock().stderr


@pytest.mark.parametrize("was", ["padding", "[pad, padding]", "[padding, pad]"])
def test_two_renames_are_followed_from_the_first_release(empty, was):
    assert not store("E: {fields: {pad: u8}}", "E")
    Path("first.yaml").write_text(Path("s.yaml").read_text())
    assert not store("E: {fields: {padding: {type: u8, was: pad}}}", "E")
    assert not store(f"E: {{fields: {{pad_width: {{type: u8, was: {was}}}}}}}", "E")
    if was == "padding":
        assert not store("E: {fields: {pad_width: u8}}", "E")
        assert "was: [pad, padding]" in LOCK.read_text()
    else:
        LOCK.unlink()
    [change], status = against(git("rev-list", "--max-parents=0", "HEAD").strip())
    assert (change["message"], status) == ("E.pad_width was renamed from pad", 0)
    assert command("diff", "first.yaml", "s.yaml").exit_code == 0
    migrated = command("migrate", "first.yaml", "s.yaml", "-", "-o-", input=b"\7")
    assert migrated.stdout_bytes == b"\7"


def test_a_mistaken_was_can_be_taken_back(repository):
    write(RELU, ROPE.replace("Rope: {", "Scale: {was: Rope, "))
    assert lock().exit_code == 0
    write(RELU, ROPE.replace("Rope", "Scale"))
    assert "Op.Scale takes tag 1" in lock().stderr


@pytest.mark.parametrize("schema", ["s.yaml", "parts/inner.yaml"])
def test_a_submodule_is_read_at_the_commit_that_is_pinned(empty, monkeypatch, schema):
    def in_submodule(type_):
        with monkeypatch.context() as patch:
            patch.chdir("parts")
            text = schema_text(f"Size: {{fields: {{w: {type_}}}}}", "Size", "inner")
            Path("inner.yaml").write_text(text)
            commit()

    git("init", "--quiet", "--initial-branch", "other", "parts")
    in_submodule("u8")
    git("submodule", "--quiet", "add", "./parts", "parts")
    git("submodule", "--quiet", "absorbgitdirs")
    text = schema_text("Root: {fields: {size: Size}}") + "imports: [parts/inner.yaml]\n"
    Path("s.yaml").write_text(text)
    commit()
    in_submodule("u16")
    in_submodule("i8")
    monkeypatch.setenv("GIT_DIR", str(Path(".git").resolve()))  # as in a hook
    for ref in "main", "HEAD":
        result = command("diff", "--against", ref, schema)
        assert result.exit_code == 1 and "Size.w changed from u8 to i8" in result.stdout

    inner = Path("parts/inner.yaml").read_text()
    git("submodule", "--quiet", "deinit", "--force", "parts")
    Path("parts/inner.yaml").write_text(inner)
    assert "from u8 to i8" in command("diff", "--against=main", schema).stdout
    shutil.rmtree(".git/modules")
    assert "git submodule update" in command("diff", "--against=main", schema).stderr
