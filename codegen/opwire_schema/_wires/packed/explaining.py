"""Annotate the bytes of a packed file."""

from collections.abc import Iterator
from typing import assert_never

from ..._model.types import Float, Integer, Number, Terminator
from ..interface import Data
from ..layout import Layout
from ..rows import Fault, Row, counted, extended, quoted, shown_number
from ..steps import (
    Blob,
    Boolean,
    Case,
    Checksum,
    Constant,
    Derived,
    Frame,
    Lookup,
    Marker,
    Maybe,
    Members,
    Program,
    Repeat,
    Store,
    Switch,
    Text,
    Word,
)
from .program import program
from .walk import (
    Choose,
    Content,
    Numberless,
    Task,
    Walk,
    bit_field,
    number_of,
)

_LONGEST_NUMBER = 32  # bytes


def shifted(layout: Layout, data: bytes) -> list[bytes]:
    return []


def explain(layout: Layout, data: Data, fault: Fault | None) -> list[Row]:
    rows = []
    for row, is_count in _rows(program(layout.schema), data):
        if fault and row.end > fault.offset:
            # With a count that the data cannot hold, the items there can still be read.
            if not (
                is_count and (row.start, "truncated") == (fault.offset, fault.kind)
            ):
                break
            row.fault, fault = fault, None
        rows.append(row)
    return rows


def _rows(steps: Program, data: Data) -> Iterator[tuple[Row, bool]]:
    """Each row and whether it is a list's count, until the bytes make no sense."""
    at, version = 0, 0
    if steps.magic:
        if not (raw := _stored(steps.magic, data, 0, len(data))):
            return
        yield Row(0, at := len(raw), "(magic)", quoted(raw)), False
    if steps.version:
        if not (raw := _stored(steps.version.width, data, at, len(data))):
            return
        version = steps.version.width.unpack(raw)
        yield Row(at, at + len(raw), "(version)", str(version)), False
        at += len(raw)

    walk = Walk(steps, version, _extended)
    state = walk.start("", at, len(data))
    while todo := state.todo:
        what, type_ = todo.what, number_of(todo.what)
        if not (raw := _stored(what, data, at, min(todo.end, len(data)))):
            return
        if not (shown := _shown(steps, walk, what, type_, raw)):
            return
        yield Row(at, at + len(raw), todo.path, shown), isinstance(what, Repeat)
        at += len(raw)
        size = len(raw) - isinstance(what, Text | Blob)
        number = type_.unpack(raw) if isinstance(type_, Integer) else size
        state = walk.after(state, number, at)


def _stored(what: Task, data: Data, at: int, end: int) -> bytes:
    """The bytes of a number or a string, or none where it is cut short."""
    match number_of(what) or what:
        case Integer() as number:
            size = number.size_in(data[at : at + _LONGEST_NUMBER])
        case Float(encoding=encoding):
            size = encoding.size
        case Constant(value=bytes(value)):
            size = len(value)
        case Text(Terminator(byte)) | Blob(Terminator(byte)):
            size = data.find(bytes([byte]), at, end) + 1 - at
        case _:
            assert isinstance(what, Content)
            size = what.size
    return data[at : at + size] if 0 < size <= end - at else b""


def _shown(
    steps: Program, walk: Walk[str], what: Task, type_: Number | None, raw: bytes
) -> str:
    if not type_:
        if isinstance(what, Text | Blob):
            last = f"the byte {raw[-1]:#04x}" if raw[-1] else "a zero byte"
            return f"{quoted(raw[:-1])}, then {last}"
        is_padding = isinstance(what, Content) and what.fill is not None
        return "(padding)" if is_padding else quoted(raw)
    if not isinstance(type_, Integer):
        return shown_number(type_, type_.unpack(raw))
    if isinstance(what, Derived | Constant) and len(raw) > 1 and raw.isalpha():
        return f"{type_.unpack(raw)} ({quoted(raw)})"  # such as a PNG chunk's type
    if isinstance(what, Maybe) and isinstance(what.presence, Marker):
        if raw == what.presence.data:
            return "absent"
        what = what.item
    return _meaning(steps, walk, what, type_.unpack(raw))


def _meaning(steps: Program, walk: Walk[str], what: Task, number: int) -> str:
    assert not isinstance(what, Numberless)
    match what:
        case Choose(Switch(word=Integer()) as union):
            tag = union.tag.from_word(number)
            if not (case := walk.cases(union).get(tag)) or not case.body:
                return ""
            fields = _meaning(steps, walk, case.body.entries[0], number)
            return ", ".join(filter(None, [_case(walk, union, tag), fields]))
        case Choose(choice):
            return _case(walk, choice, number)
        case Lookup(name):
            return _case(walk, steps.enums[name], number) or str(number)
        case Store(_, step):
            return _meaning(steps, walk, step, number)
        case Boolean():
            return "true" if number else "false"
        case Maybe():
            return "present" if number else "absent"
        case Text() | Blob() | Frame() | Repeat():
            return counted(number, "item" if isinstance(what, Repeat) else "byte")
        case Checksum():
            return f"CRC-32 {number:08x}"
        case Word(_, entries):
            values = ((e, bit_field(e, number)) for e in entries if e.name)
            return ", ".join(
                f"{e.name}={_meaning(steps, walk, e, n)}" for e, n in values
            )
        case Integer() | Float() | Derived() | Constant():
            return str(number)
        case _:
            assert_never(what)


def _case(walk: Walk[str], choice: Switch | Members, number: int) -> str:
    """The name that a number reads as, if need be by the fallback; or nothing."""
    case = walk.cases(choice).get(number) or choice.fallback
    if isinstance(choice, Switch):
        name = case.name if case else choice.unknown
        return f"{name} (tag {number})" if name else ""
    if not case:
        return str(number) * choice.is_open
    return f"{'absent' if case == choice.absent else case.name} ({number})"


def _extended(path: str, key: str | int | Case) -> str:
    return path if isinstance(key, Case) else extended(path, key)
