"""Normalizations."""

import numpy as np

import opwire_graph as ir
from opwire._ops.checks import floats, positive, require
from opwire._ops.registry import define
from opwire._spec import Array, TensorSpec


def _rms_norm_rule(op: ir.RmsNorm, x: TensorSpec, gain: TensorSpec) -> TensorSpec:
    positive(op, "eps")
    floats(x, gain)
    require(len(x.shape) >= 1, "x", x, "at least one axis")
    require(gain.shape == x.shape[-1:], "gain", gain, f"[{x.shape[-1]}], as x is {x}")
    return x


@define(ir.RmsNorm, rule=_rms_norm_rule, in_place=True)
def _rms_norm(op: ir.RmsNorm, x: Array, gain: Array, *, out: Array) -> None:
    mean_square = np.square(x, dtype=np.float32).sum(-1, keepdims=True) / x.shape[-1]
    np.multiply(x / np.sqrt(mean_square + op.eps), gain, out=out)
