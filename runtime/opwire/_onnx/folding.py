"""Work out a node's results at import: from constants, or from lengths with symbols.

A value that depends on symbols is an array of Python objects: numbers and formulas.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

import opwire_graph as ir
from opwire._base.errors import ResourceLimitExceeded
from opwire._base.limits import ONNX_FOLDED_BYTES
from opwire._ops import definition_of
from opwire._ops.shapes import axis_order
from opwire._ops.staging import as_out, scratch_bytes, staged
from opwire._tensors.spec import Array, TensorSpec
from opwire._tensors.symbolic import (
    Dim,
    Float,
    Real,
    ceil,
    chosen,
    floor,
    is_equal,
    is_less,
    least,
    maximum,
    minimum,
    real,
)

_MOST_LENGTHS = 1024  # in one value; more is no shape
_SHAPE_BYTES = 256  # so little may be a shape, which has to be folded
_FREE_BYTES = 1 << 20  # a result may outgrow its operands by this much
_GROWTH = 4  # of the file's constants in all, as where float16 is widened and reordered


class _Undecided(Exception):
    """No formula gives the answer, so it is left to a run."""


class Folder:
    """Folds within a budget. What is left over, a plan computes and counts."""

    def __init__(self) -> None:
        self._room = ONNX_FOLDED_BYTES

    def allow_for(self, stored: Array) -> None:
        self._room += _GROWTH * stored.nbytes

    def evaluate(
        self, op: ir.Op, operands: Sequence[Array], results: Sequence[TensorSpec]
    ) -> list[Array] | None:
        """Fold an op. None means that its results are left to a run."""
        if isinstance(op, ir.DequantizeLinear):  # weights stay 8 bits
            return None
        if any(spec.nbytes is None for spec in results):
            return None
        if all(x.dtype != object for x in operands):
            fits = self._reserve(op, operands, results)
            return _run(op, operands, results) if fits else None
        if max(*[x.size for x in operands], *[x.size for x in results]) > _MOST_LENGTHS:
            return None
        try:
            arrays = _over_symbols(op, operands, results)
        except (_Undecided, ResourceLimitExceeded):
            return None
        return [settled(x, s.dtype) for x, s in zip(arrays, results, strict=True)]

    def _reserve(
        self, op: ir.Op, operands: Sequence[Array], results: Sequence[TensorSpec]
    ) -> bool:
        is_contiguous = isinstance(op, ir.Reshape) and operands[0].flags.c_contiguous
        if is_contiguous or isinstance(op, ir.Transpose | ir.Permute):
            return True  # a view
        size = sum(spec.nbytes for spec in results)
        if size > _FREE_BYTES + 2 * sum(x.nbytes for x in operands):
            return False
        specs = [*(TensorSpec(x.shape, x.dtype) for x in operands), *results]
        values = [(spec, None) for spec in specs]
        scratch = size and scratch_bytes(definition_of(op), op, values, len(operands))
        if size + scratch > self._room + (_FREE_BYTES if size <= _SHAPE_BYTES else 0):
            return False
        self._room = max(0, self._room - size)
        return True


def settled(lengths: Any, dtype: str) -> Array:
    """An array of `dtype` if no symbol is left, and otherwise of objects."""
    array = np.array(lengths, object)
    if any(isinstance(n, str | Real) for n in array.flat):
        return array
    return (array if "float" in dtype else array.astype(np.int64)).astype(dtype)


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


def _truncated(a: Dim, b: Dim) -> Dim:
    if b == 0 or (least(b, 0) < 0 and least(-b, 0) < 0):
        raise _Undecided
    if least(b, 0) < 0:
        return -_truncated(a, -b)
    return maximum(a, 0) // b - maximum(-a, 0) // b


def _remainder(a: Dim, b: Dim) -> Dim:
    if b == 0:
        raise _Undecided
    return a - a // b * b


def _negative(x: Float) -> Float:
    return real(_R.Mul, x, -1.0, single=False)


def _toward_zero(x: Float) -> Dim:
    if not isinstance(x, float | Real):
        return x
    down = floor(x)
    return down if least(down, 0) >= 0 else maximum(down, 0) + minimum(ceil(x), 0)


def _rounded(x: Float) -> Dim:
    """float64 has no fractions at 1.5 * 2^52, so a sum there rounds ties to even."""
    if not isinstance(x, float | Real):
        return x
    far = real(_R.Add, x, 1.5 * 2**52, single=False)
    return floor(real(_R.Add, far, -1.5 * 2**52, single=False))


def _as_int32(x: Float) -> Dim:
    whole = _toward_zero(x)
    return (whole + 2**31) % 2**32 - 2**31 if type(whole) is int else whole


_U, _B, _R, _S = ir.UnaryFunction, ir.BinaryFunction, ir.RealFunction, ir.ScalarType
# Of whole numbers. A bool is 1 or 0.
_FORMULAS: dict[object, Callable[..., Dim]] = {
    ir.Add(): operator.add,
    ir.Sub(): operator.sub,
    ir.Mul(): operator.mul,
    ir.Relu(): lambda n: maximum(n, 0),
    ir.Where(): chosen,
    ir.Unary(_U.Neg): operator.neg,
    ir.Unary(_U.Abs): lambda n: maximum(n, -n),
    ir.Unary(_U.Sign): lambda n: maximum(-1, minimum(n, 1)),
    ir.Unary(_U.Not): lambda n: 1 - n,
    ir.Binary(_B.Min): minimum,
    ir.Binary(_B.Max): maximum,
    ir.Binary(_B.TruncDiv): _truncated,
    ir.Binary(_B.Mod): _remainder,
    ir.Binary(_B.Fmod): lambda a, b: a - _truncated(a, b) * b,
    ir.Binary(_B.Equal): is_equal,
    ir.Binary(_B.Less): is_less,
    ir.Binary(_B.LessEqual): lambda a, b: 1 - is_less(b, a),
    ir.Binary(_B.And): minimum,
    ir.Binary(_B.Or): maximum,
    ir.Binary(_B.Xor): lambda a, b: maximum(a, b) - minimum(a, b),
    ir.Cast(_S.Bool): lambda n: 1 - is_equal(n, 0),
}
# Of any numbers. `join` is `real` at the precision of the result.
_REAL_FORMULAS: dict[object, Any] = {
    ir.Add(): lambda join, a, b: join(_R.Add, a, b),
    ir.Sub(): lambda join, a, b: join(_R.Add, a, _negative(b)),
    ir.Mul(): lambda join, a, b: join(_R.Mul, a, b),
    ir.Div(): lambda join, a, b: join(_R.Div, a, b),
    ir.Binary(_B.Pow): lambda join, a, b: join(_R.Pow, a, b),
    ir.Binary(_B.Min): lambda join, a, b: join(_R.Min, a, b),
    ir.Binary(_B.Max): lambda join, *x: _negative(join(_R.Min, *map(_negative, x))),
    ir.Unary(_U.Sqrt): lambda join, x: join(_R.Pow, x, 0.5),
    ir.Unary(_U.Neg): lambda join, x: _negative(x),
    ir.Unary(_U.Floor): lambda join, x: floor(x),
    ir.Unary(_U.Ceil): lambda join, x: ceil(x),
    ir.Unary(_U.Round): lambda join, x: _rounded(x),
    ir.Cast(_S.Float32): lambda join, x: join(_R.Mul, x, 1.0),
    ir.Cast(_S.Float64): lambda join, x: x,
    ir.Cast(_S.Int64): lambda join, x: _toward_zero(x),
    ir.Cast(_S.Int32): lambda join, x: _as_int32(x),
}
_JOINS: dict[ir.Reduction, Callable[[Dim, Dim], Dim]] = {
    ir.Reduction.Sum: operator.add,
    ir.Reduction.Prod: operator.mul,
    ir.Reduction.Min: minimum,
    ir.Reduction.Max: maximum,
}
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
    is_float = results[0].dtype in ("float32", "float64")
    if op in _REAL_FORMULAS and (is_float or isinstance(op, ir.Cast)):
        join = partial(real, single=results[0].dtype == "float32")
        each = np.frompyfunc(partial(_REAL_FORMULAS[op], join), len(operands), 1)
        return [each(*[x.astype(object) for x in operands])]
    is_move = op == ir.Where() and operands[0].dtype != object
    if op in _FORMULAS and not is_move:
        each = np.frompyfunc(_FORMULAS[op], len(operands), 1)
        return [each(*map(_whole, operands))]
    if isinstance(op, ir.Reduce) and op.function in _JOINS and results[0].size == 1:
        total = reduce(_JOINS[op.function], _whole(operands[0]).flat)
        return [np.array(total, object).reshape(results[0].shape)]
    if isinstance(op, ir.Clamp):
        kept: Any = _whole(operands[0])
        for bound, limit in (op.min, maximum), (op.max, minimum):
            if bound is not None and abs(bound) < 2**63:
                kept = np.frompyfunc(limit, 2, 1)(kept, _whole(np.array(bound)))
        return [kept]
    if type(op) not in _MOVES or getattr(op, "function", None):
        raise _Undecided
    # Move each length's place in a table, with the op's own kernel.
    table, places = list[Dim](), list(operands)
    for index in range(len(operands))[_MOVES[type(op)]]:
        x = operands[index].astype(object)
        places[index] = np.arange(len(table), len(table) + x.size).reshape(x.shape)
        table += x.flat
    if any(x.dtype == object for x in places):
        raise _Undecided
    moved = _run(op, places, [TensorSpec(spec.shape, "int64") for spec in results])
    return [np.array(table, object)[x] for x in moved]


def _whole(x: Array) -> Array:
    """An array as ints and formulas, if that is all it holds."""

    def whole(n: Any) -> Dim:
        if isinstance(n, Real) or (isinstance(n, float) and not n.is_integer()):
            raise _Undecided
        return n if isinstance(n, str) else int(n)

    return np.array([*map(whole, x.astype(object).flat)], object).reshape(x.shape)
