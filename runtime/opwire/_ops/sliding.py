"""Sliding-window attention: Sdpa over the latest keys, under a band mask."""

import numpy as np

import opwire_graph as ir
from opwire._ops.attention import _by_head, _sdpa, _sdpa_rule
from opwire._ops.checks import positive
from opwire._ops.registry import define
from opwire._spec import Array, TensorSpec


def _causal(op: ir.SdpaSliding) -> ir.Sdpa:
    return ir.Sdpa(op.num_heads, op.kv_heads, op.head_dim, causal=True)


def _rule(
    op: ir.SdpaSliding, q: TensorSpec, k: TensorSpec, v: TensorSpec
) -> TensorSpec:
    positive(op, "window")
    return _sdpa_rule(_causal(op), q, k, v)


@define(ir.SdpaSliding, rule=_rule)
def _sliding(op: ir.SdpaSliding, q: Array, k: Array, v: Array, *, out: Array) -> None:
    q, out = (_by_head(x, op.num_heads, op.head_dim) for x in (q, out))
    queries = q.shape[2]
    seen = slice(-(op.window + queries - 1), None)
    k, v = (_by_head(x, op.kv_heads, op.head_dim)[:, :, seen] for x in (k, v))
    keys = k.shape[2]
    age = np.arange(keys - queries, keys)[:, None] - np.arange(keys)
    mask = np.where(age < op.window, q.dtype.type(0), -np.inf)
    _sdpa(_causal(op), q, k, v, mask, out=out)
