"""Try the C engine, where it is installed, before the package's own Python.

The engine converts only what is valid. For anything else it returns NotImplemented and
the Python runs, so every error comes from the one place that defines it.
"""

import os
from collections.abc import Callable, Mapping
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    Buffer: TypeAlias = ReadableBuffer  # also an mmap, for one
else:
    Buffer = bytes | bytearray | memoryview

F = TypeVar("F", bound=Callable[..., Any])
Table: TypeAlias = Mapping[str, Any]

_IS_OFF = os.environ.get("OPWIRE_PURE", "") not in ("", "0")


class Engine:
    """A table, bound on first use. Decorators keep the Python as `__wrapped__`."""

    # Raise it with any change to the tables, or to what imported packages are handed.
    FORMAT = 3
    BINDER = "bind"  # the function of the engine that takes the table

    def __init__(self, table: Callable[[], Table | None]) -> None:
        self.table = table
        # Not a cached_property: in Python 3.11 a forked child could wait on its lock.
        self.codec = lru_cache(self._bind)

    def _bind(self) -> Any:
        if _IS_OFF:
            return None
        try:
            bind = getattr(import_module("opwire_speedups"), self.BINDER)
        except (ImportError, AttributeError):  # any leftover folder imports
            return None
        table = self.table()
        return table and bind({**table, "format": self.FORMAT})

    def is_used(self) -> bool:
        """Whether `serialize` and `deserialize` run on the C engine."""
        return self.codec() is not None
