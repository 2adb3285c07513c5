"""Keep private module paths out of pickles, so that classes are free to move."""

from typing import TypeVar

_T = TypeVar("_T", bound=type)


def public(kind: _T) -> _T:
    """Name a class `opwire.NAME` in pickles. It needs a row in `opwire._HOMES`."""
    kind.__module__ = "opwire"
    return kind
