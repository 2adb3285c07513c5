"""The types of fields. A type says what a value is, and its encoding how it is stored.

Two types that differ only in an encoding hold the same values in other bytes.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass(frozen=True, slots=True)
class Fixed:
    """The encoding of a number in so many bytes."""

    size: int
    order: Literal["little", "big"] = "little"

    @property
    def suffix(self) -> str:
        return "be" if self.order == "big" else ""

    @property
    def struct_prefix(self) -> str:
        return ">" if self.order == "big" else "<"


@dataclass(frozen=True, slots=True)
class Integer:
    bits: int
    is_signed: bool
    encoding: Fixed

    @property
    def bounds(self) -> range:
        count = 1 << self.bits
        return range(-count // 2, count // 2) if self.is_signed else range(count)

    def pack(self, value: float) -> bytes:
        size, order = self.encoding.size, self.encoding.order
        return int(value).to_bytes(size, order, signed=self.is_signed)

    def unpack(self, raw: bytes) -> int:
        return int.from_bytes(raw, self.encoding.order, signed=self.is_signed)

    def __str__(self) -> str:
        return f"{'i' if self.is_signed else 'u'}{self.bits}{self.encoding.suffix}"


@dataclass(frozen=True, slots=True)
class Float:
    bits: int
    encoding: Fixed

    def pack(self, value: float) -> bytes:
        """Round to this precision. A value beyond its range is an OverflowError."""
        return struct.pack(self._format(), value)

    def unpack(self, raw: bytes) -> float:
        value: float = struct.unpack(self._format(), raw)[0]
        return value

    def _format(self) -> str:
        return self.encoding.struct_prefix + {32: "f", 64: "d"}[self.bits]

    def __str__(self) -> str:
        return f"f{self.bits}{self.encoding.suffix}"


U8, U16, U32, U64 = (Integer(8 * n, False, Fixed(n)) for n in (1, 2, 4, 8))
I8, I16, I32, I64 = (Integer(8 * n, True, Fixed(n)) for n in (1, 2, 4, 8))
F32, F64 = (Float(8 * n, Fixed(n)) for n in (4, 8))


@dataclass(frozen=True, slots=True)
class Bool:
    def __str__(self) -> str:
        return "bool"


@dataclass(frozen=True, slots=True)
class String:
    prefix: Integer = U32  # holds its length in bytes

    def __str__(self) -> str:
        return "string" if self.prefix == U32 else f"string<{self.prefix}>"


@dataclass(frozen=True, slots=True)
class Bytes:
    prefix: Integer = U32

    def __str__(self) -> str:
        return "bytes" if self.prefix == U32 else f"bytes<{self.prefix}>"


@dataclass(frozen=True, slots=True)
class List:
    item: Type
    prefix: Integer = U32  # holds its count of items

    def __str__(self) -> str:
        return f"list<{self.item}{'' if self.prefix == U32 else f', {self.prefix}'}>"


@dataclass(frozen=True, slots=True)
class Array:
    item: Type
    length: int

    def __str__(self) -> str:
        return f"array<{self.item}; {self.length}>"


@dataclass(frozen=True, slots=True)
class Optional:
    item: Type

    def __str__(self) -> str:
        return f"optional<{self.item}>"


@dataclass(frozen=True, slots=True)
class Named:
    name: str

    def __str__(self) -> str:
        return self.name


Number: TypeAlias = Integer | Float
Primitive: TypeAlias = Number | Bool | String | Bytes
Type: TypeAlias = Primitive | List | Array | Optional | Named

INTEGERS = {str(each): each for each in (U8, U16, U32, U64, I8, I16, I32, I64)}
NUMBERS: dict[str, Number] = {**INTEGERS, "f32": F32, "f64": F64}
PRIMITIVES: dict[str, Primitive] = {
    **NUMBERS,
    "bool": Bool(),
    "string": String(),
    "bytes": Bytes(),
}


def innermost(type_: Type) -> Primitive | Named:
    """What is left of a type without its lists, arrays and optionals."""
    while isinstance(type_, List | Array | Optional):
        type_ = type_.item
    return type_


def mandatory(type_: Type) -> Type:
    """The innermost type of which every value of `type_` holds at least one."""
    while isinstance(type_, Array) and type_.length:
        type_ = type_.item
    return type_


def is_f32(type_: Type) -> bool:
    return isinstance(type_, Float) and type_.bits == 32
