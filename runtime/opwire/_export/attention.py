"""Exporters of attention and of position encodings."""

import math
from typing import Any

import numpy as np

import opwire_graph as ir
from opwire._export.writer import Writer, exports
from opwire._ops.positions import (
    FARTHEST_BUCKET,
    SINUSOID_BASE,
    buckets_of,
    rope_frequencies,
)
from opwire._program.value import Value


def _by_head(b: Writer, x: Value, heads: int, head_dim: int) -> Value:
    """Arrange x as [B, heads, S, head_dim]."""
    if x.ndim == 4:
        return x
    tokens = x.spec.size // (heads * head_dim)
    return b.view(x, (1, tokens, heads, head_dim)).transpose(0, 2, 1, 3)


@exports(ir.Sdpa, ir.SdpaCross, ir.SdpaWindow, ir.SdpaSliding, ir.FlashAttention)
def _attention(b: Writer, op: Any, x: Value, k: Value, v: Value, *mask: Value) -> Value:
    heads, width = op.num_heads, op.head_dim
    kv_heads = getattr(op, "kv_heads", heads)
    q = _by_head(b, x, heads, width)
    k, v = (_by_head(b, each, kv_heads, width) for each in (k, v))
    (batch, _, queries, _), keys = q.shape, k.shape[2]
    grouped = batch, kv_heads, heads // kv_heads * queries  # by their key head
    scores = b.matmul(b.view(q, (*grouped, width)), k) * width**-0.5
    scores = sum(mask, b.view(scores, (batch, heads, queries, keys)))
    if (is_seen := _seen(b, op, queries, keys)) is not None:
        scores = b.where(is_seen, scores, -math.inf)
    y = b.view(b.view(b.softmax(scores), (*grouped, keys)) @ v, q.shape)
    return y if x.ndim == 4 else b.view(y.transpose(0, 2, 1, 3), x.shape)


def _seen(b: Writer, op: ir.Op, queries: Any, keys: Any) -> Value | None:
    """The mask of the keys that each query sees, or None if it sees all."""
    if isinstance(op, ir.SdpaCross) or (isinstance(op, ir.Sdpa) and not op.causal):
        return None
    query = b.view(b.arange(queries) + b.scalar(keys - queries), (queries, 1))
    key = b.arange(keys)
    if isinstance(op, ir.SdpaWindow):
        return b.equal(query // op.window_size, key // op.window_size)
    if isinstance(op, ir.SdpaSliding):
        return (key <= query) & (query - op.window < key)
    return key <= query


@exports(ir.SdpaScaled)
def _scaled_attention(
    b: Writer, op: ir.SdpaScaled, q: Value, k: Value, v: Value, *mask: Value
) -> Value:
    weights = b.softmax(sum(mask, b.matmul(q, k) * op.scale))
    return (b.where(b.isnan(weights), 0.0, weights) if op.zeroes_nan else weights) @ v


@exports(ir.Rope)
def _rope(b: Writer, op: ir.Rope, x: Value, pos: Value, *divisors: Value) -> Value:
    tokens, half, turning = pos.spec.size, op.head_dim // 2, op.rope_dim // 2
    if not turning or tokens == 0:
        return x
    frequencies = b.array(rope_frequencies(op))
    for each in divisors:
        frequencies /= each[:turning].astype("float64")
    angles = b.view(pos, (tokens, 1, 1, 1)).astype("float64") * frequencies
    cos, sin = b.cos(angles).astype(x.dtype), b.sin(angles).astype(x.dtype)
    halves = b.view(x, (tokens, x.spec.size // op.head_dim // tokens, 2, half))
    first, second = b.chunk(halves[..., :turning], 2, 2)
    y = b.concat(first * cos - second * sin, second * cos + first * sin, axis=2)
    if turning < half:
        y = b.concat(y, halves[..., turning:], axis=3)
    return b.view(y, x.shape)


@exports(ir.SinusoidalEmbed)
def _sinusoidal(b: Writer, op: ir.SinusoidalEmbed, t: Value) -> Value:
    half = op.dim // 2
    frequencies = b.array(SINUSOID_BASE ** (np.arange(half)[:, None] / -half))
    angles = b.view(t, (*t.shape, 1, 1)).astype("float64") * frequencies
    pairs = b.concat(b.sin(angles), b.cos(angles), axis=-1).astype("float32")
    return b.view(pairs, (*t.shape, op.dim))


@exports(ir.RelativePosEmbedding)
def _relative(b: Writer, op: ir.RelativePosEmbedding, x: Value, table: Value) -> Value:
    (queries, keys), far = x.shape[2:], FARTHEST_BUCKET
    distances = b.arange(keys) - b.view(b.arange(queries), (queries, 1))
    buckets = b.array(buckets_of(np.arange(-far, far + 1), op.num_buckets), "int64")
    return x + b.gather(table.T, buckets[b.clamp(distances, -far, far) + far], 1)
