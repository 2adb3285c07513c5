"""Spell a packed layout as the entries of the engine's table.

An engine declines a table with an entry that it does not know.
"""

from collections.abc import Iterator

from ..._model.schema import Record, Size
from ..._model.types import U32, Bytes, Counted, Length, String, Until
from ..._wires.layout import (
    Bits,
    Count,
    Frame,
    Items,
    Maybe,
    Pair,
    Part,
    Sentinel,
    Stored,
    Unused,
)
from . import literals
from .literals import string
from .scope import Scope


def field_entries(
    record: Record, parts: tuple[Part, ...], scope: Scope
) -> Iterator[str]:
    """By attribute. What is stored, but is not in the value, has a key in brackets."""
    attributes = scope.names.fields(record)
    for part in parts:
        field, stored = part.field, part.stored
        key = attributes.get(field.name, f"({field.name})")
        if isinstance(stored, Count):
            counted = [string(attributes[name]) for name in stored.counted]
            entries = {key: _tuple('"count"', entry(stored.type, scope), *counted)}
        else:
            entries = {key: entry(stored, scope)}
        if field.align != 1:
            entries[f"(after {field.name})"] = _tuple('"align"', field.align)
        for name, text in entries.items():
            if field.is_versioned:
                default = (
                    f"defaults_of_{scope.names.classes[record.name]}[{string(name)}]"
                )
                default *= name in attributes.values()
                text = _tuple(
                    '"versions"', (field.since or 0, field.until), text, default
                )
            yield f"{string(name)}: {text}"


def entry(stored: Stored, scope: Scope) -> str:
    match stored:
        case Unused(number, filler):
            filled = literals.number(filler, "_accept")
            return _tuple('"unused"', entry(number, scope), filled)
        case Sentinel(name, 0):
            return string(name)
        case Sentinel(name, depth):
            return _tuple('"absent"', string(name), none_at(depth))
        case Maybe(item, depth, is_rest):
            kind = '"trailing"' if is_rest else '"optional"'
            return _tuple(kind, entry(item, scope), none_at(depth))
        case Items(Pair(key, item), length) if not isinstance(length, int):
            pair = entry(key, scope), entry(item, scope)
            return _tuple('"map"', *pair, _length(length, scope), "_values.FrozenMap")
        case Items(item, int(length), empty):
            return _tuple('"array"', entry(item, scope), length, '"empty"' * empty)
        case Items(item, length, empty) if not isinstance(length, int):
            if length == U32:
                return _tuple('"list"', entry(item, scope), '"empty"' * empty)
            return _tuple('"items"', entry(item, scope), _length(length, scope), empty)
        case String(length) | Bytes(length) if length != U32:
            return _tuple(string(type(stored).__name__.lower()), _length(length, scope))
        case Frame(item, size):
            return _tuple('"sized"', entry(item, scope), size_entry(size))
        case Bits(type_, word, shift):
            return _tuple('"bits"', string(str(type_)), string(str(word)), shift)
    return string(str(stored))


def size_entry(size: Size) -> str:
    return _tuple(string(str(size.type)), size.unit, size.plus)


def none_at(depth: int) -> str:
    """What an absent optional is, inside so many present ones, unless that is None."""
    return f"_values.NestedNone({depth})" if depth else ""


def _length(length: Length, scope: Scope) -> str:
    if isinstance(length, Until):
        return scope.declared(length.variant)
    return '"counted"' if isinstance(length, Counted) else string(str(length))


def _tuple(*parts: object) -> str:
    return literals.tuple_of([*filter(None, map(str, parts))])
