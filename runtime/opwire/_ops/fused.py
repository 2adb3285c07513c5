"""Ops that do the work of several: gated activations, and norms with a neighbour."""

from collections.abc import Callable

import numpy as np

import opwire_graph as ir
from opwire._ops.checks import floats, shaped
from opwire._ops.elementwise import formula_rule, formula_scratch, gelu, silu
from opwire._ops.linear import multiplying, product, product_scratch
from opwire._ops.norms import norm_rule, normalize, row_scratch
from opwire._ops.registry import define
from opwire._ops.tiles import fill
from opwire._tensors.spec import Array, TensorSpec

_GATES: dict[type, Callable[[Array, Array], Array]] = {
    ir.SwiGlu: lambda gate, up: silu(gate) * up,
    ir.FusedSwiGlu: lambda gate, up: silu(gate) * up,
    ir.GeGlu: lambda gate, up: gelu(gate) * up,
}


def _gated_rule(op: ir.Op, *operands: TensorSpec) -> TensorSpec:
    if len(operands) == 2:
        return formula_rule(op, *operands)
    floats(*operands)
    x, w_gate, w_up, *w_down = operands
    hidden = product(x, w_gate, "w_gate")
    shaped("w_up", w_up, w_gate.shape)
    return product(hidden, w_down[0], "w_down") if w_down else hidden


def _gated_scratch(op: ir.Op, *operands: TensorSpec, out: TensorSpec) -> int:
    if len(operands) == 2:
        return formula_scratch(op, out=out)
    hidden = product(operands[0], operands[1])
    sums = product_scratch(operands[0].shape[-1], hidden.size)
    if len(operands) == 4:
        sums = max(sums, product_scratch(hidden.shape[-1], out.size))
    held = (len(operands) - 2) * hidden.nbytes
    return held + max(sums, formula_scratch(op, out=hidden))


@define(ir.SwiGlu, ir.GeGlu, rule=_gated_rule, scratch=_gated_scratch, in_place=2)
def _gated(op: ir.Op, *operands: Array, out: Array) -> None:
    if len(operands) == 2:
        fill(out, _GATES[type(op)], *operands)
        return
    x, w_gate, w_up, w_down = operands
    shape = product(TensorSpec(x.shape), TensorSpec(w_gate.shape)).shape
    hidden = np.empty(shape, x.dtype)
    _fused_swiglu(op, x, w_gate, w_up, out=hidden)
    multiplying(hidden, w_down, out)()


@define(ir.FusedSwiGlu, rule=_gated_rule, scratch=_gated_scratch, strided=True)
def _fused_swiglu(
    op: ir.Op, x: Array, w_gate: Array, w_up: Array, *, out: Array
) -> None:
    up = np.empty_like(out)
    multiplying(x, w_gate, out)()
    multiplying(x, w_up, up)()
    fill(out, _GATES[type(op)], out, up)


def _rms_norm(x: Array, gain: Array, eps: float, out: Array) -> None:
    normalize(x, eps, out, centred=False)
    out *= gain


@define(
    ir.FusedNormMatmul,
    rule=lambda op, x, gain, w: product(norm_rule(op, x, gain), w),
    scratch=lambda op, x, gain, w, out: x.nbytes
    + max(row_scratch(op, x, out=out), product_scratch(x.shape[-1], out.size)),
    strided=True,
)
def _norm_matmul(
    op: ir.FusedNormMatmul, x: Array, gain: Array, w: Array, *, out: Array
) -> None:
    normed = np.empty(x.shape, x.dtype)
    _rms_norm(x, gain, op.eps, normed)
    multiplying(normed, w, out)()


def _skip_norm_rule(
    op: ir.FusedSkipNorm, x: TensorSpec, skip: TensorSpec, gain: TensorSpec
) -> tuple[TensorSpec, TensorSpec]:
    total = norm_rule(op, formula_rule(op, x, skip), gain)
    return total, total


@define(
    ir.FusedSkipNorm,
    rule=_skip_norm_rule,
    scratch=lambda op, *operands, out: row_scratch(op, out[0], out=out),
    strided=True,
)
def _skip_norm(
    op: ir.FusedSkipNorm, x: Array, skip: Array, gain: Array, *, out: tuple[Array, ...]
) -> None:
    normed, total = out
    np.add(x, skip, out=total)
    _rms_norm(total, gain, op.eps, normed)
