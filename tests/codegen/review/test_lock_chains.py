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


class State(NamedTuple):
    format: dict
    files: list  # of this commit and of all its ancestors, each with its value


class Project:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.editor = Editor(self.rng, is_flat=seed % 2)
        git("init", "--quiet", "--initial-branch", "main")
        Path(".gitattributes").write_text("*.lock merge=union\ns.yaml merge=union\n")

    def write(self, format_):
        """The schema, if the edit has left a valid one."""
        with suppress(SourceError, KeyError):
            schema = parse_schema(text := self.editor.as_yaml(format_), "s.yaml")
            Path("s.yaml").write_text(text)
            return schema

    def land(self, format_, files, accepts=False):
        """The new state, or None where the lock refuses."""
        if not (schema := self.write(format_)):
            return None
        flags = []
        if accepts:
            refused = locking.update_lock(schema, (), "").refused
            flags = [f"--accept={change.path}" for change in refused] + ["--reason=v"]
        result = command("lock", "s.yaml", *flags)
        assert result.exit_code in ((0,) if accepts else (0, 1)), result.stderr
        if result.exit_code:
            return None
        git("add", "--all")
        git("commit", "--quiet", "--allow-empty", "--message", "Edit")
        checked = command("lock", "s.yaml", "--check")
        assert checked.exit_code == 0, checked.output

        codec = Codec(schema)
        for data, value in files:
            with suppress(ValueError):
                now = codec.decode(data)
                assert reads_the_same(value, now), git("log", "--patch", "--graph")
        fresh = [self.editor.stored(format_) for _ in range(8)]
        assert all(reads_the_same(value, codec.decode(data)) for data, value in fresh)
        return State(format_, files + fresh)

    def edits(self, state, count):
        for _ in range(count):
            format_, version = self.editor.edit(state.format), state.format["version"]
            # A break is accepted only behind a new version, which keeps old files out.
            if is_guarded := version and self.rng.random() < 0.06:
                format_["version"] = version[0] + 1, version[0] + 1
            state = self.land(format_, state.files, is_guarded) or state
            git("checkout", "--quiet", "--", ".")
        return state

    def branch_and_merge(self, base):
        git("checkout", "--quiet", "-B", "other")
        theirs = self.edits(base, self.rng.randint(1, 4))
        git("checkout", "--quiet", "main")
        ours = self.edits(base, self.rng.randint(1, 4))
        tip = git("rev-parse", "HEAD").strip()
        # The lock is first asked while the merge is open, or once git has committed it.
        how = self.rng.choice(["--commit", "--no-commit"])
        strategy = self.rng.choice([[], ["--strategy=ours"]])
        with suppress(subprocess.CalledProcessError):
            git("merge", "--quiet", "--no-edit", "--no-ff", how, *strategy, "other")
        format_ = self.editor.merged(base.format, ours.format, theirs.format)
        if merged := self.land(format_, ours.files + theirs.files[len(base.files) :]):
            return merged
        git("reset", "--quiet", "--hard", tip)
        return ours


@pytest.mark.parametrize("seed", range(CHAINS))
def test_no_stored_file_is_ever_misread(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(check, "prove", lambda changes, *_: changes)  # for speed
    project = Project(seed)
    state = first = project.land(project.editor.first(), [])
    for _ in range(2):
        state = project.edits(project.branch_and_merge(state), 5)
    assert len(state.files) > len(first.files), "the lock refused every edit"
