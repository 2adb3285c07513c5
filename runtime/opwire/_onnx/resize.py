"""Convert Resize and Upsample, one axis at a time."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

import opwire_graph as ir
from opwire._base.errors import Unsupported
from opwire._onnx.graph import Graph
from opwire._onnx.registry import converts
from opwire._program.value import Value
from opwire._tensors.symbolic import (
    Dim,
    Float,
    Real,
    floor,
    is_equal,
    is_less,
    minimum,
    real,
    scaled,
)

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
    "tf_half_pixel_for_nn": ir.ResizeGrid.TfHalfPixel,
}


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
    new: Sequence[Dim]
    factors: Sequence[Any]
    if not (sizes and sizes.spec.size):
        pairs = zip(old, b.dims(scales or (), "scales"), strict=True)
        new, factors = zip(*[_scaled(b, *pair) for pair in pairs], strict=True)
    elif keep_aspect_ratio_policy == "stretch":
        new, factors = b.dims(sizes, "sizes"), [None] * len(axes)
    else:
        old = b.numbers(b.shape_of(old), "an aspect ratio")
        choose = {"not_larger": np.min, "not_smaller": np.max}[keep_aspect_ratio_policy]
        factor = float(choose(np.divide(b.numbers(sizes, "sizes"), old)))
        new, factors = [int(n * factor + 0.5) for n in old], [factor] * len(axes)
    dtype = x.dtype
    if is_rounded := mode != "nearest" and dtype in ("int8", "uint8"):
        x = x.astype("float32")
    elif mode != "nearest" and dtype != "float32":
        raise Unsupported(f"{mode} interpolation of {dtype}")

    # onnxruntime copies x if no length changes, as by 1.1 for fewer than 10 elements.
    given, is_copy = x, 0
    if grid is not ir.ResizeGrid.Crop and all(1 <= (n or 0) < 2 for n in factors):
        is_copy = reduce(minimum, map(is_equal, old, new), 1)
    regions = zip(ends[: len(axes)], ends[len(axes) :], strict=True)
    for axis, length, factor, region in zip(axes, new, factors, regions, strict=True):
        if length == x.shape[axis] and factor in (1, None) and region == (0, 1):
            continue
        if b.opset < 11:
            if factor is None and mode == "nearest":
                b.equate(is_less(length, x.shape[axis]), 0, "the axis must grow")
            nearest_mode = "floor" if factor is None or factor >= 1 else "ceil"
        kind = _ROUNDINGS[nearest_mode] if mode == "nearest" else _FILTERS[mode]
        likes, [formula] = b._lengths([length])
        options = bool(antialias), bool(exclude_outside), cubic_coeff_a
        op = ir.Resize(
            axis, formula, kind, grid, factor, *options, region, extrapolation_value
        )
        [x] = b._node(op, (x, *likes), None)
    if isinstance(is_copy, str):
        likes, [when] = b._lengths([is_copy])
        x = b.fitted(b.branch(given, x, *likes, count=1, when=when)[0], x.shape)
    x = given if is_copy == 1 else x
    return (
        b.quantize_linear(x, b.array(1, "f4"), b.array(0, dtype)) if is_rounded else x
    )


def _scaled(b: Graph, length: Dim, factor: Float) -> tuple[Dim, float | None]:
    """The new length and the op's scale, which is None for the lengths' ratio."""
    if not isinstance(factor, str | Real):
        return scaled(length, float(factor)), factor
    # Before opset 11, a size could only be written as its ratio to the length.
    is_ratio = isinstance(factor, Real) and factor.function is ir.RealFunction.Div
    if not (is_ratio and isinstance(factor, Real) and factor.b == length):
        raise Unsupported("scales that the symbolic dimensions decide")
    size = floor(factor.a)
    rounded = floor(real(ir.RealFunction.Mul, length, factor, single=True))
    b.equate(rounded, size, "a scale must give the size that it was made from")
    return size, None
