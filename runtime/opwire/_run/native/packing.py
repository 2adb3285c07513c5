"""Lay weights out for the layers' kernels. Each function fills zeroed memory."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

import opwire_graph as ir
from opwire._tensors.spec import Array

STRIP = 16  # a panel's filters are padded to a multiple of this
BUFFER_BYTES = 8 * 8192  # through which NumPy casts the terms of a sum
POINTS = 36  # products for each patch, by Winograd's method

# The points of generic_winograd.h. A filter is a polynomial, evaluated at each.
_FINITE = (0, 0.625, -0.625, 1.5, -1.5)
_LINE = np.array(
    [p ** np.arange(3) / np.prod([p - q for q in _FINITE if q != p]) for p in _FINITE]
    + [np.array([0, 0, 1])]
)
_SQUARE = np.kron(_LINE, _LINE)
_UNREAD = 2**-12  # a weight below this share of its filter's largest is as good as zero


def padded_filters(filters: int) -> int:
    return filters + -filters % STRIP


def _strips(w: Array, span: int, packed: Array) -> Iterator[tuple[Array, Array]]:
    """A few filters at a time, each with their place in a panel: [columns, filters]."""
    depth = packed.size // padded_filters(len(w))
    for start in range(0, len(w), span):
        filters = w[start : start + span]
        panel = packed[start * depth : (start + span) * depth].reshape(depth, -1)
        for first in range(0, len(filters), STRIP):
            some = filters[first : first + STRIP]
            yield some, panel[:, first : first + len(some)]


def pack_filters(groups: int, span: int, w: Array, packed: Array) -> None:
    """From [filters, channels, *kernel], to panels of [*kernel, channels, filters]."""
    for group, panels in zip(
        np.split(w, groups), packed.reshape(groups, -1), strict=True
    ):
        for some, place in _strips(group, span, panels):
            # Each np.moveaxis would leave tuples in CPython's free list: 112 KB in all.
            taps = some.transpose(*range(2, w.ndim), 1, 0)
            place.reshape(taps.shape)[...] = taps


def pack_depthwise(w: Array, packed: Array) -> None:
    """From [channels, 1, *kernel], to [*kernel, channels]."""
    packed.reshape(*w.shape[2:], len(w))[...] = np.moveaxis(w[:, 0], 0, -1)


def pack_codes(groups: int, span: int, w: Array, zero: Array, packed: Array) -> None:
    """Pack as `pack_filters` does, with four signed codes in place of each value."""
    words = packed.view(np.int32).reshape(groups, -1)
    for group, panels in zip(np.split(w, groups), words, strict=True):
        for some, place in _strips(group, span, panels):
            place[...] = _signed_rows(some).view(np.int32).T


def _signed_rows(filters: Array) -> Array:
    """Each filter's codes as int8, channels last, and padded to whole words."""
    count, size = len(filters), filters[0].size
    rows = np.zeros((count, size + -size % 4), filters.dtype)
    rows[:, :size] = filters.transpose(0, *range(2, filters.ndim), 1).reshape(count, -1)
    if filters.dtype == np.uint8:
        rows[:, :size] ^= 128
    return rows.view(np.int8)


def mark_wide_lines(groups: int, w: Array, marks: Array) -> None:
    """A byte for each four columns of each strip: see `wide_lines` in quantized.h."""
    flags = marks.view(np.bool_)
    for group in np.split(w, groups):
        for first in range(0, len(group), STRIP):
            rows = _signed_rows(group[first : first + STRIP])
            sums = np.add(rows[:, ::2], rows[:, 1::2], dtype=np.int16)
            is_wide = np.abs(sums, out=sums).max(0) > 128
            line, flags = np.split(flags, [len(is_wide) // 2])
            line[:] = is_wide[::2] | is_wide[1::2]
            del rows, sums


def pack_depthwise_codes(w: Array, zero: Array, packed: Array) -> None:
    """From [channels, 1, *kernel], to int32 of [taps, channels], less their zeros."""
    taps = packed.view(np.int32).reshape(w[0].size, -1)[:, : len(w)]
    taps[...] = w.reshape(len(w), -1).T
    taps -= zero


def filter_sums(groups: int, w: Array, zero: Array, *rest: Array) -> None:
    """Three rows of int32: each filter's bias, sum less its zero, and signed zero."""
    *bias, packed = rest
    zeros = np.broadcast_to(zero, len(w)).astype(np.int64)
    sums = w.sum(tuple(range(1, w.ndim)), np.int64) - w[0].size * zeros
    zeros -= 128 * (w.dtype == np.uint8)
    rows = packed.view(np.int32).reshape(3, groups, -1)[..., : len(w) // groups]
    for row, values in zip(rows, (*(bias or [0 * zeros]), sums, zeros), strict=True):
        row[...] = values.reshape(groups, -1)


def pack_points(span: int, w: Array, packed: Array) -> None:
    """From [filters, channels, 3, 3], to panels of [36, channels, filters]."""
    for some, place in _strips(w, span, packed):
        taps = some.transpose(2, 3, 1, 0).astype(np.float64, "C").reshape(9, -1)
        points = np.einsum("pt,tn->pn", _SQUARE, taps)  # BLAS's threads cost more here
        place[...] = points.reshape(place.shape)
        del points, taps


def points_bytes(channels: int) -> int:
    """The most that `pack_points` or `channel_gains` holds meanwhile."""
    return 8 * (9 + POINTS) * STRIP * channels


def channel_gains(w: Array, gains: Array) -> None:
    """How much each channel counts in a window's size; see `suits_points` in C.

    That size stands for a result's terms only if each filter reads every channel, and
    most of its window. Where one does not, as when it is pruned, the gains are NaN.
    """
    strips = [w[start : start + STRIP] for start in range(0, len(w), STRIP)]
    for some in strips:
        np.maximum(gains, np.abs(some).max(0).max((1, 2)), out=gains)
    is_read, largest = gains > 0, gains.max()
    for some in strips:
        sizes = np.abs(some[:, is_read]) / gains[is_read, None, None]
        unread = sizes < _UNREAD * sizes.max((1, 2, 3), keepdims=True, initial=0)
        is_sparse = (4 * unread.sum((1, 2, 3)) > unread[0].size).any()
        if is_sparse or unread.all((2, 3)).any():
            largest = np.nan
    # However small its weights, a huge value must count, as its transform may overflow.
    gains[...] = np.maximum(gains / np.clip(largest, 1e-30, 1), 1e-12)


def affine_signs(op: ir.Op) -> str:
    """Whether each of the op's terms is added or multiplies."""
    return {ir.BatchNorm: "+*+", ir.Mul: "*"}.get(type(op), "+")


def affine_terms(
    ops: Sequence[ir.Op], operands: Iterable[Array], terms: Iterable[Array]
) -> None:
    """Fill in a value for each channel, for each of the ops' terms."""
    values, rows = (operand.reshape(-1) for operand in operands), iter(terms)
    for op in ops:
        if isinstance(op, ir.BatchNorm):
            gain, bias, mean, variance = islice(values, 4)
            np.negative(mean, out=next(rows))
            np.divide(gain, np.sqrt(variance + op.eps), out=next(rows))
            next(rows)[...] = bias
        else:
            next(rows)[...] = -next(values) if isinstance(op, ir.Sub) else next(values)
