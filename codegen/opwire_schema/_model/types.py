"""The types of fields. A type says what a value is, and its encoding how it is stored.

Two types that differ only in an encoding hold the same values in other bytes. `str`
spells a type so that it means the same without a schema's `endian` and `length`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from .expressions import Expression
from .numbers import F32 as F32
from .numbers import F64 as F64
from .numbers import I32 as I32
from .numbers import INTEGERS as INTEGERS
from .numbers import NUMBERS as NUMBERS
from .numbers import U8 as U8
from .numbers import U16 as U16
from .numbers import U32 as U32
from .numbers import Fixed as Fixed
from .numbers import Float as Float
from .numbers import Integer as Integer
from .numbers import Number as Number


@dataclass(frozen=True, slots=True)
class Rest:
    """A length: up to the end of the enclosing sized part, or of the file."""

    def __str__(self) -> str:
        return "rest"


@dataclass(frozen=True, slots=True)
class Terminator:
    """The length of a string or of bytes: up to this byte."""

    byte: int = 0

    def __str__(self) -> str:
        return f"until {self.byte:#04x}" if self.byte else "nul"


@dataclass(frozen=True, slots=True)
class Until:
    """A list's length: up to this variant of its items' union."""

    variant: str

    def __str__(self) -> str:
        return f"until {self.variant}"


@dataclass(frozen=True, slots=True)
class Exactly:
    """A length of so many bytes. A shorter string is filled up with zeros."""

    size: int

    def __str__(self) -> str:
        return str(self.size)


@dataclass(frozen=True, slots=True)
class Counted:
    """A length or a size that follows from earlier fields of the record."""

    expression: Expression


# An Integer is a prefix that holds the length.
Length: TypeAlias = Integer | Rest | Terminator | Until | Exactly | Counted


def _spelled(name: str, *arguments: object, length: Length = U32) -> str:
    if length != U32 and not isinstance(length, Counted):
        arguments += (length,)
    return f"{name}<{', '.join(map(str, arguments))}>" if arguments else name


@dataclass(frozen=True, slots=True)
class Bool:
    def __str__(self) -> str:
        return "bool"


@dataclass(frozen=True, slots=True)
class String:
    length: Length = U32  # in bytes

    def __str__(self) -> str:
        return _spelled("string", length=self.length)


@dataclass(frozen=True, slots=True)
class Bytes:
    length: Length = U32

    def __str__(self) -> str:
        return _spelled("bytes", length=self.length)


@dataclass(frozen=True, slots=True)
class List:
    item: Type
    length: Length = U32  # in items

    def __str__(self) -> str:
        return _spelled("list", self.item, length=self.length)


@dataclass(frozen=True, slots=True)
class Array:
    item: Type
    length: int

    def __str__(self) -> str:
        return f"array<{self.item}; {self.length}>"


@dataclass(frozen=True, slots=True)
class Map:
    key: Type  # an integer, a bool, a string, bytes or an enum
    item: Type
    length: Length = U32  # in pairs

    def __str__(self) -> str:
        return _spelled("map", self.key, self.item, length=self.length)


@dataclass(frozen=True, slots=True)
class Optional:
    item: Type
    # Each of these takes the place of its flag.
    is_rest: bool = False  # it is present where bytes remain
    condition: Expression | None = None  # it is present where this is true
    null_length: int | None = None  # this length of its item stands for none

    @property
    def has_flag(self) -> bool:
        return self == Optional(self.item)

    def __str__(self) -> str:
        how = Rest() if self.is_rest else self.null_length
        return _spelled("optional", self.item, *filter(None, [how]))


@dataclass(frozen=True, slots=True)
class Sized:
    """An encoding of `item`: a count of bytes, and the item, which fills them."""

    item: Type
    length: Integer | Counted = U32

    def __str__(self) -> str:
        if isinstance(self.length, Counted):
            return str(self.item)
        return _spelled("sized", self.item, length=self.length)


@dataclass(frozen=True, slots=True)
class Named:
    name: str

    def __str__(self) -> str:
        return self.name


Primitive: TypeAlias = Number | Bool | String | Bytes
Container: TypeAlias = List | Array | Map | Optional | Sized
Type: TypeAlias = Primitive | Container | Named

# No schema may declare these names. Declaring another built-in, like `f16`, hides it.
PRIMITIVES: dict[str, Primitive] = {
    **NUMBERS,
    "bool": Bool(),
    "string": String(),
    "bytes": Bytes(),
}


def innermost(type_: Type) -> Primitive | Named:
    """What is left of a type without its containers. Of a map, that is its values'."""
    while isinstance(type_, Container):
        type_ = type_.item
    return type_


def parts_of_type(type_: Type) -> Iterator[Type]:
    """A type, and every type that is written inside it."""
    yield type_
    if isinstance(type_, Map):
        yield type_.key
    if isinstance(type_, Container):
        yield from parts_of_type(type_.item)


def mandatory(type_: Type) -> Type:
    """The innermost type of which every value of `type_` holds at least one."""
    match type_:
        case Array(item, count) | List(item, Counted(int(count))) if count:
            return mandatory(item)
        case Sized(item):
            return mandatory(item)
    return type_


def unsized(type_: Type) -> Type:
    """The type without `sized`, which changes its bytes and not its values."""
    if not isinstance(type_, Container):
        return type_
    item = unsized(type_.item)
    if isinstance(type_, Sized):
        return item
    return type_ if item is type_.item else replace(type_, item=item)


def present(type_: Type) -> Type:
    """The type inside any optionals and sized parts."""
    while isinstance(type_, Optional | Sized):
        type_ = type_.item
    return type_


def is_f32(type_: Type) -> bool:
    return isinstance(type_, Float) and type_.bits == 32
