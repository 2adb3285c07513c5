"""Unary, Binary, Where and Cast: the rest of NumPy's functions of single elements."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import opwire_graph as ir
from opwire._base.errors import InvalidInput
from opwire._ops.checks import broadcast, one_of, same_dtype
from opwire._ops.elementwise import check_overflow, formula_scratch, normal_tail
from opwire._ops.registry import define
from opwire._ops.tiles import fill, per_element
from opwire._tensors.dtypes import FLOATS, WIDE_FLOATS, WIDE_SCALARS
from opwire._tensors.spec import Array, TensorSpec

_BOOL = ("bool",)
_NUMBERS = tuple(dtype for dtype in WIDE_SCALARS if dtype not in _BOOL)

# The Taylor series of erf(x) / x in x², which float32 cannot tell from it below 1/2.
_ERF_SERIES = [
    2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1))
    for n in reversed(range(6))
]


class _Function(NamedTuple):
    formula: Callable[..., Array]
    takes: tuple[str, ...]
    gives: str | None = None  # or else the operands' dtype


def _erf(x: Array) -> Array:
    large = np.copysign(1 - 2 * normal_tail(x * math.sqrt(2)), x)
    series = np.zeros_like(x)
    for coefficient in _ERF_SERIES:
        series *= x * x
        series += coefficient
    return np.where(np.abs(x) < 0.5, x * series, large)


def _hard_sigmoid(x: Array) -> Array:
    return np.clip(x / 6 + 0.5, 0, 1)


def _checked(ufunc: np.ufunc, *operands: Array) -> Array:
    """Integers raise an error where floats would be infinite, or a fraction."""
    if operands[0].dtype.kind == "f":
        result: Array = ufunc(*operands)
        return result
    if ufunc is np.power and (operands[1] < 0).any():
        raise InvalidInput(
            "an integer has a negative exponent", remediation="use floats"
        )
    if ufunc in (np.floor_divide, np.mod, np.fmod) and not operands[1].all():
        raise InvalidInput("an integer is divided by zero")
    result = np.asarray(ufunc(*operands))
    if ufunc not in (np.mod, np.fmod):
        check_overflow(result, np.asarray(ufunc(*operands, dtype=np.float64)))
    return result


def _truncated(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        result: Array = np.trunc(a / b)
        return result
    return _checked(np.floor_divide, a - _checked(np.fmod, a, b), b)


_UNARY = {
    "Abs": _Function(partial(_checked, np.abs), _NUMBERS),
    "Neg": _Function(partial(_checked, np.negative), _NUMBERS),
    "Sign": _Function(np.sign, _NUMBERS),
    "Sqrt": _Function(np.sqrt, WIDE_FLOATS),
    "Exp": _Function(np.exp, WIDE_FLOATS),
    "Expm1": _Function(np.expm1, WIDE_FLOATS),
    "Log": _Function(np.log, WIDE_FLOATS),
    "Log1p": _Function(np.log1p, WIDE_FLOATS),
    "Erf": _Function(_erf, FLOATS),
    "Sin": _Function(np.sin, WIDE_FLOATS),
    "Cos": _Function(np.cos, WIDE_FLOATS),
    "Tan": _Function(np.tan, WIDE_FLOATS),
    "Asin": _Function(np.asin, WIDE_FLOATS),
    "Acos": _Function(np.acos, WIDE_FLOATS),
    "Atan": _Function(np.atan, WIDE_FLOATS),
    "Sinh": _Function(np.sinh, WIDE_FLOATS),
    "Cosh": _Function(np.cosh, WIDE_FLOATS),
    "Asinh": _Function(np.asinh, WIDE_FLOATS),
    "Acosh": _Function(np.acosh, WIDE_FLOATS),
    "Atanh": _Function(np.atanh, WIDE_FLOATS),
    "Floor": _Function(np.floor, WIDE_FLOATS),
    "Ceil": _Function(np.ceil, WIDE_FLOATS),
    "Round": _Function(np.rint, WIDE_FLOATS),
    "Softplus": _Function(lambda x: np.logaddexp(x, 0), WIDE_FLOATS),
    "HardSigmoid": _Function(_hard_sigmoid, WIDE_FLOATS),
    "HardSwish": _Function(lambda x: x * _hard_sigmoid(x), WIDE_FLOATS),
    "IsNan": _Function(np.isnan, WIDE_FLOATS, "bool"),
    "Not": _Function(np.logical_not, _BOOL),
}
_BINARY = {
    "Pow": _Function(partial(_checked, np.power), _NUMBERS),
    "Min": _Function(np.minimum, WIDE_SCALARS),
    "Max": _Function(np.maximum, WIDE_SCALARS),
    "FloorDiv": _Function(partial(_checked, np.floor_divide), _NUMBERS),
    "Mod": _Function(partial(_checked, np.mod), _NUMBERS),
    "TruncDiv": _Function(_truncated, _NUMBERS),
    "Fmod": _Function(partial(_checked, np.fmod), _NUMBERS),
    "Equal": _Function(np.equal, WIDE_SCALARS, "bool"),
    "Less": _Function(np.less, WIDE_SCALARS, "bool"),
    "LessEqual": _Function(np.less_equal, WIDE_SCALARS, "bool"),
    "And": _Function(np.logical_and, _BOOL),
    "Or": _Function(np.logical_or, _BOOL),
    "Xor": _Function(np.logical_xor, _BOOL),
}


def _function_of(op: ir.Unary | ir.Binary) -> _Function:
    return (_UNARY if isinstance(op, ir.Unary) else _BINARY)[op.function.name]


def _rule(op: ir.Unary | ir.Binary, *operands: TensorSpec) -> TensorSpec:
    function = _function_of(op)
    dtype = one_of(function.takes, same_dtype(*operands))
    return TensorSpec(broadcast(*[x.shape for x in operands]), function.gives or dtype)


@define(
    ir.Unary, ir.Binary, rule=_rule, scratch=formula_scratch, in_place=2, strided=True
)
def _apply(op: ir.Unary | ir.Binary, *operands: Array, out: Array) -> None:
    formula = _function_of(op).formula
    if isinstance(formula, np.ufunc):
        formula(*operands, out=out)
    else:
        fill(out, formula, *operands)


def _where_rule(
    op: ir.Where, condition: TensorSpec, a: TensorSpec, b: TensorSpec
) -> TensorSpec:
    one_of(_BOOL, condition.dtype)
    shape = broadcast(condition.shape, a.shape, b.shape)
    return TensorSpec(shape, one_of(WIDE_SCALARS, same_dtype(a, b)))


@define(
    ir.Where,
    rule=_where_rule,
    scratch=per_element(8),
    in_place=3,
    strided=True,
    keeps_float16=True,
)
def _where(op: ir.Where, *operands: Array, out: Array) -> None:
    fill(out, np.where, *operands)


def _cast_rule(op: ir.Cast, x: TensorSpec) -> TensorSpec:
    one_of((*WIDE_SCALARS, "int16"), x.dtype)
    return TensorSpec(x.shape, op.dtype.name.lower())


@define(ir.Cast, rule=_cast_rule, strided=True, keeps_float16=True)
def _cast(op: ir.Cast, x: Array, *, out: Array) -> None:
    np.copyto(out, x, "unsafe")
