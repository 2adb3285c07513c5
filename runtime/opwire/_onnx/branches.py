"""Convert If: to one branch if its condition is a constant, and else to a Branch."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import opwire_graph as ir
from opwire._base.errors import InvalidGraph, InvalidInput, ShapeMismatch, Unsupported
from opwire._onnx.graph import Graph
from opwire._onnx.matching import matched
from opwire._program.value import Value
from opwire._tensors.symbolic import Dim, bind

# Converts the branch for a condition. None is the result of a node that was refused.
Convert: TypeAlias = Callable[[bool], Sequence[Value | None]]

_TYPICAL = 96  # a length that is no special case


class Guesses:
    """Which branch to keep of each If whose shapes decide the ranks of its results.

    A program has one rank for each value, so it keeps the branch of typical shapes
    unless the rest of the graph rules that out, and refuses the other shapes.
    """

    def __init__(self) -> None:
        self._overruled: list[bool] = []
        self._asked = 0

    def restart(self) -> None:
        self._asked = 0

    def guess(self, condition: Dim) -> bool:
        if self._asked == len(self._overruled):
            self._overruled.append(False)
        self._asked += 1
        typical = bind(condition, dict.fromkeys(condition.symbols, _TYPICAL))  # type: ignore[union-attr]
        return bool(typical) != self._overruled[self._asked - 1]

    def revise(self) -> bool:
        """Overrule the latest guess that stands. False if all have been tried."""
        del self._overruled[self._asked :]
        while self._overruled and self._overruled[-1]:
            self._overruled.pop()
        if self._overruled:
            self._overruled[-1] = True
        return bool(self._overruled)


def convert_if(
    b: Graph, condition: Value, convert: Convert, guesses: Guesses
) -> Sequence[Value | None]:
    condition = b.reshape(condition, ())
    if (known := b.known(condition)) is None:
        return _on_data(b, condition, convert)
    if isinstance(when := known.item(), str):
        return _on_shapes(b, condition, when, convert, guesses)
    return convert(bool(when))


def _on_data(b: Graph, condition: Value, convert: Convert) -> Sequence[Value | None]:
    label, sides = b.node, []
    for holds in True, False:
        with b.in_branch(1):
            sides.append(convert(holds))
    b.node = label
    if not (pairs := _pairs(*sides)):
        return [None] * len(sides[0])
    fitted = []
    for pair in pairs:
        shapes = [x.shape for x in pair]
        try:
            if len(shapes[0]) != len(shapes[1]):
                raise ShapeMismatch("the ranks differ")
            shapes = matched(shapes, range(-pair[0].ndim, 0), broadcasts=False)
            fitted.append([*map(b.fitted, pair, shapes)])
        except ShapeMismatch:
            problem = f"results of {pair[0].spec} or {pair[1].spec}, as the data decide"
            raise Unsupported(problem) from None
    return _branch(b, fitted, [condition], None)


def _on_shapes(
    b: Graph, condition: Value, when: Dim, convert: Convert, guesses: Guesses
) -> Sequence[Value | None]:
    label, sides = b.node, {}
    for holds in True, False:
        try:
            with b.in_branch(when if holds else 1 - when):
                sides[holds] = convert(holds)
        except (ShapeMismatch, InvalidGraph, InvalidInput):  # no valid run takes it
            if not (holds or sides):
                raise
    b.node = label
    if len(sides) == 2:
        if not (pairs := _pairs(*sides.values())):
            return [None] * len(sides[True])
        if all(x.ndim == y.ndim for x, y in pairs):
            return [_either(b, condition, when, pair) for pair in pairs]
    kept = guesses.guess(when) if len(sides) == 2 else next(iter(sides))
    need = f"its condition = {int(kept)}, as its {'else' if kept else 'then'} branch "
    need += "takes an import with `dims=`" if len(sides) == 2 else "is not valid"
    b.equate(when, int(kept), "the branch must suit the rest of the graph", need)
    return sides[kept]


def _either(b: Graph, condition: Value, when: Dim, pair: Sequence[Value]) -> Value:
    x, y = pair
    likes, [length] = b._lengths([when])
    [result] = _branch(b, [pair], likes, length)
    if x.shape == y.shape and all(b.known(each) is not None for each in pair):
        # It may still fix a shape. A Where that ran would compute both sides.
        return b.known_as(result, b.where(condition, x, y))
    return result


def _pairs(*sides: Sequence[Value | None]) -> list[list[Value]]:
    """Each result in both branches. Empty if a node was refused."""
    if len(sides[0]) != len(sides[1]):
        raise InvalidGraph("its branches have unlike numbers of results")
    pairs = [[x for x in pair if x is not None] for pair in zip(*sides, strict=True)]
    return pairs if all(len(pair) == 2 for pair in pairs) else []


def _branch(
    b: Graph,
    pairs: Sequence[Sequence[Value]],
    deciding: Sequence[Value],
    when: ir.Length | None,
) -> list[Value]:
    values = [b.widened(x) for side in zip(*pairs, strict=True) for x in side]
    results = b.branch(*values, *deciding, count=len(pairs), when=when)
    return [
        b.narrowed(y) if x.dtype == "float16" else y
        for y, (x, _) in zip(results, pairs, strict=True)
    ]
