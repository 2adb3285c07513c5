"""Find the nested FlatBuffers that an edit bears on, and the codecs that read them."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache

from .._model.matching import successors
from .._model.schema import Record, Schema, records_of
from .._model.types import innermost
from .codec import Codec
from .translation import Nested, Translation

_NOT_STORED = {"at", "doc", "deprecated", "bindings"}  # attributes of a declaration


class NestedCodecs:
    """Pairs of codecs for the tables that two schemas nest, each made once."""

    def __init__(self, old: Schema, new: Schema) -> None:
        self._old, self._new = old, new
        self._codecs = cache(self._codecs_if_changed)

    def changed_in(
        self, translation: Translation
    ) -> Iterator[tuple[Nested, Codec, Codec]]:
        for nested in translation.nested:
            if codecs := self._codecs(nested.old_table, nested.new_table):
                yield nested, *codecs

    def _codecs_if_changed(
        self, before: str | None, after: str
    ) -> tuple[Codec, Codec] | None:
        old, new = self._old, self._new
        if not before:  # the old schema left unsaid what the bytes hold
            found = successors(old.types.values(), [new.types[after]])
            before = next(iter(found), "")
        table = old.types.get(before)
        if not isinstance(table, Record) or table.is_struct:
            return None
        if _outline(old, before) == _outline(new, after):
            return None
        return Codec(old.rooted_at(before)), Codec(new.rooted_at(after))


def _outline(schema: Schema, table: str) -> list[object]:
    """All that decides how a table, and each type that it leads to, is read."""
    names = [table]
    for name in names:  # which grows meanwhile
        for record in records_of(schema.types[name]):
            for field in record.fields:
                held = field.nested or str(innermost(field.type))
                if held in schema.types and held not in names:
                    names.append(held)
    return [_without_notes(schema.types[name]) for name in names]


def _without_notes(part: object) -> object:
    if isinstance(part, tuple):
        return [*map(_without_notes, part)]
    if not is_dataclass(part):
        return repr(part)  # which tells -0.0 from 0.0
    kept = (each.name for each in fields(part) if each.name not in _NOT_STORED)
    return type(part), [_without_notes(getattr(part, name)) for name in kept]
