"""Tell what a builder left unused from a header or a trailer of another format.

A builder keeps every string, table and vector that it was given, also where nothing
came to refer to it. It works from the back, so those may end the file.
"""

import re
import struct
from collections.abc import Iterator

from ..interface import Data

_PADDING = 64  # a longer run of zeros may be weights
_VECTOR = 4096  # bytes; a count and its items are also how a trailer could look
_ITEM_SIZES = (1, 2, 4, 8)
_STRUCT_SIZES = range(12, 65, 4)
_ZEROS = re.compile(b"\0{,%d}" % (_PADDING - 1))


def are_leftovers(data: Data, start: int, end: int, has_unknown_slots: bool) -> bool:
    """Whether padding, strings, tables and vectors fill these bytes exactly.

    Almost any numbers can be read as a chain of vectors. So a vector must be small and
    stand alone, unless a slot that the schema lacks may lead to it.
    """
    pending, seen = [(start, False)], set()
    while pending:
        if (state := pending.pop()) in seen:
            continue
        seen.add(state)
        at, follows_vector = state
        zeros = _ZEROS.match(data, at, end)
        assert zeros
        if (first := zeros.end()) == end:
            return True
        if not data[first]:
            continue
        word = first - first % 4
        ends = [(e, False) for e in _vtable(data, first - first % 2, at, end)]
        if at <= word <= end - 4:
            ends += [(e, False) for e in _table_or_string(data, word, end)]
            if has_unknown_slots or not (follows_vector or _is_root(data, word)):
                sizes = _vector_sizes(data, word, has_unknown_slots)
                ends += [(word + 4 + size, True) for size in sizes]
        pending += [(e, is_vector) for e, is_vector in ends if e <= end]
    return False


def _vtable(data: Data, at: int, start: int, end: int) -> Iterator[int]:
    """Where it ends, if there is one."""
    if start <= at <= end - 4:
        size, table_size = struct.unpack_from("<HH", data, at)
        if size >= 4 and size % 2 == 0 and table_size >= 4 and at + size <= end:
            offsets = struct.unpack_from(f"<{size // 2 - 2}H", data, at + 4)
            filled = [offset for offset in offsets if offset]
            is_inside = all(4 <= offset < table_size for offset in filled)
            if is_inside and len(set(filled)) == len(filled):
                yield at + size


def _table(data: Data, at: int) -> Iterator[int]:
    vtable = at - struct.unpack_from("<i", data, at)[0]
    if vtable % 2 == 0 and any(_vtable(data, vtable, 0, len(data))):
        yield at + struct.unpack_from("<H", data, vtable + 2)[0]


def _is_root(data: Data, at: int) -> bool:
    """Whether another FlatBuffer starts here."""
    table = at + struct.unpack_from("<I", data, at)[0]
    return table % 4 == 0 and table + 4 <= len(data) and any(_table(data, table))


def _table_or_string(data: Data, at: int, end: int) -> Iterator[int]:
    yield from _table(data, at)
    nul = at + 4 + struct.unpack_from("<I", data, at)[0]
    if nul < end and nul - at <= _VECTOR and not data[nul]:
        text = str(data[at + 4 : nul], errors="replace")
        if "\0" not in text and "\N{REPLACEMENT CHARACTER}" not in text:
            yield nul + 1


def _vector_sizes(data: Data, at: int, may_be_any: bool) -> list[int]:
    (count,) = struct.unpack_from("<I", data, at)
    if may_be_any:
        return [count * size for size in (*_ITEM_SIZES, *_STRUCT_SIZES)]
    return [count * size for size in _ITEM_SIZES if count * size <= _VECTOR]
