"""Exporters of products, norms and the fused ops."""

import math
from typing import Any

import opwire_graph as ir
from opwire._export.writer import EXPORTERS, Writer, exports
from opwire._ops.norms import ADALN_EPS
from opwire._program.value import Value
from opwire._tensors.spec import TensorSpec

EXPORTERS.update(
    {
        ir.Matmul: lambda b, op, x, w: b.onnx("MatMul", x, b.swapaxes(w, -1, -2)),
        ir.TokenEmbed: lambda b, op, ids, table: b.gather(table, ids),
        ir.PosEmbed: lambda b, op, ids, table: b.gather(table, ids),
        ir.LoraApply: lambda b, op, x, base, down, up: base
        + b.matmul(b.matmul(x, down) * (op.alpha / op.rank), up),
        ir.PRelu: lambda b, op, x, slope: b.onnx("PRelu", x, by_channel(b, slope, x)),
        ir.RmsNorm: lambda b, op, x, gain: _scaled(b, x, op.eps) * gain,
        ir.LayerNorm: lambda b, op, *operands: b.onnx(
            "LayerNormalization", *operands, epsilon=op.eps
        ),
        ir.BatchNorm: lambda b, op, *operands: b.onnx(
            "BatchNormalization", *operands, epsilon=op.eps
        ),
        ir.AdaLN: lambda b, op, x, scale, shift: shift
        + _standardized(b, x, ADALN_EPS) * (1 + scale),
        ir.FusedNormMatmul: lambda b, op, x, gain, w: b.matmul(
            b.rms_norm(x, gain, op.eps), w
        ),
        ir.FusedSkipNorm: lambda b, op, x, skip, gain: (
            b.rms_norm(total := x + skip, gain, op.eps),
            total,
        ),
    }
)


def by_channel(b: Writer, values: Value, image: Value) -> Value:
    return b.view(values, (*values.shape, *[1] * (image.ndim - 2)))


def _scaled(b: Writer, x: Value, eps: float) -> Value:
    return x / b.sqrt((x * x).mean(-1, keepdims=True) + eps)


def _standardized(b: Writer, x: Value, eps: float) -> Value:
    return _scaled(b, x - x.mean(-1, keepdims=True), eps)


@exports(ir.GroupNorm, ir.InstanceNorm)
def _group_norm(
    b: Writer, op: ir.GroupNorm | ir.InstanceNorm, x: Value, *parameters: Value
) -> Any:
    if isinstance(op, ir.InstanceNorm):
        defaults = [b.broadcast_to(n, x.shape[1:2]) for n in (1.0, 0.0)]
        gain, bias = *parameters, *defaults[len(parameters) :]
        return b.onnx("InstanceNormalization", x, gain, bias, epsilon=op.eps)
    width = math.prod(x.shape[1:]) // op.num_groups
    groups = b.view(x, (x.shape[0], op.num_groups, width))
    y = b.view(b.instance_norm(groups, eps=op.eps), x.shape)
    for join, values in zip((b.mul, b.add), parameters, strict=False):
        y = join(y, by_channel(b, values, x))
    return y


@exports(ir.SwiGlu, ir.GeGlu, ir.FusedSwiGlu)
def _gated(b: Writer, op: ir.Op, *operands: Value) -> Value:
    x, *weights = operands
    gate, up = operands if len(weights) == 1 else (b.matmul(x, w) for w in weights[:2])
    hidden = (b.gelu(gate) if isinstance(op, ir.GeGlu) else b.silu(gate)) * up
    return b.matmul(hidden, weights[2]) if weights[2:] else hidden


@exports(ir.Kron)
def _kron(b: Writer, op: ir.Kron, x: Value, y: Value) -> Value:
    rank = max(x.ndim, y.ndim)
    left, right = ((1,) * (rank - each.ndim) + each.shape for each in (x, y))
    x = b.view(x, tuple(n for length in left for n in (length, 1)))
    y = b.view(y, tuple(n for length in right for n in (1, length)))
    return b.view(x * y, b.results[0].shape)


@exports(ir.MatrixInverse)
def _inverse(b: Writer, op: ir.MatrixInverse, x: Value) -> Value:
    """Gauss-Jordan elimination with partial pivoting, as a Loop over the columns."""
    size = x.shape[-1]
    rows = b.view(b.arange(size), (size, 1))
    identity = b.broadcast_to(b.equal(rows, b.arange(size)).astype(x.dtype), x.shape)
    start = b.concat(x, identity, axis=-1).astype("float64")
    flag, index = TensorSpec((), "bool"), TensorSpec((), "int64")
    with b.subgraph(index, flag, start.spec) as body:
        step, goes_on, matrix = body.inputs
        at = b.view(step, (1,))
        sizes = abs(b.gather(matrix, at, -1)).astype("float32")
        best = b.argmax(b.where(rows < step, -1.0, sizes), -2)
        best = b.view(best, (*best.shape, 1))
        is_current = b.equal(rows, step)
        order = b.where(is_current, best, b.where(b.equal(rows, best), step, rows))
        matrix = b.gather_elements(matrix, b.broadcast_to(order, matrix.shape), -2)
        pivot = b.gather(matrix, at, -2)
        pivot /= b.gather(pivot, at, -1)
        cleared = matrix - b.gather(matrix, at, -1) * pivot
        body.outputs.extend([goes_on, b.where(is_current, pivot, cleared)])
    end = b.onnx("Loop", b.scalar(size), True, start, body=body, spec=start.spec)
    return b.chunk(end.astype(x.dtype), -1, 2)[1]
