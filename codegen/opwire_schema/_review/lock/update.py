"""Check a schema against the locks that bind it, and work out its next lock.

In git, HEAD's lock binds, and in a merge that of each side. Outside git, the lock binds
as `opwire-schema lock` last left it; a later draft keeps a copy of that in a comment.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import combinations
from operator import or_

from ..._base.git import Commit, head_for, merge_at
from ..._base.problems import UserError, suggest
from ..._base.updates import Update
from ..._data.codec import Codec
from ..._language import load_schema
from ..._model.schema import Schema
from ..changes import Change
from ..rules.comparison import Comparison
from ..witnesses.search import prove
from .file import Acceptance, write_lock
from .retirement import with_retired
from .state import Lock, former_path, lock_path

_DRAFT = (
    "\n# A draft: it binds once it is committed to git, or after `opwire-schema lock`."
    "\n# Until then, only what follows binds.\n"
)


@dataclass(frozen=True, slots=True)
class Outcome:
    refused: list[Change]
    updates: list[Update]
    is_in_git: bool
    clashes: list[str] = field(default_factory=list)  # between the sides of a merge


@dataclass(frozen=True, slots=True)
class _Binding:
    """The locks that bind. In a merge, `sides` by branch and `base` at their fork."""

    last: Lock | None
    sides: dict[str, Lock] = field(default_factory=dict)
    base: Lock | None = None

    @property
    def locks(self) -> list[Lock]:
        return [*filter(None, [self.last]), *self.sides.values()]


def update_lock(
    schema: Schema, accept: Collection[str], reason: str, *, seal: bool = False
) -> Outcome:
    """With `seal`, the new state also binds outside git."""
    path, current = lock_path(schema), Lock.beside(schema)
    entries, is_draft, quoted = current.text.partition(_DRAFT)
    unquoted = re.sub(r"(?m)^#\| ?", "", quoted)
    sealed = replace(current, text=unquoted if is_draft else entries)
    head = head_for(path)
    binding = _binding_at(head, schema) if head else _Binding(sealed)

    check = _Check(schema, binding, current)
    for given in accept:
        check.accept(given, reason)
    if refused := list(check.refusals()):
        return Outcome(refused, [], head is not None, list(check.clashes()))

    text = check.next_text()
    if not head and not seal and text != sealed.text:
        lines = sealed.text.splitlines()
        text += _DRAFT + "".join(f"#| {line}".rstrip() + "\n" for line in lines)
    is_fresh = text == (entries if head else current.text)
    update = Update(path, current.text if path.exists() else None, text)
    return Outcome([], [] if is_fresh else [update], head is not None)


def _binding_at(head: Commit, schema: Schema) -> _Binding:
    last, merge = Lock.at(head, schema), merge_at(head)
    if not merge:
        return _Binding(last)
    base = Lock.at(merge.base, schema) if merge.base else None
    sides = {name: Lock.at(commit, schema) for name, commit in merge.sides.items()}
    sides = {name: lock for name, lock in sides.items() if lock.text}
    # A side that has left the lock alone adds nothing to the others.
    sides = {n: s for n, s in sides.items() if not base or s.text != base.text} or sides
    binding = _Binding(None, sides, base)
    if not merge.is_committed:
        return binding
    if all(side.text == last.text for side in sides.values()):
        return _Binding(last)
    # The sides go on binding where git merged the lock, and no command has checked it.
    with suppress(UserError):
        merged = load_schema(former_path(head, schema), head.read, schema.loading)
        check = _Check(merged, binding, last)
        if not check.unaccepted() and check.next_text() == last.text:
            return _Binding(last)
    with suppress(UserError):  # git's merge of two locks may not be a valid one
        last.compared_with(schema)
        return replace(binding, last=last)
    return binding


class _Check:
    """A schema against the locks that bind it. `current` may have new acceptances."""

    def __init__(self, schema: Schema, binding: _Binding, current: Lock) -> None:
        locks = binding.locks
        for lock in locks * len(
            locks
        ):  # one side's names may match the other's entries
            schema = lock.remembering(schema)
        if all(current.text != lock.text for lock in locks):
            with suppress(UserError):
                schema = current.remembering(schema, is_draft=True)
        self._schema, self._binding = schema, binding
        self._comparisons = {lock: lock.compared_with(schema) for lock in locks}
        self._breaks = {
            lock: lock.breaks_in(each) for lock, each in self._comparisons.items()
        }
        if binding.base:
            self._drop_settled(binding.base)

        # What one side of a merge accepted excuses no break to the other side's files.
        of_sides = _union(side.acceptances() for side in binding.sides.values())
        self._known = {lock: of_sides | lock.acceptances() for lock in locks}
        given = current.acceptances()
        self._reasons = {
            lock: {each.change: each.reason for each in given - known}
            for lock, known in self._known.items()
        }

    def _drop_settled(self, base: Lock) -> None:
        """Drop each break that one side made since the fork, and its lock passed."""
        sides = self._binding.sides.values()
        at_fork = base.compared_with(self._schema)
        since_fork = {change.message for change, _ in base.breaks_in(at_fork)}
        paths = [{c.path for c, _ in self._breaks[side]} for side in sides]
        for side in sides:
            # A version that both sides have raised no longer keeps old files out.
            if _versions(self._comparisons[side]) == _versions(at_fork):
                self._breaks[side] = [
                    (change, comparison)
                    for change, comparison in self._breaks[side]
                    if change.is_removal
                    or change.message not in since_fork
                    or all(change.path in each for each in paths)
                ]

    def accept(self, given: str, reason: str) -> None:
        breaks = [change for found in self._breaks.values() for change, _ in found]
        for reasons in self._reasons.values():
            reasons |= {change.message: reason for change in _named_by(given, breaks)}

    def unaccepted(self) -> dict[str, tuple[Change, Comparison, Lock]]:
        """A removed tag stays in the lock, where it is its reuse that is refused."""
        return {
            change.message: (change, comparison, lock)
            for lock, found in reversed(self._breaks.items())
            for change, comparison in found
            if not change.is_removal and change.message not in self._reasons[lock]
        }

    def refusals(self) -> Iterator[Change]:
        """The unaccepted breaks, with their witnesses."""
        sides = self._binding.sides
        whose = {lock: f" (by the lock of {name})" for name, lock in sides.items()}
        groups: dict[Comparison, list[Change]] = {}
        for change, comparison, lock in self.unaccepted().values():
            message = change.message + whose.get(lock, "")
            groups.setdefault(comparison, []).append(replace(change, message=message))
        new = Codec(self._schema)
        for comparison, changes in groups.items():
            yield from prove(changes, Codec(comparison.old), new)

    def clashes(self) -> Iterator[str]:
        """The numbers and slots that two sides of a merge have both given out."""
        refused = {c.path for c, _, _ in self.unaccepted().values()}
        for (ours, one), (theirs, other) in combinations(
            self._binding.sides.items(), 2
        ):
            for comparison in self._comparisons[other]:
                for change, _ in one.breaks_in(one.compared_with(comparison.old)):
                    owner = change.path.partition(".")[0]
                    if change.is_reuse and any(
                        p.startswith(f"{owner}.") for p in refused
                    ):
                        what = change.message.partition(";")[0].partition(", and ")[0]
                        yield f"{theirs} clashes with {ours}: {what}"

    def next_text(self) -> str:
        kept = _union(
            self._known[lock] + Counter(self._accepted(lock)) for lock in self._breaks
        )
        comparisons = [c for each in self._comparisons.values() for c in each]
        return write_lock(with_retired(self._schema, comparisons), [*kept.elements()])

    def _accepted(self, lock: Lock) -> Iterator[Acceptance]:
        for change, _ in self._breaks[lock]:
            if (reason := self._reasons[lock].get(change.message)) is not None:
                yield Acceptance(change.path, change.message, reason)


def _union(counters: Iterable[Counter[Acceptance]]) -> Counter[Acceptance]:
    return reduce(or_, counters, Counter())


def _versions(comparisons: Sequence[Comparison]) -> set[int]:
    return {each.old.version.value for each in comparisons if each.old.version}


def _named_by(given: str, breaks: Sequence[Change]) -> list[Change]:
    """`Rope` and `Op.Rope` each name both `Op.Rope` and `Rope.base`.

    The latter may also be spelled out, as `Op.Rope.base`.
    """
    found = [
        change
        for change in breaks
        if change.path == given
        or change.path.endswith(f".{given}")
        or given.endswith(f".{change.path}")
        or change.path.startswith(f"{given.rpartition('.')[2]}.")
    ]
    if not found:
        paths = [change.path for change in breaks if not change.is_removal]
        otherwise = f"it finds them at {', '.join(paths)}" if paths else "leave it out"
        hint = suggest(given, [change.path for change in breaks], otherwise)
        raise UserError(f"--accept {given}: the lock finds no break there{hint}")
    return found
