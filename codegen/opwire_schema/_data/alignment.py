"""Pair the entries of two lists, in time that is about linear in their length."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

Pair: TypeAlias = tuple[int, int]
Key: TypeAlias = Callable[[Any], Hashable]

_MOST_SCORED = 2500  # pairs in one gap
_MOST_EDITS = 300


class Likeness(NamedTuple):
    """The ways in which two entries may be alike."""

    marks: Sequence[Key]  # surest first; an entry alone with its mark may have moved
    whole: Key  # the same for equal entries
    rough: Key
    score: Callable[[Any, Any], int]  # 0 for two that must not be paired


def align(
    old: Sequence[Any], new: Sequence[Any], likeness: Likeness
) -> tuple[list[Pair], list[Pair]]:
    """The pairs that are in the same order in both lists, and those that moved."""
    left, right = [*range(len(old))], [*range(len(new))]
    marked: dict[int, int] = {}
    for mark in likeness.marks:
        marked |= _unique(
            {i: mark(old[i]) for i in left}, {j: mark(new[j]) for j in right}
        )
        taken = set(marked.values())
        left = [i for i in left if i not in marked]
        right = [j for j in right if j not in taken]
    anchors = _rising(sorted(marked.items()))
    moved = sorted(marked.items() - set(anchors))

    def by(key: Key) -> Callable[[list[int], list[int]], list[Pair]]:
        def pairs(a: list[int], b: list[int]) -> list[Pair]:
            return _equal({i: key(old[i]) for i in a}, {j: key(new[j]) for j in b})

        return pairs

    def by_score(a: list[int], b: list[int]) -> list[Pair]:
        if len(a) * len(b) <= _MOST_SCORED:
            return _best(a, b, lambda i, j: likeness.score(old[i], new[j]))
        return [
            (i, j) for i, j in zip(a, b, strict=False) if likeness.score(old[i], new[j])
        ]

    gaps = [*_gaps(left, right, anchors)]
    for step in by(likeness.whole), by(likeness.rough), by_score:
        gaps, before = [], gaps
        for a, b in before:
            is_small = len(a) * len(b) <= _MOST_SCORED
            found = (by_score if is_small else step)(a, b)
            anchors += found
            gaps += [] if is_small else _gaps(a, b, found)
    return sorted(anchors), moved


def _unique(old: dict[int, Hashable], new: dict[int, Hashable]) -> dict[int, int]:
    """Pair the entries whose key is there once on each side, and is not None."""
    before, after = Counter(old.values()), Counter(new.values())
    at = {key: j for j, key in new.items() if key is not None and after[key] == 1}
    return {i: at[key] for i, key in old.items() if key in at and before[key] == 1}


def _equal(old: dict[int, Hashable], new: dict[int, Hashable]) -> list[Pair]:
    """Pair equal keys: by the fewest edits, or in order where there are too many."""
    if (pairs := _shortest_edit([*old.items()], [*new.items()])) is not None:
        return pairs
    waiting = defaultdict(list)
    for j in reversed(new):
        waiting[new[j]].append(j)
    return _rising([(i, waiting[key].pop()) for i, key in old.items() if waiting[key]])


def _shortest_edit(
    old: list[tuple[int, Hashable]], new: list[tuple[int, Hashable]]
) -> list[Pair] | None:
    """Myers' algorithm on indices and their keys. None for too many edits."""
    # For each diagonal, how far into `old` a path has come, and its pairs as a chain.
    paths: dict[int, tuple[int, Any]] = {1: (0, None)}
    for edits in range(_MOST_EDITS):
        for k in range(-edits, edits + 1, 2):
            is_added = k == -edits or (k != edits and paths[k - 1][0] < paths[k + 1][0])
            x, chain = paths[k + 1 if is_added else k - 1]
            x += not is_added
            while x < len(old) and x - k < len(new) and old[x][1] == new[x - k][1]:
                x, chain = x + 1, ((old[x][0], new[x - k][0]), chain)
            if x >= len(old) and x - k >= len(new):
                return _unchained(chain)
            paths[k] = x, chain
    return None


def _unchained(chain: Any) -> list[Pair]:
    """The pairs of `(last, (earlier, ...))`, in order."""
    found = []
    while chain:
        pair, chain = chain
        found.append(pair)
    return found[::-1]


def _rising(pairs: list[Pair]) -> list[Pair]:
    """The longest run of sorted pairs whose second numbers rise too."""
    tops: list[int] = []
    runs: list[Any] = [None]  # for each length, the last pair and the run before it
    for pair in pairs:
        at = bisect_left(tops, pair[1])
        tops[at : at + 1], runs[at + 1 : at + 2] = [pair[1]], [(pair, runs[at])]
    return _unchained(runs[-1])


def _gaps(
    a: list[int], b: list[int], anchors: list[Pair]
) -> Iterator[tuple[list[int], list[int]]]:
    """The entries between each two anchors, where both sides have some."""
    bounds = [(-1, -1), *anchors, (a[-1] + 1, b[-1] + 1)] if a and b else []
    for (i, j), (next_i, next_j) in pairwise(bounds):
        one = a[bisect_left(a, i + 1) : bisect_left(a, next_i)]
        other = b[bisect_left(b, j + 1) : bisect_left(b, next_j)]
        if one and other:
            yield one, other


def _best(a: list[int], b: list[int], score: Callable[[int, int], int]) -> list[Pair]:
    """The pairs, in order, whose scores have the largest sum."""
    row: list[tuple[int, tuple[Pair, ...]]] = [(0, ())] * (len(b) + 1)
    for i in a:
        above, row = row, [(0, ())]
        for column, j in enumerate(b):
            best = max(above[column + 1], row[column], key=lambda each: each[0])
            total, pairs = above[column]
            if (gain := score(i, j)) and total + gain > best[0]:
                best = total + gain, (*pairs, (i, j))
            row.append(best)
    return [*row[-1][1]]
