"""Serve packages without a `_support` folder that import this one's types.

They call `read_X` and `write_X` with their own reader and writer, which keep a path
at all times. Each such call runs this package's codec, and hands back its errors.
"""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from .cursor import MAX_DEPTH, Cursor
from .errors import DecodeError, EncodeError
from .packed_reader import Reader
from .packed_writer import Writer


def functions(module: Mapping[str, Any]) -> Callable[[str], Any]:
    """A `__getattr__` for the module with these globals."""

    def find(name: str) -> Any:
        verb, _, type_ = name.partition("_")
        ours, run = ("decode", _read) if verb == "read" else ("encode", _write)
        if verb not in ("read", "write") or f"{ours}_{type_}" not in module:
            raise AttributeError(f"{module['__name__']} has no attribute {name!r}")
        head = module["_tables"].TABLE["version"]
        return partial(run, module[f"{ours}_{type_}"], head[2] if head else 0)

    return cache(find)


def _read(decode: Any, version: int, theirs: Any) -> Any:
    r = Reader(theirs.data, theirs.lenient)
    r.stream.seek(theirs.at)
    r.empty_items, r.version = theirs.empty_items, version
    try:
        value = r.run(decode, limit=MAX_DEPTH)
    except DecodeError as error:
        raise _moved(theirs, r).fault(*error.args[:3]) from None
    theirs.at, theirs.empty_items = r.stream.tell(), r.empty_items
    return value


def _write(encode: Any, version: int, theirs: Any, value: object) -> None:
    w = Writer()
    w.empty_items, w.version = theirs.empty_items, version
    try:
        theirs.out += w.whole(encode, value)
    except EncodeError as error:
        raise _moved(theirs, w).misfit(error.args[0]) from None
    theirs.empty_items = w.empty_items


def _moved(theirs: Any, ours: Cursor) -> Any:
    path, variant = ours.where()
    theirs.path += [path] if path else []
    if variant:
        theirs.enter_variant(variant)
    return theirs
