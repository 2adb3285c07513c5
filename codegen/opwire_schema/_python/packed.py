"""Work out the text of the packed wire's reader and writer, for their templates."""

from dataclasses import dataclass
from typing import assert_never

from .._layout import Layout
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
    Slot,
    Type,
    Union,
)
from . import literals
from .classes import support_name
from .names import Names
from .packed_tables import describe_table
from .scope import OutsideScope

_MODULES = {"read": "_deserializer", "write": "_serializer"}


@dataclass(frozen=True, slots=True)
class Part:
    """A field or a slot, in the order of the wire."""

    key: str  # its name in the schema, as a literal
    attribute: str | None  # None for a slot that the variant does not use
    read: str
    write: str
    value: str  # what is written
    is_deep: bool = False


@dataclass(frozen=True, slots=True)
class RecordCodec:
    name: str
    key: str
    parts: list[Part]
    tag: int | None = None
    has_slots: bool = False

    @property
    def is_deep(self) -> bool:
        return any(part.is_deep for part in self.parts)


@dataclass(frozen=True, slots=True)
class UnionCodec:
    name: str
    key: str
    width: str
    variants: list[RecordCodec]
    fallback: int | None

    @property
    def is_deep(self) -> bool:
        return any(variant.is_deep for variant in self.variants)


@dataclass(frozen=True, slots=True)
class EnumCodec:
    name: str
    key: str
    width: str
    annotation: str
    members: list[tuple[int, str]]
    fallback: int | None
    absent: int | None


def describe_packed(schema: Schema, names: Names) -> dict[str, object]:
    codecs = _Codecs(schema, names)
    declarations = schema.own_types()
    return {
        "records": [codecs.record(d) for d in declarations if isinstance(d, Record)],
        "unions": [codecs.union(d) for d in declarations if isinstance(d, Union)],
        "enums": [codecs.enum(d) for d in declarations if isinstance(d, Enum)],
        "head": _head(schema),
        "read_root": codecs.function(schema.root, "read"),
        "write_root": codecs.function(schema.root, "write"),
        "table": describe_table(schema, names),
    }


def _head(schema: Schema) -> list[Part]:
    """What stands before the root. The keys are such that no field can have them."""
    parts = []
    if schema.magic:
        magic = repr(schema.magic.value)
        read, write = f"wire.magic({magic})", "Writer.raw"
        parts.append(Part('"(magic)"', None, read, write, magic))
    if version := schema.version:
        kind = _number_kind(version.width)
        read = f"wire.version({kind}, oldest={version.oldest}, newest={version.value})"
        write = f"wire.{version.width}"
        parts.append(Part('"(version)"', None, read, write, str(version.value)))
    return parts


def _number_kind(primitive: Primitive) -> str:
    return f"_fit.{primitive.name.upper()}"


class _Codecs:
    def __init__(self, schema: Schema, names: Names) -> None:
        self.schema = schema
        self.names = names
        self.scope = OutsideScope(schema, names)
        self.layout = Layout(schema)

    def function(self, type_: Type, verb: str) -> str:
        """An expression for the function that reads, or writes, a type."""
        match type_:
            case Primitive():
                return f"wire.{support_name(type_)}"
            case Named(name) if name in self.names.imported:
                module, python = self.names.imported[name]
                return f"{module}.{_MODULES[verb]}.{verb}_{python}"
            case Named(name):
                return f"{verb}_{self.names.classes[name]}"
            case Optional(item):
                inner = self.function(item, verb)
                if self.schema.absent_enum(item):
                    return inner
                kind = "outer_optional" if isinstance(item, Optional) else "optional"
                return f"wire.{kind}({inner})"
            case List(item) | Array(item):
                arguments = [self.function(item, verb)]
                if isinstance(type_, Array):
                    arguments.append(f"length={type_.length}")
                if self.layout.size(item) == 0:
                    arguments.append("empty=True")
                kind = "deep_items" if self.layout.is_deep(item) else "items"
                return f"wire.{kind}({', '.join(arguments)})"
            case _:
                assert_never(type_)

    def field(self, record: Record, field: Field) -> Part:
        attribute = self.names.fields(record)[field.name]
        return Part(
            key=literals.string(field.name),
            attribute=attribute,
            read=self.function(field.type, "read"),
            write=self.function(field.type, "write"),
            value=f"value.{attribute}",
            is_deep=self.layout.is_deep(field.type),
        )

    def unused(self, slot: Slot) -> Part:
        filler = literals.number(slot.unused, "_accept")
        return Part(
            key=literals.string(slot.name),
            attribute=None,
            read=f"wire.unused({_number_kind(slot.type)}, {filler})",
            write=self.function(slot.type, "write"),
            value=filler,
        )

    def record(
        self, record: Record, tag: int | None = None, slots: tuple[Slot, ...] = ()
    ) -> RecordCodec:
        fields = {field.name: self.field(record, field) for field in record.fields}
        parts = [fields.get(slot.name) or self.unused(slot) for slot in slots]
        return RecordCodec(
            name=self.names.classes[record.name],
            key=literals.string(record.name),
            parts=parts or list(fields.values()),
            tag=tag,
            has_slots=bool(slots),
        )

    def union(self, union: Union) -> UnionCodec:
        tags = {variant.name: variant.tag for variant in union.variants}
        return UnionCodec(
            name=self.names.classes[union.name],
            key=literals.string(union.name),
            width=_number_kind(union.width),
            variants=[self.record(v, v.tag, union.slots) for v in union.variants],
            fallback=tags.get(union.fallback or ""),
        )

    def enum(self, enum: Enum) -> EnumCodec:
        named = Named(enum.name)
        values = {member.name: member.value for member in enum.members}
        return EnumCodec(
            name=self.names.classes[enum.name],
            key=literals.string(enum.name),
            width=_number_kind(enum.width),
            annotation=self.scope.annotation(Optional(named) if enum.absent else named),
            members=[
                (
                    value,
                    "None" if name == enum.absent else self.scope.value(named, name),
                )
                for name, value in values.items()
            ],
            fallback=values.get(enum.fallback or ""),
            absent=values.get(enum.absent or ""),
        )
