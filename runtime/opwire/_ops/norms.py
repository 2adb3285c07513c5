"""Normalizations, and Softmax."""

import math

import numpy as np

import opwire_graph as ir
from opwire._ops.checks import (
    axis_of,
    divides,
    floats,
    positive,
    ranked,
    require,
    shaped,
    spreads,
)
from opwire._ops.elementwise import by_channel
from opwire._ops.registry import define
from opwire._ops.tiles import TILE, fill, per_element, tiles
from opwire._tensors.spec import Array, TensorSpec

ADALN_EPS = 1e-6


def row_scratch(op: object, x: TensorSpec, *others: TensorSpec, out: object) -> int:
    """Three statistics for each row of a tile, whose rows may be one value long."""
    return 3 * 8 * min(x.size, TILE)


def normalize(x: Array, eps: float, out: Array, *, centred: bool) -> None:
    """Scale each row to a mean square of 1, after taking its mean away if asked.

    The statistics are float64, in which long sums do not drift nor squares overflow.
    """
    width = x.shape[-1]
    for tile in tiles(x.shape, whole=1):
        rows, result = x[tile], out[tile]
        if centred:
            mean = rows.sum(-1, np.float64, keepdims=True) / width
            rows = np.subtract(rows, mean, out=result)
            del mean
        squares = np.einsum("...i,...i", rows, rows, dtype=np.float64)[..., None]
        np.divide(rows, np.sqrt(squares / width + eps).astype(x.dtype), out=result)


def norm_rule(
    op: object, x: TensorSpec, gain: TensorSpec, bias: TensorSpec | None = None
) -> TensorSpec:
    positive(op, "eps")
    floats(x, gain, bias)
    ranked("x", x, 1)
    shaped("gain", gain, x.shape[-1:])
    shaped("bias", bias, x.shape[-1:])
    return x


@define(
    ir.RmsNorm,
    ir.LayerNorm,
    rule=norm_rule,
    scratch=row_scratch,
    in_place=1,
    strided=True,
)
def _norm(
    op: ir.RmsNorm | ir.LayerNorm,
    x: Array,
    gain: Array,
    bias: Array | None = None,
    *,
    out: Array,
) -> None:
    normalize(x, op.eps, out, centred=isinstance(op, ir.LayerNorm))
    out *= gain
    if bias is not None:
        out += bias


def _adaln_rule(
    op: ir.AdaLN, x: TensorSpec, scale: TensorSpec, shift: TensorSpec
) -> TensorSpec:
    floats(x, scale, shift)
    ranked("x", x, 1)
    spreads("scale", scale, x.shape)
    spreads("shift", shift, x.shape)
    return x


@define(ir.AdaLN, rule=_adaln_rule, scratch=per_element(12), in_place=1, strided=True)
def _adaln(op: ir.AdaLN, x: Array, scale: Array, shift: Array, *, out: Array) -> None:
    normalize(x, ADALN_EPS, out, centred=True)
    fill(out, lambda x, scale, shift: x * (1 + scale) + shift, out, scale, shift)


def _channel_rule(
    op: ir.BatchNorm | ir.GroupNorm | ir.InstanceNorm,
    x: TensorSpec,
    *parameters: TensorSpec,
) -> TensorSpec:
    positive(op, "eps")
    floats(x, *parameters)
    ranked("x", x, 3 if isinstance(op, ir.InstanceNorm) else 2)
    for name, spec in zip(op.OPERANDS[-1][1:], parameters, strict=False):
        shaped(name, spec, x.shape[1:2])
    if isinstance(op, ir.GroupNorm):
        positive(op, "num_groups")
        wanted = f"channels that make {op.num_groups} equal groups"
        require(divides(op.num_groups, x.shape[1]), "x", x, wanted)
    return x


@define(
    ir.BatchNorm,
    rule=_channel_rule,
    scratch=lambda op, x, gain, *others, out: 2 * gain.nbytes,
    in_place=1,
    strided=True,
)
def _batch_norm(
    op: ir.BatchNorm,
    x: Array,
    gain: Array,
    bias: Array,
    mean: Array,
    variance: Array,
    *,
    out: Array,
) -> None:
    np.subtract(x, by_channel(mean, x), out=out)
    out *= by_channel(gain / np.sqrt(variance + op.eps), x)
    out += by_channel(bias, x)


@define(
    ir.GroupNorm, ir.InstanceNorm, rule=_channel_rule, scratch=row_scratch, in_place=1
)
def _group_norm(
    op: ir.GroupNorm | ir.InstanceNorm, x: Array, *parameters: Array, out: Array
) -> None:
    groups = op.num_groups if isinstance(op, ir.GroupNorm) else x.shape[1]
    rows = len(x) * groups, math.prod(x.shape[1:]) // groups
    normalize(x.reshape(rows), op.eps, out.reshape(rows), centred=True)
    for apply, values in zip((np.multiply, np.add), parameters, strict=False):
        apply(out, by_channel(values, x), out=out)


def _response_rule(op: ir.LocalResponseNorm, x: TensorSpec) -> TensorSpec:
    positive(op, "size")
    floats(x)
    ranked("x", x, 2)
    return x


@define(
    ir.LocalResponseNorm,
    rule=_response_rule,
    scratch=lambda op, x, out: 4 * math.prod(x.shape[1:]),
)
def _response_norm(op: ir.LocalResponseNorm, x: Array, *, out: Array) -> None:
    squares, channels = np.empty(x.shape[1:], x.dtype), x.shape[1]
    for image, sums in zip(x, out, strict=True):
        sums[...] = np.square(image, out=squares)
        for apart in range(1, min(op.size // 2 + 1, channels)):
            sums[:-apart] += squares[apart:]
            if 2 * apart < op.size:  # an even window has one more ahead than behind
                sums[apart:] += squares[:-apart]
    out *= op.alpha / op.size
    out += op.bias
    out **= -op.beta
    out *= x


def softmax(x: Array, out: Array) -> None:
    """Along the last axis."""
    np.subtract(x, x.max(-1, keepdims=True), out=out)
    np.exp(out, out=out)
    is_pairwise = out.strides[-1] == out.itemsize  # other sums go term by term
    out /= out.sum(-1, None if is_pairwise else np.float64, keepdims=True)


def _softmax_rule(op: ir.Softmax, x: TensorSpec) -> TensorSpec:
    floats(x)
    axis_of(x, op.dim)
    return x


@define(ir.Softmax, rule=_softmax_rule, scratch=row_scratch, in_place=1, strided=True)
def _softmax(op: ir.Softmax, x: Array, *, out: Array) -> None:
    x, out = x.swapaxes(op.dim, -1), out.swapaxes(op.dim, -1)
    for tile in tiles(x.shape, whole=1):
        softmax(x[tile], out[tile])
