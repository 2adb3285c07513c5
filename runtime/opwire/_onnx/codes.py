"""Find the 8-bit codes behind the float operands of a product or a convolution."""

from typing import NamedTuple

import numpy as np

import opwire_graph as ir
from opwire._onnx.graph import Graph
from opwire._ops.checks import with_length
from opwire._program.value import Value

_WIDEST = 255  # of a code less its zero
_MOST_SUM = 2**31 - 1


class Codes(NamedTuple):
    x: Value
    w: Value
    x_zero: Value
    w_zero: Value
    bias: Value | None  # if it is int32, at the scale of the sums
    scale: Value  # of the sums: one, or one for each channel

    @property
    def rest(self) -> list[Value]:
        """An integer op's operands after x and w."""
        return [self.x_zero, self.w_zero, *([self.bias] if self.bias else [])]


def dequantized_from(b: Graph, x: Value, axis: int | None) -> tuple[Value, ...]:
    """The codes, scale and zero of x, if it has one scale or a vector along `axis`."""
    source = b.source(x)
    if not (source and isinstance(source.op, ir.DequantizeLinear)):
        return ()
    rank = source.operands[1].ndim
    fits = rank == 0 or (rank == 1 and source.op.axis % x.ndim == axis)
    return source.operands if fits else ()


def codes_of(
    b: Graph, x: Value, w: Value, bias: Value | None, axis: int
) -> Codes | None:
    """The codes of x and a constant w, if both are dequantized, w along `axis`.

    Floats do not wrap, so neither may the int32 sums that stand for them.
    """
    inputs, weights = dequantized_from(b, x, None), dequantized_from(b, w, axis)
    if not (inputs and weights) or b.fixed(weights[0]) is None:
        return None
    if "int32" in (inputs[0].dtype, weights[0].dtype):
        return None
    if (room := _MOST_SUM - _largest_sum(b, weights[0], weights[2], axis)) < 0:
        return None
    scale, whole = inputs[1] * weights[1], None
    if bias and bias.shape == (w.shape[axis],):
        whole = _whole_bias(b, bias, scale, room)
    return Codes(inputs[0], weights[0], inputs[2], weights[2], whole, scale)


def _largest_sum(b: Graph, w: Value, w_zero: Value, axis: int) -> int:
    """A bound on any channel's sum. Only very deep ones need the weights read."""
    codes, zero = b.fixed(w), b.fixed(w_zero)
    assert codes is not None
    most = _WIDEST**2 * (codes.size // max(1, codes.shape[axis]))
    if most <= _MOST_SUM or zero is None:
        return most
    terms = np.subtract(np.moveaxis(codes, axis, -1), zero, dtype=np.int16)
    sums = np.abs(terms, out=terms).sum(tuple(range(w.ndim - 1)), np.int64)
    return _WIDEST * int(sums.max())


def _whole_bias(b: Graph, bias: Value, scale: Value, room: int) -> Value | None:
    parts = dequantized_from(b, bias, 0)
    if not parts or parts[0].dtype != "int32":
        return None
    whole, own, zero, wanted = map(b.fixed, (*parts, scale))
    if whole is None or own is None or zero is None or wanted is None:
        return None
    if zero.any() or (np.abs(whole, dtype=np.int64) > room).any():
        return None
    return parts[0] if np.allclose(own, wanted, rtol=1e-6, atol=0) else None


def rescaled(sums: Value, codes: Codes, axis: int) -> Value:
    """An integer op's result as floats. `axis` has its channels."""
    shape = with_length((1,) * sums.ndim, axis, -1)[axis:] if codes.scale.ndim else ()
    return sums.astype("float32") * codes.scale.reshape(shape)
