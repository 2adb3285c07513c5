"""The terms in which a schema's FlatBuffers layout is written down."""

import enum
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias, TypeGuard

from . import numbers

REQUIRED: Any = ...  # in place of a default: an absent slot is an error


class Field(NamedTuple):
    slot: int  # a union has its tag in the slot before; in a struct, the byte
    name: str
    type: str  # of its value, or of its items: a primitive's name, or a declared one
    is_list: bool = False
    default: Any = REQUIRED  # what an absent slot reads as; None for an optional
    attribute: str = ""  # its name in Python, where that differs
    length: int | None = None  # of an array, which only a struct has
    align: int = 1  # of a vector's first item
    is_key: bool = False


# These are told apart by `kind`, since each package has its own copy of the classes.


class Number(NamedTuple):
    number: numbers.Number
    kind: Literal["number", "bool"] = "number"


class Blob(NamedTuple):
    kind: Literal["string", "bytes"]


class Enum:
    kind: Literal["enum"] = "enum"

    def __init__(
        self,
        name: str,
        cls: type[enum.Enum],
        width: str,
        fallback: int | None = None,
        is_open: bool = False,
    ) -> None:
        self.name = name
        self.cls = cls
        self.number = _NUMBERS[width]
        self.members = {member._value_: member for member in cls}
        self.fallback = fallback
        self.is_open = is_open


class _Record:
    def __init__(self, name: str, cls: type, *fields: Field) -> None:
        self.name = name
        self.cls = cls
        self.fields = [f._replace(attribute=f.attribute or f.name) for f in fields]
        self.key = next((field for field in self.fields if field.is_key), None)


class Table(_Record):
    kind: Literal["table"] = "table"
    # The Format fills these in, since it knows which fields are unions.
    slots: frozenset[int]
    slot_count: int


class Struct(_Record):
    kind: Literal["struct"] = "struct"

    def __init__(
        self, name: str, cls: type, *fields: Field, size: int, align: int
    ) -> None:
        super().__init__(name, cls, *fields)
        self.size = size
        self.align = align


class Text(_Record):
    """A variant that is stored as a string, which is its one field."""

    kind: Literal["text"] = "text"


Variant: TypeAlias = Table | Struct | Text


class Union:
    kind: Literal["union"] = "union"

    def __init__(
        self,
        name: str,
        variants: Mapping[int, Variant],
        fallback: int | None = None,
        is_open: bool = False,
    ) -> None:
        self.name = name
        self.variants = variants
        self.tags = {variant.cls: tag for tag, variant in variants.items()}
        self.fallback = fallback
        self.is_open = is_open


Scalar: TypeAlias = Number | Enum
Type: TypeAlias = Scalar | Blob | Variant | Union

_NUMBERS = {n.name: n for n in vars(numbers).values() if isinstance(n, numbers.Number)}
_PRIMITIVES: dict[str, Type] = {
    **{name: Number(number) for name, number in _NUMBERS.items()},
    "bool": Number(numbers.U8, "bool"),
    "string": Blob("string"),
    "bytes": Blob("bytes"),
}


def is_scalar(type_: Type) -> TypeGuard[Scalar]:
    """Whether a value lies in its table or vector, and not behind a reference."""
    return type_.kind in ("number", "bool", "enum")


def shape_of(type_: Type) -> tuple[int, int]:
    """The size and alignment of what stands for a value in its table or vector."""
    if type_.kind == "struct":
        return type_.size, type_.align
    return (type_.number.size,) * 2 if is_scalar(type_) else (4, 4)


class Format:
    """All the types of a schema by name, and how its files begin."""

    def __init__(
        self,
        *declared: Enum | Table | Struct | Union,
        root: str | None,
        identifier: bytes = b"",  # written at byte 4
        checks_identifier: bool = False,
        imported: Iterable[Any] = (),  # the formats whose types this one uses
    ) -> None:
        self.types = _PRIMITIVES | {each.name: each for each in declared}
        for other in imported:
            self.types |= other.types
        table = self.types[root] if root else None
        assert table is None or table.kind == "table"
        self.root = table
        self.identifier = identifier
        self.checks_identifier = checks_identifier
        self.records: dict[type, Table | Struct] = {}
        self.alignment = 8  # the most that any part needs
        self._masks: dict[Struct, int] = {}
        for each in self.types.values():
            for record in each.variants.values() if each.kind == "union" else [each]:
                if record.kind == "table" or record.kind == "struct":
                    self._add(record)

    def _add(self, record: Table | Struct) -> None:
        self.records[record.cls] = record
        if record.kind == "struct":
            self.alignment = max(self.alignment, record.align)
            return
        slots = set()
        for field in record.fields:
            slots |= {field.slot, field.slot - (self.types[field.type].kind == "union")}
            self.alignment = max(self.alignment, field.align)
        record.slots, record.slot_count = frozenset(slots), max(slots, default=-1) + 1

    def padding(self, struct: Struct, data: bytes | memoryview, start: int = 0) -> int:
        """A struct's bytes as a little-endian number, with zeros for its fields."""
        if struct not in self._masks:
            mask = bytearray(b"\xff" * struct.size)
            for field in struct.fields:
                size = shape_of(self.types[field.type])[0] * (field.length or 1)
                mask[field.slot : field.slot + size] = bytes(size)
            self._masks[struct] = int.from_bytes(mask, "little")
        stored = int.from_bytes(data[start : start + struct.size], "little")
        return stored & self._masks[struct]

    def sort_key(self, record: Table | Struct, value: object) -> Any:
        """What a vector of such records is ordered by. A NaN comes last."""
        assert record.key
        return self._rank(
            self.types[record.key.type], getattr(value, record.key.attribute)
        )

    def _rank(self, type_: Type, value: Any) -> Any:
        if value is None:  # an absent struct, which comes first
            return []
        if type(value) is tuple or type(value) is list:
            return [self._rank(type_, each) for each in value]
        if type_.kind == "struct":
            return [
                self._rank(self.types[field.type], getattr(value, field.attribute))
                for field in type_.fields
            ]
        value = value._value_ if type_.kind == "enum" else value
        return (0, value) if value == value else (1,)


NO_ROOT = (
    "the schema has no root type; give it a `root_type`, or name one with --root-type"
)
