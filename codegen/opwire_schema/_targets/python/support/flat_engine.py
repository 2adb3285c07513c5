"""Try the C engine first, with a table for each way to read and write a FlatBuffer."""

from functools import partial, wraps
from typing import Any, cast

from .engine import Engine, F
from .flat_layout import Format
from .flat_table import table_of


class FlatEngine(Engine):
    def __init__(self, format: Format, size_prefixed: bool = False) -> None:
        super().__init__(partial(table_of, format, True, size_prefixed))
        self.size_prefixed = size_prefixed
        self.engines = {
            (copy, prefixed): Engine(partial(table_of, format, copy, prefixed))
            for copy in (True, False)
            for prefixed in (True, False)
        }
        self.engines[True, size_prefixed] = self

    def decoding(self, in_python: F) -> F:
        @wraps(in_python)
        def deserialize(
            data: object,
            *,
            lenient: bool = False,
            copy: bool = True,
            size_prefixed: bool = self.size_prefixed,
        ) -> Any:
            codec = self.engines[copy, size_prefixed].codec()
            value = codec.decode(data, lenient) if codec else NotImplemented
            if value is not NotImplemented:
                return value
            return in_python(
                data, lenient=lenient, copy=copy, size_prefixed=size_prefixed
            )

        return cast(F, deserialize)

    def encoding(self, in_python: F) -> F:
        @wraps(in_python)
        def serialize(
            value: object, *, size_prefixed: bool = self.size_prefixed
        ) -> Any:
            codec = self.engines[True, size_prefixed].codec()
            data = codec.encode(value) if codec else NotImplemented
            if data is not NotImplemented:
                return data
            return in_python(value, size_prefixed=size_prefixed)

        return cast(F, serialize)
