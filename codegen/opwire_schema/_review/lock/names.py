"""Names in a lock: it remembers earlier ones, and frees those of retired entries."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Protocol, TypeVar

from ..._model.matching import case_successors, earlier_names, read_as, successors
from ..._model.schema import (
    Declaration,
    Declared,
    Enum,
    Record,
    Schema,
    Union,
    cases_of,
    fields_of,
)
from ..rules.comparison import Comparison

RETIRED_SUFFIX = "_retired"

_D = TypeVar("_D", bound=Declared)
_R = TypeVar("_R", bound=Record)


class _Edit(Protocol):
    def __call__(self, path: str, declared: _D, /) -> _D: ...


def with_each_changed(schema: Schema, edit: _Edit) -> Schema:
    """Apply `edit` to every type, case, slot and field. Each gets its path, too."""

    def record(each: _R) -> _R:
        fields = tuple(edit(f"{each.name}.{f.name}", f) for f in each.fields)
        return replace(each, fields=fields)

    def declaration(name: str, each: Declaration) -> Declaration:
        if isinstance(each, Union):
            variants = tuple(edit(f"{name}.{v.name}", record(v)) for v in each.variants)
            slots = tuple(edit(f"{name}:{slot.name}", slot) for slot in each.slots)
            return edit(name, replace(each, variants=variants, slots=slots))
        if isinstance(each, Enum):
            members = tuple(edit(f"{name}.{m.name}", m) for m in each.members)
            return edit(name, replace(each, members=members))
        return edit(name, record(each))

    types = {name: declaration(name, each) for name, each in schema.types.items()}
    return replace(schema, types=types)


def unique(declared: _D, taken: set[str]) -> _D:
    """Rename `declared` with suffixes until its name is free, and mark that taken."""
    name = declared.name
    while name in taken:
        name += RETIRED_SUFFIX
    taken.add(name)
    if name == declared.name:
        return declared
    return replace(declared, name=name, was=(), remembered=())


def with_names_remembered(
    schema: Schema, locked: Schema, *, is_draft: bool = False
) -> Schema:
    """Give each thing in `schema` the earlier names that a lock has for it.

    A draft's names count only while the schema's `was` still leads to them, so that a
    mistaken `was` can be taken back.
    """
    if not any(each.was for each in everything(locked)):
        return schema
    found = dict(_predecessors(with_names_freed(Comparison(locked, schema))))

    def remember(path: str, declared: _D) -> _D:
        before = found.get(path)
        if not before or not before.was:
            return declared
        if is_draft and {before.name, *before.was}.isdisjoint(declared.was):
            return declared
        names = tuple(dict.fromkeys(declared.remembered + earlier_names(before)))
        return replace(declared, remembered=names)

    return with_each_changed(schema, remember)


def with_names_restored(schema: Schema, locked: Schema) -> Schema:
    """Count a return to a name from before a lock's rename as another rename."""
    if not any(each.was for each in everything(locked)):
        return schema
    later = {
        (before.name, before.at): name
        for path, before in _predecessors(Comparison(schema, locked))
        if (name := re.split("[.:]", path)[-1]) != before.name
    }

    def remember(_: str, declared: _D) -> _D:
        name = later.get((declared.name, declared.at))
        if not name or name in earlier_names(declared):
            return declared
        return replace(declared, remembered=(*declared.remembered, name))

    return with_each_changed(schema, remember)


def with_names_freed(comparison: Comparison) -> Comparison:
    """Rename the retired cases and fields whose names now have other numbers."""
    old, new = comparison.old, comparison.new
    moved = set(_moved(comparison))
    if not moved:
        return comparison
    taken = {each.name for schema in (old, new) for each in everything(schema)}

    def free(path: str, declared: _D) -> _D:
        return unique(declared, taken) if path in moved else declared

    return Comparison(with_each_changed(old, free), new)


def type_pairs(comparison: Comparison) -> Iterator[tuple[Declaration, Declaration]]:
    """Each old type, with each new one that reads its bytes."""
    for name, reader in (*comparison.called.items(), *comparison.stand_ins):
        yield comparison.old.types[name], comparison.new.types[reader]


def record_pairs(comparison: Comparison) -> Iterator[tuple[Record, Record]]:
    """Each old record or variant, with each new one that reads its bytes."""
    for before, after in type_pairs(comparison):
        if isinstance(before, Record) and isinstance(after, Record):
            yield before, after
        elif isinstance(before, Union) and isinstance(after, Union):
            holders: Mapping[int | None, Record] = {v.tag: v for v in after.variants}
            for variant in before.variants:
                tag = read_as(variant.tag, before.width, after.width)
                if holder := holders.get(tag):
                    yield variant, holder


def _moved(comparison: Comparison) -> Iterator[str]:
    for before, after in type_pairs(comparison):
        if isinstance(before, Record) or isinstance(after, Record):
            continue
        cases, holders = case_successors(before, after), cases_of(after)
        for number, case in cases_of(before).items():
            if case.is_retired and case.name in cases:
                read = read_as(number, before.width, after.width)
                if cases[case.name] is not holders.get(
                    number if read is None else read
                ):
                    yield f"{before.name}.{case.name}"
    for was, now in record_pairs(comparison):
        fields = successors(was.fields, now.fields)
        for field in was.fields:
            if field.is_retired and fields.get(field.name, field).slot != field.slot:
                yield f"{was.name}.{field.name}"


def _predecessors(comparison: Comparison) -> Iterator[tuple[str, Declared]]:
    """Each path of the new schema, with the old declaration that it continues."""

    def fields(before: Declared, after: Declared) -> Iterator[tuple[str, Declared]]:
        if isinstance(before, Record) and isinstance(after, Record):
            found = successors(before.fields, after.fields)
            for field in before.fields:
                if field.name in found:
                    yield f"{after.name}.{found[field.name].name}", field

    for name, called in comparison.called.items():
        before, after = comparison.old.types[name], comparison.new.types[called]
        yield called, before
        yield from fields(before, after)
        if isinstance(before, Record) or isinstance(after, Record):
            continue
        cases = case_successors(before, after)
        for case in cases_of(before).values():
            if successor := cases.get(case.name):
                yield f"{called}.{successor.name}", case
                yield from fields(case, successor)
        if isinstance(before, Union) and isinstance(after, Union):
            slots = successors(before.slots, after.slots)
            for slot in before.slots:
                if slot.name in slots:
                    yield f"{called}:{slots[slot.name].name}", slot


def everything(schema: Schema) -> Iterator[Declared]:
    for each in schema.types.values():
        yield each
        if isinstance(each, Record):
            yield from each.fields
            continue
        for case in cases_of(each).values():
            yield from (case, *fields_of(case))
        if isinstance(each, Union):
            yield from each.slots
