"""The C engine behind generated codecs. They find it by themselves.

It is given a package's layout table, and converts what is valid. For anything else it
returns NotImplemented, and the generated Python runs and raises the error.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from . import _engine
from ._rows import rows_of, size_of

__all__ = ["bind"]

_FORMAT = 1  # of the tables that this engine reads


def bind(table: Mapping[str, Any]) -> _engine.Codec | None:
    """The codec of a table, or None if anything in it is unknown to this engine."""
    with suppress(LookupError, TypeError, ValueError):
        if table["format"] == _FORMAT:
            return _codec(table)
    return None


def _codec(table: Mapping[str, Any]) -> _engine.Codec | None:
    common = rows_of(table), table["magic"], table["max_depth"]
    if table["wire"] == "flatbuffers":
        return _engine.flatbuffers(*common, table["checks_magic"], table["allowance"])
    if table["wire"] != "packed":
        return None
    width, oldest, newest = table["version"] or (None, 0, 0)
    version = size_of(width) if width else 0, oldest, newest
    return _engine.packed(*common, table["max_empty_items"], version)
