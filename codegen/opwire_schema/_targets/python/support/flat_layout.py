"""The terms in which a schema's FlatBuffers layout is written down."""

import enum
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias, TypeGuard

from . import numbers

REQUIRED: Any = ...  # in place of a default: an absent slot is an error


class Field(NamedTuple):
    slot: int  # a union has its tag in the slot before this one
    name: str
    type: str  # of its value, or of its items: a primitive's name, or a declared one
    is_list: bool = False
    default: Any = REQUIRED  # what an absent slot reads as; None for an optional
    attribute: str = ""  # its name in Python, where that differs


# These are told apart by `kind`, since each package has its own copy of the classes.


class Number(NamedTuple):
    number: numbers.Number
    kind: Literal["number", "bool"] = "number"


class Blob(NamedTuple):
    kind: Literal["string", "bytes"]


class Enum:
    kind: Literal["enum"] = "enum"

    def __init__(
        self, name: str, cls: type[enum.Enum], width: str, fallback: int | None = None
    ) -> None:
        self.name = name
        self.cls = cls
        self.number = _NUMBERS[width]
        self.members = {member._value_: member for member in cls}
        self.fallback = fallback


class Table:
    kind: Literal["table"] = "table"

    def __init__(self, name: str, cls: type, *fields: Field) -> None:
        self.name = name
        self.cls = cls
        self.fields = [f._replace(attribute=f.attribute or f.name) for f in fields]


class Union:
    kind: Literal["union"] = "union"

    def __init__(
        self, name: str, variants: Mapping[int, Table], fallback: int | None = None
    ) -> None:
        self.name = name
        self.variants = variants
        self.tags = {variant.cls: tag for tag, variant in variants.items()}
        self.fallback = fallback


Scalar: TypeAlias = Number | Enum
Type: TypeAlias = Scalar | Blob | Table | Union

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


class Format:
    """All the types of a schema by name, and how its files begin."""

    def __init__(
        self,
        *declared: Enum | Table | Union,
        root: str,
        identifier: bytes = b"",  # written at byte 4
        checks_identifier: bool = False,
        imported: Iterable[Any] = (),  # the formats whose types this one uses
    ) -> None:
        self.types = _PRIMITIVES | {each.name: each for each in declared}
        for other in imported:
            self.types |= other.types
        table = self.types[root]
        assert table.kind == "table"
        self.root = table
        self.identifier = identifier
        self.checks_identifier = checks_identifier
