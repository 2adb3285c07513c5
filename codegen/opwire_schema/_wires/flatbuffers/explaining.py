"""Annotate the bytes of a FlatBuffer.

This follows whatever leads somewhere and judges nothing: the generated codec defines
validity. A shared part is named by its first use.
"""

import re
import struct
from contextlib import suppress
from typing import NamedTuple

from ..._model.flags import flags_form
from ..._model.schema import Enum, Union, Variant, cases_of
from ..._model.types import I32, U8, U16, U32, Number
from ..interface import Data
from ..layout import Layout
from ..rows import Fault, Row, counted, extended, quoted, shown_cases, shown_number
from ..steps import Blob, Boolean, Call, Lookup, Maybe, Repeat, Step, Text
from .lowering import MAGIC_OFFSET, MAGIC_SIZE, PREFIX_SIZE, is_table

# Vectors may overlap, so the work is bounded. No file that a codec accepts needs more.
_BUDGET, _BUDGET_PER_BYTE = 1 << 20, 4
_LONGEST_QUOTED = 1 << 16  # bytes; more are weights, and are left on the disk
_NOT_ZERO = re.compile(rb"[^\0]")


def explain(layout: Layout, data: Data, fault: Fault | None) -> list[Row]:
    """Every byte in some row. An unknown slot reaches up to the next known thing."""
    walk = _Walk(layout, data)
    known = {
        at: row for at, row in (walk.unknown | walk.rows).items() if at < len(data)
    }
    starts = sorted({0, *known}) if data else []
    rows = []
    for start, end in zip(starts, [*starts[1:], len(data)], strict=False):
        row = known.get(start) or Row(start, start, "", "")
        if row.value:
            rows.append(row)
            row.end = min(row.end, len(data)) if start in walk.rows else end
        if row.end < end:
            what = "(not read)" if _NOT_ZERO.search(data, row.end, end) else "(padding)"
            rows.append(Row(row.end, end, "", what))
    return rows


class _Cell(NamedTuple):
    """A place that holds a scalar, or a reference to anything else."""

    step: Step | None
    at: int
    path: str
    tag_at: int = 0  # of a union, or of the reference to the tags of a list of them


def _scalar(step: Step | None) -> Number | None:
    """The number that holds a value, unless that lies behind a reference."""
    if isinstance(step, Lookup | Boolean):
        return step.number
    return step if isinstance(step, Number) else None


class _Walk:
    """Walks a file, and collects `rows` and `unknown` slots by their offsets."""

    def __init__(self, layout: Layout, data: Data) -> None:
        self.rows: dict[int, Row] = {}
        self.unknown: dict[int, Row] = {}
        self._layout, self._data, self._types = layout, data, layout.schema.types
        choices = [t for t in self._types.values() if isinstance(t, Enum | Union)]
        self._cases = {each.name: cases_of(each) for each in choices}
        self._shown = {each.name: shown_cases(each) for each in choices}
        self._tables: set[tuple[int, str]] = set()
        self._vtables: set[tuple[int, str]] = set()
        self._budget = _BUDGET + _BUDGET_PER_BYTE * len(data)

        at = layout.magic_offset
        if layout.schema.is_size_prefixed and len(data) >= PREFIX_SIZE:
            self._note(0, PREFIX_SIZE, "", counted(int(self._read(U32, 0)), "byte"))
        if (magic := layout.schema.magic) and not magic.is_optional:
            found = data[at : at + MAGIC_SIZE]
            self._note(at, MAGIC_SIZE, "", f"identifier {quoted(found)}")
        pending = [_Cell(layout.root, at - MAGIC_OFFSET, "")] * layout.schema.has_root
        while pending and self._budget >= 0:
            with suppress(EOFError):
                pending += reversed(self._visit(pending.pop()))

    def _visit(self, cell: _Cell) -> list[_Cell]:
        """Note a cell's rows, and return the cells that it leads to."""
        step, at, path, tag_at = cell
        if number := _scalar(step):
            value = self._read(number, at)
            shown = shown_number(number, value)
            if isinstance(step, Lookup):
                shown = self._member(step.name, int(value))
            elif isinstance(step, Boolean):
                shown = "true" if value else "false"
            self._note(at, number.encoding.size, path, shown)
            return []
        match step:
            case Maybe(item):
                return [cell._replace(step=item)]
            case Repeat(item, count):
                size = self._size_in_place(item)
                tags = self._vector(tag_at, 1, path, "vector") if tag_at else range(0)
                if isinstance(count, int):
                    places = range(at, at + count * size, size)
                else:
                    places = self._vector(at, size or 4, path, "vector")
                return [
                    _Cell(item, place, extended(path, i), tags[i] if tags else 0)
                    for i, place in enumerate(places[: len(tags)] if tag_at else places)
                ]
            case Text() | Blob():
                is_text = isinstance(step, Text)
                places = self._vector(at, 1, path, "string" if is_text else "bytes")
                if size := len(places) + is_text:  # with its NUL
                    shown = "(not shown)"
                    if is_text or size <= _LONGEST_QUOTED:
                        shown = quoted(self._data[places.start : places.stop])
                    self._note(places.start, size, path, shown)
            case Call(name) if name in self._layout.structs:
                return self._struct(name, at, path)
            case Call(name) if name not in self._cases:
                return self._table(name, at, path)
            case Call(name) if tag_at:
                tag = int(self._read(U8, tag_at))
                self._note(tag_at, 1, path, self._shown[name].get(tag, f"tag {tag}"))
                if isinstance(variant := self._cases[name].get(tag), Variant):
                    return self._variant(variant, at, path)
        return []

    def _member(self, name: str, number: int) -> str:
        enum = self._types[name]
        if isinstance(enum, Enum) and enum.is_flags:
            return (
                f"{' | '.join(map(str, flags_form(enum, number))) or 'none'} ({number})"
            )
        return self._shown[name].get(number, f"unknown ({number})")

    def _variant(self, variant: Variant, reference: int, path: str) -> list[_Cell]:
        if is_table(variant):
            return self._table(variant.name, reference, path)
        if not variant.is_struct:
            return [_Cell(Text(U32), reference, path)]
        start = self._follow(reference, path, "struct", least=1)
        return self._struct(variant.name, start, path)

    def _struct(self, name: str, start: int, path: str) -> list[_Cell]:
        size = self._layout.structs[name].size
        self._need(start, size)
        self._budget -= size // 2
        return [
            _Cell(
                part.step, start + (part.offset or 0), extended(path, part.field.name)
            )
            for part in self._layout.parts[name]
        ]

    def _size_in_place(self, step: Step) -> int:
        """The size of a scalar or a struct, or else 0."""
        if number := _scalar(step):
            return number.encoding.size
        shape = isinstance(step, Call) and self._layout.structs.get(step.name)
        return shape.size if shape else 0

    def _table(self, name: str, reference: int, path: str) -> list[_Cell]:
        start = self._follow(reference, path, "table")
        if (start, name) in self._tables:
            return []
        self._tables.add((start, name))
        vtable = start - int(self._read(I32, start))
        self._note(start, 4, path, f"{name}, with the vtable at {vtable}")
        count = int(self._read(U16, vtable)) // 2 - 2
        self._need(vtable + 4, 2 * count)
        parts = self._layout.parts[name]
        # Only for a vtable's first table: it may have 32,000 slots, and serve as many.
        if (vtable, name) not in self._vtables:
            self._vtables.add((vtable, name))
            offsets = struct.unpack_from(f"<{count}H", self._data, vtable + 4)
            shown = " ".join(str(offset or "-") for offset in offsets) or "no slots"
            self._note(vtable, 4 + 2 * count, path, f"vtable: {shown}")
            known = {slot for part in parts for slot in part.slots}
            for slot, offset in enumerate(offsets):
                if offset and slot not in known:
                    at, what = (
                        start + offset,
                        f"slot {slot} of {name} is not in the schema",
                    )
                    self.unknown.setdefault(at, Row(at, at, path, what))

        def place(slot: int) -> int:
            offset = int(self._read(U16, vtable + 4 + 2 * slot)) if slot < count else 0
            return offset and start + offset

        cells = []
        for part in parts:
            *tag_at, at = map(place, part.slots)
            if at:
                cells.append(
                    _Cell(part.step, at, extended(path, part.field.name), *tag_at)
                )
        return cells

    def _vector(self, reference: int, size: int, path: str, noun: str) -> range:
        """Where the items lie, each of `size` bytes."""
        start = self._follow(reference, path, noun)
        count = int(self._read(U32, start))
        self._need(start + 4, count * size)
        self._budget -= count if noun == "vector" else count // 8
        unit = "item" if noun == "vector" else "byte"
        self._note(start, 4, path, counted(count, unit))
        return range(start + 4, start + 4 + count * size, size)

    def _follow(self, reference: int, path: str, noun: str, least: int = 4) -> int:
        target = reference + int(self._read(U32, reference))
        self._need(target, least)
        self._note(reference, 4, path, f"-> {noun} at {target}")
        return target

    def _read(self, number: Number, at: int) -> float:
        self._need(at, number.encoding.size)
        return number.unpack(self._data[at : at + number.encoding.size])

    def _need(self, at: int, size: int) -> None:
        if not 0 <= at <= at + size <= len(self._data):
            raise EOFError

    def _note(self, start: int, size: int, path: str, value: str) -> None:
        self.rows.setdefault(start, Row(start, start + size, path, value))
