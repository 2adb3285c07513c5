"""The C engine behind generated codecs. They find it by themselves.

It is given a package's layout table, and converts what is valid. For anything else it
returns NotImplemented, and the generated Python runs and raises the error.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from . import _engine
from ._rows import rows_of

__all__ = ["bind"]

_FORMAT = 2  # of the tables that this engine reads
_UNKNOWN = LookupError, TypeError, ValueError, ArithmeticError  # from a table


def bind(table: Mapping[str, Any]) -> "_engine.Codec | _Layouts | None":
    """The codec of a table, or None if anything in it is unknown to this engine."""
    with suppress(*_UNKNOWN):
        if table["format"] == _FORMAT:
            return _Layouts(table) if "layouts" in table else _codec(table)
    return None


def _codec(table: Mapping[str, Any]) -> _engine.Codec:
    if table["wire"] == "flatbuffers":
        return _flat_codec(table)
    if table["wire"] != "packed":
        raise ValueError(f"the layout table has no such wire as {table['wire']!r}")
    common = rows_of(table), table["magic"], table["max_depth"]
    width, oldest, newest = table["version"] or (None, 0, 0)
    limit, overlong = table["max_empty_items"], table.get("overlong", False)
    return _engine.packed(*common, limit, overlong, (bool(width), oldest, newest))


def _flat_codec(table: Mapping[str, Any]) -> _engine.Codec:
    root = table["root"]
    rows, options = rows_of({**table, "root": root["table"]}), (
        root["copy"],
        root["prefix"],
    )
    head = table["magic"], table["max_depth"], table["checks_magic"]
    return _engine.flatbuffers(rows, *head, table["allowance"], options)


class _Layouts:
    """A codec for each layout of a format. Each declines the others' files at once."""

    def __init__(self, table: Mapping[str, Any]) -> None:
        width, oldest, newest = table["version"]
        lasts = [newest, *(n for n in table["layouts"] if oldest <= n < newest)]
        firsts = [*(last + 1 for last in lasts[1:]), oldest]
        self._ranges = [*zip(firsts, lasts, strict=True)]
        self._codec = cache(lambda *ends: _codec({**table, "version": (width, *ends)}))
        self.encode = self._codec(*self._ranges[0]).encode

    def decode(self, data: object, lenient: bool, /) -> Any:
        for ends in self._ranges:
            with suppress(*_UNKNOWN):
                value = self._codec(*ends).decode(data, lenient)
                if value is not NotImplemented:
                    return value
        return NotImplemented
