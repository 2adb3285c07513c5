"""Write a FlatBuffer from front to back: each table, then what its fields refer to.

A reference is left as zeros until its target is reached. Tables share equal vtables.
"""

import struct
from collections.abc import Mapping
from typing import Any

from . import checks
from .cursor import Cursor, Steps
from .flat_layout import REQUIRED, Field, Format, Scalar, Table, Type, Union, is_scalar

MAX_SIZE = 2**31 - 1  # a table finds its vtable by an i32

_REFERENCE = bytes(4)


class Writer(Cursor):
    __slots__ = ("format", "out", "vtables")

    def __init__(self, format: Format) -> None:
        super().__init__()
        self.format = format
        self.out = bytearray(_REFERENCE + format.identifier)
        self.vtables: dict[bytes, int] = {}  # where each one lies

    def whole(self, value: object) -> bytes:
        self.write_all(Writer.table, self.format.root, value, 0)
        return bytes(self.out)

    def table(self, table: Table, value: object, reference: int) -> Steps[None]:
        checks.instance(self, table.cls, value)
        cells: dict[int, bytes] = {}
        for field in table.fields:
            self.path.append(field.name)
            cells |= self.cells(field, getattr(value, field.attribute))
            self.path.pop()
        places = self.lay_out(cells, reference)
        for field in table.fields:
            if field.slot in places:
                part = getattr(value, field.attribute)
                yield field.name, Writer.field, field, part, places

    def cells(self, field: Field, value: object) -> Mapping[int, bytes]:
        """What a field puts into its table, by slot."""
        type_, slot = self.format.types[field.type], field.slot
        if value is None and field.default is None:
            return {}
        if type_.kind == "union":
            tag = _REFERENCE if field.is_list else bytes([self.tag(type_, value)])
            return {slot - 1: tag, slot: _REFERENCE}
        if field.is_list or not is_scalar(type_):
            return {slot: _REFERENCE}  # even a default: other readers may demand it
        stored = self.scalar(type_, value)
        if field.default is REQUIRED or field.default is None:
            return {slot: stored}
        # By their bytes, since -0.0 == 0.0.
        return {} if stored == self.scalar(type_, field.default) else {slot: stored}

    def lay_out(self, cells: Mapping[int, bytes], reference: int) -> dict[int, int]:
        """Write a table, widest cells first. Returns where each slot's cell lies."""
        body, offsets = bytearray(4), {}
        for slot in sorted(cells, key=lambda slot: (-len(cells[slot]), slot)):
            offsets[slot] = len(body)
            body += cells[slot]
        entries = [offsets.get(slot, 0) for slot in range(max(cells, default=-1) + 1)]
        count = 2 + len(entries)
        vtable = struct.pack(f"<{count}H", 2 * count, len(body), *entries)
        if vtable not in self.vtables:
            self.out += bytes(len(self.out) % 2)
            self.vtables[vtable] = len(self.out)
            self.out += vtable
        start = self.begin(reference, max(map(len, cells.values()), default=4))
        struct.pack_into("<i", body, 0, start - self.vtables[vtable])
        self.out += body
        return {slot: start + offset for slot, offset in offsets.items()}

    def field(
        self, field: Field, value: object, places: Mapping[int, int]
    ) -> Steps[None] | None:
        type_, reference = self.format.types[field.type], places[field.slot]
        if field.is_list:
            return self.items(type_, value, reference, places.get(field.slot - 1, 0))
        return None if is_scalar(type_) else self.target(type_, value, reference)

    def target(self, type_: Type, value: Any, reference: int) -> Steps[None] | None:
        if type_.kind == "union":
            type_ = type_.variants[self.tag(type_, value)]
            self.enter_variant(type_.name)
        if type_.kind == "table":
            return self.table(type_, value, reference)
        if type_.kind == "string":
            self.vector(reference, checks.utf8(self, value), 1)
            self.out.append(0)
        else:
            self.vector(reference, checks.instance(self, bytes, value), 1)
        return None

    def items(
        self, type_: Type, value: object, reference: int, tags_reference: int
    ) -> Steps[None]:
        values, cells = checks.sequence(self, value, None), bytearray()
        if is_scalar(type_):
            for index, each in enumerate(values):
                cells += yield index, Writer.scalar, type_, each
            self.vector(reference, cells, type_.number.size)
            return
        if type_.kind == "union":
            for index, each in enumerate(values):
                cells.append((yield index, Writer.tag, type_, each))
            self.vector(tags_reference, cells, 1)
        first = self.vector(reference, _REFERENCE * len(values), 4)
        for index, each in enumerate(values):
            yield index, Writer.target, type_, each, first + 4 * index

    def scalar(self, type_: Scalar, value: Any) -> bytes:
        if type_.kind == "enum":
            value = checks.instance(self, type_.cls, value)._value_
        elif type_.kind == "bool":
            value = int(checks.instance(self, bool, value))
        raw: bytes = type_.number.layout.pack(type_.number.check(self, value))
        return raw

    def tag(self, union: Union, value: object) -> int:
        if type(value) not in union.tags:
            raise checks.wrong_type(self, f"a variant of {union.name}", value)
        return union.tags[type(value)]

    def vector(self, reference: int, items: bytes | bytearray, size: int) -> int:
        """Write a count and items of `size` bytes. Returns where the first lies."""
        first = self.begin(reference, size, len(items)) + 4
        self.out += struct.pack("<I", len(items) // size)
        self.out += items
        return first

    def begin(self, reference: int, alignment: int, size: int = 0) -> int:
        """Point `reference` at the next place whose fifth byte has this alignment."""
        self.out += bytes(-(len(self.out) + 4) % max(alignment, 4))
        start = len(self.out)
        if start + 4 + size >= MAX_SIZE:
            raise self.misfit("the file would pass 2 GiB, the most a FlatBuffer holds")
        struct.pack_into("<I", self.out, reference, start - reference)
        return start
