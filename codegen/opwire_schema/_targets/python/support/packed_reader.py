"""Read the parts of the packed wire: in order, with no padding.

`key` names a part in its record. It joins an error's path as the error passes by.
"""

import gc
import struct
import threading
from collections.abc import Callable, Mapping
from io import SEEK_CUR, BytesIO
from typing import Any, TypeAlias, TypeVar

from .cursor import MAX_DEPTH, MAX_EMPTY_ITEMS, Cursor, Steps
from .engine import Buffer
from .errors import DecodeError
from .numbers import U8, U32, Number, Run
from .values import Value

T = TypeVar("T")
Decode: TypeAlias = Callable[["Reader"], T]
Count: TypeAlias = Number | int  # what holds a list's count, or an array's own

_LARGE = 10_000  # bytes
# Faster than `unpack`: a small length, and a small count with the first length.
_SHORT = {U32.layout.pack(size): size for size in range(256)}
_STARTS = {a + b: (n, m) for a, n in [*_SHORT.items()][1:9] for b, m in _SHORT.items()}


class Reader(Cursor):
    __slots__ = ("lenient", "read", "size", "stream")

    def __init__(self, data: Buffer, lenient: bool) -> None:
        if isinstance(data, str):
            raise TypeError("expected bytes, found str; for hex, call hex_decode first")
        super().__init__()
        data = data if type(data) is bytes else memoryview(data).tobytes()
        self.stream, self.size = BytesIO(data), len(data)
        self.read = self.stream.read
        self.lenient = lenient

    def whole(self, decode: Decode[Any]) -> Any:
        """Read the root value, which must use up the data."""
        # Decoding makes no garbage, and scanning what it makes would double its time.
        # The collector is the whole process's, so it stays on beside other threads.
        pauses = self.size > _LARGE and gc.isenabled() and threading.active_count() == 1
        try:
            if pauses:
                gc.disable()
            value = self.run(decode, limit=MAX_DEPTH)
        except DecodeError as error:
            problem, kind, offset = error.args[:3]
            raise DecodeError(problem, kind, offset, *self.where()) from None
        finally:
            if pauses:
                gc.enable()
        if extra := self.size - self.stream.tell():
            problem = f"the value ends here, with {_bytes(extra)} left over"
            raise self.fault(problem, "trailing_bytes")
        return value

    def magic(self, wanted: bytes) -> None:
        if not wanted.startswith(found := self.read(len(wanted))):
            problem = f"the data starts with {found!r}, not {wanted!r}"
            problem += "; it is another kind of file"
            raise self.fault(problem, "wrong_magic", "(magic)", len(found))
        if found != wanted:
            raise self.truncated(len(wanted), found, "(magic)")

    def version(self, kind: Number, oldest: int, newest: int) -> None:
        if (found := self.number(kind, "(version)")) > newest:
            problem = f"version {found} is newer than {newest}; update this program"
            raise self.fault(problem, "newer_version", "(version)", kind.size)
        if found < oldest:
            problem = f"version {found} is older than {oldest}; migrate the file"
            raise self.fault(problem, "older_version", "(version)", kind.size)

    def field(self, decode: Decode[T], key: str) -> T:
        try:
            return decode(self)
        except Exception:
            self.unwound.append(key)
            raise

    def number(self, kind: Number, key: str = "") -> Any:
        read = self.read
        try:
            return kind.layout.unpack(raw := read(kind.size))[0]
        except struct.error:
            raise self.truncated(kind.size, raw, key) from None

    def numbers(self, run: Run) -> Any:
        read = self.read
        try:
            return run.layout.unpack(raw := read(run.size))
        except struct.error:
            self.stream.seek(-len(raw), SEEK_CUR)
        return [self.number(kind, key) for key, kind in run.fields]  # one will fail

    def unused(self, kind: Number, filler: float, key: str) -> None:
        """A slot that the variant does not use, and that must hold `filler`'s bits."""
        if len(raw := self.read(kind.size)) < kind.size:
            raise self.truncated(kind.size, raw, key)
        if raw != kind.layout.pack(filler) and not self.lenient:
            [found] = kind.layout.unpack(raw)
            problem = f"an unused slot holds {found}, not {filler}"
            problem += "; lenient=True ignores it"
            raise self.fault(problem, "unused_slot", key, kind.size)

    def boolean(self, key: str = "", noun: str = "bool") -> bool:
        byte: int = self.number(U8, key)
        if byte > 1 and not self.lenient:
            problem = f"{noun} byte {byte} is neither 0 nor 1"
            problem += "; lenient=True reads it as 1"
            raise self.fault(problem, f"invalid_{noun}", key, 1)
        return byte != 0

    def optional(self, decode: Decode[Any], key: str = "", none: object = None) -> Any:
        return self.field(decode, key) if self.boolean(key, "flag") else none

    def blob(self, key: str = "", prefix: Number = U32) -> bytes:
        size = self.number(prefix, key)
        if len(raw := self.read(min(size, self.size))) < size:
            self.stream.seek(-len(raw), SEEK_CUR)
            raise self.too_long(size, "bytes", prefix, key)
        return raw

    def string(self, key: str = "", prefix: Number = U32) -> str:
        raw = self.blob(key, prefix)
        try:
            return raw.decode()
        except UnicodeDecodeError as error:
            byte, back = raw[error.start], len(raw) - error.start
            problem = f"the string is not UTF-8 from byte value {byte:#04x} on"
            raise self.fault(problem, "invalid_utf8", key, back) from None

    def count(self, count: Count, key: str, empty: bool = False) -> int:
        """How many items follow. With `empty`, they take no bytes."""
        if isinstance(count, int):
            length, back = count, 0
        else:
            length, back = self.number(count, key), count.size
            if length > self.size - self.stream.tell() and not empty:
                raise self.too_long(length, "items", count, key)
        if empty and (problem := self.spend_empty_items(length)):
            raise self.fault(problem, "too_many_items", key, back)
        return length

    def items(
        self, decode: Decode[T], key: str = "", count: Count = U32
    ) -> tuple[T, ...]:
        values: list[T] = []
        length = self.count(count, key)
        try:
            for _ in range(length):
                values.append(decode(self))
        except Exception:
            self.unwound += len(values), key
            raise
        return tuple(values)

    def vector(self, kind: Number, key: str = "", count: Count = U32) -> Any:
        """`items` that are numbers."""
        read, times, start = self.read, kind.times, self.stream.tell()
        try:
            if isinstance(count, int):
                layout = times(count)
            else:
                layout = times(count.layout.unpack(read(count.size))[0])
            return layout.unpack(read(layout.size))
        except struct.error:
            self.stream.seek(start)
        return self.items(lambda r: r.number(kind), key, count)  # one will fail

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
        self, decode: Decode[T], key: str = "", count: Count = U32
    ) -> tuple[T, ...]:
        """Decode one zero-size item, and repeat it up to the limit."""
        values: list[T] = []
        length = self.count(count, key, empty=True)
        try:
            while left := length - len(values):
                before = self.empty_items
                value, times = decode(self), left - 1
                if inside := self.empty_items - before:
                    times = min(times, (MAX_EMPTY_ITEMS - self.empty_items) // inside)
                    self.empty_items += times * inside
                values += [value] * (1 + times)
        except Exception:
            self.unwound += len(values), key
            raise
        return tuple(values)

    def deep_items(
        self, decode: Decode[Any], count: Count = U32, empty: bool = False
    ) -> Steps[tuple[Any, ...]]:
        """`items` of a recursive type."""
        values = []
        for index in range(self.count(count, "", empty)):
            values.append((yield index, decode))
        return tuple(values)

    def fallback(self, raw: bytes, choice: "_Choice", key: str) -> bytes:
        """What lenient reading makes of an unknown tag or value."""
        kind, name, noun, fallback, shown = choice
        if len(raw) < kind.size:
            raise self.truncated(kind.size, raw, key)
        if fallback is None:
            advice = "the data is damaged, or from a newer schema"
        elif self.lenient:
            return kind.layout.pack(fallback)
        else:
            advice = f"lenient=True reads it as {shown}"
        problem = f"{name} has no {noun} {kind.layout.unpack(raw)[0]}; {advice}"
        raise self.fault(problem, f"unknown_{noun}", key, kind.size)

    def truncated(self, size: int, found: bytes, key: str) -> DecodeError:
        problem = f"needs {_bytes(size)}, {_remain(len(found))}"
        return self.fault(problem, "truncated", key, len(found))

    def too_long(self, length: int, noun: str, prefix: Number, key: str) -> DecodeError:
        problem = f"a length of {length:,} {noun} needs at least {_bytes(length)}"
        problem += f", {_remain(self.size - self.stream.tell())}"
        return self.fault(problem, "truncated", key, prefix.size)

    def too_deep(self, problem: str) -> DecodeError:
        return self.fault(problem, "too_deep")

    def fault(
        self, problem: str, kind: str, key: str = "", back: int = 0
    ) -> DecodeError:
        """The error lies `back` bytes before the next one to be read."""
        self.unwound.append(key)
        return DecodeError(problem, kind, self.stream.tell() - back, *self.where())


# Its number, its name, "tag" or "value", and its fallback's number and name.
_Choice: TypeAlias = tuple[Number, str, str, int | None, object]


def enum(
    kind: Number, name: str, members: Mapping[int, object], fallback: int | None = None
) -> Callable[..., Any]:
    size, known = kind.size, {kind.layout.pack(n): m for n, m in members.items()}
    choice = kind, name, "value", fallback, fallback is None or repr(members[fallback])

    def decode(r: Reader, key: str = "", none: object = None) -> Any:
        read = r.read
        if (raw := read(size)) not in known:
            raw = r.fallback(raw, choice, key)
        return known[raw] or none

    return decode


def union(
    kind: Number,
    name: str,
    variants: Mapping[int, tuple[str, Decode[Any] | Value]],
    fallback: int | None = None,
) -> Callable[..., Any]:
    """A variant with no payload is given as its one value, in place of a function."""
    size, known = kind.size, {kind.layout.pack(n): v for n, v in variants.items()}
    bare = {raw: value for raw, (_, value) in known.items() if not callable(value)}
    choice = kind, name, "tag", fallback, fallback is None or variants[fallback][0]

    def decode(r: Reader, key: str = "") -> Any:
        read = r.read
        if (raw := read(size)) in bare:
            return bare[raw]
        variant, payload = known.get(raw) or known[r.fallback(raw, choice, key)]
        try:
            return payload(r) if callable(payload) else payload
        except Exception:
            r.unwound.append((key, variant))
            raise

    return decode


def blank(cls: type) -> Callable[[], Any]:
    """A twin of a frozen class whose fields can be assigned, which is the fastest way
    to fill them. Setting `__class__` then makes an instance the real thing."""
    return type(cls.__name__, cls.__bases__, {"__slots__": vars(cls)["__slots__"]})


def _bytes(count: int) -> str:
    return f"{count:,} byte{'s' * (count != 1)}"


def _remain(count: int) -> str:
    return f"{count:,} remain{'s' * (count == 1)}"
