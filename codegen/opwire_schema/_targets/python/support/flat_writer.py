"""Write a FlatBuffer from front to back: each table, then what its fields refer to.

A reference is left as zeros until its target is reached. Tables share equal vtables.
"""

import struct
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, NamedTuple

from . import checks
from .cursor import Cursor, Steps
from .flat_layout import (
    NO_ROOT,
    REQUIRED,
    Field,
    Format,
    Scalar,
    Struct,
    Table,
    Type,
    Union,
    is_scalar,
    shape_of,
)
from .flat_outside import Pieces, with_outside
from .flat_unknown import MAX_ALIGN, Dropped, Unknown, alignment_at, unknown_of
from .values import replaced

MAX_SIZE = 2**31 - 1  # a table finds its vtable by an i32
_LAST_SLOT = 32_764  # a vtable's size is a u16


class _Cell(NamedTuple):
    """What a slot holds."""

    content: bytes
    align: int


_REFERENCE = _Cell(bytes(4), 4)


def write_file(
    format: Format,
    value: object,
    size_prefixed: bool,
    drop: Dropped,
    fast_path: Callable[[object], Any] = lambda _: NotImplemented,
) -> Pieces:
    """A file's bytes, with all that the value remembers and `drop` does not name."""
    dropped = {drop} if isinstance(drop, str) else {*drop}
    if not dropped <= {"unknown", "outside"}:
        raise ValueError(f'drop takes "unknown", "outside" or both, not {drop!r}')

    start = 4 * size_prefixed

    def write(root: object, head: bytes = format.identifier) -> bytes:
        added = len(head) - len(format.identifier)
        data: bytes = NotImplemented if added % format.alignment else fast_path(root)
        if data is NotImplemented:
            return Writer(format, start, head, dropped).whole(root)
        if head == format.identifier:
            return data
        # Only the first words refer across the head.
        words = struct.unpack_from(f"<{1 + size_prefixed}I", data)
        moved = (struct.pack("<I", word + added) for word in words)
        rest = memoryview(data)[start + 4 + len(format.identifier) :]
        return b"".join([*moved, head, rest])

    unknown: dict[str, Any] = {**unknown_of(value)}
    if outside := unknown.pop("outside", None):
        value = replaced(value, {"_unknown": unknown or None})
    if outside and "outside" not in dropped:
        return with_outside(format, value, outside, start, write)
    return [write(value)]


class Writer(Cursor):
    __slots__ = ("dropped", "format", "out", "start", "vtables")

    def __init__(
        self, format: Format, start: int, head: bytes, dropped: Set[str]
    ) -> None:
        super().__init__()
        self.format = format
        self.dropped = dropped
        self.start = start  # where the root's reference lies
        self.out = bytearray(self.start + 4) + head
        self.vtables: dict[bytes, int] = {}  # where each one lies

    def whole(self, value: object) -> bytes:
        if not self.format.root:
            raise self.misfit(NO_ROOT)
        self.write_all(Writer.table, self.format.root, value, self.start)
        if self.start:
            struct.pack_into("<I", self.out, 0, len(self.out) - 4)
        return bytes(self.out)

    def table(self, table: Table, value: object, reference: int) -> Steps[None]:
        checks.instance(self, table.cls, value)
        cells: dict[int, _Cell] = {}
        for field in table.fields:
            self.path.append(field.name)
            cells |= self.cells(field, getattr(value, field.attribute))
            self.path.pop()
        if unknown := unknown_of(value):
            cells |= self.unknown_cells(table, unknown)
        places = self.lay_out(cells, reference)
        for field in table.fields:
            if field.slot in places:
                part = getattr(value, field.attribute)
                yield field.name, Writer.field, field, part, places

    def cells(self, field: Field, value: object) -> Mapping[int, _Cell]:
        """What a field puts into its table, by slot."""
        type_, slot = self.format.types[field.type], field.slot
        if value is None and field.default is None:
            return {}
        if type_.kind == "union":
            tag = (
                _REFERENCE
                if field.is_list
                else _Cell(bytes([self.tag(type_, value)]), 1)
            )
            return {slot - 1: tag, slot: _REFERENCE}
        if type_.kind == "struct" and not field.is_list:
            return {slot: _Cell(self.in_place(type_, value), type_.align)}
        if field.is_list or not is_scalar(type_):
            return {slot: _REFERENCE}  # even a default: other readers may demand it
        stored = self.scalar(type_, value)
        cells = {slot: _Cell(stored, len(stored))}
        if field.default is REQUIRED or field.default is None:
            return cells
        # By their bytes, since -0.0 == 0.0.
        return {} if stored == self.scalar(type_, field.default) else cells

    def unknown_cells(self, table: Table, unknown: Unknown) -> dict[int, _Cell]:
        if "outside" in unknown and "outside" not in self.dropped:
            raise self.misfit(
                "it was the root of a file with a header or a trailer, which only a "
                'root can keep; drop="outside" lets them go'
            )
        slots = {} if "unknown" in self.dropped else unknown.get("slots", {})
        cells = {}
        for slot, content in slots.items():
            if slot in table.slots or slot > _LAST_SLOT:
                raise self.misfit(f"slot {slot} of {table.name} cannot be unknown")
            if not content:
                raise self.misfit(
                    f"slot {slot} of {table.name} is not in the schema, and may refer "
                    "to data that would be lost; use the schema of its writer, or else "
                    'drop="unknown" lets all such slots go'
                )
            cells[slot] = _Cell(content, alignment_at(len(content) | MAX_ALIGN))
        return cells

    def lay_out(self, cells: Mapping[int, _Cell], reference: int) -> dict[int, int]:
        """Write a table, widest cells first. Returns where each slot's cell lies."""
        body, offsets = bytearray(4), {}
        for slot in sorted(cells, key=lambda slot: (-cells[slot].align, slot)):
            offsets[slot] = len(body)
            body += cells[slot].content
        entries = [offsets.get(slot, 0) for slot in range(max(cells, default=-1) + 1)]
        if len(body) > 0xFFFF:
            raise self.misfit("with its unknown slots, the table would pass 64 KiB")
        count = 2 + len(entries)
        vtable = struct.pack(f"<{count}H", 2 * count, len(body), *entries)
        if vtable not in self.vtables:
            self.out += bytes(len(self.out) % 2)
            self.vtables[vtable] = len(self.out)
            self.out += vtable
        start = self.begin(reference, max((c.align for c in cells.values()), default=4))
        struct.pack_into("<i", body, 0, start - self.vtables[vtable])
        self.out += body
        return {slot: start + offset for slot, offset in offsets.items()}

    def field(
        self, field: Field, value: object, places: Mapping[int, int]
    ) -> Steps[None] | None:
        type_, reference = self.format.types[field.type], places[field.slot]
        if field.is_list:
            tags_reference = places.get(field.slot - 1, 0)
            return self.items(type_, value, reference, tags_reference, field.align)
        if type_.kind == "bytes":
            self.vector(reference, checks.blob(self, value), 1, field.align)
        elif not is_scalar(type_) and type_.kind != "struct":
            return self.target(type_, value, reference)
        return None

    def target(self, type_: Type, value: Any, reference: int) -> Steps[None] | None:
        if type_.kind == "union":
            type_ = type_.variants[self.tag(type_, value)]
            self.enter_variant(type_.name)
        if type_.kind == "table":
            return self.table(type_, value, reference)
        if type_.kind == "struct":
            content = self.in_place(type_, value)
            self.begin(reference, type_.align, len(content), head=0)
            self.out += content
            return None
        if type_.kind == "text":
            value = getattr(value, type_.fields[0].attribute)
        self.vector(reference, checks.utf8(self, value), 1)
        self.out.append(0)
        return None

    def items(
        self,
        type_: Type,
        value: object,
        reference: int,
        tags_reference: int,
        align: int,
    ) -> Steps[None]:
        values, cells = checks.sequence(self, value, None), bytearray()
        order: Sequence[int] = range(len(values))
        if (type_.kind == "table" or type_.kind == "struct") and type_.key:
            keys = []
            for index, each in enumerate(values):
                keys.append((yield index, Writer.key, type_, each))
            order = sorted(order, key=keys.__getitem__)
        if is_scalar(type_) or type_.kind == "struct":
            for index in order:
                cells += yield index, Writer.in_place, type_, values[index]
            size, least = shape_of(type_)
            self.vector(reference, cells, size, max(align, least))
            return
        if type_.kind == "union":
            for index, each in enumerate(values):
                cells.append((yield index, Writer.tag, type_, each))
            self.vector(tags_reference, cells, 1)
        first = self.vector(reference, bytes(4 * len(values)), 4, align)
        for place, index in enumerate(order):
            yield index, Writer.target, type_, values[index], first + 4 * place

    def key(self, record: Table | Struct, value: object) -> Any:
        """What it is sorted by, once that is known to fit its type."""
        checks.instance(self, record.cls, value)
        assert record.key
        self.path.append(record.key.name)
        part = getattr(value, record.key.attribute)
        if record.key.type == "string":
            checks.utf8(self, part)
        elif part is not None or record.key.default is not None:
            self.member(record.key, part)
        self.path.pop()
        return self.format.sort_key(record, value)

    def in_place(self, type_: Type, value: object) -> bytes:
        """A scalar or a struct. Structs nest only a few levels, so this may recurse."""
        if type_.kind != "struct":
            assert is_scalar(type_)
            return self.scalar(type_, value)
        checks.instance(self, type_.cls, value)
        content = b""
        for field in type_.fields:
            self.path.append(field.name)
            part = self.member(field, getattr(value, field.attribute))
            content = content.ljust(field.slot, b"\0") + part
            self.path.pop()
        bits = int.from_bytes(content, "little")
        if "unknown" not in self.dropped and (kept := unknown_of(value).get("padding")):
            bits |= self.format.padding(type_, kept)
        return bits.to_bytes(type_.size, "little")

    def member(self, field: Field, value: object) -> bytes:
        """A field of a struct."""
        type_, parts = self.format.types[field.type], []
        if field.length is None:
            return self.in_place(type_, value)
        for index, each in enumerate(checks.sequence(self, value, field.length)):
            self.path.append(index)
            parts.append(self.in_place(type_, each))
            self.path.pop()
        return b"".join(parts)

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

    def vector(
        self,
        reference: int,
        items: bytes | bytearray | memoryview,
        size: int,
        align: int = 1,
    ) -> int:
        """Write a count and items of `size` bytes. Returns where the first lies."""
        first = self.begin(reference, align, len(items)) + 4
        self.out += struct.pack("<I", len(items) // size)
        self.out += items
        return first

    def begin(
        self, reference: int, alignment: int, size: int = 0, head: int = 4
    ) -> int:
        """Point `reference` at the next place that is aligned after `head` bytes."""
        self.out += bytes(-(len(self.out) + head) % max(alignment, 4))
        start = len(self.out)
        if start + head + size >= MAX_SIZE:
            raise self.misfit("the file would pass 2 GiB, the most a FlatBuffer holds")
        struct.pack_into("<I", self.out, reference, start - reference)
        return start
