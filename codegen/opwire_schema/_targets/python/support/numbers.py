"""The numbers that a wire stores: their ranges, and how each is packed."""

import math
import struct
from functools import lru_cache
from struct import Struct
from typing import Any, Literal, NamedTuple

from .checks import is_huge, wrong_type
from .cursor import Cursor


def bounds_of(bits: int, is_signed: bool) -> range:
    start = -(1 << bits - 1) if is_signed else 0
    return range(start, start + (1 << bits))


class Number:
    """A stored number. `layout` is a Struct or acts as one. Floats have no `bounds`."""

    __slots__ = ("bounds", "layout", "name", "size", "times", "type")

    def __init__(self, name: str, layout: Any, bounds: range | None = None) -> None:
        self.name, self.layout, self.bounds = name, layout, bounds
        self.size: int = layout.size  # 0 where `read` and `write` do the work
        self.type = int if bounds else float
        # The Struct for so many in a row, where `layout` is one.
        self.times = lru_cache(
            lambda count: Struct(f"{layout.format[0]}{count}{layout.format[1]}")
        )

    def read(self, r: Any, key: str) -> Any:
        return self.layout.unpack_from(r.take(self.size, key), 0)[0]

    def write(self, w: Any, value: Any) -> None:
        w.out += self.layout.pack(value)

    def check(self, at: Cursor, value: Any) -> Any:
        if self.bounds is not None:
            if type(value) is not int:
                raise wrong_type(at, f"an integer ({self.name})", value)
            if value in self.bounds:
                return value
            steps = f", in steps of {self.bounds.step}" * (self.bounds.step > 1)
            limits = f" ({self.bounds.start} to {self.bounds[-1]}{steps})"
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


class _Odd(NamedTuple):
    """Acts as the Struct of an integer of any size."""

    size: int
    order: Literal["little", "big"]
    is_signed: bool

    def pack(self, value: int) -> bytes:
        return value.to_bytes(self.size, self.order, signed=self.is_signed)

    def unpack_from(self, data: bytes, at: int) -> tuple[int]:
        raw = data[at : at + self.size]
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
        return struct.unpack("<f", b"\0\0" + bytes(raw)[:: self.step])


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


def ranged(name: str, bounds: range) -> Number:
    """An integer that is only checked, and that something else packs."""
    return Number(name, Struct(""), bounds)


def integer(
    name: str, size: int, is_signed: bool, order: Literal["little", "big"] = "little"
) -> Number:
    """An integer of a size that `struct` lacks."""
    return Number(name, _Odd(size, order, is_signed), bounds_of(8 * size, is_signed))


def _plain(name: str, code: str) -> Number:
    layout = Struct(code)
    return Number(name, layout, bounds_of(8 * layout.size, code.islower()))


U8 = _plain("u8", "<B")
U16 = _plain("u16", "<H")
U16BE = _plain("u16be", ">H")
U32 = _plain("u32", "<I")
U32BE = _plain("u32be", ">I")
U64 = _plain("u64", "<Q")
U64BE = _plain("u64be", ">Q")
U128 = integer("u128", 16, False)
I8 = _plain("i8", "<b")
I16 = _plain("i16", "<h")
I16BE = _plain("i16be", ">h")
I32 = _plain("i32", "<i")
I32BE = _plain("i32be", ">i")
I64 = _plain("i64", "<q")
I64BE = _plain("i64be", ">q")
I128 = integer("i128", 16, True)
F16 = Number("f16", _Narrow(Struct("<e"), "<H", 10))
F16BE = Number("f16be", _Narrow(Struct(">e"), ">H", 10))
BF16 = Number("bf16", _Narrow(_BFloat(1), "<H", 7))
BF16BE = Number("bf16be", _Narrow(_BFloat(-1), ">H", 7))
F32 = Number("f32", _Narrow(Struct("<f"), "<I", 23))
F32BE = Number("f32be", _Narrow(Struct(">f"), ">I", 23))
F64 = Number("f64", Struct("<d"))
F64BE = Number("f64be", Struct(">d"))
