"""Lower a schema to FlatBuffers tables: each field's slot, and what absence means."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from ..._model.schema import Default, Enum, Field, Record, Schema, Union, records_of
from ..._model.types import (
    Array,
    Bool,
    Float,
    Integer,
    List,
    Map,
    Named,
    Optional,
    Sized,
    Type,
    innermost,
)
from ..layout import Items, Layout, Maybe, Part, Stored

_R = TypeVar("_R", bound=Record)

HAS_ONE_ENCODING = False
MAGIC_OFFSET = MAGIC_SIZE = 4


def complete(schema: Schema) -> Schema:
    """Give each field the slot after the one before it, and its implied default."""

    def number(record: _R) -> _R:
        fields, slot = [], -1
        for field in record.fields:
            following = slot + _slot_count(schema, field.type)
            slot = following if field.slot is None else field.slot
            default = implied_default(schema, field.type)
            fields.append(replace(field, slot=slot, default=default))
        return replace(record, fields=tuple(fields))

    return schema.with_records(number)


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
            return next((Default(m.name) for m in enum.members if m.value == 0), None)
    return None


def describe(schema: Schema) -> Iterator[str]:
    yield (
        "This is a FlatBuffer. Each record and variant is a table, and a union takes "
        "two slots: its tag, then its table. An absent slot reads as the field's "
        "default, and is an error where there is none."
    )
    if schema.magic:
        demand = ", but not demanded" * schema.magic.is_optional
        yield f"Bytes 4 to 7 are written as `{schema.magic.value.hex(' ')}`{demand}."
    yield f"A file holds one `{schema.root}`."


def lower(schema: Schema, version: int | None = None) -> Layout:
    def part(field: Field) -> Part:
        slots = slots_of(schema, field)
        place = f"slot{'s' * (len(slots) > 1)} {' and '.join(map(str, slots))}"
        stored = _stored(field.type)
        return Part(field, stored, place, slots=slots, if_absent=field.default)

    records = (r for owner in schema.types.values() for r in records_of(owner))
    parts = {record.name: tuple(map(part, record.fields)) for record in records}
    return Layout(schema, _stored(schema.root), parts, MAGIC_OFFSET)


def slots_of(schema: Schema, field: Field) -> range:
    assert field.slot is not None
    return range(field.slot + 1 - _slot_count(schema, field.type), field.slot + 1)


def _slot_count(schema: Schema, type_: Type) -> int:
    """A union's tag has a slot of its own."""
    return 2 if isinstance(schema.types.get(str(innermost(type_))), Union) else 1


def _stored(type_: Type) -> Stored:
    match type_:
        case Optional(item):
            return Maybe(_stored(item))
        case List(item, count) | Array(item, count):
            return Items(_stored(item), count)
    assert not isinstance(type_, Map | Sized)  # `check` refuses them
    return type_
