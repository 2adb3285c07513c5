"""Place bit fields in the word that a record, or a union's tag, shares with them."""

from dataclasses import replace
from typing import TypeVar

from .._model.numbers import BitField, Fixed, Mapped, mapped
from .._model.schema import Enum, Field, Record, Schema, Union, Variant
from .._model.types import Bool, Integer
from .reading import Reading

_R = TypeVar("_R", bound=Record)


def with_words(schema: Schema, reading: Reading) -> Schema:
    """Give each bit field its `bits`, and each variant the word of its union."""
    types = dict(schema.types)
    for each in schema.own_types():
        if isinstance(each, Record):
            types[each.name] = _placed(schema, reading, each, 0)
        elif isinstance(each, Union):
            types[each.name] = _union(schema, reading, each)
    return replace(schema, types=types)


def _as_bit_field(number: Integer, width: int) -> Integer:
    """The integer with the same mapping, stored in so many bits of a word."""
    stored = Integer(width, number.stored.is_signed, BitField())
    if isinstance(how := number.encoding, Mapped):
        return mapped(stored, how.unit, how.plus, how.is_zigzag)
    return stored


def _union(schema: Schema, reading: Reading, union: Union) -> Union:
    if not union.bits:
        variants = [_placed(schema, reading, each, 0) for each in union.variants]
        return replace(union, variants=tuple(variants))
    taken = union.width.stored.bits
    if union.size or union.slots or union.unknown:
        message = "a tag among `bits` goes with no `size`, `slots` or `unknown`"
        reading.report(union.at, union.name, f"{message}; use a record with `tag:`")

    def place(variant: Variant) -> Variant:
        if variant.bits or variant.holds:
            message = f"it shares the word of {union.name}; give it only `fields`"
            reading.report(variant.at, variant.name, message)
        shared = replace(variant, bits=union.bits, is_msb_first=union.is_msb_first)
        return _placed(schema, reading, shared, taken)

    width = _as_bit_field(union.width, taken)
    return replace(union, width=width, variants=tuple(map(place, union.variants)))


def _placed(schema: Schema, reading: Reading, record: _R, used: int) -> _R:
    """Fields take the bits after `used`, until the word is full or one cannot."""
    if not (word := record.bits):
        return record
    is_varint = not isinstance(word.encoding, Fixed)
    fields = list(record.fields)
    for index, field in enumerate(fields):
        if not (width := _width(schema, field, is_varint)) or used >= word.bits:
            break
        if is_varint and isinstance(field.type, Integer):
            width = min(width, word.bits - used)
        low = word.bits - used - width if record.is_msb_first else used
        field = replace(field, bits=range(low, low + width))
        if isinstance(field.type, Integer):
            field = replace(field, type=_as_bit_field(field.type, width))
        fields[index], used = field, used + width

    left_over = [f.type for f in fields if not f.bits and isinstance(f.type, Integer)]
    if used >= word.bits:
        used += sum(n.stored.bits for n in left_over if n.stored.encoding == BitField())
    fault = ""
    if word.is_signed or isinstance(word.encoding, Mapped | BitField):
        fault = f"bit fields share an unsigned type, not {word}"
    elif used > word.bits:
        fault = f"its fields take {used} bits, and {word} has {word.bits}; widen it"
        fault += ", or fill it before the fields that follow it"
    elif not used:
        fault = "`bits` needs at least one field, such as u3, i5, bool or an enum"
    elif is_varint and record.is_msb_first:
        fault = f"{word} has no fixed highest bit; remove `bit_order`"
    if fault:
        reading.report(record.at, record.name, fault)
    return replace(record, fields=tuple(fields))


def _width(schema: Schema, field: Field, is_in_varint: bool) -> int:
    """How many bits the field would take, or 0 if it cannot be a bit field."""
    number = held = schema.named(field.type) or field.type
    if isinstance(held, Enum) and not held.absent:
        number = held.width
    if not isinstance(number, Integer) or field.checksum:
        return isinstance(number, Bool)
    fits = is_in_varint or isinstance(number.stored.encoding, Fixed | BitField)
    return number.stored.bits * fits
