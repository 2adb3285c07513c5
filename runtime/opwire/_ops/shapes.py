"""Ops that rearrange elements and compute nothing."""

import math

import opwire_graph as ir
from opwire._errors import InvalidGraph
from opwire._ops.checks import require
from opwire._ops.registry import define_view
from opwire._spec import TensorSpec


def _reshape_rule(op: ir.Reshape, x: TensorSpec) -> TensorSpec:
    if op.shape.count(-1) > 1 or any(length < -1 for length in op.shape):
        raise InvalidGraph(f"shape is {list(op.shape)}, expected at most one -1")
    known = math.prod(length for length in op.shape if length != -1)
    fits = known > 0 and x.size % known == 0 if -1 in op.shape else known == x.size
    require(fits, "x", x, f"as many elements as the shape {list(op.shape)} holds")
    return TensorSpec(
        tuple(x.size // known if n == -1 else n for n in op.shape), x.dtype
    )


define_view(ir.Reshape, _reshape_rule)
