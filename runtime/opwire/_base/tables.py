"""Lay out rows of text as a table."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from _opwire_common.text import printable

_WIDEST_COLUMN = 48  # a longer cell pushes the rest of its own row, and no other


def table(rows: Iterable[Sequence[object]]) -> str:
    """Columns, lined up. Cells are escaped, since names come from files."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [
        min(_WIDEST_COLUMN, max(map(len, column)))
        for column in zip_longest(*cells, fillvalue="")
    ]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
