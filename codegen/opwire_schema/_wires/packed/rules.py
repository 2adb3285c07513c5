"""What edits do to files of the packed wire."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ..._model.matching import successors
from ..._model.schema import Choice, Schema, Union
from ..._model.types import Bytes, Rest, String
from ..interface import Effect, Pairing
from ..layout import Bits, Count, Items, Maybe, Omitted, Part


def adding(part: Part) -> Effect:
    if part.size == 0:
        return Effect(False)
    match part.stored:
        case Bits(shift=shift) if shift:
            blanks: tuple[object, ...] = (0,)
        case Maybe(is_rest=True):
            blanks = (None,)
        case Items(count=Rest()) | String(Rest()) | Bytes(Rest()):
            blanks = [], {}, ""
        case _:
            return Effect(True, "; stored files have no bytes for it")
    # Files have zeros or nothing there. A field that this displaces is a change too.
    default = part.field.default
    is_blank = not default or default.value in blanks
    return Effect(
        not is_blank, "; stored files would not read as its default" * (not is_blank)
    )


def removing(part: Part) -> Effect:
    takes_bytes = part.size != 0
    return Effect(takes_bytes, "; stored files still hold it" * takes_bytes)


def may_become_optional(part: Part) -> bool:
    return False  # it gains a flag


def may_change_kind(old: Choice, new: Choice) -> bool:
    # Both start with their number.
    return not any(isinstance(each, Union) and each.size for each in (old, new))


def may_change_magic(new: Schema) -> bool:
    return False


def align(old: Sequence[Part], new: Sequence[Part]) -> list[Pairing]:
    if (
        len({sum(isinstance(p.stored, Count) for p in parts) for parts in (old, new)})
        > 1
    ):
        old, new = [*_with_prefixes(old)], [*_with_prefixes(new)]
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
    moved |= {
        paired[part.field.name]
        for part in old
        if isinstance(part.stored, Bits) and part.field.name in paired
        if getattr(new_parts[paired[part.field.name]].stored, "shift", None)
        not in (None, part.stored.shift)
    }

    pairings = []
    for part in old:
        name = paired.get(part.field.name, "")
        is_named = part.field.name in by_name
        pairings.append(
            Pairing(part, new_parts.pop(name, None), is_named, name in moved)
        )
    return [*pairings, *(Pairing(None, part) for part in new_parts.values())]


def _with_prefixes(parts: Sequence[Part]) -> Iterator[Part]:
    """A count just before the one field that it counts is that field's own prefix."""
    prefix = None
    for part, following in zip(parts, [*parts[1:], None], strict=False):
        stored = part.stored
        if prefix and isinstance(stored, Items):
            part = replace(part, stored=replace(stored, count=prefix))
        elif prefix and isinstance(stored, String | Bytes):
            part = replace(part, stored=replace(stored, length=prefix))
        prefix = None
        if isinstance(stored, Count) and following and part.field.align == 1:
            prefix = stored.type if stored.counted == (following.field.name,) else None
        if not prefix:
            yield part


def _gaps(parts: Sequence[Part], kept: Collection[str]) -> dict[tuple[int, int], str]:
    """The other names, by how many kept ones, and then others, come before each."""
    gaps = {}
    passed = since = 0
    for part in parts:
        if part.field.name in kept:
            passed, since = passed + 1, 0
        elif not isinstance(part.stored, Omitted):
            gaps[passed, since] = part.field.name
            since += 1
    return gaps
