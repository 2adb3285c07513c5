"""Convert ONNX's products, convolutions, pools and norms."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import opwire_graph as ir
from opwire._base.errors import Unsupported
from opwire._onnx.codes import codes_of, rescaled
from opwire._onnx.graph import Graph
from opwire._onnx.registry import CONVERTERS, converts
from opwire._onnx.slicing import cropped, padded
from opwire._ops.checks import with_length
from opwire._ops.windows import Axis
from opwire._program.value import Value
from opwire._tensors.dtypes import FLOATS
from opwire._tensors.symbolic import Dim, maximum

CONVERTERS.update(
    GlobalAveragePool=lambda b, x: x.mean(range(2 - x.ndim, 0), keepdims=True),
    GlobalMaxPool=lambda b, x: x.max(range(2 - x.ndim, 0), keepdims=True),
    LRN=lambda b, x, size, alpha=1e-4, beta=0.75, bias=1: b.local_response_norm(
        x, size, alpha, beta, bias
    ),
)


@converts("Gemm")
def _gemm(
    b: Graph,
    x: Value,
    w: Value,
    bias: Value | None = None,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    if x.dtype not in FLOATS and (alpha % 1 or beta % 1):
        raise Unsupported("integers and a fractional scale")
    x = b.swapaxes(x, -1, -2) if transA and x.ndim > 1 else x
    bias = (bias if beta == 1 else bias * beta) if bias and beta else None
    if alpha == 1:
        return _linear(b, x, w, bias, 0 if transB else 1)
    y = _linear(b, x, w, None, 0 if transB else 1) * alpha
    return y + bias if bias else y


@converts("MatMul")
def _matmul(b: Graph, x: Value, w: Value) -> Value:
    if w.ndim == 2:
        return _linear(b, x, w, None, 1)
    return b.matmul(x, b.swapaxes(w, -1, -2)) if w.ndim > 2 else x @ w


def _linear(b: Graph, x: Value, w: Value, bias: Value | None, axis: int) -> Value:
    """x times a matrix whose `axis` has the results' columns."""
    if codes := codes_of(b, x, w, bias, axis):
        matrix = codes.w.T if axis else codes.w
        sums = b.integer_matmul(codes.x, matrix, *codes.rest)
        y, bias = rescaled(sums, codes, -1), None if codes.bias else bias
    else:
        y = b.matmul(x, w.T if axis else w)
    return y + bias if bias else y


def _axes(
    x: Value,
    kernel_shape: Sequence[int],
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
    dilations: Sequence[int] = (),
    auto_pad: str = "NOTSET",
) -> list[Axis]:
    if any(isinstance(length, str) for length in kernel_shape):
        raise Unsupported("a kernel that the symbolic dimensions decide")
    rank = x.ndim - 2
    ones, pads = [1] * rank, pads if pads and auto_pad == "NOTSET" else [0] * 2 * rank
    fields = kernel_shape, strides or ones, pads[:rank], pads[rank:], dilations or ones
    axes = [Axis(*each) for each in zip(*fields, strict=True)]
    if auto_pad in ("NOTSET", "VALID"):
        return axes
    for index, (axis, length) in enumerate(zip(axes, x.shape[2:], strict=True)):
        overhang = 0
        if axis.stride > 1 and axis.span > 1:
            overhang = length - 1 - (length - 1) // axis.stride * axis.stride
        before, after = _halves(maximum(0, axis.span - 1 - overhang), auto_pad)
        axes[index] = axis._replace(before=before, after=after)
    return axes


def _halves(total: Dim, auto_pad: str) -> tuple[Dim, Dim]:
    low, high = total // 2, total - total // 2
    return {"SAME_UPPER": (low, high), "SAME_LOWER": (high, low)}[auto_pad]


def _is_fixed(axes: Sequence[Axis]) -> bool:
    return all(type(n) is int for axis in axes for n in axis)


def _padded_first(
    b: Graph, x: Value, axes: Sequence[Axis], value: Value | float | None
) -> tuple[Value, Sequence[Axis]]:
    """Apply padding that is a formula beforehand, since an op's own is numbers."""
    if _is_fixed(axes):
        return x, axes
    widths = [(0, 0), (0, 0), *((axis.before, axis.after) for axis in axes)]
    bare = [axis._replace(before=0, after=0) for axis in axes]
    return padded(b, x, widths, value=value), bare


def _with_channels(b: Graph, x: Value, channels: Dim) -> Value:
    is_open = x.ndim > 1 and isinstance(x.shape[1], str)
    return b.fitted(x, with_length(x.shape, 1, channels)) if is_open else x


def _convolve(
    b: Graph, x: Value, w: Value, bias: Value | None, axes: Sequence[Axis], groups: int
) -> Value:
    x, axes = _padded_first(b, _with_channels(b, x, w.shape[1] * groups), axes, None)
    kernel, stride, before, after, dilation = zip(*axes, strict=True)
    if len(axes) == 2 and before == after:
        op: ir.Op = ir.Conv2d(kernel, stride, before, dilation, groups)
    else:
        op = ir.Conv(stride, before, after, dilation, groups)
    return b._node(op, (x, w, bias), None)[0]


def convolve_codes(
    b: Graph,
    x: Value,
    w: Value,
    *rest: Value,
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    **window: Any,
) -> Value:
    """Add an IntegerConv. `rest` are its operands after x and w."""
    x = _with_channels(b, x, w.shape[1] * group)
    x, axes = _padded_first(b, x, _axes(x, w.shape[2:], **window), rest[0])
    _, stride, before, after, dilation = zip(*axes, strict=True)
    op = ir.IntegerConv(stride, before, after, dilation, group)
    return b._node(op, (x, w, *rest), None)[0]


@converts("Conv")
def _conv(
    b: Graph,
    x: Value,
    w: Value,
    bias: Value | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    **window: Any,
) -> Value:
    if not (codes := codes_of(b, x, w, bias, 0)):
        return _convolve(b, x, w, bias, _axes(x, w.shape[2:], **window), group)
    sums = convolve_codes(b, codes.x, codes.w, *codes.rest, group=group, **window)
    y = rescaled(sums, codes, 1)
    return y + bias.reshape(-1, *[1] * (y.ndim - 2)) if bias and not codes.bias else y


@converts("ConvTranspose")
def _conv_transpose(
    b: Graph,
    x: Value,
    w: Value,
    bias: Value | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    auto_pad: str = "NOTSET",
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    **window: Any,
) -> Value:
    axes = _axes(x, w.shape[2:], **window)
    cuts = []  # from the ends of all that the filters reach; less than 0 adds to it
    for index, (axis, length) in enumerate(zip(axes, x.shape[2:], strict=True)):
        extra = output_padding[index] if output_padding else 0
        before, after = axis.before, axis.after
        if output_shape:
            reach = (length - 1) * axis.stride + axis.span + extra
            [total] = b.numbers(b.shape_of([reach]), "padding")
            total -= output_shape[index - len(axes)]
            side = "SAME_UPPER" if auto_pad == "SAME_UPPER" else "SAME_LOWER"
            before, after = _halves(total, side) if total > 0 else (0, total)
        elif auto_pad.startswith("SAME"):
            total = axis.span + extra - axis.stride
            before, after = _halves(total, auto_pad) if total > 0 else (0, total)
        cuts.append((before, after - extra))
    kernel, stride, _, _, dilation = zip(*axes, strict=True)
    if group == 1 and dilation == (1, 1) and np.min(cuts) >= 0:
        return cropped(b, b.conv_transpose2d(x, w, bias, stride=stride), cuts)

    # A convolution by the mirrored filters, of x with zeros between its elements.
    spaced = x.reshape(*x.shape[:2], *[n for each in x.shape[2:] for n in (each, 1)])
    gaps = [(0, n) for step in stride for n in (0, step - 1)]
    lengths = [n * step for n, step in zip(x.shape[2:], stride, strict=True)]
    spaced = b.pad(spaced, [(0, 0), (0, 0), *gaps]).reshape(*x.shape[:2], *lengths)
    grouped = b.swapaxes(w.reshape(group, -1, *w.shape[1:]), 1, 2)
    filters = grouped.reshape(-1, w.shape[0] // group, *kernel)
    mirrored = filters[..., *[slice(None, None, -1)] * len(axes)]
    pads = np.array([(a.span - 1, a.span - a.stride) for a in axes]) - cuts
    sides = zip(axes, np.maximum(pads, 0).tolist(), strict=True)
    axes = [Axis(a.kernel, 1, *ends, a.dilation) for a, ends in sides]  # type: ignore[call-arg]
    y = _convolve(b, spaced, mirrored, bias, axes, group)
    return cropped(b, y, np.maximum(-pads, 0).tolist())


def _pool(
    mode: ir.PoolMode,
    b: Graph,
    x: Value,
    /,
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    storage_order: int = 0,
    **window: Any,
) -> Value:
    if b.wanted > 1:
        raise Unsupported("its indices as a result")
    if x.dtype in ("int8", "uint8"):
        grid = b.array(1, "float32"), b.array(0, x.dtype)
        y = _pool(mode, b, b.dequantize_linear(x, *grid), ceil_mode, **window)
        return b.quantize_linear(y, *grid)
    axes = _axes(x, **window)
    if mode is ir.PoolMode.Avg and not (count_include_pad or _is_fixed(axes)):
        ones = b.broadcast_to(1.0, (1, 1, *x.shape[2:]))
        sums, shares = (_pool(mode, b, each, 0, 1, **window) for each in (x, ones))
        return sums / shares
    x, fixed = _padded_first(b, x, axes, -math.inf if mode is ir.PoolMode.Max else None)
    kernel, stride, before, after, dilation = zip(*fixed, strict=True)
    ceil = bool(ceil_mode) and not window.get("auto_pad", "").startswith("SAME")
    if ceil and count_include_pad and max(dilation) > 1:
        # ONNX's reference counts what lies past the padding, and onnxruntime does not.
        raise Unsupported("dilations, ceil_mode and count_include_pad together")
    is_max = mode is ir.PoolMode.Max
    counts = bool(count_include_pad) or is_max or not any(before + after)
    op: ir.Op = ir.PoolNd(mode, kernel, stride, before, after, dilation, ceil, counts)
    if dilation == (1, 1) and before == after and counts and not ceil:
        op = ir.Pool(mode, kernel, stride, before)
    return b._node(op, [x], None)[0]


CONVERTERS["MaxPool"] = partial(_pool, ir.PoolMode.Max)
CONVERTERS["AveragePool"] = partial(_pool, ir.PoolMode.Avg)


@converts("BatchNormalization")
def _batch_norm(
    b: Graph,
    x: Value,
    *weights: Value,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> Value:
    if training_mode or b.wanted > 1:
        raise Unsupported("training mode")
    operands = _with_channels(b, x, weights[0].shape[0]), *weights
    if not epsilon:  # ours must be positive
        epsilon = float(np.finfo(np.float32).tiny)
    return b._node(ir.BatchNorm(epsilon, 1 - momentum), operands, None)[0]


@converts("InstanceNormalization")
def _instance_norm(
    b: Graph, x: Value, gain: Value, bias: Value, epsilon: float = 1e-5
) -> Value:
    return b.instance_norm(x, gain, bias, eps=epsilon)


@converts("GroupNormalization")
def _group_norm(
    b: Graph,
    x: Value,
    *weights: Value,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Value:
    if b.opset < 21:  # which had a weight for each group
        shape = num_groups, x.shape[1] // num_groups
        weights = (*[b.broadcast_to(w[:, None], shape).reshape(-1) for w in weights],)
    return b.group_norm(x, *weights, num_groups=num_groups, eps=epsilon)


@converts("MeanVarianceNormalization")
def _standardize(b: Graph, x: Value, axes: Sequence[int] = (0, 2, 3)) -> Value:
    """ONNX's own definition subtracts two mean squares, which cancel."""
    wide, axes = x.astype("float64"), axes or range(x.ndim)
    centred = wide - wide.mean(axes, keepdims=True)
    deviation = b.sqrt((centred * centred).mean(axes, keepdims=True))
    return (centred / (deviation + 1e-9)).astype(x.dtype)


def _norm(
    kind: type[ir.LayerNorm | ir.RmsNorm],
    b: Graph,
    x: Value,
    gain: Value,
    bias: Value | None = None,
    /,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Sequence[Value]:
    axis = b._axis(x, axis, "norm")
    width, axes = math.prod(x.shape[axis:]), range(axis - x.ndim, 0)
    weights = [w for w in (gain, bias) if w]
    fit = all((w.shape, w.dtype) == (x.shape[axis:], x.dtype) for w in weights)
    if fit and b.wanted == 1 and epsilon > 0:
        rows = b.reshape(x, (*x.shape[:axis], width))
        flat = [b.reshape(w, [width]) for w in weights]
        return [b.reshape(b._node(kind(epsilon), (rows, *flat), None)[0], x.shape)]
    mean = x.mean(axes, keepdims=True)
    centred = x - mean if kind is ir.LayerNorm else x
    root = b.sqrt((centred * centred).mean(axes, keepdims=True) + epsilon)
    y = centred / root * gain
    return y + bias if bias else y, mean, 1 / root


CONVERTERS["LayerNormalization"] = partial(_norm, ir.LayerNorm)
CONVERTERS["RMSNormalization"] = partial(_norm, ir.RmsNorm)
