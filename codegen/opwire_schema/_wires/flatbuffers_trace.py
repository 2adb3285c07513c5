"""Watch a generated package's FlatBuffers reader at work."""

import struct
from collections.abc import Iterator
from typing import Any

from .watching import member_names, quoted, short_path
from .wire import Row


def unknown_slots(package: Any, data: bytes) -> Iterator[str]:
    """What a file that decodes holds in slots that the schema lacks."""
    reader = _noting_strangers(package)(package._deserializer.FORMAT, data, True)
    reader.whole()
    for row in reader.strangers.values():
        yield f"{row.path} at byte {row.start}: {row.value}".lstrip()


def _noting_strangers(package: Any) -> Any:
    class Noting(package._deserializer.Reader):  # type: ignore[misc]
        def __init__(self, *arguments: object) -> None:
            super().__init__(*arguments)
            self.strangers: dict[int, Row] = {}  # by where each one starts
            self.seen: set[tuple[int, object]] = set()

        def table(self, table: Any, reference: int) -> Any:
            self.reading = table
            return super().table(table, reference)

        def vtable(self, start: int) -> Any:
            vtable = super().vtable(start)
            # Only a vtable's first table: it may have 32,000 slots, and serve as many.
            if (use := (vtable.entries.start, self.reading)) not in self.seen:
                self.seen.add(use)
                self.note_strangers(start, _filled(self.data, vtable.entries))
            return vtable

        def note_strangers(self, start: int, offsets: dict[int, int]) -> None:
            for field in self.reading.fields:
                offsets.pop(field.slot, None)
                if self.format.types[field.type].kind == "union":
                    offsets.pop(field.slot - 1, None)
            for slot, offset in offsets.items():
                at = start + offset
                what = f"slot {slot} of {self.reading.name} is not in the schema"
                self.strangers.setdefault(at, Row(at, at, short_path(self), what))

    return Noting


def _filled(data: bytes, entries: range) -> dict[int, int]:
    """A vtable's offsets, by slot."""
    offsets = struct.unpack_from(f"<{len(entries)}H", data, entries.start)
    return {slot: offset for slot, offset in enumerate(offsets) if offset}


def trace(package: Any, data: bytes, lenient: bool, rows: list[Row]) -> None:
    """Rows come in the order of the file. A shared part is named by its first use."""
    members = member_names(package)
    found: dict[int, Row] = {}

    class Watched(_noting_strangers(package)):  # type: ignore[misc]
        def note(self, start: int, size: int, value: str) -> None:
            path = found[start].path if start in found else short_path(self)
            found[start] = Row(start, start + size, path, value)

        def identifier(self) -> None:
            super().identifier()
            self.note(4, 4, f"identifier {quoted(data[4:8])}")

        def follow(self, reference: int, noun: str) -> Any:
            target = super().follow(reference, noun)
            self.note(reference, 4, f"-> {noun} at {target}")
            return target

        def vtable(self, start: int) -> Any:
            vtable = super().vtable(start)
            at, count = vtable.entries.start - 4, len(vtable.entries)
            self.note(start, 4, f"{self.reading.name}, with the vtable at {at}")
            if at not in found:
                filled = _filled(data, vtable.entries)
                shown = " ".join(str(filled.get(slot, "-")) for slot in range(count))
                self.note(at, 4 + 2 * count, f"vtable: {shown or 'no slots'}")
            return vtable

        def scalar(self, type_: Any, at: int) -> Any:
            value, number = super().scalar(type_, at), self.number(type_.number, at)
            if type_.kind == "enum":
                shown = f"{members[value]} ({number})"
            elif type_.number.name == "f32":
                shown = str(package._values.shortest_f32(value))
            else:
                shown = str(value).lower()
            self.note(at, type_.number.layout.size, shown)
            return value

        def variant(self, union: Any, tag_at: int, reference: int) -> Any:
            steps = super().variant(union, tag_at, reference)
            self.note(tag_at, 1, f"{self.reading.name} (tag {data[tag_at]})")
            return steps

        def vector(self, reference: int, size: int, noun: str) -> Any:
            places = super().vector(reference, size, noun)
            count, unit = len(places), "item" if noun == "vector" else "byte"
            self.note(places.start - 4, 4, f"{count} {unit}{'s' * (count != 1)}")
            if noun != "vector" and (shown := count + (noun == "string")):
                self.note(places.start, shown, quoted(data[places.start : places.stop]))
            return places

    reader = Watched(package._deserializer.FORMAT, data, lenient)
    try:
        reader.whole()
    finally:
        rows += _with_gaps(found, reader.strangers, data)


def _with_gaps(
    found: dict[int, Row], strangers: dict[int, Row], data: bytes
) -> list[Row]:
    """Every byte in some row. An unknown slot reaches up to the next known thing."""
    known = {at: row for at, row in (strangers | found).items() if at < len(data)}
    starts = sorted({0, *known}) if data else []
    rows = []
    for start, end in zip(starts, [*starts[1:], len(data)], strict=False):
        row = known.get(start) or Row(start, start, "", "")
        if row.value:
            rows.append(row)
            row.end = min(row.end, len(data)) if start in found else end
        if row.end < end:
            what = "(not read)" if any(data[row.end : end]) else "(padding)"
            rows.append(Row(row.end, end, "", what))
    return rows
