"""Write the parts of the packed wire: little-endian, in order, with no padding."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any, TypeAlias, TypeVar

from . import _fit as fit
from ._cursor import Cursor, Key, Steps
from ._values import NestedNone

T = TypeVar("T")
Write: TypeAlias = Callable[["Writer", T], Steps[None] | None]
Tags: TypeAlias = Mapping[type, tuple[int, Write[Any]]]


class Writer(Cursor):
    __slots__ = ("out",)

    def __init__(self) -> None:
        super().__init__()
        self.out = bytearray()

    def whole(self, write: Write[T], value: T) -> bytes:
        self.write_all(write, value)
        return bytes(self.out)

    def field(self, key: Key, write: Write[T], value: T) -> None:
        self.path.append(key)
        write(self, value)
        self.path.pop()

    def number(self, kind: fit.Number, value: object) -> None:
        self.out += kind.layout.pack(kind.check(self, value))

    def raw(self, raw: bytes) -> None:
        self.out += raw

    def chunk(self, raw: bytes) -> None:
        self.number(fit.U32, len(raw))
        self.out += raw

    def count(self, value: object, length: int | None, empty: bool) -> Sequence[Any]:
        """Begin a list, or an array of `length`, and return its items."""
        values = fit.sequence(self, value, length)
        if length is None:
            self.number(fit.U32, len(values))
        if empty and (problem := self.spend_empty_items(len(values))):
            raise self.misfit(problem)
        return values

    def member(
        self,
        kind: fit.Number,
        enum: type[Enum],
        value: object,
        absent: int | None = None,
    ) -> None:
        """Write an enum. Where it has an `absent` number, that stands for None."""
        if value is None and absent is not None:
            self.number(kind, absent)
        else:
            self.number(kind, fit.instance(self, enum, value)._value_)

    def variant(
        self,
        kind: fit.Number,
        union: str,
        writers: Tags,
        value: object,
    ) -> Steps[None] | None:
        if type(value) not in writers:
            raise fit.wrong_type(self, f"a variant of {union}", value)
        tag, write = writers[type(value)]
        self.number(kind, tag)
        self.enter_variant(type(value).__name__)
        return write(self, value)


def _number(kind: fit.Number) -> Write[Any]:
    return lambda w, value: w.number(kind, value)


u8: Write[int] = _number(fit.U8)
u16: Write[int] = _number(fit.U16)
u32: Write[int] = _number(fit.U32)
u64: Write[int] = _number(fit.U64)
i8: Write[int] = _number(fit.I8)
i16: Write[int] = _number(fit.I16)
i32: Write[int] = _number(fit.I32)
i64: Write[int] = _number(fit.I64)
f32: Write[float] = _number(fit.F32)
f64: Write[float] = _number(fit.F64)


def boolean(w: Writer, value: bool) -> None:
    w.out.append(fit.instance(w, bool, value))


def string(w: Writer, value: str) -> None:
    w.chunk(fit.utf8(w, value))


def blob(w: Writer, value: bytes) -> None:
    w.chunk(fit.instance(w, bytes, value))


def optional(item: Write[T]) -> Write[T | None]:
    def write(w: Writer, value: T | None) -> Steps[None] | None:
        w.out.append(value is not None)
        return None if value is None else item(w, value)

    return write


def outer_optional(item: Write[Any]) -> Write[Any]:
    """An optional around another."""

    def present(w: Writer, value: object) -> Steps[None] | None:
        return item(w, fit.unwrap(w, value) if isinstance(value, NestedNone) else value)

    return optional(present)


def items(
    item: Write[T], length: int | None = None, *, empty: bool = False
) -> Write[Sequence[T]]:
    """A list, or an array of `length`. With `empty`, its items take no bytes."""

    def write(w: Writer, value: Sequence[T]) -> None:
        for index, each in enumerate(w.count(value, length, empty)):
            w.field(index, item, each)

    return write


def deep_items(
    item: Write[T], length: int | None = None, *, empty: bool = False
) -> Write[Sequence[T]]:
    """As `items`, for a recursive type."""

    def write(w: Writer, value: Sequence[T]) -> Steps[None]:
        for index, each in enumerate(w.count(value, length, empty)):
            yield index, item, each

    return write
