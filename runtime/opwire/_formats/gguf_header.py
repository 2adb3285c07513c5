"""Parse the header of one GGUF file: its metadata and its table of tensors."""

import math
import mmap
import struct
from collections import Counter
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from _opwire_common.files import MIB
from opwire._base.errors import DOWNLOAD_AGAIN, FileError
from opwire._base.limits import (
    GGUF_ENTRIES,
    GGUF_ITEMS,
    GGUF_NESTING,
    PARSED_BYTES,
    TENSOR_RANK,
    TENSOR_VALUES,
)
from opwire._tensors.gguf_types import TYPE_BY_ID

MAGIC = b"GGUF"
KEY_COUNT_AT = 16  # after the magic, a u32 version and a u64 count of tensors

_VERSIONS = (2, 3)

# Value types. The scalars are given as `struct` codes.
_SCALARS = {
    0: "B",
    1: "b",
    2: "H",
    3: "h",
    4: "I",
    5: "i",
    6: "f",
    7: "?",
    10: "Q",
    11: "q",
    12: "d",
}
STRING = 8
ARRAY = 9

# The fewest bytes that one of each can take, to test a count before trusting it.
_MIN_KEY_BYTES = 13
_MIN_TENSOR_BYTES = 24
_MIN_STRING_BYTES = 8
_MIN_ARRAY_BYTES = 12

_WINDOW_BYTES, _SLOW_RUN = 1 << 16, 100  # of strings, read at once and one by one

# In a file of many gigabytes a damaged count may still fit, so each has a limit too.
_BUDGETS = {
    "keys": GGUF_ENTRIES,
    "tensors": GGUF_ENTRIES,
    "arrays": GGUF_ENTRIES,
    "elements": GGUF_ITEMS,
}


class TensorEntry(NamedTuple):
    name: str
    shape: tuple[int, ...]  # in NumPy's order
    type: str  # its name, or "type 9" for one that opwire lacks
    offset: int  # from the start of the data


class Header(NamedTuple):
    metadata: dict[str, Any]
    key_spans: dict[str, tuple[int, int]]  # the bytes of each key with its value
    tensors: list[TensorEntry]
    big_endian: bool
    size: int  # in bytes, without padding


def read_header(path: Path, data: mmap.mmap) -> Header:
    """Parse `data`, which starts with the magic. `path` is for error messages."""
    reader = _Reader(path, data)
    reader.version()
    reader.subject = "tensor count"
    tensor_count = reader.count("tensors", _MIN_TENSOR_BYTES)
    reader.subject = "key count"
    key_count = reader.count("keys", _MIN_KEY_BYTES)

    metadata: dict[str, Any] = {}
    spans = {}
    for _ in range(key_count):
        start = reader.offset
        key = reader.name("key", taken=metadata)
        metadata[key] = reader.value()
        spans[key] = start, reader.offset

    tensors: dict[str, TensorEntry] = {}
    for _ in range(tensor_count):
        name = reader.name("tensor", taken=tensors)
        tensors[name] = reader.tensor(name)

    big_endian = reader.order == ">"
    return Header(metadata, spans, list(tensors.values()), big_endian, reader.offset)


class _Reader:
    """A cursor that checks every read, and knows what it is reading for errors."""

    def __init__(self, path: Path, data: mmap.mmap) -> None:
        self.path = path
        self.data = data
        self.order = "<"
        self.subject = "version"
        self.offset = len(MAGIC)
        self.field_start = self.offset
        self.counted: Counter[str] = Counter()

    def error(self, problem: str, advice: str = DOWNLOAD_AGAIN) -> FileError:
        where = f"{self.path}: {self.subject} at byte {self.field_start}"
        return FileError(f"{where}: {problem}", remediation=advice)

    def take(self, size: int) -> bytes:
        self.field_start = self.offset
        remaining = len(self.data) - self.offset
        if size > remaining:
            raise self.error(f"needs {size} bytes, {remaining} remain")
        self.offset += size
        if self.offset > PARSED_BYTES:
            raise self.error(
                f"the header passes its limit of {PARSED_BYTES // MIB} MiB"
            )
        return self.data[self.field_start : self.offset]

    def scalar(self, code: str) -> Any:
        layout = self.order + code
        return struct.unpack(layout, self.take(struct.calcsize(layout)))[0]

    def count(self, items: str, item_bytes: int) -> int:
        count: int = self.scalar("Q")
        remaining = len(self.data) - self.offset
        if count * item_bytes > remaining:
            raise self.error(f"declares {count} {items}, but {remaining} bytes remain")
        if (kind := "elements" if items == "strings" else items) in _BUDGETS:
            self.counted[kind] += count
            if self.counted[kind] > (most := _BUDGETS[kind]):
                limit = f"the limit is {most} {kind} in a file"
                raise self.error(f"declares {count} {items}; {limit}")
        return count

    def version(self) -> None:
        """Check the version, which is also the only sign of the byte order."""
        raw = self.take(4)
        little, big = int.from_bytes(raw, "little"), int.from_bytes(raw, "big")
        self.order = ">" if big < little else "<"
        if (version := min(little, big)) not in _VERSIONS:
            raise self.error(
                f"found GGUF version {version}, expected 2 or 3",
                "convert the model again",
            )

    def name(self, kind: str, taken: Container[str]) -> str:
        self.subject = f"name of a {kind}"
        name = self.string()
        self.subject = f"{kind} {name!r:.200}"
        if name in taken:
            raise self.error("the name is repeated", "convert the model again")
        return name

    def string(self) -> str:
        try:
            return self.take(self.count("bytes of text", 1)).decode()
        except UnicodeDecodeError:
            raise self.error("the text is not UTF-8") from None

    def strings(self, count: int) -> list[str]:
        """`string`, many times: vocabularies make this the cost of opening."""
        strings: list[str] = []
        while left := count - len(strings):
            one_by_one = (self.string() for _ in range(min(left, _SLOW_RUN)))
            strings += (left >= _SLOW_RUN and self._short_strings(left)) or one_by_one
        return strings

    def _short_strings(self, most: int) -> list[str]:
        """The next strings at once, as far as they are of 1 to 255 bytes, none zero."""
        end = min(self.offset + _WINDOW_BYTES, PARSED_BYTES)
        window = bytearray(self.data[self.offset : end])
        size = max(0, len(window) - 7)
        words = np.ndarray(
            size, self.order + "u8", window, strides=(1,)
        )  # at each byte
        starts = np.flatnonzero((words > 0) & (words < 256))[:most]
        ends = starts + 8 + words[starts].astype(np.intp)
        follows = (starts == np.append(0, ends)[:-1]) & (ends <= len(window))
        if not (count := int(np.logical_and.accumulate(follows).sum())):
            return []
        words[starts[:count]] = 0
        joined = window[: ends[count - 1]]
        with suppress(UnicodeDecodeError):  # which `string` then reports
            if joined.count(0) == 8 * count:
                strings = joined.decode().split("\0" * 8)[1:]
                self.offset += len(joined)
                return strings
        return []

    def value_type(self) -> int:
        kind: int = self.scalar("I")
        if kind not in _SCALARS and kind not in (STRING, ARRAY):
            raise self.error(f"unknown value type {kind}")
        return kind

    def value(self) -> Any:
        kind = self.value_type()
        if kind == ARRAY:
            return self.array(depth=1)
        return self.string() if kind == STRING else self.scalar(_SCALARS[kind])

    def array(self, depth: int) -> list[Any]:
        kind = self.value_type()
        if kind == STRING:
            return self.strings(self.count("strings", _MIN_STRING_BYTES))
        if kind == ARRAY:
            if depth == GGUF_NESTING:
                raise self.error(f"arrays are nested more than {GGUF_NESTING} deep")
            count = self.count("arrays", _MIN_ARRAY_BYTES)
            return [self.array(depth + 1) for _ in range(count)]
        dtype = np.dtype(self.order + _SCALARS[kind])
        size = self.count("elements", dtype.itemsize) * dtype.itemsize
        values: list[Any] = np.frombuffer(self.take(size), dtype).tolist()
        return values

    def tensor(self, name: str) -> TensorEntry:
        rank = self.scalar("I")
        if rank > TENSOR_RANK:
            raise self.error(f"has {rank} dimensions, expected at most {TENSOR_RANK}")
        shape = tuple(reversed([self.scalar("Q") for _ in range(rank)]))
        if math.prod(max(size, 1) for size in shape) > TENSOR_VALUES:
            raise self.error(f"the shape {shape} is impossibly large")

        type_id = self.scalar("I")
        if type_id not in TYPE_BY_ID:
            return TensorEntry(name, shape, f"type {type_id}", self.scalar("Q"))
        kind = TYPE_BY_ID[type_id]
        if (length := shape[-1] if shape else 1) % kind.block_values:
            raise self.error(
                f"rows of {length} values are not whole {kind.name} blocks "
                f"of {kind.block_values}"
            )
        return TensorEntry(name, shape, kind.name, self.scalar("Q"))
