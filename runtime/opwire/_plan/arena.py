"""Give each buffer an offset in one block of memory.

The best placement is NP-hard. A sweep through time is quick and usually reaches the
lower bound; where it does not, placing the largest buffers first often does.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from opwire._plan.liveness import Buffer

ALIGNMENT = 64  # a cache line, so that no two buffers share one
_GOOD_ENOUGH = 1.01  # times the lower bound
_MOST_TO_SORT = 2000  # buffers, since placing them by size takes quadratic time


def place(buffers: Sequence[Buffer]) -> tuple[dict[Buffer, int], int]:
    """The offsets and the arena's size. Buffers that live together never overlap."""
    best = _sweep(buffers)
    if len(buffers) <= _MOST_TO_SORT:
        target = _GOOD_ENOUGH * lower_bound(buffers)
        for order in _orders(buffers):
            if best[1] <= target:
                break
            best = min(best, _stack(order), key=lambda placement: placement[1])
    return best


def lower_bound(buffers: Sequence[Buffer]) -> int:
    """The most bytes that are live at one step."""
    changes: Counter[int] = Counter()
    for buffer in buffers:
        changes[buffer.first] += _padded(buffer)
        changes[buffer.last + 1] -= _padded(buffer)
    return max(accumulate(changes[time] for time in sorted(changes)), default=0)


def _padded(buffer: Buffer) -> int:
    return buffer.nbytes + -buffer.nbytes % ALIGNMENT


def _orders(buffers: Sequence[Buffer]) -> Iterator[list[Buffer]]:
    """Ways to rank buffers by how hard they are to fit in later."""
    yield sorted(buffers, key=lambda b: -b.nbytes)
    yield sorted(buffers, key=lambda b: -b.nbytes * (b.last + 1 - b.first))
    yield sorted(buffers, key=lambda b: (b.first - b.last, -b.nbytes))


def _stack(buffers: Sequence[Buffer]) -> tuple[dict[Buffer, int], int]:
    """Put each in turn at the lowest offset that is free for all its life."""
    placed: list[tuple[int, int, int, int]] = []  # start, end, first, last; in order
    offsets = {}
    for buffer in buffers:
        size, born, dies, offset = _padded(buffer), buffer.first, buffer.last, 0
        for start, end, first, last in placed:
            if first <= dies and last >= born and end > offset:
                if start >= offset + size:
                    break
                offset = end
        offsets[buffer] = offset
        insort(placed, (offset, offset + size, born, dies))
    return offsets, max((end for _, end, _, _ in placed), default=0)


def _sweep(buffers: Sequence[Buffer]) -> tuple[dict[Buffer, int], int]:
    """Take and give back memory in the order of the steps."""
    arena = _Arena()
    offsets: dict[Buffer, int] = {}
    by_end = sorted(buffers, key=lambda buffer: -buffer.last)
    for buffer in sorted(buffers, key=lambda buffer: buffer.first):
        while by_end[-1].last < buffer.first:
            dead = by_end.pop()
            arena.give_back(offsets[dead], _padded(dead))
        offsets[buffer] = arena.take(_padded(buffer))
    return offsets, arena.size


class _Arena:
    """Best fit, growing at the end when nothing fits. No two gaps are adjacent."""

    def __init__(self) -> None:
        self.size = 0
        self._by_size: list[tuple[int, int]] = []  # each gap's size and start
        self._ends: dict[int, int] = {}  # by start
        self._starts: dict[int, int] = {}  # by end

    def take(self, size: int) -> int:
        if size == 0:
            return 0
        index = bisect_left(self._by_size, (size, 0))
        if index < len(self._by_size):
            start = self._by_size[index][1]
            self.give_back(start + size, self._close(start) - start - size)
            return start
        start = self._starts.get(self.size, self.size)
        if start < self.size:
            self._close(start)
        self.size = start + size
        return start

    def give_back(self, start: int, size: int) -> None:
        if size == 0:
            return
        end = self._close(start + size) if start + size in self._ends else start + size
        if start in self._starts:
            start = self._starts[start]
            self._close(start)
        self._ends[start], self._starts[end] = end, start
        insort(self._by_size, (end - start, start))

    def _close(self, start: int) -> int:
        """Remove a gap, and give its end."""
        end = self._ends.pop(start)
        del self._starts[end]
        del self._by_size[bisect_left(self._by_size, (end - start, start))]
        return end
