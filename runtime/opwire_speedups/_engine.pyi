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
    overlong: bool,
    version: tuple[bool, int, int],  # whether files have one, the oldest and the newest
    /,
) -> Codec: ...
def flatbuffers(
    rows: tuple[Row, ...],
    magic: bytes,
    max_depth: int,
    checks_magic: bool,
    budget: tuple[int, int, int],  # the base, per byte, and the cost of a table
    options: tuple[bool, bool],  # copies and has_prefix, of layout.h
    /,
) -> Codec: ...
