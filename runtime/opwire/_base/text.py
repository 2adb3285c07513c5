"""Read text from shells and config files, in any locale, and lay out tables."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from _opwire_common.text import printable
from opwire._base.errors import OpwireError

_WIDEST_COLUMN = 48  # a longer cell pushes the rest of its own row, and no other
_NUMBER = re.compile(r"[-+]?[0-9]{1,20}(?P<real>(\.[0-9]+)?([eE][-+]?[0-9]+)?)")


def not_text(
    subject: str, error: UnicodeDecodeError, kind: type[OpwireError]
) -> OpwireError:
    return kind(
        f"{subject} is not {error.encoding.upper()} at byte {error.start}",
        remediation="save the text as UTF-8",
    )


def typed(text: str) -> str:
    """Read an argument or typed line as UTF-8, if the locale could not decode it."""
    try:
        text.encode()
    except UnicodeEncodeError:
        with suppress(UnicodeError):
            return os.fsencode(text).decode()
    return text


def unquoted(value: object) -> Any:
    """Convert quoted numbers and booleans, also inside a list, to their values."""
    if isinstance(value, list):
        return [item if isinstance(item, list) else unquoted(item) for item in value]
    if not isinstance(value, str):
        return value
    if number := _NUMBER.fullmatch(value):
        return float(value) if number["real"] else int(value)
    return {"true": True, "false": False}.get(value, value)


def table(rows: Iterable[Sequence[object]]) -> str:
    """Columns, lined up. Cells are escaped, since names come from files."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [
        min(_WIDEST_COLUMN, max(map(len, column)))
        for column in zip_longest(*cells, fillvalue="")
    ]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
