"""Find the bytes around a FlatBuffer that no slot refers to, and carry them over."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from ..interface import Data, Pieces, Unread
from ..layout import Layout
from .explaining import Extent, extent_of
from .headers import Header, known_header
from .leftovers import are_leftovers
from .lowering import MAGIC_OFFSET, MAGIC_SIZE


class _Outside(NamedTuple):
    head: range  # empty where it has only padding and leftovers, as is `tail`
    tail: range
    header: Header | None  # which then accounts for both


def unread(layout: Layout, data: Data) -> Iterator[Unread]:
    extent, at = extent_of(layout, data), layout.magic_offset
    for row in extent.unknown:
        yield Unread(f"{row.path} at byte {row.start}: {row.value}".lstrip())
    if extent.first >= at + MAGIC_SIZE and not layout.schema.magic:
        found = data[at : at + MAGIC_SIZE]
        if any(found) and not are_leftovers(data, at, extent.first, False):
            what = f"the file identifier {found!r} is not in the schema"
            yield Unread(f"at byte {at}: {what}")
    head, tail, header = _outside_of(layout, data, extent)
    for part, where in (head, "before"), (tail, "after"):
        if part:
            what = f"{len(part):,} bytes lie {where} the FlatBuffer's tables"
            message = f"at byte {part.start}: {what}, and no slot refers to them"
            yield Unread(message, is_outside=True, is_understood=bool(header))


def _outside_of(layout: Layout, data: Data, extent: Extent) -> _Outside:
    first, last, unknown = extent

    def unless_leftovers(start: int, end: int) -> range:
        is_idle = are_leftovers(data, start, end, bool(unknown))
        return range(0) if is_idle else range(start, end)

    start = min(first, layout.magic_offset + MAGIC_SIZE)
    header = None if layout.schema.is_size_prefixed else known_header(data, first, last)
    if header and (header.data_start or not unless_leftovers(header.end, len(data))):
        tail = range(header.data_start or len(data), len(data))
        return _Outside(range(start, first), tail, header)
    tail = unless_leftovers(last, len(data))
    return _Outside(unless_leftovers(start, first), tail, None)


def with_outside(old: Layout, original: Data, new: Layout, rewritten: bytes) -> Pieces:
    head, tail, header = _outside_of(old, original, extent_of(old, original))
    if not head and not tail:
        return [rewritten]
    if head and (old.magic_offset != new.magic_offset or not new.schema.magic):
        raise ValueError(
            "its header follows the file identifier, so the schema must write one there"
        )
    content = header.content if header else original[head.start : head.stop]
    room = len(_padded(new, content))
    end, start = len(rewritten) + room, tail.start
    if header:
        # The data's alignment is not stored, but its start is a multiple of that.
        start = header.data_start
        if 0 < start < end:
            start = end + -end % (start & -start)
        content = header.updated(room, end, start)
    elif tail and end > start:
        raise ValueError(
            f"the FlatBuffer has grown to {end:,} bytes, and the bytes after it start "
            f"at {start:,}; moving them would break any offset that points there"
        )
    pieces = _inserted(new, rewritten, _padded(new, content))
    gap = bytes(max(start - end, 0))
    return [*pieces, gap, memoryview(original)[tail.start : tail.stop]]


def shifted(layout: Layout, data: bytes) -> Iterator[bytes]:
    for size in 4, 8, 16, 32:
        yield b"".join(_inserted(layout, data, bytes(size)))


def _padded(layout: Layout, content: bytes) -> bytes:
    """To a length that leaves all that follows it aligned."""
    vectors = (part.field.align for parts in layout.parts.values() for part in parts)
    align = max(16, *vectors, *(shape.align for shape in layout.structs.values()), 0)
    return content + bytes(-len(content) % align)


def _inserted(layout: Layout, data: bytes, content: bytes) -> Pieces:
    """After the first words, which are all that refer across that place."""
    root = layout.magic_offset - MAGIC_OFFSET
    at = layout.magic_offset + MAGIC_SIZE * bool(layout.schema.magic)
    words = bytearray(data[:at])
    for word in {0, root}:
        (number,) = struct.unpack_from("<I", words, word)
        struct.pack_into("<I", words, word, number + len(content))
    return [bytes(words), content, memoryview(data)[at:]]
