"""Ops that join or rank the elements along axes."""

import math
from functools import partial

import numpy as np

import opwire_graph as ir
from opwire._ops.checks import (
    at_least,
    attribute,
    axis_of,
    one_of,
    require,
    with_length,
)
from opwire._ops.elementwise import check_overflow
from opwire._ops.registry import define
from opwire._ops.tiles import tile_size, tiles
from opwire._tensors.dtypes import DTYPES, INTEGERS, SCALARS, WIDE_FLOATS, WIDE_SCALARS
from opwire._tensors.spec import Array, TensorSpec

# Each reduction's ufunc, and the dtypes that it takes.
JOINS: dict[ir.Reduction, tuple[np.ufunc, tuple[str, ...]]] = {
    ir.Reduction.Sum: (np.add, WIDE_FLOATS + INTEGERS),
    ir.Reduction.Prod: (np.multiply, WIDE_FLOATS + INTEGERS),
    ir.Reduction.Max: (np.maximum, WIDE_SCALARS),
    ir.Reduction.Min: (np.minimum, WIDE_SCALARS),
    ir.Reduction.Mean: (np.add, WIDE_FLOATS),
}


def can_overflow(function: ir.Reduction | None, dtype: str) -> bool:
    return dtype in INTEGERS and function in (ir.Reduction.Sum, ir.Reduction.Prod)


def _reduce_rule(op: ir.Reduce, x: TensorSpec) -> TensorSpec:
    axes = {axis_of(x, axis) for axis in op.axes}
    attribute(len(axes) == len(op.axes), "axes", op.axes, "each axis once at most")
    lengths = [
        1 if axis in axes else length
        for axis, length in enumerate(x.shape)
        if op.keepdims or axis not in axes
    ]
    return TensorSpec(lengths, one_of(JOINS[op.function][1], x.dtype))


def _identity(ufunc: np.ufunc, dtype: np.dtype[np.generic]) -> float:
    """The result of joining nothing."""
    if ufunc.identity is not None:
        return int(ufunc.identity)
    low, high = (-math.inf, math.inf) if dtype.kind == "f" else (0, 1)
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype.name).min, np.iinfo(dtype.name).max
    return low if ufunc is np.maximum else high


def _needs_doubles(function: ir.Reduction) -> bool:
    """Whether floats would drift, or integers wrap, without a float64 beside them."""
    return JOINS[function][0] in (np.add, np.multiply)


@define(
    ir.Reduce,
    rule=_reduce_rule,
    scratch=lambda op, x, out: 8 * out.size * _needs_doubles(op.function),
    strided=True,
)
def _reduce(op: ir.Reduce, x: Array, *, out: Array) -> None:
    ufunc = JOINS[op.function][0]
    initial = _identity(ufunc, x.dtype)
    join = partial(ufunc.reduce, x, op.axes, keepdims=op.keepdims, initial=initial)
    if not _needs_doubles(op.function):
        join(x.dtype, out=out)
    elif x.dtype.kind == "f":
        count = x.size // out.size if op.function is ir.Reduction.Mean else 1
        np.divide(join(np.float64), count, out=out)
    else:
        join(x.dtype, out=out)
        check_overflow(out, np.asarray(join(np.float64)))


def _cumsum_rule(op: ir.Cumsum, x: TensorSpec) -> TensorSpec:
    one_of(WIDE_FLOATS + INTEGERS, x.dtype)
    axis_of(x, op.axis)
    return x


@define(
    ir.Cumsum,
    rule=_cumsum_rule,
    scratch=lambda op, x, out: 8 * x.size,
    strided=True,
)
def _cumsum(op: ir.Cumsum, x: Array, *, out: Array) -> None:
    doubles = x.astype(np.float64)
    np.add.accumulate(doubles, op.axis, out=doubles)
    if x.dtype.kind == "f":
        out[...] = doubles
    else:
        np.add.accumulate(x, op.axis, x.dtype, out)
        check_overflow(out, doubles)


WHOLE_AXIS = 2**32 - 1  # as the k of TopValues


def _top_rule(op: ir.TopValues, x: TensorSpec) -> tuple[TensorSpec, TensorSpec]:
    length = x.shape[axis_of(x, op.axis)]
    shape = x.shape
    if op.k != WHOLE_AXIS:
        require(at_least(length, op.k), "x", x, f"an axis {op.axis} of {op.k} or more")
        shape = with_length(shape, op.axis, op.k)
    return TensorSpec(shape, one_of(SCALARS, x.dtype)), TensorSpec(shape, "int64")


def _top_scratch(op: ir.TopValues, x: TensorSpec, *, out: object) -> int:
    """A tile's keys, their order and the merge's buffer; then the chosen ones."""
    length, itemsize = x.shape[op.axis], DTYPES[x.dtype].itemsize
    rows = tile_size((x.size // length, length), whole=1) // length
    return rows * max(length * (itemsize + 12), min(op.k, length) * (itemsize + 8))


@define(ir.TopValues, rule=_top_rule, scratch=_top_scratch, keeps_float16=True)
def _top(op: ir.TopValues, x: Array, *, out: tuple[Array, Array]) -> None:
    x, values, indices = (np.moveaxis(each, op.axis, -1) for each in (x, *out))
    for tile in tiles(x.shape, whole=1):
        # A sort puts NaN last, as the largest. Ties must keep their order, so the
        # largest come from the end of the reversed row's sort.
        keys = x[tile][..., :: -1 if op.largest else 1].copy()
        order = keys.argsort(stable=True)
        del keys
        if op.largest:
            np.subtract(
                x.shape[-1] - 1, order[..., ::-1][..., : op.k], out=indices[tile]
            )
        else:
            indices[tile] = order[..., : op.k]
        del order
        values[tile] = np.take_along_axis(x[tile], indices[tile], -1)
