"""Where the packed wire keeps fields: one after another, known only by position."""

from collections.abc import Collection, Sequence

from .._layout import Layout
from .._matching import successors
from .._model import Declaration, Field, Member, Record, Union, fields_of
from .wire import Pairing, Part

SUMMARY = (
    "Everything is little-endian, in the order given here, with no padding. A string, "
    "bytes or a list starts with its u32 length, an optional with a u8 flag, a union "
    "with its tag, and an array with nothing. Nothing may follow the root value."
)


def parts(layout: Layout, owner: Declaration, record: Record | Member) -> list[Part]:
    fields = {field.name: field for field in fields_of(record)}
    stored: list[tuple[Field, float | None]] = [(f, None) for f in fields.values()]
    if isinstance(owner, Union) and owner.slots:
        stored = [
            (
                (fields[s.name], None)
                if s.name in fields
                else (Field(name=s.name, at=s.at, was=s.was, type=s.type), s.unused)
            )
            for s in owner.slots
        ]

    found = []
    unit = "byte" if owner is record else "payload byte"
    count, anchor = 0, None  # bytes since the last field whose size varies
    for field, filler in stored:
        size = layout.size(field.type)
        place = f"byte {count} after {anchor}" if anchor else f"{unit} {count}"
        found.append(Part(field, place, None if anchor else count, size, filler))
        count, anchor = (0, field.name) if size is None else (count + size, anchor)
    return found


def align(old: Sequence[Part], new: Sequence[Part]) -> list[Pairing]:
    new_parts = {part.field.name: part for part in new}
    by_name = {
        name: field.name
        for name, field in successors(
            (part.field for part in old), (part.field for part in new)
        ).items()
    }
    gaps = _gaps(new, set(by_name.values()))
    by_place = {
        name: gaps[at] for at, name in _gaps(old, by_name).items() if at in gaps
    }
    paired = by_name | by_place

    # A field that takes no bytes can stand anywhere.
    names = [p.field.name for p in old if p.size != 0 and p.field.name in paired]
    old_order = [paired[name] for name in names]
    new_order = [name for name in new_parts if name in old_order]
    moved = {a for a, b in zip(old_order, new_order, strict=True) if a != b}

    pairings = []
    for part in old:
        name = paired.get(part.field.name, "")
        is_named = part.field.name in by_name
        pairings.append(
            Pairing(part, new_parts.pop(name, None), is_named, name in moved)
        )
    return [*pairings, *(Pairing(None, part) for part in new_parts.values())]


def _gaps(parts: Sequence[Part], kept: Collection[str]) -> dict[tuple[int, int], str]:
    """The other names, by how many kept ones, and then others, come before each."""
    gaps = {}
    passed = since = 0
    for part in parts:
        if part.field.name in kept:
            passed, since = passed + 1, 0
        else:
            gaps[passed, since] = part.field.name
            since += 1
    return gaps
