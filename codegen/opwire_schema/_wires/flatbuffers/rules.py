"""What edits do to FlatBuffers."""

from collections.abc import Sequence

from ..._model.matching import successors
from ..._model.schema import Choice, Schema
from ..interface import Effect, Pairing, Search
from ..layout import Layout, Part


def adding(part: Part) -> Effect:
    if not part.slots:
        return Effect(True, "; a struct has no absent fields", "struct-changed")
    if part.if_absent:
        return Effect(False, "; old readers will pass over it")
    return Effect(True, "; stored files do not have it", "field-required")


def removing(part: Part) -> Effect:
    return Effect(False)  # what it moves in a struct has a change of its own


def may_become_optional(part: Part) -> bool:
    # With a default, a file may lack it and mean that.
    return bool(part.slots) and not part.if_absent


def may_change_kind(old: Choice, new: Choice) -> bool:
    return False  # a union has a second slot


def may_change_magic(new: Schema) -> bool:
    return not new.magic or new.magic.is_optional  # it moves nothing else


def overlap(old: Layout, new: Layout) -> Search:
    return lambda route: ()  # each field has its own offset, so readers stay in step


def _places(part: Part) -> range:
    """A field's slots in a table, or its bytes in a struct."""
    if part.offset is None:
        return part.slots
    return range(part.offset, part.offset + (part.size or 0))


def align(old: Sequence[Part], new: Sequence[Part]) -> list[Pairing]:
    by_name = successors((part.field for part in old), (part.field for part in new))
    new_parts = {part.field.name: part for part in new}
    kept = {field.name for field in by_name.values()}
    added = [part for part in new if part.field.name not in kept]
    taken = {slot: part for part in added for slot in _places(part)}

    pairings = []
    for part in old:
        if field := by_name.get(part.field.name):
            after = new_parts[field.name]
            has_moved = _places(part)[:1] != _places(after)[:1]
            pairings.append(Pairing(part, after, by_name=True, has_moved=has_moved))
        else:
            taker = next((taken[slot] for slot in _places(part) if slot in taken), None)
            pairings.append(Pairing(part, taker))
    paired = {pairing.new.field.name for pairing in pairings if pairing.new}
    return pairings + [Pairing(None, p) for p in added if p.field.name not in paired]
