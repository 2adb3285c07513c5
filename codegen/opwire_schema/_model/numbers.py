"""Integers and floats, and the encodings that store them."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, TypeAlias, assert_never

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
    """An encoding in as few bytes as the number needs.

    `varu`, `vari` and `zigzag` are LEB128: seven bits to a byte, lowest first, and a
    set top bit where more follow. `vlq` has the highest bits first. In `prefix`, the
    first byte's trailing zeros count the bytes that follow, and all is little-endian.
    """

    size: ClassVar[int] = 0  # no fixed one
    form: Literal["varu", "vari", "zigzag", "vlq", "prefix"]
    stop: int = 0  # the top bit of the last byte; the other bytes have the opposite


@dataclass(frozen=True, slots=True)
class Escaped:
    """An encoding as `first`, or as one of its greatest numbers and then a wider type.

    All these types are unsigned and of fixed width.
    """

    size: ClassVar[int] = 0
    first: Integer
    escapes: tuple[tuple[int, Integer], ...]  # the narrowest type first

    @property
    def least(self) -> int:
        return min(number for number, _ in self.escapes)


@dataclass(frozen=True, slots=True)
class Mapped:
    """An encoding that stores `value / unit + plus`, if need be in zigzag order."""

    stored: Integer  # which is not itself Mapped
    unit: int = 1
    plus: int = 0
    is_zigzag: bool = False

    @property
    def size(self) -> int:
        return self.stored.encoding.size

    def to_stored(self, value: int) -> int:
        number = value // self.unit + self.plus
        return _zigzag(number) if self.is_zigzag else number

    def to_value(self, number: int) -> int:
        return (
            (_unzigzag(number) if self.is_zigzag else number) - self.plus
        ) * self.unit

    def reach(self) -> range:
        """Every value that a stored number stands for."""
        low, high = self.stored.bounds.start, self.stored.bounds.stop
        if self.is_zigzag:
            low, high = -high // 2, high // 2
        unit = self.unit
        return range((low - self.plus) * unit, (high - 1 - self.plus) * unit + 1, unit)


@dataclass(frozen=True, slots=True)
class BitField:
    """An encoding as some bits of the word that a record's fields share."""

    size: ClassVar[int] = 0
    shift: int = 0  # of its lowest bit


@dataclass(frozen=True, slots=True)
class Integer:
    """An integer value of so many `bits`. Its encoding may hold fewer."""

    bits: int
    is_signed: bool
    encoding: Fixed | Varint | Escaped | Mapped | BitField

    @property
    def bounds(self) -> range:
        """The values that can be stored. With a `unit`, this range has a step."""
        count = 1 << self.bits
        low, high = (-count // 2, count // 2) if self.is_signed else (0, count)
        if not isinstance(self.encoding, Mapped):
            return range(low, high)
        reach, unit = self.encoding.reach(), self.encoding.unit
        return range(
            max(reach.start, -(-low // unit) * unit), min(reach.stop, high), unit
        )

    @property
    def stored(self) -> Integer:
        """The integer in the file, before any `unit`, `plus` or `zigzag`."""
        return self.encoding.stored if isinstance(self.encoding, Mapped) else self

    def pack(self, value: float) -> bytes:
        """The stored bytes, in their shortest form."""
        number = int(value)
        match self.encoding:
            case Fixed(size, order):
                return number.to_bytes(size, order, signed=self.is_signed)
            case Mapped(stored) as mapped:
                return stored.pack(mapped.to_stored(number))
            case Escaped(first, escapes) as escaped:
                if number < escaped.least:
                    return first.pack(number)
                escape, wider = next(e for e in escapes if number in e[1].bounds)
                return first.pack(escape) + wider.pack(number)
            case Varint("prefix"):
                if (size := -(-number.bit_length() // 7) or 1) > 8:
                    return b"\0" + number.to_bytes(8, "little")
                return ((2 * number + 1) << size - 1).to_bytes(size, "little")
            case Varint(form, stop):
                number = _zigzag(number) if form == "zigzag" else number
                last, groups = range(-64, 64) if form == "vari" else range(128), []
                while number not in last:
                    groups.append(number & 0x7F)
                    number >>= 7
                *more, end = [*groups, number & 0x7F][:: -1 if form == "vlq" else 1]
                return bytes([*(g | (not stop) << 7 for g in more), end | stop << 7])
            case BitField():  # as if it were alone in the widest word
                return self.in_word(number).to_bytes(16, "little")
            case _:
                assert_never(self.encoding)

    def unpack(self, raw: bytes) -> int:
        match self.encoding:
            case Fixed(_, order):
                return int.from_bytes(raw, order, signed=self.is_signed)
            case Mapped(stored) as mapped:
                return mapped.to_value(stored.unpack(raw))
            case Escaped(first, escapes):
                size = first.encoding.size
                wider = dict(escapes).get(number := first.unpack(raw[:size]))
                return wider.unpack(raw[size:]) if wider else number
            case Varint("prefix"):
                return int.from_bytes(raw, "little") >> min(len(raw), 8)
            case Varint(form):
                groups = enumerate(raw[::-1] if form == "vlq" else raw)
                number = sum((byte & 0x7F) << 7 * place for place, byte in groups)
                if form == "vari" and raw[-1] & 0x40:
                    return number - (1 << 7 * len(raw))
                return _unzigzag(number) if form == "zigzag" else number
            case BitField():
                return self.from_word(int.from_bytes(raw, "little"))
            case _:
                assert_never(self.encoding)

    def in_word(self, value: int) -> int:
        """The word that has this bit field's value, and no other bits."""
        if isinstance(self.encoding, Mapped):
            return self.stored.in_word(self.encoding.to_stored(value))
        assert isinstance(self.encoding, BitField)
        return value % (1 << self.bits) << self.encoding.shift

    def from_word(self, word: int) -> int:
        if isinstance(self.encoding, Mapped):
            return self.encoding.to_value(self.stored.from_word(word))
        assert isinstance(self.encoding, BitField)
        value = (word >> self.encoding.shift) % (1 << self.bits)
        return value if value in self.bounds else value - (1 << self.bits)

    def size_in(self, data: bytes) -> int:
        """How many bytes the number at the start of `data` takes, present or not."""
        match self.stored.encoding:
            case Escaped(first, escapes):
                size = first.encoding.size
                wider = dict(escapes).get(first.unpack(data[:size]))
                return size + (wider.encoding.size if wider else 0)
            case Varint("prefix") if data:
                return (data[0] & -data[0]).bit_length() or 9
            case Varint(_, stop):
                ends = (at for at, byte in enumerate(data) if byte >> 7 == stop)
                return next(ends, len(data)) + 1
        return self.encoding.size

    def __str__(self) -> str:
        base, options = self._spelling()
        return f"int<{', '.join([base, *options])}>" if options else base

    def _spelling(self) -> tuple[str, list[str]]:
        name = f"{'i' if self.is_signed else 'u'}{self.bits}"
        match self.encoding:
            case Fixed() as fixed:
                return name + fixed.suffix, []
            case BitField():
                return name, []
            case Varint(form, stop):
                return f"{form}{self.bits}", ["stop 1"] * stop
            case Escaped(first, escapes):
                return str(first), [f"{number} {wider}" for number, wider in escapes]
            case Mapped(stored, unit, plus, is_zigzag):
                base, options = stored._spelling()
                options += [f"unit {unit}"] * (unit != 1) + [f"plus {plus}"] * bool(
                    plus
                )
                return base, options + ["zigzag"] * is_zigzag
            case _:
                assert_never(self.encoding)


def _zigzag(number: int) -> int:
    return 2 * number if number >= 0 else ~(2 * number)


def _unzigzag(number: int) -> int:
    return ~(number >> 1) if number & 1 else number >> 1


def mapped(
    stored: Integer, unit: int = 1, plus: int = 0, zigzag: bool = False
) -> Integer:
    """The integer that is stored so, as the narrowest type that holds its values.

    That type has at most 64 bits, and a stored number beyond it is an error.
    """
    if (
        zigzag
        and isinstance(varint := stored.encoding, Varint)
        and varint.form == "varu"
    ):
        stored = Integer(stored.bits, True, replace(varint, form="zigzag"))
        zigzag = False
    if (unit, plus, zigzag) == (1, 0, False):
        return stored
    encoding = Mapped(stored, unit, plus, zigzag)
    reach = encoding.reach()
    is_signed = reach.start < 0
    needed = max(~reach.start, reach.stop - 1, 0).bit_length() + is_signed
    bits = next((bits for bits in (8, 16, 32) if needed <= bits), 64)
    return Integer(bits, is_signed, encoding)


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
    for varint in (Varint("varu"), Varint("vari"), Varint("zigzag"), Varint("vlq")):
        is_signed = varint.form in ("vari", "zigzag")
        for bits in (32, 64):
            found[f"{varint.form}{bits}"] = Integer(bits, is_signed, varint)
    found["prefix64"] = Integer(64, False, Varint("prefix"))
    return found
