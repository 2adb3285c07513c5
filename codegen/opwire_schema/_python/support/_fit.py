"""Check that a value fits its type, on its way to any wire or to the JSON form."""

from collections.abc import Sequence
from reprlib import repr as brief
from struct import Struct
from typing import Any, NamedTuple, TypeVar

from ._cursor import Cursor
from ._errors import EncodeError
from ._values import NestedNone

T = TypeVar("T")


def wrong_type(at: Cursor, wanted: str, value: object) -> EncodeError:
    found = "None" if value is None else type(value).__name__
    if isinstance(value, str | bytes | float | int) and not _is_huge(value):
        found += f" {brief(value)}"
    elif isinstance(value, type):
        found = f"the class {value.__name__}; make a value with {value.__name__}(...)"
    elif found == wanted:
        found += (
            f" of another package, {type(value).__module__.removesuffix('._types')}"
        )
    return at.misfit(f"expected {wanted}, found {found}")


def _is_huge(value: object) -> bool:
    return isinstance(value, int) and value.bit_length() > 256  # too long to print


class Number(NamedTuple):
    name: str
    layout: Struct
    bounds: range | None = None  # None for a float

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
        shown = "the number" if _is_huge(value) else value
        raise at.misfit(f"{shown} is out of range for {self.name}{limits}")


U8 = Number("u8", Struct("<B"), range(2**8))
U16 = Number("u16", Struct("<H"), range(2**16))
U32 = Number("u32", Struct("<I"), range(2**32))
U64 = Number("u64", Struct("<Q"), range(2**64))
I8 = Number("i8", Struct("<b"), range(-(2**7), 2**7))
I16 = Number("i16", Struct("<h"), range(-(2**15), 2**15))
I32 = Number("i32", Struct("<i"), range(-(2**31), 2**31))
I64 = Number("i64", Struct("<q"), range(-(2**63), 2**63))
F32 = Number("f32", Struct("<f"))
F64 = Number("f64", Struct("<d"))


def instance(at: Cursor, kind: type[T], value: object) -> T:
    if type(value) is not kind:
        raise wrong_type(at, kind.__name__, value)
    return value


def utf8(at: Cursor, value: object) -> bytes:
    try:
        return instance(at, str, value).encode()
    except UnicodeEncodeError as error:
        problem = (
            f"character {error.start} is a lone surrogate, which UTF-8 cannot hold"
        )
        raise at.misfit(problem) from None


def sequence(at: Cursor, value: object, length: int | None) -> Sequence[Any]:
    if not isinstance(value, tuple | list):
        raise wrong_type(at, "a list or tuple", value)
    items = tuple(value)  # so that the count holds, even if a list changes meanwhile
    if length is not None and len(items) != length:
        raise at.misfit(f"expected {length} items, found {len(items)}")
    return items


def unwrap(at: Cursor, value: NestedNone) -> NestedNone | None:
    """What a NestedNone is to the optional one level further in."""
    if type(value.depth) is not int or value.depth < 1:
        raise wrong_type(at, "a depth of 1 or more", value.depth)
    return NestedNone(value.depth - 1) if value.depth > 1 else None
