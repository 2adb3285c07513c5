"""The C engine behind generated codecs. They find it by themselves.

It is given a package's table, and converts what is valid. For anything else it returns
NotImplemented, and the generated Python runs and raises the error.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ._engine import FlatCodec, PackedCodec
from ._rows import rows_of

__all__ = ["bind", "bind_steps"]

_FORMAT = 3  # of the tables that this engine reads
_UNKNOWN = LookupError, TypeError, ValueError, ArithmeticError  # from a table


def bind_steps(table: dict[str, Any]) -> PackedCodec | None:
    """The codec of a table of steps, or None if anything in it is unknown here."""
    with suppress(*_UNKNOWN):
        if table["format"] == _FORMAT:
            return PackedCodec(table)
    return None


def bind(table: Mapping[str, Any]) -> FlatCodec | None:
    """The codec of a FlatBuffers layout, or None if anything in it is unknown here."""
    with suppress(*_UNKNOWN):
        if table["format"] == _FORMAT:
            root = table["root"]
            rows, options = rows_of(table["types"], root["table"]), (
                root["copy"],
                root["prefix"],
            )
            head = table["magic"], table["max_depth"], table["checks_magic"]
            return FlatCodec(rows, *head, table["allowance"], options)
    return None
