"""Try a faster codec, driven by the layout table, before the package's careful one.

That is the C engine where it is installed; the packed wire has one in Python too. A
shortcut only converts what is valid. For anything else it returns NotImplemented, and
the careful code runs, so every error comes from the one place that defines it.
"""

import os
from collections.abc import Callable, Mapping
from functools import cache, wraps
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar, cast

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    Buffer: TypeAlias = ReadableBuffer  # also an mmap, for one
else:
    Buffer = bytes | bytearray | memoryview

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
Table: TypeAlias = Mapping[str, Any]


class Codec(Protocol):
    def decode(self, data: Any, lenient: bool, /) -> Any: ...

    def encode(self, value: Any, /) -> Any: ...


class _Declining:
    def decode(self, data: Any, lenient: bool, /) -> Any:
        return NotImplemented

    def encode(self, value: Any, /) -> Any:
        return NotImplemented


def _find_engine() -> Any:
    if os.environ.get("OPWIRE_PURE", "") not in ("", "0"):
        return None
    try:
        engine = import_module("opwire_speedups")
    except ImportError:
        return None
    return engine if hasattr(engine, "bind") else None  # any leftover folder imports


ENGINE = _find_engine()


def on_the_engine(table: Table) -> Codec | None:
    """None where there is no engine, or it does not know the table's format."""
    codec: Codec | None = ENGINE and ENGINE.bind(table)
    return codec


class Shortcut:
    """Its decorators leave the careful functions as `__wrapped__`."""

    def __init__(self, find: Callable[[T], Codec | None], layout: T) -> None:
        # Not a cached_property: in Python 3.11 a forked child could wait on its lock.
        self.codec = cache(lambda: find(layout) or _Declining())

    def uses_engine(self) -> bool:
        """Whether `serialize` and `deserialize` run on the C engine."""
        return type(self.codec()).__module__.startswith("opwire_speedups.")

    def decoding(self, careful: F) -> F:
        @wraps(careful)
        def deserialize(data: object, *, lenient: bool = False) -> Any:
            value = self.codec().decode(data, lenient)
            return careful(data, lenient=lenient) if value is NotImplemented else value

        return cast(F, deserialize)

    def encoding(self, careful: F) -> F:
        @wraps(careful)
        def serialize(value: object) -> Any:
            data = self.codec().encode(value)
            return careful(value) if data is NotImplemented else data

        return cast(F, serialize)
