"""Add to a schema the tags, slots and types that its locks have and it has not.

The result reads every file that was ever stored. A retired entry may return under its
name and with its layout. Where the lock cannot hold that layout, or a number has had
two meanings, the entry's name gets a suffix, so that whatever takes the number
is refused.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from ..._base.problems import SourceError
from ..._model.matching import read_as
from ..._model.schema import (
    Case,
    Declaration,
    Declared,
    Default,
    Enum,
    Field,
    Member,
    Record,
    Schema,
    Union,
    Variant,
    cases_of,
    fields_of,
    records_of,
)
from ..._model.types import U8, Container, Map, Named, Optional, Type, parts_of_type
from ..._wires import wire_of
from ..rules.comparison import Comparison
from .file import read_layouts, write_lock
from .names import (
    RETIRED_SUFFIX,
    everything,
    record_pairs,
    type_pairs,
    unique,
    with_each_changed,
)

_D = TypeVar("_D", bound=Declared)
_R = TypeVar("_R", bound=Record)


def with_retired(schema: Schema, comparisons: Sequence[Comparison]) -> Schema:
    """The schema, with all that its locks have and it lacks added as retired.

    Each comparison is of one lock with `schema`, and its breaks count as accepted.
    """
    whole = schema
    for comparison in comparisons:
        locked = comparison.old
        if locked.wire == schema.wire:  # or else nothing carries over
            accepted = _broken_paths(comparison)
            if whole is not comparison.new:
                comparison = Comparison(locked, whole)
            whole = _Retirement(comparison).schema
            if any(each.is_retired for each in everything(whole)):
                whole = whole if _is_valid(whole) else _with_retired_emptied(whole)
                disputed = _broken_paths(Comparison(locked, whole)) - accepted
                whole = _with_disputed_renamed(whole, disputed) if disputed else whole
    return whole


def without_retired(locked: Schema) -> Schema:
    """The schema that a lock was written for."""

    def living(record: _R) -> _R:
        return replace(
            record, fields=(*(f for f in record.fields if not f.is_retired),)
        )

    types = {name: each for name, each in locked.types.items() if not each.is_retired}
    schema = replace(locked, types=types).with_cases(lambda case: not case.is_retired)
    return schema.with_records(living, imported=True)


def _is_valid(schema: Schema) -> bool:
    """Whether a lock of this schema could be read back.

    A retired layout may have become impossible, as `rest` is in a union that has since
    lost its `size`.
    """
    try:
        return bool(read_layouts(write_lock(schema, ()), schema.file, schema.package))
    except SourceError:
        return False


def _with_retired_emptied(schema: Schema) -> Schema:
    def empty(declared: _D) -> _D:
        if isinstance(declared, Record) and not declared.is_struct:
            declared = replace(declared, fields=(), bits=None)
        if isinstance(declared, Union):
            declared = replace(declared, variants=(*map(empty, declared.variants),))
        if isinstance(declared, Enum):
            declared = replace(declared, members=(*map(empty, declared.members),))
        return replace(declared, since=None, until=None)

    return with_each_changed(schema, lambda _, d: empty(d) if d.is_retired else d)


class _Retirement:
    def __init__(self, comparison: Comparison) -> None:
        old, new, called = comparison.old, comparison.new, comparison.called
        self._old, self._new = old, new
        self._lost_cases = _lost_cases(comparison)
        self._lost_fields = _lost_fields(comparison)
        self._classes = {*new.types}
        self._classes |= {r.name for t in new.types.values() for r in records_of(t)}

        # A retired entry keeps its layout, with copies of the types that have changed.
        holders = [c for lost in self._lost_cases.values() for c in lost.values()]
        for name in old.types.keys() - called:
            if isinstance(union := old.types[name], Union):
                holders += union.variants
        held = [field for holder in holders for field in fields_of(holder)]
        held += [field for lost in self._lost_fields.values() for field in lost]
        held += [
            Field(name=case.name, at=case.at, type=case.holds)
            for case in holders
            if isinstance(case, Variant) and case.holds
        ]
        copied = comparison.adrift & _types_held_by(held, old)
        gone = {
            name: unique(declaration, self._classes)
            for name, declaration in old.types.items()
            if name not in called or name in copied
        }
        self._called = {**called, **{name: each.name for name, each in gone.items()}}

        types = {name: self._with_lost_cases(each) for name, each in new.types.items()}
        for each in gone.values():
            if isinstance(each, Union):
                variants = map(self._unique_variant, each.variants)
                each = replace(each, variants=tuple(map(self._retyped, variants)))
                each = replace(
                    each, unknown=each.unknown and unique(each.unknown, self._classes)
                )
            each = self._retyped(each) if isinstance(each, Record) else each
            types[each.name] = replace(each, is_retired=True)
        whole = replace(new, types=dict(sorted(types.items())))
        self.schema = whole.with_records(self._with_lost_fields, imported=True)

    def _with_lost_fields(self, record: _R) -> _R:
        names = {field.name for field in record.fields}
        fields = []
        for field in self._lost_fields.get(record.name, ()):
            field = self._retyped_field(unique(replace(field, is_key=False), names))
            if not field.default:  # files that are written from now on lack it
                field = replace(field, type=Optional(field.type), default=Default(None))
            fields.append(replace(field, is_retired=True))
        return replace(record, fields=(*record.fields, *fields))

    def _with_lost_cases(self, new: Declaration) -> Declaration:
        lost = self._lost_cases.get(new.name, {})
        if isinstance(new, Enum):
            names = {member.name for member in new.members}
            kept = (n for n in lost if not new.is_flags or n.bit_count() == 1)
            members = (unique(_as_member(lost[n], n), names) for n in kept)
            return replace(new, members=(*new.members, *members))
        if isinstance(new, Union):
            slots = {(slot.name, slot.type) for slot in new.slots}
            variants = []
            for tag, case in lost.items():
                variant = self._unique_variant(_as_variant(case, tag), new)
                fields = (
                    f for f in variant.fields if not slots or (f.name, f.type) in slots
                )
                variants.append(self._retyped(replace(variant, fields=tuple(fields))))
            return replace(new, variants=(*new.variants, *variants))
        return new

    def _unique_variant(self, variant: Variant, union: Union | None = None) -> Variant:
        """A retired variant, renamed if another class now has its name."""
        if not isinstance(variant.holds, Named):
            return unique(variant, self._classes)
        held, was_shared = self._called[variant.holds.name], variant.is_shared
        if not isinstance(self._new.types.get(held), Record | None):
            return unique(replace(variant, holds=None), self._classes)
        variant = replace(variant, holds=Named(held))
        is_free = not union or all(each.name != held for each in union.variants)
        if was_shared and variant.is_shared and is_free:
            return variant
        return unique(variant, self._classes)

    def _retyped(self, record: _R) -> _R:
        """A retired record, with the types of its fields under today's names."""
        return replace(record, fields=tuple(map(self._retyped_field, record.fields)))

    def _retyped_field(self, field: Field) -> Field:
        """A retired field under today's type names, less a default that is outdated."""
        default = field.default
        for name in (
            _names_in(field) if default and default.value not in (None, []) else ()
        ):
            now = self._new.types.get(self._called[name])
            if now and not _keeps_members(self._old.types[name], now):
                default = None
        type_ = self._renamed(field.type)
        return replace(field, type=type_, default=default, nested=None)

    def _renamed(self, type_: Type, is_optional: bool = False) -> Type:
        if isinstance(type_, Map):
            type_ = replace(type_, key=self._renamed(type_.key))
        if isinstance(type_, Container):
            item = self._renamed(type_.item, isinstance(type_, Optional))
            return replace(type_, item=item)
        if not isinstance(type_, Named):
            return type_
        named = Named(self._called[type_.name])
        needs_optional = self._new.absent_enum(named) and not is_optional
        return Optional(named) if needs_optional else named


def _as_member(case: Case, value: int) -> Member:
    if isinstance(case, Variant):
        case = Member(name=case.name, at=case.at, was=case.was, value=value)
    return replace(case, value=value, is_retired=True, also=())


def _as_variant(case: Case, tag: int) -> Variant:
    if isinstance(case, Member):
        case = Variant(name=case.name, at=case.at, was=case.was, tag=tag, fields=())
    return replace(case, tag=tag, is_retired=True)


def _keeps_members(old: Declaration, new: Declaration) -> bool:
    if not isinstance(old, Enum) or not isinstance(new, Enum):
        return False
    before, after = (
        {(m.name, m.value) for m in enum.members if not m.is_retired}
        for enum in (old, new)
    )
    return before <= after


def _lost_cases(comparison: Comparison) -> dict[str, dict[int, Case]]:
    """For each new union or enum, the old cases whose bytes it has no case for."""
    lost: defaultdict[str, dict[int, Case]] = defaultdict(dict)
    wire = wire_of(comparison.new)
    for old, new in type_pairs(comparison):
        if isinstance(old, Record) or isinstance(new, Record):
            continue
        if type(old) is not type(new) and not wire.may_change_kind(old, new):
            continue
        living = cases_of(new)
        for number, case in cases_of(old).items():
            # After an accepted change of width, files are migrated number by number.
            read = read_as(number, old.width, new.width)
            read = number if read is None else read
            if read not in living and read in new.width.bounds:
                lost[new.name].setdefault(read, case)
    return lost


def _lost_fields(comparison: Comparison) -> dict[str, list[Field]]:
    """For each new table, the old fields whose slots it leaves empty."""
    old, new = comparison.layouts
    lost: defaultdict[str, list[Field]] = defaultdict(list)
    taken: dict[str, set[int]] = {}
    for was, now in record_pairs(comparison):
        if now.is_struct:
            continue
        living = {slot for part in new.parts_of(now) for slot in part.slots}
        slots = taken.setdefault(now.name, living)
        for part in old.parts_of(was):
            free = [slot for slot in part.slots if slot not in slots]
            slots.update(free)
            if len(free) < len(part.slots):  # a union, of whose two slots one is taken
                name, at = part.field.name + RETIRED_SUFFIX, part.field.at
                lost[now.name] += (
                    Field(name=name, at=at, type=U8, default=Default(0), slot=slot)
                    for slot in free
                )
            elif free:
                lost[now.name].append(part.field)
    return lost


def _names_in(field: Field) -> set[str]:
    return {each.name for each in parts_of_type(field.type) if isinstance(each, Named)}


def _types_held_by(fields: Iterable[Field], schema: Schema) -> set[str]:
    """The names of the types that the fields hold, directly or not."""
    pending, held = list(fields), set[str]()
    while pending:
        for name in _names_in(pending.pop()) - held:
            held.add(name)
            records = records_of(schema.types[name])
            pending += [field for record in records for field in record.fields]
    return held


def _broken_paths(comparison: Comparison) -> set[str]:
    return {
        cause.path
        for change in comparison.changes
        if change.is_break
        for cause in comparison.causes.get(change.path, [change])
        if not cause.is_removal
    }


def _with_disputed_renamed(schema: Schema, disputed: set[str]) -> Schema:
    """Add the suffix to each retired case or field that leads to a disputed path."""
    entries: dict[str, Declared] = {}

    def collect(path: str, declared: _D) -> _D:
        if declared.is_retired and "." in path:
            entries[path] = declared
        return declared

    with_each_changed(schema, collect)
    owners = {path.partition(".")[0] for path in disputed - entries.keys()}
    cases = {each.name for each in entries.values() if not isinstance(each, Field)}
    types = {
        name
        for name, each in schema.types.items()
        if (owners - cases) & {name, *(record.name for record in records_of(each))}
    }
    taken = {each.name for each in everything(schema)}

    def close(path: str, declared: _D) -> _D:
        if path not in entries or declared.name.endswith(RETIRED_SUFFIX):
            return declared
        fields: Sequence[Field] = ()
        if isinstance(declared, Field | Variant):
            fields = [declared] if isinstance(declared, Field) else declared.fields
        is_disputed = path in disputed or declared.name in owners & cases
        if is_disputed or types & _types_held_by(fields, schema):
            return unique(declared, taken)
        return declared

    return with_each_changed(schema, close)
