"""Integers and floats, and the encodings that store them."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, TypeAlias

Order: TypeAlias = Literal["little", "big"]


@dataclass(frozen=True, slots=True)
class Fixed:
    """The encoding of a number in so many bytes."""

    size: int
    order: Order = "little"

    @property
    def suffix(self) -> str:
        return "be" if self.order == "big" else ""


@dataclass(frozen=True, slots=True)
class Varint:
    """LEB128: seven bits to a byte, lowest first. A set top bit says more follow."""

    size: ClassVar[int] = 0  # no fixed one
    form: Literal["varu", "vari", "zigzag"]


@dataclass(frozen=True, slots=True)
class BitField:
    """Some bits of the number that a record's fields share."""

    size: ClassVar[int] = 0


@dataclass(frozen=True, slots=True)
class Integer:
    bits: int
    is_signed: bool
    encoding: Fixed | Varint | BitField

    @property
    def bounds(self) -> range:
        count = 1 << self.bits
        return range(-count // 2, count // 2) if self.is_signed else range(count)

    def pack(self, value: float) -> bytes:
        """The stored bytes, in their shortest form."""
        number, encoding = int(value), self.encoding
        if isinstance(encoding, Fixed):
            return number.to_bytes(encoding.size, encoding.order, signed=self.is_signed)
        assert isinstance(encoding, Varint)
        if encoding.form == "zigzag":
            number = 2 * number if number >= 0 else ~(2 * number)
        last = range(-64, 64) if encoding.form == "vari" else range(128)
        groups = []
        while number not in last:
            groups.append(number & 0x7F | 0x80)
            number >>= 7
        return bytes([*groups, number & 0x7F])

    def unpack(self, raw: bytes) -> int:
        encoding = self.encoding
        if isinstance(encoding, Fixed):
            return int.from_bytes(raw, encoding.order, signed=self.is_signed)
        assert isinstance(encoding, Varint)
        number = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(raw))
        if encoding.form == "zigzag":
            return ~(number >> 1) if number & 1 else number >> 1
        is_negative = encoding.form == "vari" and raw[-1] & 0x40
        return number - (1 << 7 * len(raw)) if is_negative else number

    def __str__(self) -> str:
        if isinstance(self.encoding, Varint):
            return f"{self.encoding.form}{self.bits}"
        suffix = self.encoding.suffix if isinstance(self.encoding, Fixed) else ""
        return f"{'i' if self.is_signed else 'u'}{self.bits}{suffix}"


@dataclass(frozen=True, slots=True)
class Float:
    bits: int
    encoding: Fixed
    is_bfloat: bool = False  # the upper half of an f32

    def pack(self, value: float) -> bytes:
        """Round to this precision. A value beyond its range is an OverflowError."""
        if not self.is_bfloat:
            raw = struct.pack(self._format(), value)
        elif value and math.isfinite(value):
            step = 2.0 ** (max(math.frexp(value)[1], -125) - 8)
            raw = struct.pack("<f", math.copysign(round(value / step) * step, value))
        else:
            raw = struct.pack("<f", value)
        raw = raw[-self.encoding.size :]
        return raw[::-1] if self.encoding.order == "big" else raw

    def unpack(self, raw: bytes) -> float:
        raw = raw[::-1] if self.encoding.order == "big" else raw
        value: float = struct.unpack(self._format(), b"\0\0" * self.is_bfloat + raw)[0]
        return value

    def _format(self) -> str:
        return "<f" if self.is_bfloat else {16: "<e", 32: "<f", 64: "<d"}[self.bits]

    def __str__(self) -> str:
        return f"{'b' * self.is_bfloat}f{self.bits}{self.encoding.suffix}"


Number: TypeAlias = Integer | Float

U8, U16, U32, U64, U128 = (Integer(8 * n, False, Fixed(n)) for n in (1, 2, 4, 8, 16))
I8, I16, I32, I64, I128 = (Integer(8 * n, True, Fixed(n)) for n in (1, 2, 4, 8, 16))
F16, F32, F64 = (Float(8 * n, Fixed(n)) for n in (2, 4, 8))
BF16 = replace(F16, is_bfloat=True)

# The numbers that every wire stores.
INTEGERS = {str(each): each for each in (U8, U16, U32, U64, I8, I16, I32, I64)}
NUMBERS: dict[str, Number] = {**INTEGERS, "f32": F32, "f64": F64}


def numbers_by_name(default: Order) -> dict[str, Number]:
    """Every spelling of a number, where `u16` and the like have the `default` order."""
    found: dict[str, Number] = {"u8": U8, "i8": I8}
    orders: dict[str, Order] = {"": default, "le": "little", "be": "big"}
    for suffix, order in orders.items():
        for each in (U16, U32, U64, U128, I16, I32, I64, I128, F16, BF16, F32, F64):
            encoding = Fixed(each.encoding.size, order)
            found[f"{each}{suffix}"] = replace(each, encoding=encoding)
    for varint in (Varint("varu"), Varint("vari"), Varint("zigzag")):
        for bits in (32, 64):
            found[f"{varint.form}{bits}"] = Integer(bits, varint.form != "varu", varint)
    return found
