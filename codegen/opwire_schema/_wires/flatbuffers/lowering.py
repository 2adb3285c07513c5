"""Lower a schema to FlatBuffers tables: each field's slot, and what absence means."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from ..._model.schema import (
    Default,
    Enum,
    Field,
    Pad,
    Record,
    Schema,
    Union,
    Variant,
    records_of,
)
from ..._model.types import (
    U32,
    Array,
    Bool,
    Bytes,
    Float,
    Integer,
    List,
    Map,
    Named,
    Optional,
    Sized,
    String,
    Type,
    innermost,
)
from ..layout import Layout, Part
from ..steps import Blob, Boolean, Call, Lookup, Maybe, Repeat, Step, Text
from .structs import lay_out, struct_shapes

_R = TypeVar("_R", bound=Record)

HAS_FLATC_JSON = True
HAS_ONE_ENCODING = False
IS_EXTENSIBLE = True
MAGIC_OFFSET = MAGIC_SIZE = PREFIX_SIZE = 4


def complete(schema: Schema) -> Schema:
    """Give each field the slot after the one before it, and its implied default.

    A variant with a `type` gets the fields of that.
    """

    def number(record: _R) -> _R:
        record = replace(record, fields=tuple(map(_aligned, record.fields)))
        if record.is_struct:
            return record
        fields, slot = [], -1
        for field in record.fields:
            following = slot + _slot_count(schema, field.type)
            slot = following if field.slot is None else field.slot
            default = implied_default(schema, field.type)
            fields.append(replace(field, slot=slot, default=default))
        return replace(record, fields=tuple(fields))

    def borrow(record: _R) -> _R:
        if not isinstance(record, Variant) or not record.holds:
            return record
        if isinstance(record.holds, String):
            text = Field(name="value", at=record.at, type=record.holds)
            return replace(record, fields=(text,))
        held = numbered.types.get(str(record.holds))
        if not isinstance(held, Record):
            return record  # which `check` reports
        was = record.was or (held.was if record.is_shared else ())
        return replace(
            record,
            was=was,
            fields=held.fields,
            is_struct=held.is_struct,
            align=held.align,
        )

    numbered = schema.with_records(number)
    return numbered.with_records(borrow)


def _aligned(field: Field) -> Field:
    """Here `align` says where a vector starts, and nothing follows it."""
    match field.pad_after:
        case Pad(int(multiple), 0):
            return replace(field, align=multiple, pad_after=None)
    return field


def is_table(record: Record) -> bool:
    """Whether the record is stored as a table, and not as a struct or a string."""
    is_text = isinstance(record, Variant) and isinstance(record.holds, String)
    return not record.is_struct and not is_text


def implied_default(schema: Schema, type_: Type) -> Default | None:
    match type_:
        case Optional():
            return Default(None)
        case Integer():
            return Default(0)
        case Float():
            return Default(0.0)
        case Bool():
            return Default(False)
        case Named(name) if isinstance(enum := schema.types.get(name), Enum):
            if enum.is_flags:
                return Default([])
            zeros = (Default(m.name) for m in enum.members if m.value == 0)
            return next(zeros, Default(0) if enum.is_open else None)
    return None


def program(schema: Schema) -> None:
    """No steps, since a FlatBuffer is read by its offsets."""


def describe(schema: Schema) -> Iterator[str]:
    yield (
        "This is a FlatBuffer. Each record and variant is a table, and a union takes "
        "two slots: its tag, then its table. An absent slot reads as the field's "
        "default, and is an error where there is none."
    )
    if schema.is_size_prefixed:
        yield "A u32 stands before it, and counts its bytes."
    if schema.magic:
        demand = ", but not demanded" * schema.magic.is_optional
        yield f"Bytes 4 to 7 are written as `{schema.magic.value.hex(' ')}`{demand}."
    if schema.has_root:
        yield f"A file holds one `{schema.root}`."


def lower(schema: Schema, version: int | None = None) -> Layout:
    shapes = struct_shapes(schema)

    def part(field: Field, place: str) -> Part:
        step = _step(schema, field.type)
        items = step.item if isinstance(step, Maybe) else step
        held = schema.types.get(str(innermost(field.type)))
        if not isinstance(items, Repeat) or not isinstance(held, Record):
            return Part(field, step, place)
        stride = shapes[held.name].size if held.is_struct else None
        key = None if items.is_array else held.key
        return Part(field, step, place, stride=stride, key=key)

    def in_table(field: Field) -> Part:
        slots = slots_of(schema, field)
        place = f"slot{'s' * (len(slots) > 1)} {' and '.join(map(str, slots))}"
        return replace(part(field, place), slots=slots, if_absent=field.default)

    def in_struct(field: Field, at: range) -> Part:
        return replace(part(field, f"byte {at.start}"), offset=at.start, size=len(at))

    parts, structs = {}, {}
    for record in (r for owner in schema.types.values() for r in records_of(owner)):
        if record.is_struct:
            structs[record.name], places = lay_out(schema, shapes, record)
            parts[record.name] = tuple(map(in_struct, record.fields, places))
        elif is_table(record):
            parts[record.name] = tuple(map(in_table, record.fields))
        else:
            parts[record.name] = (part(record.fields[0], "the string"),)
    magic_offset = MAGIC_OFFSET + PREFIX_SIZE * schema.is_size_prefixed
    root = _step(schema, schema.root)
    return Layout(schema, root, parts, magic_offset, structs=structs)


def shifted(layout: Layout, data: bytes) -> Iterator[bytes]:
    """Insert zeros after the first words, which are all that refer across them."""
    root = layout.magic_offset - MAGIC_OFFSET
    at = layout.magic_offset + MAGIC_SIZE * bool(layout.schema.magic)
    for size in 4, 8, 16, 32:
        words = bytearray(data[:at])
        for word in {0, root}:
            (number,) = struct.unpack_from("<I", words, word)
            struct.pack_into("<I", words, word, number + size)
        yield bytes(words) + bytes(size) + data[at:]


def slots_of(schema: Schema, field: Field) -> range:
    assert field.slot is not None
    return range(field.slot + 1 - _slot_count(schema, field.type), field.slot + 1)


def _slot_count(schema: Schema, type_: Type) -> int:
    """The slots that a field takes: two for a union, whose tag has its own."""
    return 2 if isinstance(schema.types.get(str(innermost(type_))), Union) else 1


def _step(schema: Schema, type_: Type) -> Step:
    """How a value lies in its slot or vector."""
    match type_:
        case Optional(item):
            return Maybe(_step(schema, item))
        case List(item):
            return Repeat(_step(schema, item), U32)
        case Array(item, count):
            return Repeat(_step(schema, item), count, is_array=True)
        case String() | Bytes():
            return Text(U32) if isinstance(type_, String) else Blob(U32)
        case Bool():
            return Boolean()
        case Named(name):
            held = schema.types[name]
            return Lookup(name, held.width) if isinstance(held, Enum) else Call(name)
    assert not isinstance(type_, Map | Sized)  # `check` refuses them
    return type_
