"""Find blocks of nodes that repeat, such as a decoder's layers, to draw each once."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

_LONGEST = 256  # nodes in a block
_WORTHWHILE = 8  # nodes that folding must hide


class Work(NamedTuple):
    kind: Hashable  # equal where two nodes do the same to values of the same specs
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


class Repeat(NamedTuple):
    start: int
    length: int
    times: int

    @property
    def first(self) -> range:
        """The nodes of the copy that is drawn."""
        return range(self.start, self.start + self.length)

    @property
    def hidden(self) -> range:
        return range(self.first.stop, self.start + self.length * self.times)


def find_repeats(nodes: Sequence[Work]) -> list[Repeat]:
    """Repeats in order. One may lie within the first copy of another, after it here.

    Copies are wired alike, and differ only in what they read from outside the graph.
    """
    numbers: dict[Hashable, int] = {}
    kinds = [
        numbers.setdefault((kind, len(ins), len(outs)), len(numbers))
        for kind, ins, outs in nodes
    ]
    makers = {n: (i, j) for i, w in enumerate(nodes) for j, n in enumerate(w.outputs)}

    def is_alike(a: str, b: str, start: int, apart: int) -> bool:
        if a not in makers:  # a weight, or the input that the first copy starts from
            return True
        maker, slot = makers[a]
        return makers.get(b) == (maker + apart, slot) or (a == b and maker < start)

    def candidates(start: int, stop: int) -> Iterator[Repeat]:
        for length in range(1, min(_LONGEST, (stop - start) // 2) + 1):
            run = 0
            for i in range(start, stop - length):
                is_twin = kinds[i] == kinds[i + length] and all(
                    is_alike(a, b, i - run, length)
                    for a, b in zip(
                        nodes[i].inputs, nodes[i + length].inputs, strict=True
                    )
                )
                run = run + 1 if is_twin else 0
                if run and run % length == 0:
                    yield Repeat(i + 1 - run, length, 1 + run // length)

    found, spans = [], [(0, len(nodes))]
    for start, stop in spans:
        best = max(candidates(start, stop), key=lambda r: len(r.hidden), default=None)
        if best and len(best.hidden) >= _WORTHWHILE:
            found.append(best)
            first = best.start, best.first.stop
            spans += (start, best.start), first, (best.hidden.stop, stop)
    return sorted(found, key=lambda repeat: (repeat.start, -repeat.length))


def stand_ins(count: int, repeats: Sequence[Repeat]) -> list[int]:
    """Map each node to the node that is drawn in its place."""
    drawn = list(range(count))
    for repeat in reversed(repeats):  # inner ones first
        for index in repeat.hidden:
            drawn[index] = drawn[index - repeat.length]
    return drawn
