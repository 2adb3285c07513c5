"""What `wire: flatbuffers` adds to a schema, and what it cannot store."""

from dataclasses import replace
from typing import TypeVar

from .._model import (
    Array,
    Enum,
    Field,
    List,
    Named,
    Optional,
    Primitive,
    Record,
    Schema,
    Type,
    Union,
)
from .._slots import implied_default, is_scalar, slots_of, width_of
from .reading import Reading

_R = TypeVar("_R", bound=Record)

_MAX_SLOT = 8_000  # so that a table of f64s still fits the u16 offsets of its vtable
_IDENTIFIER_SIZE = 4


def with_slots(schema: Schema) -> Schema:
    """Give each field the slot after the one before it, and its implied default."""

    def number(record: _R) -> _R:
        fields, slot = [], -1
        for field in record.fields:
            following = slot + width_of(schema, field.type)
            slot = following if field.slot is None else field.slot
            default = implied_default(schema, field.type)
            fields.append(replace(field, slot=slot, default=default))
        return replace(record, fields=tuple(fields))

    return schema.with_records(number)


def check_without_slots(schema: Schema, reading: Reading) -> None:
    """Refuse this wire's keys in a schema of another."""
    only = "belongs to `wire: flatbuffers`; remove it, or choose that wire"
    if schema.magic and schema.magic.is_optional:
        reading.report(schema.magic.at, "magic", f"'optional' {only}")
    for record in schema.records():
        for field in record.fields:
            if field.slot is not None or field.is_explicit:
                key = "explicit" if field.is_explicit else "slot"
                reading.report(
                    field.at, f"{record.name}.{field.name}", f"{key!r} {only}"
                )


def check_flatbuffers(schema: Schema, reading: Reading) -> None:
    _check_head(schema, reading)
    for declaration in schema.own_types():
        if isinstance(declaration, Union):
            _check_union(declaration, reading)
        elif isinstance(declaration, Enum) and declaration.absent:
            message = (
                "FlatBuffers has no 'absent' value; an optional has no slot instead"
            )
            reading.report(declaration.at, declaration.name, message)
    for record in schema.records():
        _check_slots(schema, record, reading)
        for field in record.fields:
            if fault := _type_fault(field.type) or _default_fault(schema, field):
                reading.report(field.at, f"{record.name}.{field.name}", fault)


def _check_head(schema: Schema, reading: Reading) -> None:
    root = schema.root
    found = schema.types.get(root.name) if isinstance(root, Named) else root
    if found and not isinstance(found, Record):
        message = f"the root of a FlatBuffer is a record; put {root} in a field of one"
        reading.report(schema.root_at, "root", message)
    if schema.magic and len(schema.magic.value) not in (0, _IDENTIFIER_SIZE):
        message = f"a file identifier has 4 bytes, not {len(schema.magic.value)}"
        reading.report(schema.magic.at, "magic", message)
    if schema.version:
        message = "a FlatBuffer has no place for it; make it a field of the root"
        reading.report(schema.version.at, "version", message)


def _check_union(union: Union, reading: Reading) -> None:
    if union.width.name != "u8":
        message = f"a FlatBuffers tag is a u8, not a {union.width}; write `union: u8`"
        reading.report(union.at, union.name, message)
    if union.slots:
        message = "'slots' belongs to the packed wire; here each variant is a table"
        reading.report(union.at, union.name, message)
    for variant in union.variants:
        if variant.tag == 0:
            message = "tag 0 means 'no variant' in FlatBuffers; number them from 1"
            reading.report(variant.at, variant.name, message)


def _check_slots(schema: Schema, record: Record, reading: Reading) -> None:
    holders: dict[int, Field] = {}
    for field in record.fields:
        for slot in slots_of(schema, field):
            if slot < 0:
                fault = (
                    "a union's tag takes the slot before it, so it cannot have slot 0"
                )
            elif slot > _MAX_SLOT:
                fault = f"slot {slot} is past the last one, {_MAX_SLOT}"
            elif (holder := holders.setdefault(slot, field)) is not field:
                fault = (
                    f"repeated slot {slot}: {holder.name} has it on line "
                    f"{holder.at.line}; choose one that is not in use (a union takes "
                    "its slot and the one before)"
                )
            else:
                continue
            reading.report(field.at, f"{record.name}.{field.name}", fault)
            break


def _type_fault(type_: Type) -> str | None:
    inner = type_.item if isinstance(type_, Optional) else type_
    item = inner.item if isinstance(inner, List) else inner
    if isinstance(item, Array):
        return f"FlatBuffers has no {item} outside structs; use list<{item.item}>"
    is_vector = isinstance(item, Primitive) and item.kind == "bytes"
    if isinstance(item, List | Optional) or (is_vector and item is not inner):
        return f"FlatBuffers cannot store {type_}; put the inner {item} in a record"
    return None


def _default_fault(schema: Schema, field: Field) -> str | None:
    has_value = field.default and field.default.value is not None
    if isinstance(field.type, Optional) and has_value:
        return "an absent optional reads as null, so it can have no other default"
    if field.is_explicit and not is_scalar(schema, field.type):
        return (
            "'explicit' is for numbers, bools and enums; leave out the default instead"
        )
    return None
