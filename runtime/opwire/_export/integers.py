"""Exporters of 8-bit quantization, and of products of its codes."""

from typing import Any

import numpy as np

import opwire_graph as ir
from opwire._export.images import window_attributes
from opwire._export.layers import by_channel
from opwire._export.writer import Writer, exports
from opwire._ops.checks import with_length
from opwire._ops.convolution import geometry
from opwire._program.value import Value
from opwire._tensors.spec import TensorSpec


@exports(ir.QuantizeLinear, ir.DequantizeLinear)
def _linear(
    b: Writer,
    op: ir.QuantizeLinear | ir.DequantizeLinear,
    x: Value,
    scale: Value,
    zero: Value,
) -> Any:
    is_elementwise = scale.shape in ((), x.shape)
    if x.dtype == "int32":  # for which ONNX has no zero point
        shape = scale.shape
        if not is_elementwise:
            shape = with_length((1,) * x.ndim, op.axis, *shape)
        centred = x.astype("int64") - b.view(zero, shape).astype("int64")
        return centred.astype("float32") * b.view(scale, shape)
    axis = 0 if is_elementwise else op.axis
    blocks = 1 if scale.ndim > 1 else None
    return b.onnx(type(op).__name__, x, scale, zero, axis=axis, block_size=blocks)


@exports(ir.DynamicQuantize)
def _dynamic(b: Writer, op: ir.DynamicQuantize, x: Value) -> Any:
    return b.onnx("DynamicQuantizeLinear", x)


@exports(ir.IntegerMatmul)
def _matmul(b: Writer, op: ir.IntegerMatmul, x: Value, w: Value, *rest: Value) -> Any:
    """Export as MatMulInteger where onnxruntime takes it, or as a product of int32."""
    x_zero, w_zero, *bias = *(_uniform(b, zero) for zero in rest[:2]), *rest[2:]
    if x.dtype != w.dtype:  # for which onnxruntime's sums saturate without VNNI
        x, w, x_zero, w_zero = (_unsigned(b, each) for each in (x, w, x_zero, w_zero))
    is_usual = not w_zero.ndim or (w.ndim == 2 and w_zero.shape == w.shape[:1])
    if is_usual and not x_zero.ndim:
        y = b.onnx("MatMulInteger", x, b.swapaxes(w, -1, -2), x_zero, w_zero)
    else:
        x, w = (
            codes.astype("int32") - b.view(zero, (*zero.shape, 1)).astype("int32")
            for codes, zero in ((x, x_zero), (w, w_zero))
        )
        y = b.onnx("MatMul", x, b.swapaxes(w, -1, -2))
    return sum(bias, y)


@exports(ir.IntegerConv)
def _convolution(b: Writer, op: ir.IntegerConv, *operands: Value) -> Any:
    """Export as ConvInteger on uint8 with scalar zero points, as onnxruntime needs."""
    x, w, x_zero = (_unsigned(b, each) for each in operands[:3])
    w_zero, bias = _unsigned(b, _uniform(b, operands[3])), operands[4:]
    conv = ir.Conv(op.stride, op.before, op.after, op.dilation, op.groups)
    window = window_attributes(geometry(conv, x.shape, w.shape)[0])
    window["group"] = op.groups
    y = b.onnx("ConvInteger", x, w, x_zero, None if w_zero.ndim else w_zero, **window)
    if w_zero.ndim:  # take away each zero point times the sum of its window
        ones = b.broadcast_to(b.array(1, "uint8"), with_length(w.shape, 0, op.groups))
        spec = TensorSpec(with_length(y.shape, 1, op.groups), "int32")
        sums = b.onnx("ConvInteger", x, ones, x_zero, spec=spec, **window)
        groups = b.arange(w.shape[0]) // b.scalar(w.shape[0] // op.groups)
        y -= b.gather(sums, groups, 1) * by_channel(b, w_zero.astype("int32"), y)
    return sum((by_channel(b, each, y) for each in bias), y)


def _unsigned(b: Writer, codes: Value) -> Value:
    """int8 codes plus 128, which cancels once their zero point is moved too."""
    if codes.dtype == "uint8":
        return codes
    if not (read := b.arrays.get(codes.name)):
        return (codes.astype("int32") + 128).astype("uint8")
    if (key := (codes, "uint8")) not in b.shared:
        name, spec = b._fresh(f"{codes.name}.uint8"), TensorSpec(codes.shape, "uint8")
        b.shared[key] = b.initializer(
            name, spec, lambda: np.asarray(read().view("uint8") ^ 128)
        )
    return b.shared[key]


def _uniform(b: Writer, zeros: Value) -> Value:
    """The zero points as a scalar if they are known to be equal, or else unchanged."""
    if (read := b.arrays.get(zeros.name)) and len(values := np.unique(read())) == 1:
        return b.array(values[0])
    return b.view(zeros, ()) if zeros.spec.size == 1 else zeros
