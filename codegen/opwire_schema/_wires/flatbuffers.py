"""Where FlatBuffers keeps fields: each in a numbered slot, which may be absent."""

from collections.abc import Sequence

from .._layout import Layout
from .._matching import successors
from .._model import Declaration, Member, Record, fields_of
from .._slots import slots_of
from .wire import Pairing, Part

SUMMARY = (
    "This is a FlatBuffer. Each record and variant is a table, and a union takes two "
    "slots: its tag, then its table. An absent slot reads as the field's default, and "
    "is an error where there is none."
)


def parts(layout: Layout, owner: Declaration, record: Record | Member) -> list[Part]:
    found = []
    for field in fields_of(record):
        slots = slots_of(layout.schema, field)
        place = f"slot{'s' * (len(slots) > 1)} {' and '.join(map(str, slots))}"
        found.append(Part(field, place, None, None, slots=slots))
    return found


def align(old: Sequence[Part], new: Sequence[Part]) -> list[Pairing]:
    by_name = successors((part.field for part in old), (part.field for part in new))
    new_parts = {part.field.name: part for part in new}
    kept = {field.name for field in by_name.values()}
    added = [part for part in new if part.field.name not in kept]
    taken = {slot: part for part in added for slot in part.slots}

    pairings = []
    for part in old:
        if field := by_name.get(part.field.name):
            after = new_parts[field.name]
            has_moved = part.slots[0] != after.slots[0]
            pairings.append(Pairing(part, after, by_name=True, has_moved=has_moved))
        else:
            taker = next((taken[slot] for slot in part.slots if slot in taken), None)
            pairings.append(Pairing(part, taker))
    paired = {pairing.new.field.name for pairing in pairings if pairing.new}
    return pairings + [Pairing(None, p) for p in added if p.field.name not in paired]
