"""Ops that apply a matrix: products, inverses and table look-ups."""

import math
from functools import partial

import numpy as np

import opwire_graph as ir
from opwire._base.errors import InvalidInput
from opwire._ops.checks import (
    broadcast,
    floats,
    indices,
    mismatch,
    numbers,
    positive,
    ranked,
    require,
    shaped,
    spreads,
)
from opwire._ops.elementwise import arithmetic, check_overflow
from opwire._ops.registry import Call, define
from opwire._ops.tiles import TILE
from opwire._tensors.dtypes import FLOATS
from opwire._tensors.spec import Array, Shape, TensorSpec

_SINGULAR = 1e13  # a condition number far beyond what float32 data can determine
LONG_SUM, _BLOCK = 1 << 15, 1 << 11  # terms: the most for BLAS, and a block


def product(x: TensorSpec, w: TensorSpec, name: str = "w") -> TensorSpec:
    """The spec of x @ wᵀ, with w called `name` in errors."""
    if len(w.shape) < 2:
        raise mismatch(name, w, "[..., N, K]")
    if x.shape[-1:] != w.shape[-1:]:
        raise mismatch("x", x, f"a last axis of {w.shape[-1]}, as {name} is {w}")
    batch = broadcast(x.shape[:-2], w.shape[:-2]) if w.shape[2:] else x.shape[:-2]
    shape, dtype = (*batch, *x.shape[-2:-1], w.shape[-2]), numbers(x, w)
    return x if shape == x.shape else TensorSpec(shape, dtype)


def multiplying(x: Array, w: Array, out: Array) -> Call:
    """The call that puts x @ wᵀ in `out`. It allocates `product_scratch`."""
    if x.shape[-1] > LONG_SUM and out.dtype.kind == "f":
        return partial(_multiply_in_blocks, x, w, out)
    if w.ndim == 2 and x.flags.c_contiguous and w.flags.forc:
        if x.ndim > 2:  # one large product beats a stack of small ones
            rows = math.prod(x.shape[:-1])
            x, out = x.reshape(rows, x.shape[-1]), out.reshape(rows, len(w))
        return partial(x.dot, w.T, out)
    return partial(np.matmul, x, w.mT, out)


def _multiply_in_blocks(x: Array, w: Array, out: Array) -> None:
    """BLAS may add a whole row up in float32, which drifts by 1% over millions."""
    total = np.zeros(out.shape)
    for start in range(0, x.shape[-1], _BLOCK):
        block = ..., slice(start, start + _BLOCK)
        total += np.matmul(x[block], w[block].mT, out)
    out[...] = total


def product_scratch(terms: int, results: int) -> int:
    return 8 * results if terms > LONG_SUM else 0


def _matmul_scratch(
    op: ir.Matmul, x: TensorSpec, w: TensorSpec, *, out: TensorSpec
) -> int:
    if out.dtype in FLOATS:
        return product_scratch(x.shape[-1], out.size)
    return 8 * (x.size + w.size + out.size)


def _matmul_call(op: ir.Matmul, x: Array, w: Array, *, out: Array) -> Call | None:
    return multiplying(x, w, out) if out.dtype.kind == "f" else None


@define(
    ir.Matmul,
    rule=lambda op, x, w: product(x, w),
    scratch=_matmul_scratch,
    direct=_matmul_call,
    strided=True,
)
def _matmul(op: ir.Matmul, x: Array, w: Array, *, out: Array) -> None:
    multiplying(x, w, out)()
    if out.dtype.kind != "f":
        check_overflow(out, x.astype(np.float64) @ w.astype(np.float64).mT)


def _lora_rule(
    op: ir.LoraApply, x: TensorSpec, base: TensorSpec, a: TensorSpec, b: TensorSpec
) -> TensorSpec:
    positive(op, "rank")
    floats(x, base, a, b)
    ranked("x", x, 1)
    shaped("a", a, (op.rank, x.shape[-1]))
    require(b.shape[1:] == (op.rank,), "b", b, f"[N, {op.rank}]")
    update = product(product(x, a, "a"), b, "b")
    spreads("base", base, update.shape)
    return update


def _lora_scratch(
    op: ir.LoraApply,
    x: TensorSpec,
    base: TensorSpec,
    a: TensorSpec,
    b: TensorSpec,
    *,
    out: TensorSpec,
) -> int:
    low = product(x, a)
    sums = product_scratch(x.shape[-1], low.size), product_scratch(op.rank, out.size)
    return 4 * low.size + max(sums)


@define(ir.LoraApply, rule=_lora_rule, scratch=_lora_scratch)
def _lora(
    op: ir.LoraApply, x: Array, base: Array, a: Array, b: Array, *, out: Array
) -> None:
    low = np.empty((*x.shape[:-1], op.rank), x.dtype)
    multiplying(x, a, low)()
    low *= op.alpha / op.rank
    multiplying(low, b, out)()
    out += base


def _paired_axes(a: Shape, b: Shape) -> list[tuple[int, int]]:
    rank = max(len(a), len(b))
    return list(zip(*[(1,) * (rank - len(s)) + s for s in (a, b)], strict=True))


def _kron_rule(op: ir.Kron, a: TensorSpec, b: TensorSpec) -> TensorSpec:
    return TensorSpec([m * n for m, n in _paired_axes(a.shape, b.shape)], numbers(a, b))


@define(
    ir.Kron,
    rule=_kron_rule,
    scratch=lambda op, a, b, out: 16 * min(out.size, TILE) * (out.dtype not in FLOATS),
    keeps_float16=True,
)
def _kron(op: ir.Kron, a: Array, b: Array, *, out: Array) -> None:
    pairs = _paired_axes(a.shape, b.shape)
    a = a.reshape([length for m, _ in pairs for length in (m, 1)])
    b = b.reshape([length for _, n in pairs for length in (1, n)])
    arithmetic(np.multiply, a, b, out.reshape([n for pair in pairs for n in pair]))


def _inverse_rule(op: ir.MatrixInverse, x: TensorSpec) -> TensorSpec:
    floats(x)
    is_square = len(x.shape) >= 2 and x.shape[-1] == x.shape[-2]
    require(is_square, "x", x, "[..., N, N]")
    return x


def _inverse_scratch(op: ir.MatrixInverse, x: TensorSpec, *, out: TensorSpec) -> int:
    # In float64, NumPy holds the matrices and their inverses, and LAPACK two more.
    return 16 * (x.size + x.shape[-1] ** 2)


@define(ir.MatrixInverse, rule=_inverse_rule, scratch=_inverse_scratch)
def _inverse(op: ir.MatrixInverse, x: Array, *, out: Array) -> None:
    try:
        out[...] = np.linalg.inv(x.astype(np.float64))
        # Rounding seldom leaves a pivot at exactly 0, but then the terms that should
        # sum to the identity's ones are huge, however the rows and columns are scaled.
        is_singular = (np.vecdot(np.abs(x), np.abs(out).mT) > _SINGULAR).any()
    except np.linalg.LinAlgError:
        is_singular = True
    if is_singular:
        raise InvalidInput("the matrix is singular, so it has no inverse")


def _embed_rule(op: ir.Op, ids: TensorSpec, table: TensorSpec) -> TensorSpec:
    indices("ids", ids)
    require(len(table.shape) == 2, "table", table, "[rows, width]")
    return TensorSpec((*ids.shape, table.shape[1]), table.dtype)


def check_ids(ids: Array, rows: int) -> None:
    for extreme in (ids.min(), ids.max()) if ids.size else ():
        if not 0 <= extreme < rows:
            raise InvalidInput(f"id {extreme} is not in 0 to {rows - 1}")


@define(
    ir.TokenEmbed,
    ir.PosEmbed,
    rule=_embed_rule,
    scratch=lambda op, ids, table, out: 8 * ids.size,  # np.take's own copy
    keeps_float16=True,
)
def _embed(op: ir.Op, ids: Array, table: Array, *, out: Array) -> None:
    check_ids(ids, len(table))
    np.take(table, ids, axis=0, out=out, mode="clip")  # "raise" would buffer `out`
