"""Schemas that write what the old one reads, but would not write itself."""

from dataclasses import replace
from typing import TypeVar

from ..._base.problems import Location
from ..._model.schema import (
    Default,
    Enum,
    Field,
    Record,
    Schema,
    Union,
    cases_of,
    records_of,
)
from ..._model.types import Named, Optional, innermost
from ..._wires.layout import Layout
from ..changes import ARRIVE, Change, Route

_R = TypeVar("_R", bound=Record)


def other_writer(change: Change, layout: Layout) -> tuple[Schema, Route] | None:
    """A schema that writes the old files that show `change`, and the route there.

    None where the old schema writes such files itself.
    """
    old = layout.schema
    if change.rule == "magic-changed" and old.magic and old.magic.is_optional:
        return replace(old, magic=None), ()
    if change.route:
        *way, name = change.route
        holder = _record_at(old, way)
        parts = layout.parts_of(holder) if holder else ()
        may_lack = (p.field.name for p in parts if p.step and p.if_absent)
        if holder and name in may_lack:
            return _without(old, holder.name, name), (*way, ARRIVE)
    return None


def holding(schema: Schema, name: str) -> Schema:
    """The schema with a root whose one field, `value`, has this type."""
    root, at = "Holder", Location(schema.file, 1, 1)
    while any(
        root == r.name for t in schema.types.values() for r in (t, *records_of(t))
    ):
        root += "_"
    value = Field(
        name="value", at=at, type=Optional(Named(name)), default=Default(None), slot=1
    )
    types = {**schema.types, root: Record(name=root, at=at, fields=(value,))}
    return replace(schema, root=Named(root), has_root=True, types=types, magic=None)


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
