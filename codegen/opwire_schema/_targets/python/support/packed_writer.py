"""Write the parts of the packed wire: in order, with no padding.

`key` names a part in its record. It joins an error's path as the error passes by. The
output is a list of Latin-1 text, a character for a byte: an ASCII string goes there as
it is, and joining text takes less time and memory than joining bytes.
"""

import struct
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, TypeAlias

from . import checks
from .cursor import Cursor, Steps
from .errors import EncodeError
from .numbers import U32, Number, Run

Encode: TypeAlias = Callable[["Writer", Any], Steps[None] | None]
Count: TypeAlias = Number | int  # what holds a list's count, or an array's own

_SHORT = [f"{size:c}\0\0\0" for size in range(256)]  # faster than `pack`
_OUT_OF_RANGE = struct.error, OverflowError


class Writer(Cursor):
    __slots__ = ("out",)

    def __init__(self) -> None:
        super().__init__()
        self.out: list[str] = []

    def whole(self, encode: Encode, value: object) -> bytes:
        try:
            self.write_all(encode, value)
        except EncodeError as error:
            raise self.misfit(error.args[0]) from None
        return "".join(self.out).encode("latin-1")

    def raw(self, raw: bytes) -> None:
        self.out.append(raw.decode("latin-1"))

    def field(self, encode: Callable[..., Any], value: object, key: str) -> Any:
        try:
            return encode(self, value)
        except Exception:
            self.unwound.append(key)
            raise

    def number(self, kind: Number, value: object, key: str = "") -> None:
        if type(value) is kind.type:
            try:
                self.out.append(kind.layout.pack(value).decode("latin-1"))
                return
            except _OUT_OF_RANGE:
                pass
        self.raw(kind.layout.pack(self.field(kind.check, value, key)))

    def numbers(self, run: Run, *values: object) -> None:
        if [*map(type, values)] == run.types:
            try:
                self.out.append(run.layout.pack(*values).decode("latin-1"))
                return
            except _OUT_OF_RANGE:
                pass
        for (key, kind), value in zip(run.fields, values, strict=True):
            self.number(kind, value, key)

    def boolean(self, value: object, key: str = "") -> None:
        if type(value) is not bool:
            raise self.wrong_type("bool", value, key)
        self.out.append("\1" if value else "\0")

    def optional(
        self, encode: Encode, value: Any, key: str = "", none: object = None
    ) -> Any:
        is_present = not checks.is_none(value, none)
        self.out.append("\1" if is_present else "\0")
        return self.field(encode, value, key) if is_present else None

    def blob(self, value: object, key: str = "", prefix: Number = U32) -> None:
        if type(value) is not bytes:
            raise self.wrong_type("bytes", value, key)
        self.number(prefix, len(value), key)
        self.raw(value)

    def string(self, value: object, key: str = "", prefix: Number = U32) -> None:
        self.blob(self.field(checks.utf8, value, key), key, prefix)

    def count(
        self, value: object, count: Count, key: str, empty: bool = False
    ) -> tuple[Any, ...]:
        """Begin a list or an array, and return its items."""
        length = count if isinstance(count, int) else None
        if type(value) is not tuple or length not in (None, len(value)):
            value = self.field(lambda w, v: checks.sequence(w, v, length), value, key)
        assert isinstance(value, tuple)
        if not isinstance(count, int):
            self.number(count, len(value), key)
        if empty and (problem := self.spend_empty_items(len(value))):
            self.unwound.append(key)
            raise self.misfit(problem)
        return value

    def items(
        self,
        encode: Encode,
        value: object,
        key: str = "",
        count: Count = U32,
        empty: bool = False,
    ) -> None:
        """With `empty`, they take no bytes."""
        for index, each in enumerate(self.count(value, count, key, empty)):
            try:
                encode(self, each)
            except Exception:
                self.unwound += index, key
                raise

    def vector(
        self, kind: Number, value: object, key: str = "", count: Count = U32
    ) -> None:
        """`items` that are numbers."""
        if count is U32 and type(value) is tuple and len(value) < 256:
            self.out.append(_SHORT[len(values := value)])
        else:
            values = self.count(value, count, key)
        if {*map(type, values)} == {kind.type}:
            try:
                self.out.append(kind.times(len(values)).pack(*values).decode("latin-1"))
                return
            except _OUT_OF_RANGE:
                pass
        self.items(lambda w, each: w.number(kind, each), values, key, len(values))

    def strings(self, value: object, key: str = "") -> None:
        """`items` that are strings, with a fast path for a few short ASCII ones."""
        out = self.out
        if type(value) is tuple and len(value) < 256:
            start = len(out)
            out.append(_SHORT[len(value)])
            for each in value:
                if type(each) is not str or len(each) >= 256 or not each.isascii():
                    break
                out.append(_SHORT[len(each)])
                out.append(each)
            else:
                return
            del out[start:]
        self.items(Writer.string, value, key)

    def deep_items(
        self, encode: Encode, value: object, count: Count = U32, empty: bool = False
    ) -> Steps[None]:
        """`items` of a recursive type."""
        for index, each in enumerate(self.count(value, count, "", empty)):
            yield index, encode, each

    def wrong_type(self, wanted: str, value: object, key: str = "") -> EncodeError:
        self.unwound.append(key)
        return checks.wrong_type(self, wanted, value)


def _text(kind: Number, number: int) -> str:
    return kind.layout.pack(number).decode("latin-1")


def enum(
    kind: Number, cls: type[Enum], absent: int | None = None
) -> Callable[..., None]:
    """Where the enum has an `absent` number, that stands for None."""
    # By `id`, since a member's own hash is a call to Python.
    known = {id(member): _text(kind, member._value_) for member in cls}
    if absent is not None:
        known[id(None)] = _text(kind, absent)

    def encode(w: Writer, value: object, key: str = "", none: object = None) -> None:
        if none is not None and checks.is_none(value, none):
            value = None
        try:
            w.out.append(known[id(value)])
        except KeyError:
            raise w.wrong_type(cls.__name__, value, key) from None

    return encode


def union(
    kind: Number, name: str, variants: Mapping[type, tuple[int, Encode | None]]
) -> Callable[..., Any]:
    """A variant with no payload has no function."""
    known = {cls: (_text(kind, n), f) for cls, (n, f) in variants.items()}

    def encode(w: Writer, value: object, key: str = "") -> Any:
        try:
            tag, payload = known[type(value)]
        except KeyError:
            raise w.wrong_type(f"a variant of {name}", value, key) from None
        w.out.append(tag)
        try:
            return payload and payload(w, value)
        except Exception:
            w.unwound.append((key, type(value).__name__))
            raise

    return encode
