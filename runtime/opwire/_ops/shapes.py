"""Ops that rearrange elements and compute nothing."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

import opwire_graph as ir
from opwire._base.errors import ShapeMismatch
from opwire._ops.checks import (
    attribute,
    axis_of,
    divides,
    mismatch,
    positive,
    require,
    same_dtype,
    shaped,
    with_length,
)
from opwire._ops.registry import define, define_view
from opwire._tensors.spec import Array, TensorSpec, shape_text
from opwire._tensors.symbolic import Dim

REST = -1  # in a shape: the length that keeps the number of elements
BORROWED = -2  # in ReshapeLike's: the length of an axis of another operand

_MOST_CHUNKS = 1 << 16  # an empty axis divides into any number


def reshaped(x: TensorSpec, shape: Sequence[Dim], *, proven: bool) -> TensorSpec:
    """The spec after a reshape. Unless `proven`, symbolic sizes are checked later."""
    valid = shape.count(REST) <= 1 and all(
        type(length) is not int or length >= REST for length in shape
    )
    attribute(valid, "shape", shape_text(shape), "lengths, and at most one -1")
    known = math.prod(length for length in shape if length != REST)
    rest = x.size // known if REST in shape and known != 0 else 1
    excess = known * rest - x.size
    if (excess != 0 and (proven or type(excess) is int)) or (
        REST in shape and known == 0
    ):
        certainly = ", whatever the symbols are" * bool(x.symbols)
        wanted = f"as many elements as the shape {shape_text(shape)} holds{certainly}"
        raise mismatch("x", x, wanted)
    return TensorSpec([rest if length == REST else length for length in shape], x.dtype)


def _reshape_rule(
    op: ir.Reshape | ir.ReshapeLike, x: TensorSpec, *likes: TensorSpec
) -> TensorSpec:
    if isinstance(op, ir.Reshape):
        return reshaped(x, op.shape, proven=False)
    wanted = f"for each of the {len(likes)} likes"
    attribute(len(op.axes) == len(likes), "axes", op.axes, f"one {wanted}")
    attribute(op.shape.count(BORROWED) == len(likes), "shape", op.shape, f"-2 {wanted}")
    lengths = (s.shape[axis_of(s, a)] for s, a in zip(likes, op.axes, strict=True))
    shape = [next(lengths) if n == BORROWED else n for n in op.shape]
    return reshaped(x, shape, proven=False)


@define(
    ir.Reshape, ir.ReshapeLike, rule=_reshape_rule, strided=True, keeps_float16=True
)
def _reshape(op: ir.Op, x: Array, *likes: Array, out: Array) -> None:
    """Copy transposed data. The planner makes any other reshape a view."""
    out.reshape(x.shape)[...] = x


def axis_order(op: ir.Transpose | ir.Permute) -> tuple[int, ...]:
    return op.perm if isinstance(op, ir.Transpose) else op.dims


def _transpose_rule(op: ir.Transpose | ir.Permute, x: TensorSpec) -> TensorSpec:
    order, axes = list(axis_order(op)), list(range(len(x.shape)))
    if sorted(order) != axes:
        raise ShapeMismatch(
            f"the axes are {order}, expected a permutation of {axes}, as x is {x}",
            expected=axes,
            actual=order,
        )
    return TensorSpec([x.shape[axis] for axis in order], x.dtype)


define_view(ir.Transpose, ir.Permute, rule=_transpose_rule)


def _concat_rule(op: ir.Concat, *parts: TensorSpec) -> TensorSpec:
    lengths = [part.shape[axis_of(part, op.axis)] for part in parts]
    shape = parts[0].shape
    for index, (part, length) in enumerate(zip(parts, lengths, strict=True)):
        shaped(f"operand {index}", part, with_length(shape, op.axis, length))
    return TensorSpec(with_length(shape, op.axis, sum(lengths)), same_dtype(*parts))


@define(ir.Concat, rule=_concat_rule, strided=True, keeps_float16=True)
def _concat(op: ir.Concat, *parts: Array, out: Array) -> None:
    np.concatenate(parts, op.axis, out=out)


def _split_rule(op: ir.Split | ir.Chunk, x: TensorSpec) -> tuple[TensorSpec, ...]:
    length = x.shape[axis_of(x, op.axis)]
    if isinstance(op, ir.Split):
        attribute(bool(op.sizes), "sizes", "empty", "one size or more")
        wanted = f"an axis {op.axis} of {sum(op.sizes)}, the sum of the sizes"
        require(length == sum(op.sizes), "x", x, wanted)
        sizes = op.sizes
    else:
        positive(op, "chunks")
        attribute(
            op.chunks <= _MOST_CHUNKS, "chunks", op.chunks, f"{_MOST_CHUNKS} at most"
        )
        wanted = f"an axis {op.axis} that makes {op.chunks} equal parts"
        require(divides(op.chunks, length), "x", x, wanted)
        sizes = (length // op.chunks,) * op.chunks
    return tuple(TensorSpec(with_length(x.shape, op.axis, n), x.dtype) for n in sizes)


@define(ir.Split, ir.Chunk, rule=_split_rule, strided=True, keeps_float16=True)
def _split(op: ir.Split | ir.Chunk, x: Array, *, out: Array | Sequence[Array]) -> None:
    parts = [out] if isinstance(out, np.ndarray) else out
    ends = accumulate(part.shape[op.axis] for part in parts)
    for part, end in zip(parts, ends, strict=True):
        part[...] = x[
            (slice(None),) * op.axis + (slice(end - part.shape[op.axis], end),)
        ]
