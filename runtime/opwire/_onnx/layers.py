"""Convert ONNX's products, convolutions, pools, resampling and norms."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import opwire_graph as ir
from opwire._base.errors import Unsupported
from opwire._onnx.graph import Graph
from opwire._onnx.registry import CONVERTERS, converts
from opwire._onnx.shapes import cropped, reshape
from opwire._ops.windows import Axis
from opwire._program.value import Value
from opwire._tensors.dtypes import FLOATS
from opwire._tensors.symbolic import Dim

_ROUNDINGS = {
    "floor": ir.ResizeFilter.Floor,
    "ceil": ir.ResizeFilter.Ceil,
    "round_prefer_floor": ir.ResizeFilter.HalfDown,
    "round_prefer_ceil": ir.ResizeFilter.HalfUp,
}
_FILTERS = {"linear": ir.ResizeFilter.Linear, "cubic": ir.ResizeFilter.Cubic}
_GRIDS = {
    "half_pixel": ir.ResizeGrid.HalfPixel,
    "half_pixel_symmetric": ir.ResizeGrid.HalfPixelSymmetric,
    "pytorch_half_pixel": ir.ResizeGrid.PytorchHalfPixel,
    "align_corners": ir.ResizeGrid.AlignCorners,
    "asymmetric": ir.ResizeGrid.Asymmetric,
    "tf_crop_and_resize": ir.ResizeGrid.Crop,
}

CONVERTERS.update(
    MatMul=lambda b, x, w: x @ w,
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
    y = b.matmul(
        b.swapaxes(x, -1, -2) if transA and x.ndim > 1 else x, w if transB else w.T
    )
    y = y if alpha == 1 else y * alpha
    return y + (bias if beta == 1 else bias * beta) if bias and beta else y


def _axes(
    x: Value,
    kernel_shape: Sequence[int],
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
    dilations: Sequence[int] = (),
    auto_pad: str = "NOTSET",
) -> list[Axis]:
    rank = x.ndim - 2
    ones, pads = [1] * rank, pads if pads and auto_pad == "NOTSET" else [0] * 2 * rank
    fields = kernel_shape, strides or ones, pads[:rank], pads[rank:], dilations or ones
    axes = [Axis(*each) for each in zip(*fields, strict=True)]
    if auto_pad in ("NOTSET", "VALID"):
        return axes
    for index, (axis, length) in enumerate(zip(axes, x.shape[2:], strict=True)):
        if type(length) is not int and axis.stride > 1:
            raise Unsupported("padding that the symbolic dimensions decide")
        last = (length - 1) % axis.stride if axis.stride > 1 else 0
        before, after = _halves(max(0, axis.span - 1 - last), auto_pad)
        axes[index] = axis._replace(before=before, after=after)
    return axes


def _halves(total: int, auto_pad: str) -> tuple[int, int]:
    low, high = total // 2, total - total // 2
    return {"SAME_UPPER": (low, high), "SAME_LOWER": (high, low)}[auto_pad]


def _convolve(
    b: Graph, x: Value, w: Value, bias: Value | None, axes: list[Axis], groups: int
) -> Value:
    kernel, stride, before, after, dilation = zip(*axes, strict=True)
    if len(axes) == 2 and before == after:
        op: ir.Op = ir.Conv2d(kernel, stride, before, dilation, groups)
    else:
        op = ir.Conv(stride, before, after, dilation, groups)
    return b._node(op, (x, w, bias), None)[0]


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
    return _convolve(b, x, w, bias, _axes(x, w.shape[2:], **window), group)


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
    kernel, stride, before, after, dilation = zip(*_axes(x, **window), strict=True)
    ceil = bool(ceil_mode) and not window.get("auto_pad", "").startswith("SAME")
    if ceil and count_include_pad and max(dilation) > 1:
        # ONNX's reference counts what lies past the padding, and onnxruntime does not.
        raise Unsupported("dilations, ceil_mode and count_include_pad together")
    counts = (
        bool(count_include_pad) or mode is ir.PoolMode.Max or not any(before + after)
    )
    op: ir.Op = ir.PoolNd(mode, kernel, stride, before, after, dilation, ceil, counts)
    if dilation == (1, 1) and before == after and counts and not ceil:
        op = ir.Pool(mode, kernel, stride, before)
    floats = x if x.dtype in FLOATS else x.astype("float32")
    return b._node(op, [floats], None)[0].astype(x.dtype)


CONVERTERS["MaxPool"] = partial(_pool, ir.PoolMode.Max)
CONVERTERS["AveragePool"] = partial(_pool, ir.PoolMode.Avg)


@converts("Resize", "Upsample")
def _resize(
    b: Graph,
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    sizes: Value | None = None,
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
    coordinate_transformation_mode: str = "half_pixel",
    keep_aspect_ratio_policy: str = "stretch",
    axes: Sequence[int] = (),
    antialias: int = 0,
    exclude_outside: int = 0,
    cubic_coeff_a: float = -0.75,
    extrapolation_value: float = 0,
) -> Value:
    if (grid := _GRIDS.get(coordinate_transformation_mode)) is None:
        raise Unsupported(f"the mode {coordinate_transformation_mode}")
    if b.opset < 11:
        scales, grid = roi, ir.ResizeGrid.Asymmetric
    axes = [b._axis(x, axis, "resize") for axis in axes or range(x.ndim)]
    old = [x.shape[axis] for axis in axes]
    ends = [0] * len(axes) + [1] * len(axes)
    if grid is ir.ResizeGrid.Crop and roi:
        ends = b.numbers(roi, "a region")
    factors: list[Any]
    if not (sizes and sizes.spec.size):
        factors = b.numbers(scales or (), "scales")
        new = [_scaled(n, factor) for n, factor in zip(old, factors, strict=True)]
    elif keep_aspect_ratio_policy == "stretch":
        new, factors = b.dims(sizes, "sizes"), [None] * len(axes)
    else:
        old = b.numbers(b.shape_of(old), "an aspect ratio")
        choose = {"not_larger": np.min, "not_smaller": np.max}[keep_aspect_ratio_policy]
        factor = float(choose(np.divide(b.numbers(sizes, "sizes"), old)))
        new, factors = [int(n * factor + 0.5) for n in old], [factor] * len(axes)
    if mode != "nearest" and x.dtype not in FLOATS:
        raise Unsupported(f"{mode} interpolation of {x.dtype}")

    regions = zip(ends[: len(axes)], ends[len(axes) :], strict=True)
    for axis, length, factor, region in zip(axes, new, factors, regions, strict=True):
        if length == x.shape[axis] and factor in (1, None) and region == (0, 1):
            continue
        if b.opset < 11:
            nearest_mode = "floor" if factor >= 1 else "ceil"
        kind = _ROUNDINGS[nearest_mode] if mode == "nearest" else _FILTERS[mode]
        likes, [formula] = b._lengths([length])
        options = bool(antialias), bool(exclude_outside), cubic_coeff_a
        op = ir.Resize(
            axis, formula, kind, grid, factor, *options, region, extrapolation_value
        )
        [x] = b._node(op, (x, *likes), None)
    return x


def _scaled(length: Dim, factor: float) -> Dim:
    """A number is rounded as float32 is, so that 10 * 0.7 is 7."""
    if type(length) is int:
        return int(np.float32(length) * np.float32(factor))
    times, over = factor.as_integer_ratio()
    return length * times // over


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
    dtype = x.dtype if all(w.dtype == x.dtype for w in weights) else "float32"
    operands = [value.astype(dtype) for value in (x, *weights)]
    if not epsilon:  # ours must be positive
        epsilon = float(np.finfo(np.float32).tiny)
    return b._node(ir.BatchNorm(epsilon, 1 - momentum), operands, None)[0].astype(
        x.dtype
    )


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
        rows = reshape(b, x, (*x.shape[:axis], width))
        flat = [reshape(b, w, [width]) for w in weights]
        return [reshape(b, b._node(kind(epsilon), (rows, *flat), None)[0], x.shape)]
    wide = x.astype("float32")
    mean = wide.mean(axes, keepdims=True)
    centred = wide - mean if kind is ir.LayerNorm else wide
    root = b.sqrt((centred * centred).mean(axes, keepdims=True) + epsilon)
    y = (centred / root).astype(gain.dtype) * gain
    return y + bias if bias else y, mean, 1 / root


CONVERTERS["LayerNormalization"] = partial(_norm, ir.LayerNorm)
CONVERTERS["RMSNormalization"] = partial(_norm, ir.RmsNorm)
