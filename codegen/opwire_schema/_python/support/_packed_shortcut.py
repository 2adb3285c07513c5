"""The packed wire's faster codecs: the engine, or else one in Python."""

import gc
import sys
from io import BytesIO
from typing import Any

from ._packed_fast_reader import Readers
from ._packed_fast_writer import Writers
from ._shortcuts import Codec, Table, on_the_engine
from ._source import DECLINING, layout_of

_LARGE = 10_000  # bytes, from which the collector would scan the new values repeatedly


def fastest(table: Table) -> Codec | None:
    whole = merged(table)
    return (on_the_engine(whole) or InPython(whole)) if whole else None


def merged(table: Table) -> Table | None:
    """The table with the types of its imports, if those have tables that fit it."""
    types: dict[str, Any] = {}
    tables = [table]
    for each in tables:
        if not each or each["format"] != table["format"]:
            return None
        tables += each["imports"]
        if any(types.setdefault(n, t) is not t for n, t in each["types"].items()):
            return None
    return {**table, "types": types}


class InPython:
    """Functions that are compiled from the table, each when it is first needed."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.readers = [Readers(table["types"], lenient) for lenient in (False, True)]
        self.writers = Writers(table["types"])
        self.head: bytes = table["magic"]
        if table["version"]:
            width, _, newest = table["version"]
            self.head += layout_of(width).pack(newest)

    def decode(self, data: Any, lenient: bool, /) -> Any:
        if self.could_pass_the_depth_limit():
            return NotImplemented
        try:
            data = data if type(data) is bytes else memoryview(data).tobytes()
        except TypeError:
            return NotImplemented
        # Reading too much takes the spare byte, so no read needs a check of its own.
        stream = BytesIO(data + b"\0")
        readers = self.readers[bool(lenient)]
        pauses = len(data) > _LARGE and gc.isenabled()
        try:
            if pauses:
                gc.disable()
            if not self.accepts_head(stream.read(len(self.head))):
                return NotImplemented
            value = readers.function(self.table["root"])(stream.read)
        except DECLINING:
            return NotImplemented
        finally:
            readers.forget()
            if pauses:
                gc.enable()
        return value if stream.tell() == len(data) else NotImplemented

    def encode(self, value: Any, /) -> Any:
        if self.could_pass_the_depth_limit():
            return NotImplemented
        out = [self.head.decode("latin-1")]
        try:
            self.writers.function(self.table["root"])(out, value)
        except DECLINING:
            return NotImplemented
        return "".join(out).encode("latin-1")

    def accepts_head(self, head: bytes) -> bool:
        magic, version = self.table["magic"], self.table["version"]
        if head == self.head or not version or not head.startswith(magic):
            return head == self.head
        width, oldest, newest = version
        return bool(oldest <= layout_of(width).unpack(head[len(magic) :])[0] <= newest)

    def could_pass_the_depth_limit(self) -> bool:
        """Python's limit stops the functions, and a call covers four levels at most."""
        table = self.table
        return bool(
            table["is_deep"] and 4 * sys.getrecursionlimit() > table["max_depth"]
        )
