"""The builder's elementwise functions and reductions, by NumPy's names."""

from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

import opwire_graph as ir
from opwire._base.errors import ContractViolation, ErrorContext
from opwire._ops.checks import floats, one_of
from opwire._program.methods import Methods
from opwire._program.value import NUMBERS, Axes, Operand, Value
from opwire._tensors.dtypes import WIDE_SCALARS
from opwire._tensors.spec import TensorSpec

SCALAR_TYPES = {each.name.lower(): each for each in ir.ScalarType}


class _Unary(Protocol):
    def __call__(self, x: Operand, *, name: str | None = None) -> Value: ...


class _Binary(Protocol):
    def __call__(
        self, a: Operand | float, b: Operand | float, *, name: str | None = None
    ) -> Value: ...


class _Reduction(Protocol):
    def __call__(
        self,
        x: Operand,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        name: str | None = None,
    ) -> Value: ...


def _unary(function: ir.UnaryFunction) -> _Unary:
    def method(self: Methods, x: Operand, *, name: str | None = None) -> Value:
        return self.unary(x, function, name=name or function.name.lower())

    method.__doc__ = f"Unary, with the function {function.name}."
    return method  # type: ignore[return-value]


def _binary(function: ir.BinaryFunction) -> _Binary:
    def method(
        self: Methods,
        a: Operand | float,
        b: Operand | float,
        *,
        name: str | None = None,
    ) -> Value:
        return self._pair(ir.Binary(function), a, b, name or function.name.lower())

    method.__doc__ = f"Binary, with the function {function.name}. One may be a number."
    return method  # type: ignore[return-value]


def _reduction(function: ir.Reduction) -> _Reduction:
    def method(
        self: Methods,
        x: Operand,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        name: str | None = None,
    ) -> Value:
        given = range(self._value(x).ndim) if axis is None else axis
        axes = given if np.iterable(given) else [given]
        return self.reduce(
            x, function, axes, keepdims, name=name or function.name.lower()
        )

    method.__doc__ = f"Reduce by {function.name}, along an axis, several, or all."
    return method  # type: ignore[return-value]


class Arithmetic(Methods):
    subtract, multiply, divide = Methods.sub, Methods.mul, Methods.div

    abs = _unary(ir.UnaryFunction.Abs)
    negative = _unary(ir.UnaryFunction.Neg)
    sign = _unary(ir.UnaryFunction.Sign)
    sqrt = _unary(ir.UnaryFunction.Sqrt)
    exp = _unary(ir.UnaryFunction.Exp)
    log = _unary(ir.UnaryFunction.Log)
    erf = _unary(ir.UnaryFunction.Erf)
    sin = _unary(ir.UnaryFunction.Sin)
    cos = _unary(ir.UnaryFunction.Cos)
    floor = _unary(ir.UnaryFunction.Floor)
    ceil = _unary(ir.UnaryFunction.Ceil)
    round = _unary(ir.UnaryFunction.Round)
    isnan = _unary(ir.UnaryFunction.IsNan)

    minimum = _binary(ir.BinaryFunction.Min)
    maximum = _binary(ir.BinaryFunction.Max)
    equal = _binary(ir.BinaryFunction.Equal)

    sum = _reduction(ir.Reduction.Sum)
    prod = _reduction(ir.Reduction.Prod)
    max = _reduction(ir.Reduction.Max)
    min = _reduction(ir.Reduction.Min)
    mean = _reduction(ir.Reduction.Mean)

    def power(
        self, a: Operand | float, b: Operand | float, *, name: str | None = None
    ) -> Value:
        """`a ** b`. A square is a product, which is faster."""
        if isinstance(b, NUMBERS) and b == 2:
            return self._pair(ir.Mul(), a, a, name or "pow")
        return self._pair(ir.Binary(ir.BinaryFunction.Pow), a, b, name or "pow")

    def where(
        self,
        condition: Operand,
        a: Operand | float,
        b: Operand | float,
        *,
        name: str | None = None,
    ) -> Value:
        """`a` where the condition holds and `b` elsewhere. Either may be a number."""
        return super().where(condition, *self._alike(a, b), name=name)

    def astype(self, x: Operand, dtype: DTypeLike, *, name: str | None = None) -> Value:
        """Cast, by NumPy's dtypes or their names."""
        with ErrorContext(self.name, name or "cast"):
            wanted = one_of(WIDE_SCALARS, TensorSpec((), dtype).dtype)
        if self._value(x).dtype == wanted and name is None:
            return self._value(x)
        return self.cast(x, SCALAR_TYPES[wanted], name=name)

    def scale(self, x: Operand, factor: float, *, name: str | None = None) -> Value:
        """Floats times a number."""
        name = name or "scale"
        if isinstance(factor, bool | np.bool_) or not isinstance(factor, NUMBERS):
            problem = f"factor is {factor!r}, expected a number"
            raise ContractViolation(problem, graph=self.name, node=name, actual=factor)
        with ErrorContext(self.name, name):
            dtype = floats(self._value(x).spec)
        return self.mul(x, self._number(factor, dtype), name=name)
