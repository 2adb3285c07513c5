"""The bytes of a packed file as they are written: numbers, padding and sized parts."""

import struct
import zlib
from collections.abc import Callable
from typing import Any

from . import checks
from .errors import EncodeError
from .numbers import U8, Number
from .packed_layout import Position, Run, has_nan, then
from .values import are_same

OUT_OF_RANGE = struct.error, OverflowError


class Output(Position):
    __slots__ = ("out",)

    def __init__(self) -> None:
        super().__init__()
        self.out = bytearray()

    def begin_version(
        self, kind: Number, version: int | None, oldest: int, newest: int
    ) -> None:
        self.version = newest if version is None else version
        if type(self.version) is not int or not oldest <= self.version <= newest:
            problem = f"this schema writes versions {oldest} to {newest}"
            raise self.refuse(f"{problem}, not {version!r}", "(version)")
        self.number(kind, self.version)

    def field(self, encode: Callable[..., Any], value: object, key: str) -> Any:
        try:
            return encode(self, value)
        except Exception:
            self.unwound.append(key)
            raise

    def number(self, kind: Number, value: object, key: str = "") -> None:
        if kind.size and type(value) is kind.type:
            try:
                self.out += kind.layout.pack(value)
                return
            except OUT_OF_RANGE:
                pass
        kind.write(self, self.field(kind.check, value, key))

    def numbers(self, run: Run, *values: object) -> None:
        try:
            if [*map(type, values)] == run.types and not has_nan(values):
                self.out += run.layout.pack(*values)
                return
        except OUT_OF_RANGE:
            pass
        for (key, kind), value in zip(run.fields, values, strict=True):
            self.number(kind, value, key)

    def length(self, length: Number | int, found: int, noun: str, key: str) -> None:
        """Store a length as this number, or else compare it with the computed one."""
        if isinstance(length, int):
            if found != length:
                raise self.refuse(f"expected {length:d} {noun}, found {found}", key)
        elif found in (bounds := length.bounds or range(0)):
            length.write(self, found)
        elif found % bounds.step:
            problem = (
                f"it takes {found:,} {noun}, which is no multiple of {bounds.step}"
            )
            raise self.refuse(problem, key)
        else:
            side = "less" if found < bounds.start else "more"
            problem = f"a length of {found:,} is {side} than a {length.name} can hold"
            raise self.refuse(problem, key)

    def boolean(self, value: object, key: str = "", kind: Number = U8) -> None:
        if type(value) is not bool:
            raise self.wrong_type("bool", value, key)
        kind.write(self, int(value))

    def end_word(self, kind: Number) -> None:
        """Write the number that holds the last bit fields."""
        self.number(kind, self.word)
        self.word = 0

    def checksum(self, kind: Number, key: str, *spans: tuple[int, int]) -> None:
        crc = 0
        for start, end in spans:
            crc = zlib.crc32(memoryview(self.out)[start:end], crc)
        self.number(kind, crc, key)

    def padding(
        self, multiple: int, key: str, fill: int = 0, is_from_file: bool = False
    ) -> None:
        self.out += bytes([fill]) * self.gap(len(self.out), multiple, key, is_from_file)

    def omit(self, value: object, default: object, key: str) -> None:
        """A field that this version does not store, and so reads as its default."""
        if not are_same(value, default):
            problem = f"version {self.version} does not store it, so it must be"
            raise self.refuse(f"{problem} the default, {default!r}", key)

    def sized(
        self,
        encode: Callable[..., Any],
        length: Number | int,
        value: object,
        key: str = "",
    ) -> Any:
        """Write a value as a sized part, and then put its size before it."""
        out, at, outer = self.out, len(self.out), self.start
        if not isinstance(length, int):
            out += bytes(length.size or getattr(length, "room", 0))
        self.start = start = len(out)

        def close(_: None) -> None:
            self.out = bytearray()
            self.length(length, len(out) - start, "bytes", key)
            out[at:start] = self.out
            self.out, self.start = out, outer

        return then(self.field(encode, value, key), close)

    def apart(self, encode: Callable[..., Any], value: object, key: str = "") -> Any:
        """The bytes of a sized part, whose size an earlier field has to store."""
        outer = self.out, self.start
        self.out, self.start = bytearray(), 0

        def close(_: None) -> bytes:
            part, (self.out, self.start) = self.out, outer
            return bytes(part)

        return then(self.field(encode, value, key), close)

    def wrong_type(self, wanted: str, value: object, key: str = "") -> EncodeError:
        self.unwound.append(key)
        return checks.wrong_type(self, wanted, value)

    def refuse(self, problem: str, key: str = "") -> EncodeError:
        self.unwound.append(key)
        return self.misfit(problem)
