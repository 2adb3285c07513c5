"""Work out the table for `thaw` and `freeze`, and the stub that types thawed values."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..._model.containment import Containment
from ..._model.references import ALL, FieldName, Opaque, Reference, Target
from ..._model.schema import Enum, Field, Record, Schema, Union, Variant
from ..._model.types import (
    Array,
    List,
    Map,
    Named,
    Optional,
    Type,
    innermost,
    parts_of_type,
    present,
    unsized,
)
from . import literals
from .literals import string
from .names import Names
from .scope import OutsideScope

FUNCTIONS = "thaw", "freeze", "walk", "users", "redirect", "prune"


class Stub(NamedTuple):
    name: str
    frozen: str
    fields: list[tuple[str, str]]


def describe_editing(schema: Schema, names: Names) -> dict[str, object]:
    table = _Table(schema, names)
    shapes = {table.frozen(r): [*table.shape(r)] for r in table.classes}
    root = present(unsized(schema.root)) if schema.has_root else None
    roots = [*map(table.frozen, table.tree.records_in(root))]
    if isinstance(root, List | Array | Map):
        roots = ["dict"] if isinstance(root, Map) else ["list", "tuple"]
    return {
        "roots": literals.tuple_of(roots),
        "shapes": {name: keys for name, keys in shapes.items() if keys},
        "has_references": bool(schema.references),
        "has_codec": any(r for each in table.opaque.values() for _, r in each.holds),
    }


def describe_stubs(schema: Schema, names: Names) -> dict[str, object]:
    table = _Table(schema, names)
    unions = [each for each in schema.types.values() if isinstance(each, Union)]
    return {
        "stubs": [
            Stub(table.thawed(r), table.frozen(r), [*table.annotations(r)])
            for r in table.classes
            if r.fields
        ],
        "unions": {
            table.thawed(each): [
                *map(table.class_annotation, table.tree.records_in(Named(each.name)))
            ]
            for each in unions
        },
    }


class _Table:
    def __init__(self, schema: Schema, names: Names) -> None:
        self.tree, self._names = Containment(schema), names
        self._schema, self._scope = schema, _StubScope(schema, names)
        self.classes = sorted(self.tree.classes.values(), key=lambda each: each.name)
        self._references = self.tree.references
        self.opaque = {e.name: e for e in schema.references if isinstance(e, Opaque)}
        self._targets = {t.list for r in self._references.values() for t in r.to}
        vias = (each.via for each in self._references.values() if each.via)
        self._scoped = {name.record for name in (*self._targets, *vias)}
        unions = (each for each in schema.types.values() if isinstance(each, Union))
        self._unknown = {each.unknown.name for each in unions if each.unknown}

    def frozen(self, declared: Record | Union) -> str:
        return self._scope.declared(declared.name)

    def thawed(self, declared: Record | Union) -> str:
        """The name of a thawed type in the stub."""
        name = self.frozen(declared).rpartition(".")[2]
        return f"{name}_" if name in FUNCTIONS else name

    def _fields(self, record: Record) -> Iterator[tuple[FieldName, str, Field]]:
        kind, attributes = self.tree.kind(record.name), self._names.fields(record)
        for field in record.fields:
            yield FieldName(kind, field.name), attributes[field.name], field

    def _attribute(self, name: FieldName) -> str:
        return self._names.fields(self.tree.classes[name.record])[name.field]

    def _is_plain(self, type_: Type) -> bool:
        type_ = present(type_)
        is_container = isinstance(type_, List | Array | Map)
        return not is_container and not self.tree.records_in(type_)

    def _is_boxed(self, name: FieldName) -> bool:
        return name in self._targets and not self.tree.records_in(self.tree.item(name))

    def shape(self, record: Record) -> Iterator[str]:
        """The arguments of its Shape."""
        listed: dict[str, list[str]] = {"lists": [], "parts": [], "converted": []}
        for name, attribute, field in self._fields(record):
            item, type_ = self.tree.item(name), field.value_type
            has_keys = any(isinstance(each, Map) for each in parts_of_type(type_))
            if name in self._references:
                listed["converted"] += [string(attribute)] * has_keys
            elif item and self._is_plain(item) and name not in self._targets:
                listed["lists"].append(string(attribute))
            elif not self._is_plain(type_) or name in self.opaque:
                listed["parts"].append(string(attribute))
                has_records = self.tree.records_in(innermost(type_))
                if has_keys or not has_records or self._is_boxed(name):
                    listed["converted"].append(string(attribute))
        yield from (f"{k}={literals.tuple_of(v)}" for k, v in listed.items() if v)
        names = {a: string(f.name) for _, a, f in self._fields(record) if a != f.name}
        if names:
            yield f"names={_dict_of(names)}"
        if self._schema.references and (links := ", ".join(self._links(record))):
            yield f"links=_s.Links({links})"

    def _links(self, record: Record) -> Iterator[str]:
        references, opaque, sorted_by, boxed = {}, {}, {}, []
        for name, attribute, field in self._fields(record):
            if name in self._references:
                references[attribute] = self._reference(name, field)
            if name in self.opaque:
                opaque[attribute] = self._opaque(self.opaque[name])
            if self._is_boxed(name):
                boxed.append(string(attribute))
            entry = self._schema.named(self.tree.item(name))
            if name in self._targets and isinstance(entry, Record) and entry.key:
                key = self._attribute(FieldName(entry.name, entry.key.name))
                sorted_by[attribute] = string(key)
        mapped = {"references": references, "opaque": opaque, "sorted_by": sorted_by}
        yield from (f"{k}={_dict_of(v)}" for k, v in mapped.items() if v)
        if boxed:
            yield f"boxed={literals.tuple_of(boxed)}"
        if (kind := self.tree.kind(record.name)) in self._scoped:
            yield f"opens={self._scope.declared(kind)}"
        if isinstance(record, Variant) and record.takes != 1:
            yield f"takes={record.takes}"
        if record.name in self._unknown:
            yield "is_unknown=True"

    def _located(self, name: FieldName) -> list[str]:
        return [self._scope.declared(name.record), string(self._attribute(name))]

    def _reference(self, name: FieldName, field: Field) -> str:
        reference, types = self._references[name], [*parts_of_type(field.value_type)]
        keys = {
            "via": reference.via and literals.tuple_of(self._located(reference.via)),
            "first": reference.first,
            "none": None if reference.none is None else str(reference.none),
            "literals": reference.has_literals,
            "keep": "_s.ALL" if reference.keep == ALL else reference.keep,
            "depth": sum(isinstance(each, List | Array | Map) for each in types),
            "optional": _is_optional(field.value_type),
        }
        given = (f"{key}={value}" for key, value in keys.items() if value)
        return f"_s.Reference({', '.join([*map(self._target, reference.to), *given])})"

    def _target(self, target: Target) -> str:
        only = [self._scope.declared(target.only)] if target.only else []
        return f"_s.Target({', '.join(self._located(target.list) + only)})"

    def _opaque(self, opaque: Opaque) -> str:
        if not opaque.holds:
            return "_s.Opaque()"
        holds = {k: self._scope.declared(v) if v else "None" for k, v in opaque.holds}
        own = self._attribute(FieldName(opaque.name.record, opaque.by[0]))
        by = literals.tuple_of([*map(string, (own, *opaque.by[1:]))])
        return f"_s.Opaque({by}, {_dict_of(holds)})"

    def class_annotation(self, record: Record) -> str:
        return self.thawed(record) if record.fields else self.frozen(record)

    def annotations(self, record: Record) -> Iterator[tuple[str, str]]:
        for name, attribute, field in self._fields(record):
            yield attribute, self._annotation(field.value_type, name)

    def _annotation(self, type_: Type, name: FieldName | None = None) -> str:
        """A thawed type's annotation. With a field's `name`, references are shown."""
        reference = self._references.get(name) if name else None
        match type_:
            case Optional(Optional()):
                return "_Any"
            case Optional(item):
                return f"{self._annotation(item, name)} | None"
            case List() | Array() if name and self._is_boxed(name):
                return f"_b.list[{self._entry(Target(name))}]"
            case List(item) | Array(item):
                return f"_b.list[{self._annotation(item, name)}]"
            case Map(key, item):
                return (
                    f"_b.dict[{self._annotation(key)}, {self._annotation(item, name)}]"
                )
        if reference:
            return " | ".join(self._referred(reference))
        if name in self.opaque:
            return "_Any"
        match declared := self._schema.named(type_):
            case Record():
                return self.class_annotation(declared)
            case Union():
                return self.thawed(declared)
            case Enum() | None:
                return self._scope.annotation(type_)

    def _entry(self, target: Target) -> str:
        item = self.tree.item(target.list)
        assert item
        annotation = self._annotation(item)
        return f"_Entry[{annotation}]" if self._is_boxed(target.list) else annotation

    def _referred(self, reference: Reference) -> list[str]:
        found = [*dict.fromkeys(map(self._entry, reference.to))]
        found += ["_b.int"] * reference.has_literals
        return found + ["None"] * (reference.none is not None)


class _StubScope(OutsideScope):
    """The stub's scope. Borrowed names start with `_`, to clash with no schema's."""

    def borrowed(self, name: str) -> str:
        return f"_b.{name}"

    def own(self, python: str) -> str:
        return f"_t.{python}"


def _is_optional(type_: Type) -> bool:
    """Whether the innermost value is."""
    optionals = (each for each in parts_of_type(type_) if isinstance(each, Optional))
    return any(each.item == innermost(type_) for each in optionals)


def _dict_of(entries: Mapping[str, str]) -> str:
    return (
        f"{{{', '.join(f'{string(key)}: {value}' for key, value in entries.items())}}}"
    )
