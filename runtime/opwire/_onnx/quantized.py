"""Convert the quantized ops of ONNX, and those that onnxruntime's quantizer adds.

An op on codes becomes the float op between DequantizeLinear and QuantizeLinear, which
is how the QDQ form writes it. Products and convolutions find their codes again there.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from onnx import TensorProto

from opwire._base.errors import InvalidGraph, Unsupported
from opwire._onnx.codes import dequantized_from
from opwire._onnx.graph import Graph
from opwire._onnx.layers import convolve_codes
from opwire._onnx.reading import dtype_of
from opwire._onnx.registry import CONVERTERS, MICROSOFT, converts
from opwire._program.value import Value


def _single(x: Value) -> Value:
    return x.reshape(()) if x.spec.size == 1 else x


def _zero(b: Graph, zero: Value | None, dtype: str) -> Value:
    return b.array(0, dtype) if zero is None else _single(zero)


def _grid(
    b: Graph, x: Value, scale: Value, zero: Value, axis: int, block_size: int
) -> list[Value]:
    """The scale and the zero, in one of the shapes that our ops take."""
    scale = _single(b.widened(scale))
    if zero.ndim > scale.ndim:
        scale = b.broadcast_to(scale, zero.shape)
    grid = [
        scale,
        zero if zero.shape == scale.shape else b.broadcast_to(zero, scale.shape),
    ]
    if block_size and scale.ndim:
        blocks = b.arange(x.shape[axis]) // block_size
        return [b.fitted(b.gather(each, blocks, axis), x.shape) for each in grid]
    return [b.broadcast_to(each, x.shape) for each in grid] if scale.ndim > 1 else grid


@converts("QuantizeLinear", MICROSOFT + "QuantizeLinear")
def quantize(
    b: Graph,
    x: Value,
    scale: Value,
    zero: Value | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,  # for 8-bit floats
) -> Value:
    if precision not in (0, TensorProto.FLOAT):
        raise Unsupported("a precision other than float32")
    zero = _zero(b, zero, dtype_of(output_dtype or TensorProto.UINT8))
    scale, zero = _grid(b, x, scale, zero, axis, block_size)
    if (parts := dequantized_from(b, x, None))[1:] == (scale, zero):
        return parts[0]
    return b.quantize_linear(x.astype("float32"), scale, zero, axis)


@converts("DequantizeLinear", MICROSOFT + "DequantizeLinear")
def dequantize(
    b: Graph,
    codes: Value,
    scale: Value,
    zero: Value | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    grid = _grid(b, codes, scale, _zero(b, zero, codes.dtype), axis, block_size)
    y = b.dequantize_linear(codes, grid[0], grid[1], axis)
    dtype = dtype_of(output_dtype) if output_dtype else scale.dtype
    return b.narrowed(y) if dtype == "float16" else y


CONVERTERS["DynamicQuantizeLinear"] = lambda b, x: b.dynamic_quantize(x)


@converts("MatMulInteger")
def _matmul_integer(
    b: Graph,
    x: Value,
    w: Value,
    x_zero: Value | None = None,
    w_zero: Value | None = None,
) -> Value:
    if w.ndim == 1:
        return _matmul_integer(b, x, w[:, None], x_zero, w_zero)[..., 0]
    rows, columns = _zero(b, x_zero, x.dtype), _zero(b, w_zero, w.dtype)
    rows = rows[..., 0] if rows.ndim > 1 else rows
    columns = columns[..., 0, :] if columns.ndim > 1 else columns
    return b.integer_matmul(x, b.swapaxes(w, -1, -2), rows, columns)


@converts("ConvInteger")
def _conv_integer(
    b: Graph,
    x: Value,
    w: Value,
    x_zero: Value | None = None,
    w_zero: Value | None = None,
    **window: Any,
) -> Value:
    zeros = _zero(b, x_zero, x.dtype), _zero(b, w_zero, w.dtype)
    return convolve_codes(b, x, w, *zeros, **window)


def _float(name: str, b: Graph, *operands: Any, **attributes: Any) -> Value:
    result = CONVERTERS[name](b, *operands, **attributes)
    assert isinstance(result, Value)
    return result


def _restored(b: Graph, codes: Any, axis: int = 1) -> Value:
    """The floats that `codes`, a value with its scale and its zero, stand for."""
    return b.widened(dequantize(b, *codes, axis=axis))  # type: ignore[misc]


def _bias(b: Graph, bias: Value | None, x: Any, w: Any) -> Value | None:
    """Dequantize an int32 bias, which has the scale of the sums."""
    scale = _single(b.widened(x[1])) * _single(b.widened(w[1]))
    if bias and scale.ndim and bias.shape[-1:] != scale.shape:
        bias = b.broadcast_to(bias, (*bias.shape[:-1], *scale.shape))
    return _restored(b, (bias, scale), axis=-1) if bias else None


@converts("QLinearConv")
def _qlinear_conv(b: Graph, *operands: Any, **window: Any) -> Value:
    x, w, y, [bias] = operands[:3], operands[3:6], operands[6:8], operands[8:] or [None]
    floats = _restored(b, x), _restored(b, w, axis=0), _bias(b, bias, x, w)
    return quantize(b, _float("Conv", b, *floats, **window), *y)


@converts("QLinearMatMul")
def _qlinear_matmul(b: Graph, *operands: Any) -> Value:
    x, w = _restored(b, operands[:3], axis=-2), _restored(b, operands[3:6], axis=-1)
    return quantize(b, _float("MatMul", b, x, w), *operands[6:], axis=-2)  # type: ignore[misc]


@converts(MICROSOFT + "QGemm")
def _qgemm(
    b: Graph, *operands: Any, alpha: float = 1, transA: int = 0, transB: int = 0
) -> Value:
    x, w, y = operands[:3], operands[3:6], [each for each in operands[7:] if each]
    if len(y) == 1:
        raise InvalidGraph("the result needs both a scale and a zero, or neither")
    [bias] = operands[6:7] or [None]
    floats = _restored(b, x), _restored(b, w, 1 - transB), _bias(b, bias, x, w)
    result = _float("Gemm", b, *floats, alpha, alpha, transA, transB)
    return quantize(b, result, *y) if y else result


def _on_codes(
    name: str, count: int, b: Graph, /, *operands: Any, **attributes: Any
) -> Value:
    """An op of `count` values with their scales and zeros; the result's follow."""
    floats = [_restored(b, operands[3 * n : 3 * n + 3]) for n in range(count)]
    if is_last := attributes.pop("channels_last", 0):
        floats = [x.transpose(0, -1, *range(1, x.ndim - 1)) for x in floats]
    b.opset = attributes.pop("opset", b.opset)
    y = _float(name, b, *floats, **attributes)
    y = y.transpose(0, *range(2, y.ndim), 1) if is_last else y
    scale, zero, *_ = *operands[3 * count :], None
    return quantize(b, y, scale, _zero(b, zero, operands[0].dtype))


for _name in "Add", "Mul":
    CONVERTERS[f"{MICROSOFT}QLinear{_name}"] = partial(_on_codes, _name, 2)
for _name in "LeakyRelu", "Sigmoid", "Softmax", "AveragePool", "GlobalAveragePool":
    CONVERTERS[f"{MICROSOFT}QLinear{_name}"] = partial(_on_codes, _name, 1)


@converts(MICROSOFT + "QLinearConcat")
def _qlinear_concat(
    b: Graph, scale: Value, zero: Value, *parts: Any, axis: int
) -> Value:
    floats = [_restored(b, parts[n : n + 3]) for n in range(0, len(parts), 3)]
    return quantize(b, _float("Concat", b, *floats, axis=axis), scale, zero)


@converts(MICROSOFT + "QLinearWhere")
def _qlinear_where(b: Graph, condition: Value, *operands: Any) -> Value:
    sides = _restored(b, operands[:3]), _restored(b, operands[3:6])
    return quantize(b, b.where(condition, *sides), *operands[6:])


@converts(MICROSOFT + "DynamicQuantizeLSTM")
def _dynamic_lstm(
    b: Graph, x: Value, w: Value, r: Value, *rest: Any, **attributes: Any
) -> Sequence[Value] | Value:
    """Convert a quantized LSTM with float weights, so x and states are not rounded."""
    matrices = []
    for codes, *grid in (w, *rest[5:7]), (r, *rest[7:9]):
        grid = [each.reshape(codes.shape[0], -1, 1) for each in grid]
        matrices.append(_restored(b, (b.swapaxes(codes, 1, 2), *grid), axis=0))
    return CONVERTERS["LSTM"](b, x, *matrices, *rest[:5], **attributes)
