"""Make small values of a schema, in the JSON form, that pass through a given place."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, TypeAlias, TypeVar, assert_never

from ..._data.paths import Key, Trail, keys_of
from ..._data.translation import case_form
from ..._model.dependencies import fields_along
from ..._model.expressions import Expression, Variable
from ..._model.flags import flags_form
from ..._model.numbers import Escaped
from ..._model.schema import (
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
    number_of,
    records_of,
)
from ..._model.types import (
    U32,
    Array,
    Bool,
    Bytes,
    Counted,
    Exactly,
    Float,
    Integer,
    List,
    Map,
    Named,
    Optional,
    Primitive,
    Sized,
    String,
    Type,
    Until,
    innermost,
    present,
    unsized,
)
from ..changes import ARRIVE, KEY, UNLISTED, UNSORTED, Route
from .variables import Variables, result_of

T = TypeVar("T")

# Picks one of so many options at a point of the value. Option 0 is the plainest.
Point: TypeAlias = tuple[Trail, str]
Choose: TypeAlias = Callable[[Point, int], int]

VARIABLE = U32  # the type at a point that picks a number for expressions to read

_MOST_PARTS = 100_000
_MOST_LEVELS = 500  # levels, since comparing two trails recurses

# Misread bytes get past a reader when they look like small counts, flags and tags.
_COUNTS = (0, 1, 2, 3, 4, 5, 8)
_TEXTS: tuple[str, ...] = (
    "",
    "\0",
    "\0" * 2,
    "\0" * 4,
    "\1\0\0\0",
    "\0" * 8,
    "\u00e9",
    "abcd",
)
_TEXTS += ("a" * 200,)  # whose length needs eight bits


class TooLarge(Exception):
    """The value that was asked for is too large to serve as a witness."""


class Sampler:
    """Makes sample values. The expressions of an `other` schema suggest numbers."""

    def __init__(self, schema: Schema, other: Schema | None = None) -> None:
        self.schema, self._other = schema, other
        self._variables: dict[str, Variables] = {}
        self._costs: dict[str, float] = dict.fromkeys(schema.types, math.inf)
        self._compute_costs()
        # Cheapest first, so that taking option 0 everywhere comes to an end.
        self.cases = {
            name: sorted(cases_of(declaration).values(), key=self._record_cost)
            for name, declaration in schema.types.items()
            if not isinstance(declaration, Record)
        }
        self.named = {(n, c.name): c for n, cases in self.cases.items() for c in cases}

    def options(self, type_: Primitive, serial: int) -> Sequence[object]:
        """The values to try, with the plainest first, which differs by `serial`."""
        return _options(type_, serial)

    def variables(self, record: Record) -> Variables:
        if record.name not in self._variables:
            self._variables[record.name] = Variables(
                self.schema, record, self._hints.get(record.name, [])
            )
        return self._variables[record.name]

    @cached_property
    def _hints(self) -> dict[str, list[Expression]]:
        types = self._other.types.values() if self._other else ()
        return {
            name: [
                e
                for field in record.stored_fields()
                for e in field.expressions().values()
            ]
            for record in (each for declared in types for each in records_of(declared))
            for name in (record.name, *record.was)
        }

    def _compute_costs(self) -> None:
        """Find the fewest parts that a value of each type can have."""
        holders: defaultdict[str, list[tuple[str, Record | Member]]] = defaultdict(list)
        offers = []
        for name, each in self.schema.types.items():
            for form in [each] if isinstance(each, Record) else cases_of(each).values():
                offers.append((self._record_cost(form), name))
                for held in {str(innermost(field.type)) for field in fields_of(form)}:
                    holders[held].append((name, form))
        heapq.heapify(offers)
        while offers:
            cost, name = heapq.heappop(offers)
            if cost < self._costs[name]:
                self._costs[name] = float(cost)
                for holder, form in holders[name]:
                    heapq.heappush(offers, (self._record_cost(form), holder))

    def _record_cost(self, record: Record | Member) -> float:
        return 1 + sum(self._cost(field.type) for field in fields_of(record))

    def _cost(self, type_: Type) -> float:
        if isinstance(type_, Sized):
            return self._cost(type_.item)
        if isinstance(type_, Array) and type_.length:
            return type_.length * self._cost(type_.item)
        return self._costs[type_.name] if isinstance(type_, Named) else 1


class Sample:
    """One `value`, and the `focus` in it where the route ended."""

    def __init__(self, sampler: Sampler, route: Route, choose: Choose) -> None:
        self._schema = sampler.schema
        self._cases, self._named = sampler.cases, sampler.named
        self._options, self._choose = sampler.options, choose
        self._serial = itertools.count(1)  # plain values differ, so that a swap shows
        self._budget = _MOST_PARTS
        self._pending: list[tuple[Any, Key, Type, Route, Trail]] = []
        self._variables = sampler.variables
        # What the expressions of a record demand of its fields.
        self._lengths: dict[Trail, int] = {}
        self._numbers: dict[Trail, int] = {}  # of integers, bools, enums and tags
        self._presence: dict[Trail, bool] = {}
        self._terminators: dict[Trail, str] = {}  # of lists, which no item may be
        self._counted: list[tuple[Any, Union]] = []  # lists with `count`, of a union
        self.focus: Trail = None

        holder: list[object] = [None]
        self._pending.append((holder, 0, unsized(self._schema.root), route, None))
        while self._pending:
            container, key, type_, route, trail = self._pending.pop()
            container[key] = self._part(type_, route, trail)
        for items, union in self._counted:
            _cut_to_length(items, union)
        self.value = holder[0]

    def _pick(self, trail: Trail, type_: Type, options: Sequence[T]) -> T:
        if len(keys_of(trail)) > _MOST_LEVELS or not options:
            raise TooLarge
        return options[self._choose((trail, str(type_)), len(options))]

    def _spend(self, parts: int) -> None:
        self._budget -= parts
        if self._budget < 0:
            raise TooLarge

    def _part(self, type_: Type, route: Route, trail: Trail) -> object:
        match type_:
            case Optional(item) if self._schema.absent_enum(item):
                return self._part(item, route, trail)
            case Optional(item):
                is_present = self._presence.pop(trail, None)
                if is_present is None:
                    is_present = bool(route) or self._pick(trail, type_, (False, True))
                if not is_present:
                    return None
                value = self._part(item, route, trail)
                is_none = value is None or is_wrapped(item, value)
                return {PRESENT: value} if is_none else value
            case Array(item, count):
                return self._items(item, count, route, trail)
            case List(item) if route == (UNSORTED,):
                return self._items(item, 2, route, trail)
            case List(item, length):
                if isinstance(length, Until):
                    self._terminators[trail] = length.variant
                    if route == (length.variant,):  # every such list stores it
                        route, self.focus = (), trail
                count, held = self._count(type_, route, trail), self._schema.named(item)
                items = self._items(item, count, route, trail)
                if isinstance(length, Counted) and isinstance(held, Union):
                    self._counted.append((items, held))
                return items
            case Map():
                return self._map(type_, route, trail)
            case Integer() | Bool() if trail in self._numbers:
                number = self._numbers[trail]
                return number if isinstance(type_, Integer) else bool(number)
            case String() | Bytes() if trail in self._lengths:
                return ("a" if isinstance(type_, String) else "61") * self._lengths[
                    trail
                ]
            case Sized(item):
                return self._part(item, route, trail)
            case Named(name):
                declaration = self._schema.types[name]
                if isinstance(declaration, Record):
                    return self._fields(declaration, route, trail)
                return self._case(declaration, route, trail)
        return self._pick(trail, type_, self._options(type_, next(self._serial)))

    def _count(self, type_: Type, route: Route, trail: Trail) -> int:
        if trail in self._lengths:
            return self._lengths[trail]
        return self._pick(trail, type_, (1, 2, 3) if route else (0, 1, 2, 4))

    def _items(self, item: Type, count: int, route: Route, trail: Trail) -> object:
        self._spend(count)
        items = [None] * count
        if route == (UNSORTED,):  # plain values rise in the order that they are made
            self._pending += [(items, i, item, (), (trail, i)) for i in range(count)]
            return items
        self._pending += [
            (items, index, item, () if index else route, (trail, index))
            for index in reversed(range(count))
        ]
        return items

    def _map(self, type_: Map, route: Route, trail: Trail) -> object:
        to_key, to_item = (route[1:], ()) if route[:1] == (KEY,) else ((), route)
        keys = dict.fromkeys(
            self._part(type_.key, () if index else to_key, ((trail, index), 0))
            for index in range(self._count(type_, route, trail))
        )
        self._spend(len(keys))
        is_object, pairs = isinstance(type_.key, String), [[key, None] for key in keys]
        for index, key in enumerate(keys):
            onward = () if index else to_item
            if is_object:
                self._pending.append(
                    (keys, str(key), type_.item, onward, (trail, str(key)))
                )
            else:
                self._pending.append(
                    (pairs[index], 1, type_.item, onward, ((trail, index), 1))
                )
        return keys if is_object else pairs

    def _unknown(self, union: Union, name: str, trail: Trail) -> object:
        listed, self.focus = cases_of(union), trail
        bounds, top = union.width.bounds, max(listed, default=0)
        edges = 128, 256, bounds.stop // 2, bounds.stop - 1, -1
        tags = (*range(top + 8, top, -1), *edges, *range(8))
        unlisted = [tag for tag in tags if tag not in listed and tag in bounds]
        unlisted = [self._numbers[trail]] if trail in self._numbers else unlisted
        tag = self._pick(trail, union.width, unlisted)
        return {name: {"tag": tag, "payload": ""}}

    def _case(self, choice: Choice, route: Route, trail: Trail) -> object:
        cases: list[Case] = self._cases[choice.name]
        if (number := self._numbers.get(trail)) is not None:
            cases = [*filter(None, [cases_of(choice).get(number)])]
            if isinstance(choice, Enum) and choice.is_open:
                self.focus = trail if route else self.focus
                bare = cases[0].name if cases else number
                return flags_form(choice, number) if choice.is_flags else bare
            if isinstance(choice, Union) and choice.unknown and not cases:
                return self._unknown(choice, choice.unknown.name, trail)
        if (
            isinstance(choice, Union)
            and choice.unknown
            and route[:1] == (choice.unknown.name,)
        ):
            return self._unknown(choice, choice.unknown.name, trail)
        if isinstance(choice, Enum) and route == (UNLISTED,):
            self.focus, listed = trail, cases_of(choice)
            bounds = choice.width.bounds
            numbers = sum(listed), 0, bounds.stop - 1, bounds.start, max(listed) + 1
            unlisted = [n for n in numbers if n in bounds and n not in listed]
            return self._pick(trail, choice.width, unlisted)
        if route and route[0] != ARRIVE:
            cases = [*filter(None, [self._named.get((choice.name, route[0]))])]
        if trail and (last := self._terminators.get(trail[0])):
            cases = [case for case in cases if case.name != last]
        case = self._pick(trail, Named(choice.name), cases)
        if route:
            self.focus = trail
        if is_absent(choice, case):
            return None
        return case_form(
            choice, case, self._fields(case, route[1:], (trail, case.name))
        )

    def _fields(
        self, record: Record | Member, route: Route, trail: Trail
    ) -> dict[str, Any]:
        fields = dict.fromkeys(field.name for field in fields_of(record))
        self._spend(len(fields))
        if route:
            self.focus = trail if route[0] == ARRIVE else (trail, route[0])
        for field in reversed(fields_of(record)):
            onward = route[1:] if route[:1] == (field.name,) else ()
            place = trail, field.name
            self._pending.append((fields, field.name, field.value_type, onward, place))
        if isinstance(record, Record):
            self._settle(record, route, trail)
        return fields

    def _settle(self, record: Record, route: Route, trail: Trail) -> None:
        """Choose the record's variables, and note what follows for its fields."""
        variables = self._variables(record)
        chosen: dict[Variable, int] = {}
        for variable in variables.options:
            place = trail
            for name in variable.name.split("."):
                place = place, name
            known = self._lengths if variable.is_length else self._numbers
            if place not in known:
                options = variables.open_options(variable, chosen, route)
                options = self._on_route(record, variable, route) or options
                known[place] = self._pick(place, VARIABLE, options)
            chosen[variable] = known[place]
            if variable.is_length and known[place]:
                self._presence[place] = True
        for field, key, expression in variables.clauses:
            if (result := result_of(expression, chosen)) is None:
                continue
            place = trail, field.name
            is_run = isinstance(present(field.type), String | Bytes)
            if key == "if":
                self._presence[place] = bool(result)
            elif key == "tag":
                self._numbers[place] = result
            elif key == "count" or (key == "size" and is_run):
                self._spend(result)
                self._lengths[place] = result

    def _on_route(self, record: Record, variable: Variable, route: Route) -> list[int]:
        """The number of the enum value at which the route ends, if in this variable."""
        names = variable.name.split(".")
        if [*route[:-1]] != names:
            return []
        enum = self._schema.named(
            fields_along(self._schema, record, variable.name)[-1][1].type
        )
        number = number_of(enum, route[-1]) if isinstance(enum, Enum) else None
        return [] if number is None else [number]


def _cut_to_length(items: list[Any], union: Union) -> None:
    """Drop the last items, for as many as the variants with `takes` count extra."""
    if takes := {v.name: v.takes for v in union.variants if v.takes > 1}:
        names = (each if isinstance(each, str) else next(iter(each)) for each in items)
        totals = itertools.accumulate(takes.get(name, 1) for name in names)
        del items[sum(total <= len(items) for total in totals) :]


def replaying(picks: Mapping[Point, int]) -> Choose:
    """A chooser that takes `picks` at their points, and the plainest elsewhere."""
    return lambda point, options: picks.get(point, 0) % options


@lru_cache(maxsize=4096)
def _options(type_: Primitive, serial: int) -> Sequence[object]:
    plain = 1 + (serial - 1) % 100
    word = chr(ord("a") + (serial - 1) % 26)
    match type_:
        case Integer():
            low, high, unit = type_.bounds[0], type_.bounds[-1], type_.bounds.step
            edges = [-1, high // 2 + 1, 256, high, low]
            if isinstance(escaped := type_.encoding, Escaped):
                edges += escaped.least - 1, escaped.least
            small = (n * unit for n in (plain, *_COUNTS))
            return [n for n in (*small, *edges) if n in type_.bounds]
        case Float():
            tiny = type_.unpack((1).to_bytes(type_.encoding.size, type_.encoding.order))
            return plain + 0.5, 0.0, 1.0, -1.0, tiny
        case Bool():
            return (True, False) if serial % 2 else (False, True)
        case Bytes(Exactly(size)):
            if size > _MOST_PARTS:
                raise TooLarge
            return [each * size for each in (word.encode().hex(), "00", "01", "ff")]
        case String(Exactly(size)):
            return word[:size], "", "abcd"[:size], word * min(size, _MOST_PARTS)
        case String():
            return word, *_TEXTS
        case Bytes():
            return [*(text.encode().hex() for text in (word, *_TEXTS)), "ff"]
        case _:
            assert_never(type_)
