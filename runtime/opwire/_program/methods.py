"""What the builder's hand-written methods build on."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import opwire_graph as ir
from opwire._base.arguments import is_whole
from opwire._base.errors import ErrorContext, ShapeMismatch, UnknownValue
from opwire._ops.checks import axis_of
from opwire._program.value import NUMBERS, Operand, Value
from opwire._tensors.symbolic import Dim, as_length
from opwire_graph.methods import OpMethods


class Methods(OpMethods[Operand, Value]):
    name: str

    def _value(self, operand: object) -> Value:
        raise NotImplementedError

    def _number(self, number: ArrayLike, dtype: str) -> Value:
        """A constant, which equal numbers share."""
        raise NotImplementedError

    def _find_axis(self, length: Dim) -> tuple[Value, int] | None:
        """An axis of that length, preferably an input's, which is live anyway."""
        raise NotImplementedError

    def _alike(self, *operands: Operand | float) -> list[Value]:
        """Numbers take the dtype of the first value among them."""
        values = [self._value(x) for x in operands if not isinstance(x, NUMBERS)]
        are_whole = all(map(is_whole, operands))
        dtype = values[0].dtype if values else "int64" if are_whole else "float32"
        return [
            self._number(x, dtype) if isinstance(x, NUMBERS) else self._value(x)
            for x in operands
        ]

    def _pair(
        self, op: ir.Op, a: Operand | float, b: Operand | float, name: str | None = None
    ) -> Value:
        return self._node(op, tuple(self._alike(a, b)), name)[0]

    def _axis(self, x: Operand, axis: Any, name: str) -> Any:
        """Counted from the front. What is no integer is left for the op to refuse."""
        with ErrorContext(self.name, name):
            return axis_of(self._value(x).spec, int(axis)) if is_whole(axis) else axis

    def _lengths(self, dims: Sequence[Dim]) -> tuple[list[Value], list[ir.Length]]:
        """The `like` operands that the dimensions follow from, and their formulas."""
        likes: list[Value] = []

        def axis_of_like(name: str) -> ir.Length:
            if not (found := self._find_axis(name)):
                problem = f"no value has the dimension {str(name)!r}"
                raise UnknownValue(problem, graph=self.name, actual=name)
            if found[0] not in likes:
                likes.append(found[0])
            return ir.AxisLength(likes.index(found[0]), found[1])

        return likes, [as_length(dim, axis_of_like) for dim in dims]


def sequence(items: Iterable[Any]) -> tuple[Any, ...]:
    if isinstance(items, str) or not np.iterable(items):
        raise ShapeMismatch(f"expected a sequence, found {items!r}", actual=items)
    return tuple(items)
