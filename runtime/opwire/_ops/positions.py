"""Position encodings."""

import math

import numpy as np

import opwire_graph as ir
from opwire._ops.checks import (
    attribute,
    divides,
    floats,
    indices,
    numbers,
    positive,
    require,
    shaped,
)
from opwire._ops.registry import define
from opwire._ops.tiles import tile_size, tiles
from opwire._tensors.dtypes import FLOATS
from opwire._tensors.spec import Array, TensorSpec

SINUSOID_BASE = 1e4
FARTHEST_BUCKET = 128  # the distance from which T5 uses its last bucket


def _rope_rule(
    op: ir.Rope, x: TensorSpec, pos: TensorSpec, divisors: TensorSpec | None = None
) -> TensorSpec:
    positive(op, "head_dim", "base")
    attribute(op.head_dim % 2 == 0, "head_dim", op.head_dim, "an even number")
    valid = op.rope_dim % 2 == 0 and op.rope_dim <= op.head_dim
    attribute(valid, "rope_dim", op.rope_dim, f"an even number up to {op.head_dim}")
    floats(x)
    indices("pos", pos)
    require(x.shape[-1:] == (op.head_dim,), "x", x, f"a last axis of {op.head_dim}")
    rows = x.size // op.head_dim
    wanted = f"a length that divides the {rows} rows of x"
    require(divides(pos.size, rows), "pos", pos, wanted)
    if divisors:
        floats(divisors)
        shaped("divisors", divisors, (op.head_dim // 2,))
    return x


def rope_frequencies(op: ir.Rope, divisors: Array | None = None) -> Array:
    """Radians per position for each pair that turns, in float64."""
    turning = op.rope_dim // 2
    frequencies: Array = op.base ** (-2 * np.arange(turning) / op.head_dim)
    return frequencies if divisors is None else frequencies / divisors[:turning]


@define(
    ir.Rope,
    rule=_rope_rule,
    scratch=lambda op, *operands, out: 24 * (tile_size(out.shape, 1) + op.head_dim),
    in_place=1,
)
def _rope(
    op: ir.Rope, x: Array, pos: Array, divisors: Array | None = None, *, out: Array
) -> None:
    frequencies = rope_frequencies(op, divisors)
    out[...] = x
    halves = out.reshape(pos.size, -1, 2, op.head_dim // 2)[..., : op.rope_dim // 2]
    for tile in tiles(halves.shape, whole=2):
        angles = pos.reshape(-1, 1, 1)[tile[0]] * frequencies
        cos, sin = np.cos(angles).astype(x.dtype), np.sin(angles).astype(x.dtype)
        first, second = halves[tile][..., 0, :], halves[tile][..., 1, :]
        first[...], second[...] = first * cos - second * sin, second * cos + first * sin


def _sinusoidal_rule(op: ir.SinusoidalEmbed, t: TensorSpec) -> TensorSpec:
    attribute(op.dim > 0 and op.dim % 2 == 0, "dim", op.dim, "an even number from 2 up")
    dtype = t.dtype if numbers(t) in FLOATS else "float32"
    return TensorSpec((*t.shape, op.dim), dtype)


@define(
    ir.SinusoidalEmbed,
    rule=_sinusoidal_rule,
    scratch=lambda op, t, out: 8 * (tile_size(out.shape, 1) + op.dim),
)
def _sinusoidal(op: ir.SinusoidalEmbed, t: Array, *, out: Array) -> None:
    frequencies = SINUSOID_BASE ** (np.arange(op.dim // 2) / -(op.dim // 2))
    for tile in tiles(out.shape, whole=1):
        angles = t[tile][..., None] * frequencies
        np.sin(angles, out=out[tile][..., 0::2])
        np.cos(angles, out=out[tile][..., 1::2])


def _relative_rule(
    op: ir.RelativePosEmbedding, scores: TensorSpec, table: TensorSpec
) -> TensorSpec:
    valid = 4 <= op.num_buckets < 4 * FARTHEST_BUCKET
    attribute(valid, "num_buckets", op.num_buckets, f"4 to {4 * FARTHEST_BUCKET - 1}")
    floats(scores, table)
    require(len(scores.shape) == 4, "scores", scores, "[B, H, Sq, Sk]")
    shaped("table", table, (op.num_buckets, scores.shape[1]))
    return scores


def buckets_of(distances: Array, count: int) -> Array:
    """Half of them for each direction; of those, half exact and half logarithmic."""
    side, exact = count // 2, count // 4
    size = np.abs(distances)
    scale = np.log2(np.maximum(size, exact) / exact) / math.log2(
        FARTHEST_BUCKET / exact
    )
    far = exact + (scale * (side - exact) + 1e-9).astype(int)  # a whole power is exact
    near_or_far = np.where(size < exact, size, np.minimum(far, side - 1))
    buckets: Array = near_or_far + side * (distances > 0)
    return buckets


@define(
    ir.RelativePosEmbedding,
    rule=_relative_rule,
    scratch=lambda op, scores, table, out: 64 * sum(scores.shape[2:]),
    in_place=1,
)
def _relative(
    op: ir.RelativePosEmbedding, scores: Array, table: Array, *, out: Array
) -> None:
    _, heads, queries, keys = scores.shape
    buckets = buckets_of(np.arange(1 - queries, keys), op.num_buckets)
    for head in range(heads):
        # The bias depends on key - query alone, so its rows are windows on one line.
        rows = np.lib.stride_tricks.sliding_window_view(table[buckets, head], keys)
        np.add(scores[:, head], rows[::-1], out=out[:, head])
