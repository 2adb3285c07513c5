"""Lay weights out for the float32 layers. Each function fills zeroed memory."""

from collections.abc import Iterable, Sequence

import numpy as np

import opwire_graph as ir
from opwire._tensors.spec import Array

STRIP = 16  # filters that are packed side by side
POINTS = 36  # products for each patch, by Winograd's method

# The points of generic_layers.h. A filter is a polynomial, which is evaluated at each.
_FINITE = (0, 0.625, -0.625, 1.5, -1.5)
_LINE = np.array(
    [p ** np.arange(3) / np.prod([p - q for q in _FINITE if q != p]) for p in _FINITE]
    + [np.array([0, 0, 1])]
)
_SQUARE = np.kron(_LINE, _LINE)


def strip_count(filters: int) -> int:
    return -(filters // -STRIP)


def pack_filters(w: Array, groups: int, packed: Array) -> None:
    """From [filters, channels, *kernel], to [groups, strips, *kernel, channels, 16]."""
    taps = np.moveaxis(w, 1, -1)
    grouped = taps.reshape(groups, -1, *taps.shape[1:])
    strips = packed.reshape(groups, -1, *taps.shape[1:], STRIP)
    for strip in range(strips.shape[1]):
        some = grouped[:, strip * STRIP : (strip + 1) * STRIP]
        strips[:, strip, ..., : some.shape[1]] = np.moveaxis(some, 1, -1)


def pack_depthwise(w: Array, packed: Array) -> None:
    """From [channels, 1, *kernel], to [*kernel, channels]."""
    packed.reshape(*w.shape[2:], len(w))[...] = np.moveaxis(w[:, 0], 0, -1)


def pack_points(w: Array, packed: Array) -> None:
    """From [filters, channels, 3, 3], to [strips, 36, channels, 16]."""
    strips = packed.reshape(-1, POINTS, w.shape[1], STRIP)
    for index, strip in enumerate(strips):
        some = w[index * STRIP : (index + 1) * STRIP].transpose(2, 3, 1, 0)
        taps = some.astype(np.float64, "C").reshape(9, -1)
        points = np.einsum("pt,tn->pn", _SQUARE, taps)  # BLAS's threads cost more here
        strip[..., : some.shape[-1]] = points.reshape(POINTS, *some.shape[2:])
        del points, taps


def points_bytes(channels: int) -> int:
    """What `pack_points` holds meanwhile."""
    return 8 * (9 + POINTS) * STRIP * channels


def fold_affine(steps: Iterable[tuple[ir.Op, Sequence[Array]]], out: Array) -> None:
    """The scale and then the shift of each channel, which do the same as the steps."""
    scale, shift = both = np.zeros((2, out.size // 2))
    scale += 1
    for op, operands in steps:
        values = [operand.reshape(-1) for operand in operands]
        if isinstance(op, ir.BatchNorm):
            gain, bias, mean, variance = values
            shift -= mean
            both *= gain / np.sqrt(variance + op.eps, dtype=np.float64)
            shift += bias
        elif isinstance(op, ir.Mul):
            scale *= values[0]
            np.multiply(shift, values[0], out=shift, where=shift != 0)
        else:
            shift += -values[0] if isinstance(op, ir.Sub) else values[0]
    out[...] = both.reshape(-1)
