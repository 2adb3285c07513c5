"""Resize: resample one axis, with the grids and filters that ONNX defines."""

import math
from collections.abc import Callable
from typing import Any, assert_never

import numpy as np

import opwire_graph as ir
from opwire._ops.checks import (
    at_least,
    attribute,
    axis_of,
    floats,
    one_of,
    positive,
    require,
    with_length,
)
from opwire._ops.lengths import shape_from
from opwire._ops.registry import define
from opwire._tensors.dtypes import SCALARS
from opwire._tensors.spec import Array, TensorSpec

_TIE = 1e-6  # how far from a half a position counts as one
_ROUNDINGS: dict[ir.ResizeFilter, Callable[[Array], Array]] = {
    ir.ResizeFilter.Floor: np.floor,
    ir.ResizeFilter.Ceil: np.ceil,
    ir.ResizeFilter.HalfDown: lambda at: np.floor(at) + (at % 1 > 0.5 + _TIE),
    ir.ResizeFilter.HalfUp: lambda at: np.floor(at) + (at % 1 >= 0.5 - _TIE),
}
_EXACT_HALVES = 1 << 23  # below it, float32 holds each position and a half
_POSITION_BYTES = 10 * 8  # in the float64 vectors that one tap's weights go through


def _rule(op: ir.Resize, x: TensorSpec, *likes: TensorSpec) -> TensorSpec:
    axis, [length] = axis_of(x, op.axis), shape_from([op.length], likes)
    has_sources = at_least(x.shape[axis], 1) or length == 0
    require(has_sources, "x", x, f"an axis {axis} that is not empty")
    attribute(all(map(math.isfinite, op.region)), "region", op.region, "finite ends")
    if op.scale is not None:
        positive(op, "scale")
    takes_any = op.filter in _ROUNDINGS and op.grid is not ir.ResizeGrid.Crop
    dtype = one_of(SCALARS, x.dtype) if takes_any else floats(x)
    return TensorSpec(with_length(x.shape, axis, length), dtype)


def _centres(op: ir.Resize, old: int, new: int) -> Array:
    """Where each new element lies among the old ones.

    A position that is rounded is computed in float32, step by step as in onnxruntime,
    since its last bit decides which element a tie takes.
    """
    is_single = op.filter in _ROUNDINGS and max(old, new) < _EXACT_HALVES
    real: Any = np.float32 if is_single else np.float64
    at: Array = np.arange(new, dtype=real)
    scale: float = real(new) / real(old) if op.scale is None else real(op.scale)
    half_pixel: Array = (at + 0.5) / scale - 0.5
    match op.grid:
        case ir.ResizeGrid.HalfPixel:
            return half_pixel
        case ir.ResizeGrid.HalfPixelSymmetric:
            return half_pixel + (old - new / float(scale)) / 2
        case ir.ResizeGrid.PytorchHalfPixel:
            return half_pixel if new > 1 else at
        case ir.ResizeGrid.AlignCorners:
            return np.asarray(at * (old - 1) / max(1, new - 1))
        case ir.ResizeGrid.Asymmetric:
            return at / scale
        case ir.ResizeGrid.TfHalfPixel:
            return (at + 0.5) / scale
        case ir.ResizeGrid.Crop:
            start, end = (side * (old - 1) for side in op.region)
            return np.linspace(start, end, new) if new > 1 else at + (start + end) / 2
    assert_never(op.grid)


def _weights(op: ir.Resize, distances: Array) -> Array:
    if op.filter is ir.ResizeFilter.Linear:
        return np.where(distances < 1, 1 - distances, 0)
    a, d = op.cubic_a, np.minimum(distances, 2)
    near, far = ((a + 2) * d - a - 3) * d * d + 1, a * (d - 1) * (d - 2) ** 2
    return np.where(d < 1, near, far)


def _scratch(op: ir.Resize, *operands: TensorSpec, out: TensorSpec) -> int:
    part = 0 if op.filter in _ROUNDINGS else out.nbytes
    return int(part + _POSITION_BYTES * out.shape[op.axis])


@define(ir.Resize, rule=_rule, scratch=_scratch)
def _resize(op: ir.Resize, x: Array, *likes: Array, out: Array) -> None:
    old, new = x.shape[op.axis], out.shape[op.axis]
    centres = _centres(op, old, new)
    if op.filter in _ROUNDINGS:
        sources = _ROUNDINGS[op.filter](centres).clip(0, old - 1)
        x.take(sources.astype(np.intp), op.axis, out, "clip")
    else:
        _interpolate(op, x, centres, out)
    if op.grid is ir.ResizeGrid.Crop:
        np.moveaxis(out, op.axis, 0)[(centres < 0) | (centres > old - 1)] = op.fill


def _interpolate(op: ir.Resize, x: Array, centres: Array, out: Array) -> None:
    old, new = x.shape[op.axis], len(centres)
    narrowing = min(1, max(op.scale or new / old, 1 / (old + 1))) if op.antialias else 1
    reach = math.ceil((1 if op.filter is ir.ResizeFilter.Linear else 2) / narrowing)
    along = with_length((1,) * x.ndim, op.axis, new)
    part, total = np.empty_like(out), np.zeros(new)
    out[...] = 0
    for offset in range(1 - reach, reach + 1):
        sources = np.floor(centres) + offset
        weights = _weights(op, np.abs(sources - centres) * narrowing)
        if op.excludes_outside:
            weights *= (sources >= 0) & (sources < old)
        total += weights
        x.take(sources.clip(0, old - 1).astype(np.intp), op.axis, part, "clip")
        weights = weights.astype(x.dtype).reshape(along)
        part *= weights
        np.add(out, part, out=out, where=weights != 0)  # 0 times an infinity is NaN
    out /= total.astype(x.dtype).reshape(along)
