"""Read the parts of the packed wire: little-endian, in order, with no padding."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

from . import _fit as fit
from ._cursor import MAX_DEPTH, Cursor, Key, Steps
from ._errors import DecodeError
from ._shortcuts import Buffer
from ._values import NestedNone

T = TypeVar("T")
Read: TypeAlias = Callable[["Reader"], T]


class Reader(Cursor):
    __slots__ = ("at", "data", "lenient")

    def __init__(self, data: Buffer, lenient: bool) -> None:
        if isinstance(data, str):
            raise TypeError("expected bytes, found str; for hex, call hex_decode first")
        super().__init__()
        self.data = data if type(data) is bytes else memoryview(data).tobytes()
        self.at = 0
        self.lenient = lenient

    def whole(self, read: Read[Any]) -> Any:
        """Read the root value, which must use up the data."""
        value = self.run(read, limit=MAX_DEPTH)
        if extra := len(self.data) - self.at:
            problem = f"the value ends here, with {_bytes(extra)} left over"
            raise DecodeError(problem, "trailing_bytes", self.at)
        return value

    def field(self, key: Key, read: Read[T]) -> T:
        self.path.append(key)
        value = read(self)
        self.path.pop()
        return value

    def number(self, kind: fit.Number) -> Any:
        layout, at = kind.layout, self.at
        if at + layout.size > len(self.data):
            raise self.truncated(f"needs {_bytes(layout.size)}", at)
        self.at = at + layout.size
        return layout.unpack_from(self.data, at)[0]

    def flag(self, noun: str = "flag") -> bool:
        byte: int = self.number(fit.U8)
        if byte > 1 and not self.lenient:
            problem = (
                f"{noun} byte {byte} is neither 0 nor 1; lenient=True reads it as 1"
            )
            raise self.fault(problem, f"invalid_{noun}", self.at - 1)
        return byte != 0

    def length(self, noun: str) -> int:
        """Read a count of things that take a byte or more each."""
        count: int = self.number(fit.U32)
        if count > len(self.data) - self.at:
            problem = f"a length of {count:,} {noun} needs at least {_bytes(count)}"
            raise self.truncated(problem, self.at - 4)
        return count

    def raw(self, size: int) -> bytes:
        """Take bytes that are known to be there."""
        self.at += size
        return self.data[self.at - size : self.at]

    def chunk(self) -> bytes:
        return self.raw(self.length("bytes"))

    def count(self, length: int | None, empty: bool) -> int:
        """How many items a list has, or an array of `length`."""
        start = self.at
        if length is None:
            length = self.number(fit.U32) if empty else self.length("items")
        if empty and (problem := self.spend_empty_items(length)):
            raise self.fault(problem, "too_many_items", start)
        return length

    def member(
        self,
        kind: fit.Number,
        enum: str,
        members: Mapping[int, T],
        fallback: int | None = None,
    ) -> T:
        number = self.number(kind)
        if number not in members:
            if fallback is None or not self.lenient:
                advice = _way_out(None if fallback is None else repr(members[fallback]))
                problem = f"{enum} has no value {number}; {advice}"
                raise self.fault(problem, "unknown_value", self.at - kind.layout.size)
            number = fallback
        return members[number]

    def variant(
        self,
        kind: fit.Number,
        union: str,
        readers: Mapping[int, tuple[str, Read[T]]],
        fallback: int | None = None,
    ) -> T:
        tag = self.number(kind)
        if tag not in readers:
            if fallback is None or not self.lenient:
                advice = _way_out(None if fallback is None else readers[fallback][0])
                problem = f"{union} has no tag {tag}; {advice}"
                raise self.fault(problem, "unknown_tag", self.at - kind.layout.size)
            tag = fallback
        name, read = readers[tag]
        self.enter_variant(name)
        return read(self)

    def truncated(self, problem: str, offset: int) -> DecodeError:
        left = len(self.data) - self.at
        problem += f", {left:,} remain{'s' * (left == 1)}"
        return self.fault(problem, "truncated", offset)

    def too_deep(self, problem: str) -> DecodeError:
        return self.fault(problem, "too_deep", self.at)

    def fault(self, problem: str, kind: str, offset: int) -> DecodeError:
        return DecodeError(problem, kind, offset, *self.where())


def _bytes(count: int) -> str:
    return f"{count:,} byte{'s' * (count != 1)}"


def _way_out(fallback: str | None) -> str:
    if fallback is None:
        return "the data is damaged, or from a newer schema"
    return f"lenient=True reads it as {fallback}"


def _number(kind: fit.Number) -> Read[Any]:
    return lambda r: r.number(kind)


u8: Read[int] = _number(fit.U8)
u16: Read[int] = _number(fit.U16)
u32: Read[int] = _number(fit.U32)
u64: Read[int] = _number(fit.U64)
i8: Read[int] = _number(fit.I8)
i16: Read[int] = _number(fit.I16)
i32: Read[int] = _number(fit.I32)
i64: Read[int] = _number(fit.I64)
f32: Read[float] = _number(fit.F32)
f64: Read[float] = _number(fit.F64)
blob: Read[bytes] = Reader.chunk


def boolean(r: Reader) -> bool:
    return r.flag("bool")


def string(r: Reader) -> str:
    raw = r.chunk()
    try:
        return raw.decode()
    except UnicodeDecodeError as error:
        problem = f"the string is not UTF-8 from byte value {raw[error.start]:#04x} on"
        raise r.fault(problem, "invalid_utf8", r.at - len(raw) + error.start) from None


def magic(wanted: bytes) -> Read[bytes]:
    def read(r: Reader) -> bytes:
        found = r.data[r.at : r.at + len(wanted)]
        if not wanted.startswith(found):
            problem = f"the data starts with {found!r}, not {wanted!r}"
            raise r.fault(f"{problem}; it is another kind of file", "wrong_magic", r.at)
        if found != wanted:
            raise r.truncated(f"needs {_bytes(len(wanted))}", r.at)
        return r.raw(len(wanted))

    return read


def version(kind: fit.Number, oldest: int, newest: int) -> Read[None]:
    def read(r: Reader) -> None:
        start, found = r.at, r.number(kind)
        if found > newest:
            problem = f"version {found} is newer than {newest}; update this program"
            raise r.fault(problem, "newer_version", start)
        if found < oldest:
            problem = f"version {found} is older than {oldest}; migrate the file"
            raise r.fault(problem, "older_version", start)

    return read


def unused(kind: fit.Number, filler: float) -> Read[None]:
    """A slot that the variant does not use, and that must hold the bits of `filler`."""

    def read(r: Reader) -> None:
        start, found = r.at, r.number(kind)
        if not r.lenient and r.data[start : r.at] != kind.layout.pack(filler):
            problem = (
                f"an unused slot holds {found}, not {filler}; lenient=True ignores it"
            )
            raise r.fault(problem, "unused_slot", start)

    return read


def optional(item: Read[T]) -> Read[T | None]:
    return lambda r: item(r) if r.flag() else None


def outer_optional(item: Read[T]) -> Read[T | NestedNone | None]:
    """An optional around another."""

    def read(r: Reader) -> T | NestedNone | None:
        if not r.flag():
            return None
        value = item(r)
        if isinstance(value, NestedNone):
            return NestedNone(value.depth + 1)
        return NestedNone(1) if value is None else value

    return read


def items(
    item: Read[T], length: int | None = None, *, empty: bool = False
) -> Read[tuple[T, ...]]:
    """A list, or an array of `length`. With `empty`, its items take no bytes."""

    def read_each(r: Reader) -> tuple[T, ...]:
        return tuple([r.field(i, item) for i in range(r.count(length, empty))])

    def read_alike(r: Reader) -> tuple[T, ...]:
        """One item stands for the rest, but for the one that would pass the limit."""
        values: list[T] = []
        count = r.count(length, empty)
        while left := count - len(values):
            since = r.empty_items
            value = r.field(len(values), item)
            values += [value] * (1 + r.spend_again(since, left - 1))
        return tuple(values)

    return read_alike if empty else read_each


def deep_items(
    item: Read[Any], length: int | None = None, *, empty: bool = False
) -> Read[Steps[tuple[Any, ...]]]:
    """As `items`, for a recursive type."""

    def read(r: Reader) -> Steps[tuple[Any, ...]]:
        values = []
        for index in range(r.count(length, empty)):
            values.append((yield index, item))
        return tuple(values)

    return read
