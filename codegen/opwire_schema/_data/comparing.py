"""Compare two stored values, with lists aligned and references followed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from .alignment import Likeness, align
from .outline import BOXED, Item, Link, Outline, brief_form, name_of
from .paths import Trail, keys_of, spell

POSITION = "$position"  # the key under which an entry that moved has its index

_HOPS = 3  # how many references deep a digest looks
_SHORT = 16  # a list of this many plain values or references is shown whole
_ABSENT = object()


class Difference(NamedTuple):
    """One difference, at its path in the old file, or else in the new one."""

    path: str
    old: Any  # in the brief form
    new: Any
    kind: str  # changed, removed, added or moved


class _Pair(NamedTuple):
    old: Any
    new: Any
    old_trail: Trail
    new_trail: Trail


_Step: TypeAlias = _Pair | Difference


def compare(old: Outline, new: Outline) -> list[Difference]:
    comparison = _Comparison([*old.items, *new.items])
    # References wait until all that they may lead to has been paired.
    steps = [*comparison.run(_Pair(old.root, new.root, None, None), defers=True)]
    return [
        each
        for step in steps
        for each in ([step] if isinstance(step, Difference) else comparison.run(step))
        if isinstance(each, Difference)
    ]


def _leaves(part: Any) -> Iterator[Any]:
    if isinstance(part, list | dict):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _leaves(each)
    else:
        yield part


def _digest(part: Any, of: Callable[[Item | Link], Hashable]) -> Hashable:
    """Equal parts have equal digests. These guide alignment, and prove nothing."""
    if isinstance(part, list):
        return hash(tuple(_digest(each, of) for each in part))
    if isinstance(part, dict):
        return hash(tuple((key, _digest(each, of)) for key, each in part.items()))
    return of(part) if isinstance(part, Item | Link) else part


class _Comparison:
    def __init__(self, items: list[Item]) -> None:
        self._partners: dict[Item, Item] = {}  # of the old file's items
        links = [
            (item, (name, at), leaf)
            for item in items
            for name, part in item.fields.items()
            for at, leaf in enumerate(_leaves(part))
            if isinstance(leaf, Link)
        ]
        # For each number of hops, a digest of each item that sees so far.
        self._digests: list[dict[Item, int]] = []
        for hops in range(_HOPS + 1 if links else 1):
            self._digests.append(found := {})
            for item in reversed(items):
                found[item] = hash((item.name, *self._field_digests(item, hops)))
        # Equal entries, such as empty buffers, are told apart by what refers to them.
        self._users: dict[Item, int] = defaultdict(int)
        for item, place, link in links:
            self._users[link.target] += hash((self._digests[0][item], place))

    def _field_digests(self, item: Item, hops: int) -> list[Hashable]:
        return [self._digest(part, hops) for part in item.fields.values()]

    def _digest(self, part: Any, hops: int) -> Hashable:
        def of(each: Item | Link) -> Hashable:
            if isinstance(each, Item):
                return self._digests[hops][each]
            return hops and self._digests[hops - 1][each.target]

        return _digest(part, of)

    def _likeness(self) -> Likeness:
        most = len(self._digests) - 1

        @cache
        def traits(item: Item) -> list[Hashable]:
            return [self._users[item], *self._field_digests(item, min(most, 1))]

        def whole(part: Any) -> Hashable:
            return self._digest(part, most)

        def used(part: Any) -> Hashable:
            return whole(part), isinstance(part, Item) and self._users[part]

        def name(part: Any) -> Hashable:
            found = isinstance(part, Item) and name_of(part)
            return (part.name, found) if found else None

        def score(old: Any, new: Any) -> int:
            is_record = isinstance(old, Item) and isinstance(new, Item)
            if is_record and old.name != new.name:
                return int(not self._users[old] and not self._users[new])
            pairs = zip(traits(old), traits(new), strict=False) if is_record else ()
            return (
                2 + 2 * sum(a == b for a, b in pairs) + 8 * (whole(old) == whole(new))
            )

        return Likeness((used, whole, name), whole, lambda p: self._digest(p, 0), score)

    def _by_target(self, part: Any) -> Hashable:
        def of(each: Item | Link) -> Hashable:
            target = each.target if isinstance(each, Link) else each
            return self._partners.get(target, target)

        return _digest(part, of)

    def run(self, start: _Pair, defers: bool = False) -> Iterator[_Step]:
        """The differences under a pair, and with `defers` the pairs of references."""
        key = self._by_target
        by_target = Likeness((), key, key, lambda a, b: 1 + 2 * (key(a) == key(b)))
        likeness = self._likeness() if defers else by_target
        pending: list[_Step] = [start]
        while pending:
            step = pending.pop()
            if isinstance(step, Difference) or (
                defers and any(isinstance(e, Link) for e in _leaves([*step[:2]]))
            ):
                yield step
            else:
                pending += reversed([*self._inside(step, likeness)])

    def _inside(self, pair: _Pair, likeness: Likeness) -> Iterator[_Step]:
        old, new, before, after = pair
        if isinstance(old, Item) and isinstance(new, Item) and old.name == new.name:
            self._partners[old] = new
            old, new = old.fields, new.fields
            if pair.old.name == BOXED:
                yield _Pair(old[BOXED], new[BOXED], before, after)
                return
        elif (
            isinstance(old, dict) and isinstance(new, dict) and _is_reordered(old, new)
        ):
            yield Difference(spell(keys_of(before)), [*old], [*new], "changed")
        if isinstance(old, dict) and isinstance(new, dict):
            for key in old | new:
                parts = old.get(key, _ABSENT), new.get(key, _ABSENT)
                if not self._are_same(*parts):
                    yield _Pair(*parts, (before, key), (after, key))
        elif (
            isinstance(old, list) and isinstance(new, list) and not _are_short(old, new)
        ):
            yield from self._aligned(pair, likeness)
        elif not self._are_same(old, new):
            kind = (
                "added"
                if old is _ABSENT
                else "removed" if new is _ABSENT else "changed"
            )
            forms = (None if e is _ABSENT else brief_form(e) for e in (old, new))
            path = spell(keys_of(after if old is _ABSENT else before))
            yield Difference(path, next(forms), next(forms), kind)

    def _are_same(self, old: Any, new: Any) -> bool:
        """Whether two parts with no record in them are. A reference may be in doubt."""
        if isinstance(old, Link) and isinstance(new, Link):
            return self._partners.get(old.target) is new.target
        if isinstance(old, list) and isinstance(new, list):
            return len(old) == len(new) and all(map(self._are_same, old, new))
        if isinstance(old, float | dict):  # `repr` tells 0.0 from -0.0
            return isinstance(old, float) and repr(old) == repr(new)
        return bool(old == new)

    def _aligned(self, pair: _Pair, likeness: Likeness) -> Iterator[_Step]:
        old, new, before, after = pair
        kept, moved = align(old, new, likeness)
        went, came = dict(moved), {j for _, j in moved}
        i = j = 0
        for next_i, next_j in [*kept, (len(old), len(new))]:
            for at in range(i, next_i):
                if (to := went.get(at)) is None:
                    yield _Pair(old[at], _ABSENT, (before, at), None)
                    continue
                path = spell(keys_of((before, at)))
                yield Difference(path, {POSITION: at}, {POSITION: to}, "moved")
                yield _Pair(old[at], new[to], (before, at), (after, to))
            for at in (each for each in range(j, next_j) if each not in came):
                yield _Pair(_ABSENT, new[at], None, (after, at))
            if next_i < len(old):
                yield _Pair(old[next_i], new[next_j], (before, next_i), (after, next_j))
            i, j = next_i + 1, next_j + 1


def _are_short(*lists: list[Any]) -> bool:
    has_parts = (isinstance(e, Item | list | dict) for each in lists for e in each)
    return max(map(len, lists)) <= _SHORT and not any(has_parts)


def _is_reordered(old: dict[Any, Any], new: dict[Any, Any]) -> bool:
    return [key for key in old if key in new] != [key for key in new if key in old]
