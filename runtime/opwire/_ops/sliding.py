"""Sliding-window attention: Sdpa over the latest keys, under a band mask."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import opwire_graph as ir
from opwire._ops.attention import (
    attention,
    attention_rule,
    by_head,
    held_bytes,
    lengths,
)
from opwire._ops.checks import positive
from opwire._ops.registry import define
from opwire._tensors.spec import Array, TensorSpec


def _causal(op: ir.SdpaSliding) -> ir.Sdpa:
    return ir.Sdpa(op.num_heads, op.kv_heads, op.head_dim, causal=True)


def _rule(
    op: ir.SdpaSliding, q: TensorSpec, k: TensorSpec, v: TensorSpec
) -> TensorSpec:
    positive(op, "window")
    return attention_rule(_causal(op), q, k, v)


def _scratch(
    op: ir.SdpaSliding, q: TensorSpec, k: TensorSpec, v: TensorSpec, *, out: TensorSpec
) -> int:
    queries, keys = lengths(_causal(op), q, k)
    keys = min(keys, op.window + queries - 1)
    return held_bytes(_causal(op), queries, keys) + 16 * (queries + keys)


@define(ir.SdpaSliding, rule=_rule, scratch=_scratch)
def _sliding(op: ir.SdpaSliding, q: Array, k: Array, v: Array, *, out: Array) -> None:
    q, out = (by_head(x, op.num_heads, op.head_dim) for x in (q, out))
    queries = q.shape[2]
    seen = slice(-(op.window + queries - 1), None)
    k, v = (by_head(x, op.kv_heads, op.head_dim)[:, :, seen] for x in (k, v))
    keys = k.shape[2]
    ages = np.arange(keys - 1, -queries, -1)  # the mask's rows are windows on this line
    line = np.where(ages < op.window, q.dtype.type(0), -np.inf)
    attention(_causal(op), q, k, v, sliding_window_view(line, keys)[::-1], out=out)
