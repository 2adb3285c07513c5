"""Let a schema give a retired name to something with another tag, value or slot."""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from .._model.matching import case_successors, successors
from .._model.schema import Declared, Record, Schema, Union, cases_of
from .comparison import Comparison
from .retirement import tables_read_as, unique

_D = TypeVar("_D", bound=Declared)
_R = TypeVar("_R", bound=Record)


def with_names_freed(comparison: Comparison, retired: Collection[str]) -> Comparison:
    """A retired case or field holds on to its number only, and not to its name."""
    old, new = comparison.old, comparison.new
    types = dict(_with_field_names_freed(comparison, retired).types)
    taken = {*old.types, *new.types}
    for each in (*old.types.values(), *new.types.values()):
        if not isinstance(each, Record):
            taken |= {case.name for case in cases_of(each).values()}

    def freed(case: _D, owner: str, moved: Collection[str]) -> _D:
        is_freed = case.name in moved and f"{owner}.{case.name}" in retired
        return unique(case, taken) if is_freed else case

    for name, called in comparison.called.items():
        before, after = types[name], new.types[called]
        if isinstance(before, Record) or isinstance(after, Record):
            continue
        found, holders = case_successors(before, after), cases_of(after)
        moved = {
            case.name
            for number, case in cases_of(before).items()
            if case.name in found and found[case.name] is not holders.get(number)
        }
        if isinstance(before, Union):
            variants = (freed(v, name, moved) for v in before.variants)
            types[name] = replace(before, variants=tuple(variants))
        else:
            members = (freed(m, name, moved) for m in before.members)
            types[name] = replace(before, members=tuple(members))
    if types == old.types:
        return comparison
    return Comparison(replace(old, types=types), new)


def _with_field_names_freed(comparison: Comparison, retired: Collection[str]) -> Schema:
    moved = set()
    for was, now in tables_read_as(comparison):
        found = successors(was.fields, now.fields)
        moved |= {
            f"{was.name}.{field.name}"
            for field in was.fields
            if found.get(field.name, field).slot != field.slot
        }
    freed = moved.intersection(retired)

    def free(record: _R) -> _R:
        names = {field.name for field in record.fields}
        fields = (
            unique(f, names) if f"{record.name}.{f.name}" in freed else f
            for f in record.fields
        )
        return replace(record, fields=tuple(fields))

    return comparison.old.with_records(free, imported=True)
