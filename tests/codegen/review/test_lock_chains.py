"""Whatever the lock lets through, every file of an earlier commit is safe.

It reads as it did, or is refused. OPWIRE_CHAINS=500 runs more chains.
"""

import os
import random
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from helpers.codecs_for_tests import command, git
from helpers.edit_chains import Editor, reads_the_same
from opwire_schema._base.problems import SourceError
from opwire_schema._data.codec import Codec
from opwire_schema._language import parse_schema
from opwire_schema._review.lock import check
from opwire_schema._review.lock import update as locking

CHAINS = int(os.environ.get("OPWIRE_CHAINS", "4"))
# The lock is first asked while a merge is open, or once git has committed it.
JOINS = (
    "merge --no-ff --commit",
    "merge --no-ff --no-commit",
    "merge --squash",
    "cherry-pick",
)


class State(NamedTuple):
    format: dict
    files: list  # of this commit and of all its ancestors, each with its value


class Project:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.editor = Editor(self.rng, is_flat=seed % 2)
        self.file = Path("s.yaml")
        git("init", "--quiet", "--initial-branch", "main")
        Path(".gitattributes").write_text("*.lock merge=union\n*.yaml merge=union\n")

    def write(self, format_):
        """The schema, if the edit has left a valid one."""
        with suppress(SourceError, KeyError):
            schema = parse_schema(text := self.editor.as_yaml(format_), str(self.file))
            self.file.write_text(text)
            return schema

    def land(self, format_, files, accepts=False):
        """The new state, or None where the lock refuses."""
        if not (schema := self.write(format_)):
            return None
        flags = []
        if accepts:
            refused = locking.update_lock(schema, (), "").refused
            flags = [f"--accept={change.path}" for change in refused] + ["--reason=v"]
        result = command("lock", self.file, *flags)
        assert result.exit_code in ((0,) if accepts else (0, 1)), result.stderr
        if result.exit_code:
            return None
        git("add", "--all")
        git("commit", "--quiet", "--allow-empty", "--message", "Edit")
        checked = command("lock", self.file, "--check")
        assert checked.exit_code == 0, checked.output

        codec = Codec(schema)
        for data, value in files:
            with suppress(ValueError):
                now = codec.decode(data)
                assert reads_the_same(value, now), git("log", "--patch", "--graph")
        fresh = [self.editor.stored(format_) for _ in range(8)]
        assert all(reads_the_same(value, codec.decode(data)) for data, value in fresh)
        return State(format_, files + fresh)

    def edits(self, state, count, may_accept=True):
        for _ in range(count):
            format_, version = self.editor.edit(state.format), state.format["version"]
            # A break is accepted only behind a new version, which keeps old files out.
            if is_guarded := may_accept and version and self.rng.random() < 0.06:
                format_["version"] = version[0] + 1, version[0] + 1
            state = self.land(format_, state.files, is_guarded) or state
            git("checkout", "--quiet", "--", ".")
        return state

    def rival(self, state, number):
        """Give out a number that another commit gives out too, if the lock lets us."""
        landed = self.land(self.editor.with_rival(state.format, number), state.files)
        git("checkout", "--quiet", "--", ".")
        return landed or state

    def branch_and_join(self, base, how, clashes):
        """Bring in a branch. With `clashes`, both sides have taken one number."""

        def work():
            if clashes:
                return self.rival(base, 7)
            return self.edits(base, 1 if "pick" in how else self.rng.randint(1, 3))

        git("checkout", "--quiet", "-B", "other")
        theirs = work()
        git("checkout", "--quiet", "main")
        ours, tip = work(), git("rev-parse", "HEAD").strip()
        is_dropped = "merge" in how and self.rng.random() < 0.5
        with suppress(subprocess.CalledProcessError):
            git(*how.split(), "--no-edit", *["--strategy=ours"] * is_dropped, "other")
        if how.endswith(" --commit") and self.rng.random() < 0.5:
            git("commit", "--quiet", "--all", "--allow-empty", "--message", "Later")
        format_ = self.editor.merged(base.format, ours.format, theirs.format)
        if merged := self.land(format_, ours.files + theirs.files[len(base.files) :]):
            return merged
        git("reset", "--quiet", "--hard", tip)
        return ours

    def take_back(self, base):
        """Edit, then put the schema and lock back as `git revert` does, and edit on."""
        tip = git("rev-parse", "HEAD").strip()
        edited = self.rival(self.edits(base, 1, may_accept=False), 8)
        git("checkout", "--quiet", tip, "--", ".")
        if self.rng.random() < 0.3:
            git("rm", "--quiet", "--force", self.file.with_suffix(".lock"))
        git("commit", "--quiet", "--allow-empty", "--message", "Revert")
        if self.rng.random() < 0.5:
            self.move()
        state = self.rival(State(base.format, edited.files), 8)
        return self.edits(state, 2, may_accept=False)

    def move(self):
        old, self.file = self.file, Path(f"{self.file.stem}_.yaml")
        for suffix in ".yaml", ".lock":
            git("mv", "-k", old.with_suffix(suffix), self.file.with_suffix(suffix))
        git("commit", "--quiet", "--message", "Move")


@pytest.mark.parametrize("seed", range(CHAINS))
def test_no_stored_file_is_ever_misread(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(check, "prove", lambda changes, *_: changes)  # for speed
    project = Project(seed)
    state = first = project.land(project.editor.first(), [])
    for clashes in True, False:
        how = JOINS[(seed + clashes) % len(JOINS)]
        state = project.branch_and_join(state, how, clashes)
    state = project.take_back(project.edits(state, 3))
    assert len(state.files) > len(first.files), "the lock refused every edit"
