"""Read the packed wire's strings, lists, maps, enums and unions."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from reprlib import repr as brief
from types import GeneratorType
from typing import Any, TypeAlias, TypeVar

from .cursor import MAX_DEPTH, MAX_EMPTY_ITEMS, Steps
from .errors import DecodeError
from .numbers import U32, Number
from .packed_input import Input
from .packed_layout import ALWAYS, UNSTORED, Conditions, Length, Members, has_nan
from .values import FrozenMap, Value, new

T = TypeVar("T")
Decode: TypeAlias = Callable[["Reader"], T]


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

    def blob(self, key: str = "", length: Length = U32) -> Any:
        size = self.left() if isinstance(length, str | type) else self.size(length, key)
        return self.take(size, key)

    def string(self, key: str = "", length: Length = U32) -> str:
        return self._text(self.blob(key, length), key)

    def filled_string(self, key: str = "", length: int = 0) -> str:
        return self.string(key, length).rstrip("\0")

    def terminated_blob(self, key: str = "", last: int = 0) -> Any:
        found = re.compile(b"\\x%02x" % last).search(self.data, self.at, self.end)
        if not found:
            raise self.fault(f"no byte {last:#04x} ends it", "truncated", key)
        return self.take(found.end() - self.at, key)[:-1]

    def terminated_string(self, key: str = "", last: int = 0) -> str:
        return self._text(self.terminated_blob(key, last), key)

    def _text(self, raw: bytes, key: str) -> str:
        try:
            return str(raw, "utf-8")
        except UnicodeDecodeError as error:
            self.last += error.start
            problem = (
                f"the string is not UTF-8 from byte value {raw[error.start]:#04x} on"
            )
            raise self.refuse(problem, "invalid_utf8", key) from None

    def indices(
        self, length: Any, values: list[Any], key: str = "", empty: bool = False
    ) -> Iterable[int]:
        """An index for each item to append to `values`. `empty` ones take no bytes."""
        # only with: length=
        if isinstance(length, str | type):
            return self._uncounted(length, values)
        count = self.length(length, key)
        # only with: empty=
        if empty and (problem := self.spend_empty_items(count)):
            raise self.refuse(problem, "too_many_items", key)
        if count > self.left() and not empty and not isinstance(length, UNSTORED):
            raise self.too_long(count, "items", key)
        return range(count)

    def _uncounted(self, last: str | type, values: list[Any]) -> Iterator[int]:
        while self.left() if last == "rest" else True:
            yield len(values)
            if type(values[-1]) is last:
                del values[-1]
                return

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
        """`items` that are numbers, where `struct` knows them."""
        start, count = self.at, self.length(length, key)
        if (end := self.at + count * kind.size) <= self.end:
            values = kind.times(count).unpack_from(self.data, self.at)
            if kind.bounds or not has_nan(values):
                self.at = end
                return values
        self.at = start
        return self.items(lambda r: r.number(kind), key, length)

    def strings(self, key: str = "") -> tuple[str, ...]:
        """`items` that are strings, with a fast path for valid ones in `bytes`."""
        data, length_at, values = self.data, U32.layout.unpack_from, []
        try:
            end = self.at + 4
            for _ in range(length_at(data, self.at)[0]):
                start = end + 4
                end = start + length_at(data, end)[0]
                values.append(data[start:end].decode())
            if end <= self.end:
                self.at = end
                return tuple(values)
        except (struct.error, UnicodeDecodeError, AttributeError):
            pass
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
                start, before = self.at, self.empty_items
                value = decode(self)
                times = left - 1 if self.at == start else 0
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

    def weighted_items(
        self, decode: Decode[Any], takes: Mapping[type, int], length: Number | int = U32
    ) -> Steps[tuple[Any, ...]]:
        """`items` of which some variants count as more than one."""
        values: list[Any] = []
        left = count = self.length(length)
        if count > self.left() * max(takes.values()) and not isinstance(length, int):
            problem = f"a length of {count:,} is more than the bytes that remain hold"
            raise self.refuse(problem, "truncated")
        while left > 0:
            values.append((yield len(values), decode))
            left -= takes.get(type(values[-1]), 1)
        if left:
            problem = (
                f"the items count as {count - left:,}, and the length is {count:,}"
            )
            raise self.fault(problem, "invalid_length")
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
            fresh = r._new_key(of_key, found)
            found[fresh] = r.field(decode, "value")

        self.items(entry, key, length)
        return FrozenMap(found)

    def deep_mapping(
        self, of_key: Decode[Any], decode: Decode[Any], length: Length = U32
    ) -> Steps[Any]:
        """A `mapping` whose values are of a recursive type."""
        found: dict[Any, Any] = {}

        def entry(r: Reader) -> Steps[None]:
            fresh = r._new_key(of_key, found)
            found[fresh] = yield "value", decode

        yield from self.deep_items(entry, length)
        return FrozenMap(found)

    def _new_key(self, decode: Decode[Any], found: Mapping[Any, object]) -> Any:
        start, key = self.at, self.field(decode, "key")
        if (key := bytes(key) if type(key) is memoryview else key) in found:
            self.at = start
            raise self.fault(f"the key {brief(key)} is repeated", "repeated_key", "key")
        return key

    def member(
        self, kind: Number, members: Members, key: str = "", none: object = None
    ) -> Any:
        if (number := self.number(kind, key)) in members.always:
            found = members.always[number]
        # only with: is_open=
        elif members.is_open:
            found = members.cls(number)
        else:
            name, fallback = members.cls.__name__, members.fallback
            listed, conditions = members.listed, members.conditions
            found = listed[
                self.case(name, "value", number, listed, conditions, fallback, key)
            ]
        return none if found is None else found

    def case(
        self,
        name: str,
        noun: str,
        number: int,
        names: Mapping[int, object],
        conditions: Conditions,
        fallback: int | None,
        key: str,
    ) -> int:
        """Resolve a number that not every version has, to itself or the fallback."""
        # only with: conditions=
        if number in conditions and conditions[number](self.version):
            return number
        advice = "the data is damaged, or from a newer schema"
        # only with: fallback=
        if fallback is not None:
            if self.lenient:
                return fallback
            advice = f"lenient=True reads it as {names[fallback]}"
        when = f" in version {self.version}" * (number in conditions)
        problem = f"{name} has no {noun} {number}{when}; {advice}"
        raise self.refuse(problem, f"unknown_{noun}", key)


# A name, and the function that reads the variant, or else its one value.
_Variant: TypeAlias = tuple[str, Decode[Any] | Value]


def union(
    kind: Number,
    name: str,
    variants: Mapping[int, _Variant],
    conditions: Conditions = ALWAYS,
    fallback: int | None = None,
    # only with: unknown=
    unknown: tuple[str, type[Value]] | None = None,
    # only with: size=
    size: Number | None = None,
    # only with: word=
    word: Number | None = None,
) -> Callable[..., Any]:
    """The function that reads a union. It is given a `tag` that lies elsewhere."""
    names = {tag: variant for tag, (variant, _) in variants.items()}
    always = {tag: each for tag, each in variants.items() if tag not in conditions}

    def other(r: Reader, tag: int, key: str) -> _Variant:
        # only with: unknown= size=
        is_listed = tag in conditions and conditions[tag](r.version)
        # only with: unknown=
        if unknown and not is_listed and tag in (kind.bounds or ()):
            return unknown[0], lambda r: new(unknown[1], tag, r.blob(length="rest"))
        tag = r.case(name, "tag", tag, names, conditions, fallback, key)
        # only with: size=
        if size and not is_listed:  # pass the payload by
            return names[tag], lambda r: (r.blob(length="rest"), variants[tag][1])[1]
        return variants[tag]

    def decode(r: Reader, key: str = "", tag: int | None = None) -> Any:
        if tag is not None:
            r.last, tag = r.at, int(tag)
        # only with: word=
        elif word:  # which the variant reads again
            r.word = r.number(word, key)
            tag, r.at = r.number(kind, key), r.last
        else:
            tag = r.number(kind, key)
        variant, payload = always.get(tag) or other(r, tag, key)
        try:
            # only with: size=
            if size:
                read = payload if callable(payload) else lambda r: payload
                value = r.sized(read, size)
            else:
                value = payload(r) if callable(payload) else payload
        except Exception:
            r.unwound.append((key, variant))
            raise
        if type(value) is GeneratorType:
            r.enter_variant(variant)
        return value

    return decode
