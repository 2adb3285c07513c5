"""Read the `const` of fields."""

from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from .._model.numbers import U8, BitField
from .._model.schema import Enum, Field, Record, Schema, number_of
from .._model.types import (
    Bool,
    Bytes,
    Exactly,
    Float,
    Integer,
    Sized,
    String,
    Terminator,
    Type,
)
from .fields import FieldReader
from .integers import number_or_text
from .reading import Reading
from .tree import Node, Pairs

_R = TypeVar("_R", bound=Record)


def as_number(schema: Schema, field: Field) -> Type:
    """The integer that stores a bool or an enum. Any other type stays as it is."""
    held = schema.named(field.type) or field.type
    if not isinstance(held, Bool | Enum):
        return field.type
    number = held.width if isinstance(held, Enum) else U8
    if field.bits and number.stored is number:
        return Integer(len(field.bits), number.is_signed, BitField())
    return number


def with_constants(schema: Schema, reading: Reading, reader: FieldReader) -> Schema:
    def read(record: _R) -> _R:
        fields = [*record.fields]
        for index, field in enumerate(fields):
            if node := reader.keys.get((record.name, field.name), {}).get("const"):
                owner = f"{record.name}.{field.name}"
                fields[index] = _with_constant(schema, reading, field, node, owner)
        return replace(record, fields=tuple(fields))

    return schema.with_records(read)


def _with_constant(
    schema: Schema, reading: Reading, field: Field, node: Node, owner: str
) -> Field:
    value: int | float | str | bytes | None = None
    match held := schema.named(field.type) or field.type:
        case Integer():
            value = number_or_text(reading, node, owner, "constant", held)
        case Float():
            value = reading.number(node, owner, "constant", held)
        case Bool():
            value = int(reading.flag(node, owner, "the constant"))
        case Enum():
            names = [member.name for member in held.members]
            value = number_of(held, reading.choice(node, owner, "value", names))
        case String(length) | Bytes(length) if isinstance(
            length, Integer | Exactly | Terminator
        ):
            value = _text_or_bytes(reading, held, node, owner)
        case Sized():
            reading.report(
                node.at, owner, "a constant is no sized part; remove its size"
            )
        case _:
            kinds = "a number, a bool, an enum, or a string or bytes with a length"
            reading.report(node.at, owner, f"`const` is for {kinds}, not {field.type}")
    if value is None:
        return replace(field, type=U8, constant=0)
    return replace(field, type=as_number(schema, field), constant=value)


def _text_or_bytes(
    reading: Reading, type_: String | Bytes, node: Node, owner: str
) -> str | bytes | None:
    """Read a constant. Bytes are hex, or ASCII text that cannot be taken for hex."""
    is_hex = isinstance(node, Pairs) and isinstance(type_, Bytes)
    given = reading.keys(node, owner, ["hex"]).get("hex") if is_hex else node
    if (text := reading.text(given, owner)) is None:
        return None
    candidates = []
    if isinstance(type_, Bytes):
        with suppress(ValueError):
            candidates.append(bytes.fromhex(text))
    if not is_hex and (text.isascii() or isinstance(type_, String)):
        with suppress(UnicodeError):
            candidates.append(text.encode())
    for raw in candidates:
        match type_:
            case Bytes(Exactly(size)) if len(raw) == size:
                return raw
            case Bytes(Integer() as prefix) if len(raw) in prefix.bounds:
                return raw
            case Bytes(Terminator(byte)) if byte not in raw:
                return raw
            case String(Exactly(size)) if len(raw) <= size:
                return text
            case String(Integer() as prefix) if len(raw) in prefix.bounds:
                return text
            case String(Terminator(byte)) if byte not in raw:
                return text
    reading.expected(node, owner, f"a constant that {type_} can hold")
    return None
