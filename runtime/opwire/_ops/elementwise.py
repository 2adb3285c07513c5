"""Ops that treat each element alone: arithmetic and activations."""

import numpy as np

import opwire_graph as ir
from opwire._ops.checks import broadcast, floats, same_dtype
from opwire._ops.registry import define
from opwire._spec import Array, TensorSpec

_UFUNCS: dict[type, np.ufunc] = {
    ir.Add: np.add,
    ir.Sub: np.subtract,
    ir.Mul: np.multiply,
    ir.Div: np.divide,
}


def _binary_rule(op: ir.Op, a: TensorSpec, b: TensorSpec) -> TensorSpec:
    dtype = floats(a, b) if isinstance(op, ir.Div) else same_dtype(a, b)
    return TensorSpec(broadcast(a.shape, b.shape), dtype)


@define(*_UFUNCS, rule=_binary_rule, in_place=True)
def _binary(op: ir.Op, a: Array, b: Array, *, out: Array) -> None:
    _UFUNCS[type(op)](a, b, out=out)


def _activation_rule(op: ir.Op, x: TensorSpec) -> TensorSpec:
    floats(x)
    return x


@define(ir.Silu, rule=_activation_rule, in_place=True)
def _silu(op: ir.Silu, x: Array, *, out: Array) -> None:
    np.divide(x, 1 + np.exp(-x), out=out)
