"""Attention. Its variants differ in their heads, and in which keys a query sees."""

import math
from typing import TypeAlias

import numpy as np

import opwire_graph as ir
from opwire._base.errors import ShapeMismatch
from opwire._ops.checks import (
    at_least,
    attribute,
    divides,
    floats,
    positive,
    require,
    spreads,
)
from opwire._ops.linear import LONG_SUM, multiplying, product_scratch
from opwire._ops.norms import softmax
from opwire._ops.registry import define
from opwire._tensors.spec import Array, TensorSpec
from opwire._tensors.symbolic import Dim

_Attention: TypeAlias = ir.Sdpa | ir.SdpaCross | ir.SdpaWindow | ir.FlashAttention

_HELD_SCORES = 1 << 17  # at a time, unless one query has more


def _as_sdpa(op: _Attention) -> ir.Sdpa:
    if isinstance(op, ir.Sdpa):
        return op
    if isinstance(op, ir.FlashAttention):
        return ir.Sdpa(op.num_heads, op.kv_heads, op.head_dim, causal=True)
    return ir.Sdpa(op.num_heads, op.num_heads, op.head_dim, causal=False)


def _sequence_length(name: str, spec: TensorSpec, heads: int, head_dim: int) -> Dim:
    if len(spec.shape) == 4:
        valid = (spec.shape[1], spec.shape[3]) == (heads, head_dim)
        require(valid, name, spec, f"[B, {heads}, S, {head_dim}]")
        return spec.shape[2]
    valid = 0 < len(spec.shape) < 4 and divides(heads * head_dim, spec.size)
    require(valid, name, spec, f"whole tokens of {heads} heads of {head_dim}")
    return spec.size // (heads * head_dim)


def lengths(op: ir.Sdpa, q: TensorSpec, k: TensorSpec) -> tuple[Dim, Dim]:
    return (
        _sequence_length("q", q, op.num_heads, op.head_dim),
        _sequence_length("k", k, op.kv_heads, op.head_dim),
    )


def attention_rule(
    op: _Attention,
    q: TensorSpec,
    k: TensorSpec,
    v: TensorSpec,
    mask: TensorSpec | None = None,
) -> TensorSpec:
    op = _as_sdpa(op)
    positive(op, "num_heads", "kv_heads", "head_dim")
    wanted = f"a multiple of kv_heads, {op.kv_heads}"
    attribute(op.num_heads % op.kv_heads == 0, "num_heads", op.num_heads, wanted)
    floats(q, k, v, mask)
    queries, keys = lengths(op, q, k)
    values = _sequence_length("v", v, op.kv_heads, op.head_dim)
    require(values == keys, "v", v, f"{keys} tokens, as k has")
    batch = q.shape[:-3]
    for name, spec in ("k", k), ("v", v):
        require(spec.shape[:-3] == batch, name, spec, "the rank and batch of q")
    least = queries if op.causal or queries == 0 else 1
    require(at_least(keys, least), "k", k, f"{least} tokens or more")
    if mask:
        spreads("mask", mask, (*(batch or (1,)), op.num_heads, queries, keys))
    return q


def _block(op: ir.Sdpa, queries: int, keys: int) -> tuple[int, int]:
    """How many key heads and queries to compute at a time."""
    rows = max(1, _HELD_SCORES // max(1, op.num_heads // op.kv_heads * keys))
    return min(op.kv_heads, max(1, rows // max(1, queries))), min(queries, rows)


def held_bytes(op: ir.Sdpa, queries: int, keys: int) -> int:
    """Bytes for a block's scores, sums and causal mask, with up to so many keys."""
    group, rows = op.num_heads // op.kv_heads, op.num_heads * queries
    scores = min(rows * keys, max(_HELD_SCORES, group * keys))
    sums = min(rows, _HELD_SCORES // max(1, min(queries, keys)) + group)
    mask = min(queries**2, _HELD_SCORES) + 8 * min(queries, sums)
    long = product_scratch(
        keys, min(rows, max(_HELD_SCORES // LONG_SUM, group)) * op.head_dim
    )
    return 4 * (scores + sums) + op.causal * mask + long


def _scratch(
    op: _Attention, q: TensorSpec, k: TensorSpec, *others: TensorSpec, out: TensorSpec
) -> int:
    sdpa = _as_sdpa(op)
    return held_bytes(sdpa, *lengths(sdpa, q, k))


def by_head(x: Array, heads: int, head_dim: int) -> Array:
    """A view as [B, heads, S, head_dim]."""
    if x.ndim == 4:
        return x
    if x.size % (heads * head_dim):  # a cache's rule sees its room, not its rows
        raise ShapeMismatch(
            f"a cache has {x.size} values so far, expected whole tokens of {heads} "
            f"heads of {head_dim}"
        )
    return x.reshape(1, -1, heads, head_dim).swapaxes(1, 2)


@define(
    ir.Sdpa,
    ir.SdpaCross,
    ir.FlashAttention,
    rule=attention_rule,
    scratch=_scratch,
)
def attention(
    op: _Attention,
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    *,
    out: Array,
) -> None:
    op = _as_sdpa(op)
    q, out = (by_head(x, op.num_heads, op.head_dim) for x in (q, out))
    k, v = (by_head(x, op.kv_heads, op.head_dim)[:, :, None] for x in (k, v))
    batch, queries, keys = len(q), q.shape[2], k.shape[3]
    if op.causal and keys < queries:  # likewise only in a cache
        raise ShapeMismatch(f"k has {keys} tokens so far, expected {queries} or more")
    grouped = batch, op.kv_heads, op.num_heads // op.kv_heads, queries
    if mask is not None:
        mask = np.broadcast_to(mask, (*q.shape[:3], keys)).reshape(*grouped, keys)
    q, out = q.reshape(*grouped, -1), out.reshape(*grouped, -1)
    head_step, query_step = _block(op, queries, keys)
    blocks = batch, math.ceil(op.kv_heads / head_step), math.ceil(queries / query_step)
    for sample, head_block, query_block in np.ndindex(blocks):
        heads = sample, slice(head_block * head_step, (head_block + 1) * head_step)
        end = min(queries, (query_block + 1) * query_step)
        rows = *heads, slice(None), slice(query_block * query_step, end)
        seen = keys - queries + end if op.causal else keys
        _attend(
            q[rows],
            k[heads][..., :seen, :],
            v[heads][..., :seen, :],
            None if mask is None else mask[rows][..., :seen],
            op.causal,
            out[rows],
        )


def _attend(
    q: Array, k: Array, v: Array, mask: Array | None, causal: bool, out: Array
) -> None:
    """One block. Where it is causal, the last query sees just these keys."""
    scores = q @ k.mT
    scores *= q.shape[-1] ** -0.5
    if mask is not None:
        scores += mask
    if causal and (rows := q.shape[-2]) > 1:
        order = np.arange(rows)
        np.copyto(scores[..., -rows:], -np.inf, where=order > order[:, None])
    softmax(scores, scores)
    multiplying(scores, v.mT, out)()


def _window_rule(
    op: ir.SdpaWindow, q: TensorSpec, k: TensorSpec, v: TensorSpec
) -> TensorSpec:
    positive(op, "window_size")
    attention_rule(op, q, k, v)
    queries, keys = lengths(_as_sdpa(op), q, k)
    require(keys == queries, "k", k, f"{queries} tokens, as q has")
    return q


def _window_scratch(
    op: ir.SdpaWindow, q: TensorSpec, k: TensorSpec, v: TensorSpec, *, out: TensorSpec
) -> int:
    sdpa = _as_sdpa(op)
    whole, rest = divmod(lengths(sdpa, q, k)[0], op.window_size)
    return max(held_bytes(sdpa, n, n) for n in (min(whole, 1) * op.window_size, rest))


@define(ir.SdpaWindow, rule=_window_rule, scratch=_window_scratch)
def _window(op: ir.SdpaWindow, q: Array, k: Array, v: Array, *, out: Array) -> None:
    arrays = [by_head(x, op.num_heads, op.head_dim) for x in (q, k, v, out)]
    for start in range(0, arrays[0].shape[2], op.window_size):
        q, k, v, out = (x[:, :, start : start + op.window_size] for x in arrays)
        attention(op, q, k, v, out=out)


def _cache_rule(
    op: ir.KvCache, k: TensorSpec, v: TensorSpec, *, tokens: Dim, rows: Dim
) -> tuple[TensorSpec, ...]:
    for name, spec in ("k", k), ("v", v):
        is_whole = tokens != 0 and divides(tokens, spec.size)
        require(is_whole, name, spec, f"one row for each of {tokens} tokens")
    return tuple(TensorSpec((rows, s.size // tokens), s.dtype) for s in (k, v))


@define(ir.KvCache, rule=_cache_rule, stateful=True, strided=True, keeps_float16=True)
def _append(op: ir.KvCache, *operands: Array, out: tuple[Array, Array]) -> None:
    for new, cache in zip(operands, out, strict=True):
        cache.reshape(-1)[cache.size - new.size :].reshape(new.shape)[...] = new
