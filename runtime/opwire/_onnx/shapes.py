"""Convert ONNX's ops that make, rearrange and index tensors."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, cast

import numpy as np

import opwire_graph as ir
from opwire._base.errors import InvalidGraph, Unsupported
from opwire._onnx.arithmetic import widened
from opwire._onnx.graph import Graph
from opwire._onnx.matching import matched
from opwire._onnx.registry import CONVERTERS, converts
from opwire._onnx.slicing import part
from opwire._ops.checks import broadcast, with_length
from opwire._program.shaping import Run
from opwire._program.value import Value
from opwire._tensors.dtypes import FLOATS
from opwire._tensors.spec import Array, as_shape
from opwire._tensors.symbolic import Dim, Real, is_equal, maximum

_SCATTERS = {"none": None, "add": "Sum", "mul": "Prod", "max": "Max", "min": "Min"}

CONVERTERS.update(
    Identity=lambda b, x: x,
    Shape=lambda b, x, start=0, end=None: b.shape_of(x.shape[start:end]),
    Size=lambda b, x: b.shape_of([x.spec.size]).reshape(()),
    Transpose=lambda b, x, perm=None: b.transpose(x, perm),
    Concat=lambda b, *x, axis: b.concat(*x, axis=axis) if len(x) > 1 else x[0],
    GatherElements=lambda b, x, indices, axis=0: b.gather_elements(x, indices, axis),
    GatherND=lambda b, x, indices, batch_dims=0: b.gather_nd(x, indices, batch_dims),
)


@converts("Constant")
def _constant(
    b: Graph,
    value: Array | None = None,
    value_float: Any = None,
    value_floats: Any = None,
    value_int: Any = None,
    value_ints: Any = None,
) -> Value:
    forms = [(value, None), (value_float, "float32"), (value_floats, "float32")]
    forms += [(value_int, "int64"), (value_ints, "int64")]
    [form] = (form for form in forms if form[0] is not None)
    return b.stored(np.asarray(form[0], form[1]))


@converts("ConstantOfShape")
def _constant_of_shape(b: Graph, shape: Value, value: Array | None = None) -> Value:
    number = b.array(np.float32(0) if value is None else value.reshape(()))
    return b.broadcast_to(number, b.dims(shape, "a shape"))


@converts("Range")
def _range(
    b: Graph, start: Value, limit: Value, delta: Value, stash_type: int = 1
) -> Value:
    [first], [end] = b.dims(start, "a start"), b.dims(limit, "a limit")
    [step] = b.numbers(delta, "a step")
    if all(map(_is_whole, (first, end, step))):
        step = int(step)
        first, end = (
            cast(Dim, n if isinstance(n, str) else int(n)) for n in (first, end)
        )
        count = ((end - first) * (1 if step > 0 else -1) + abs(step) - 1) // abs(step)
    else:
        [first], [end] = b.numbers(start, "a start"), b.numbers(limit, "a limit")
        count = math.ceil((end - first) / step)
    values = b.arange(maximum(count, 0)).astype(start.dtype)
    values = values if step == 1 else values * step
    return values if first == 0 else values + start.reshape(())


def _is_whole(n: Any) -> bool:
    return isinstance(n, str) or (not isinstance(n, Real) and n % 1 == 0)


@converts("Reshape")
def _reshape(b: Graph, x: Value, shape: Value, allowzero: int = 0) -> Value:
    lengths = enumerate(b.dims(shape, "a shape"))
    return b.reshape(x, [n if n != 0 or allowzero else x.shape[i] for i, n in lengths])


@converts("Flatten")
def _flatten(b: Graph, x: Value, axis: int = 1) -> Value:
    axis = axis if axis == x.ndim else b._axis(x, axis, "flatten")
    return b.reshape(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@converts("Squeeze")
def _squeeze(b: Graph, x: Value, axes: Any = None) -> Value:
    for length in x.shape if axes is None else ():
        if isinstance(length, str):
            if length.isidentifier():
                raise Unsupported("axes that the symbolic dimensions decide")
            b.equate(is_equal(length, 1), 0, "an axis must be longer than 1")
    ones = [axis for axis, length in enumerate(x.shape) if length == 1]
    given = ones if axes is None else b.numbers(axes, "axes")
    gone = {b._axis(x, axis, "squeeze") for axis in given}
    x = b.fitted(x, tuple(1 if axis in gone else n for axis, n in enumerate(x.shape)))
    return b.reshape(x, [n for axis, n in enumerate(x.shape) if axis not in gone])


@converts("Unsqueeze")
def _unsqueeze(b: Graph, x: Value, axes: Any) -> Value:
    axes, shape = b.numbers(axes, "axes"), list(x.shape)
    for axis in sorted(
        np.lib.array_utils.normalize_axis_tuple(axes, x.ndim + len(axes))
    ):
        shape.insert(axis, 1)
    return b.reshape(x, shape)


@converts("Split")
def _split(
    b: Graph, x: Value, split: Any = None, axis: int = 0, num_outputs: int = 0
) -> Sequence[Value]:
    axis, count = b._axis(x, axis, "split"), b.wanted
    length = x.shape[axis]
    if split is not None:
        sizes = b.dims(split, "sizes")
    elif num_outputs not in (0, count):
        raise InvalidGraph(f"num_outputs is {num_outputs}, with {count} outputs")
    elif not num_outputs:
        return b.chunk(x, axis, count)
    else:
        each = (length + count - 1) // count
        sizes = [*[each] * (count - 1), length - each * (count - 1)]
    if all(type(n) is int for n in (length, *sizes)):
        return b.split(x, axis, sizes)
    b.equate(length, sum(sizes), f"the sizes must fill axis {axis} of {x.spec}")
    starts = accumulate(sizes[:-1], initial=0)
    return [
        part(b, x, {axis: Run(n, 1, m)}) for n, m in zip(starts, sizes, strict=True)
    ]


@converts("Expand")
def _expand(b: Graph, x: Value, shape: Value) -> Value:
    target = as_shape(b.dims(shape, "a shape"))
    axes = range(-min(x.ndim, len(target)), 0)
    own, wanted = matched([x.shape, target], axes, broadcasts=True)
    for old, new in zip(target, wanted, strict=True):
        b.equate(old, new, f"{x.spec} must broadcast with the shape")
    x, target = b.fitted(x, own), broadcast(own, wanted)
    is_view = math.prod(target) == x.spec.size and 0 not in target
    return b.reshape(x, target) if is_view else b.broadcast_to(x, target)


@converts("Tile")
def _tile(b: Graph, x: Value, repeats: Value) -> Value:
    pairs = list(zip(b.dims(repeats, "repeats"), x.shape, strict=True))
    spaced = b.reshape(x, [n for length in x.shape for n in (1, length)])
    copies = b.broadcast_to(spaced, [n for pair in pairs for n in pair])
    return b.reshape(copies, [times * length for times, length in pairs])


@converts("Gather")
def _gather(b: Graph, x: Value, indices: Value, axis: int = 0) -> Value:
    axis, source = b._axis(x, axis, "gather"), b.source(x)
    if source and isinstance(source.op, ir.DequantizeLinear):
        codes, scale, zero = source.operands
        if scale.ndim == 0 and b.fixed(codes) is not None:  # so a table stays 8 bits
            return b.dequantize_linear(b.gather(codes, indices, axis), scale, zero)
    index = b.fixed(indices)
    if index is not None and index.ndim == 0 and x.dtype == "float32":
        return x[*[slice(None)] * axis, index.item()]
    return b.gather(x, indices, axis)


@converts("OneHot")
def _one_hot(
    b: Graph, indices: Value, depth: Value, values: Value, axis: int = -1
) -> Value:
    [count] = b.dims(depth.astype("int64"), "a depth")
    at = _unsqueeze(b, indices.astype("int64"), [axis])
    if b.opset >= 11:
        at = b.where(at < 0, at + b.shape_of([count])[0], at)
    classes = b.arange(count).reshape(with_length((1,) * at.ndim, axis, count))
    return b.where(b.equal(at, classes), values[1], values[0])


@converts("ScatterElements", "Scatter")
def _scatter_elements(
    b: Graph,
    x: Value,
    indices: Value,
    updates: Value,
    axis: int = 0,
    reduction: str = "none",
) -> Value:
    ones, shape = (1,) * x.ndim, indices.shape
    grid = [b.arange(n).reshape(with_length(ones, i, n)) for i, n in enumerate(shape)]
    grid[b._axis(x, axis, "scatter")] = indices.astype("int64")
    rows = b.concat(*[b.broadcast_to(each, shape)[..., None] for each in grid], axis=-1)
    return _scatter(b, x, rows, updates, reduction)


@converts("ScatterND")
def _scatter(
    b: Graph, x: Value, indices: Value, updates: Value, reduction: str = "none"
) -> Value:
    if indices.ndim and type(depth := indices.shape[-1]) is int:
        updates = b.fitted(updates, (*indices.shape[:-1], *x.shape[depth:]))
    if reduction == "mean":
        wide = "float32" if x.dtype in FLOATS else "int64"
        ones = [b.broadcast_to(b.array(1, wide), each.shape) for each in (x, updates)]
        counts = _scatter(b, ones[0], indices, ones[1], "add")
        sums = _scatter(b, x.astype(wide), indices, updates.astype(wide), "add")
        return (sums / counts if x.dtype in FLOATS else sums // counts).astype(x.dtype)
    function = ir.Reduction[name] if (name := _SCATTERS[reduction]) else None
    result = b.scatter_nd(widened(x), indices, widened(updates), function)
    return result.astype(x.dtype)


@converts("Trilu")
def _trilu(b: Graph, x: Value, k: Value | None = None, upper: int = 1) -> Value:
    rows, columns = map(b.arange, x.shape[-2:])
    edge = rows[:, None] + k.reshape(()) if k else rows[:, None]
    return b.where(columns >= edge if upper else columns <= edge, x, 0)


@converts("DepthToSpace")
def _depth_to_space(b: Graph, x: Value, blocksize: int, mode: str = "DCR") -> Value:
    if mode == "DCR":
        batch, channels, *image = x.shape
        blocks = x.reshape(batch, blocksize**2, channels // blocksize**2, *image)
        x = b.swapaxes(blocks, 1, 2).reshape(x.shape)
    return b.pixel_shuffle(x, blocksize)


@converts("SpaceToDepth")
def _space_to_depth(b: Graph, x: Value, blocksize: int, mode: str = "DCR") -> Value:
    y = b.pixel_unshuffle(x, blocksize)
    if mode != "DCR":
        return y
    blocks = y.reshape(*x.shape[:2], blocksize**2, *y.shape[2:])
    return b.swapaxes(blocks, 1, 2).reshape(y.shape)
