"""Find the lists that references lead to, in a value that is thawed or frozen."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, repeat
from types import NoneType
from typing import Any, NamedTuple

from .thawing import Batch, Survey, Thawed, assign, column, is_map
from .values import FrozenMap, Value, frozen, put

ALL = 2**63  # as `keep`


@frozen
class Entry(Value):
    """A box that lets references point at a list's entry which is no record."""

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
        self.may_be_none = optional or none is not None

    def each(
        self, parts: Any, change: Callable[[Any], Any], box: Any = list, depth: int = 0
    ) -> Any:
        """Some values of the field, with `change` made to each reference in them."""
        if depth == self.depth:
            return box(map(change, parts))
        if depth + 1 == self.depth and set(map(type, parts)) <= {list, tuple, NoneType}:
            return box(
                [part if part is None else box(map(change, part)) for part in parts]
            )
        found = []
        for part in parts:
            if is_map(part):
                values = self.each(part.values(), change, box, depth + 1)
                part = (dict if box is list else FrozenMap)(
                    zip(part, values, strict=True)
                )
            elif hasattr(part, "__len__"):  # else absent, or for the encoder to refuse
                part = self.each(part, change, box, depth + 1)
            found.append(part)
        return box(found)

    def held(self, parts: list[Any]) -> list[Any]:
        """Every reference in some values of the field."""
        for _ in range(self.depth):
            parts = [each for each in parts if each is not None]
            if not set(map(type, parts)) <= {list, tuple}:
                parts = [e.values() if is_map(e) else e for e in parts]
                parts = [e for e in parts if hasattr(e, "__len__")]
            parts = [*chain.from_iterable(parts)]
        return parts


class Opaque(NamedTuple):
    """A field of bytes that may hold any index, unless `holds` says what they are."""

    by: tuple[str, ...] = ()
    holds: Mapping[str | None, object] = {}  # a root, or None for bytes with no index


@dataclass(eq=False)
class Links:
    """What a schema's references say of one class."""

    references: Mapping[str, Reference] = field(default_factory=dict)
    opaque: Mapping[str, Opaque] = field(default_factory=dict)
    boxed: tuple[str, ...] = ()  # referenced lists whose entries are no records
    sorted_by: Mapping[str, str] = field(default_factory=dict)  # by a writer, likewise
    # If it has a referenced list or a `via`, the record whose fields it has.
    opens: type | None = None
    takes: int = 1  # numbers in an index space
    is_unknown: bool = False  # a union's variant for the tags that it does not list


_NO_LINKS = Links()


def links_of(shape: Any) -> Links:
    return (shape and shape.links) or _NO_LINKS


class Dangling(Exception):
    """A reference that leads nowhere. The text says why."""


class Scope:
    """The nearest record of each kind that `opens` one, as a batch of its own."""

    def __init__(self, around: Mapping[type, Batch]) -> None:
        self.around = around
        self.spaces: dict[Reference, Space | None] = {}


class Space:
    """An index space: the entries of some lists, one after another."""

    def __init__(self, holders: Mapping[Target, Batch], entries: list[Any]) -> None:
        self.holders = holders
        self.entries = entries  # None for a number that the entry before it takes
        self.is_thawed = are_bound(entries)
        self._tables: dict[tuple[object, ...], dict[Any, Any]] = {}

    def table(self, reference: Reference, to_numbers: bool) -> dict[Any, Any]:
        """The fast path: each entry by its number, or the reverse."""
        key = to_numbers, reference.first, reference.none, reference.may_be_none
        if key not in self._tables:
            table: dict[Any, Any] = dict(enumerate(self.entries, reference.first))
            if not all(self.entries):
                table = {n: entry for n, entry in table.items() if entry}
            table.pop(reference.none, None)
            if to_numbers:
                table = dict(
                    zip(reversed(table.values()), reversed(table), strict=True)
                )
                table |= {None: reference.none} if reference.may_be_none else {}
            else:
                table |= {None: None, reference.none: None}
            self._tables[key] = table
        return self._tables[key]

    @cached_property
    def _positions(self) -> dict[int, int | None]:
        """The position of each entry by its id, and by that of its unique source."""
        found: dict[int, int | None] = {}
        for at, entry in enumerate(self.entries):
            source = getattr(entry, "__source__", None)
            key = id(source.value if isinstance(source, Entry) else source)
            found[key] = None if key in found or source is None else at
        pairs = reversed([*enumerate(self.entries)])
        return found | {id(entry): at for at, entry in pairs if entry is not None}

    def position(self, target: object) -> int | None:
        return self._positions.get(id(target))


def spelled(targets: tuple[Target, ...]) -> str:
    return " or ".join(f"{each.holder.__name__}.{each.field}" for each in targets)


def are_bound(held: list[Any]) -> bool:
    """Whether each is a thawed object or None, as after `thaw`."""
    return all(issubclass(kind, (Thawed, NoneType)) for kind in set(map(type, held)))


def is_number(value: object) -> bool:
    return hasattr(type(value), "__index__") and type(value) is not bool


class Spaces(Survey):
    """A survey that knows where each reference leads."""

    def __init__(self, editor: Any, value: Any, thaws: bool) -> None:
        self._roots, self._keeps = editor.roots, editor.keeps
        self.is_file = isinstance(value, editor.roots)
        # What `thaw` found in each space: its name, its entries, and who holds them.
        self.numbering: dict[tuple[object, ...], tuple[str, list[Any], object]] = {}
        self._holders: dict[type, list[Batch]] = {}
        self._by_node: dict[int, Batch] = {}  # of the same batches
        self._outermost = Scope({})
        self._spaces: dict[tuple[object, ...], Space] = {}
        super().__init__(editor, value, thaws)

    def fill(self, cls: Any, nodes: list[Any]) -> None:
        super().fill(cls, nodes)
        assign(nodes, "__numbering__", repeat(self.numbering))

    def add(self, nodes: list[Any], parent: Batch | None) -> None:
        links = links_of(self.shapes[type(nodes[0])])
        for name in links.boxed if self.thaws else ():
            for node, part in zip(nodes, column(nodes, name), strict=True):
                if part is not None:
                    setattr(node, name, part := part if type(part) is list else [*part])
                    part[:] = [e if isinstance(e, Entry) else Entry(e) for e in part]
        for some in ([node] for node in nodes) if links.opens else [nodes]:
            super().add(some, parent)
            batch = self.batches[-1]
            batch.scope = batch.scope or self._outermost
            if links.opens:
                batch.scope = Scope({**batch.scope.around, links.opens: batch})
                self._holders.setdefault(links.opens, []).append(batch)
                self._by_node.setdefault(id(some[0]), batch)

    def references(self) -> Iterator[tuple[Batch, str, Reference]]:
        for batch in self.batches:
            for name, reference in links_of(batch.shape).references.items():
                yield batch, name, reference

    def space(self, batch: Batch, reference: Reference) -> Space | None:
        """A reference's index space, or None if a list is outside the surveyed part."""
        scope: Scope = batch.scope
        if reference not in scope.spaces:
            if not reference.via:
                scope.spaces[reference] = self._space_around(scope, reference.to)
            elif holder := self._holder_via(scope, *reference.via):
                scope.spaces[reference] = self._space_around(holder.scope, reference.to)
            else:
                scope.spaces[reference] = None
        return scope.spaces[reference]

    def _holder_via(self, scope: Scope, kind: type, name: str) -> Batch | None:
        if not (owner := scope.around.get(kind)):
            return None
        if not self.space(owner, reference := links_of(owner.shape).references[name]):
            return None
        target = self.target(owner, reference, getattr(owner.nodes[0], name))
        if id(target) not in self._by_node:
            raise Dangling(f"{kind.__name__}.{name}, which says where, leads nowhere")
        return self._by_node[id(target)]

    def _space_around(self, scope: Scope, targets: tuple[Target, ...]) -> Space | None:
        holders = {}
        for target in targets:
            nearest = scope.around.get(target.holder)
            every = self._holders.get(target.holder, [])
            if not nearest and not self.is_file:
                return None
            if not nearest and len(every) > 1:
                name = target.holder.__name__
                raise Dangling(f"it refers to the only {name}, and there are several")
            if holder := nearest or next(iter(every), None):
                holders[target] = holder
        key = targets, *holders.values()
        if key not in self._spaces:
            lists = (self._entries(t, holder.nodes[0]) for t, holder in holders.items())
            self._spaces[key] = Space(holders, [*chain.from_iterable(lists)])
        return self._spaces[key]

    def _entries(self, target: Target, holder: Any) -> Iterable[Any]:
        entries = getattr(holder, target.field) or ()
        if only := target.only:
            held = ([e, *(part for _, part in self.steps(e))] for e in entries)
            entries = [e[0] for e in held if any(map(isinstance, e, repeat(only)))]
        takes = {k: links_of(self.shapes[k]).takes for k in set(map(type, entries))}
        if any(each > 1 for each in takes.values()):
            return (x for e in entries for x in (e, *[None] * (takes[type(e)] - 1)))
        return entries

    def spaces(self) -> dict[tuple[object, ...], tuple[tuple[Target, ...], Space]]:
        """Every index space, used or not, by its lists and the records around it."""
        found = {}
        for targets in self._keeps:
            for batch in (b for t in targets for b in self._holders.get(t.holder, ())):
                try:
                    space = self._space_around(batch.scope, targets)
                except Dangling:
                    continue
                if space:
                    several = (h for t, h in space.holders.items() if self._is_local(t))
                    found[targets, *(id(h.nodes[0]) for h in several)] = targets, space
        return found

    def _is_local(self, target: Target) -> bool:
        return not issubclass(target.holder, self._roots) or not self.is_file

    def target(self, batch: Batch, reference: Reference, held: Any) -> Any:
        """The entry that one reference leads to. Anything else is left as it is."""
        if held is None or isinstance(held, Thawed):
            return held
        if not is_number(held):
            space = self.space(batch, reference)
            at = space.position(held) if space else None
            return held if not space or at is None else space.entries[at]
        if held == reference.none:
            return None
        if held < reference.first and reference.literals:
            return held
        if not (space := self.space(batch, reference)):
            return held
        at, size = held - reference.first, len(space.entries)
        if not 0 <= at < size:
            span = f"{reference.first} to {reference.first + size - 1}"
            has = f"has the entries {span}" if size else "is empty"
            raise Dangling(f"there is no entry {held}: {spelled(reference.to)} {has}")
        if space.entries[at] is None:
            raise Dangling(f"there is no entry {held}: the one before it takes two")
        return space.entries[at]

    def found(self, batch: Batch, reference: Reference, held: Any) -> Any:
        """The `target` of a reference, or the reference itself if it dangles."""
        try:
            return self.target(batch, reference, held)
        except Dangling:
            return held
