"""Convolutions."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import opwire_graph as ir
from opwire._ops.checks import (
    at_least,
    divides,
    floats,
    one_each,
    positive,
    require,
    shaped,
)
from opwire._ops.elementwise import by_channel
from opwire._ops.linear import multiplying, product_scratch
from opwire._ops.registry import define
from opwire._ops.windows import Axis, positions
from opwire._tensors.spec import Array, Shape, TensorSpec, shape_text
from opwire._tensors.symbolic import Dim

Convolution: TypeAlias = (
    ir.Conv
    | ir.Conv1d
    | ir.Conv2d
    | ir.Conv3d
    | ir.CausalConv1d
    | ir.DepthwiseConv
    | ir.PatchEmbed
)

_PADDING = ("padding", "before", "after")
_HELD_COLUMNS = 1 << 19  # values unfolded at a time, unless one row has more


def geometry(
    op: Convolution | ir.IntegerConv, x: Shape, w: Shape
) -> tuple[list[Axis], Dim]:
    """The axes and the number of groups."""
    match op:
        case ir.Conv(stride, before, after, dilation, groups) | ir.IntegerConv(
            stride, before, after, dilation, groups
        ):
            one_each(op, len(w) - 2, "stride", "before", "after", "dilation")
            return list(map(Axis, w[2:], stride, before, after, dilation)), groups
        case ir.Conv1d(kernel, stride, padding, dilation, groups):
            return [Axis(kernel, stride, padding, padding, dilation)], groups
        case ir.Conv2d() | ir.Conv3d():
            sides = op.padding, op.padding
            return (
                list(map(Axis, op.kernel, op.stride, *sides, op.dilation)),
                op.groups,
            )
        case ir.CausalConv1d(kernel):
            return [Axis(kernel, before=kernel - 1)], x[1] // (w[1] or 1) or 1
        case ir.DepthwiseConv(kernel, stride):
            return [Axis(kernel, stride)] * min(2, len(x) - 2), x[1]
        case ir.PatchEmbed(size):
            return [Axis(size, stride=size)] * 2, 1


def _convolution_rule(
    op: Convolution, x: TensorSpec, w: TensorSpec, bias: TensorSpec | None = None
) -> TensorSpec:
    positive(op, *[name for name in op.__match_args__ if name not in _PADDING])
    dtype = floats(x, w, bias)
    require(len(x.shape) > 2 and x.shape[1] != 0, "x", x, "[B, C, ...], with channels")
    valid = len(w.shape) > 2 and 0 not in w.shape[2:]
    require(valid, "w", w, "[filters, channels, ...]")
    axes, groups = geometry(op, x.shape, w.shape)
    lengths, filters = positions(x, axes), w.shape[0]
    require(divides(groups, x.shape[1]), "x", x, f"channels for {groups} equal groups")
    require(divides(groups, filters), "w", w, f"filters for {groups} equal groups")
    shaped("w", w, (filters, x.shape[1] // groups, *[axis.kernel for axis in axes]))
    shaped("bias", bias, (filters,))
    return TensorSpec((x.shape[0], filters, *lengths), dtype)


def _unfolded(x: Shape, axes: Sequence[Axis]) -> tuple[int, int]:
    """The result's rows to compute at a time, and the values that each one reads."""
    rows, *others = map(Axis.positions, axes, x[2:])
    values = x[1] * math.prod(axis.kernel for axis in axes) * math.prod(others)
    return min(rows, max(1, _HELD_COLUMNS // values)), values


def _convolution_scratch(
    op: Convolution, x: TensorSpec, w: TensorSpec, *bias: TensorSpec, out: TensorSpec
) -> int:
    axes, _ = geometry(op, x.shape, w.shape)
    padded = x.shape[1] * math.prod(map(Axis.padded, axes, x.shape[2:]))
    if not out.size:
        return 0
    rows, values = _unfolded(x.shape, axes)
    results = rows * w.shape[0] * math.prod(map(Axis.positions, axes[1:], x.shape[3:]))
    sums = product_scratch(math.prod(w.shape[1:]), results)
    return int(4 * (padded + rows * values) + sums)


def _convolve(op: Convolution, x: Array, w: Array, out: Array) -> None:
    """Unfold the windows into columns and multiply, giving [B, filters, positions]."""
    axes, groups = geometry(op, x.shape, w.shape)
    rank, lengths = len(axes), x.shape[2:]
    padded = np.zeros((x.shape[1], *map(Axis.padded, axes, lengths)), x.dtype)
    inside = padded[:, *[slice(a.before, -a.after or None) for a in axes]]
    spatial = tuple(range(1, rank + 1))
    windows = sliding_window_view(padded, [a.span for a in axes], spatial)[
        :,
        *[slice(None, None, a.stride) for a in axes],
        *[slice(None, None, a.dilation) for a in axes],
    ]
    windows = np.moveaxis(windows, spatial, range(-rank, 0))  # [C, *taps, *positions]
    rows, row_length = windows.shape[-rank], math.prod(windows.shape[rank + 2 :])
    step, row_values = _unfolded(x.shape, axes)
    held = np.empty(step * row_values, x.dtype)
    filters = w.reshape(groups, len(w) // groups, -1)
    for image, result in zip(x, out, strict=True):
        inside[...] = image
        if isinstance(op, ir.CausalConv1d):
            padded[:, : op.kernel - 1] = image[:, :1]
        for row in range(0, rows, step):
            part = windows[(slice(None),) * (rank + 1) + (slice(row, row + step),)]
            columns = held[: part.size].reshape(part.shape)
            columns[...] = part
            target = result[:, row * row_length : (row + step) * row_length]
            multiplying(
                filters,
                columns.reshape(groups, filters.shape[2], -1).mT,
                target.reshape(*filters.shape[:2], -1),
            )()


@define(
    ir.Conv,
    ir.Conv1d,
    ir.Conv2d,
    ir.Conv3d,
    ir.CausalConv1d,
    ir.DepthwiseConv,
    rule=_convolution_rule,
    scratch=_convolution_scratch,
)
def _convolution(
    op: Convolution, x: Array, w: Array, bias: Array | None = None, *, out: Array
) -> None:
    _convolve(op, x, w, out.reshape(*out.shape[:2], -1))
    if bias is not None:
        out += by_channel(bias, out)


def _patch_rule(op: ir.PatchEmbed, *operands: TensorSpec) -> TensorSpec:
    image = _convolution_rule(op, *operands)
    batch, width, rows, columns = image.shape
    return TensorSpec((batch, rows * columns, width), image.dtype)


def _patch_scratch(op: ir.PatchEmbed, *operands: TensorSpec, out: TensorSpec) -> int:
    return out.nbytes + _convolution_scratch(op, *operands, out=out)


@define(ir.PatchEmbed, rule=_patch_rule, scratch=_patch_scratch)
def _patch_embed(op: ir.PatchEmbed, *operands: Array, out: Array) -> None:
    by_filter = np.empty(out.mT.shape, out.dtype)
    _convolution(op, *operands, out=by_filter)
    out[...] = by_filter.mT


def _spread(op: ir.ConvTranspose2d, x: Shape) -> Shape:
    """The height and width that the filters reach, before the padding is cut off."""
    sizes = zip(x[2:], op.stride, op.kernel, strict=True)
    return tuple((length - 1) * stride + kernel for length, stride, kernel in sizes)


def _transposed_rule(
    op: ir.ConvTranspose2d, x: TensorSpec, w: TensorSpec, bias: TensorSpec | None = None
) -> TensorSpec:
    positive(op, "kernel", "stride")
    dtype = floats(x, w, bias)
    require(len(x.shape) == 4 and 0 not in x.shape[1:], "x", x, "[B, C, H, W]")
    valid = (w.shape[:1], w.shape[2:]) == (x.shape[1:2], op.kernel)
    require(valid, "w", w, shape_text((x.shape[1], "filters", *op.kernel)))
    shaped("bias", bias, w.shape[1:2])
    lengths = [n - 2 * p for n, p in zip(_spread(op, x.shape), op.padding, strict=True)]
    require(all(at_least(n, 1) for n in lengths), "x", x, "more than the padding cuts")
    return TensorSpec((x.shape[0], w.shape[1], *lengths), dtype)


def _transposed_scratch(
    op: ir.ConvTranspose2d, x: TensorSpec, w: TensorSpec, *bias: TensorSpec, out: object
) -> int:
    per_filter = math.prod(_spread(op, x.shape)) + math.prod(x.shape[2:]) + x.shape[1]
    return 4 * w.shape[1] * per_filter


@define(ir.ConvTranspose2d, rule=_transposed_rule, scratch=_transposed_scratch)
def _transposed(
    op: ir.ConvTranspose2d, x: Array, w: Array, bias: Array | None = None, *, out: Array
) -> None:
    (down, across), (top, left), (height, width) = op.stride, op.padding, x.shape[2:]
    canvas = np.empty((w.shape[1], *_spread(op, x.shape)), x.dtype)
    for image, result in zip(x.reshape(*x.shape[:2], -1), out, strict=True):
        canvas[...] = 0 if bias is None else bias[:, None, None]
        for row, column in np.ndindex(op.kernel):
            reached = canvas[:, row::down, column::across][:, :height, :width]
            reached += (w[:, :, row, column].T.copy() @ image).reshape(reached.shape)
        result[...] = canvas[:, top : -top or None, left : -left or None]
