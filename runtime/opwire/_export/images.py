"""Exporters of convolutions, pools, and the ops that resize an image."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import opwire_graph as ir
from opwire._base.errors import Unsupported
from opwire._export.arithmetic import widened
from opwire._export.writer import Writer, exports
from opwire._ops.checks import with_length
from opwire._ops.convolution import Convolution, geometry
from opwire._ops.pooling import general_pool, pool_axes
from opwire._ops.windows import Axis
from opwire._program.value import Value
from opwire._tensors.spec import TensorSpec
from opwire._tensors.symbolic import Dim, scaled

_TIE = 1e-6  # how far from a half a position counts as one, as in the kernel
_GRIDS = {
    "HalfPixel": "half_pixel",
    "HalfPixelSymmetric": "half_pixel_symmetric",
    "PytorchHalfPixel": "pytorch_half_pixel",
    "AlignCorners": "align_corners",
    "Asymmetric": "asymmetric",
    "Crop": "tf_crop_and_resize",
}
_ROUNDINGS = {
    "Floor": "floor",
    "Ceil": "ceil",
    "HalfDown": "round_prefer_floor",
    "HalfUp": "round_prefer_ceil",
}


def window_attributes(axes: Sequence[Axis]) -> dict[str, Any]:
    kernel, stride, before, after, dilation = zip(*axes, strict=True)
    if not all(type(n) is int for n in kernel):
        raise Unsupported("with a kernel of symbolic size")
    return {
        "kernel_shape": kernel,
        "strides": stride,
        "pads": before + after,
        "dilations": dilation,
    }


@exports(ir.Conv, ir.Conv1d, ir.Conv2d, ir.Conv3d, ir.CausalConv1d, ir.DepthwiseConv)
def _convolution(b: Writer, op: Convolution, x: Value, w: Value, *bias: Value) -> Any:
    axes, groups = geometry(op, x.shape, w.shape)
    if type(groups) is not int:
        raise Unsupported("with a symbolic number of groups")
    if isinstance(op, ir.CausalConv1d):
        x = b.pad(x, [(0, 0), (0, 0), (op.kernel - 1, 0)], "edge")
        axes = [Axis(op.kernel)]
    return b.onnx("Conv", x, w, *bias, group=groups, **window_attributes(axes))


@exports(ir.ConvTranspose2d)
def _transposed(b: Writer, op: ir.ConvTranspose2d, *operands: Value) -> Any:
    axes = list(map(Axis, op.kernel, op.stride, op.padding, op.padding))
    return b.onnx("ConvTranspose", *operands, **window_attributes(axes))


@exports(ir.PatchEmbed)
def _patch_embed(b: Writer, op: ir.PatchEmbed, *operands: Value) -> Value:
    batch, patches, width = b.results[0].shape
    image = b.apply(ir.Conv([op.patch_size] * 2, (0, 0), (0, 0), (1, 1), 1), *operands)
    return b.view(image, (batch, width, patches)).transpose(0, 2, 1)


@exports(ir.Pool, ir.PoolNd)
def _pool(b: Writer, op: ir.Pool | ir.PoolNd, x: Value) -> Any:
    """Export a pool. Padding as wide as the kernel, which ONNX refuses, comes first."""
    axes = pool_axes(op := general_pool(op))
    is_max, counts = op.mode is ir.PoolMode.Max, op.counts_padding
    is_narrow = all(max(axis.before, axis.after) < axis.kernel for axis in axes)
    if is_narrow and is_max:
        return b.onnx("MaxPool", x, **window_attributes(axes))
    if is_narrow and not (counts and op.after != tuple(a.after for a in axes)):
        window = window_attributes(axes)
        return b.onnx("AveragePool", x, count_include_pad=counts, **window)

    def padded(x: Value, ends: Any, value: float) -> Value:
        return b.pad(x, [(0, 0), (0, 0), *ends], value=value)

    window = window_attributes([axis._replace(before=0, after=0) for axis in axes])
    ends = [(axis.before, axis.after) for axis in axes]
    if is_max:
        y = b.onnx("MaxPool", padded(x, ends, -math.inf), **window)
        return b.where(y <= np.finfo("float32").min, -math.inf, y)  # all padding
    counted = [(a.before, min(a.after, n)) for a, n in zip(axes, op.after, strict=True)]
    ones = padded(b.broadcast_to(1.0, (1, 1, *x.shape[2:])), counted, float(counts))
    ones = padded(ones, np.subtract(ends, counted).tolist(), 0)
    spec = TensorSpec((1, 1, *b.results[0].shape[2:]))
    shares = b.onnx("AveragePool", ones, spec=spec, **window)
    return b.onnx("AveragePool", padded(x, ends, 0), **window) / shares


@exports(ir.LocalResponseNorm)
def _response_norm(b: Writer, op: ir.LocalResponseNorm, x: Value) -> Any:
    """Export as LRN where onnxruntime takes it: images, odd sizes, positive factors."""
    if x.ndim == 4 and op.size % 2 and min(op.alpha, op.beta) > 0:
        return b.onnx(
            "LRN", x, size=op.size, alpha=op.alpha, beta=op.beta, bias=op.bias
        )
    squares = b.view(x * x, (x.shape[0], 1, x.shape[1], math.prod(x.shape[2:])))
    window = (op.size, 1), (1, 1), ((op.size - 1) // 2, 0), (op.size // 2, 0), (1, 1)
    means = b.apply(ir.PoolNd(ir.PoolMode.Avg, *window, False, True), squares)
    return x / (op.bias + op.alpha * b.view(means, x.shape)) ** op.beta


@exports(ir.PixelShuffle)
def _shuffle(b: Writer, op: ir.PixelShuffle, x: Value) -> Value:
    if x.dtype == "float32":
        y: Value = b.onnx("DepthToSpace", x, blocksize=op.upscale_factor, mode="CRD")
        return y
    (batch, channels, *_), size = b.results[0].shape, op.upscale_factor
    parts = b.view(x, (batch, channels, size, size, *x.shape[2:]))
    return b.view(parts.transpose(0, 1, 4, 2, 5, 3), b.results[0].shape)


@exports(ir.PixelUnshuffle)
def _unshuffle(b: Writer, op: ir.PixelUnshuffle, x: Value) -> Value:
    (*_, rows, columns), size = b.results[0].shape, op.downscale_factor
    parts = b.view(x, (*x.shape[:2], rows, size, columns, size))
    return b.view(parts.transpose(0, 1, 3, 5, 2, 4), b.results[0].shape)


@exports(ir.Unpatchify)
def _unpatchify(b: Writer, op: ir.Unpatchify, patches: Value, like: Value) -> Value:
    batch, channels, height, width = like.shape
    size = math.isqrt(patches.shape[2] // channels)
    parts = b.view(
        patches, (batch, height // size, width // size, channels, size, size)
    )
    return b.view(parts.transpose(0, 3, 1, 4, 2, 5), like.shape)


@exports(ir.Resize)
@widened
def _resize(b: Writer, op: ir.Resize, x: Value, *likes: Value) -> Value:
    """Resize x as an image, since onnxruntime interpolates only its last two axes."""
    axis, shape = op.axis % x.ndim, b.results[0].shape
    old, new = x.shape[axis], shape[axis]
    if op.grid is ir.ResizeGrid.TfHalfPixel:
        return b.gather(x, _tensorflow_sources(b, op, old, new), axis)
    if op.scale is not None and new != scaled(old, op.scale):
        raise Unsupported("to a length other than its scale gives")
    if x.dtype == "int64":  # which has no kernel there
        places = b.apply(
            op,
            b.broadcast_to(_along(b, b.arange(old), x, axis), x.shape).astype("int32"),
            *likes,
        )
        return b.gather_elements(x, places, axis)
    if x.ndim != 4 or axis < 2:
        outer, inner = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
        x, axis = b.view(x, (outer, 1, old, inner)), 2
    attributes: dict[str, Any] = {"mode": op.filter.name.lower()}
    if rounding := _ROUNDINGS.get(op.filter.name):
        attributes = {"mode": "nearest", "nearest_mode": rounding}
    else:
        excludes = op.excludes_outside and (
            op.antialias or attributes["mode"] == "cubic"
        )
        attributes |= {"antialias": op.antialias, "exclude_outside": excludes}
        attributes["cubic_coeff_a"] = op.cubic_a
    region = None
    if op.grid is ir.ResizeGrid.Crop:
        sides = map(with_length, [(0,) * 4, (1,) * 4], [axis] * 2, op.region)
        region = np.array(sum(sides, ()), "float32")
        attributes["extrapolation_value"] = op.fill
    spec = TensorSpec(with_length(x.shape, axis, new), x.dtype)
    scales = op.scale and np.array(with_length((1,) * 4, axis, op.scale), "float32")
    sizes = b.vector(spec.shape) if op.scale is None else None
    attributes["coordinate_transformation_mode"] = _GRIDS[op.grid.name]
    return b.view(
        b.onnx("Resize", x, region, scales, sizes, spec=spec, **attributes), shape
    )


def _tensorflow_sources(b: Writer, op: ir.Resize, old: Dim, new: Dim) -> Value:
    """The pixels that TensorFlow's grid picks. ONNX dropped that grid at opset 13."""
    if (rounding := op.filter.name) not in _ROUNDINGS:
        raise Unsupported("interpolating on the grid TfHalfPixel")
    scale = op.scale or b.scalar(new).astype("float32") / b.scalar(old).astype(
        "float32"
    )
    centres = (b.arange(new).astype("float32") + 0.5) / scale
    fraction = centres - (below := b.floor(centres))
    goes_up = {
        "Floor": fraction < 0,
        "Ceil": fraction > 0,
        "HalfDown": fraction > 0.5 + _TIE,
        "HalfUp": fraction >= 0.5 - _TIE,
    }[rounding]
    return b.minimum(below.astype("int64") + goes_up.astype("int64"), b.scalar(old - 1))


def _along(b: Writer, values: Value, x: Value, axis: int) -> Value:
    """`values` shaped to broadcast from `axis` of x onward."""
    return b.view(values, (*values.shape, *[1] * (x.ndim - 1 - axis)))


@exports(ir.Interpolate)
def _interpolate(b: Writer, op: ir.Interpolate, x: Value) -> Any:
    """Export as Resize at whole scales, where it picks PyTorch's pixels, or gather."""
    if op.scale % 1 == 0:
        scales = np.array([1, 1, op.scale, op.scale], "float32")
        if op.mode is ir.InterpolateMode.Bilinear:
            return b.onnx("Resize", x, None, scales, mode="linear")
        if op.mode is ir.InterpolateMode.Area or math.log2(op.scale) % 1 == 0:
            grid: dict[str, Any] = {"coordinate_transformation_mode": "asymmetric"}
            return b.onnx("Resize", x, None, scales, nearest_mode="floor", **grid)
    for axis in 2, 3:
        old, new = x.shape[axis], b.results[0].shape[axis]
        sources, weights = _taps(b, op, old, new)
        taps = b.gather(x, b.minimum(sources, b.scalar(old - 1)), axis)
        weights = _along(b, weights.astype(x.dtype), x, axis)
        x = b.where(weights > 0, taps * weights, 0.0).sum(axis + 1)
    return x


def _taps(b: Writer, op: ir.Interpolate, old: Dim, new: Dim) -> tuple[Value, Value]:
    """The source pixels of each new pixel, and their weights, both [new, taps]."""
    at, before, after = b.view(b.arange(new), (new, 1)), b.scalar(old), b.scalar(new)
    if op.mode is ir.InterpolateMode.Nearest:
        sources = (at.astype("float32") * (1 / op.scale)).astype("int64")
        return sources, b.broadcast_to(1.0, (new, 1))
    if op.mode is ir.InterpolateMode.Area:
        first, end = at * before // after, ((at + 1) * before + after - 1) // after
        sources = first + b.arange(old // new + 2)
        return sources, (sources < end).astype("float32") / (end - first).astype(
            "float32"
        )
    places = at.astype("float64")
    centres = b.maximum((places + 0.5) / op.scale - 0.5, 0.0)
    centres = b.where(b.equal(before, after), places, centres)
    share = centres - b.floor(centres)
    return centres.astype("int64") + b.arange(2), b.concat(1 - share, share, axis=1)
