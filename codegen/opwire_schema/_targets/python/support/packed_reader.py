"""Read the packed wire's strings, lists, maps, enums and unions."""

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from io import SEEK_CUR
from reprlib import repr as brief
from typing import Any, NamedTuple, TypeAlias, TypeVar

from .cursor import MAX_DEPTH, MAX_EMPTY_ITEMS, Steps
from .errors import DecodeError
from .numbers import U32, Number, has_nan
from .packed_input import Input
from .packed_layout import ALWAYS, UNSTORED, Length, Size, Versions, is_stored
from .values import FrozenMap, Value

T = TypeVar("T")
Decode: TypeAlias = Callable[["Reader"], T]

# Faster than `unpack`: a small length, and a small count with the first length.
_SHORT = {U32.layout.pack(size): size for size in range(256)}
_STARTS = {a + b: (n, m) for a, n in [*_SHORT.items()][1:9] for b, m in _SHORT.items()}


class Reader(Input):
    __slots__ = ()

    def whole(self, decode: Decode[Any]) -> Any:
        """Read the root value, which must use up the data."""
        try:
            value = self.run(decode, limit=MAX_DEPTH)
        except DecodeError as error:
            problem, kind, offset = error.args[:3]
            raise DecodeError(problem, kind, offset, *self.where()) from None
        self.expect_end()
        return value

    def optional(
        self,
        decode: Decode[Any],
        key: str = "",
        none: object = None,
        rest: bool = False,
    ) -> Any:
        is_present = self.left() if rest else self.boolean(key, "flag")
        return self.field(decode, key) if is_present else none

    def blob(self, key: str = "", length: Length = U32) -> bytes:
        if not isinstance(length, UNSTORED):
            if (size := self.length(length, key)) > self.left():
                raise self.too_long(size, "bytes", length, key)
            return self.read(size)
        size = length if isinstance(length, int) else self.left()
        if len(raw := self.read(min(size, self.size))) < size:
            raise self.truncated(size, raw, key)
        return raw

    def string(self, key: str = "", length: Length = U32) -> str:
        raw = self._to_nul(key) if length == "nul" else self.blob(key, length)
        try:
            return raw.decode()
        except UnicodeDecodeError as error:
            byte, back = raw[error.start], len(raw) - error.start + (length == "nul")
            problem = f"the string is not UTF-8 from byte value {byte:#04x} on"
            raise self.fault(problem, "invalid_utf8", key, back) from None

    def _to_nul(self, key: str) -> bytes:
        start = self.stream.tell()
        if (end := self.stream.getvalue().find(0, start, self.size)) < 0:
            raise self.fault("no zero byte ends the string", "truncated", key)
        return self.read(end + 1 - start)[:-1]

    def indices(
        self, length: Length, values: list[Any], key: str = "", empty: bool = False
    ) -> Iterable[int]:
        """An index for each item to append to `values`. `empty` ones take no bytes."""
        if not isinstance(length, UNSTORED):
            count, back = self.length(length, key), length.size or self.width
            if count > self.left() and not empty:
                raise self.too_long(count, "items", length, key)
        elif isinstance(length, int):
            count, back = length, 0
        else:
            return self._to_end(values) if length == "rest" else _until(length, values)
        if empty and (problem := self.spend_empty_items(count)):
            raise self.fault(problem, "too_many_items", key, back)
        return range(count)

    def _to_end(self, values: list[Any]) -> Iterator[int]:
        while self.left():
            yield len(values)

    def items(
        self, decode: Decode[T], key: str = "", length: Length = U32
    ) -> tuple[T, ...]:
        values: list[T] = []
        indices = self.indices(length, values, key)
        try:
            for _ in indices:
                values.append(decode(self))
        except Exception:
            self.unwound += len(values), key
            raise
        return tuple(values)

    def vector(self, kind: Number, key: str = "", length: Number | int = U32) -> Any:
        """`items` that are numbers, where `struct` knows them and their count."""
        read, times, start = self.read, kind.times, self.stream.tell()
        try:
            if isinstance(length, int):
                layout = times(length)
            else:
                layout = times(length.layout.unpack(read(length.size))[0])
            values = layout.unpack(read(layout.size))
            if kind.bounds or not has_nan(values):
                return values
        except struct.error:
            pass
        self.stream.seek(start)
        return self.items(lambda r: r.number(kind), key, length)

    def strings(self, key: str = "") -> tuple[str, ...]:
        """`items` that are strings, with a fast path for a few short and valid ones."""
        read, start = self.read, self.stream.tell()
        values: tuple[str, ...] = ()
        try:
            left, size = _STARTS[read(8)]
            while len(raw := read(size)) == size:
                values += (raw.decode(),)
                if left == 1:
                    return values
                left, size = left - 1, _SHORT[read(4)]
        except (KeyError, UnicodeDecodeError):
            pass
        self.stream.seek(start)
        return self.items(Reader.string, key)

    def repeated(
        self, decode: Decode[T], key: str = "", length: Length = U32
    ) -> tuple[T, ...]:
        """`items` that may take no bytes. Such a one is repeated, up to the limit."""
        values: list[T] = []
        indices = self.indices(length, values, key, empty=True)
        assert isinstance(indices, range)
        try:
            while left := len(indices) - len(values):
                start, before = self.stream.tell(), self.empty_items
                value = decode(self)
                times = left - 1 if self.stream.tell() == start else 0
                if inside := self.empty_items - before:
                    times = min(times, (MAX_EMPTY_ITEMS - self.empty_items) // inside)
                    self.empty_items += times * inside
                values += [value] * (1 + times)
        except Exception:
            self.unwound += len(values), key
            raise
        return tuple(values)

    def deep_items(
        self, decode: Decode[Any], length: Length = U32, empty: bool = False
    ) -> Steps[tuple[Any, ...]]:
        """`items` of a recursive type."""
        values: list[Any] = []
        for index in self.indices(length, values, "", empty):
            values.append((yield index, decode))
        return tuple(values)

    def mapping(
        self,
        of_key: Decode[Any],
        decode: Decode[Any],
        key: str = "",
        length: Length = U32,
    ) -> Any:
        found: dict[Any, Any] = {}

        def entry(r: Reader) -> None:
            new = r._new_key(of_key, found)
            found[new] = r.field(decode, "value")

        self.items(entry, key, length)
        return FrozenMap(found)

    def deep_mapping(
        self, of_key: Decode[Any], decode: Decode[Any], length: Length = U32
    ) -> Steps[Any]:
        """A `mapping` whose values are of a recursive type."""
        found: dict[Any, Any] = {}

        def entry(r: Reader) -> Steps[None]:
            new = r._new_key(of_key, found)
            found[new] = yield "value", decode

        yield from self.deep_items(entry, length)
        return FrozenMap(found)

    def _new_key(self, decode: Decode[T], found: Mapping[T, object]) -> T:
        start = self.stream.tell()
        if (key := self.field(decode, "key")) in found:
            problem, back = (
                f"the key {brief(key)} is repeated",
                self.stream.tell() - start,
            )
            raise self.fault(problem, "repeated_key", "key", back)
        return key


def _until(last: object, values: list[Any]) -> Iterator[int]:
    while not values or type(values[-1]) is not last:
        yield len(values)
    values.pop()


class _Choice(NamedTuple):
    """An enum or a union, for the numbers that one lookup of bytes does not settle."""

    kind: Number
    name: str
    noun: str
    shown: Mapping[int, object]  # each case's name
    fallback: int | None
    versions: Versions

    def by_bytes(self, cases: Mapping[int, T]) -> dict[bytes, T]:
        pack, versions = self.kind.layout.pack, self.versions
        return {pack(n): case for n, case in cases.items() if n not in versions}

    def reread(self, r: Reader, raw: bytes, key: str) -> tuple[int, bool]:
        """The number that starts with `raw`, and whether this version has its case."""
        r.stream.seek(-len(raw), SEEK_CUR)
        number = r.number(self.kind, key)
        return number, number in self.shown and is_stored(
            self.versions, number, r.version
        )

    def fall_back(self, r: Reader, number: int, key: str) -> int:
        if self.fallback is None:
            advice = "the data is damaged, or from a newer schema"
        elif r.lenient:
            return self.fallback
        else:
            advice = f"lenient=True reads it as {self.shown[self.fallback]}"
        when = f" in version {r.version}" * (number in self.shown)
        problem = f"{self.name} has no {self.noun} {number}{when}; {advice}"
        raise r.refuse(self.kind, problem, f"unknown_{self.noun}", key)


def enum(
    kind: Number,
    name: str,
    members: Mapping[int, object],
    fallback: int | None = None,
    versions: Versions = ALWAYS,
) -> Callable[..., Any]:
    choice = _Choice(kind, name, "value", members, fallback, versions)
    size, known = kind.size or 1, choice.by_bytes(members)

    def decode(r: Reader, key: str = "", none: object = None) -> Any:
        read = r.read
        if (raw := read(size)) in known:
            return known[raw] or none
        number, is_known = choice.reread(r, raw, key)
        return members[number if is_known else choice.fall_back(r, number, key)] or none

    return decode


_Variant: TypeAlias = tuple[str, Decode[Any] | Value]


def union(
    kind: Number,
    name: str,
    variants: Mapping[int, _Variant],
    fallback: int | None = None,
    versions: Versions = ALWAYS,
    size: Size | None = None,
    unknown: tuple[str, Callable[[int, bytes], Value]] | None = None,
) -> Callable[..., Any]:
    """A variant with no payload is given as its one value, in place of a function."""
    names = {number: variant for number, (variant, _) in variants.items()}
    choice = _Choice(kind, name, "tag", names, fallback, versions)
    payloads = {
        n: (v, _sized(f, size) if size else f) for n, (v, f) in variants.items()
    }
    width, known = kind.size or 1, choice.by_bytes(payloads)
    bare = {raw: value for raw, (_, value) in known.items() if not callable(value)}

    def other(r: Reader, raw: bytes, key: str) -> _Variant:
        tag, is_known = choice.reread(r, raw, key)
        if is_known:
            return payloads[tag]
        if unknown and size:
            variant, make = unknown
            return variant, _sized(lambda r: make(tag, r.blob(length="rest")), size)
        variant, payload = variants[choice.fall_back(r, tag, key)]
        return variant, _sized(partial(_skip, payload), size) if size else payload

    def decode(r: Reader, key: str = "") -> Any:
        read = r.read
        if (raw := read(width)) in bare:
            return bare[raw]
        variant, payload = known.get(raw) or other(r, raw, key)
        try:
            return payload(r) if callable(payload) else payload
        except Exception:
            r.unwound.append((key, variant))
            raise

    return decode


def _sized(payload: Decode[Any] | Value, size: Size) -> Decode[Any]:
    return lambda r: r.sized(payload if callable(payload) else lambda r: payload, size)


def _skip(value: T, r: Reader) -> T:
    r.stream.seek(r.size)
    return value
