"""What edits do to files of the packed wire."""

from collections.abc import Collection, Sequence

from ..._model.matching import successors
from ..._model.schema import Choice, Schema
from ..interface import Effect, Pairing
from ..layout import Part


def adding(part: Part) -> Effect:
    takes_bytes = part.size != 0
    return Effect(takes_bytes, "; stored files have no bytes for it" * takes_bytes)


def removing(part: Part) -> Effect:
    takes_bytes = part.size != 0
    return Effect(takes_bytes, "; stored files still hold it" * takes_bytes)


def may_become_optional(part: Part) -> bool:
    return False  # it gains a flag


def may_change_kind(old: Choice, new: Choice) -> bool:
    return True  # both start with their number


def may_change_magic(new: Schema) -> bool:
    return False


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
