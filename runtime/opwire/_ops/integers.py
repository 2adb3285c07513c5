"""8-bit quantization with a scale and a zero point, and products of such codes."""

import math

import numpy as np

import opwire_graph as ir
from opwire._ops.checks import (
    axis_of,
    floats,
    one_of,
    same_dtype,
    shaped,
    spreads,
    with_length,
)
from opwire._ops.linear import product
from opwire._ops.registry import define, definition_of
from opwire._ops.tiles import fill, per_element
from opwire._tensors.spec import Array, TensorSpec

CODES = ("int8", "uint8")

_HELD_WEIGHTS = 1 << 17  # widened at a time, unless one row has more


def _check_scale(axis: int, x: TensorSpec, scale: TensorSpec, zero: TensorSpec) -> None:
    """Require one scale, one for each position along the axis, or one per element."""
    floats(scale)
    shaped("zero", zero, scale.shape)
    if scale.shape not in ((), x.shape):
        shaped("scale", scale, (x.shape[axis_of(x, axis)],))


def _along(axis: int, x: Array, values: Array) -> Array:
    if values.shape in ((), x.shape):
        return values
    return values.reshape(with_length((1,) * x.ndim, axis, -1))


def _quantize_rule(
    op: ir.QuantizeLinear, x: TensorSpec, scale: TensorSpec, zero: TensorSpec
) -> TensorSpec:
    floats(x)
    _check_scale(op.axis, x, scale, zero)
    return TensorSpec(x.shape, one_of(CODES, zero.dtype))


def _codes(x: Array, scale: Array, zero: Array) -> Array:
    """NaN becomes the lowest code."""
    limits = np.iinfo(zero.dtype)
    result: Array = np.fmin(np.fmax(np.rint(x / scale) + zero, limits.min), limits.max)
    return result


@define(ir.QuantizeLinear, rule=_quantize_rule, scratch=per_element(12), strided=True)
def _quantize(op: ir.QuantizeLinear, x: Array, *grid: Array, out: Array) -> None:
    fill(out, _codes, x, *[_along(op.axis, x, each) for each in grid])


def _dequantize_rule(
    op: ir.DequantizeLinear, codes: TensorSpec, scale: TensorSpec, zero: TensorSpec
) -> TensorSpec:
    one_of((*CODES, "int32"), same_dtype(codes, zero))
    _check_scale(op.axis, codes, scale, zero)
    return TensorSpec(codes.shape, "float32")


@define(ir.DequantizeLinear, rule=_dequantize_rule, strided=True)
def _dequantize(
    op: ir.DequantizeLinear, codes: Array, scale: Array, zero: Array, *, out: Array
) -> None:
    exact = np.float32 if codes.itemsize == 1 else np.float64
    np.subtract(codes, _along(op.axis, codes, zero), out, dtype=exact)
    out *= _along(op.axis, codes, scale)


def _dynamic_rule(op: ir.DynamicQuantize, x: TensorSpec) -> tuple[TensorSpec, ...]:
    floats(x)
    return TensorSpec(x.shape, "uint8"), TensorSpec(()), TensorSpec((), "uint8")


@define(
    ir.DynamicQuantize,
    rule=_dynamic_rule,
    scratch=lambda op, x, out: per_element(12)(op, x, out=out[0]),
    strided=True,
)
def _dynamic(op: ir.DynamicQuantize, x: Array, *, out: tuple[Array, ...]) -> None:
    codes, scale, zero = out
    low, high = x.min(initial=0), x.max(initial=0)
    scale[...] = 1 if low == high else (high - low) / 255
    zero[...] = _codes(-low, scale, np.zeros_like(zero))
    fill(codes, _codes, x, scale, zero)


def _check_codes(
    x: TensorSpec, w: TensorSpec, x_zero: TensorSpec, w_zero: TensorSpec
) -> None:
    one_of(CODES, same_dtype(x, x_zero))
    one_of(CODES, same_dtype(w, w_zero))


def _check_bias(bias: TensorSpec | None, length: int) -> None:
    if bias:
        one_of(("int32",), bias.dtype)
        shaped("bias", bias, (length,))


def _centred(codes: Array, zero: Array) -> Array:
    """Codes less their zero, as float64, whose sums of products are exact on BLAS."""
    result: Array = np.subtract(codes, zero, dtype=np.float64, order="C")
    return result


def _matmul_rule(
    op: ir.IntegerMatmul,
    x: TensorSpec,
    w: TensorSpec,
    x_zero: TensorSpec,
    w_zero: TensorSpec,
    bias: TensorSpec | None = None,
) -> TensorSpec:
    _check_codes(x, w, x_zero, w_zero)
    result = product(TensorSpec(x.shape, "int32"), TensorSpec(w.shape, "int32"))
    spreads("x_zero", x_zero, x.shape[:-1])
    spreads("w_zero", w_zero, w.shape[:-1])
    _check_bias(bias, w.shape[-2])
    return result


def _held_rows(w: Array | TensorSpec) -> int:
    rows = w.shape[-2]
    return int(min(rows, max(1, _HELD_WEIGHTS * rows // max(1, w.size))))


def _matmul_scratch(
    op: object, x: TensorSpec, w: TensorSpec, *rest: TensorSpec, out: TensorSpec
) -> int:
    return int(8 * (x.size + (w.size + out.size) // w.shape[-2] * _held_rows(w)))


@define(ir.IntegerMatmul, rule=_matmul_rule, scratch=_matmul_scratch, strided=True)
def _matmul(
    op: ir.IntegerMatmul,
    x: Array,
    w: Array,
    x_zero: Array,
    w_zero: Array,
    bias: Array | None = None,
    *,
    out: Array,
) -> None:
    x, step = _centred(x, x_zero[..., None]), _held_rows(w)
    w_zero = np.broadcast_to(w_zero, w.shape[:-1])
    for start in range(0, w.shape[-2], step):
        part = slice(start, start + step)
        sums = x @ _centred(w[..., part, :], w_zero[..., part, None]).mT
        _store(sums, None if bias is None else bias[part], out[..., part])
        del sums


def _store(sums: Array, bias: Array | None, out: Array) -> None:
    """A sum past int32 wraps, as ONNX allows and as processors do."""
    np.add(sums, 0 if bias is None else bias, out, dtype=np.int64, casting="unsafe")


def _float_conv(op: ir.IntegerConv) -> ir.Conv:
    return ir.Conv(op.stride, op.before, op.after, op.dilation, op.groups)


def _conv_rule(
    op: ir.IntegerConv,
    x: TensorSpec,
    w: TensorSpec,
    x_zero: TensorSpec,
    w_zero: TensorSpec,
    bias: TensorSpec | None = None,
) -> TensorSpec:
    _check_codes(x, w, x_zero, w_zero)
    conv = _float_conv(op)
    result = definition_of(conv).rule(conv, TensorSpec(x.shape), TensorSpec(w.shape))
    assert isinstance(result, TensorSpec)
    shaped("x_zero", x_zero, ())
    spreads("w_zero", w_zero, w.shape[:1])
    _check_bias(bias, w.shape[0])
    return TensorSpec(result.shape, "int32")


def _conv_scratch(
    op: ir.IntegerConv, x: TensorSpec, w: TensorSpec, *rest: TensorSpec, out: TensorSpec
) -> int:
    """The filters, one image and its sums, and the float kernel's own, in float64."""
    conv = _float_conv(op)
    scratch = definition_of(conv).scratch
    assert scratch
    held = w.size + math.prod(x.shape[1:]) + math.prod(out.shape[1:])
    return int(8 * held + 2 * scratch(conv, x, w, out=out))


@define(ir.IntegerConv, rule=_conv_rule, scratch=_conv_scratch, strided=True)
def _conv(
    op: ir.IntegerConv,
    x: Array,
    w: Array,
    x_zero: Array,
    w_zero: Array,
    bias: Array | None = None,
    *,
    out: Array,
) -> None:
    conv = _float_conv(op)
    kernel = definition_of(conv).kernel
    assert kernel
    w = _centred(w, w_zero.reshape(-1, *[1] * (w.ndim - 1)))
    bias = None if bias is None else bias.reshape(-1, *[1] * (w.ndim - 2))
    sums = np.empty((1, *out.shape[1:]))
    for image, result in zip(x, out, strict=True):
        kernel(conv, _centred(image[None], x_zero), w, out=sums)
        _store(sums[0], bias, result)
