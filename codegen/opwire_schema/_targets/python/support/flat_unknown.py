"""What a FlatBuffer holds beyond its schema, as each record keeps it in `_unknown`.

It is plain data, with the keys of its JSON form. Pickles store those keys.
"""

import struct
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

from . import checks, forms
from .cursor import Steps
from .flat_layout import Format, Table
from .values import put

KEY = "$unknown"  # in the JSON form. No name in a schema can look like it.
MAX_ALIGN = 32  # FlatBuffers' own limit

Drop: TypeAlias = Literal["unknown", "outside"]
Dropped: TypeAlias = Drop | Collection[Drop]


class Outside(TypedDict, total=False):
    """The bytes of a file before and after its tables."""

    identifier: bytes  # where it is not the schema's
    header: bytes  # from the identifier to the first table
    header_at: int
    trailer: bytes | memoryview  # from the last table on
    trailer_at: int
    may_move: bool  # the trailer may be no more than a builder's leftovers
    following: bytes | memoryview  # what a size prefix does not count
    following_at: int


class Unknown(TypedDict, total=False):
    slots: Mapping[int, bytes | None]  # of a table; None for what may be a reference
    padding: bytes  # of a struct: all its bytes, with zeros for its fields
    outside: Outside  # only in the root


def unknown_of(record: object) -> Unknown:
    return getattr(record, "_unknown", None) or Unknown()


def alignment_at(position: int) -> int:
    """The largest power of two that divides it."""
    return position & -position


def remember(
    format: Format, data: memoryview, found: Iterable[tuple[object, int]], budget: int
) -> None:
    """Give new records their unknown slots or padding, by where each one was read.

    Many tables may share a vast vtable. Past `budget` bytes, slots are only marked.
    """
    parsed: dict[tuple[int, Table], list[_Cell]] = {}
    for record, start in found:
        type_ = format.records[type(record)]
        if type_.kind == "struct":
            padding = format.padding(type_, data, start).to_bytes(type_.size, "little")
            put(record, "_unknown", {"padding": padding})
            continue
        if budget <= 0:
            put(record, "_unknown", {"slots": {type_.slot_count: None}})
            continue
        vtable = start - struct.unpack_from("<i", data, start)[0]
        if (vtable, type_) not in parsed:
            parsed[vtable, type_] = _unknown_cells(type_, data, vtable)
            budget -= struct.unpack_from("<H", data, vtable)[0]
        slots: dict[int, bytes | None] = {}
        for slot, offset, size, is_last in parsed[vtable, type_]:
            if is_last and vtable > start:  # shared, maybe with a smaller table
                size = max(size, alignment_at((start + offset) | 8))
            slots[slot] = _content(data, start + offset, size, slot - 1 in slots)
            budget -= 2 + size
        if slots:
            put(record, "_unknown", {"slots": slots})


class _Cell(NamedTuple):
    """The part of a table from one slot's offset to the next, or to the end."""

    slot: int
    offset: int
    size: int  # 0 where the offset is impossible
    is_last: bool


def _unknown_cells(table: Table, data: memoryview, vtable: int) -> list[_Cell]:
    size, end = struct.unpack_from("<HH", data, vtable)
    offsets = struct.unpack_from(f"<{max(size // 2 - 2, 0)}H", data, vtable + 4)
    stops = dict(pairwise([*sorted({at for at in offsets if 4 <= at < end}), end]))
    return [
        _Cell(slot, at, stops.get(at, at) - at, stops.get(at) == end)
        for slot, at in enumerate(offsets)
        if at and slot not in table.slots
    ]


def _content(data: memoryview, at: int, size: int, may_have_tag: bool) -> bytes | None:
    """A cell's bytes, padded to a multiple of its alignment, unless they may refer.

    A reference leads forward, into the data. Only a union's may be unaligned there.
    """
    if not size or at + size > len(data):
        return None
    if size >= 4 and at % 4 == 0:
        [distance] = struct.unpack_from("<I", data, at)
        if 4 <= distance < len(data) - at and (distance % 4 == 0 or may_have_tag):
            return None
    align = alignment_at(at | 1 << size.bit_length() - 1 | MAX_ALIGN)
    return bytes(data[at : at + size]) + bytes(-size % align)


class _Keys:
    """The JSON form of a TypedDict."""

    def __init__(self, **parts: forms.Form) -> None:
        self.parts = parts

    def dump(self, at: forms.Walk, value: Any) -> Steps[Any]:
        data = {}
        for key, part in value.items():
            data[key] = yield key, self.parts[key].dump, part
        return data

    def load(self, at: forms.Walk, data: Any) -> Steps[Any]:
        value = {}
        for key, part in checks.instance(at, dict, data).items():
            if key not in self.parts:
                raise at.unknown("there is no key", key, self.parts)
            if f"{key}_at" in self.parts and f"{key}_at" not in data:
                raise at.misfit(f"{key} needs {key}_at")
            value[key] = yield key, self.parts[key].load, part
        return value


_FORM = _Keys(
    slots=forms.Map(forms.u16, forms.Optional(forms.blob)),
    padding=forms.blob,
    outside=_Keys(
        identifier=forms.blob,
        header=forms.blob,
        header_at=forms.u8,
        trailer=forms.blob,
        trailer_at=forms.u32,
        may_move=forms.boolean,
        following=forms.blob,
        following_at=forms.u32,
    ),
)


class Record(forms.Record):
    """The JSON form of a record, with one more key for what it remembers."""

    def dump(self, at: forms.Walk, value: Any) -> Steps[Any]:
        data = yield from super().dump(at, value)
        if at.keeps_unknown and (unknown := unknown_of(value)):
            data[KEY] = yield KEY, _FORM.dump, unknown
        return data

    def load(self, at: forms.Walk, data: Any) -> Steps[Any]:
        if not isinstance(data, Mapping) or KEY not in data:
            return (yield from super().load(at, data))
        value = yield from super().load(at, {k: data[k] for k in data if k != KEY})
        put(value, "_unknown", (yield KEY, _FORM.load, data[KEY]) or None)
        return value
