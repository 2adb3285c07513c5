"""The integers that `struct` lacks: varints, escapes, bit fields and mapped ones."""

from collections.abc import Callable, Mapping
from struct import Struct
from typing import Any, Literal

from .numbers import Number, bounds_of


def _zigzag(number: int) -> int:
    return 2 * number if number >= 0 else ~(2 * number)


def _unzigzag(number: int) -> int:
    return number >> 1 ^ -(number & 1)


class _Integer(Number):
    """An integer that reads and writes itself. Its `size` is 0."""

    bounds: range
    room = 0  # the bytes that it always takes, if it has a fixed width

    def __init__(self, name: str, bounds: range) -> None:
        super().__init__(name, Struct(""), bounds)


class _Variable(_Integer):
    """An integer in as few bytes as it needs, and at most `longest`."""

    size_in: Callable[[bytes], int]  # how many it takes, given those that are there
    pack: Callable[[int], bytes]
    unpack: Callable[[bytes], int | None]

    def __init__(self, name: str, bounds: range, longest: int) -> None:
        super().__init__(name, bounds)
        self.longest = longest
        singles = (bytes([byte]) for byte in range(256))
        self.short = [self.unpack(b) if self.size_in(b) == 1 else None for b in singles]

    def read(self, r: Any, key: str) -> int:
        data: bytes = r.data
        at: int = r.at
        r.last = at
        if at < r.end and (value := self.short[data[at]]) is not None:
            r.at = at + 1
            return value
        head = bytes(data[at : min(at + self.longest, r.end)])
        size = self.size_in(head)
        raw = r.take(size, key) if size <= self.longest else None
        if not raw or (value := self.unpack(raw)) is None or value not in self.bounds:
            problem = f"the varint is no valid {self.name}"
            raise r.refuse(problem, "invalid_varint", key)
        if not (r.lenient or r.overlong) and len(self.pack(value)) != size:
            problem = f"the varint {value} has more bytes than it needs"
            raise r.refuse(f"{problem}; lenient=True reads it", "overlong_varint", key)
        return value

    def write(self, w: Any, value: int) -> None:
        w.out += self.pack(value)


class Varint(_Variable):
    """Seven bits to a byte. `stop` is the top bit of the last byte, and of no other."""

    def __init__(
        self,
        name: str,
        bits: int,
        form: Literal["varu", "vari", "zigzag", "vlq"],
        stop: int = 0,
    ) -> None:
        self.form, self.stop = form, stop
        self.order = -1 if form == "vlq" else 1  # a vlq has its highest bits first
        self.highest = bounds_of(7, is_signed=form == "vari")
        is_signed = form in ("vari", "zigzag")
        super().__init__(name, bounds_of(bits, is_signed), (bits + 6) // 7)

    def size_in(self, head: bytes) -> int:
        ends = (at for at, byte in enumerate(head) if byte >> 7 == self.stop)
        return next(ends, len(head)) + 1

    def pack(self, value: int) -> bytes:
        value = _zigzag(value) if self.form == "zigzag" else value
        raw, more = bytearray(), (not self.stop) << 7
        while value not in self.highest:
            raw.append(value & 0x7F | more)
            value >>= 7
        raw.append(value & 0x7F | more)
        raw = raw[:: self.order]
        raw[-1] ^= 0x80
        return bytes(raw)

    def unpack(self, raw: bytes) -> int:
        value = -1 if self.form == "vari" and raw[-1] & 0x40 else 0
        for byte in raw[:: -self.order]:
            value = value << 7 | byte & 0x7F
        return _unzigzag(value) if self.form == "zigzag" else value


class Prefixed(_Variable):
    """The first byte's trailing zeros count the bytes that follow, as in MLIR."""

    def __init__(self, name: str) -> None:
        super().__init__(name, bounds_of(64, is_signed=False), 9)

    def size_in(self, head: bytes) -> int:
        return ((head[0] & -head[0]).bit_length() or 9) if head else 1

    def pack(self, value: int) -> bytes:
        if (size := (value.bit_length() + 6) // 7 or 1) > 8:
            return b"\0" + value.to_bytes(8, "little")
        return (2 * value + 1 << size - 1).to_bytes(size, "little")

    def unpack(self, raw: bytes) -> int:
        return int.from_bytes(raw, "little") >> min(len(raw), 8)


class Escaped(_Variable):
    """`first`, or one of its greatest numbers and then the wider type that it names."""

    def __init__(self, name: str, first: Number, escapes: Mapping[int, Any]) -> None:
        self.first, self.escapes, self.least = first, escapes, min(escapes)
        *_, widest = escapes.values()
        super().__init__(name, widest.bounds, first.size + widest.size)

    def _first_of(self, raw: bytes) -> int:
        size = self.first.size
        return self.first.layout.unpack_from(raw, 0)[0] if len(raw) >= size else 0

    def size_in(self, head: bytes) -> int:
        wider = self.escapes.get(self._first_of(head))
        return self.first.size + (wider.size if wider else 0)

    def pack(self, value: int) -> bytes:
        if value < self.least:
            return bytes(self.first.layout.pack(value))
        escape, wider = next(e for e in self.escapes.items() if value in e[1].bounds)
        return bytes(self.first.layout.pack(escape) + wider.layout.pack(value))

    def unpack(self, raw: bytes) -> int | None:
        if wider := self.escapes.get(first := self._first_of(raw)):
            return int(wider.layout.unpack_from(raw, self.first.size)[0])
        return first if first < self.least else None


class BitField(_Integer):
    """Some bits of the word that is being read or written, from `shift` up."""

    def __init__(self, name: str, bits: int, is_signed: bool, shift: int) -> None:
        super().__init__(name, bounds_of(bits, is_signed))
        self.shift, self.mask = shift, (1 << bits) - 1

    def read(self, r: Any, key: str) -> int:
        value: int = r.word >> self.shift & self.mask
        return value if value in self.bounds else value - self.mask - 1

    def write(self, w: Any, value: int) -> None:
        w.word |= (value & self.mask) << self.shift


class Mapped(_Integer):
    """An integer that is `stored` as `value / unit + plus`, perhaps in zigzag order."""

    def __init__(
        self, name: str, bounds: range, stored: Number, plus: int, is_zigzag: bool
    ) -> None:
        super().__init__(name, bounds)
        self.stored, self.room = stored, stored.size
        self.unit, self.plus, self.is_zigzag = bounds.step, plus, is_zigzag

    def read(self, r: Any, key: str) -> int:
        number: int = r.number(self.stored, key)
        number = _unzigzag(number) if self.is_zigzag else number
        if (value := (number - self.plus) * self.unit) not in self.bounds:
            problem = f"{value} is out of range for {self.name}"
            raise r.refuse(problem, "out_of_range", key)
        return value

    def write(self, w: Any, value: int) -> None:
        number = value // self.unit + self.plus
        w.number(self.stored, _zigzag(number) if self.is_zigzag else number)
