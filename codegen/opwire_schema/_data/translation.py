"""Say an old schema's value in a new schema's words: by name, `was` and default.

This is what `migrate` writes, and so also the meaning that a review holds bytes to.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .._model.flags import flags_form, number_in
from .._model.matching import case_successors, successors
from .._model.schema import (
    PRESENT,
    Case,
    Choice,
    Enum,
    Member,
    Record,
    Schema,
    Union,
    cases_of,
    fields_of,
    is_absent,
    is_wrapped,
    records_of,
)
from .._model.types import (
    F64,
    Array,
    Bool,
    Bytes,
    Float,
    Integer,
    List,
    Map,
    Named,
    Number,
    Optional,
    String,
    Type,
    innermost,
    unsized,
)
from .._targets.python.support.flat_unknown import KEY
from .notation import to_line
from .paths import Key, Trail, keys_of, spell


@dataclass(frozen=True, slots=True, repr=False)
class Mismatch:
    """Stands in a translated value for a part that the new schema cannot hold."""

    trail: Trail
    problem: str
    case: str = ""  # the variant or enum value that has no successor
    is_listed_now: bool = (
        False  # it was an unknown variant, and the new schema lists it
    )

    def __str__(self) -> str:
        place = f"{spell(keys_of(self.trail))}: " if self.trail else ""
        return place + self.problem


@dataclass(frozen=True, slots=True)
class Nested:
    """A field that holds a FlatBuffer. A translation leaves its bytes as they were."""

    trail: Trail
    old_table: str | None
    new_table: str
    holder: dict[str, Any]  # the translated record
    name: str

    @property
    def data(self) -> bytes:
        value = self.holder[self.name]
        return bytes.fromhex(value) if isinstance(value, str) else bytes(value)


@dataclass(frozen=True, slots=True)
class Remembered:
    """A record that holds more than its fields. A translation copies that as it is."""

    trail: Trail
    old: Record
    new: Record | Member
    holder: dict[str, Any]  # the translated record


def case_form(choice: Choice, case: Case, fields: dict[str, Any]) -> object:
    """The JSON form of a variant or an enum's member."""
    if is_absent(choice, case):
        return None
    return {case.name: fields} if fields_of(case) or fields else case.name


def map_orders(schema: Schema, type_: Type, value: Any) -> list[list[str]]:
    """The keys of each map that is an object, whose order `differences` passes over."""
    orders, pending = [], [(unsized(type_), value)]
    for type_, value in pending:  # which grows meanwhile
        match type_, value:
            case Optional(item), _:
                pending.append(
                    (item, value[PRESENT] if is_wrapped(type_, value) else value)
                )
            case Map(_, item), dict():
                orders.append([*value])
                pending += ((item, each) for each in value.values())
            case Map(_, item), list():
                pending += ((item, each) for _, each in value)
            case List(item) | Array(item), list():
                pending += ((item, each) for each in value)
            case Named(name), dict():
                for record in records_of(declared := schema.types[name]):
                    held = value if record is declared else value.get(record.name, {})
                    pending += (
                        (f.value_type, held.get(f.name)) for f in record.fields if held
                    )
    return orders


class Translation:
    """One value, translated. `dropped` has, by field, a value that was left out."""

    def __init__(
        self,
        old: Schema,
        new: Schema,
        value: object,
        types: tuple[Type, Type] | None = None,
    ) -> None:
        self.old, self.new = old, new
        self.mismatches: list[Mismatch] = []
        self.dropped: dict[str, Mismatch] = {}
        self.nested: list[Nested] = []
        self.remembered: list[Remembered] = []
        # The unlisted variants that have a payload, with their old and new unions.
        self.payloads: list[tuple[Trail, Union, Union]] = []
        self._cases: dict[tuple[str, str], dict[str, tuple[Case, Case | None]]] = {}
        # Each entry: a container, a key whose value is still the old one, its types.
        self._pending: list[tuple[Any, Key, Type, Type, Trail]] = []

        holder = [value]
        before, after = types or (old.root, new.root)
        self._pending.append((holder, 0, unsized(before), unsized(after), None))
        while self._pending:
            container, key, before, after, trail = self._pending.pop()
            container[key] = self._part(container[key], before, after, trail)
        self.value = holder[0]

    def _mismatch(
        self, trail: Trail, problem: str, case: str = "", is_listed_now: bool = False
    ) -> Mismatch:
        self.mismatches.append(Mismatch(trail, problem, case, is_listed_now))
        return self.mismatches[-1]

    def _part(self, value: Any, old: Type, new: Type, trail: Trail) -> object:
        is_present = value is not None and not is_wrapped(old, value)
        match old, new:
            case Optional(), Optional() if value is None:
                return None
            case Optional(before), Optional(after) if not is_present:
                return {PRESENT: self._part(value[PRESENT], before, after, trail)}
            case Optional(before), Optional(after):
                return self._present(value, before, new, after, trail)
            case Optional(before), _ if is_present:
                return self._part(value, before, new, trail)
            case _, Optional(after):
                return self._present(value, old, new, after, trail)
            case (List() | Array(), Map()) | (Map(), List() | Array()) if not value:
                return (
                    {} if isinstance(new, Map) and isinstance(new.key, String) else []
                )
            case Map(), Map():
                return self._map(value, old, new, trail)
            case List(before) | Array(before), List(after) | Array(after):
                items = list(value)
                self._pending += [
                    (items, index, before, after, (trail, index))
                    for index in reversed(range(len(items)))
                ]
                return items
            case (Bool(), Bool()) | (String(), String()) | (Bytes(), Bytes()):
                return value
            case Integer() | Float(), Integer() | Float():
                if old == new:
                    return value
                if (number := _exactly(value, new)) is not None:
                    return number
            case Named(), Named():
                return self._declared(value, old, new, trail)
        return self._does_not_fit(value, new, trail)

    def _present(
        self, value: Any, old: Type, optional: Type, new: Type, trail: Trail
    ) -> object:
        held = self._part(value, old, new, trail)
        return {PRESENT: held} if is_wrapped(optional, held) else held

    def _map(self, value: Any, old: Map, new: Map, trail: Trail) -> object:
        is_object = isinstance(old.key, String)
        if is_object != isinstance(new.key, String):
            empty: object = [] if is_object else {}
            return self._does_not_fit(value, new, trail) if value else empty
        if is_object:
            entries = dict(value)
            self._pending += [
                (entries, k, old.item, new.item, (trail, k)) for k in value
            ]
            return entries
        pairs = [*map(list, value)]
        for index, pair in enumerate(pairs):
            self._pending.append((pair, 1, old.item, new.item, ((trail, index), 1)))
            self._pending.append((pair, 0, old.key, new.key, ((trail, index), 0)))
        return pairs

    def _unknown(self, fields: Any, old: Choice, new: Choice, trail: Trail) -> object:
        """A variant that the old schema kept as bytes."""
        tag = fields["tag"]
        if listed := cases_of(new).get(tag):
            problem = (
                f"the unlisted tag {tag} is now {listed.name}; list it in both schemas"
            )
            return self._mismatch(trail, problem, is_listed_now=True)
        if isinstance(old, Union) and isinstance(new, Union) and new.unknown:
            self.payloads += [(trail, old, new)] * bool(fields["payload"])
            return {new.unknown.name: fields}
        return self._mismatch(trail, f"{new.name} has no tag {tag}, and no `unknown`")

    def _does_not_fit(self, value: object, new: Type, trail: Trail) -> Mismatch:
        return self._mismatch(trail, f"{_brief(value)} does not fit {new}")

    def _declared(self, value: Any, old: Named, new: Named, trail: Trail) -> object:
        before, after = self.old.types[old.name], self.new.types[new.name]
        if isinstance(before, Record) and isinstance(after, Record):
            return self._fields(value, before, after, trail)
        if isinstance(before, Record) or isinstance(after, Record):
            return self._does_not_fit(value, new, trail)

        if (pair := (old.name, new.name)) not in self._cases:
            found = case_successors(before, after)
            cases = cases_of(before).values()
            self._cases[pair] = {c.name: (c, found.get(c.name)) for c in cases}
        if (
            isinstance(before, Enum)
            and isinstance(after, Enum)
            and (before.is_open or after.is_open)
        ):
            return self._open(value, before, after, trail)
        if isinstance(value, int | list):
            return self._does_not_fit(value, new, trail)
        [(name, payload)] = (value if isinstance(value, dict) else {value: {}}).items()
        if name not in self._cases[pair]:
            return self._unknown(payload, before, after, trail)
        case, successor = self._cases[pair][name]
        if successor is None or is_absent(after, successor):
            problem = f"{new} has no {name}; if it has a new name, add `was: {name}`"
            return self._mismatch(trail, problem, name)
        fields = self._fields(payload, case, successor, (trail, name))
        return case_form(after, successor, fields)

    def _open(self, value: Any, old: Enum, new: Enum, trail: Trail) -> object:
        """Translate an open enum: a name to its successor, a number to itself."""
        cases, listed = self._cases[old.name, new.name], cases_of(new)
        moved = {after.name for _, after in cases.values() if after}
        parts: list[object] = []
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, int):
                found = (
                    flags_form(new, each)
                    if new.is_flags
                    else [listed[each].name if each in listed else each]
                )
                is_unlisted = any(isinstance(part, int) for part in found)
                is_taken = old.is_flags == new.is_flags and not moved.isdisjoint(found)
                if (
                    is_taken
                    or each not in new.width.bounds
                    or (is_unlisted and not new.is_open)
                ):
                    return self._does_not_fit(value, Named(new.name), trail)
                parts += found
            elif successor := cases[each][1]:
                parts.append(successor.name)
            else:
                problem = (
                    f"{new.name} has no {each}; if it has a new name, add `was: {each}`"
                )
                return self._mismatch(trail, problem, each)
        if new.is_flags:
            return flags_form(new, number_in(new, parts))
        return (
            parts[0]
            if len(parts) == 1
            else self._does_not_fit(value, Named(new.name), trail)
        )

    def _fields(
        self, value: Any, old: Record | Member, new: Record | Member, trail: Trail
    ) -> dict[str, Any]:
        found = successors(fields_of(old), fields_of(new))
        fields = {}
        for field in reversed(fields_of(old)):
            place = trail, field.name
            if after := found.get(field.name):
                fields[after.name] = value[field.name]
                is_bytes = after.nested and innermost(field.type) == Bytes()
                if after.nested and is_bytes and value[field.name]:
                    tables = field.nested, after.nested
                    self.nested.append(Nested(place, *tables, fields, after.name))
                self._pending.append(
                    (fields, after.name, field.value_type, after.value_type, place)
                )
            elif (path := f"{old.name}.{field.name}") not in self.dropped:
                problem = f"{_brief(value[field.name])} would be lost"
                self.dropped[path] = Mismatch(place, problem)
        if KEY in value and isinstance(old, Record):
            fields[KEY] = value[KEY]
            self.remembered.append(Remembered(trail, old, new, fields))
        for field in fields_of(new):
            if field.name in fields:
                continue
            problem = f"{new.name}.{field.name} is new; give it a `default` or a `was`"
            fields[field.name] = (
                field.default.value if field.default else self._mismatch(trail, problem)
            )
        return fields


def _brief(value: object) -> str:
    text = to_line(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _exactly(value: int | float | str, new: Number) -> object:
    """The same number as another type, or None where that has no such number."""
    if isinstance(value, str):  # not finite
        return value if isinstance(new, Float) else None
    if isinstance(new, Integer):
        if math.isnan(value) or (value == 0 and math.copysign(1, value) < 0):
            return None
        return int(value) if value == int(value) and int(value) in new.bounds else None
    if math.isnan(value):  # whose payload is in the highest bits of the fraction
        kept = 7 if new.is_bfloat else {16: 10, 32: 23, 64: 52}[new.bits]
        bits = int.from_bytes(F64.pack(value), "little")
        return None if bits % (1 << 52 - kept) else value
    with suppress(OverflowError):
        if (stored := new.unpack(new.pack(value))) == value:
            return stored
    return None
