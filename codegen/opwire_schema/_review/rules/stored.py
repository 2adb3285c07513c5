"""Changes to how one value is stored: its encoding, its length and its wrappers."""

from collections.abc import Mapping

from ..._model.numbers import Varint
from ..._model.schema import Schema, Size, Union, number_of
from ..._model.types import Bytes, Counted, Float, Integer, Named, String, Until
from ..._wires.layout import (
    Bits,
    Count,
    Frame,
    Items,
    Maybe,
    Pair,
    Part,
    Stored,
    Wrapper,
)


def widens(old: object, new: object) -> bool:
    """Whether `new` is `old`, or a number that reads all of its bytes the same."""
    match old, new:
        case Integer(encoding=Varint()), Integer():
            return old.encoding == new.encoding and old.bits <= new.bits
        case Size(before, unit, plus), Size(after):
            return new == Size(after, unit, plus) and widens(before, after)
        case Count(before), Count(after):
            return widens(before, after)
        case Bits(Integer(is_signed=False) as before), Bits(Integer() as after):
            is_wider = after.bounds.stop >= before.bounds.stop  # the next bits are zero
            return is_wider and widens(old.word, new.word)
        case Bits(), Bits():
            return old.type == new.type and widens(old.word, new.word)
    return old == new


class Lengths:
    """Compares lengths in one record. `counts` has the new names of its counts."""

    def __init__(self, old: Schema, new: Schema, counts: Mapping[str, str]) -> None:
        self._old, self._new, self._counts = old, new, counts

    def are_alike(self, old: Stored, new: Stored) -> bool:
        """Whether `new` reads what `old` stores, apart from any items."""
        match old, new:
            case Items(item, Until(before)), Items(other, Until(after)):
                return _tag(self._old, item, before) == _tag(self._new, other, after)
            case Items(), Items() if isinstance(old.item, Pair) != isinstance(
                new.item, Pair
            ):
                return False
            case (
                (Items(_, before), Items(_, after))
                | (String(before), String(after))
                | (Bytes(before), Bytes(after))
            ):
                if isinstance(before, Counted) and isinstance(after, Counted):
                    return self._counts.get(before.field) == after.field
                return widens(before, after)
            case Maybe(), Maybe():
                return old.is_rest == new.is_rest
            case Frame(), Frame():
                return widens(old.size, new.size)
            case Pair(), Pair():
                return True
        return widens(old, new)


def _tag(schema: Schema, union: Stored, variant: str) -> int | None:
    assert isinstance(union, Named)
    declared = schema.types[union.name]
    assert isinstance(declared, Union)
    return number_of(declared, variant)


def rule_for(old: Stored, new: Stored) -> str:
    match old, new:
        case (Bits(was), Bits(now)) | (Count(was), Count(now)) if was != now:
            return rule_for(was, now)
        case (Integer(a), Integer(b)) | (Float(a), Float(b)) if a != b:
            return "width-changed"
        case Integer(), Integer() if old.is_signed != new.is_signed:
            return "sign-changed"
        case (Integer(), Integer()) | (Float(), Float()) | (Bits(), Bits()):
            return "encoding-changed"
        case (String(), String()) | (Bytes(), Bytes()) | (Frame(), Frame()):
            return "length-changed"
        case Items(), Items() if isinstance(old.count, int) == isinstance(
            new.count, int
        ):
            is_same_kind = isinstance(old.item, Pair) == isinstance(new.item, Pair)
            return "length-changed" if is_same_kind else "container-changed"
    is_wrapped = isinstance(old, Wrapper) or isinstance(new, Wrapper)
    return "container-changed" if is_wrapped else "type-changed"


def spelled(part: Part) -> str:
    """A field's type, with what else decides how it is stored."""
    type_, length = part.field.type, getattr(part.field.type, "length", None)
    if isinstance(part.stored, Bits):
        return f"{type_} in a {part.stored.word}"
    if isinstance(part.stored, Count):
        return f"a {type_} count"
    return (
        f"{type_} counted by {length.field}"
        if isinstance(length, Counted)
        else str(type_)
    )
