"""Check that each reference is an integer, and that it leads to one list."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from .._base.problems import suggest
from .._model.containment import Containment
from .._model.references import FieldName, Opaque, Reference, Target
from .._model.schema import Schema
from .._model.types import (
    Bytes,
    Integer,
    Optional,
    String,
    Type,
    innermost,
    parts_of_type,
    present,
)
from .reading import Reading


def with_references(
    schema: Schema, own: tuple[Reference | Opaque, ...], reading: Reading
) -> Schema:
    """The schema with its own references, and those of its imports that still apply."""
    imported = {e.name: e for other in schema.imports for e in other.references}
    if not own and not imported:
        return schema
    reached = Containment(schema).routes()
    found: dict[FieldName, Reference | Opaque] = {}
    for each in imported.values():
        if isinstance(each, Opaque):  # another package's roots are not decoded here
            holds = tuple(pair for pair in each.holds if not pair[1])
            found[each.name] = replace(each, holds=holds, by=each.by * bool(holds))
        elif all(target.list.record in reached for target in each.to):
            found[each.name] = each
    for each in (each for each in own if not each.name.field):
        found |= {n: replace(each, name=n) for n in _users_of(each, schema, reading)}
    found |= {each.name: each for each in own if each.name.field}
    schema = replace(schema, references=tuple(found[name] for name in sorted(found)))
    checker = _Checker(schema)
    faults = ((each, next(checker.faults(each), None)) for each in schema.references)
    for each, fault in {e.at: (e, f) for e, f in faults if f}.values():
        reading.report(each.at, str(each.name), fault)
    return schema


def _users_of(
    entry: Reference | Opaque, schema: Schema, reading: Reading
) -> list[FieldName]:
    """The fields that an entry for an alias stands for."""
    name = entry.name.record
    alias = schema.aliases.get(name)
    if not alias or not isinstance(alias.type, Integer):
        wanted = "a field, as Record.field, or the alias of an integer"
        reading.report(
            entry.at, name, f"expected {wanted}{suggest(name, schema.aliases)}"
        )
        return []
    tree = Containment(schema)
    return [
        FieldName(tree.kind(record.name), field.name)
        for record in tree.classes.values()
        for field in record.fields
        if innermost(field.type) is alias.type
    ]


class _Checker:
    """Finds the first fault of each reference; a check trusts those before it."""

    def __init__(self, schema: Schema) -> None:
        self._schema, self._tree = schema, Containment(schema)
        self._declared = {each.name: each for each in schema.references}
        self._routes = cache(self._tree.routes)

    def faults(self, entry: Reference | Opaque) -> Iterator[str]:
        yield from self._missing(entry.name)
        if isinstance(entry, Opaque):
            yield from self._opaque(entry)
            return
        yield from self._number(entry, self._type(entry.name))
        for target in entry.to:
            yield from self._target(target)
        if len(set(entry.to)) < len(entry.to):
            yield "'to' has a list twice; remove one"
        if entry.via:
            yield from self._via(entry, entry.via)
            return
        for holder in (target.list.record for target in entry.to):
            if not self._is_inside(entry.name.record, holder):
                what = f"no {holder} is around every {entry.name.record}, and a file"
                if holder in self._tree.repeated:
                    advice = f"name the reference that leads to the {holder} with 'via'"
                    yield f"it is ambiguous: {what} may hold several; {advice}"
                if holder not in self._routes(None):
                    yield f"{what} holds none"

    def _type(self, name: FieldName) -> Type:
        field = self._tree.field(name)
        assert field
        return field.value_type

    def _is_inside(self, record: str, holder: str) -> bool:
        return record not in self._routes(holder)

    def _missing(self, name: FieldName) -> Iterator[str]:
        classes = self._tree.classes
        if name.record not in classes:
            hint = suggest(name.record, classes)
            yield f"there is no record or variant {name.record!r}{hint}"
        if (kind := self._tree.kind(name.record)) != name.record:
            yield f"{name.record} has the fields of {kind}; write {kind}.{name.field}"
        if not self._tree.field(name):
            hint = suggest(name.field, [f.name for f in classes[name.record].fields])
            yield f"{name.record} has no field {name.field!r}{hint}"

    def _number(self, reference: Reference, type_: Type) -> Iterator[str]:
        number = innermost(type_)
        if not isinstance(number, Integer):
            yield f"a reference is an integer or a list of them, and this is {type_}"
            return
        for word, value in ("first", reference.first), ("none", reference.none):
            if value is not None and value not in number.bounds:
                yield f"{word!r} is {value}, which is out of range for {number}"
        inner = [t.item for t in parts_of_type(type_) if isinstance(t, Optional)]
        if any(isinstance(each, Optional) for each in inner):
            yield "a reference cannot be an optional of an optional"
        if number in inner and reference.none is not None:
            yield "it is optional, so None stands for its absence; remove 'none'"

    def _target(self, target: Target) -> Iterator[str]:
        yield from self._missing(target.list)
        if not (item := self._tree.item(target.list)):
            yield f"{target.list} is not a list, but {self._type(target.list)}"
        if target.list in self._declared:
            yield f"{target.list} holds references, so it cannot be referred to"
        variants = self._tree.variants_in(item)
        if target.only and target.only not in variants:
            hint = suggest(target.only, variants)
            yield f"no entry of {target.list} is or holds {target.only!r}{hint}"

    def _via(self, reference: Reference, via: FieldName) -> Iterator[str]:
        if len(reference.to) > 1:
            yield "'via' leads to one record, so 'to' names one list"
        holder = reference.to[0].list.record
        if holder not in self._kinds_behind(via):
            yield f"'via' names a single reference to a {holder}, and {via} is none"
        if not self._is_inside(reference.name.record, via.record):
            yield f"'via' names {via}, but no {via.record} is around every one of these"
        seen, step = set(), self._declared.get(via)
        while isinstance(step, Reference) and step.via:
            if step.name in seen:
                yield "its 'via' leads round in a circle"
            seen.add(step.name)
            step = self._declared.get(step.via)

    def _kinds_behind(self, name: FieldName) -> list[str]:
        """The records that a field may refer to, if it is one reference."""
        reference = self._tree.references.get(name)
        if not reference or not isinstance(present(self._type(name)), Integer):
            return []
        items = (self._tree.item(target.list) for target in reference.to)
        records = (record for item in items for record in self._tree.records_in(item))
        return [self._tree.kind(record.name) for record in records]

    def _opaque(self, opaque: Opaque) -> Iterator[str]:
        if not isinstance(present(type_ := self._type(opaque.name)), Bytes):
            yield f"only bytes can be opaque or hold a root, and this is {type_}"
        for _, root in opaque.holds:
            if root and root not in self._schema.roots:
                hint = suggest(root, self._schema.roots, "list it there")
                yield f"{root} is not among the schema's `roots`{hint}"
        names = [FieldName(opaque.name.record, name) for name in opaque.by[:1]]
        for step in opaque.by[1:]:
            kinds = (kind for name in names for kind in self._kinds_behind(name))
            names = [FieldName(kind, step) for kind in kinds]
        types = [present(f.value_type) for f in map(self._tree.field, names) if f]
        has_text = any(isinstance(each, String | Bytes) for each in types)
        if len(opaque.by) > 2 or (opaque.by and not has_text):
            wanted = "a field of text, or REFERENCE.FIELD for one of its target's"
            yield f"'by' names {wanted}, and {'.'.join(opaque.by)!r} is neither"
