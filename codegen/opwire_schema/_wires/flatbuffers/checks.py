"""What FlatBuffers cannot store."""

from collections.abc import Iterator, Mapping

from ..._base.limits import STRUCT_NESTING, TABLE_BYTES
from ..._model.schema import Enum, Field, Record, Schema, Union, Variant
from ..._model.types import (
    U8,
    Array,
    Bool,
    Bytes,
    List,
    Named,
    Number,
    Optional,
    String,
    Type,
    innermost,
)
from ..interface import Finding
from ..layout import Shape
from .foreign import packed_features
from .lowering import MAGIC_SIZE, slots_of
from .structs import shape_of, struct_shapes

_MAX_SLOT = 8_000  # so that a table of f64s still fits the u16 offsets of its vtable


def check(schema: Schema) -> Iterator[Finding]:
    yield from _check_head(schema)
    if foreign := [*packed_features(schema)]:
        yield from foreign
        return  # the checks below assume that FlatBuffers can store every type
    shapes = struct_shapes(schema)
    yield from _check_nesting(schema, shapes)
    for declaration in schema.own_types():
        if isinstance(declaration, Union):
            yield from _check_union(schema, declaration)
        elif isinstance(declaration, Enum):
            yield from _check_enum(declaration)
    for record in schema.records():
        if isinstance(record, Variant) and record.holds:
            continue
        yield from _check_size(schema, shapes, record)
        yield from () if record.is_struct else _check_slots(schema, record)
        for field in record.fields:
            if record.is_struct:
                fault = _struct_fault(schema, field)
            else:
                fault = _type_fault(field.type) or _default_fault(schema, field)
            fault = fault or _nested_fault(schema, field)
            if fault := fault or _marking_fault(schema, record, field):
                yield field.at, f"{record.name}.{field.name}", fault


def check_fallback(union: Union) -> str | None:
    if any(v.name == union.fallback and (v.fields or v.holds) for v in union.variants):
        return "a fallback can have no fields: it would read another table's slots"
    return None


def _check_head(schema: Schema) -> Iterator[Finding]:
    root = schema.root
    found = schema.types.get(root.name) if isinstance(root, Named) else root
    if schema.struct_of(root):
        message = f"the root of a FlatBuffer is a table; put {root} in a field of one"
        yield schema.root_at, "root", message
    elif found and schema.has_root and not isinstance(found, Record):
        message = f"the root of a FlatBuffer is a record; put {root} in a field of one"
        yield schema.root_at, "root", message
    if schema.magic and len(schema.magic.value) not in (0, MAGIC_SIZE):
        message = f"a file identifier has 4 bytes, not {len(schema.magic.value)}"
        yield schema.magic.at, "magic", message
    if schema.version:
        message = "a FlatBuffer has no place for it; make it a field of the root"
        yield schema.version.at, "version", message


def _check_union(schema: Schema, union: Union) -> Iterator[Finding]:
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
        if not isinstance(
            schema.types.get(str(variant.holds), variant.holds),
            Record | String | Named | None,
        ):
            message = f"{variant.holds} is no table or struct; put it in a field of one"
            yield variant.at, variant.name, message


def _check_enum(enum: Enum) -> Iterator[Finding]:
    if enum.absent:
        message = "FlatBuffers has no 'absent' value; an optional has no slot instead"
        yield enum.at, enum.name, message


def _check_size(
    schema: Schema, shapes: Mapping[str, Shape], record: Record
) -> Iterator[Finding]:
    types = (
        f.type.item if isinstance(f.type, Optional) else f.type for f in record.fields
    )
    # Four bytes lead to the vtable, and a union takes up to four more for its tag.
    size = 4 + sum(shape_of(schema, shapes, type_).size for type_ in types)
    size += 4 * sum(
        isinstance(schema.types.get(str(innermost(f.type))), Union)
        for f in record.fields
    )
    if record.is_struct:
        size = shapes[record.name].size if record.name in shapes else 0
    if size > TABLE_BYTES:
        message = f"it takes over {TABLE_BYTES:,} bytes; move some of it to a vector"
        yield record.at, record.name, message
    if record.align != 1 and not record.is_struct:
        yield record.at, record.name, "only a struct has an alignment; remove it"
    if record.align.bit_count() != 1:
        yield record.at, record.name, f"alignment {record.align} is no power of two"
    if record.is_struct and not record.fields:
        yield record.at, record.name, "a struct needs a field; make it a table"


def _check_nesting(schema: Schema, shapes: Mapping[str, Shape]) -> Iterator[Finding]:
    depths: dict[str, int] = {}
    for name in shapes:
        struct = schema.struct_of(Named(name))
        assert struct
        inner = (depths.get(str(innermost(f.type)), 0) for f in struct.fields)
        depths[name] = 1 + max(inner, default=0)
        if depths[name] == STRUCT_NESTING + 1:
            yield struct.at, name, f"structs nest more than {STRUCT_NESTING} levels"


def _struct_fault(schema: Schema, field: Field) -> str | None:
    item = field.type.item if isinstance(field.type, Array) else field.type
    held = schema.types.get(item.name) if isinstance(item, Named) else item
    if (
        held
        and not isinstance(held, Number | Bool | Enum)
        and not schema.struct_of(item)
    ):
        kinds = "numbers, bools, enums, structs and arrays of those"
        return f"a struct holds only {kinds}, not {field.type}; make it a table"
    if isinstance(field.type, Array) and not field.type.length:
        return "an array needs at least one item"
    if field.slot is not None or field.default or field.is_explicit:
        return "a struct stores every field in order, so it has no slot or default"
    return None


def _nested_fault(schema: Schema, field: Field) -> str | None:
    if not field.nested:
        return None
    if field.type not in (Bytes(), Optional(Bytes())):
        return f"only bytes can hold a nested FlatBuffer, and this is {field.type}"
    root = schema.types.get(field.nested)
    if not isinstance(root, Record) or root.is_struct:
        return f"a nested FlatBuffer's root is a declared table; {field.nested} is not"
    return None


def _marking_fault(schema: Schema, record: Record, field: Field) -> str | None:
    """What is wrong with a field's `align` or `key`, if anything."""
    present = field.type.item if isinstance(field.type, Optional) else field.type
    if field.align != 1 and not isinstance(present, List | Bytes):
        return f"only a vector has an alignment of its own, and this is {field.type}"
    if field.align.bit_count() != 1:
        return f"alignment {field.align} is no power of two"
    if not field.is_key:
        return None
    if record.key and record.key is not field:
        return f"{record.key.name} is the key already; keep one"
    held = schema.types.get(str(field.type), field.type)
    if isinstance(held, Number | Bool | String | Enum | Array):
        return None
    if schema.struct_of(present):
        return None
    return f"a key is a scalar, a struct or a required string, not {field.type}"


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
