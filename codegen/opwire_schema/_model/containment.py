"""Which records lie inside which, and what a schema's references lead to."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from .references import FieldName, Opaque, Reference
from .schema import Field, Record, Schema, Union, Variant, records_of
from .types import Array, List, Map, Named, Type, innermost, parts_of_type, present


class _Edge(NamedTuple):
    record: str
    is_repeated: bool
    steps: tuple[str, ...]  # the field, and for a union the variant


class Containment:
    """A variant that has the fields of a declared record counts as that record."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        found = (
            record for each in schema.types.values() for record in records_of(each)
        )
        self.classes = {record.name: record for record in found}
        self._opaque = {e.name: e for e in schema.references if isinstance(e, Opaque)}

    def kind(self, name: str) -> str:
        """The record whose fields a class has."""
        record = self.classes[name]
        held = record.holds if isinstance(record, Variant) else None
        return held.name if isinstance(held, Named) else name

    def field(self, name: FieldName) -> Field | None:
        record = self.classes.get(name.record)
        fields = record.fields if record else ()
        return next((each for each in fields if each.name == name.field), None)

    def item(self, name: FieldName) -> Type | None:
        """The type of a list's entries."""
        type_ = present(field.value_type) if (field := self.field(name)) else None
        return type_.item if isinstance(type_, List | Array) else None

    def records_in(self, type_: Type | None) -> tuple[Record, ...]:
        """The classes that a value of this very type may have."""
        declared = self.schema.named(type_)
        return records_of(declared) if declared else ()

    def variants_in(self, type_: Type | None) -> list[str]:
        """The variants that a value may be, or may have as a field."""
        fields = (f for record in self.records_in(type_) for f in record.fields)
        types = type_, *(present(field.value_type) for field in fields)
        unions = (t for t in types if isinstance(self.schema.named(t), Union))
        return [record.name for each in unions for record in self.records_in(each)]

    @cached_property
    def references(self) -> dict[FieldName, Reference]:
        """The references whose fields all exist; a cut-down schema may lack some."""
        return {
            each.name: each
            for each in self.schema.references
            if isinstance(each, Reference) and self.field(each.name)
            if all(self.item(target.list) for target in each.to)
            if all(t.only in (None, *self.classes) for t in each.to)
            if not each.via or self.field(each.via)
        }

    def routes(self, avoiding: str | None = None) -> dict[str, tuple[str, ...]]:
        """The records that a file may hold, each with the steps that lead to one."""
        found: dict[str, tuple[str, ...]] = {}
        pending = [(edge.record, edge.steps) for edge in self._root_edges()]
        for name, route in pending:  # which grows meanwhile
            if name != avoiding and name not in found:
                found[name] = route
                pending += [(e.record, route + e.steps) for e in self._edges(name)]
        return found

    @cached_property
    def repeated(self) -> set[str]:
        """The records that a file may hold several of.

        A list of a union, such as a file's sections, may well hold each variant once.
        """
        edges = [
            *self._root_edges(),
            *(e for n in self.routes() for e in self._edges(n)),
        ]
        counts = Counter(edge.record for edge in edges)
        pending = [e.record for e in edges if e.is_repeated or counts[e.record] > 1]
        found: set[str] = set()
        for name in pending:  # which grows meanwhile
            if name not in found:
                found.add(name)
                pending += (edge.record for edge in self._edges(name))
        return found

    def _root_edges(self) -> Iterator[_Edge]:
        return self._into(self.schema.root, ())

    def _edges(self, name: str) -> Iterator[_Edge]:
        for field in self.classes[name].fields:
            yield from self._into(field.type, (field.name,))
            opaque = self._opaque.get(FieldName(name, field.name))
            for _, root in opaque.holds if opaque else ():
                edges = self._into(Named(root), (field.name,)) if root else ()
                yield from (edge._replace(is_repeated=True) for edge in edges)

    def _into(self, type_: Type, steps: tuple[str, ...]) -> Iterator[_Edge]:
        is_list = any(isinstance(t, List | Array | Map) for t in parts_of_type(type_))
        is_union = isinstance(self.schema.named(innermost(type_)), Union)
        for record in self.records_in(innermost(type_)):
            inside = (*steps, record.name) if is_union else steps
            yield _Edge(self.kind(record.name), is_list and not is_union, inside)
