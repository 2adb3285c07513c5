"""Lengths that a node works out from its `like` operands, and ops that give them."""

import operator
from collections.abc import Iterable, Sequence

import numpy as np

import opwire_graph as ir
from opwire._base.errors import ResourceLimitExceeded, ShapeMismatch
from opwire._base.limits import LENGTH_NESTING
from opwire._ops.checks import at_least, attribute
from opwire._ops.registry import define
from opwire._ops.tiles import TILE, per_element
from opwire._tensors.spec import Array, TensorSpec
from opwire._tensors.symbolic import Dim, Float, floor, minimum, real

_FUNCTIONS = {
    ir.LengthFunction.Add: operator.add,
    ir.LengthFunction.Mul: operator.mul,
    ir.LengthFunction.FloorDiv: operator.floordiv,
    ir.LengthFunction.Min: minimum,
}


def evaluate(
    length: ir.Length, likes: Sequence[TensorSpec | Array], depth: int = 0
) -> Dim:
    if isinstance(length, ir.FixedLength):
        return length.value
    if isinstance(length, ir.AxisLength):
        like, axis = length.like, length.axis
        exists = like < len(likes) and axis < len(likes[like].shape)
        attribute(exists, "a length", length, "an axis of a `like` operand")
        return likes[like].shape[axis]
    _check_depth(depth)
    if isinstance(length, ir.FlooredLength):
        return _in_range(floor(_evaluate_real(length.value, likes, depth + 1)))
    a, b = (evaluate(side, likes, depth + 1) for side in (length.a, length.b))
    if length.function is ir.LengthFunction.FloorDiv and b == 0:
        raise ShapeMismatch(f"a length divides {a} by zero")
    return _in_range(_FUNCTIONS[length.function](a, b))


def _evaluate_real(
    value: ir.Real, likes: Sequence[TensorSpec | Array], depth: int
) -> Float:
    if isinstance(value, ir.FixedReal):
        return value.value
    if isinstance(value, ir.LengthReal):
        return evaluate(value.value, likes, depth)
    _check_depth(depth)
    a, b = (_evaluate_real(side, likes, depth + 1) for side in (value.a, value.b))
    return real(value.function, a, b, value.single)


def _check_depth(depth: int) -> None:
    if depth >= LENGTH_NESTING:
        raise ResourceLimitExceeded(f"a length is more than {LENGTH_NESTING} deep")


def _in_range(length: Dim) -> Dim:
    if type(length) is int and not -(1 << 63) <= length < 1 << 63:
        raise ShapeMismatch(f"a length of {length} overflows int64")
    return length


def shape_from(lengths: Iterable[ir.Length], likes: Sequence[TensorSpec]) -> list[Dim]:
    shape = [evaluate(length, likes) for length in lengths]
    if not all(at_least(length, 0) for length in shape):
        raise ShapeMismatch(f"the result's shape would be {shape}", actual=shape)
    return shape


def _lengths_rule(op: ir.Lengths, *likes: TensorSpec) -> TensorSpec:
    return TensorSpec([len([evaluate(n, likes) for n in op.values])], "int64")


@define(ir.Lengths, rule=_lengths_rule, strided=True, keeps_float16=True)
def _lengths(op: ir.Lengths, *likes: Array, out: Array) -> None:
    for index, length in enumerate(op.values):
        out[index] = evaluate(length, likes)


@define(
    ir.Iota,
    rule=lambda op, *likes: TensorSpec(shape_from([op.length], likes), "int64"),
    scratch=per_element(8),
    strided=True,
    keeps_float16=True,
)
def _iota(op: ir.Iota, *likes: Array, out: Array) -> None:
    for start in range(0, len(out), TILE):
        out[start : start + TILE] = np.arange(start, min(start + TILE, len(out)))
