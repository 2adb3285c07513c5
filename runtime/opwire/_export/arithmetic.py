"""Exporters of elementwise ops, reductions and sampling."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

import opwire_graph as ir
from opwire._export.writer import EXPORTERS, Exporter, Writer, exports
from opwire._ops.checks import with_length
from opwire._ops.reductions import WHOLE_AXIS
from opwire._program.value import Value
from opwire._tensors.dtypes import DTYPES
from opwire._tensors.spec import TensorSpec

_NARROW = ("bool", "int8", "uint8")
_UNARY_NAMES = {"IsNan": "IsNaN"}  # the others are spelled as in ONNX
_BINARY_NAMES = {"LessEqual": "LessOrEqual"}
_LOGIC = ("And", "Or", "Xor", "Not")

EXPORTERS.update(
    {
        ir.Add: lambda b, op, x, y: b.onnx("Add", x, y),
        ir.Sub: lambda b, op, x, y: b.onnx("Sub", x, y),
        ir.Mul: lambda b, op, x, y: b.onnx("Mul", x, y),
        ir.Div: lambda b, op, x, y: b.onnx("Div", x, y),
        ir.Sigmoid: lambda b, op, x: b.onnx("Sigmoid", x),
        ir.Tanh: lambda b, op, x: b.onnx("Tanh", x),
        ir.Silu: lambda b, op, x: x * b.sigmoid(x),
        ir.LeakyRelu: lambda b, op, x: b.onnx("LeakyRelu", x, alpha=op.slope),
        ir.Gelu: lambda b, op, x: b.onnx(
            "Gelu", x, approximate="tanh" if op.approximate else "none"
        ),
        ir.Softmax: lambda b, op, x: b.onnx("Softmax", x, axis=op.dim),
        ir.NoiseSchedule: lambda b, op, t, low, high: low * (high / low) ** t,
        ir.FlowStep: lambda b, op, x, log_scale, shift: x * b.exp(log_scale) + shift,
        ir.Cumsum: lambda b, op, x: b.onnx("CumSum", x, b.scalar(op.axis)),
    }
)


def widened(exporter: Exporter) -> Exporter:
    """Compute bool and 8-bit types as int32, since few ONNX kernels take them."""

    @wraps(exporter)
    def export(b: Writer, op: Any, *operands: Value) -> Any:
        name = getattr(getattr(op, "function", None), "name", None)
        kept = isinstance(op, ir.Where)  # its condition
        if name in _LOGIC or all(x.dtype not in _NARROW for x in operands[kept:]):
            return exporter(b, op, *operands)
        wide = [x.astype("int32") if x.dtype in _NARROW else x for x in operands[kept:]]
        results = b._node(op, [*operands[:kept], *wide], None)
        return [y.astype(s.dtype) for y, s in zip(results, b.results, strict=True)]

    return export


EXPORTERS[ir.Where] = widened(lambda b, op, *operands: b.onnx("Where", *operands))


@exports(ir.Cast)
def _cast(b: Writer, op: ir.Cast, x: Value) -> Any:
    from onnx.helper import np_dtype_to_tensor_dtype

    if (dtype := b.results[0].dtype) == x.dtype:
        return x
    return b.onnx("Cast", x, to=np_dtype_to_tensor_dtype(DTYPES[dtype]))


@exports(ir.Relu)
def _relu(b: Writer, op: ir.Relu, x: Value) -> Any:
    return b.onnx("Relu", x) if "float" in x.dtype else b.maximum(x, 0)


@exports(ir.Clamp)
def _clamp(b: Writer, op: ir.Clamp, x: Value) -> Any:
    """Export as Clip, with an infinity for an absent bound: its defaults are finite."""
    limits: Any = -math.inf, math.inf
    if "float" not in x.dtype:
        limits = np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    pairs = zip((op.min, op.max), limits, strict=True)
    bounds = [b._number(far if n is None else n, x.dtype) for n, far in pairs]
    return b.onnx("Clip", x, *bounds)


@exports(ir.NanToNum)
def _nan_to_num(b: Writer, op: ir.NanToNum, x: Value) -> Value:
    y = b.where(b.equal(x, -math.inf), op.neginf, x)
    return b.where(b.isnan(x), op.nan, b.where(b.equal(x, math.inf), op.posinf, y))


@exports(ir.Glu)
def _glu(b: Writer, op: ir.Glu, x: Value) -> Value:
    first, second = b.chunk(x, -1, 2)
    return first * b.sigmoid(second)


# ONNX has no expm1 or log1p. Near 0, Kahan's quotients cancel the rounding of `near`.
def _expm1(b: Writer, x: Value) -> Value:
    near = b.exp(x)
    small = b.where(b.equal(near, 1), x, (near - 1) * (x / b.log(near)))
    return b.where(abs(x) < 0.5, small, near - 1)


def _log1p(b: Writer, x: Value) -> Value:
    near = 1 + x
    small = b.where(b.equal(near, 1), x, b.log(near) * (x / (near - 1)))
    return b.where(abs(x) < 0.5, small, b.log(near))


_UNARY: dict[str, Callable[[Writer, Value], Any]] = {
    "Expm1": _expm1,
    "Log1p": _log1p,
    "HardSigmoid": lambda b, x: b.onnx("HardSigmoid", x, alpha=1 / 6, beta=0.5),
}


@exports(ir.Unary)
@widened
def _unary(b: Writer, op: ir.Unary, x: Value) -> Any:
    if (name := op.function.name) in _UNARY:
        return _UNARY[name](b, x)
    return b.onnx(_UNARY_NAMES.get(name, name), x)


def _fmod(b: Writer, x: Value, y: Value) -> Any:
    if "float" in x.dtype:
        return b.onnx("Mod", x, y, fmod=1)
    return x - b.onnx("Div", x, y) * y  # onnxruntime's fmod goes through float64


def _is_short(b: Writer, remainder: Value, y: Value) -> Value:
    """Whether a quotient that was rounded toward 0 is one above its floor."""
    return ~b.equal(remainder, 0) & ((remainder < 0) ^ (y < 0))


def _mod(b: Writer, x: Value, y: Value) -> Any:
    if "float" not in x.dtype:
        return b.onnx("Mod", x, y)
    remainder = _fmod(b, x, y)
    return b.where(_is_short(b, remainder, y), remainder + y, remainder)


def _floor_divide(b: Writer, x: Value, y: Value) -> Any:
    if "float" not in x.dtype:
        quotient = b.onnx("Div", x, y)
        return quotient - _is_short(b, x - quotient * y, y).astype(x.dtype)
    remainder = _fmod(b, x, y)
    whole = b.round((x - remainder) / y)
    whole = b.where(_is_short(b, remainder, y), whole - 1, whole)
    return b.where(b.equal(y, 0), x / y, whole)


def _truncating_divide(b: Writer, x: Value, y: Value) -> Any:
    quotient = b.onnx("Div", x, y)
    if "float" not in x.dtype:
        return quotient
    return b.where(quotient < 0, b.ceil(quotient), b.floor(quotient))


_DIVISIONS: dict[str, Callable[[Writer, Value, Value], Any]] = {
    "Fmod": _fmod,
    "Mod": _mod,
    "FloorDiv": _floor_divide,
    "TruncDiv": _truncating_divide,
}


@exports(ir.Binary)
@widened
def _binary(b: Writer, op: ir.Binary, x: Value, y: Value) -> Any:
    if (name := op.function.name) in _DIVISIONS:
        return _DIVISIONS[name](b, x, y)
    return b.onnx(_BINARY_NAMES.get(name, name), x, y)


@exports(ir.Reduce)
def _reduce(b: Writer, op: ir.Reduce, x: Value) -> Any:
    if not op.axes:
        return x
    # onnxruntime keeps a negative axis of an empty tensor.
    axes = b.vector([axis % x.ndim for axis in op.axes])
    name, wide = op.function.name, x.astype("int32") if x.dtype in _NARROW else x
    spec = TensorSpec(b.results[0].shape, wide.dtype)
    y = b.onnx(f"Reduce{name}", wide, axes, keepdims=op.keepdims, spec=spec)
    if x.dtype in _NARROW and name in ("Max", "Min"):  # of nothing, it is int32's limit
        low = -128 if x.dtype == "int8" else 0
        y = b.clamp(y, low, 1 if x.dtype == "bool" else low + 255)
    return y.astype(x.dtype)


@exports(ir.Argmax)
def _argmax(b: Writer, op: ir.Argmax, x: Value) -> Any:
    return b.onnx("ArgMax", x, axis=op.dim % x.ndim, keepdims=0)


@exports(ir.TopValues)
@widened
def _top(b: Writer, op: ir.TopValues, x: Value) -> Any:
    count = x.shape[op.axis] if op.k == WHOLE_AXIS else op.k
    return b.onnx("TopK", x, b.vector([count]), axis=op.axis, largest=op.largest)


@exports(ir.Sample)
def _sample(b: Writer, op: ir.Sample, logits: Value) -> Value:
    """Export a draw with our distribution, from the ONNX runtime's own generator."""
    if isinstance(method := op.method, ir.Greedy) or method.temp == 0:
        return b.argmax(logits, -1)
    scores = (logits - logits.max(-1, keepdims=True)) / method.temp
    if isinstance(method, ir.Temperature):
        return _draw(b, scores)
    if isinstance(method, ir.MinP):
        return _draw(b, b.where(b.exp(scores) < method.p, -math.inf, scores))
    count = logits.shape[-1]
    specs = scores.spec, TensorSpec(scores.shape, "int64")
    scores, order = b.onnx("TopK", scores, b.vector([count]), spec=specs)
    if isinstance(method, ir.TopK):
        is_kept = b.arange(count) < method.k
    else:
        running = b.cumsum(b.exp(scores), -1)
        is_kept = running <= method.p * running.max(-1, keepdims=True)
        is_kept |= b.arange(count) < 1
    rank = _draw(b, b.where(is_kept, scores, -math.inf))
    chosen = b.gather_elements(order, b.view(rank, with_length(order.shape, -1, 1)), -1)
    return b.view(chosen, rank.shape)


def _draw(b: Writer, scores: Value) -> Value:
    """An index with a chance in proportion to exp(score), by Gumbel's trick."""
    least = float(np.finfo(np.float32).tiny)
    uniform = b.onnx("RandomUniformLike", scores, low=least, spec=scores.spec)
    return b.argmax(scores - b.log(b.maximum(-b.log(uniform), least)), -1)
