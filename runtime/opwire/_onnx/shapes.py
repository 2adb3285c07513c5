"""Convert ONNX's ops that make, rearrange and index tensors."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, cast

import numpy as np

import opwire_graph as ir
from opwire._base.errors import InvalidGraph, Unsupported
from opwire._onnx.arithmetic import widened
from opwire._onnx.graph import Clamping, Graph
from opwire._onnx.registry import CONVERTERS, converts
from opwire._ops.checks import broadcast, require
from opwire._program.shaping import Run, run_of
from opwire._program.value import Value
from opwire._tensors.dtypes import FLOATS
from opwire._tensors.spec import Array, as_shape
from opwire._tensors.symbolic import Dim, least, minimum

_ENDLESS = 2**31 - 1  # exporters write this, or more, for "to the end"
_SCATTERS = {"none": None, "add": "Sum", "mul": "Prod", "max": "Max", "min": "Min"}

CONVERTERS.update(
    Identity=lambda b, x: x,
    Shape=lambda b, x, start=0, end=None: b.shape_of(x.shape[start:end]),
    Size=lambda b, x: b.shape_of([x.spec.size]).reshape(()),
    Transpose=lambda b, x, perm=None: b.transpose(x, perm),
    Concat=lambda b, *x, axis: b.concat(*x, axis=axis) if len(x) > 1 else x[0],
    Gather=lambda b, x, indices, axis=0: b.gather(x, indices, axis),
    GatherElements=lambda b, x, indices, axis=0: b.gather_elements(x, indices, axis),
    GatherND=lambda b, x, indices, batch_dims=0: b.gather_nd(x, indices, batch_dims),
)


def reshape(b: Graph, x: Value, shape: Sequence[Dim]) -> Value:
    return x if x.shape == tuple(shape) else b.reshape(x, shape)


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
    return b.array(form[0], form[1])  # type: ignore[arg-type]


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
    if all(isinstance(n, str) or n % 1 == 0 for n in (first, end, step)):
        step = int(step)
        first, end = (
            cast(Dim, n if isinstance(n, str) else int(n)) for n in (first, end)
        )
        count = ((end - first) * (1 if step > 0 else -1) + abs(step) - 1) // abs(step)
    else:
        [first], [end] = b.numbers(start, "a start"), b.numbers(limit, "a limit")
        count = math.ceil((end - first) / step)
    if type(count) is int or b.clamping is Clamping.ALL:
        count = -minimum(-count, 0)
    dtype = "float32" if start.dtype in FLOATS else start.dtype
    values = b.arange(count).astype(dtype)
    values = values if step == 1 else values * step
    values = values if first == 0 else values + start.reshape(()).astype(dtype)
    return values.astype(start.dtype)


@converts("Reshape")
def _reshape(b: Graph, x: Value, shape: Value, allowzero: int = 0) -> Value:
    lengths = enumerate(b.dims(shape, "a shape"))
    return reshape(b, x, [n if n != 0 or allowzero else x.shape[i] for i, n in lengths])


@converts("Flatten")
def _flatten(b: Graph, x: Value, axis: int = 1) -> Value:
    axis = axis if axis == x.ndim else b._axis(x, axis, "flatten")
    return reshape(b, x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@converts("Squeeze")
def _squeeze(b: Graph, x: Value, axes: Any = None) -> Value:
    if axes is None and x.spec.symbols:
        raise Unsupported("axes that the symbolic dimensions decide")
    ones = [axis for axis, length in enumerate(x.shape) if length == 1]
    given = ones if axes is None else b.numbers(axes, "axes")
    gone = {b._axis(x, axis, "squeeze") for axis in given}
    return reshape(b, x, [n for axis, n in enumerate(x.shape) if axis not in gone])


@converts("Unsqueeze")
def _unsqueeze(b: Graph, x: Value, axes: Any) -> Value:
    axes, shape = b.numbers(axes, "axes"), list(x.shape)
    for axis in sorted(
        np.lib.array_utils.normalize_axis_tuple(axes, x.ndim + len(axes))
    ):
        shape.insert(axis, 1)
    return reshape(b, x, shape)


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
    require(sum(sizes) == length, "x", x.spec, f"an axis {axis} of {sum(sizes)}")
    starts = accumulate(sizes[:-1], initial=0)
    return [
        part(b, x, {axis: Run(n, 1, m)}) for n, m in zip(starts, sizes, strict=True)
    ]


def part(b: Graph, x: Value, runs: dict[int, Run]) -> Value:
    return b._slice(x, [runs.get(i, Run(0, 1, n)) for i, n in enumerate(x.shape)])


@converts("Expand")
def _expand(b: Graph, x: Value, shape: Value) -> Value:
    target = broadcast(x.shape, as_shape(b.dims(shape, "a shape")))
    is_view = math.prod(target) == x.spec.size and 0 not in target
    return reshape(b, x, target) if is_view else b.broadcast_to(x, target)


@converts("Tile")
def _tile(b: Graph, x: Value, repeats: Value) -> Value:
    pairs = list(zip(b.dims(repeats, "repeats"), x.shape, strict=True))
    spaced = reshape(b, x, [n for length in x.shape for n in (1, length)])
    copies = b.broadcast_to(spaced, [n for pair in pairs for n in pair])
    return reshape(b, copies, [times * length for times, length in pairs])


@converts("Slice")
def _slice(
    b: Graph, x: Value, starts: Any, ends: Any, axes: Any = None, steps: Any = None
) -> Value:
    starts, ends = b.dims(starts, "bounds"), b.dims(ends, "bounds")
    axes = range(len(starts)) if axes is None else b.numbers(axes, "axes")
    steps = [1] * len(starts) if steps is None else b.numbers(steps, "steps")
    runs = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        axis = b._axis(x, axis, "slice")
        length, forward = x.shape[axis], step > 0
        if not forward and type(start) is int and start < -1:
            start = -minimum(
                -max(start, -(2**62)), length
            )  # where Python's slice would be empty
        if type(length) is not int:
            start = _in_reach(start, -_ENDLESS if forward else _ENDLESS)
            end = _in_reach(end, _ENDLESS if forward else -_ENDLESS)
        bounds = [n for n in (start, end) if n is not None]
        clamps = b.clamping is Clamping.ALL
        if b.clamping is Clamping.NUMBERS and all(type(n) is int for n in bounds):
            clamps = any(abs(n) > 1 for n in bounds)
        # A formula of unknown sign might count from either end, so a run checks it.
        clamps &= all(least(n, 0) >= 0 or least(-n, 1) > 0 for n in bounds)
        runs[axis] = run_of(slice(start, end, step), length, clamps=clamps)
    return part(b, x, runs)


def _in_reach(bound: Dim, default: int) -> Dim | None:
    """None for the bound that means the whole of a symbolic axis."""
    if type(bound) is int:
        bound = max(-_ENDLESS, min(bound, _ENDLESS))
    return None if bound == default else bound


@converts("ScatterND")
def _scatter(
    b: Graph, x: Value, indices: Value, updates: Value, reduction: str = "none"
) -> Value:
    if reduction == "mean":
        wide = "float32" if x.dtype in FLOATS else "int64"
        ones = [b.broadcast_to(b.array(1, wide), each.shape) for each in (x, updates)]
        counts = _scatter(b, ones[0], indices, ones[1], "add")
        sums = _scatter(b, x.astype(wide), indices, updates.astype(wide), "add")
        return (sums / counts if x.dtype in FLOATS else sums // counts).astype(x.dtype)
    function = ir.Reduction[name] if (name := _SCATTERS[reduction]) else None
    result = b.scatter_nd(widened(x), indices, widened(updates), function)
    return result.astype(x.dtype)


@converts("Pad")
def _pad(
    b: Graph,
    x: Value,
    pads: Any,
    value: Any = None,
    axes: Any = None,
    mode: str = "constant",
) -> Value:
    pads = b.numbers(pads, "pads")
    axes = range(x.ndim) if axes is None else b.numbers(axes, "axes")
    widths = np.zeros((x.ndim, 2), int)
    widths[[b._axis(x, n, "pad") for n in axes]] = np.reshape(pads, (2, len(axes))).T
    if isinstance(value, Value):
        number = b.fixed(value)
        value = None if number is not None and not number.any() else value.reshape(())
    elif value == 0:  # an attribute, before opset 11
        value = None
    cuts = np.maximum(-widths, 0).tolist()
    if widths.max(initial=0) == 0:
        return cropped(b, x, cuts)
    if mode == "constant":  # where a cut may reach into the other end's padding
        return cropped(b, b.pad(x, np.maximum(widths, 0), mode, value), cuts)
    return b.pad(cropped(b, x, cuts), np.maximum(widths, 0), mode)


def cropped(b: Graph, x: Value, widths: Sequence[Sequence[int]]) -> Value:
    """Less so many elements at the two ends of each of its last axes."""
    cuts = enumerate(widths, x.ndim - len(widths))
    return part(b, x, {i: Run(cut[0], 1, x.shape[i] - sum(cut)) for i, cut in cuts})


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
