"""SdpaScaled: attention as exporters write it out, with any scale."""

import numpy as np

import opwire_graph as ir
from opwire._ops.checks import at_least, floats, require, shaped, spreads
from opwire._ops.linear import multiplying, product_scratch
from opwire._ops.norms import softmax
from opwire._ops.registry import define
from opwire._ops.tiles import tile_size, tiles
from opwire._tensors.spec import Array, TensorSpec

_QUERIES = 8  # times as many scores as a tile has, for products of a useful size


def _rule(
    op: ir.SdpaScaled,
    q: TensorSpec,
    k: TensorSpec,
    v: TensorSpec,
    mask: TensorSpec | None = None,
) -> TensorSpec:
    dtype = floats(q, k, v, mask)
    for name, spec in ("q", q), ("k", k), ("v", v):
        require(len(spec.shape) == 4, name, spec, "[B, heads, S, width]")
    *lead, queries, width = q.shape
    keys = k.shape[2]
    require(at_least(keys, 1) or queries == 0, "k", k, "1 token or more")
    shaped("k", k, (*lead, keys, width))
    shaped("v", v, (*lead, keys, v.shape[3]))
    if mask:
        spreads("mask", mask, (*lead, queries, keys))
    return TensorSpec((*lead, queries, v.shape[3]), dtype)


def _tiling(q: TensorSpec | Array, k: TensorSpec | Array) -> tuple[int, ...]:
    return *q.shape[:3], -(k.shape[2] // -_QUERIES)


def _scratch(
    op: ir.SdpaScaled,
    q: TensorSpec,
    k: TensorSpec,
    *others: TensorSpec,
    out: TensorSpec,
) -> int:
    rows = tile_size(_tiling(q, k), whole=1) // _tiling(q, k)[-1]
    sums = product_scratch(k.shape[2], rows * out.shape[3])
    return int(rows * (4 + op.zeroes_nan) * (k.shape[2] + 2) + sums)


@define(ir.SdpaScaled, rule=_rule, scratch=_scratch, strided=True)
def _attention(
    op: ir.SdpaScaled, q: Array, k: Array, v: Array, *mask: Array, out: Array
) -> None:
    for tile in tiles(_tiling(q, k), whole=1):
        scores = q[tile] @ k[tile[:2]].mT
        scores *= op.scale
        for each in mask:
            scores += np.broadcast_to(each, (*q.shape[:3], k.shape[2]))[tile]
        softmax(scores, scores)
        if op.zeroes_nan:
            np.copyto(scores, 0, where=np.isnan(scores))
        multiplying(scores, v[tile[:2]].mT, out[tile])()
        del scores
