"""Format nodes, sizes and tables. Tables escape names, which come from files."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import zip_longest

import numpy as np

import opwire_graph as ir
from _opwire_common.text import printable
from opwire._base.errors import InvalidGraph
from opwire._ops.own import attributes_of

_WIDEST_COLUMN = 48  # a longer cell pushes the rest of its own row, and no other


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


def table(rows: Iterable[Sequence[object]]) -> str:
    """Columns, lined up."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [
        min(_WIDEST_COLUMN, max(map(len, column)))
        for column in zip_longest(*cells, fillvalue="")
    ]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
