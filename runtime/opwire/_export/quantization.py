"""Exporters of the ops that store floats in fewer bits.

ONNX has no type for ggml's blocks. A Dequantize of a Quantize is exported as the
rounding that the pair amounts to, which follows the encoders of `_tensors/blocks.py`.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

import opwire_graph as ir
from opwire._base.errors import Unsupported
from opwire._export.writer import Writer, exports
from opwire._program.value import Value
from opwire._tensors.dtypes import BLOCKS

_BFLOAT16, _FLOAT = 16, 1  # ONNX's numbers for these types
_LARGEST_HALF, _HALF_STEP = 65504.0, 2.0**-24  # and the step between the tiniest


@exports(ir.Quantize)
def _quantize(b: Writer, op: ir.Quantize, x: Value) -> Value:
    if (dtype := b.results[0].dtype) in BLOCKS:
        raise Unsupported(f"to {dtype} blocks that more than a Dequantize reads")
    return (_saturated(b, x, dtype) if "int" in dtype else x).astype(dtype)


@exports(ir.Dequantize)
def _dequantize(b: Writer, op: ir.Dequantize, x: Value) -> Value:
    if x.dtype not in BLOCKS:
        return x.astype("float32")
    source, operands = b.sources.get(x, (None, []))
    if not isinstance(source, ir.Quantize):
        raise Unsupported(f"of {x.dtype} blocks that come from no Quantize")
    blocks = b.view(operands[0].astype("float32"), (*x.shape, BLOCKS[x.dtype][0]))
    return b.view(_ROUNDINGS[x.dtype](b, blocks), b.results[0].shape)


def _ratio(b: Writer, x: Value, y: Value) -> Value:
    return b.nan_to_num(b.round(x / y), 0, 0, 0)


def _saturated(b: Writer, x: Value, dtype: str) -> Value:
    limits = np.iinfo(dtype)
    return b.clamp(b.where(b.isnan(x), 0.0, b.round(x)), limits.min, limits.max)


def _half(x: Value) -> Value:
    return x.astype("float16").astype("float32")


def _peak(x: Value) -> Value:
    return abs(x).max(-1, keepdims=True)


def _extreme(b: Writer, x: Value) -> Value:
    """The first value of the largest magnitude, with its sign."""
    at = b.argmax(abs(x), -1)
    return b.gather_elements(x, b.view(at, (*at.shape, 1)), -1)


def _inverse(b: Writer, x: Value) -> Value:
    return b.where(b.equal(x, 0), 0.0, 1 / x)


def _bf16(b: Writer, x: Value) -> Value:
    short = b.onnx("Cast", x, to=_BFLOAT16, spec=x.spec)
    result: Value = b.onnx("Cast", short, to=_FLOAT, spec=x.spec)
    return result


def _q8_0(b: Writer, x: Value) -> Value:
    scale = _peak(x) / 127
    size = abs(x * _inverse(b, scale))
    nearest = b.floor(size) + b.floor(2 * (size - b.floor(size)))  # ties go up
    return b.sign(x) * nearest * _half(scale)


def _q4_0(b: Writer, x: Value) -> Value:
    scale = _extreme(b, x) / -8
    return (b.clamp(b.floor(x * _inverse(b, scale) + 8.5), 0, 15) - 8) * _half(scale)


def _fixed_point(low: int, high: int, b: Writer, x: Value) -> Value:
    scale = _saturated(b, b.ceil(_peak(x) * 256), "int16")
    codes = b.clamp(_ratio(b, x * (-low * 256), scale), low, high)
    return codes * (scale / (-low * 256))


def _two_levels(b: Writer, steps: Value, most: int) -> Value:
    """Round scales, [..., parts, 1], to multiples of one float16."""
    unit = b.minimum(abs(steps).max(-2, keepdims=True) / most, _LARGEST_HALF)
    half = _half(unit)
    above = _half(half + b.maximum(half * (1.25 * 2**-11), _HALF_STEP))
    half = b.where(half < unit, above, half)
    multiples = b.sign(steps) * b.ceil(abs(steps) / half - 1e-3)
    return half * b.clamp(b.nan_to_num(multiples, 0, most, -most), -most, most)


def _offset_codes(part: int, top: int, most: int, b: Writer, x: Value) -> Value:
    parts = b.view(x, (*x.shape[:-1], x.shape[-1] // part, part))
    lift = _two_levels(b, -b.minimum(parts.min(-1, keepdims=True), 0.0), most)
    scale = _two_levels(b, b.relu((parts + lift).max(-1, keepdims=True)) / top, most)
    return b.clamp(_ratio(b, parts + lift, scale), 0, top) * scale - lift


def _signed_codes(zero: int, most: int, b: Writer, x: Value) -> Value:
    parts = b.view(x, (*x.shape[:-1], x.shape[-1] // 16, 16))
    scale = _two_levels(b, _extreme(b, parts) / -zero, most)
    return b.clamp(_ratio(b, parts, scale), -zero, zero - 1) * scale


_ROUNDINGS: dict[str, Callable[[Writer, Value], Value]] = {
    "bf16": _bf16,
    "q8_0": _q8_0,
    "q4_0": _q4_0,
    "q2_k": partial(_offset_codes, 16, 3, 15),
    "q3_k": partial(_signed_codes, 4, 31),
    "q4_k": partial(_offset_codes, 32, 15, 63),
    "q5_k": partial(_offset_codes, 32, 31, 63),
    "q6_k": partial(_signed_codes, 32, 127),
    "ternary": lambda b, x: (x > 0.5).astype("float32") - (x < -0.5).astype("float32"),
    "u32": lambda b, x: _saturated(b, x * 65536, "int32") / 65536,
    "u16": lambda b, x: _saturated(b, x * 256, "int16") / 256,
    "q4": partial(_fixed_point, -8, 7),
    "q8": partial(_fixed_point, -127, 127),
}


def _bits(b: Writer, numbers: Value, count: int) -> Value:
    """The low bits of each number, lowest first, joined along the last axis."""
    powers = b.array(1 << np.arange(count), "int32")
    bits = b.view(numbers.astype("int32"), (*numbers.shape, 1)) // powers % 2
    return b.view(bits, (*numbers.shape[:-1], numbers.shape[-1] * count))


def _numbers(b: Writer, bits: Value, weights: list[int]) -> Value:
    """Join each run of bits along the last axis, with these place values."""
    runs = (*bits.shape[:-1], bits.shape[-1] // len(weights), len(weights))
    return (b.view(bits, runs) * b.array(weights, "int32")).sum(-1)


@exports(ir.KvCompress)
def _compress(b: Writer, op: ir.KvCompress, x: Value) -> tuple[Value, Value]:
    codes, scales = (spec.shape for spec in b.results)
    vectors, top = b.view(x, (*scales, op.head_dim)), 2 ** (op.bits - 1) - 1
    scale = _peak(vectors) / top
    bits = _bits(b, b.clamp(_ratio(b, vectors, scale), -top, top), op.bits)
    if spare := -bits.shape[-1] % 8:
        bits = b.pad(bits, [(0, 0)] * len(scales) + [(0, spare)])
    packed = _numbers(b, bits, [1 << n for n in range(8)]).astype("uint8")
    return b.view(packed, codes), b.view(scale, scales)


@exports(ir.KvDecompress)
def _decompress(b: Writer, op: ir.KvDecompress, codes: Value, scales: Value) -> Value:
    used = op.head_dim * op.bits
    bits = _bits(b, b.view(codes, (*scales.shape, -(used // -8))), 8)[..., :used]
    weights = [1 << n for n in range(op.bits - 1)] + [-1 << op.bits - 1]
    values = _numbers(b, bits, weights).astype(scales.dtype)
    return b.view(values * b.view(scales, (*scales.shape, 1)), b.results[0].shape)
