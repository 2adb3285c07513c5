"""The bytes of a packed file: numbers, padding, sized parts, and their faults."""

import zlib
from collections.abc import Callable
from typing import Any, TypeVar

from .engine import Buffer
from .errors import DecodeError
from .numbers import U8, Number
from .packed_layout import Position, Run, has_nan, then

T = TypeVar("T")


class Input(Position):
    """A reader of bytes. `at` is the next one, and `last` where the last read began."""

    __slots__ = ("at", "data", "end", "last", "lenient", "overlong")

    def __init__(
        self, data: Buffer, lenient: bool, copy: bool = True, overlong: bool = False
    ) -> None:
        if isinstance(data, str):
            raise TypeError("expected bytes, found str; for hex, call hex_decode first")
        super().__init__()
        view = memoryview(data)
        if type(data) is not bytes and (copy or not view.c_contiguous):
            view = memoryview(data := view.tobytes())
        self.data: Any = data if copy else view.cast("B").toreadonly()
        self.at, self.last, self.end = 0, 0, view.nbytes
        self.lenient, self.overlong = lenient, overlong

    def left(self) -> int:
        return self.end - self.at

    def take(self, size: int, key: str) -> Any:
        self.last = at = self.at
        if at + size > self.end:
            raise self.truncated(size, key)
        self.at = at + size
        return self.data[at : at + size]

    def field(self, decode: Callable[[Any], T], key: str) -> T:
        try:
            return decode(self)
        except Exception:
            self.unwound.append(key)
            raise

    def number(self, kind: Number, key: str = "") -> Any:
        if not (size := kind.size):
            return kind.read(self, key)
        self.last = at = self.at
        if at + size > self.end:
            raise self.truncated(size, key)
        self.at = at + size
        return kind.layout.unpack_from(self.data, at)[0]

    def numbers(self, run: Run) -> Any:
        if (end := self.at + run.layout.size) <= self.end:
            values = run.layout.unpack_from(self.data, self.at)
            if not has_nan(values):
                self.at = end
                return values
        return [self.number(kind, key) for key, kind in run.fields]

    def length(self, length: Number | int, key: str = "") -> int:
        """A length that is stored as this number, or else one that was computed."""
        self.last = self.at
        found: int = length if isinstance(length, int) else self.number(length, key)
        if found < 0:
            raise self.refuse(f"the length is {found}", "invalid_length", key)
        return found

    def size(self, length: Number | int, key: str) -> int:
        """A `length` in bytes, all of which are there."""
        if (size := self.length(length, key)) <= self.end - self.at:
            return size
        if isinstance(length, int):
            raise self.truncated(size, key)
        raise self.too_long(size, "bytes", key)

    def boolean(self, key: str = "", kind: Number = U8, noun: str = "bool") -> bool:
        byte: int = self.number(kind, key)
        if byte > 1 and not self.lenient:
            problem = f"{noun} byte {byte} is neither 0 nor 1"
            problem += "; lenient=True reads it as 1"
            raise self.refuse(problem, f"invalid_{noun}", key)
        return byte != 0

    def flag(self, key: str = "") -> bool:
        return self.boolean(key, noun="flag")

    def skip(self, marker: bytes) -> bool:
        """Pass these bytes, if they come next."""
        end = self.at + len(marker)
        if is_next := end <= self.end and self.data[self.at : end] == marker:
            self.at = end
        return is_next

    def begin_word(self, kind: Number, mask: int) -> None:
        """Read the number that holds the next bit fields."""
        self.word = self.number(kind)
        if (unused := self.word & ~mask) and not self.lenient:
            problem = f"the unused bits {unused:#x} are set; lenient=True ignores them"
            raise self.refuse(problem, "unused_bits")

    def begin_version(self, kind: Number, oldest: int, newest: int) -> None:
        self.version = found = self.number(kind, "(version)")
        if found > newest:
            problem = f"version {found} is newer than {newest}; update this program"
            raise self.refuse(problem, "newer_version", "(version)")
        if found < oldest:
            problem = f"version {found} is older than {oldest}; migrate the file"
            raise self.refuse(problem, "older_version", "(version)")

    def literal(self, wanted: bytes, key: str, fault: str = "wrong_constant") -> None:
        found = bytes(self.data[self.at : min(self.at + len(wanted), self.end)])
        if not wanted.startswith(found):
            problem = f"found {found!r}, not {wanted!r}"
            if fault == "wrong_magic":
                problem = f"the data starts with {found!r}, not {wanted!r}"
                problem += "; it is another kind of file"
            raise self.fault(problem, fault, key)
        self.take(len(wanted), key)

    def constant(self, kind: Number, wanted: float, key: str = "") -> None:
        if not _is_same(kind, found := self.number(kind, key), wanted):
            raise self.refuse(f"found {found}, not {wanted}", "wrong_constant", key)

    def unused(self, kind: Number, filler: float, key: str) -> None:
        """A slot that the variant does not use, and that must hold `filler`."""
        found = self.number(kind, key)
        if not _is_same(kind, found, filler) and not self.lenient:
            problem = f"an unused slot holds {found}, not {filler}"
            raise self.refuse(f"{problem}; lenient=True ignores it", "unused_slot", key)

    def checksum(self, kind: Number, key: str, *spans: tuple[int, int]) -> None:
        crc = 0
        for start, end in spans:
            crc = zlib.crc32(memoryview(self.data)[start:end], crc)
        if (found := self.number(kind, key)) != crc:
            problem = f"the checksum is {found:#010x}, and that of the data {crc:#010x}"
            raise self.refuse(f"{problem}; the file is damaged", "wrong_checksum", key)

    def padding(
        self, multiple: int, key: str, fill: int = 0, is_from_file: bool = False
    ) -> None:
        raw = self.take(self.gap(self.at, multiple, key, is_from_file), key)
        if {*raw} - {fill} and not self.lenient:
            problem = f"the padding is not {fill or 'zero'}; lenient=True ignores it"
            raise self.refuse(problem, "invalid_padding", key)

    def sized(
        self, decode: Callable[[Any], Any], length: Number | int, key: str = ""
    ) -> Any:
        """Read a value that fills so many bytes."""
        size, outer = self.size(length, key), (self.start, self.end)
        self.start, self.end = self.at, self.at + size

        def close(value: T) -> T:
            self.expect_end(key)
            self.start, self.end = outer
            return value

        return then(self.field(decode, key), close)

    def expect_end(self, key: str = "") -> None:
        if extra := self.left():
            problem = f"the value ends here, with {_bytes(extra)} left over"
            raise self.fault(problem, "trailing_bytes", key)

    def truncated(self, size: int, key: str) -> DecodeError:
        problem = f"needs {_bytes(size)}, {_remain(self.left())}"
        return self.fault(problem, "truncated", key)

    def too_long(self, length: int, noun: str, key: str) -> DecodeError:
        problem = f"a length of {length:,} {noun} needs at least {_bytes(length)}"
        return self.refuse(f"{problem}, {_remain(self.left())}", "truncated", key)

    def too_deep(self, problem: str) -> DecodeError:
        return self.fault(problem, "too_deep")

    def refuse(self, problem: str, kind: str, key: str = "") -> DecodeError:
        """An error in what was last read."""
        self.at = self.last
        return self.fault(problem, kind, key)

    def fault(self, problem: str, kind: str, key: str = "") -> DecodeError:
        """An error where the reader stands."""
        self.unwound.append(key)
        return DecodeError(problem, kind, self.at, *self.where())


def _is_same(kind: Number, found: float, wanted: float) -> bool:
    if kind.bounds:
        return found == wanted
    return bool(kind.layout.pack(found) == kind.layout.pack(wanted))


def _bytes(count: int) -> str:
    return f"{count:,} byte{'s' * (count != 1)}"


def _remain(count: int) -> str:
    return f"{count:,} remain{'s' * (count == 1)}"
