from typing import Any, final

from ._rows import Row

@final
class PackedCodec:
    def __init__(self, table: dict[str, Any], /) -> None: ...
    def decode(
        self, data: object, lenient: bool, copy: bool = True, kind: object = None, /
    ) -> Any: ...
    def encode(self, value: object, /, *, version: int | None = None) -> Any: ...

@final
class FlatCodec:
    def __init__(
        self,
        rows: tuple[Row, ...],
        magic: bytes,
        max_depth: int,
        checks_magic: bool,
        budget: tuple[int, int, int],  # the base, per byte, and the cost of a table
        options: tuple[bool, bool],  # copies and has_prefix, of layout.h
        /,
    ) -> None: ...
    def decode(self, data: object, lenient: bool, /) -> Any: ...
    def encode(self, value: object, /) -> Any: ...
