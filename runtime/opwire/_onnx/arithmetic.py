"""Convert ONNX's arithmetic, activations, logic and reductions."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

import opwire_graph as ir
from opwire._base.errors import ShapeMismatch, Unsupported
from opwire._onnx.graph import Graph
from opwire._onnx.reading import dtype_of
from opwire._onnx.registry import CONVERTERS, converts
from opwire._ops.reductions import WHOLE_AXIS
from opwire._program.value import Value
from opwire._tensors.dtypes import FLOATS, WIDE_FLOATS
from opwire._tensors.symbolic import minimum

_U, _B = ir.UnaryFunction, ir.BinaryFunction


def widened(x: Value) -> Value:
    """Bytes as int32, for the ops that lack them. Casting back wraps, as ONNX does."""
    return x.astype("int32") if x.dtype in ("int8", "uint8") else x


def _plain(op: ir.Op, b: Graph, /, *operands: Value) -> Value:
    return b._node(op, operands, None)[0]


def _wrapping(op: ir.Op, b: Graph, /, *operands: Value) -> Value:
    return _plain(op, b, *map(widened, operands)).astype(operands[0].dtype)


def _joining(op: ir.Op, b: Graph, /, *operands: Value) -> Value:
    return reduce(partial(_plain, op, b), operands)


# These have the same names here.
_UNARY = _U.Sign, _U.Sqrt, _U.Exp, _U.Log, _U.Erf, _U.Sin, _U.Cos, _U.Floor, _U.Ceil
_ANGLES = _U.Tan, _U.Asin, _U.Acos, _U.Atan, _U.Sinh, _U.Cosh, _U.Asinh, _U.Acosh
for _unary in *_UNARY, *_ANGLES, _U.Atanh, _U.Round, _U.HardSwish, _U.Softplus, _U.Not:
    CONVERTERS[_unary.name] = partial(_plain, ir.Unary(_unary))
for _binary in _B.Equal, _B.Less, _B.And, _B.Or, _B.Xor:
    CONVERTERS[_binary.name] = partial(_plain, ir.Binary(_binary))
CONVERTERS.update(
    Abs=partial(_wrapping, ir.Unary(_U.Abs)),
    Neg=partial(_wrapping, ir.Unary(_U.Neg)),
    Add=partial(_wrapping, ir.Add()),
    Sub=partial(_wrapping, ir.Sub()),
    Mul=partial(_wrapping, ir.Mul()),
    Relu=partial(_wrapping, ir.Relu()),
    Tanh=partial(_plain, ir.Tanh()),
    Sigmoid=partial(_plain, ir.Sigmoid()),
    IsNaN=partial(_plain, ir.Unary(_U.IsNan)),
    Where=partial(_plain, ir.Where()),
    Min=partial(_joining, ir.Binary(_B.Min)),
    Max=partial(_joining, ir.Binary(_B.Max)),
    Sum=partial(_joining, ir.Add()),
    Mean=lambda b, *x: _joining(ir.Add(), b, *x) / len(x),
    Reciprocal=lambda b, x: 1 / x,
    LessOrEqual=lambda b, x, y: x <= y,
    Greater=lambda b, x, y: x > y,
    GreaterOrEqual=lambda b, x, y: x >= y,
    LeakyRelu=lambda b, x, alpha=0.01: b.leaky_relu(x, alpha),
    PRelu=lambda b, x, slope: b.where(x < 0, x * slope, x),
    Gelu=lambda b, x, approximate="none": b.gelu(x, approximate == "tanh"),
)


@converts("Div")
def _div(b: Graph, x: Value, y: Value) -> Value:
    if x.dtype in WIDE_FLOATS:
        return x / y
    return _wrapping(ir.Binary(_B.TruncDiv), b, x, y)


@converts("Mod")
def _mod(b: Graph, x: Value, y: Value, fmod: int = 0) -> Value:
    return _plain(ir.Binary(_B.Fmod if fmod else _B.Mod), b, x, y)


@converts("Pow")
def _pow(b: Graph, x: Value, y: Value) -> Value:
    exponent = b.fixed(y)
    if exponent is not None and exponent.shape == () and exponent in (2, 3):
        return x * x if exponent == 2 else x * x * x
    dtype = x.dtype
    if x.dtype != y.dtype:  # a type that holds both
        is_real = x.dtype in WIDE_FLOATS or y.dtype in WIDE_FLOATS
        dtype = "float64" if is_real else "int64"
    return (x.astype(dtype) ** y.astype(dtype)).astype(x.dtype)


@converts("Clip")
def _clip(b: Graph, x: Value, min: Any = None, max: Any = None) -> Value:
    if x.dtype == "float32":  # for which a missing bound is not infinite
        largest = float(np.finfo(np.float32).max)
        min, max = -largest if min is None else min, largest if max is None else max
    bounds = [b.fixed(n) if isinstance(n, Value) else n for n in (min, max)]
    are_known = [n is None for n in bounds] == [min is None, max is None]
    if are_known and x.dtype in FLOATS:
        return b.clamp(x, *[n if n is None else np.asarray(n).item() for n in bounds])
    x = x if min is None else b.maximum(x, min)
    return x if max is None else b.minimum(x, max)


@converts("Elu")
def _elu(b: Graph, x: Value, alpha: float = 1) -> Value:
    return b.where(x < 0, b.unary(x, _U.Expm1) * alpha, x)


@converts("Selu")
def _selu(
    b: Graph, x: Value, alpha: float = 1.67326324, gamma: float = 1.05070099
) -> Value:
    return _elu(b, x, alpha) * gamma


@converts("HardSigmoid")
def _hard_sigmoid(b: Graph, x: Value, alpha: float = 0.2, beta: float = 0.5) -> Value:
    if math.isclose(alpha, 1 / 6, rel_tol=1e-6) and beta == 0.5:
        return b.unary(x, _U.HardSigmoid)
    return b.clamp(x * alpha + beta, 0, 1)


def _along(
    function: Callable[[Graph, Value, int], Value],
    b: Graph,
    x: Value,
    /,
    axis: int | None = None,
) -> Value:
    """Apply a softmax, which before opset 13 took all axes from `axis` on as one."""
    axis = b._axis(x, (1 if b.opset < 13 else -1) if axis is None else axis, "softmax")
    if b.opset < 13 and axis < x.ndim - 1:
        rows = x.reshape(*x.shape[:axis], math.prod(x.shape[axis:]))
        return function(b, rows, -1).reshape(x.shape)
    return function(b, x, axis - x.ndim)


def _log_softmax(b: Graph, x: Value, axis: int) -> Value:
    shifted = x - x.max(axis, keepdims=True)
    return shifted - b.log(b.exp(shifted).sum(axis, keepdims=True))


CONVERTERS["Softmax"] = partial(_along, Graph.softmax)
CONVERTERS["LogSoftmax"] = partial(_along, _log_softmax)


@converts("Dropout")
def _dropout(
    b: Graph, x: Value, ratio: Any = None, training: Any = None, seed: int = 0
) -> Sequence[Value]:
    is_training = training is not None and any(b.numbers(training, "a mode"))
    if is_training and (ratio is None or any(b.numbers(ratio, "a ratio"))):
        raise Unsupported("training mode")
    mask = b.array(1, "bool" if b.opset >= 10 else x.dtype)
    return (x, b.broadcast_to(mask, x.shape)) if b.wanted > 1 else (x,)


@converts("IsInf")
def _is_inf(
    b: Graph, x: Value, detect_negative: int = 1, detect_positive: int = 1
) -> Value:
    low = -math.inf if detect_negative else math.nan
    return b.equal(x, low) | b.equal(x, math.inf if detect_positive else math.nan)


@converts("Cast")
def _cast(
    b: Graph, x: Value, to: int, saturate: int = 1, round_mode: str = ""
) -> Value:
    """Convert a Cast. `saturate` and `round_mode` matter only to 8-bit floats."""
    return x.astype(dtype_of(to))


@converts("CastLike")
def _cast_like(
    b: Graph, x: Value, like: Value, saturate: int = 1, round_mode: str = ""
) -> Value:
    return x.astype(like.dtype)


def _reduce(
    join: Callable[[Graph, Value, list[int], bool], Value],
    b: Graph,
    x: Value,
    /,
    axes: Any = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Value:
    axes = b.numbers(axes or (), "axes") or range(0 if noop_with_empty_axes else x.ndim)
    axes = sorted({b._axis(x, axis, "reduce") - x.ndim for axis in axes})
    return join(b, widened(x), axes, bool(keepdims)).astype(x.dtype)


def _joined(
    function: ir.Reduction, b: Graph, x: Value, axes: list[int], keepdims: bool
) -> Value:
    if not axes:
        return x
    if function is ir.Reduction.Mean and x.dtype not in WIDE_FLOATS:
        count = b.shape_of([math.prod(x.shape[axis] for axis in axes)])[0]
        return _div(b, x.astype("int64").sum(axes, keepdims=keepdims), count)
    return b.reduce(x, function, axes, keepdims)


def _real(x: Value) -> Value:
    return x if x.dtype in WIDE_FLOATS else x.astype("float64")


def _log_sum_exp(b: Graph, x: Value, axes: list[int], keepdims: bool) -> Value:
    x = _real(x)
    peak = x.max(axes, keepdims=True)
    peak = b.where(abs(peak) < math.inf, peak, 0)
    total = b.log(b.exp(x - peak).sum(axes, keepdims=keepdims))
    return total + peak.reshape(total.shape)


_sum = partial(_joined, ir.Reduction.Sum)
_REDUCTIONS: dict[str, Callable[[Graph, Value, list[int], bool], Value]] = {
    **{function.name: partial(_joined, function) for function in ir.Reduction},
    "L1": lambda b, x, *how: _sum(b, abs(x), *how),
    "L2": lambda b, x, *how: b.sqrt(_sum(b, _real(x) * _real(x), *how)),
    "SumSquare": lambda b, x, *how: _sum(b, x * x, *how),
    "LogSum": lambda b, x, *how: b.log(_sum(b, _real(x), *how)),
    "LogSumExp": _log_sum_exp,
}
CONVERTERS.update({f"Reduce{k}": partial(_reduce, f) for k, f in _REDUCTIONS.items()})


@converts("LpNormalization")
def _lp_normalization(b: Graph, x: Value, axis: int = -1, p: int = 2) -> Value:
    norm = _REDUCTIONS[{1: "L1", 2: "L2"}[p]](b, x, [axis], True)
    return x / b.where(b.equal(norm, 0), math.inf, norm)


@converts("ArgMax")
def _argmax(
    b: Graph, x: Value, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Value:
    axis, x = b._axis(x, axis, "argmax"), widened(x)
    if select_last_index:
        found = b.shape_of([x.shape[axis] - 1])[0] - b.argmax(_flip(x, axis), axis)
    else:
        found = b.argmax(x, axis)
    return found[*[slice(None)] * axis, None] if keepdims else found


@converts("ArgMin")
def _argmin(
    b: Graph, x: Value, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Value:
    reverse = -x if x.dtype in WIDE_FLOATS else -1 - widened(x)  # which cannot overflow
    return _argmax(b, reverse, axis, keepdims, select_last_index)


def _flip(x: Value, axis: int) -> Value:
    return x[*[slice(None)] * axis, ::-1]


@converts("CumSum")
def _cumsum(
    b: Graph, x: Value, axis: Value, exclusive: int = 0, reverse: int = 0
) -> Value:
    [along] = (b._axis(x, n, "cumsum") for n in b.numbers(axis, "an axis"))
    x = _flip(x, along) if reverse else x
    if exclusive:
        widths = [(int(n == along), 0) for n in range(x.ndim)]
        x = b.pad(x, widths)[*[slice(None)] * along, :-1]
    return _flip(b.cumsum(x, along), along) if reverse else b.cumsum(x, along)


@converts("TopK")
def _top(
    b: Graph, x: Value, k: Any, axis: int = -1, largest: int = 1, sorted: int = 1
) -> Sequence[Value]:
    [count] = b.dims(k, "a k")
    if count == WHOLE_AXIS:
        raise ShapeMismatch(f"k is {count}, which is too many")
    if type(count) is int:
        return b.top_values(x, count, axis, bool(largest))
    b.equate(minimum(count, x.shape[axis]), count, "k must fit in the axis")
    first = b.arange(count)
    ordered = b.top_values(x, WHOLE_AXIS, axis, bool(largest))
    if count == x.shape[axis]:
        return ordered
    return [b.gather(each, first, axis) for each in ordered]
