"""Ops that treat each element alone: arithmetic and activations."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import opwire_graph as ir
from opwire._base.errors import DTypeMismatch
from opwire._ops.checks import (
    attribute,
    broadcast,
    divides,
    floats,
    numbers,
    one_of,
    ranked,
    require,
    same_dtype,
    shaped,
)
from opwire._ops.registry import Call, define
from opwire._ops.tiles import TILE, fill, per_element
from opwire._tensors.dtypes import FLOATS, INTEGERS, WIDE_FLOATS
from opwire._tensors.spec import Array, TensorSpec

# erfc(z) = t * P(t) * exp(-z²) with t = 1 / (1 + pz), to within 1.5e-7: formula 7.1.26
# of Abramowitz and Stegun. NumPy has no error function.
_ERFC_P = 0.3275911
_ERFC_POLYNOMIAL = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)

_ZEROS = np.zeros(1024, np.float32)


def sigmoid(x: Array) -> Array:
    result: Array = 1 / (1 + np.exp(-x))
    return result


def silu(x: Array) -> Array:
    result: Array = x / (1 + np.exp(-x))
    return result


def normal_tail(x: Array) -> Array:
    """The normal distribution's mass beyond |x|."""
    t = 1 / (1 + _ERFC_P / math.sqrt(2) * np.abs(x))
    tail: Array = np.exp(-0.5 * x * x)
    series = 0 * t
    for coefficient in _ERFC_POLYNOMIAL:
        series += coefficient / 2
        series *= t
    tail *= series
    return tail


def gelu(x: Array) -> Array:
    result: Array = x * (0.5 + np.copysign(0.5 - normal_tail(x), x))
    return result


def _tanh_gelu(x: Array) -> Array:
    return x * sigmoid(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x))


def _leaky(x: Array, slope: Array | float) -> Array:
    return np.where(x > 0, x, x * slope)


def check_overflow(result: Array, estimate: Array) -> None:
    """Refuse an integer `result` that has wrapped; overwrites `estimate`.

    Wrapping moves a result by the whole range of its type, and rounding by far less.
    """
    estimate -= result
    limit = np.iinfo(result.dtype).max
    if estimate.size and max(estimate.max(), -estimate.min()) > limit:
        raise DTypeMismatch(
            f"a result overflows {result.dtype}",
            expected=(-limit - 1, limit),
            remediation="use a wider type, or smaller values",
        )


_UFUNCS: dict[type, np.ufunc] = {
    ir.Add: np.add,
    ir.Sub: np.subtract,
    ir.Mul: np.multiply,
    ir.Div: np.divide,
}


def _binary_rule(op: ir.Op, a: TensorSpec, b: TensorSpec) -> TensorSpec:
    allowed = WIDE_FLOATS if isinstance(op, ir.Div) else WIDE_FLOATS + INTEGERS
    dtype = one_of(allowed, same_dtype(a, b))
    shape = broadcast(a.shape, b.shape)
    return a if shape == a.shape else TensorSpec(shape, dtype)


def _binary_scratch(op: ir.Op, a: TensorSpec, b: TensorSpec, *, out: TensorSpec) -> int:
    return 0 if out.dtype in WIDE_FLOATS else 16 * min(out.size, TILE)


def _binary_call(op: ir.Op, a: Array, b: Array, *, out: Array) -> Call | None:
    if out.dtype.kind != "f":
        return None
    if a.size == b.size == out.size:  # NumPy is quickest where the ranks agree
        a, b = (x if x.shape == out.shape else x.reshape(out.shape) for x in (a, b))
    return partial(_UFUNCS[type(op)], a, b, out)


def arithmetic(ufunc: np.ufunc, a: Array, b: Array, out: Array) -> None:
    """`ufunc(a, b, out)`, raising an error on integer overflow."""

    def checked(a: Array, b: Array) -> Array:
        result: Array = ufunc(a, b)
        check_overflow(result, ufunc(a, b, dtype=np.float64))
        return result

    if out.dtype.kind == "f":
        ufunc(a, b, out)
    else:
        fill(out, checked, a, b)


@define(
    *_UFUNCS,
    rule=_binary_rule,
    scratch=_binary_scratch,
    direct=_binary_call,
    in_place=2,
    strided=True,
    keeps_float16=True,
)
def _binary(op: ir.Op, a: Array, b: Array, *, out: Array) -> None:
    arithmetic(_UFUNCS[type(op)], a, b, out)


def _relu_rule(op: ir.Relu, x: TensorSpec) -> TensorSpec:
    numbers(x)
    return x


def _relu_call(op: ir.Relu, x: Array, *, out: Array) -> Call | None:
    """NumPy is quickest with operands of one shape, and its results as a tuple."""
    if x.size > _ZEROS.size or x.dtype != _ZEROS.dtype:
        return None
    maximum, zeros, results = np.maximum, _ZEROS[: x.size].reshape(x.shape), (out,)
    return lambda: maximum(x, zeros, out=results)


@define(
    ir.Relu,
    rule=_relu_rule,
    direct=_relu_call,
    in_place=1,
    strided=True,
    keeps_float16=True,
)
def _relu(op: ir.Relu, x: Array, *, out: Array) -> None:
    np.maximum(x, 0, out=out)


def _clamp_rule(op: ir.Clamp, x: TensorSpec) -> TensorSpec:
    if numbers(x) not in FLOATS:
        limits = np.iinfo(x.dtype)
        for name, bound in ("min", op.min), ("max", op.max):
            valid = not bound or (bound % 1 == 0 and limits.min <= bound <= limits.max)
            attribute(valid, name, bound, f"a whole number that fits {x.dtype}")
    return x


@define(ir.Clamp, rule=_clamp_rule, in_place=1, strided=True, keeps_float16=True)
def _clamp(op: ir.Clamp, x: Array, *, out: Array) -> None:
    out[...] = x
    for limit, bound in (np.maximum, op.min), (np.minimum, op.max):
        if bound is not None:
            limit(out, x.dtype.type(bound), out=out)


# Each takes the op and its float operands, which broadcast.
_FORMULAS: dict[type, Callable[..., Any]] = {
    ir.Silu: lambda op, x: silu(x),
    ir.Gelu: lambda op, x: _tanh_gelu(x) if op.approximate else gelu(x),
    ir.Sigmoid: lambda op, x: sigmoid(x),
    ir.Tanh: lambda op, x: np.tanh(x),
    ir.LeakyRelu: lambda op, x: _leaky(x, op.slope),
    ir.NanToNum: lambda op, x: np.nan_to_num(x, True, op.nan, op.posinf, op.neginf),
    ir.NoiseSchedule: lambda op, t, least, most: least * (most / least) ** t,
    ir.FlowStep: lambda op, x, log_scale, shift: x * np.exp(log_scale) + shift,
}


def formula_rule(op: ir.Op, *operands: TensorSpec) -> TensorSpec:
    dtype = floats(*operands)
    shape = broadcast(*[operand.shape for operand in operands])
    return operands[0] if shape == operands[0].shape else TensorSpec(shape, dtype)


formula_scratch = per_element(6 * 4)  # gelu, the longest, holds six float32 at once


@define(
    *_FORMULAS, rule=formula_rule, scratch=formula_scratch, in_place=3, strided=True
)
def _formula(op: ir.Op, *operands: Array, out: Array) -> None:
    fill(out, partial(_FORMULAS[type(op)], op), *operands)


def by_channel(values: Array, like: Array) -> Array:
    """One value for each channel, shaped to broadcast along axis 1 of `like`."""
    return values.reshape(len(values), *[1] * (like.ndim - 2))


def _prelu_rule(op: ir.PRelu, x: TensorSpec, slope: TensorSpec) -> TensorSpec:
    floats(x, slope)
    ranked("x", x, 2)
    shaped("slope", slope, x.shape[1:2])
    return x


@define(ir.PRelu, rule=_prelu_rule, scratch=formula_scratch, in_place=1, strided=True)
def _prelu(op: ir.PRelu, x: Array, slope: Array, *, out: Array) -> None:
    fill(out, _leaky, x, by_channel(slope, x))


def _glu_rule(op: ir.Glu, x: TensorSpec) -> TensorSpec:
    ranked("x", x, 1)
    require(divides(2, x.shape[-1]), "x", x, "a last axis of even length")
    return TensorSpec((*x.shape[:-1], x.shape[-1] // 2), floats(x))


@define(ir.Glu, rule=_glu_rule, scratch=formula_scratch, strided=True)
def _glu(op: ir.Glu, x: Array, *, out: Array) -> None:
    fill(out, lambda a, b: a * sigmoid(b), *np.split(x, 2, axis=-1))
