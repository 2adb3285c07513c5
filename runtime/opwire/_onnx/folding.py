"""Work out a node's results at import: from constants, or from lengths with symbols.

A value that depends on symbols is an array of Python objects, each an int or a formula.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

import opwire_graph as ir
from opwire._ops import definition_of
from opwire._ops.shapes import axis_order
from opwire._ops.staging import as_out, staged
from opwire._tensors.spec import Array, TensorSpec
from opwire._tensors.symbolic import Dim, least, minimum

_MOST_LENGTHS = 1024  # in one value; more is no shape
_FREE_BYTES = 1 << 20  # a result may outgrow its operands by this much


class _Undecided(Exception):
    """The answer depends on what the symbols are."""


def evaluate(
    op: ir.Op, operands: Sequence[Array], results: Sequence[TensorSpec]
) -> list[Array] | None:
    """None where the results are better left to a run, or have to be."""
    if any(spec.nbytes is None for spec in results):
        return None
    if all(x.dtype != object for x in operands):
        room = _FREE_BYTES + 2 * sum(x.nbytes for x in operands)
        fits = sum(spec.nbytes for spec in results) <= room
        return _run(op, operands, results) if fits else None
    if max(*[x.size for x in operands], *[x.size for x in results]) > _MOST_LENGTHS:
        return None
    try:
        arrays = _over_symbols(op, operands, results)
    except _Undecided:
        return None
    return [settled(x, spec.dtype) for x, spec in zip(arrays, results, strict=True)]


def settled(lengths: Any, dtype: str) -> Array:
    """An array of `dtype` if no symbol is left, and otherwise of objects."""
    array = np.array(lengths, object)
    has_symbols = any(isinstance(n, str) for n in array.flat)
    return array if has_symbols else array.astype(np.int64).astype(dtype)


def _run(
    op: ir.Op, operands: Sequence[Array], results: Sequence[TensorSpec]
) -> list[Array]:
    if isinstance(op, ir.Transpose | ir.Permute):
        return [operands[0].transpose(axis_order(op))]
    if isinstance(op, ir.Reshape):
        return [operands[0].reshape(results[0].shape)]
    definition = definition_of(op)
    assert definition.kernel

    def dtype(spec: TensorSpec) -> str:
        return (staged(definition, spec, None) or spec).dtype

    arrays = [np.asarray(x, dtype(TensorSpec((), x.dtype)), "C") for x in operands]
    outs = [np.empty(spec.shape, dtype(spec)) for spec in results]
    with np.errstate(all="ignore"):
        if any(out.size for out in outs):
            definition.kernel(op, *arrays, out=as_out(outs))
        return [np.asarray(x, s.dtype) for x, s in zip(outs, results, strict=True)]


def _is_less(a: Dim, b: Dim) -> bool:
    if least(b - a, 0) > 0 or least(a - b, 0) >= 0:
        return least(b - a, 0) > 0
    raise _Undecided


def _is_equal(a: Dim, b: Dim) -> bool:
    if a == b or least(b - a, 0) > 0 or least(a - b, 0) > 0:
        return bool(a == b)
    raise _Undecided


def _natural(n: Dim) -> Dim:
    if least(n, 0) < 0:
        raise _Undecided
    return n


def _quotient(a: Dim, b: Dim) -> Dim:
    if b == 0:
        raise _Undecided
    return a // b


def _exact_quotient(a: Dim, b: Dim) -> Dim:
    if (quotient := _quotient(a, b)) * b != a:
        raise _Undecided
    return quotient


def _truncated(a: Dim, b: Dim) -> Dim:
    return _quotient(_natural(a), _natural(b))


_U, _B = ir.UnaryFunction, ir.BinaryFunction
_FORMULAS: dict[object, Callable[..., Dim]] = {
    ir.Add(): operator.add,
    ir.Sub(): operator.sub,
    ir.Mul(): operator.mul,
    ir.Div(): _exact_quotient,
    ir.Unary(_U.Neg): operator.neg,
    ir.Unary(_U.Abs): _natural,
    ir.Unary(_U.Floor): lambda n: n,
    ir.Unary(_U.Ceil): lambda n: n,
    ir.Binary(_B.Min): minimum,
    ir.Binary(_B.Max): lambda a, b: -minimum(-a, -b),
    ir.Binary(_B.TruncDiv): _truncated,
    ir.Binary(_B.Mod): lambda a, b: a - _quotient(a, b) * b,
    ir.Binary(_B.Fmod): lambda a, b: a - _truncated(a, b) * b,
    ir.Binary(_B.Equal): _is_equal,
    ir.Binary(_B.Less): _is_less,
    ir.Binary(_B.LessEqual): lambda a, b: not _is_less(b, a),
    ir.Cast(ir.ScalarType.Int64): lambda n: n,
    ir.Cast(ir.ScalarType.Int32): lambda n: n,
    ir.Cast(ir.ScalarType.Float32): lambda n: n,
}
_JOINS = {ir.Reduction.Sum: operator.add, ir.Reduction.Prod: operator.mul}
# Ops that only move elements, and which of their operands hold those.
_MOVES: dict[type, slice] = {
    **dict.fromkeys([ir.Reshape, ir.Transpose, ir.Broadcast, ir.Split], slice(1)),
    **dict.fromkeys([ir.StridedSlice, ir.Gather, ir.GatherElements], slice(1)),
    ir.Concat: slice(None),
    ir.Where: slice(1, 3),
    ir.ScatterNd: slice(0, 3, 2),
}


def _over_symbols(
    op: ir.Op, operands: Sequence[Array], results: Sequence[TensorSpec]
) -> Sequence[Any]:
    if op in _FORMULAS:
        each = np.frompyfunc(_FORMULAS[op], len(operands), 1)
        return [each(*map(_lengths, operands))]
    if isinstance(op, ir.Reduce) and op.function in _JOINS and results[0].size == 1:
        total = partial(reduce, _JOINS[op.function])(operands[0].flat)
        return [np.array(total, object).reshape(results[0].shape)]
    if type(op) not in _MOVES or getattr(op, "function", None):
        raise _Undecided
    # Move each length's place in a table, with the op's own kernel.
    table, places = list[Dim](), list(operands)
    for index in range(len(operands))[_MOVES[type(op)]]:
        x = _lengths(operands[index])
        places[index] = np.arange(len(table), len(table) + x.size).reshape(x.shape)
        table += x.flat
    if any(x.dtype == object for x in places):
        raise _Undecided
    moved = _run(op, places, [TensorSpec(spec.shape, "int64") for spec in results])
    return [np.array(table, object)[x] for x in moved]


def _lengths(x: Array) -> Array:
    if x.dtype == object:
        return x
    if not all(math.isfinite(n) and n % 1 == 0 for n in x.flat):
        raise _Undecided
    return x.astype(np.int64).astype(object)
