"""Ops that pick, repeat or place elements by their positions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import opwire_graph as ir
from opwire._base.errors import InvalidInput
from opwire._ops.checks import (
    at_least,
    attribute,
    axis_of,
    indices,
    one_each,
    one_of,
    require,
    same_dtype,
    shaped,
    spreads,
)
from opwire._ops.elementwise import check_overflow
from opwire._ops.lengths import evaluate, shape_from
from opwire._ops.reductions import JOINS, can_overflow
from opwire._ops.registry import define
from opwire._ops.tiles import TILE, tiles
from opwire._tensors.dtypes import SCALARS
from opwire._tensors.spec import Array, Shape, TensorSpec


def _broadcast_rule(op: ir.Broadcast, x: TensorSpec, *likes: TensorSpec) -> TensorSpec:
    result = TensorSpec(shape_from(op.shape, likes), x.dtype)
    spreads("x", x, result.shape)
    return result


@define(ir.Broadcast, rule=_broadcast_rule, strided=True, keeps_float16=True)
def _broadcast(op: ir.Broadcast, x: Array, *likes: Array, out: Array) -> None:
    out[...] = x


def _slice_rule(op: ir.StridedSlice, x: TensorSpec, *likes: TensorSpec) -> TensorSpec:
    one_each(op, len(x.shape), "starts", "steps", "shape")
    attribute(0 not in op.steps, "steps", op.steps, "no zeros")
    shape = shape_from(op.shape, likes)
    for axis, (length, count) in enumerate(zip(x.shape, shape, strict=True)):
        first = evaluate(op.starts[axis], likes)
        last = first + (count - 1) * op.steps[axis]
        exist = all(at_least(n, 0) and at_least(length, n + 1) for n in (first, last))
        wanted = f"an axis {axis} that has the positions {first} to {last}"
        require(exist or count == 0 or type(count) is not int, "x", x, wanted)
    return TensorSpec(shape, x.dtype)


def sliced(
    op: ir.StridedSlice, x: Array, likes: Sequence[Array], shape: Shape
) -> Array:
    """The result, as a view of x."""
    starts = (evaluate(start, likes) for start in op.starts)
    onward: Any = ..., *map(slice, starts, [None] * x.ndim, op.steps)
    within: Any = ..., *map(slice, shape)
    part: Array = x[onward][within]
    return part


@define(ir.StridedSlice, rule=_slice_rule, strided=True, keeps_float16=True)
def _slice(op: ir.StridedSlice, x: Array, *likes: Array, out: Array) -> None:
    out[...] = sliced(op, x, likes, out.shape)


def _check_range(positions: Array, length: int) -> None:
    for extreme in (positions.min(), positions.max()) if positions.size else ():
        if not -length <= extreme < length:
            raise InvalidInput(f"index {extreme} is not in an axis of length {length}")


def _gather_rule(op: ir.Gather, x: TensorSpec, positions: TensorSpec) -> TensorSpec:
    indices("indices", positions)
    axis = axis_of(x, op.axis)
    shape = *x.shape[:axis], *positions.shape, *x.shape[axis + 1 :]
    return TensorSpec(shape, x.dtype)


@define(
    ir.Gather,
    rule=_gather_rule,
    scratch=lambda op, x, positions, out: 8 * positions.size,  # np.take's own copy
    keeps_float16=True,
)
def _gather(op: ir.Gather, x: Array, positions: Array, *, out: Array) -> None:
    _check_range(positions, x.shape[op.axis])
    x.take(positions, op.axis, out, "wrap")  # "raise" would buffer `out`


def _pick(x: Array, positions: Sequence[Array], out: Array) -> None:
    """`out[...] = x[positions]`, with an array for each axis."""
    spread = [np.broadcast_to(each, out.shape) for each in positions]
    for tile in tiles(out.shape):
        out[tile] = x[*[each[tile] for each in spread]]


def _pick_scratch(op: object, *operands: TensorSpec, out: TensorSpec) -> int:
    """The positions along each axis, NumPy's buffer for each, and a tile."""
    return 8 * (sum(out.shape) + (len(out.shape) + 1) * min(out.size, TILE))


def _elements_rule(
    op: ir.GatherElements, x: TensorSpec, positions: TensorSpec
) -> TensorSpec:
    indices("indices", positions)
    axis = axis_of(x, op.axis)
    valid = len(positions.shape) == len(x.shape) and all(
        at_least(length, positions.shape[other]) or other == axis
        for other, length in enumerate(x.shape)
    )
    require(valid, "indices", positions, f"a shape within {x}, but for axis {axis}")
    return TensorSpec(positions.shape, x.dtype)


@define(
    ir.GatherElements,
    rule=_elements_rule,
    scratch=_pick_scratch,
    strided=True,
    keeps_float16=True,
)
def _elements(op: ir.GatherElements, x: Array, positions: Array, *, out: Array) -> None:
    _check_range(positions, x.shape[op.axis])
    grid: list[Array] = list(np.indices(out.shape, sparse=True))
    grid[op.axis] = positions
    _pick(x, grid, out)


def _picked_shape(x: TensorSpec, positions: TensorSpec, batch_axes: int) -> Shape:
    indices("indices", positions)
    *lead, depth = positions.shape or (None,)
    valid = type(depth) is int and batch_axes + depth <= len(x.shape)
    valid &= len(lead) >= batch_axes and (*lead[:batch_axes],) == x.shape[:batch_axes]
    wanted = f"the first {batch_axes} axes of {x}, and rows that index its next ones"
    require(valid, "indices", positions, wanted)
    return *lead, *x.shape[batch_axes + positions.shape[-1] :]


def _as_rows(x: Array, positions: Array, batch_axes: int) -> tuple[Array, Array]:
    """x as a matrix of what one row of `positions` picks, and the rows picked."""
    count, end = math.prod(positions.shape[:-1]), batch_axes + positions.shape[-1]
    rows = np.arange(count)
    rows //= max(1, math.prod(positions.shape[batch_axes:-1]))
    columns = positions.reshape(count, end - batch_axes).T
    for column, length in zip(columns, x.shape[batch_axes:], strict=False):
        _check_range(column, length)
        rows *= length
        rows += np.mod(column, length, dtype=np.int64)
    return x.reshape(math.prod(x.shape[:end]), -1), rows


def _rows_scratch(positions: TensorSpec) -> int:
    return 16 * int(math.prod(positions.shape[:-1]))


@define(
    ir.GatherNd,
    rule=lambda op, x, at: TensorSpec(_picked_shape(x, at, op.batch_axes), x.dtype),
    scratch=lambda op, x, positions, out: _rows_scratch(positions),
    keeps_float16=True,
)
def _gather_nd(op: ir.GatherNd, x: Array, positions: Array, *, out: Array) -> None:
    matrix, rows = _as_rows(x, positions, op.batch_axes)
    matrix.take(rows, 0, out.reshape(len(rows), -1), "wrap")


def _scatter_rule(
    op: ir.ScatterNd, x: TensorSpec, positions: TensorSpec, updates: TensorSpec
) -> TensorSpec:
    attribute(op.function is not ir.Reduction.Mean, "function", "Mean", "another")
    allowed = SCALARS if op.function is None else JOINS[op.function][1]
    one_of(allowed, same_dtype(x, updates))
    shaped("updates", updates, _picked_shape(x, positions, 0))
    return x


def _scatter_scratch(
    op: ir.ScatterNd, x: TensorSpec, positions: TensorSpec, *_: object, out: object
) -> int:
    return _rows_scratch(positions) + 8 * int(x.size) * can_overflow(
        op.function, x.dtype
    )


@define(ir.ScatterNd, rule=_scatter_rule, scratch=_scatter_scratch)
def _scatter(
    op: ir.ScatterNd, x: Array, positions: Array, updates: Array, *, out: Array
) -> None:
    out[...] = x
    matrix, rows = _as_rows(out, positions, 0)
    updates = updates.reshape(len(rows), matrix.shape[1])
    if op.function is None:
        matrix[rows] = updates
        return
    ufunc = JOINS[op.function][0]
    ufunc.at(matrix, rows, updates)
    if can_overflow(op.function, x.dtype.name):
        estimate = x.astype(np.float64).reshape(matrix.shape)
        ufunc.at(estimate, rows, updates)
        check_overflow(matrix, estimate)


def _pad_rule(op: ir.PadAxes, x: TensorSpec, *value: TensorSpec) -> TensorSpec:
    one_each(op, len(x.shape), "before", "after")
    dtype = one_of(SCALARS, same_dtype(x, *value))
    for each in value:
        shaped("value", each, ())
    shape = [sum(parts) for parts in zip(op.before, x.shape, op.after, strict=True)]
    has_sources = op.mode is ir.PadMode.Constant or 0 not in x.shape or 0 in shape
    require(has_sources, "x", x, "elements to repeat")
    return TensorSpec(shape, dtype)


def _pad_scratch(op: ir.PadAxes, *operands: TensorSpec, out: TensorSpec) -> int:
    if op.mode is ir.PadMode.Constant:
        return 0
    return _pick_scratch(op, out=out) + 8 * int(max(out.shape, default=0))


def unpadded(op: ir.PadAxes, out: Array) -> Array:
    """A view of where x goes."""
    ends = zip(op.before, op.after, strict=True)
    return out[..., *[slice(before, -after or None) for before, after in ends]]


@define(
    ir.PadAxes, rule=_pad_rule, scratch=_pad_scratch, strided=True, keeps_float16=True
)
def _pad(op: ir.PadAxes, x: Array, value: Array | int = 0, *, out: Array) -> None:
    if op.mode is ir.PadMode.Constant:
        out[...] = value
        unpadded(op, out)[...] = x
        return
    sources = [
        np.pad(np.arange(length), ends, op.mode.name.lower())  # type: ignore[call-overload]
        for length, *ends in zip(x.shape, op.before, op.after, strict=True)
    ]
    _pick(x, np.ix_(*sources), out)
