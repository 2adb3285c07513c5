"""The bytes of a packed file as they are written: numbers and sized parts.

`key` names a part in its record. It joins an error's path as the error passes by. The
output is a list of Latin-1 text, a character for a byte: an ASCII string goes there as
it is, and joining text takes less time and memory than joining bytes.
"""

import struct
from collections.abc import Callable
from typing import Any

from . import checks
from .cursor import Cursor, Steps
from .errors import EncodeError
from .numbers import Number, Run, has_nan
from .packed_layout import Bits, Size
from .values import are_same

OUT_OF_RANGE = struct.error, OverflowError


class Output(Cursor):
    __slots__ = ("counted", "out", "version", "written")

    def __init__(self) -> None:
        super().__init__()
        self.out: list[str] = []
        self.version = 0
        self.counted = self.written = 0  # so many pieces of `out` hold so many bytes

    def tell(self) -> int:
        self.written += sum(map(len, self.out[self.counted :]))
        self.counted = len(self.out)
        return self.written

    def raw(self, raw: bytes) -> None:
        self.out.append(raw.decode("latin-1"))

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
        if type(value) is kind.type:
            try:
                self.out.append(kind.layout.pack(value).decode("latin-1"))
                return
            except OUT_OF_RANGE:
                pass
        self.raw(kind.layout.pack(self.field(kind.check, value, key)))

    def numbers(self, run: Run, *values: object) -> None:
        if [*map(type, values)] == run.types:
            try:
                if not has_nan(values):
                    self.out.append(run.layout.pack(*values).decode("latin-1"))
                    return
            except OUT_OF_RANGE:
                pass
        for (key, kind), value in zip(run.fields, values, strict=True):
            self.number(kind, value, key)

    def length(self, kind: Number, length: int, key: str) -> None:
        try:
            self.out.append(kind.layout.pack(length).decode("latin-1"))
        except OUT_OF_RANGE:
            problem = f"a length of {length:,} is more than a {kind.name} can hold"
            raise self.refuse(problem, key) from None

    def boolean(self, value: object, key: str = "") -> None:
        if type(value) is not bool:
            raise self.wrong_type("bool", value, key)
        self.out.append("\1" if value else "\0")

    def bits(self, bits: Bits, *values: Any) -> None:
        word = 0
        for (key, kind, shift, width), value in zip(bits.fields, values, strict=True):
            if kind:
                self.field(kind.check, value, key)
            elif type(value) is not bool:
                raise self.wrong_type("bool", value, key)
            word |= (value & (1 << width) - 1) << shift
        self.number(bits.word, word)

    def align(self, multiple: int) -> None:
        self.out.append("\0" * (-self.tell() % multiple))

    def omit(self, value: object, default: object, key: str) -> None:
        """A field that this version does not store, and so reads as its default."""
        if not are_same(value, default):
            problem = f"version {self.version} does not store it, so it must be"
            raise self.refuse(f"{problem} the default, {default!r}", key)

    def sized(
        self, encode: Callable[..., Any], size: Size, value: object, key: str = ""
    ) -> Any:
        """Write a value after the count of its bytes."""
        self.out.append("\0" * size.kind.size)
        opened = len(self.out) - 1, self.tell(), size
        if steps := self.field(encode, value, key):
            return self._then_close(steps, opened)
        return self._close(*opened, key)

    def _then_close(
        self, steps: Steps[None], opened: tuple[int, int, Size]
    ) -> Steps[None]:
        yield from steps
        self._close(*opened, "")

    def _close(self, index: int, start: int, size: Size, key: str) -> None:
        units, extra = divmod(length := self.tell() - start, size.unit)
        if extra:
            problem = f"it takes {length:,} bytes, which is no multiple of {size.unit}"
            raise self.refuse(problem, key)
        self.length(size.kind, units + size.plus, key)
        self.out[index] = self.out.pop()
        self.written += len(self.out[index]) - size.kind.size

    def wrong_type(self, wanted: str, value: object, key: str = "") -> EncodeError:
        self.unwound.append(key)
        return checks.wrong_type(self, wanted, value)

    def refuse(self, problem: str, key: str = "") -> EncodeError:
        self.unwound.append(key)
        return self.misfit(problem)
