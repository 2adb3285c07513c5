"""Ops that apply a matrix: products and table look-ups."""

import numpy as np

import opwire_graph as ir
from opwire._errors import InvalidInput
from opwire._ops.checks import broadcast, indices, require, same_dtype
from opwire._ops.registry import define
from opwire._spec import Array, TensorSpec


def _matmul_rule(op: ir.Matmul, x: TensorSpec, w: TensorSpec) -> TensorSpec:
    require(len(w.shape) >= 2, "w", w, "[..., N, K]")
    *stack, rows, width = w.shape
    require(x.shape[-1:] == (width,), "x", x, f"a last axis of {width}, as w is {w}")
    batch = broadcast(x.shape[:-2], tuple(stack))
    return TensorSpec((*batch, *x.shape[-2:-1], rows), same_dtype(x, w))


@define(ir.Matmul, rule=_matmul_rule)
def _matmul(op: ir.Matmul, x: Array, w: Array, *, out: Array) -> None:
    np.matmul(x, w.mT, out=out)


def _embed_rule(op: ir.Op, ids: TensorSpec, table: TensorSpec) -> TensorSpec:
    indices("ids", ids)
    require(len(table.shape) == 2, "table", table, "[rows, width]")
    return TensorSpec((*ids.shape, table.shape[1]), table.dtype)


def check_ids(ids: Array, rows: int) -> None:
    if (outside := ids[(ids < 0) | (ids >= rows)]).size:
        raise InvalidInput(f"id {outside[0]} is not in 0 to {rows - 1}")


@define(ir.TokenEmbed, ir.PosEmbed, rule=_embed_rule)
def _embed(op: ir.Op, ids: Array, table: Array, *, out: Array) -> None:
    check_ids(ids, len(table))
    np.take(table, ids, axis=0, out=out, mode="clip")  # "raise" would buffer `out`
