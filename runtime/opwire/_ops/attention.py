"""Attention, and the rotary embedding that comes before it."""

import numpy as np

import opwire_graph as ir
from opwire._errors import InvalidGraph
from opwire._ops.checks import broadcast, floats, indices, positive, require
from opwire._ops.registry import define
from opwire._spec import Array, TensorSpec


def _rope_rule(
    op: ir.Rope, x: TensorSpec, pos: TensorSpec, divisors: TensorSpec | None = None
) -> TensorSpec:
    positive(op, "head_dim", "base")
    if op.head_dim % 2 or op.rope_dim % 2 or op.rope_dim > op.head_dim:
        raise InvalidGraph(
            f"head_dim is {op.head_dim} and rope_dim {op.rope_dim}, expected both even "
            "and rope_dim no larger"
        )
    floats(x)
    indices("pos", pos)
    require(x.shape[-1:] == (op.head_dim,), "x", x, f"a last axis of {op.head_dim}")
    rows = x.size // op.head_dim
    is_shared_evenly = pos.size > 0 and rows % pos.size == 0
    require(is_shared_evenly, "pos", pos, f"a length that divides the {rows} rows of x")
    if divisors:
        floats(divisors)
        pairs = op.head_dim // 2
        require(divisors.shape == (pairs,), "divisors", divisors, f"[{pairs}]")
    return x


def rope_frequencies(op: ir.Rope, divisors: Array | None = None) -> Array:
    """Radians per position for each pair that turns, in float64."""
    turning = op.rope_dim // 2
    frequencies: Array = op.base ** (-2 * np.arange(turning) / op.head_dim)
    return frequencies if divisors is None else frequencies / divisors[:turning]


@define(ir.Rope, rule=_rope_rule, in_place=True)
def _rope(
    op: ir.Rope, x: Array, pos: Array, divisors: Array | None = None, *, out: Array
) -> None:
    angles = pos.reshape(-1, 1, 1) * rope_frequencies(op, divisors)
    cos, sin = np.cos(angles).astype(x.dtype), np.sin(angles).astype(x.dtype)
    out[...] = x
    halves = out.reshape(pos.size, -1, 2, op.head_dim // 2)[..., : op.rope_dim // 2]
    first, second = halves[:, :, 0], halves[:, :, 1]
    first[...], second[...] = first * cos - second * sin, second * cos + first * sin


def _sequence_length(name: str, spec: TensorSpec, heads: int, head_dim: int) -> int:
    if len(spec.shape) == 4:
        fits = (spec.shape[1], spec.shape[3]) == (heads, head_dim)
        require(fits, name, spec, f"[B, {heads}, S, {head_dim}]")
        return spec.shape[2]
    fits = 0 < len(spec.shape) < 4 and spec.size % (heads * head_dim) == 0
    require(fits, name, spec, f"whole tokens of {heads} heads of {head_dim}")
    return spec.size // (heads * head_dim)


def _sdpa_rule(
    op: ir.Sdpa,
    q: TensorSpec,
    k: TensorSpec,
    v: TensorSpec,
    mask: TensorSpec | None = None,
) -> TensorSpec:
    positive(op, "num_heads", "kv_heads", "head_dim")
    if op.num_heads % op.kv_heads:
        raise InvalidGraph(
            f"num_heads is {op.num_heads}, expected a multiple of kv_heads, "
            f"{op.kv_heads}"
        )
    floats(q, k, v, *[mask] if mask else [])
    queries = _sequence_length("q", q, op.num_heads, op.head_dim)
    keys = _sequence_length("k", k, op.kv_heads, op.head_dim)
    values = _sequence_length("v", v, op.kv_heads, op.head_dim)
    require(values == keys, "v", v, f"{keys} tokens, as k has")
    batch = q.shape[:-3]
    for name, spec in ("k", k), ("v", v):
        require(spec.shape[:-3] == batch, name, spec, f"the rank and batch of q, {q}")
    least = max(queries, 1) if op.causal else 1
    require(keys >= least, "k", k, f"{least} tokens or more")
    if mask:
        scores = (*(batch or (1,)), op.num_heads, queries, keys)
        fits = broadcast(mask.shape, scores) == scores
        require(fits, "mask", mask, f"a shape that broadcasts to {list(scores)}")
    return q


def _by_head(x: Array, heads: int, head_dim: int) -> Array:
    """A view as [B, heads, S, head_dim]."""
    return x if x.ndim == 4 else x.reshape(1, -1, heads, head_dim).swapaxes(1, 2)


@define(ir.Sdpa, rule=_sdpa_rule)
def _sdpa(
    op: ir.Sdpa, q: Array, k: Array, v: Array, mask: Array | None = None, *, out: Array
) -> None:
    q, out = (_by_head(x, op.num_heads, op.head_dim) for x in (q, out))
    k, v = (_by_head(x, op.kv_heads, op.head_dim) for x in (k, v))
    queries, keys = q.shape[2], k.shape[2]
    if mask is not None:
        mask = np.broadcast_to(mask, (*q.shape[:3], keys))
    is_future = np.arange(keys) > np.arange(keys - queries, keys)[:, None]
    group = op.num_heads // op.kv_heads
    for head in range(op.kv_heads):  # one at a time, to hold fewer scores
        sharing = slice(head * group, (head + 1) * group)
        scores = q[:, sharing] @ k[:, head, None].mT
        scores *= op.head_dim**-0.5
        if mask is not None:
            scores += mask[:, sharing]
        if op.causal:
            np.copyto(scores, -np.inf, where=is_future)
        scores -= scores.max(-1, keepdims=True)
        np.exp(scores, out=scores)
        scores /= scores.sum(-1, keepdims=True)
        out[:, sharing] = scores @ v[:, head, None]
