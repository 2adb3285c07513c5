"""Format nodes, sizes and tables. Tables escape names, which come from files."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

import opwire_graph as ir
from _opwire_common.text import printable

_WIDEST_COLUMN = 48  # a longer cell pushes the rest of its own row, and no other


def op_text(op: ir.Op) -> str:
    return repr(op).removesuffix("()")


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
