"""The numbers that a wire stores: their ranges, and how `struct` packs them."""

from functools import lru_cache
from struct import Struct
from typing import Any

from .checks import is_huge, wrong_type
from .cursor import Cursor


class Number:
    __slots__ = ("bounds", "layout", "name", "size", "times", "type")

    def __init__(self, name: str, format: str) -> None:
        self.name = name
        self.layout = Struct(format)
        self.size = self.layout.size
        # The Struct for so many in a row.
        self.times = lru_cache(lambda count: Struct(f"{format[0]}{count}{format[1]}"))
        self.type = float if format[1] in "fd" else int
        count = 1 << 8 * self.size
        start = -count // 2 if format[1].islower() else 0
        self.bounds = range(start, start + count) if self.type is int else None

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


def _in_both_orders(name: str, code: str) -> tuple[Number, Number]:
    return Number(name, f"<{code}"), Number(f"{name}be", f">{code}")


U8, I8 = Number("u8", "<B"), Number("i8", "<b")
U16, U16BE = _in_both_orders("u16", "H")
U32, U32BE = _in_both_orders("u32", "I")
U64, U64BE = _in_both_orders("u64", "Q")
I16, I16BE = _in_both_orders("i16", "h")
I32, I32BE = _in_both_orders("i32", "i")
I64, I64BE = _in_both_orders("i64", "q")
F32, F32BE = _in_both_orders("f32", "f")
F64, F64BE = _in_both_orders("f64", "d")
