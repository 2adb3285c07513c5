"""Find the bytes before and after a FlatBuffer's tables, and write them back, valid.

They stay at their offsets, and a FlatBuffer that outgrows the room before them is
refused. They move only where it is known what refers to them.
"""

import struct
from collections.abc import Callable
from itertools import chain
from operator import attrgetter
from typing import Any, TypeAlias

from .errors import EncodeError
from .flat_containers import POINTERS, known_header, moved_zip, repointed, spans
from .flat_layout import Format
from .flat_leftovers import count_zeros, may_be_leftovers
from .flat_unknown import Outside, alignment_at, unknown_of

Pieces: TypeAlias = list[bytes | memoryview]  # of a file, which joining would copy

_HEAD_PADDING = 64  # zeros; a longer run before the tables is a blank header
_DATA_ALIGN = 64  # that pointed data keeps, where the file does not say
_PAGE = 4096  # data that may move stays in place behind a gap of less than this


def find_outside(
    format: Format, file: memoryview, start: int, tables: range, copy: bool
) -> Outside:
    """Find the bytes outside the tables. `start` follows any size prefix."""

    def kept(first: int, end: int) -> bytes | memoryview:
        is_most_of_bytes = type(file.obj) is bytes and 2 * (end - first) > len(file.obj)
        return (
            file[first:end] if is_most_of_bytes or not copy else bytes(file[first:end])
        )

    outside: Outside = {}
    end = start + struct.unpack_from("<I", file)[0] if start else len(file)
    if end < len(file):
        outside["following"], outside["following_at"] = kept(end, len(file)), end

    head = bytes(file[start + 4 : tables.start])
    identifier, header = head[:4], head[4:]
    has_header = any(header) or len(header) >= max(_HEAD_PADDING, format.alignment)
    is_stored = len(identifier) == 4 and (any(identifier) or has_header)
    if is_stored and identifier != format.identifier:
        outside["identifier"] = identifier
    if has_header:
        outside["header"], outside["header_at"] = header, start + 8

    at, padding = tables.stop, min(alignment_at(end), format.alignment) - 1
    if (known := known_header(header)) and not start:
        size, data_start = known.read(header)
        if at <= size <= (data_start or end) <= size + count_zeros(file, size):
            at, padding = data_start or size, 0
    if end - at > padding or any(file[at:end]):
        outside["trailer"], outside["trailer_at"] = kept(at, end), at
        if may_be_leftovers(file[:end], at):
            outside["may_move"] = True
    elif has_header:
        outside["trailer_at"] = end
    return outside


def with_outside(
    format: Format,
    root: Any,
    outside: Outside,
    start: int,
    write: Callable[[Any, bytes], bytes],
) -> Pieces:
    """A whole file. `write` gives a root's tables, after the bytes that it is given."""
    identifier, header = _head(format, outside, start)
    tables = write(root, identifier + header)
    end = len(tables)
    at, trailer = outside.get("trailer_at", end), [outside.get("trailer", b"")]
    known = None if start else known_header(header)
    size, data_start = known.read(header) if known else (0, 0)
    if known and (data_start or size) == at:
        at = _place(at, end, alignment_at(at)) if data_start else end
        header = known.updated(header, end, data_start and at)
    elif "trailer_at" in outside:
        moved, at, trailer = _place_trailer(format, root, outside, end)
        tables = tables if moved is root else write(moved, identifier + header)

    following, total = outside.get("following", b""), at + sum(map(len, trailer))
    if following and not start:
        raise _refusal(f"{len(following):,} bytes follow it, and need its size prefix")
    padding = -total % alignment_at(outside.get("following_at", 1) | 8)
    head = struct.pack("<I", total + padding - 4) if start else b""
    head += tables[start : start + 4] + identifier + header
    body = memoryview(tables)[len(head) :]
    return [head, body, bytes(at - end), *trailer, bytes(padding), following]


def _head(format: Format, outside: Outside, start: int) -> tuple[bytes, bytes]:
    """The identifier and the header, padded for the engine unless room is scarce."""
    identifier = outside.get("identifier", format.identifier)
    header = outside.get("header", b"")
    if format.checks_identifier and identifier != format.identifier:
        raise _refusal(f"its file identifier, {identifier!r}, is not the schema's")
    if header and outside.get("header_at") != start + 4 + len(identifier):
        raise _refusal("its header would move, with the size prefix or the identifier")
    if known_header(header):
        length = int.from_bytes(header[4:8], "little")
        header = header[:length] + header[length:].rstrip(b"\0")
    elif "trailer_at" in outside:
        return identifier, header
    added = len(identifier + header) - len(format.identifier)
    return identifier, header + bytes(-added % max(format.alignment, 16))


def _place(at: int, end: int, align: int) -> int:
    """Where data from byte `at` goes, if the tables end at `end`."""
    return at if end <= at < end + _PAGE else end + (at - end) % align


def _place_trailer(
    format: Format, root: Any, outside: Outside, end: int
) -> tuple[Any, int, Pieces]:
    """Put a trailer after tables that end at `end`.

    Returns the root with its offsets brought up to date, the place, and the bytes.
    """
    at, trailer = outside["trailer_at"], memoryview(outside.get("trailer", b""))
    stop, zeros = at + len(trailer), count_zeros(trailer)
    header = outside.get("header", b"")
    words = struct.unpack_from(f"<{len(header) // 4}I", header)
    has_size = any(at // 2 <= word <= stop for word in words)
    if not trailer and not has_size:
        return root, end, []
    if not has_size and not end <= at < end + _PAGE:
        if moved := _move_pointed(format, root, trailer, at, end):
            return moved
        # Any number in the value may be an offset.
        first = min((n - at for n in _integers(root) if at <= n < stop), default=None)
        if first is None and outside.get("may_move"):
            return root, _place(at, end, 4), [trailer]
        if first is None or first > zeros:
            if archive := moved_zip(trailer[zeros:], to := _place(at + zeros, end, 1)):
                return root, to, [archive]
        elif end > at:  # the zeros before that offset are padding
            at, trailer = at + first, trailer[first:]
    if end > at:
        raise _refusal(
            f"the FlatBuffer has grown to {end:,} bytes, and the {len(trailer):,} "
            f"after it start at {at:,}; moving them would break any offset to them"
            if trailer
            else f"the FlatBuffer has grown to {end:,} bytes, and its header may hold "
            f"the old size, {at:,}"
        )
    return root, at, [trailer]


def _move_pointed(
    format: Format, root: Any, trailer: memoryview, at: int, end: int
) -> tuple[Any, int, Pieces] | None:
    """`_place_trailer`, if the format's pointers and a zip archive account for it."""
    pointers = POINTERS.get(format.identifier, ())
    found = spans(root, pointers)
    first = min((each.start - at for each in found), default=-1)
    last = max((each.stop - at for each in found), default=0)
    if first < 0 or last > len(trailer):
        return None
    first, last = min(first, count_zeros(trailer)), last + count_zeros(trailer, last)
    distance = _place(at + first, end, _DATA_ALIGN) - (at + first)
    archive = moved_zip(trailer[last:], at + last + distance) if trailer[last:] else b""
    if archive is None:
        return None
    for pointer in pointers:
        root = repointed(root, pointer, distance)
    return root, at + first + distance, [trailer[first:last], archive]


def _integers(root: object) -> list[int]:
    """Every integer in a value. Records of one class are searched a field at a time."""
    found: list[int] = []
    pending: list[list[Any]] = [[root]]
    while pending:
        kinds = set(map(type, parts := pending.pop()))
        for kind in kinds:
            some: Any = (
                parts if len(kinds) == 1 else [e for e in parts if type(e) is kind]
            )
            if kind is int:
                found += some
            elif kind is tuple:
                pending.append([*chain.from_iterable(some)])
            elif hasattr(kind, "_unknown"):
                names = getattr(kind, "__match_args__", ())
                pending += ([*map(attrgetter(name), some)] for name in names)
                for record in filter(attrgetter("_unknown"), some):
                    slots = unknown_of(record).get("slots", {}).values()
                    found += (int.from_bytes(e[:4], "little") for e in slots if e)
    return found


def _refusal(problem: str) -> EncodeError:
    advice = 'if nothing needs the bytes around its tables, drop="outside" lets them go'
    return EncodeError(f"{problem}; {advice}", "", None)
