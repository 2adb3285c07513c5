"""A value in a builder. Its operators and methods are those of a NumPy array."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

import opwire_graph as ir
from opwire._base.errors import InvalidInput
from opwire._base.pickles import public
from opwire._tensors.spec import Shape, TensorSpec

NUMBERS = (int, float, np.number, np.bool_)
Axes: TypeAlias = int | Iterable[int] | None  # None for all of them

_F = ir.BinaryFunction


@public
@dataclass(slots=True, eq=False)
class Value:
    """An input, a weight or a result. Operators add nodes to its builder.

    `==` compares the objects, as a dict needs. The builder's `equal` compares elements.
    """

    name: str
    spec: TensorSpec
    _builder: Any = field(repr=False)

    __array_ufunc__ = None  # so that NumPy's scalars leave the operators to us
    __iter__ = None  # or Python would iterate by `__getitem__`, without end

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @property
    def dtype(self) -> str:
        return self.spec.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self) -> "Value":
        return self.transpose()

    def __bool__(self) -> bool:
        if self.dtype == "bool":
            raise InvalidInput(
                f"{self.name!r} has no truth value until it runs",
                remediation="use the builder's `where`, and `&`, `|` and `~`",
            )
        return True

    def __getitem__(self, key: object) -> "Value":
        return self._call("_index", key)

    def __neg__(self) -> "Value":
        return self._call("negative")

    def __abs__(self) -> "Value":
        return self._call("abs")

    def __invert__(self) -> "Value":
        return self._call("unary", ir.UnaryFunction.Not)

    def __add__(self, other: "Value | float") -> "Value":
        return self._pair(ir.Add(), self, other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._pair(ir.Sub(), self, other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._pair(ir.Mul(), self, other)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self._pair(ir.Div(), self, other)

    def __floordiv__(self, other: "Value | float") -> "Value":
        return self._pair(ir.Binary(_F.FloorDiv), self, other)

    def __mod__(self, other: "Value | float") -> "Value":
        return self._pair(ir.Binary(_F.Mod), self, other)

    def __pow__(self, other: "Value | float") -> "Value":
        return self._call("power", other)

    def __lt__(self, other: "Value | float") -> "Value":
        return self._pair(ir.Binary(_F.Less), self, other)

    def __le__(self, other: "Value | float") -> "Value":
        return self._pair(ir.Binary(_F.LessEqual), self, other)

    def __gt__(self, other: "Value | float") -> "Value":
        return self._pair(ir.Binary(_F.Less), other, self)

    def __ge__(self, other: "Value | float") -> "Value":
        return self._pair(ir.Binary(_F.LessEqual), other, self)

    def __and__(self, other: "Value | bool") -> "Value":
        return self._pair(ir.Binary(_F.And), self, other)

    def __or__(self, other: "Value | bool") -> "Value":
        return self._pair(ir.Binary(_F.Or), self, other)

    def __xor__(self, other: "Value | bool") -> "Value":
        return self._pair(ir.Binary(_F.Xor), self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> "Value":
        return self._pair(ir.Sub(), other, self)

    def __rtruediv__(self, other: float) -> "Value":
        return self._pair(ir.Div(), other, self)

    def __rpow__(self, other: float) -> "Value":
        return self._pair(ir.Binary(_F.Pow), other, self)

    def __matmul__(self, other: "Value") -> "Value":
        return self._call("_product", other)

    def astype(self, dtype: DTypeLike) -> "Value":
        return self._call("astype", dtype)

    def reshape(self, *shape: Any) -> "Value":
        return self._call("reshape", _spread(shape))

    def transpose(self, *axes: Any) -> "Value":
        return self._call("transpose", _spread(axes) if axes else None)

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> "Value":
        return self._call("sum", axis, keepdims=keepdims)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> "Value":
        return self._call("mean", axis, keepdims=keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> "Value":
        return self._call("max", axis, keepdims=keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> "Value":
        return self._call("min", axis, keepdims=keepdims)

    def _call(self, method: str, *arguments: object, **options: object) -> "Value":
        result: Value = getattr(self._builder, method)(self, *arguments, **options)
        return result

    def _pair(self, op: ir.Op, a: "Value | float", b: "Value | float") -> "Value":
        result: Value = self._builder._pair(op, a, b)
        return result


Operand: TypeAlias = Value | str  # a value, or its name


def _spread(items: tuple[Any, ...]) -> Any:
    """`f(2, 3)` and `f((2, 3))` mean the same."""
    is_whole = (
        len(items) == 1 and np.iterable(items[0]) and not isinstance(items[0], str)
    )
    return items[0] if is_whole else items
