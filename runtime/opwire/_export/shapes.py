"""Exporters of the ops that rearrange and index elements, and of lengths."""

from collections.abc import Sequence
from typing import Any, assert_never

import numpy as np

import opwire_graph as ir
from opwire._export.arithmetic import widened
from opwire._export.writer import Writer, exports
from opwire._ops import lengths
from opwire._ops.checks import with_length
from opwire._ops.shapes import axis_order
from opwire._program.value import Value
from opwire._tensors.spec import TensorSpec
from opwire._tensors.symbolic import least

_BEFORE_THE_START = -(1 << 63)  # as the end of a slice that runs backwards
_LENGTH = TensorSpec((1,), "int64")
_SCATTERS = {"Sum": "add", "Prod": "mul", "Max": "max", "Min": "min"}


@exports(ir.Concat, ir.Gather, ir.GatherElements)
def _along_axis(
    b: Writer, op: ir.Concat | ir.Gather | ir.GatherElements, *operands: Value
) -> Any:
    return b.onnx(type(op).__name__, *operands, axis=op.axis)


@exports(ir.GatherNd)
def _gather_nd(b: Writer, op: ir.GatherNd, x: Value, at: Value) -> Any:
    return b.onnx("GatherND", x, at.astype("int64"), batch_dims=op.batch_axes)


@exports(ir.Reshape, ir.ReshapeLike)
def _reshape(b: Writer, op: ir.Op, x: Value, *likes: Value) -> Value:
    return b.view(x, b.results[0].shape)


@exports(ir.Transpose, ir.Permute)
def _transpose(b: Writer, op: ir.Transpose | ir.Permute, x: Value) -> Any:
    """Transpose x, merging two in a row and folding that of an initializer."""
    order = list(axis_order(op))
    earlier, operands = b.sources.get(x, (None, []))
    if order == sorted(order):
        return x
    if isinstance(earlier, ir.Transpose | ir.Permute) and operands[0] is not x:
        return operands[0].transpose([axis_order(earlier)[axis] for axis in order])
    if read := b.arrays.get(x.name):
        if (key := (x, *order)) not in b.shared:
            name = b._fresh(f"{x.name}.T")
            b.shared[key] = b.initializer(
                name, b.results[0], lambda: read().transpose(order)
            )
        return b.shared[key]
    return b.onnx("Transpose", x, perm=order)


@exports(ir.Split, ir.Chunk)
def _split(b: Writer, op: ir.Split | ir.Chunk, x: Value) -> Any:
    sizes = b.vector([spec.shape[op.axis] for spec in b.results])
    return b.onnx("Split", x, sizes, axis=op.axis)


@exports(ir.Broadcast)
def _broadcast(b: Writer, op: ir.Broadcast, x: Value, *likes: Value) -> Any:
    return b.onnx("Expand", x, b.vector(b.results[0].shape))


@exports(ir.Iota)
def _iota(b: Writer, op: ir.Iota, *likes: Value) -> Value:
    return b.arange(*b.results[0].shape)


@exports(ir.StridedSlice)
def _slice(b: Writer, op: ir.StridedSlice, x: Value, *likes: Value) -> Value:
    """Export a slice. A reversal takes two, as a negative end counts from the back."""
    shape, starts = b.results[0].shape, [_dim(n, likes) for n in op.starts]
    forward = []
    for axis, (start, step, count) in enumerate(
        zip(starts, op.steps, shape, strict=True)
    ):
        if step < 0 and start != x.shape[axis] - 1 and least(start, 0) < 0:
            # An empty reversal may start at -1, which Slice takes for the last element.
            x = b.gather(x, b.arange(count) * step + b.scalar(start), axis)
            continue
        if step < 0:
            spec = TensorSpec(
                with_length(x.shape, axis, start // -step + 1 if count != 0 else 0),
                x.dtype,
            )
            stop = _BEFORE_THE_START if count != 0 else start
            x = _sliced(b, x, [(start, stop, axis, step)], spec)
            start, step = 0, 1
        if (start, step, count) != (0, 1, x.shape[axis]):
            forward.append((start, start + count * step, axis, step))
    return _sliced(b, x, forward, b.results[0]) if forward else x


def _sliced(
    b: Writer, x: Value, cuts: list[tuple[Any, ...]], spec: TensorSpec
) -> Value:
    """Slice x. Each cut is a start, an end, an axis and a step."""
    result: Value = b.onnx(
        "Slice", x, *map(b.vector, zip(*cuts, strict=True)), spec=spec
    )
    return result


@exports(ir.ScatterNd)
@widened
def _scatter(b: Writer, op: ir.ScatterNd, x: Value, at: Value, updates: Value) -> Any:
    reduction = "none" if op.function is None else _SCATTERS[op.function.name]
    return b.onnx("ScatterND", x, at.astype("int64"), updates, reduction=reduction)


@exports(ir.PadAxes)
def _pad(b: Writer, op: ir.PadAxes, x: Value, *value: Value) -> Any:
    mode = op.mode.name.lower()
    if mode == "constant":
        return b.onnx("Pad", x, b.vector(op.before + op.after), *value)
    ends = list(zip(op.before, op.after, strict=True))
    for axis, (before, after) in enumerate(ends):
        # onnxruntime does not go round an axis more than once.
        if mode != "edge" and least(x.shape[axis], 1) <= max(before, after) > 0:
            length, ends[axis] = b.scalar(x.shape[axis]), (0, 0)
            at = b.arange(before + x.shape[axis] + after) - before
            period = length if mode == "wrap" else b.maximum(2 * length - 2, 1)
            at %= period
            x = b.gather(x, b.where(at < length, at, period - at), axis)
    if not (widths := np.array(ends, "int64").T.ravel()).any():
        return x
    return b.onnx("Pad", x, widths, mode=mode)


@exports(ir.Lengths)
def _lengths(b: Writer, op: ir.Lengths, *likes: Value) -> Value:
    dims = [_dim(length, likes) for length in op.values]
    if all(type(n) is int for n in dims):
        return b.array(dims, "int64")
    parts = [_length(b, length, likes) for length in op.values]
    return parts[0] if len(parts) == 1 else b.concat(*parts)


def _dim(length: ir.Length, likes: Sequence[Value]) -> Any:
    return lengths.evaluate(length, [like.spec for like in likes])


def _length(b: Writer, length: ir.Length, likes: Sequence[Value]) -> Value:
    """A length as a vector of one int64."""
    if type(dim := _dim(length, likes)) is int:
        return b.array([dim], "int64")
    if (key := ("length", dim)) not in b.shared:
        b.shared[key] = _symbolic_length(b, length, likes)
    return b.shared[key]


def _symbolic_length(b: Writer, length: ir.Length, likes: Sequence[Value]) -> Any:
    match length:
        case ir.FixedLength(value):
            return b.array([value], "int64")
        case ir.AxisLength(like, axis):
            # It is worked out from the inputs, as a branch may skip any other value.
            dim = _dim(length, likes)
            if dim not in dim.symbols:
                return b.vector([dim])
            x, axis = b._find_axis(dim) or (likes[like], axis)
            return b.onnx("Shape", x, start=axis, end=axis + 1, spec=_LENGTH)
        case ir.FlooredLength(value):
            return b.floor(_real(b, value, likes)).astype("int64")
        case ir.DerivedLength(function, left, right):
            x, y = (_length(b, side, likes) for side in (left, right))
            if function is not ir.LengthFunction.FloorDiv:
                return b.onnx(function.name, x, y, spec=_LENGTH)
            if min(least(_dim(n, likes), 0) for n in (left, right)) < 0:
                return x // y
            return b.onnx("Div", x, y, spec=_LENGTH)
    assert_never(length)


def _real(b: Writer, real: ir.Real, likes: Sequence[Value]) -> Value:
    if isinstance(real, ir.FixedReal):
        return b.array([real.value], "float64")
    if isinstance(real, ir.LengthReal):
        return _length(b, real.value, likes).astype("float64")
    dtype = "float32" if real.single else "float64"
    x, y = (_real(b, side, likes).astype(dtype) for side in (real.a, real.b))
    result: Value = b.onnx(real.function.name, x, y, spec=x.spec)
    return result
