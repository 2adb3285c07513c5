"""The bytes of a packed file: its head, numbers and sized parts, and their faults.

`key` names a part in its record. It joins an error's path as the error passes by.
"""

import struct
from collections.abc import Callable
from io import SEEK_CUR, BytesIO
from types import GeneratorType
from typing import Any, TypeVar

from .cursor import Cursor, Steps
from .engine import Buffer
from .errors import DecodeError
from .numbers import U8, Number, Run, has_nan
from .packed_layout import Bits, Size

T = TypeVar("T")


class Input(Cursor):
    """`size` is where the innermost sized part ends, or else the data."""

    __slots__ = ("lenient", "overlong", "read", "size", "stream", "version", "width")

    def __init__(self, data: Buffer, lenient: bool, overlong: bool = False) -> None:
        if isinstance(data, str):
            raise TypeError("expected bytes, found str; for hex, call hex_decode first")
        super().__init__()
        data = data if type(data) is bytes else memoryview(data).tobytes()
        self.stream, self.size = BytesIO(data), len(data)
        self.read: Callable[[int], bytes] = self.stream.read
        self.lenient, self.overlong = lenient, overlong
        self.version = 0
        self.width = 0  # of the last varint

    def left(self) -> int:
        return self.size - self.stream.tell()

    def magic(self, wanted: bytes) -> None:
        if not wanted.startswith(found := self.read(len(wanted))):
            problem = f"the data starts with {found!r}, not {wanted!r}"
            problem += "; it is another kind of file"
            raise self.fault(problem, "wrong_magic", "(magic)", len(found))
        if found != wanted:
            raise self.truncated(len(wanted), found, "(magic)")

    def begin_version(self, kind: Number, oldest: int, newest: int) -> None:
        self.version = found = self.number(kind, "(version)")
        if found > newest:
            problem = f"version {found} is newer than {newest}; update this program"
            raise self.refuse(kind, problem, "newer_version", "(version)")
        if found < oldest:
            problem = f"version {found} is older than {oldest}; migrate the file"
            raise self.refuse(kind, problem, "older_version", "(version)")

    def field(self, decode: Callable[[Any], T], key: str) -> T:
        try:
            return decode(self)
        except Exception:
            self.unwound.append(key)
            raise

    def number(self, kind: Number, key: str = "") -> Any:
        read = self.read
        if not (size := kind.size):
            return self.varint(kind, key)
        try:
            return kind.layout.unpack(raw := read(size))[0]
        except struct.error:
            raise self.truncated(size, raw, key) from None

    def varint(self, kind: Number, key: str = "") -> Any:
        read, layout = self.read, kind.layout
        if (raw := read(1)) and raw[0] < 0x80:
            self.width = 1
            return layout.short[raw[0]]
        while (not raw or raw[-1] >= 0x80) and len(raw) < layout.longest:
            if not (byte := read(1)):
                raise self.truncated(len(raw) + 1, raw, key)
            raw += byte
        self.width, [value] = len(raw), layout.unpack(raw)
        if raw[-1] >= 0x80 or value not in layout.bounds:
            problem = f"the varint is too large for {kind.name}"
            raise self.refuse(kind, problem, "invalid_varint", key)
        if not (self.lenient or self.overlong) and layout.pack(value) != raw:
            problem = f"the varint {value} has more bytes than it needs"
            problem += "; lenient=True reads it"
            raise self.refuse(kind, problem, "overlong_varint", key)
        return value

    def numbers(self, run: Run) -> Any:
        read = self.read
        try:
            if not has_nan(values := run.layout.unpack(raw := read(run.size))):
                return values
        except struct.error:
            pass
        self.stream.seek(-len(raw), SEEK_CUR)
        return [self.number(kind, key) for key, kind in run.fields]

    def length(self, kind: Number, key: str = "") -> int:
        length: int = self.number(kind, key)
        if length < 0:
            raise self.refuse(kind, f"the length is {length}", "invalid_length", key)
        return length

    def boolean(self, key: str = "", noun: str = "bool") -> bool:
        byte: int = self.number(U8, key)
        if byte > 1 and not self.lenient:
            problem = f"{noun} byte {byte} is neither 0 nor 1"
            problem += "; lenient=True reads it as 1"
            raise self.fault(problem, f"invalid_{noun}", key, 1)
        return byte != 0

    def bits(self, bits: Bits) -> Any:
        word, values = self.number(bits.word), []
        if word >> bits.used and not self.lenient:
            problem = f"the bits from {bits.used} up are unused, and not zero"
            problem += "; lenient=True ignores them"
            raise self.refuse(bits.word, problem, "unused_bits")
        for _, kind, shift, width in bits.fields:
            value = word >> shift & (1 << width) - 1
            if kind and kind.bounds and value not in kind.bounds:
                value -= 1 << width
            values.append(value if kind else bool(value))
        return values

    def unused(self, kind: Number, filler: float, key: str) -> None:
        """A slot that the variant does not use, and that must hold `filler`'s bits."""
        start, found = self.stream.tell(), self.number(kind, key)
        is_same = found == filler
        if kind.size:
            self.stream.seek(start)
            is_same = self.read(kind.size) == kind.layout.pack(filler)
        if not is_same and not self.lenient:
            problem = f"an unused slot holds {found}, not {filler}"
            problem += "; lenient=True ignores it"
            raise self.refuse(kind, problem, "unused_slot", key)

    def align(self, multiple: int, key: str) -> None:
        size = -self.stream.tell() % multiple
        if len(raw := self.read(size)) < size:
            raise self.truncated(size, raw, key)
        if any(raw) and not self.lenient:
            problem = "the padding is not zero; lenient=True ignores it"
            raise self.fault(problem, "invalid_padding", key, size)

    def sized(self, decode: Callable[[Any], Any], size: Size, key: str = "") -> Any:
        """Read a count of bytes, and a value that fills them."""
        stored = self.number(size.kind, key)
        if (length := (stored - size.plus) * size.unit) < 0:
            problem = f"the size is {stored}, and the least is {size.plus}"
            raise self.refuse(size.kind, problem, "invalid_length", key)
        if length > self.left():
            raise self.too_long(length, "bytes", size.kind, key)
        outer = self.size, self.read
        self.size, self.read = self.stream.tell() + length, self._read_within
        if type(value := self.field(decode, key)) is GeneratorType:
            return self._then_close(value, outer)
        self.expect_end(key)
        self.size, self.read = outer
        return value

    def _read_within(self, size: int) -> bytes:
        return self.stream.read(min(size, self.size - self.stream.tell()))

    def _then_close(self, steps: Steps[T], outer: tuple[int, Any]) -> Steps[T]:
        value = yield from steps
        self.expect_end()
        self.size, self.read = outer
        return value

    def expect_end(self, key: str = "") -> None:
        if extra := self.left():
            problem = f"the value ends here, with {_bytes(extra)} left over"
            raise self.fault(problem, "trailing_bytes", key)

    def truncated(self, size: int, found: bytes, key: str) -> DecodeError:
        problem = f"needs {_bytes(size)}, {_remain(len(found))}"
        return self.fault(problem, "truncated", key, len(found))

    def too_long(self, length: int, noun: str, prefix: Number, key: str) -> DecodeError:
        problem = f"a length of {length:,} {noun} needs at least {_bytes(length)}"
        return self.refuse(
            prefix, f"{problem}, {_remain(self.left())}", "truncated", key
        )

    def too_deep(self, problem: str) -> DecodeError:
        return self.fault(problem, "too_deep")

    def refuse(
        self, number: Number, problem: str, kind: str, key: str = ""
    ) -> DecodeError:
        """The error lies in the `number` that was just read."""
        return self.fault(problem, kind, key, number.size or self.width)

    def fault(
        self, problem: str, kind: str, key: str = "", back: int = 0
    ) -> DecodeError:
        """The error lies `back` bytes before the next one to be read."""
        self.unwound.append(key)
        return DecodeError(problem, kind, self.stream.tell() - back, *self.where())


def _bytes(count: int) -> str:
    return f"{count:,} byte{'s' * (count != 1)}"


def _remain(count: int) -> str:
    return f"{count:,} remain{'s' * (count == 1)}"
