"""Schemas that write what the old one reads, but would not write itself."""

from dataclasses import replace
from typing import TypeVar

from .._model import Enum, Record, Schema, Union, cases_of, innermost
from .._wires import WIRES
from .changes import ARRIVE, Change, Route

_R = TypeVar("_R", bound=Record)


def other_writer(change: Change, old: Schema) -> tuple[Schema, Route] | None:
    """The one that `change` calls for, if any, with its route to the changed place."""
    if change.rule == "version-retired" and (version := old.version):
        return replace(old, version=replace(version, value=version.oldest)), ()
    if change.rule == "magic-changed" and old.magic and old.magic.is_optional:
        return replace(old, magic=None), ()
    if WIRES[old.wire].has_absent_fields and change.route:
        *way, name = change.route
        holder = _record_at(old, way)
        if holder and any(f.name == name and f.default for f in holder.fields):
            return _without(old, holder.name, name), (*way, ARRIVE)
    return None


def _record_at(schema: Schema, route: list[str]) -> Record | None:
    """The record or variant whose field would be the next step."""
    here: object = schema.types.get(str(innermost(schema.root)))
    for step in route:
        if isinstance(here, Record):
            field = next(field for field in here.fields if field.name == step)
            here = schema.types.get(str(innermost(field.type)))
        elif isinstance(here, Union | Enum):
            here = next(case for case in cases_of(here).values() if case.name == step)
    return here if isinstance(here, Record) else None


def _without(schema: Schema, holder: str, name: str) -> Schema:
    def drop(record: _R) -> _R:
        if record.name != holder:
            return record
        return replace(record, fields=tuple(f for f in record.fields if f.name != name))

    return schema.with_records(drop)
