"""Annotate the bytes of a packed file."""

import re
from collections.abc import Iterator

from ..._model.schema import Union, Variant, is_absent
from ..._model.types import Bool, Bytes, Integer, Named, Number, String
from ..interface import Data
from ..layout import Bits, Items, Layout, Maybe, Sentinel
from ..rows import Fault, Row, counted, extended, quoted, shown_number
from .lowering import lower
from .walk import Content, Sizing, Step, Walk, Word

_VARINT = re.compile(rb"[\x80-\xff]{0,9}[\0-\x7f]")
_TO_NUL = re.compile(rb"[^\0]*\0")


def shifted(layout: Layout, data: bytes) -> list[bytes]:
    return []


def explain(layout: Layout, data: Data, fault: Fault | None) -> list[Row]:
    rows = []
    for row, is_count in _rows(layout, bytes(data)):
        if fault and row.end > fault.offset:
            # With a count that the data cannot hold, the items there can still be read.
            if not (
                is_count and (row.start, "truncated") == (fault.offset, fault.kind)
            ):
                break
            row.fault, fault = fault, None
        rows.append(row)
    return rows


def _rows(layout: Layout, data: bytes) -> Iterator[tuple[Row, bool]]:
    """Each with whether it is a list's count, as far as the bytes have a meaning."""
    at, number = layout.version_offset, 0
    if layout.schema.magic and at <= len(data):
        yield Row(0, at, "(magic)", quoted(data[:at])), False
    if version := layout.schema.version:
        if not (raw := _stored(version.width, data, at, len(data))):
            return
        number = version.width.unpack(raw)
        yield Row(at, at + len(raw), "(version)", str(number)), False
        at += len(raw)

    walk = Walk(lower(layout.schema, number), _extended)
    todo = walk.start("", at, len(data))
    while todo:
        what, type_ = todo.what, walk.number(todo)
        if not (raw := _stored(type_ or what, data, at, min(todo.end, len(data)))):
            return
        number = type_.unpack(raw) if isinstance(type_, Integer) else 0
        if not (shown := _shown(walk, what, type_, raw)):
            return
        yield Row(at, at + len(raw), todo.path, shown), isinstance(what, Items)
        at += len(raw)
        todo = walk.after(todo, number, at)


def _stored(what: Step, data: bytes, at: int, end: int) -> bytes:
    """The bytes of a number or a string, or none where it is cut short."""
    if isinstance(what, Content):
        size = what.size
    elif not isinstance(what, Number) or not (size := what.encoding.size):
        found = (_VARINT if isinstance(what, Number) else _TO_NUL).match(data, at, end)
        return found[0] if found else b""
    return data[at : at + size] if 0 < size <= end - at else b""


def _shown(walk: Walk[str], what: Step, type_: Number | None, raw: bytes) -> str:
    if not type_:
        if isinstance(what, Content):
            return "(padding)" if what.is_padding else quoted(raw)
        return f"{quoted(raw[:-1])}, then a zero byte"
    if not isinstance(type_, Integer):
        return shown_number(type_, type_.unpack(raw))
    number = type_.unpack(raw)
    match what:
        case Named(name) | Sentinel(name):
            choice = walk.choices[name]
            held = f"({'tag ' * isinstance(choice, Union)}{number})"
            if case := walk.case(name, number):
                return f"{'absent' if is_absent(choice, case) else case.name} {held}"
            unknown = choice.unknown if isinstance(choice, Union) else None
            return f"{unknown.name} {held}" if unknown else ""
        case Bool():
            return "true" if number else "false"
        case Maybe():
            return "present" if number else "absent"
        case String() | Bytes() | Items():
            return counted(number, "item" if isinstance(what, Items) else "byte")
        case Sizing(size):
            return counted((number - size.plus) * size.unit, "byte")
        case Word(parts):
            return ", ".join(
                f"{name}={_bit_field(bits, number)}" for name, bits in parts
            )
    return str(number)


def _bit_field(bits: Bits, word: int) -> str:
    value = word >> bits.shift & (1 << bits.width) - 1
    if not isinstance(bits.type, Integer):
        return "true" if value else "false"
    return str(value if value in bits.type.bounds else value - (1 << bits.width))


def _extended(path: str, key: str | int | Variant) -> str:
    return path if isinstance(key, Variant) else extended(path, key)
