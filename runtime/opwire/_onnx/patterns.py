"""Recognize the ops that exporters spell out: norms, activations and attention.

A pattern is matched backwards from its last node. The nodes that it replaces stay in
the graph only if something else reads them.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

import opwire_graph as ir
from opwire._program.value import Value
from opwire._tensors.spec import Array


class Source(NamedTuple):
    op: ir.Op
    operands: tuple[Value, ...]


class _Graph(Protocol):
    def source(self, value: Value) -> Source | None: ...
    def fixed(self, value: Value) -> Array | None: ...
    def apply(self, op: object, *operands: Value) -> Any: ...


# A name, which binds a value; a number; or an op, then a pattern for each operand.
_Pattern: TypeAlias = Any
_Found: TypeAlias = dict[str, Value]

_ADD, _SUB, _MUL, _DIV = ir.Add(), ir.Sub(), ir.Mul(), ir.Div()
_ERF, _SQRT = ir.Unary(ir.UnaryFunction.Erf), ir.Unary(ir.UnaryFunction.Sqrt)
_EXP = ir.Unary(ir.UnaryFunction.Exp)
_MEAN = ir.Reduce(ir.Reduction.Mean, [-1], keepdims=True)


def _matches(
    graph: _Graph, pattern: _Pattern, value: Value, found: _Found
) -> Iterator[_Found]:
    if isinstance(pattern, str):
        if found.get(pattern, value) is value:
            yield {**found, pattern: value}
    elif not isinstance(pattern, tuple):
        if math.isclose(_number(graph, value), pattern, rel_tol=1e-6):
            yield found
    elif (source := graph.source(value)) and source.op == pattern[0]:
        first, *rest = pattern[1:]
        commutes = source.op in (_ADD, _MUL)
        for operands in [source.operands, source.operands[::-1]][: 1 + commutes]:
            for more in _matches(graph, first, operands[0], found):
                yield from (
                    _matches(graph, rest[0], operands[1], more) if rest else [more]
                )


def _source(graph: _Graph, value: Value) -> tuple[ir.Op | None, tuple[Value, ...]]:
    return graph.source(value) or (None, ())


def _apply(graph: _Graph, op: object, *operands: Value) -> Value:
    result: Value = graph.apply(op, *operands)
    return result


def _number(graph: _Graph, value: Value) -> float:
    """NaN unless the value is one constant."""
    array = graph.fixed(value)
    return float(array.item()) if array is not None and array.size == 1 else math.nan


def _gelus(*curves: _Pattern) -> Iterator[_Pattern]:
    """x * (1 + curve) / 2, in each order."""
    for curve in curves:
        rise = _ADD, curve, 1
        yield _MUL, (_MUL, "x", rise), 0.5
        yield _MUL, (_MUL, "x", 0.5), rise
        yield _MUL, "x", (_MUL, rise, 0.5)


def _tanh_curve(cube: _Pattern) -> _Pattern:
    return ir.Tanh(), (_MUL, (_ADD, "x", cube), math.sqrt(2 / math.pi))


_SQUARE = _MUL, "x", "x"
_ERF_CURVES = (_ERF, (_DIV, "x", math.sqrt(2))), (_ERF, (_MUL, "x", math.sqrt(0.5)))
_TANH_CURVES = (
    _tanh_curve((_MUL, (_MUL, _SQUARE, "x"), 0.044715)),
    _tanh_curve((_MUL, (_MUL, (_MUL, "x", 0.044715), "x"), "x")),
)
_ACTIVATIONS: list[tuple[_Pattern, ir.Op]] = [
    *[(pattern, ir.Gelu(False)) for pattern in _gelus(*_ERF_CURVES)],
    *[(pattern, ir.Gelu(True)) for pattern in _gelus(*_TANH_CURVES)],
    ((_MUL, "x", (ir.Sigmoid(), "x")), ir.Silu()),
    (
        (_MUL, "x", (ir.Unary(ir.UnaryFunction.HardSigmoid), "x")),
        ir.Unary(ir.UnaryFunction.HardSwish),
    ),
]


def _root(x: _Pattern) -> _Pattern:
    return _SQRT, (_ADD, (_MEAN, (_MUL, x, x)), "eps")


_RMS_NORMS = (
    (_MUL, (_DIV, "x", _root("x")), "gain"),
    (_MUL, (_MUL, "x", (_DIV, 1, _root("x"))), "gain"),
)


def simplified(graph: _Graph, value: Value) -> Value | None:
    """The same as `value`, a node's only result, by fewer nodes or more exactly."""
    op, operands = _source(graph, value)
    if isinstance(op, ir.Transpose | ir.Reshape | ir.ReshapeLike):
        return _rearranged(graph, op, operands[0], value)
    if op == ir.Unary(ir.UnaryFunction.Log):
        return _log_sum(graph, *operands)
    if value.dtype != "float32":
        return None
    if op == _MUL:
        return _activation(graph, value) or _norm(graph, value)
    if op == _ADD:
        return _biased_norm(graph, *operands) or _biased_norm(graph, *operands[::-1])
    return _attention(graph, *operands) if op == ir.Matmul() else None


def _rearranged(graph: _Graph, op: ir.Op, x: Value, value: Value) -> Value | None:
    """Two transpositions, or two reshapes, as one or none."""
    earlier, operands = _source(graph, x)
    if not isinstance(op, ir.Transpose):
        if not isinstance(earlier, ir.Reshape | ir.ReshapeLike):
            return None
        x = operands[0]
        return x if x.shape == value.shape else x.reshape(value.shape)
    if isinstance(earlier, ir.Transpose):
        return operands[0].transpose([earlier.perm[axis] for axis in op.perm])
    return x if list(op.perm) == sorted(op.perm) else None


def _activation(graph: _Graph, value: Value) -> Value | None:
    for pattern, op in _ACTIVATIONS:
        for found in _matches(graph, pattern, value, {}):
            if found["x"].shape == value.shape:
                return _apply(graph, op, found["x"])
    return None


def _norm(graph: _Graph, value: Value) -> Value | None:
    for pattern in _RMS_NORMS:
        for found in _matches(graph, pattern, value, {}):
            x, gain, eps = found["x"], found["gain"], _number(graph, found["eps"])
            if (x.shape, x.shape[-1:]) == (value.shape, gain.shape) and 0 < eps < 1:
                for centred in _matches(graph, (_SUB, "x", (_MEAN, "x")), x, {}):
                    return _apply(graph, ir.LayerNorm(eps), centred["x"], gain)
                return _apply(graph, ir.RmsNorm(eps), x, gain)
    return None


def _biased_norm(graph: _Graph, normed: Value, bias: Value) -> Value | None:
    op, operands = _source(graph, normed)
    fits = len(operands) == 2 and bias.shape == operands[1].shape
    is_norm = isinstance(op, ir.LayerNorm)
    return _apply(graph, op, *operands, bias) if fits and is_norm else None


def _log_sum(graph: _Graph, total: Value) -> Value | None:
    """A log-softmax's sum has a term of 1, which would round the small ones away."""
    op, _ = _source(graph, total)
    if not (isinstance(op, ir.Reduce) and op.function is ir.Reduction.Sum):
        return None
    peak = ir.Reduce(ir.Reduction.Max, op.axes, keepdims=True), "x"
    for found in _matches(graph, (op, (_EXP, (_SUB, "x", peak))), total, {}):
        shifted = found["x"] - found["x"].max(op.axes, keepdims=True)
        is_peak = shifted >= 0
        powers = _apply(graph, _EXP, shifted)
        parts = powers * (~is_peak).astype(total.dtype), is_peak.astype(total.dtype)
        small, ones = (_apply(graph, op, part) for part in parts)
        return _apply(graph, ir.Unary(ir.UnaryFunction.Log1p), small + (ones - 1))
    return None


def _unscaled(graph: _Graph, value: Value) -> tuple[Value, float]:
    """`value` as another times a number, also through a transposition."""
    op, operands = _source(graph, value)
    if isinstance(op, ir.Transpose):
        inner, factor = _unscaled(graph, operands[0])
        return (value if factor == 1 else inner.transpose(op.perm)), factor
    if op in (_MUL, _DIV):
        for x, other in [operands, operands[::-1]][: 1 + (op == _MUL)]:
            number = _number(graph, other)
            if 1e-6 < abs(number) < 1e6 and x.shape == value.shape:
                return x, number if op == _MUL else 1 / number
    return value, 1


def _attention(graph: _Graph, weights: Value, values: Value) -> Value | None:
    op, operands = _source(graph, weights)
    if zeroes_nan := op == ir.Where():
        is_nan = Source(ir.Unary(ir.UnaryFunction.IsNan), operands[2:])
        if graph.source(operands[0]) != is_nan or _number(graph, operands[1]) != 0:
            return None
        op, operands = _source(graph, operands[2])
    if op != ir.Softmax(-1) or not weights.ndim == values.ndim == operands[0].ndim == 4:
        return None
    scores = operands[0]
    masked = _matches(graph, (_ADD, "scores", "mask"), scores, {})
    for found in {"scores": scores}, *masked:
        product, scale = _unscaled(graph, found.pop("scores"))
        op, operands = _source(graph, product)
        if op != ir.Matmul() or product.shape != scores.shape:
            continue
        (q, q_scale), (k, k_scale) = (_unscaled(graph, x) for x in operands)
        if q.shape[:-2] == k.shape[:-2] == values.shape[:2] and k.shape[2] != 0:
            op = ir.SdpaScaled(np.float32(scale * q_scale * k_scale).item(), zeroes_nan)
            v = values.transpose(0, 1, 3, 2)
            return _apply(graph, op, q, k, v, *found.values())
    return None
