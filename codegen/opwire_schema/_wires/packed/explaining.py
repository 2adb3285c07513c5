"""Annotate the bytes of a packed file."""

from collections.abc import Iterable, Iterator

from ..._model.schema import Variant
from ..._model.types import Bool, Bytes, Integer, Named, String
from ..interface import Unread
from ..layout import Items, Layout, Maybe, Sentinel
from ..rows import Fault, Row, counted, extended, quoted, shown_cases, shown_number
from .walk import Content, Walk


def unread(layout: Layout, data: bytes) -> Iterable[Unread]:
    return ()  # a reader refuses trailing bytes


def explain(layout: Layout, data: bytes, fault: Fault | None) -> list[Row]:
    rows = []
    for row, is_count in _rows(layout, data):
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
    at = layout.version_offset
    if layout.schema.magic and at <= len(data):
        yield Row(0, at, "(magic)", quoted(data[:at])), False
    if version := layout.schema.version:
        start, at = at, at + version.width.encoding.size
        shown = str(version.width.unpack(data[start:at]))
        yield Row(start, at, "(version)", shown), False

    walk = Walk(layout, _extended)
    cases = {name: shown_cases(choice) for name, choice in walk.choices.items()}
    todo = walk.start("")
    while todo:
        what, type_ = todo.what, walk.number(todo)
        size = what.size if isinstance(what, Content) else type_ and type_.encoding.size
        if len(raw := data[at : at + (size or 0)]) != size:
            return
        number = type_.unpack(raw) if isinstance(type_, Integer) else 0
        match what:
            case Named(name) | Sentinel(name):
                if not (
                    shown := cases[name].get(known := walk.known(name, number), "")
                ):
                    return
                shown = shown.replace(f"{known})", f"{number})")
            case Bool():
                shown = "true" if number else "false"
            case Maybe():
                shown = "present" if number else "absent"
            case String() | Bytes() | Items():
                shown = counted(number, "item" if isinstance(what, Items) else "byte")
            case _:
                shown = shown_number(type_, type_.unpack(raw)) if type_ else quoted(raw)
        yield Row(at, at + size, todo.path, shown), isinstance(what, Items)
        at, todo = at + size, walk.after(todo, number)


def _extended(path: str, key: str | int | Variant) -> str:
    return path if isinstance(key, Variant) else extended(path, key)
