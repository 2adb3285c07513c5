"""Pooling: the maximum or the mean of each window."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import opwire_graph as ir
from opwire._ops.checks import floats, one_each, positive, with_length
from opwire._ops.registry import define
from opwire._ops.tiles import tile_size, tiles
from opwire._ops.windows import Axis, positions
from opwire._tensors.spec import Array, Shape, TensorSpec

_SHORT_SUM = 256  # terms


def general_pool(op: ir.Pool | ir.PoolNd) -> ir.PoolNd:
    if isinstance(op, ir.PoolNd):
        return op
    sides = op.padding, op.padding
    return ir.PoolNd(op.mode, op.kernel, op.stride, *sides, (1, 1), False, True)


def pool_axes(op: ir.PoolNd) -> list[Axis]:
    """A pool's axes. `ceil` pads them to fit a last window that starts inside x."""
    axes = list(map(Axis, op.kernel, op.stride, op.before, op.after, op.dilation))
    if not op.ceil:
        return axes
    return [a._replace(after=min(a.after + a.stride, a.span) - 1) for a in axes]


def _rule(op: ir.Pool | ir.PoolNd, x: TensorSpec) -> TensorSpec:
    op = general_pool(op)
    one_each(op, len(op.kernel) or 1, "kernel", "stride", "before", "after", "dilation")
    positive(op, "kernel", "stride", "dilation")
    return TensorSpec((*x.shape[:2], *positions(x, pool_axes(op))), floats(x))


def _padded_shape(axes: Sequence[Axis], x: Shape) -> Shape:
    return *x[: -len(axes)], *map(Axis.padded, axes, x[-len(axes) :])


def _joined_dtype(mode: ir.PoolMode, axes: Sequence[Axis]) -> np.dtype[Any]:
    """A long window's sum would drift in float32."""
    is_long = any(axis.kernel > _SHORT_SUM for axis in axes)
    return np.dtype(np.float64 if is_long and mode is ir.PoolMode.Avg else np.float32)


def _scratch(op: ir.Pool | ir.PoolNd, x: TensorSpec, *, out: TensorSpec) -> int:
    axes = pool_axes(general_pool(op))
    shape = _padded_shape(axes, x.shape)
    padded = tile_size(shape, whole=len(axes))
    held = padded + padded // shape[2] * out.shape[2]
    return _joined_dtype(op.mode, axes).itemsize * held + 32 * max(out.shape[2:])


@define(ir.Pool, ir.PoolNd, rule=_rule, scratch=_scratch, strided=True)
def _pool(op: ir.Pool | ir.PoolNd, x: Array, *, out: Array) -> None:
    op = general_pool(op)
    axes = pool_axes(op)
    for tile in tiles(_padded_shape(axes, x.shape), whole=len(axes)):
        out[tile] = _joined(op.mode, axes, x[tile])
    if op.mode is ir.PoolMode.Avg:
        for index, length in enumerate(x.shape[2:]):
            counts = _counts(op, index, length).astype(out.dtype)
            out /= counts.reshape(-1, *[1] * (len(axes) - 1 - index))


def _joined(mode: ir.PoolMode, axes: Sequence[Axis], x: Array) -> Array:
    """One axis after another, which takes the fewest passes."""
    join, nothing = (np.add, 0) if mode is ir.PoolMode.Avg else (np.maximum, -math.inf)
    dtype = _joined_dtype(mode, axes)
    source = np.full(_padded_shape(axes, x.shape), nothing, dtype)
    source[..., *[slice(a.before, -a.after or None) for a in axes]] = x
    for index, axis in enumerate(axes, -len(axes)):
        count, rest = axis.positions(x.shape[index]), [slice(None)] * (-1 - index)
        joined = np.full(with_length(source.shape, index, count), nothing, dtype)
        for first in range(0, axis.span, axis.dilation):
            taps = slice(first, first + (count - 1) * axis.stride + 1, axis.stride)
            key: Any = ..., taps, *rest
            join(joined, source[key], out=joined)
        source = joined
    return source


def counted_range(op: ir.PoolNd, index: int, length: int) -> tuple[int, int]:
    """The positions along one axis of x that count in the divisor of a mean."""
    if op.counts_padding:
        return -op.before[index], length + op.after[index]
    return 0, length


def _counts(op: ir.PoolNd, index: int, length: int) -> Array:
    axis, (low, high) = pool_axes(op)[index], counted_range(op, index, length)
    starts = np.arange(axis.positions(length)) * axis.stride - axis.before
    first, end = (
        np.clip(-((starts - limit) // axis.dilation), 0, axis.kernel)
        for limit in (low, high)
    )
    counts: Array = end - first
    return counts
