"""Try the C engine first, with a table for each way to read and write a FlatBuffer."""

from functools import partial, wraps
from typing import Any, cast

from .engine import Buffer, Engine, F
from .flat_layout import Format
from .flat_outside import Pieces
from .flat_reader import Reading, flat_view
from .flat_table import table_of
from .flat_unknown import Dropped
from .flat_writer import write_file


class FlatEngine(Engine):
    def __init__(self, format: Format, size_prefixed: bool = False) -> None:
        super().__init__(partial(table_of, format, True, size_prefixed))
        self.format = format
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
            if type(value) is tuple:  # the file may hold more than its schema names
                file, start = flat_view(cast(Buffer, data)), 4 * size_prefixed
                return Reading(*value).completed(self.format, file, start, copy)
            if value is not NotImplemented:
                return value
            return in_python(
                data, lenient=lenient, copy=copy, size_prefixed=size_prefixed
            )

        return cast(F, deserialize)

    def encoding(self, in_python: F) -> F:
        @wraps(in_python)
        def serialize(
            value: object,
            *,
            size_prefixed: bool = self.size_prefixed,
            drop: Dropped = (),
        ) -> Any:
            codec = self.engines[True, size_prefixed].codec()
            data = codec.encode(value) if codec and not drop else NotImplemented
            if data is not NotImplemented:
                return data
            return b"".join(self.pieces(value, size_prefixed, drop))

        return cast(F, serialize)

    def pieces(self, value: object, size_prefixed: bool, drop: Dropped) -> Pieces:
        """The file in parts, of which a mapped trailer is one, and is not copied."""
        if codec := self.engines[True, size_prefixed].codec():
            return write_file(self.format, value, size_prefixed, drop, codec.encode)
        return write_file(self.format, value, size_prefixed, drop)
