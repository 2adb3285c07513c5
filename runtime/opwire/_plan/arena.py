"""Give each buffer an offset in one block of memory."""

from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Iterable

from opwire._plan.liveness import Buffer

ALIGNMENT = 64  # a cache line, so that no two buffers share one


def place(buffers: Iterable[Buffer]) -> tuple[dict[Buffer, int], int]:
    """The offsets and the arena's size. Buffers that live together never overlap."""
    starting: defaultdict[int, list[Buffer]] = defaultdict(list)
    ending: defaultdict[int, list[Buffer]] = defaultdict(list)
    for buffer in buffers:
        starting[buffer.first].append(buffer)
        ending[buffer.last].append(buffer)

    arena = _Arena()
    offsets = {}
    for time in sorted(starting.keys() | ending.keys()):
        for buffer in starting[time]:
            offsets[buffer] = arena.take(_padded(buffer))
        for buffer in ending[time]:
            arena.give_back(offsets[buffer], _padded(buffer))
    return offsets, arena.size


def _padded(buffer: Buffer) -> int:
    return buffer.nbytes + -buffer.nbytes % ALIGNMENT


class _Arena:
    """Best fit, growing at the end when nothing fits."""

    def __init__(self) -> None:
        self.size = 0
        self.gaps: list[tuple[int, int]] = []  # (start, end), sorted and not adjacent

    def take(self, size: int) -> int:
        if fitting := [gap for gap in self.gaps if gap[1] - gap[0] >= size]:
            start, end = min(fitting, key=lambda gap: gap[1] - gap[0])
            self.gaps.remove((start, end))
            if start + size < end:
                insort(self.gaps, (start + size, end))
            return start
        ends_free = self.gaps and self.gaps[-1][1] == self.size
        start = self.gaps.pop()[0] if ends_free else self.size
        self.size = start + size
        return start

    def give_back(self, start: int, size: int) -> None:
        if size == 0:
            return
        end = start + size
        index = bisect(self.gaps, (start, end))
        if index < len(self.gaps) and self.gaps[index][0] == end:
            end = self.gaps.pop(index)[1]
        if index and self.gaps[index - 1][1] == start:
            index -= 1
            start = self.gaps.pop(index)[0]
        self.gaps.insert(index, (start, end))
