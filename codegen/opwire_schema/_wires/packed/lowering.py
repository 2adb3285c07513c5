"""Lower a schema to the packed wire's layout."""

from collections.abc import Iterator
from dataclasses import replace

from ..._model.nesting import inner_types_first
from ..._model.schema import (
    Declaration,
    Enum,
    Field,
    Record,
    Schema,
    Slot,
    Union,
    records_of,
)
from ..._model.types import (
    Array,
    Bool,
    Float,
    Integer,
    List,
    Named,
    Optional,
    Type,
    mandatory,
)
from ..layout import Items, Layout, Maybe, Part, Sentinel, Stored, Unused

HAS_ONE_ENCODING = True


def complete(schema: Schema) -> Schema:
    return schema


def implied_default(schema: Schema, type_: Type) -> None:
    """Every file holds every field."""


def describe(schema: Schema) -> Iterator[str]:
    yield (
        "Everything is little-endian, in the order given here, with no padding. A "
        "string, bytes or a list starts with its u32 length, an optional with a u8 "
        "flag, a union with its tag, and an array with nothing. Nothing may follow the "
        "root value."
    )
    parts = [f"the bytes `{schema.magic.value.hex(' ')}`"] if schema.magic else []
    if version := schema.version:
        parts.append(f"its version as a {version.width} (now {version.value})")
    yield f"A file holds {', then '.join([*parts, f'one `{schema.root}`'])}."


def lower(schema: Schema) -> Layout:
    lowering = _Lowering(schema)
    parts = {
        record.name: tuple(lowering.parts(owner, record))
        for owner in schema.types.values()
        for record in records_of(owner)
    }
    after_magic = len(schema.magic.value) if schema.magic else 0
    return Layout(schema, lowering.stored(schema.root), parts, 0, after_magic)


def _field_for(slot: Slot) -> Field:
    field = Field(name=slot.name, at=slot.at, type=slot.type)
    return replace(field, was=slot.was, remembered=slot.remembered)


class _Lowering:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._sizes: dict[str, int | None] = {}
        for name in inner_types_first(schema, held=mandatory):
            self._sizes[name] = self._declared_size(schema.types[name])

    def stored(self, type_: Type, depth: int = 0) -> Stored:
        match type_:
            case Optional(item) if enum := self._schema.absent_enum(item):
                return Sentinel(enum.name, depth)
            case Optional(item):
                return Maybe(self.stored(item, depth + 1), depth)
            case List(item, count) | Array(item, count):
                return Items(self.stored(item), count, self._size(item) == 0)
        return type_

    def parts(self, owner: Declaration, record: Record) -> Iterator[Part]:
        fields = {f.name: (f, self.stored(f.type)) for f in record.fields}
        if isinstance(owner, Union) and owner.slots:
            fields = {
                slot.name: fields.get(slot.name)
                or (
                    _field_for(slot),
                    Unused(slot.type, slot.unused),
                )
                for slot in owner.slots
            }
        unit = "byte" if owner is record else "payload byte"
        count, anchor = 0, None  # bytes since the last field whose size varies
        for field, stored in fields.values():
            size = self._size(field.type)
            place = f"byte {count} after {anchor}" if anchor else f"{unit} {count}"
            yield Part(field, stored, place, None if anchor else count, size)
            count, anchor = (0, field.name) if size is None else (count + size, anchor)

    def _size(self, type_: Type) -> int | None:
        """In bytes, where every value takes the same number."""
        match type_:
            case Integer() | Float():
                return type_.encoding.size
            case Bool():
                return 1
            case Array(item, length):
                each = self._size(item) if length else 0
                return None if each is None else each * length
            case Optional(item) if self._schema.absent_enum(item):
                return self._size(item)
            case Named(name):
                return self._sizes.get(name)
        return None

    def _declared_size(self, declaration: Declaration) -> int | None:
        held: list[Type]
        if isinstance(declaration, Record):
            held = [field.type for field in declaration.fields]
        elif isinstance(declaration, Enum):
            held = [declaration.width]
        elif declaration.slots:
            held = [declaration.width, *(slot.type for slot in declaration.slots)]
        else:
            return None
        sizes = [*map(self._size, held)]
        return None if None in sizes else sum(filter(None, sizes))
