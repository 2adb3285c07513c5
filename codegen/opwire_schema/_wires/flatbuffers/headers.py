"""The headers, after the file identifier, that a rewrite can bring up to date.

Each is a magic, its own length as a u32, and then u64s. Among those are the
FlatBuffer's size and where the data after it starts. Offsets into that data count from
its start, so it may move.
"""

import struct
from typing import NamedTuple

from ..interface import Data

HEADER_AT = 8


class _Fields(NamedTuple):
    """Where a header has them, from its own start."""

    size: int
    data_start: int  # which holds 0 where there is no data
    header_room: int | None = None  # what the header adds, where `size` leaves that out


_KNOWN = {
    b"eh00": _Fields(size=8, data_start=16),  # an ExecuTorch program
    b"FH01": _Fields(size=16, data_start=24, header_room=8),  # ExecuTorch tensors
}


class Header(NamedTuple):
    content: bytes
    fields: _Fields

    @property
    def end(self) -> int:
        """Of the FlatBuffer."""
        room = self.fields.header_room
        return self._number(self.fields.size) + (self._number(room) if room else 0)

    @property
    def data_start(self) -> int:
        return self._number(self.fields.data_start)

    def updated(self, room: int, end: int, data_start: int) -> bytes:
        """`room` is its length with the padding after it."""
        content, fields = bytearray(self.content), self.fields
        if fields.header_room:
            struct.pack_into("<Q", content, fields.header_room, room)
        struct.pack_into(
            "<Q", content, fields.size, end - room * bool(fields.header_room)
        )
        struct.pack_into("<Q", content, fields.data_start, data_start)
        return bytes(content)

    def _number(self, at: int) -> int:
        return int.from_bytes(self.content[at : at + 8], "little")


def known_header(data: Data, first: int, last: int) -> Header | None:
    """If its numbers agree with the tables, which lie from `first` to `last`."""
    fields = _KNOWN.get(data[HEADER_AT : HEADER_AT + 4])
    length = int.from_bytes(data[HEADER_AT + 4 : HEADER_AT + 8], "little")
    if not fields or not fields.data_start + 8 <= length <= first - HEADER_AT:
        return None
    header = Header(data[HEADER_AT : HEADER_AT + length], fields)
    data_start = header.data_start or header.end
    return header if last <= header.end <= data_start <= len(data) else None
