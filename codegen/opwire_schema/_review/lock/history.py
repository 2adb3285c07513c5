"""Find the locks of earlier commits that still bind.

Each lock that we write supersedes the one before: it has all of its numbers, and
accepts every break. One that comes of a revert, a merge or a hand's edit may not, and
then the earlier lock binds until a later one supersedes it.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..._base.git import Commit, merge_of
from ..._base.history import Patch, Revision, is_shallow_at, read_blob, revisions
from ..._base.problems import UserError
from ..._model.schema import Schema
from .check import Binding, Check, merge_binding
from .file import ACCEPTED, RETIRED, write_lock
from .names import with_names_restored
from .retirement import with_retired, without_retired
from .state import Lock, deleted_as, former_path, moved_from

# In git's own folder. Raise the number whenever `_supersedes` may answer otherwise.
_CACHE = "opwire-schema-history-1"
_VERSION = re.compile(r"version: \{(type: \w+), value: (\d+)(, oldest: \d+\})")
_LATER_FIELD = re.compile(r"\w+: \{type: [^{}]*, since: (\d+)\}")
_EMPTY_ENTRY = re.compile(r", (?=[,}])|(?<=\{)(, )+")
_ENTRY = re.compile(r"type \w+:|\w+\.\w+:|#")


@dataclass(frozen=True, slots=True)
class History:
    locks: list[Lock] = field(default_factory=list)  # those of the tips among them
    is_shallow: bool = False  # whether the clone lacks commits that may have had one


def history_of(tips: Sequence[Commit], schema: Schema) -> History:
    """The locks in the history of `tips` that no later one supersedes."""
    paths = _paths_of(tips, schema)
    found = revisions(tips, [path.with_suffix(".lock") for path in paths])
    is_shallow = any(is_shallow_at(tips[0].top, each) for each in found)
    return History(_Replay(tips[0], schema).binding_locks(found), is_shallow)


def _paths_of(tips: Sequence[Commit], schema: Schema) -> list[Path]:
    """Each path that the schema has had, found at the commits that moved it."""
    top, formers = tips[0].top, (former_path(tip, schema) for tip in tips)
    paths = list(dict.fromkeys([Path(schema.file), *formers]))
    for tip in tips:
        if tip.exists() and all(tip.find(path) is None for path in paths):
            paths += filter(None, [deleted_as(tip, schema)])
    for path in paths:  # which grows meanwhile
        for added in revisions(tips, [path], only_added=True):
            if len(added.parents) == 1:
                before, after = Commit(top, added.parents[0]), Commit(top, added.commit)
                former = moved_from(before, schema, set(after.files()))
                former = former or deleted_as(before, schema)
                paths += [former] if former and former not in paths else []
    return paths


class _Replay:
    """Steps through the revisions of a lock. Each lock is known by its blob's id."""

    def __init__(self, tip: Commit, schema: Schema) -> None:
        self._tip, self._schema = tip, schema
        self._commits: dict[str, str] = {}  # the last one that wrote each lock
        self._locks: dict[str, Lock] = {}
        self._extends: defaultdict[str, set[str]] = defaultdict(set)

    def binding_locks(self, history: Sequence[Revision]) -> list[Lock]:
        binding: dict[str, None] = {}
        dropped: set[str] = set()  # those that the next lock did not supersede
        for revision in history:
            before = binding.keys() & {patch.old for patch in revision.patches}
            dropped |= before
            for patch in revision.patches:
                if not (new := patch.new):
                    continue
                is_seen = new in self._commits
                self._commits[new] = revision.commit
                superseded = self._superseded(dropped, patch, revision)
                dropped -= superseded | {new}
                for blob in superseded:
                    del binding[blob]
                # A merge that takes an old lock of one side's gives out nothing.
                if superseded or not is_seen or len(revision.parents) < 2:
                    binding[new] = None
        return list(self._readable(list(binding), set()))

    def _superseded(
        self, blobs: set[str], patch: Patch, revision: Revision
    ) -> set[str]:
        assert patch.new
        found = set()
        if patch.old and _only_adds(patch):
            self._extends[patch.new].add(patch.old)
            found = blobs & {patch.old}
            if not any(RETIRED in line or ACCEPTED in line for line in patch.added):
                return found
        others = blobs - found - {patch.new}
        return found | {
            b for b in others if self._is_superseded(b, patch.new, revision)
        }

    def _is_superseded(self, old: str, new: str, revision: Revision) -> bool:
        """Comparing two locks is slow, so the answers are kept between runs."""
        merge = revision.commit * (len(revision.parents) > 1)
        key = hashlib.sha256(f"{old} {new} {merge}".encode()).hexdigest()[:32]
        if key not in self._answers:
            self._answers[key] = False
            with suppress(UserError):  # a damaged lock
                self._answers[key] = self._compare(old, new, revision)
            with suppress(OSError), self._tip.git_path(_CACHE).open("a") as file:
                file.write(f"{key} {self._answers[key]:d}\n")
        return self._answers[key]

    @cached_property
    def _answers(self) -> dict[str, bool]:
        with suppress(OSError):
            text = self._tip.git_path(_CACHE).read_text("ascii", "replace")
            return {k: v == "1" for k, v in re.findall(r"(\w{32}) ([01])\n", text)}
        return {}

    def _compare(self, old: str, new: str, revision: Revision) -> bool:
        earlier, later = self._lock(old), self._lock(new)
        layouts = later.layouts(self._schema.package)
        if len(layouts) != 1:
            return False
        if _supersedes(later, layouts[0], earlier):
            return True
        if not (merge := merge_of(self._tip.top, revision.parents)):
            return False
        binding = merge_binding(merge, self._schema)
        return any(
            side.text == earlier.text for side in binding.sides.values()
        ) and is_settled(binding, later, without_retired(layouts[0]))

    def _lock(self, blob: str) -> Lock:
        if blob not in self._locks:
            name = f"commit {self._commits[blob][:12]}"
            self._locks[blob] = Lock.of(read_blob(self._tip.top, blob), name)
        return self._locks[blob]

    def _readable(self, blobs: list[str], seen: set[str]) -> Iterator[Lock]:
        """The locks of `blobs`, and for a damaged one those that it added lines to."""
        for blob in blobs:  # which grows meanwhile
            if blob not in seen:
                seen.add(blob)
                try:
                    self._lock(blob).layouts(self._schema.package)
                    self._lock(blob).acceptances()
                    yield self._lock(blob)
                except UserError:
                    blobs += sorted(self._extends[blob])


def is_settled(binding: Binding, lock: Lock, schema: Schema) -> bool:
    """Whether `lock` is what we would write for `schema` after a merge."""
    check = Check(schema, binding, lock)
    return not check.unaccepted() and check.next_text() == lock.text


def _supersedes(later: Lock, layout: Schema, earlier: Lock) -> bool:
    schema = without_retired(layout)
    olds = earlier.layouts(schema.package)
    for old in olds:
        # Once a version is taken back, no line holds the layout that it had.
        if old.version and schema.version and old.version.value > schema.version.value:
            return False
        schema = with_names_restored(schema, old)
    comparisons = earlier.compared_with(schema)
    accepted = {each.path for each in later.accepted_since(earlier)}
    breaks = (change for change, _ in earlier.breaks_in(comparisons))
    if any(not each.is_removal and each.path not in accepted for each in breaks):
        return False
    both = with_retired(schema, [*later.compared_with(schema), *comparisons])
    return write_lock(both, ()) == write_lock(layout, ())


def _only_adds(patch: Patch) -> bool:
    """Whether a patch only adds or retires entries, or adds a version with its fields.

    Most do, and telling so from their lines spares us parsing both locks.
    """
    removed, added = (
        {line.removesuffix(RETIRED) for line in lines}
        for lines in (patch.removed, patch.added)
    )
    before, after = (
        next(filter(None, map(_VERSION.fullmatch, lines)), None)
        for lines in (removed, added)
    )
    if before and after and before.group(1, 3) == after.group(1, 3):
        if (version := int(before[2])) > int(after[2]):
            return False
        removed.remove(before[0])
        added.remove(after[0])
        added |= {_in_version(line, version) for line in added}
    return removed <= added and all(
        _ENTRY.match(line) or line.startswith(ACCEPTED) for line in added
    )


def _in_version(line: str, version: int) -> str:
    """A line without the fields that later versions have added."""
    line = _LATER_FIELD.sub(lambda m: "" if int(m[1]) > version else m[0], line)
    return _EMPTY_ENTRY.sub("", line)
