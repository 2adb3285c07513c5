"""Format nodes and sizes."""

import json
from contextlib import suppress

import numpy as np

import opwire_graph as ir
from opwire._base.errors import InvalidGraph
from opwire._ops.own import attributes_of


def op_name(op: ir.Op) -> str:
    return op.op if isinstance(op, ir.Custom) else type(op).__name__


def op_text(op: ir.Op) -> str:
    if isinstance(op, ir.Custom):
        with suppress(InvalidGraph, RecursionError):
            fields = [f"{k}={_json_text(v)}" for k, v in attributes_of(op).items()]
            return f"{op.op}({', '.join(fields)})".removesuffix("()")
    return repr(op).removesuffix("()")


def _json_text(value: object) -> str:
    """A float that is exactly an f32 gets only the digits that one needs."""
    if isinstance(value, list):
        return f"[{', '.join(map(_json_text, value))}]"
    with np.errstate(over="ignore"):
        if isinstance(value, float) and float(single := np.float32(value)) == value:
            return str(single)
    return json.dumps(value, ensure_ascii=False)


def node_text(node: ir.Node) -> str:
    hint = f" on {node.backend_hint.name}" if node.backend_hint else ""
    operands = ", ".join(node.inputs)
    return f"{', '.join(node.outputs)} = {op_text(node.op)} <- {operands}{hint}"


def size_text(nbytes: int | None) -> str:
    if nbytes is None:
        return "unknown"
    for shift, unit in (30, "GiB"), (20, "MiB"), (10, "KiB"):
        if nbytes >> shift:
            return f"{nbytes / (1 << shift):.1f} {unit}"
    return f"{nbytes} B"
