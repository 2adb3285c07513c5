"""Add to a schema the tags, slots and types that an earlier one had and it has not."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from .._model.schema import (
    Declaration,
    Declared,
    Default,
    Enum,
    Field,
    Record,
    Union,
    cases_of,
    records_of,
)
from .._model.types import Array, List, Named, Optional, Type, innermost
from .comparison import Comparison

_D = TypeVar("_D", bound=Declared)
_R = TypeVar("_R", bound=Record)


class Retirement:
    """`schema` has all that was ever given out, and `retired` the additions' paths."""

    def __init__(self, comparison: Comparison) -> None:
        if comparison.old.wire != comparison.new.wire:  # nothing carries over
            comparison = Comparison(comparison.new, comparison.new)
        old, new, called = comparison.old, comparison.new, comparison.called
        # A retired tag keeps its layout, with copies of types that changed.
        copied = comparison.adrift & _held_by_retired(comparison)
        self._old, self._new = old, new
        self.retired: set[str] = set()
        self._classes = {*new.types}
        self._classes |= {r.name for t in new.types.values() for r in records_of(t)}
        gone = {
            name: unique(declaration, self._classes)
            for name, declaration in old.types.items()
            if name not in called or name in copied
        }
        self._called = {**called, **{name: each.name for name, each in gone.items()}}

        types = dict(new.types)
        for before, after in called.items():
            types[after] = self._with_lost_cases(old.types[before], types[after])
        for each in gone.values():
            self.retired.add(each.name)
            if isinstance(each, Union):
                variants = (unique(v, self._classes) for v in each.variants)
                each = replace(each, variants=tuple(map(self._retyped, variants)))
            types[each.name] = self._retyped(each) if isinstance(each, Record) else each
        self._lost = _lost_fields(comparison)
        whole = replace(new, types=dict(sorted(types.items())))
        self.schema = whole.with_records(self._with_lost_fields, imported=True)

    def _with_lost_fields(self, record: _R) -> _R:
        names = {field.name for field in record.fields}
        fields = []
        for field in self._lost.get(record.name, ()):
            field = self._retyped_field(unique(field, names))
            if not field.default:  # files that are written from now on lack it
                field = replace(field, type=Optional(field.type), default=Default(None))
            fields.append(field)
            self.retired.add(f"{record.name}.{field.name}")
        return replace(record, fields=(*record.fields, *fields))

    def _with_lost_cases(self, old: Declaration, new: Declaration) -> Declaration:
        if isinstance(old, Record) or isinstance(new, Record):
            return new
        lost = {
            n for n in cases_of(old).keys() - cases_of(new) if n in new.width.bounds
        }
        if isinstance(old, Enum) and isinstance(new, Enum):
            names = {member.name for member in new.members}
            members = [unique(m, names) for m in old.members if m.value in lost]
            self.retired |= {f"{new.name}.{member.name}" for member in members}
            return replace(new, members=(*new.members, *members))
        if isinstance(old, Union) and isinstance(new, Union):
            slots = {(slot.name, slot.type) for slot in new.slots}
            variants = []
            for variant in (v for v in old.variants if v.tag in lost):
                kept = (
                    f for f in variant.fields if not slots or (f.name, f.type) in slots
                )
                variant = replace(unique(variant, self._classes), fields=tuple(kept))
                variants.append(self._retyped(variant))
                self.retired.add(f"{new.name}.{variant.name}")
            return replace(new, variants=(*new.variants, *variants))
        return new

    def _retyped(self, record: _R) -> _R:
        """A retired record, with the types of its fields under today's names."""
        return replace(record, fields=tuple(map(self._retyped_field, record.fields)))

    def _retyped_field(self, field: Field) -> Field:
        """Its default stays only if it names nothing that has changed."""
        core, default = innermost(field.type), field.default
        if default and default.value not in (None, []) and isinstance(core, Named):
            now = self._new.types.get(self._called[core.name])
            if now and not _keeps_members(self._old.types[core.name], now):
                default = None
        return replace(field, type=self._renamed(field.type), default=default)

    def _renamed(self, type_: Type, is_optional: bool = False) -> Type:
        if isinstance(type_, List | Array | Optional):
            item = self._renamed(type_.item, isinstance(type_, Optional))
            return replace(type_, item=item)
        if not isinstance(type_, Named):
            return type_
        named = Named(self._called[type_.name])
        needs_optional = self._new.absent_enum(named) and not is_optional
        return Optional(named) if needs_optional else named


def _keeps_members(old: Declaration, new: Declaration) -> bool:
    if not isinstance(old, Enum) or not isinstance(new, Enum):
        return False
    return {(m.name, m.value) for m in old.members} <= {
        (m.name, m.value) for m in new.members
    }


def _lost_fields(comparison: Comparison) -> dict[str, list[Field]]:
    """By each new table's name, the old fields whose slots it leaves empty."""
    old, new = comparison.layouts
    lost: dict[str, list[Field]] = {}
    taken: dict[str, set[int]] = {}
    for was, now in tables_read_as(comparison):
        living = {slot for part in new.parts_of(now) for slot in part.slots}
        slots = taken.setdefault(now.name, living)
        for part in old.parts_of(was):
            if part.slots and slots.isdisjoint(part.slots):
                slots.update(part.slots)
                lost.setdefault(now.name, []).append(part.field)
    return lost


def tables_read_as(comparison: Comparison) -> Iterator[tuple[Record, Record]]:
    """Each old table, with each new one that reads its bytes."""
    for name, reader in (*comparison.called.items(), *comparison.stand_ins):
        before, after = comparison.old.types[name], comparison.new.types[reader]
        if isinstance(before, Record) and isinstance(after, Record):
            yield before, after
        elif isinstance(before, Union) and isinstance(after, Union):
            holders = {variant.tag: variant for variant in after.variants}
            yield from (
                (v, holders[v.tag]) for v in before.variants if v.tag in holders
            )


def _held_by_retired(comparison: Comparison) -> set[str]:
    """The old types that the variants and fields without a successor lead to."""
    old, new = comparison.old, comparison.new
    pending = [
        field for fields in _lost_fields(comparison).values() for field in fields
    ]
    for name, declaration in old.types.items():
        after = new.types.get(comparison.called.get(name, ""))
        tags = cases_of(after) if isinstance(after, Union) else {}
        if isinstance(declaration, Union):
            pending += [
                f for v in declaration.variants if v.tag not in tags for f in v.fields
            ]
    held = set()
    while pending:
        core = innermost(pending.pop().type)
        if isinstance(core, Named) and core.name not in held:
            held.add(core.name)
            pending += [f for r in records_of(old.types[core.name]) for f in r.fields]
    return held


def unique(declared: _D, taken: set[str]) -> _D:
    """Under another name if a living thing has taken its own."""
    name = declared.name
    while name in taken:
        name += "_retired"
    taken.add(name)
    return replace(declared, name=name)
