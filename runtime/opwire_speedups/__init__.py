"""The C engine behind generated codecs. They find it by themselves.

It is handed a package's layout table, and converts what is valid. For anything else it
returns NotImplemented, and the package's own Python runs and raises the error.
"""

from collections.abc import Mapping
from typing import Any

from . import _engine
from ._rows import rows_of, size_of

__all__ = ["bind"]

_FORMAT = 1  # of the tables that this engine reads


def bind(table: Mapping[str, Any]) -> _engine.Codec | None:
    """The codec of a table, or None for a format or a wire that is not known here."""
    if table["format"] != _FORMAT or table["wire"] not in ("packed", "flatbuffers"):
        return None
    common = rows_of(table["root"], table["types"]), table["magic"], table["max_depth"]
    if table["wire"] == "flatbuffers":
        return _engine.flatbuffers(*common, table["checks_magic"], table["allowance"])
    width, oldest, newest = table["version"] or ("u0", 0, 0)
    version = size_of(width), oldest, newest
    return _engine.packed(*common, table["max_empty_items"], version)
