"""Try the C engine first, with the steps of a packed schema."""

from functools import wraps
from typing import Any, cast

from .cursor import MAX_DEPTH, MAX_EMPTY_ITEMS
from .engine import Engine, F, Table
from .values import FrozenMap


class PackedEngine(Engine):
    BINDER = "bind_steps"

    def __init__(self, types: Table, **head: object) -> None:
        limits = {"max_depth": MAX_DEPTH, "max_empty_items": MAX_EMPTY_ITEMS}
        super().__init__(lambda: {"types": types, "map": FrozenMap, **limits, **head})

    def decoding(self, in_python: F) -> F:
        @wraps(in_python)
        def deserialize(
            data: object,
            kind: object = None,
            *,
            lenient: bool = False,
            copy: bool = True,
        ) -> Any:
            codec = self.codec()
            value = codec.decode(data, lenient, copy, kind) if codec else NotImplemented
            if value is not NotImplemented:
                return value
            given = (data,) if kind is None else (data, kind)
            return in_python(*given, lenient=lenient, copy=copy)

        return cast(F, deserialize)

    def encoding(self, in_python: F) -> F:
        @wraps(in_python)
        def serialize(value: object, **options: object) -> Any:
            codec = self.codec()
            data = codec.encode(value, **options) if codec else NotImplemented
            return in_python(value, **options) if data is NotImplemented else data

        return cast(F, serialize)
