"""The numbers that a wire stores: their ranges, and how each is packed."""

import math
import struct
from collections.abc import Sequence
from functools import lru_cache
from struct import Struct
from typing import Any, Literal, NamedTuple

from .checks import is_huge, wrong_type
from .cursor import Cursor


def has_nan(numbers: Any) -> bool:
    """Whether any may be a NaN, which one Struct for them all could change."""
    return math.isnan(sum(numbers))


def _bounds(bits: int, is_signed: bool) -> range:
    start = -(1 << bits - 1) if is_signed else 0
    return range(start, start + (1 << bits))


class Number:
    """`layout` is a Struct or acts as one. A float has no `bounds`."""

    __slots__ = ("bounds", "layout", "name", "size", "times", "type")

    def __init__(self, name: str, layout: Any, bounds: range | None = None) -> None:
        self.name, self.layout, self.bounds = name, layout, bounds
        self.size: int = layout.size  # 0 for a varint
        self.type = int if bounds else float
        # The Struct for so many in a row, where `layout` is one.
        self.times = lru_cache(
            lambda count: Struct(f"{layout.format[0]}{count}{layout.format[1]}")
        )

    def check(self, at: Cursor, value: Any) -> Any:
        if self.bounds is not None:
            if type(value) is not int:
                raise wrong_type(at, f"an integer ({self.name})", value)
            if value in self.bounds:
                return value
            limits = f" ({self.bounds.start} to {self.bounds.stop - 1})"
        else:
            if type(value) is not float and type(value) is not int:
                raise wrong_type(at, f"a number ({self.name})", value)
            try:
                self.layout.pack(float(value))
            except OverflowError:
                limits = ""
            else:
                return value
        shown = "the number" if is_huge(value) else value
        raise at.misfit(f"{shown} is out of range for {self.name}{limits}")


class Run:
    """Adjacent fields that are all numbers of one byte order, in one Struct."""

    __slots__ = ("fields", "layout", "size", "types")

    def __init__(self, *fields: tuple[str, Number]) -> None:
        formats = [number.layout.format for _, number in fields]
        self.fields = fields
        self.layout = Struct(formats[0][0] + "".join(each[1] for each in formats))
        self.size = self.layout.size
        self.types = [number.type for _, number in fields]


class _Wide(NamedTuple):
    """An integer of 128 bits."""

    order: Literal["little", "big"]
    is_signed: bool
    size: int = 16

    def pack(self, value: int) -> bytes:
        return value.to_bytes(self.size, self.order, signed=self.is_signed)

    def unpack(self, raw: bytes) -> tuple[int]:
        [raw] = struct.unpack("16s", raw)
        return (int.from_bytes(raw, self.order, signed=self.is_signed),)


class _BFloat(NamedTuple):
    """The upper half of an f32."""

    step: int  # 1 for little-endian, -1 for big

    def pack(self, value: float) -> bytes:
        if value and math.isfinite(value):  # round once, to the nearest even
            unit = 2.0 ** (max(math.frexp(value)[1], -125) - 8)
            value = math.copysign(round(value / unit) * unit, value)
        return struct.pack("<f", value)[2:][:: self.step]

    def unpack(self, raw: bytes) -> tuple[Any, ...]:
        return struct.unpack("<f", b"\0\0" + raw[:: self.step])


class _Narrow:
    """A float of 16 or 32 bits, whose NaNs keep their bits, as they do not in `struct`.

    A NaN's fraction becomes the highest bits of that of a Python float.
    """

    def __init__(self, plain: Any, word: str, fraction_bits: int) -> None:
        self.plain, self.word = plain, Struct(word)
        self.format, self.size = getattr(plain, "format", ""), self.word.size
        self.sign, self.spare = 8 * self.size - 1, 52 - fraction_bits
        self.fraction = (1 << fraction_bits) - 1

    def pack(self, value: float) -> Any:
        if value == value:
            return self.plain.pack(value)
        [wide] = struct.unpack("<Q", struct.pack("<d", value))
        quiet, exponent = self.fraction // 2 + 1, (1 << self.sign) - 1 - self.fraction
        fraction = wide >> self.spare & self.fraction or quiet
        return self.word.pack(wide >> 63 << self.sign | exponent | fraction)

    def unpack(self, raw: bytes) -> Any:
        [value] = found = self.plain.unpack(raw)
        if value == value:
            return found
        [bits] = self.word.unpack(raw)
        fraction = (bits & self.fraction) << self.spare
        wide = bits >> self.sign << 63 | 0x7FF << 52 | fraction
        return struct.unpack("<d", struct.pack("<Q", wide))

    def unpack_from(self, data: bytes, at: int) -> Any:
        return self.unpack(data[at : at + self.size])


class _Leb128:
    """Seven bits to a byte, lowest first. A set top bit says that more follow."""

    size = 0

    def __init__(self, form: str, bits: int) -> None:
        self.is_zigzag, self.is_signed = form == "zigzag", form == "vari"
        self.bounds = _bounds(bits, is_signed=form != "varu")
        self.last = _bounds(7, self.is_signed)  # what the last byte can hold
        self.longest = (bits + 6) // 7
        self.short: Sequence[int] = range(128)  # the value of each single byte
        if form != "varu":
            self.short = [self.unpack(bytes([byte]))[0] for byte in range(128)]

    def pack(self, value: int) -> bytes:
        if value not in self.bounds:
            raise OverflowError
        if self.is_zigzag:
            value = 2 * value if value >= 0 else ~(2 * value)
        raw = bytearray()
        while value not in self.last:
            raw.append(value & 0x7F | 0x80)
            value >>= 7
        raw.append(value & 0x7F)
        return bytes(raw)

    def unpack(self, raw: bytes) -> tuple[int]:
        value = -1 if self.is_signed and raw[-1] & 0x40 else 0
        for byte in reversed(raw):
            value = value << 7 | byte & 0x7F
        return (value >> 1 ^ -(value & 1) if self.is_zigzag else value,)


def bit_field(name: str) -> Number:
    """The range of a type such as u3 or i5. The record that holds it packs it."""
    return Number(name, Struct(""), _bounds(int(name[1:]), name[0] == "i"))


def _fixed(name: str, code: str) -> tuple[Number, Number]:
    bounds = None if name[0] == "f" else _bounds(int(name[1:]), name[0] == "i")
    little, big = (
        (Struct(f"<{code}"), Struct(f">{code}"))
        if code
        else (_Wide("little", name[0] == "i"), _Wide("big", name[0] == "i"))
    )
    return Number(name, little, bounds), Number(f"{name}be", big, bounds)


def _varints(form: str) -> list[Number]:
    layouts = {bits: _Leb128(form, bits) for bits in (32, 64)}
    return [
        Number(f"{form}{bits}", each, each.bounds) for bits, each in layouts.items()
    ]


U8, I8 = _fixed("u8", "B")[0], _fixed("i8", "b")[0]
U16, U16BE = _fixed("u16", "H")
U32, U32BE = _fixed("u32", "I")
U64, U64BE = _fixed("u64", "Q")
U128, U128BE = _fixed("u128", "")
I16, I16BE = _fixed("i16", "h")
I32, I32BE = _fixed("i32", "i")
I64, I64BE = _fixed("i64", "q")
I128, I128BE = _fixed("i128", "")
F16 = Number("f16", _Narrow(Struct("<e"), "<H", 10))
F16BE = Number("f16be", _Narrow(Struct(">e"), ">H", 10))
BF16 = Number("bf16", _Narrow(_BFloat(1), "<H", 7))
BF16BE = Number("bf16be", _Narrow(_BFloat(-1), ">H", 7))
F32 = Number("f32", _Narrow(Struct("<f"), "<I", 23))
F32BE = Number("f32be", _Narrow(Struct(">f"), ">I", 23))
F64, F64BE = _fixed("f64", "d")
VARU32, VARU64 = _varints("varu")
VARI32, VARI64 = _varints("vari")
ZIGZAG32, ZIGZAG64 = _varints("zigzag")
