"""Find the records in a value, thawed or frozen, and the lists that they refer to."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from .errors import EncodeError
from .values import Value, frozen, put

ALL = 2**63  # as `keep`


@frozen
class Entry(Value):
    """In a thawed list that is referred to, a box around an entry that is no record."""

    value: Any

    def __init__(self, value: Any) -> None:
        put(self, "value", value)


class Target(NamedTuple):
    """A list that is referred to."""

    holder: type
    field: str
    only: type | None = None  # the variant that an entry must be or hold, to be counted


class Reference:
    """The keys of an entry of `references`, and the type of its field."""

    def __init__(
        self,
        *to: Target,
        via: tuple[type, str] | None = None,
        first: int = 0,
        none: int | None = None,
        literals: bool = False,
        keep: int = 0,
        depth: int = 0,  # of the lists and maps around the numbers
        optional: bool = False,
    ) -> None:
        self.to, self.via, self.first, self.none = to, via, first, none
        self.literals, self.keep, self.depth = literals, keep, depth
        self.optional = optional

    def each(self, part: Any, change: Callable[[Any], Any], depth: int = 0) -> Any:
        """A field's value with `change` made to each reference in it."""
        if depth == self.depth:
            return change(part)
        if isinstance(part, Mapping):
            return {k: self.each(v, change, depth + 1) for k, v in part.items()}
        if not hasattr(part, "__len__"):  # absent, or for the encoder to refuse
            return part
        if depth + 1 == self.depth:
            return [*map(change, part)]
        return [self.each(each, change, depth + 1) for each in part]


class Opaque(NamedTuple):
    """A field of bytes that may hold any index, unless `holds` says what they are."""

    by: tuple[str, ...] = ()
    holds: Mapping[str | None, object] = {}  # a root, or None for bytes with no index


@dataclass(eq=False)
class Shape:
    """The fields of a class that are more than a number, a text or an enum."""

    lists: tuple[str, ...] = ()  # of such plain values
    parts: tuple[str, ...] = ()  # any other that may hold a record or a list
    references: Mapping[str, Reference] = field(default_factory=dict)
    opaque: Mapping[str, Opaque] = field(default_factory=dict)
    boxed: tuple[str, ...] = ()  # referenced lists whose entries are no records
    sorted_by: Mapping[str, str] = field(default_factory=dict)  # by a writer, likewise
    same_as: type | None = None  # the record whose fields a variant has
    takes: int = 1  # numbers in an index space
    is_unknown: bool = False  # a union's variant for the tags that it does not list
    names: Mapping[str, str] = field(default_factory=dict)  # where Python's differ


class Dangling(Exception):
    """A reference that leads nowhere. The text says why."""


class Scope:
    """The nearest record of each kind that holds a referenced list, or a `via`."""

    def __init__(self, around: Mapping[type, "Place"], nesting: int) -> None:
        self.around = around
        self.nesting = nesting  # of roots inside bytes
        self.spaces: dict[Reference, Space | None] = {}


class Place:
    """A record, where it stands in a value."""

    __slots__ = ("children", "node", "parent", "result", "scope", "shape")
    result: Any  # for whoever works through a survey

    def __init__(
        self, node: Any, shape: Shape, parent: "Place | None", scope: Scope
    ) -> None:
        self.node, self.shape, self.parent, self.scope = node, shape, parent, scope
        self.children: list[Place] = []

    def path(self, name: str = "", within: str = "") -> str:
        """Its path, or a field's, in the schema's words."""
        steps, place = [within, self._step(name)], self
        while parent := place.parent:
            for name in parent.shape.parts:
                rest = position_in(getattr(parent.node, name), place.node)
                if rest is not None:
                    steps += rest, parent._step(name)
                    break
            place = parent
        return "".join(reversed(steps)).removeprefix(".")

    def _step(self, name: str) -> str:
        name = self.shape.names.get(name, name)
        return name and f".{name}"


def position_in(part: Any, wanted: object) -> str | None:
    """The subscripts that lead from a field's value to an object in it."""
    if part is wanted:
        return ""
    if isinstance(part, list | tuple | dict):
        for key, each in part.items() if isinstance(part, dict) else enumerate(part):
            if (rest := position_in(each, wanted)) is not None:
                return f"[{key!r}]{rest}"
    return None


class Space:
    """An index space: the entries of some lists, one after another."""

    def __init__(self, holders: Mapping[Target, Place], entries: list[Any]) -> None:
        self.holders = holders
        self.entries = entries  # None for a number that the entry before it takes

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {
            id(e): at for at, e in reversed([*enumerate(self.entries)]) if e is not None
        }

    @cached_property
    def _source_positions(self) -> dict[int, int | None]:
        """The same for the frozen values that they were thawed from, where unique."""
        found: dict[int, int | None] = {}
        for at, entry in enumerate(self.entries):
            source = getattr(entry, "__source__", None)
            key = id(source.value if isinstance(source, Entry) else source)
            found[key] = None if key in found or source is None else at
        return found

    def position(self, target: object) -> int | None:
        found = self._positions.get(id(target))
        return self._source_positions.get(id(target)) if found is None else found


def spelled(targets: tuple[Target, ...]) -> str:
    return " or ".join(f"{each.holder.__name__}.{each.field}" for each in targets)


def is_number(value: object) -> bool:
    return hasattr(type(value), "__index__") and type(value) is not bool


class Table(dict[type, Shape | None]):
    """The shape of each class of records, thawed or frozen, and None for any other."""

    def __init__(self, roots: tuple[type, ...], shapes: Mapping[type, Shape]) -> None:
        super().__init__(shapes)
        self[Entry] = Shape(parts=("value",), names={"value": ""})
        self.roots = roots
        self.keeps: dict[tuple[Target, ...], int] = {}  # for each index space
        kinds = {shape.same_as or cls for cls, shape in shapes.items() if shape.opaque}
        for each in (r for shape in shapes.values() for r in shape.references.values()):
            self.keeps[each.to] = max(each.keep, self.keeps.get(each.to, 0))
            kinds |= {target.holder for target in each.to}
            kinds |= {each.via[0]} if each.via else set()
        # The shapes that open a Scope, each with the record whose fields it has.
        self.scoped = {
            shape: shape.same_as or cls
            for cls, shape in shapes.items()
            if (shape.same_as or cls) in kinds
        }

    def __missing__(self, kind: type) -> Shape | None:
        shape = None
        if hasattr(kind, "__thawed__") and kind.__name__ != "NestedNone":
            shape = self[kind.__bases__[-1]] if kind.__thawed__ else Shape()
        self[kind] = shape
        return shape

    def shape(self, node: Any) -> Shape:
        shape = self[type(node)]
        assert shape
        return shape

    def records_in(self, part: Any) -> Iterator[Any]:
        """The outermost records in a field's value, whose type bounds the recursion."""
        if self[type(part)]:
            yield part
        elif isinstance(part, list | tuple | dict):
            for each in part.values() if isinstance(part, dict) else part:
                yield from (each,) if self[type(each)] else self.records_in(each)


class Survey:
    """The `places` in a value, parents first. `add` them, and then ask for spaces."""

    def __init__(self, table: Table, value: object) -> None:
        self.table, self.value = table, value
        self.is_file = isinstance(value, table.roots)
        self.places: list[Place] = []
        self.holders: dict[type, list[Place]] = {k: [] for k in table.scoped.values()}
        self._outermost = Scope({}, 0)
        self._seen: set[int] = set()
        self._by_node: dict[int, list[Place]] = {}
        self._indexed = 0  # how many of the places that has
        self._spaces: dict[tuple[object, ...], Space] = {}

    def add(self, node: Any, shape: Shape, parent: Place | None) -> None:
        place = Place(node, shape, parent, parent.scope if parent else self._outermost)
        self.places.append(place)
        if parent:
            parent.children.append(place)
        if shape.parts and node.__thawed__:
            if id(node) in self._seen:
                self._refuse_cycle(place)
            self._seen.add(id(node))
        if kind := self.table.scoped.get(shape):
            nesting = place.scope.nesting + bool(shape.opaque)
            place.scope = Scope({**place.scope.around, kind: place}, nesting)
            self.holders[kind].append(place)

    def _refuse_cycle(self, place: Place) -> None:
        outer = place.parent
        while outer and outer.node is not place.node:
            outer = outer.parent
        if outer:
            raise EncodeError("it contains itself", self.path(outer))

    def path(self, place: Place, name: str = "", within: str = "") -> str:
        top = place
        while top.parent:
            top = top.parent
        start, rest = position_in(self.value, top.node), place.path(name, within)
        return f"{start}.{rest}".rstrip(".") if start else rest

    def space(self, place: Place, reference: Reference) -> Space | None:
        """None where one of the lists lies outside the part that is surveyed."""
        scope = place.scope
        if reference not in scope.spaces:
            if not reference.via:
                scope.spaces[reference] = self._space_around(scope, reference.to)
            elif holder := self._holder_via(scope, *reference.via):
                scope.spaces[reference] = self._space_around(holder.scope, reference.to)
            else:
                scope.spaces[reference] = None
        return scope.spaces[reference]

    def _holder_via(self, scope: Scope, kind: type, name: str) -> Place | None:
        if not (owner := scope.around.get(kind)):
            return None
        reference = owner.shape.references[name]
        if not self.space(owner, reference):
            return None
        target = self.target(owner, reference, getattr(owner.node, name))
        if not (places := self.by_node(target)):
            raise Dangling(f"{kind.__name__}.{name}, which says where, leads nowhere")
        return places[0]

    def by_node(self, node: object) -> list[Place]:
        for place in self.places[self._indexed :]:
            self._by_node.setdefault(id(place.node), []).append(place)
        self._indexed = len(self.places)
        return self._by_node.get(id(node), [])

    def _space_around(self, scope: Scope, targets: tuple[Target, ...]) -> Space | None:
        holders = {}
        for target in targets:
            nearest, every = (
                scope.around.get(target.holder),
                self.holders[target.holder],
            )
            if not nearest and not self.is_file:
                return None
            if not nearest and len(every) > 1:
                name = target.holder.__name__
                raise Dangling(f"it refers to the only {name}, and there are several")
            if holder := nearest or next(iter(every), None):
                holders[target] = holder
        key = targets, *holders.values()
        if key not in self._spaces:
            self._spaces[key] = Space(holders, [*self._entries(holders)])
        return self._spaces[key]

    def _entries(self, holders: Mapping[Target, Place]) -> Iterator[Any]:
        for target, holder in holders.items():
            for entry in getattr(holder.node, target.field) or ():
                shape = self.table[type(entry)]
                if target.only:
                    held = (getattr(entry, name) for name in (shape or Shape()).parts)
                    if not any(isinstance(e, target.only) for e in (entry, *held)):
                        continue
                yield entry
                if shape and shape.takes > 1:
                    yield from [None] * (shape.takes - 1)

    def spaces(self) -> dict[tuple[object, ...], tuple[tuple[Target, ...], Space]]:
        """Every index space, used or not, by its lists and the records around it."""
        found = {}
        for targets in self.table.keeps:
            for place in (p for each in targets for p in self.holders[each.holder]):
                try:
                    space = self._space_around(place.scope, targets)
                except Dangling:
                    continue
                if space:
                    several = (h for t, h in space.holders.items() if self._is_local(t))
                    found[targets, *(id(h.node) for h in several)] = targets, space
        return found

    def _is_local(self, target: Target) -> bool:
        return not issubclass(target.holder, self.table.roots) or not self.is_file

    def target(self, place: Place, reference: Reference, held: Any) -> Any:
        """The entry that one reference leads to. Anything else is left as it is."""
        if not is_number(held):
            space = None if held is None else self.space(place, reference)
            at = space.position(held) if space else None
            return held if not space or at is None else space.entries[at]
        if held == reference.none:
            return None
        if held < reference.first and reference.literals:
            return held
        if not (space := self.space(place, reference)):
            return held
        at, count = held - reference.first, len(space.entries)
        if not 0 <= at < count:
            span = f"{reference.first} to {reference.first + count - 1}"
            has = f"has the entries {span}" if count else "is empty"
            raise Dangling(f"there is no entry {held}: {spelled(reference.to)} {has}")
        if space.entries[at] is None:
            raise Dangling(
                f"there is no entry {held}: the one before it takes its place"
            )
        return space.entries[at]

    def found(self, place: Place, reference: Reference, held: Any) -> Any:
        """As `target`, but a reference that dangles is left as it is too."""
        try:
            return self.target(place, reference, held)
        except Dangling:
            return held

    def references(self, place: Place) -> Iterator[tuple[str, Any]]:
        """What is `found` for each reference of a record, with its field."""
        for name, reference in place.shape.references.items():
            held: list[Any] = []
            reference.each(getattr(place.node, name), held.append)
            yield from ((name, self.found(place, reference, each)) for each in held)
