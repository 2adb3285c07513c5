from typing import Any, final

from ._rows import Row

@final
class Codec:
    def decode(self, data: object, lenient: bool, /) -> Any: ...
    def encode(self, value: object, /) -> Any: ...

def packed(
    rows: tuple[Row, ...],
    magic: bytes,
    max_depth: int,
    max_empty_items: int,
    version: tuple[int, int, int],  # its size, the oldest and the newest
    /,
) -> Codec: ...
def flatbuffers(
    rows: tuple[Row, ...],
    magic: bytes,
    max_depth: int,
    checks_magic: bool,
    allowance: tuple[int, int, int],  # at least, per byte, and what a table costs
    /,
) -> Codec: ...
