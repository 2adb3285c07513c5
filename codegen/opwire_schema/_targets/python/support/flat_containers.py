"""The formats whose data after a FlatBuffer can move, and what must then change.

An ExecuTorch file says in a header where that data starts. A TFLite model refers to it
by offsets from the start of the file. Any file may end in a zip archive.
"""

import io
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .values import replaced


class Header(NamedTuple):
    """Where a header has its u64s. They follow its magic and its own length, a u32."""

    size: int  # of the FlatBuffer
    data_start: int  # which holds 0 where there is no data
    room: int | None = None  # what the header takes, where `size` leaves that out
    parts: str = "segments"  # the root's field that says how the data divides

    def read(self, content: bytes) -> tuple[int, int]:
        """Where the FlatBuffer ends, and where the data starts."""
        size, data_start, room = (
            int.from_bytes(content[at : at + 8], "little") if at else 0
            for at in (self.size, self.data_start, self.room)
        )
        return size + room, data_start

    def updated(self, content: bytes, end: int, data_start: int) -> bytes:
        """`content`, which includes its padding, with those two numbers."""
        header = bytearray(content)
        if self.room:
            struct.pack_into("<Q", header, self.room, len(content))
            end -= len(content)
        struct.pack_into("<Q", header, self.size, end)
        struct.pack_into("<Q", header, self.data_start, data_start)
        return bytes(header)


class Pointer(NamedTuple):
    """Two fields that locate data in the file. An offset of 0 or 1 means none."""

    vectors: tuple[str, ...]  # the fields that lead from the root to their tables
    offset: str
    size: str


# By the magic that follows the file identifier.
_HEADERS = {
    b"eh00": Header(size=8, data_start=16),  # an ExecuTorch program
    b"FH01": Header(size=16, data_start=24, room=8),  # ExecuTorch tensors
}
# By the file identifier.
POINTERS = {
    b"TFL3": (
        Pointer(("buffers",), "offset", "size"),
        Pointer(
            ("subgraphs", "operators"),
            "large_custom_options_offset",
            "large_custom_options_size",
        ),
    ),
}


def known_header(content: bytes) -> Header | None:
    header, length = _HEADERS.get(content[:4]), int.from_bytes(content[4:8], "little")
    return (
        header if header and header.data_start + 8 <= length <= len(content) else None
    )


def spans(root: object, pointers: Sequence[Pointer]) -> list[range]:
    """The bytes that a value points to. Empty if its schema lacks one of the fields."""
    try:
        return [*_spans(root, pointers)]
    except (AttributeError, TypeError):
        return []


def _spans(root: object, pointers: Sequence[Pointer]) -> Iterator[range]:
    for vectors, offset, size in pointers:
        tables = [root]
        for name in vectors:
            tables = [item for each in tables for item in getattr(each, name) or ()]
        for table in tables:
            if (start := getattr(table, offset)) > 1:
                yield range(start, start + getattr(table, size))


def repointed(table: Any, pointer: Pointer, distance: int) -> Any:
    """A copy of `table` whose pointers of one kind lead `distance` bytes further."""
    if not pointer.vectors:
        offset = getattr(table, pointer.offset)
        changes = {pointer.offset: offset + distance} if offset > 1 else {}
    else:
        name, inner = pointer.vectors[0], pointer._replace(vectors=pointer.vectors[1:])
        items = [repointed(e, inner, distance) for e in getattr(table, name) or ()]
        changes = {name: items} if items else {}
    return replaced(table, changes) if changes else table


class _FileEnd(io.BytesIO):
    """The last bytes of a file, at the positions that they have in it."""

    def __init__(self, content: bytes, start: int) -> None:
        self.margin = min(start, 1 << 17)  # zeros, as zipfile may search that far back
        self.start = start - self.margin
        super().__init__(bytes(self.margin) + content)

    def seek(self, at: int, whence: int = io.SEEK_SET, /) -> int:
        super().seek(at - self.start * (whence == io.SEEK_SET), whence)
        return self.tell()

    def tell(self) -> int:
        return super().tell() + self.start


def moved_zip(archive: bytes | memoryview, start: int) -> bytes | None:
    """A zip archive as it must be at byte `start`, or None if this is no archive."""
    if archive[:4] not in (b"PK\3\4", b"PK\5\6"):  # an entry, or the end of none
        return None
    import zipfile  # slow to import

    def placed(start: int) -> bytes:
        zipfile.ZipFile(file := _FileEnd(content, start)).close()
        with zipfile.ZipFile(file, "a") as opened:
            opened.comment = opened.comment  # so that it writes its directory again
        return file.getvalue()[file.margin :]

    content = bytes(archive)
    try:  # Its offsets count from the start of the file, or else from its own.
        moved = content if placed(0) == content else placed(start)
    except (zipfile.BadZipFile, NotImplementedError, ValueError, struct.error):
        return None
    return moved if len(moved) >= len(content) else None  # or more than a zip was there
