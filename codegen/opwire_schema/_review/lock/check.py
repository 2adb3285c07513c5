"""Check a schema against the locks that bind it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import combinations
from operator import or_

from ..._base.git import Merge
from ..._base.problems import UserError
from ..._data.codec import Codec
from ..._model.schema import Schema
from ..changes import Change, Site
from ..rules.comparison import Comparison
from ..witnesses.search import prove
from .accepting import named_by
from .file import Acceptance, write_lock
from .retirement import with_retired
from .state import Lock

_HISTORY = "history"  # the path of the refusal in a shallow clone
_GIVING_OUT = ("tag-added", "value-added", "field-added", "version-raised")


@dataclass(frozen=True, slots=True)
class Binding:
    """The locks that bind. In a merge, `sides` by branch and `base` at their fork."""

    last: Lock | None
    sides: dict[str, Lock] = field(default_factory=dict)
    base: Lock | None = None
    earlier: Sequence[Lock] = ()  # which none of the others supersedes
    is_shallow: bool = False  # whether there may be more, which this clone lacks
    is_applying: bool = False  # whether git is applying a commit that it does not name

    @property
    def locks(self) -> list[Lock]:
        return [*filter(None, [self.last]), *self.sides.values(), *self.earlier]


def merge_binding(merge: Merge, schema: Schema) -> Binding:
    base = Lock.at(merge.base, schema) if merge.base else None
    sides = {name: Lock.at(commit, schema) for name, commit in merge.sides.items()}
    # A side that has left the lock alone adds nothing to the others.
    changed = {
        name: lock
        for name, lock in sides.items()
        if lock.text and not (base and lock.text == base.text)
    }
    return Binding(None, changed or sides, base)


class Check:
    """Compares a schema with the locks that bind it.

    `current` is the lock in the working tree, which may have new acceptances.
    """

    def __init__(self, schema: Schema, binding: Binding, current: Lock) -> None:
        locks = binding.locks
        for lock in binding.earlier:
            schema = lock.restoring(schema)
        # One side's names may match the other's entries, so go round once for each.
        for lock in locks * min(len(locks), len(binding.sides) + 2):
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
        if binding.is_shallow:
            self._doubt_new_numbers()

        # What one side of a merge accepted excuses no break to the other side's files.
        of_sides = _union(side.acceptances() for side in binding.sides.values())
        self._known = {lock: of_sides | lock.acceptances() for lock in locks}
        self._known |= {lock: lock.acceptances() for lock in binding.earlier}
        given = current.acceptances()
        # What these were given for is gone once we have rewritten the file.
        self._unmatched = given if binding.is_applying else Counter()
        self._reasons = {
            lock: {each.change: each.reason for each in given - known}
            for lock, known in self._known.items()
        }

    def _doubt_new_numbers(self) -> None:
        """Add a break if the schema gives out a number that no lock here has."""
        comparisons = [c for each in self._comparisons.values() for c in each]
        added = [
            {change.path for change in each.changes if change.rule in _GIVING_OUT}
            for each in comparisons
        ]
        if added and set.intersection(*added):
            what = (
                "is missing from this shallow clone, so a new tag, slot or version may "
                "be one that a reverted commit gave out"
            )
            change = Site(_HISTORY, self._schema.root_at, ()).change(
                "history-missing", what
            )
            self._breaks[self._binding.locks[0]].append((change, comparisons[0]))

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
        olds = (c.old for each in self._comparisons.values() for c in each)
        named = named_by(given, breaks, [self._schema, *olds])
        for reasons in self._reasons.values():
            reasons |= {change.message: reason for change in named}

    def unaccepted(self) -> dict[str, tuple[Change, Comparison, Lock]]:
        """The breaks by message, but no removal: the lock refuses only its reuse."""
        return {
            change.message: (change, comparison, lock)
            for lock, found in reversed(self._breaks.items())
            for change, comparison in found
            if not change.is_removal and change.message not in self._reasons[lock]
        }

    def refusals(self, is_dry_run: bool) -> Iterator[Change]:
        """The unaccepted breaks, with their witnesses."""
        names = {
            lock.file: lock for lock in self._binding.earlier
        } | self._binding.sides
        whose = {lock: f" (by the lock of {name})" for name, lock in names.items()}
        groups: dict[Comparison, list[Change]] = {}
        for change, comparison, lock in self.unaccepted().values():
            if is_dry_run and change.rule == "history-missing":
                continue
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
        kept = self._unmatched | _union(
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
