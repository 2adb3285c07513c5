from typing import Any, final

from ._rows import Row

@final
class Codec:
    def __new__(
        cls,
        rows: tuple[Row, ...],
        magic: bytes,
        version: tuple[int, int, int],
        max_depth: int,
        max_empty_items: int,
    ) -> Codec: ...
    def decode(self, data: object, lenient: bool, /) -> Any: ...
    def encode(self, value: object, /) -> Any: ...
