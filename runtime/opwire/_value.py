"""A value of a program that is being built, with Python's operators."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from opwire._spec import Shape, TensorSpec

if TYPE_CHECKING:
    from opwire._builder import Builder

NUMBERS = (int, float, np.number)


@dataclass(slots=True, eq=False)
class Value:
    """An input, a weight or a result. Operators add nodes to its builder."""

    name: str
    spec: TensorSpec
    _builder: "Builder" = field(repr=False)

    __array_ufunc__ = None  # so that NumPy's scalars leave the operators to us

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @property
    def dtype(self) -> str:
        return self.spec.dtype

    def __add__(self, other: "Value | float") -> "Value":
        return self._builder.add(self, self._alike(other))

    def __sub__(self, other: "Value | float") -> "Value":
        return self._builder.sub(self, self._alike(other))

    def __mul__(self, other: "Value | float") -> "Value":
        return self._builder.mul(self, self._alike(other))

    def __truediv__(self, other: "Value | float") -> "Value":
        return self._builder.div(self, self._alike(other))

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> "Value":
        return self._builder.sub(self._alike(other), self)

    def __rtruediv__(self, other: float) -> "Value":
        return self._builder.div(self._alike(other), self)

    def __matmul__(self, other: "Value") -> "Value":
        return self._builder._product(self, other)

    def _alike(self, other: "Value | float") -> "Value":
        if isinstance(other, NUMBERS):
            return self._builder._number(other, self.dtype)
        return other
