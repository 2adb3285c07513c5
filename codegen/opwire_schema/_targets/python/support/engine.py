"""Try the C engine, where it is installed, before the package's own Python.

The engine converts only what is valid. For anything else it returns NotImplemented and
the Python runs, so every error comes from the one place that defines it.
"""

import os
from collections.abc import Callable, Mapping
from functools import lru_cache, wraps
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    Buffer: TypeAlias = ReadableBuffer  # also an mmap, for one
else:
    Buffer = bytes | bytearray | memoryview

F = TypeVar("F", bound=Callable[..., Any])
Table: TypeAlias = Mapping[str, Any]

_IS_OFF = os.environ.get("OPWIRE_PURE", "") not in ("", "0")


class Engine:
    """Bound on first use. Its decorators leave the Python codec as `__wrapped__`."""

    # Raise it with any change to the tables, or to what imported packages are handed.
    FORMAT = 2

    def __init__(self, table: Callable[[], Table | None]) -> None:
        self.table = table
        # Not a cached_property: in Python 3.11 a forked child could wait on its lock.
        self.codec = lru_cache(self._bind)

    def _bind(self, version: int | None = None) -> Any:
        """With `version`, a codec that writes that one."""
        try:
            bind = None if _IS_OFF else import_module("opwire_speedups").bind
        except (ImportError, AttributeError):  # any leftover folder imports
            return None
        if not bind or not (table := self.table()):
            return None
        if version is not None:
            width, oldest, newest = table["version"]
            if not oldest <= version <= newest:
                return None
            table = {**table, "version": (width, version, version)}
        return bind({**table, "format": self.FORMAT})

    def is_used(self) -> bool:
        """Whether `serialize` and `deserialize` run on the C engine."""
        return self.codec() is not None

    def decoding(self, in_python: F) -> F:
        @wraps(in_python)
        def deserialize(data: object, *, lenient: bool = False) -> Any:
            codec = self.codec()
            value = codec.decode(data, lenient) if codec else NotImplemented
            return (
                in_python(data, lenient=lenient) if value is NotImplemented else value
            )

        return cast(F, deserialize)

    def encoding(self, in_python: F) -> F:
        @wraps(in_python)
        def serialize(value: object) -> Any:
            codec = self.codec()
            data = codec.encode(value) if codec else NotImplemented
            return in_python(value) if data is NotImplemented else data

        return cast(F, serialize)

    def encoding_versions(self, in_python: F) -> F:
        @wraps(in_python)
        def serialize(value: object, *, version: int | None = None) -> Any:
            codec = self.codec(version) if type(version) is int else None
            codec = self.codec() if version is None else codec
            data = codec.encode(value) if codec else NotImplemented
            return in_python(value, version=version) if data is NotImplemented else data

        return cast(F, serialize)


def with_imports(table: Table) -> Table | None:
    """The table with the types of its imports, unless two have the same name."""
    types: dict[str, Any] = {}
    tables = [table]
    for each in tables:
        tables += each["imports"]
        if any(types.setdefault(n, t) is not t for n, t in each["types"].items()):
            return None
    return {**table, "types": types}
