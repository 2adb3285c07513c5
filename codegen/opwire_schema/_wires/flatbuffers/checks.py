"""What FlatBuffers cannot store."""

from collections.abc import Iterator

from ..._model.schema import Enum, Field, Record, Schema, Union
from ..._model.types import U8, Array, Bool, Bytes, List, Named, Number, Optional, Type
from ..interface import Finding
from .foreign import packed_features
from .lowering import MAGIC_SIZE, slots_of

_MAX_SLOT = 8_000  # so that a table of f64s still fits the u16 offsets of its vtable


def check(schema: Schema) -> Iterator[Finding]:
    yield from _check_head(schema)
    yield from packed_features(schema)
    for declaration in schema.own_types():
        if isinstance(declaration, Union):
            yield from _check_union(declaration)
        elif isinstance(declaration, Enum) and declaration.absent:
            message = (
                "FlatBuffers has no 'absent' value; an optional has no slot instead"
            )
            yield declaration.at, declaration.name, message
    for record in schema.records():
        yield from _check_slots(schema, record)
        for field in record.fields:
            if fault := _type_fault(field.type) or _default_fault(schema, field):
                yield field.at, f"{record.name}.{field.name}", fault


def check_fallback(union: Union) -> str | None:
    if any(v.name == union.fallback and v.fields for v in union.variants):
        return "a fallback can have no fields: it would read another table's slots"
    return None


def _check_head(schema: Schema) -> Iterator[Finding]:
    root = schema.root
    found = schema.types.get(root.name) if isinstance(root, Named) else root
    if found and not isinstance(found, Record):
        message = f"the root of a FlatBuffer is a record; put {root} in a field of one"
        yield schema.root_at, "root", message
    if schema.magic and len(schema.magic.value) not in (0, MAGIC_SIZE):
        message = f"a file identifier has 4 bytes, not {len(schema.magic.value)}"
        yield schema.magic.at, "magic", message
    if schema.version:
        message = "a FlatBuffer has no place for it; make it a field of the root"
        yield schema.version.at, "version", message


def _check_union(union: Union) -> Iterator[Finding]:
    if union.width != U8:
        message = f"a FlatBuffers tag is a u8, not a {union.width}; write `union: u8`"
        yield union.at, union.name, message
    if union.slots:
        message = "'slots' belongs to the packed wire; here each variant is a table"
        yield union.at, union.name, message
    for variant in union.variants:
        if variant.tag == 0:
            message = "tag 0 means 'no variant' in FlatBuffers; number them from 1"
            yield variant.at, variant.name, message


def _check_slots(schema: Schema, record: Record) -> Iterator[Finding]:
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
            yield field.at, f"{record.name}.{field.name}", fault
            break


def _type_fault(type_: Type) -> str | None:
    inner = type_.item if isinstance(type_, Optional) else type_
    item = inner.item if isinstance(inner, List) else inner
    if isinstance(item, Array):
        return f"FlatBuffers has no {item} outside structs; use list<{item.item}>"
    is_vector = isinstance(item, Bytes)
    if isinstance(item, List | Optional) or (is_vector and item is not inner):
        return f"FlatBuffers cannot store {type_}; put the inner {item} in a record"
    return None


def _default_fault(schema: Schema, field: Field) -> str | None:
    has_value = field.default and field.default.value is not None
    if isinstance(field.type, Optional) and has_value:
        return "an absent optional reads as null, so it can have no other default"
    held = schema.types.get(str(field.type), field.type)
    if field.is_explicit and not isinstance(held, Number | Bool | Enum):
        return (
            "'explicit' is for numbers, bools and enums; leave out the default instead"
        )
    return None
