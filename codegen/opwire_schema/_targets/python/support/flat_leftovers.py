"""Recognize the strings, tables and vectors that a builder made and nothing refers to.

A builder works from the back, so those may end the file. A trailer can look the same,
so the answer never decides whether bytes are kept, only whether they may move.
"""

import re
import struct
from collections.abc import Iterator

_LONGEST = 1 << 16  # bytes in all
_PADDING = 64  # zeros; a longer run that ends the file may be weights
_VECTOR = 4096  # bytes
_ITEM_SIZES = (1, 2, 4, 8)
_ZEROS = re.compile(b"\0*")


def count_zeros(data: bytes | memoryview, start: int = 0) -> int:
    """The length of the run of zero bytes at `start`."""
    zeros = _ZEROS.match(data, start)
    return zeros.end() - start if zeros else 0


def may_be_leftovers(data: memoryview, start: int) -> bool:
    """Whether padding, strings, tables and vectors fill the data from `start` on.

    Almost any numbers read as a chain of vectors, so each must be small and alone.
    """
    pending, seen, end = [(start, False)], set(), len(data)
    while pending and end - start <= _LONGEST:
        if (state := pending.pop()) in seen:
            continue
        seen.add(state)
        at, follows_vector = state
        if (first := at + count_zeros(data, at)) == end:
            return end - at < _PADDING
        half, word = first - first % 2, first - first % 4
        ends = [(e, False) for e in _vtable_end(data, half) if half >= at]
        if at <= word <= end - 4:
            count = struct.unpack_from("<I", data, word)[0]
            ends += [(e, False) for e in _table_end(data, word)]
            if count <= _VECTOR and _is_text(data[word + 4 : word + 5 + count], count):
                ends.append((word + 5 + count, False))
            is_root = count % 4 == 0 and any(_table_end(data, word + count))
            if not follows_vector and not is_root:  # of a second FlatBuffer
                sizes = (count * size for size in _ITEM_SIZES)
                ends += [(word + 4 + size, True) for size in sizes if size <= _VECTOR]
        pending += [(e, is_vector) for e, is_vector in ends if e <= end]
    return False


def _vtable_end(data: memoryview, at: int) -> Iterator[int]:
    """Where the vtable at `at` ends, if there is one."""
    if at % 2 == 0 and 0 <= at <= len(data) - 4:
        size, table_size = struct.unpack_from("<HH", data, at)
        if size % 2 == 0 and 4 <= size <= min(len(data) - at, _VECTOR):
            entries = struct.unpack_from(f"<{size // 2 - 2}H", data, at + 4)
            filled = [offset for offset in entries if offset]
            is_inside = all(4 <= offset < table_size for offset in filled)
            if table_size >= 4 and is_inside and len(set(filled)) == len(filled):
                yield at + size


def _table_end(data: memoryview, at: int) -> Iterator[int]:
    """Where the table at `at` ends, if there is one."""
    if at <= len(data) - 4:
        vtable = at - struct.unpack_from("<i", data, at)[0]
        if any(_vtable_end(data, vtable)):
            yield at + struct.unpack_from("<H", data, vtable + 2)[0]


def _is_text(raw: memoryview, length: int) -> bool:
    """Whether these are `length` bytes of UTF-8 and their closing NUL."""
    is_closed = bytes(raw).find(0) == length
    return is_closed and "\N{REPLACEMENT CHARACTER}" not in str(raw, errors="replace")
