"""Thaw a value into mutable objects, and freeze it again.

Records of one class are handled together, a field at a time, which takes a fraction of
the time of one record after another. Nothing recurses but through a field's own type.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import chain, compress, count, repeat
from operator import attrgetter, is_, is_not, ne
from reprlib import repr as brief
from typing import Any, NamedTuple, TypeGuard

from .errors import EncodeError
from .values import FrozenMap, replaced


class Shape(NamedTuple):
    """The fields of a class that are more than a number, a text or an enum."""

    lists: tuple[str, ...] = ()  # of such plain values
    parts: tuple[str, ...] = ()  # any other that may hold a record or a list
    converted: tuple[str, ...] = ()  # parts that hold more than records, and maps
    names: Mapping[str, str] = {}  # the schema's, where Python's differ
    links: Any = None  # what the schema's references say of the class


class Thawed:
    """Makes a subclass of a frozen class mutable, and equal only to itself."""

    __slots__ = ()
    __thawed__ = True
    __match_args__: tuple[str, ...]
    __eq__ = object.__eq__
    __hash__ = object.__hash__
    __reduce__ = object.__reduce__

    def __repr__(self) -> str:
        fields = ((name, getattr(self, name, None)) for name in self.__match_args__)
        plain = [f"{n}={brief(v)}" for n, v in fields if v and type(v) in (str, int)]
        return f"<{' '.join(['thawed', type(self).__name__, *plain[:3]])}>"


class Shapes(dict[type, Shape | None]):
    """The shape of each class of records, thawed or frozen, and None for any other."""

    def __missing__(self, kind: type) -> Shape | None:
        shape = None
        if hasattr(kind, "__thawed__") and kind.__name__ != "NestedNone":
            shape = self[kind.__bases__[-1]] if kind.__thawed__ else Shape()
        self[kind] = shape
        return shape

    def of(self, cls: type) -> Shape:
        return self[cls] or Shape()

    def records_in(self, parts: Iterable[Any]) -> list[Any]:
        """The outermost records in the values of some fields."""
        found = []
        for part in parts:
            if self[type(part)]:
                found.append(part)
            elif part is not None and isinstance(part, (list, tuple, dict)):
                found += self.records_in(part.values() if is_map(part) else part)
        return found


def is_map(part: object) -> TypeGuard[dict[Any, Any]]:
    return isinstance(part, dict)


def column(nodes: Iterable[Any], name: str) -> list[Any]:
    return [*map(attrgetter(name), nodes)]


def assign(nodes: list[Any], name: str, values: Iterable[Any]) -> None:
    """Set a slot of each of some records of one class, even frozen ones."""
    if isinstance(nodes[0], Thawed):
        deque(map(setattr, nodes, repeat(name), values), maxlen=0)
    else:
        deque(map(getattr(type(nodes[0]), name).__set__, nodes, values), maxlen=0)


def are_thawed(parts: list[Any]) -> bool:
    return all(issubclass(kind, Thawed) for kind in set(map(type, parts)))


def by_class(nodes: list[Any]) -> Iterable[list[Any]]:
    if len(set(map(type, nodes))) == 1:
        return [nodes]
    groups = defaultdict(list)
    for node in nodes:
        groups[type(node)].append(node)
    return groups.values()


class Batch:
    """Records of one class, which all lie in records of the `parent` batch."""

    def __init__(self, nodes: list[Any], shape: Any, parent: "Batch | None") -> None:
        self.nodes, self.shape, self.parent = nodes, shape, parent
        self.scope: Any = parent and parent.scope  # where references lead
        self.frozen: dict[int, Any] = {}  # the records in its parts, by their ids


class Survey:
    """The `batches` of a value, parents first. With `thaws`, it thaws them in place."""

    def __init__(self, editor: "Editor", value: Any, thaws: bool) -> None:
        self.shapes, self.thaws, self._twin = editor.shapes, thaws, editor.thawed_class
        self.batches: list[Batch] = []
        self._visited = 0
        self._seen: set[object] | None = set()  # None once it is known to have no cycle
        [self.value] = self.thawed([value]) if thaws else [value]
        self.add_parts([self.value], None)

    def add_parts(self, parts: list[Any], parent: Batch | None) -> None:
        """Add the records in some parts, at any depth."""
        for nodes in by_class(self.shapes.records_in(parts)):
            self.add(nodes, parent)
        while self._visited < len(self.batches):
            batch, found = self.batches[self._visited], []
            self._visited += 1
            for name in batch.shape.parts:
                found += self.records_of(batch.nodes, name)
            for nodes in by_class(found):
                self.add(nodes, batch)

    def records_of(self, nodes: list[Any], name: str) -> list[Any]:
        """The outermost records in one field of some records."""
        parts = column(nodes, name)
        found = [each for each in parts if each is not None]
        if set(map(type, found)) == {list}:
            found = [*chain.from_iterable(found)]
        if are_thawed(found):
            return found
        if self.thaws:
            assign(nodes, name, found := self.thawed(parts))
        return self.shapes.records_in(found)

    def add(self, nodes: list[Any], parent: Batch | None) -> None:
        self.batches.append(batch := Batch(nodes, self.shapes[type(nodes[0])], parent))
        if batch.shape.parts and nodes[0].__thawed__ and self._seen is not None:
            expected = len(self._seen) + len(nodes)
            self._seen.update(nodes)
            if len(self._seen) < expected:
                self.trail(self)  # which is nowhere, so this searches everything
                self._seen = None

    def thawed(self, parts: list[Any]) -> list[Any]:
        """The parts with their lists and their outermost records thawed."""
        shapes, twin, fresh = self.shapes, self._twin, defaultdict(list)

        def thawed(part: Any) -> Any:
            if shapes[kind := type(part)]:
                if not kind.__thawed__:
                    source, part = part, object.__new__(twin(kind))
                    part.__source__ = source
                    fresh[kind].append(part)
            elif kind is list:
                part[:] = map(thawed, part)
            elif isinstance(part, (tuple, list)):
                return [*map(thawed, part)]
            elif is_map(part):
                entries = {key: thawed(each) for key, each in part.items()}
                part = part if kind is dict else {}
                part.update(entries)
            return part

        parts = [e if e is None else thawed(e) for e in parts]
        for cls, nodes in fresh.items():
            self.fill(cls, nodes)
        return parts

    def fill(self, cls: Any, nodes: list[Any]) -> None:
        """Give new objects the fields of their sources."""
        _copier(cls.__match_args__ + cls._HIDDEN, self.shapes.of(cls).lists)(nodes)

    def trail(self, wanted: object) -> list[tuple[str, Any]]:
        """The steps to a part, each with where it leads. A cycle is an EncodeError."""
        trail: dict[int, tuple[str, Any]] = {}
        done, pending = set(), list[tuple[str | None, Any]]([("", self.value)])
        while pending:
            step, part = pending.pop()
            if step is None:
                done.add(trail.popitem()[0])
            elif id(part) in trail:
                raise EncodeError("it contains itself", self.path(part))
            elif id(part) not in done:
                trail[id(part)] = step, part
                if part is wanted:
                    break
                pending += [(None, part), *reversed(self.steps(part))]
        return [*trail.values()]

    def steps(self, part: Any) -> list[tuple[str, Any]]:
        if shape := self.shapes[type(part)]:
            names = ((shape.names.get(name, name), name) for name in shape.parts)
            return [(shown and f".{shown}", getattr(part, n)) for shown, n in names]
        items = enumerate(part) if isinstance(part, (list, tuple)) else ()
        return [(f"[{k!r}]", e) for k, e in (part.items() if is_map(part) else items)]

    def path(self, node: Any, name: str = "") -> str:
        """The path of a record or of its field, in the schema's words."""
        name = self.shapes.of(type(node)).names.get(name, name)
        return f"{''.join(step for step, _ in self.trail(node))}.{name}".strip(".")


class Editor:
    """The editing functions of a package whose schema has no references."""

    def __init__(self, shapes: Mapping[type, Shape]) -> None:
        self.shapes = Shapes(shapes)
        self.thawed_class: Callable[[Any], Any] = cache(self._thawed_class)

    def _thawed_class(self, cls: Any) -> type:
        def __init__(node: Any, /, *arguments: Any, **fields: Any) -> None:
            made = self.thaw(cls(*arguments, **fields))
            for name in (*cls.__match_args__, *cls._HIDDEN, "__source__"):
                setattr(node, name, getattr(made, name))

        body = {"__init__": __init__, "__annotations__": cls.__annotations__}
        body |= {"__slots__": ("__source__", "__numbering__"), "__doc__": cls.__doc__}
        body |= {"__setattr__": object.__setattr__, "__delattr__": object.__delattr__}
        return type(cls.__name__, (Thawed, cls), body)

    def thawed_type(self, name: str, *modules: object) -> Any:
        """What a name in thawed.pyi stands for when the program runs."""
        for module in () if name.startswith("_") else modules:
            if found := getattr(module, name, None):
                is_record = isinstance(found, type) and self.shapes[found]
                return self.thawed_class(found) if is_record else found
        raise AttributeError(f"the schema has no type {name!r}")

    def survey(self, value: Any, thaws: bool = False) -> Survey:
        return Survey(self, value, thaws)

    def thaw(self, value: Any, /) -> Any:
        """Mutable objects and lists for any frozen value. Bytes are not copied."""
        return self.survey(in_tuples(value), thaws=True).value

    def freeze(self, value: Any, /, *, unknown: str = "refuse") -> Any:
        """The frozen value, with every reference numbered anew.

        A reference whose target is in no list that it may refer to is an EncodeError.
        So is a list that was renumbered beside data that the schema does not describe,
        unless `unknown` is "keep", or "drop" for the unknown slots of FlatBuffers.
        """
        if unknown not in ("refuse", "keep", "drop"):
            raise ValueError(f'unknown={unknown!r} is not "refuse", "keep" or "drop"')
        survey, outermost = self.survey(value), dict[int, Any]()
        self.check(survey, unknown)
        for batch in reversed(survey.batches):
            fields = self.frozen_fields(survey, batch)
            results = _frozen_records(batch, fields, drops=unknown == "drop")
            done = batch.parent.frozen if batch.parent else outermost
            done.update(zip(map(id, batch.nodes), results, strict=True))
        return _frozen([value], outermost)[0]

    def check(self, survey: Any, unknown: str) -> None:
        """Refuse a value that cannot be frozen without harm."""

    def frozen_fields(self, survey: Any, batch: Batch) -> dict[str, list[Any]]:
        """The columns that differ between a thawed record and a frozen one."""
        parts = batch.shape.parts
        return {
            name: _frozen(column(batch.nodes, name), batch.frozen) for name in parts
        }

    def walk(self, value: Any, kind: Any = object, /) -> Iterator[Any]:
        """Each record and variant of a class, a tuple of classes or a union in `value`.

        Parents come first, and fields in order. References are not followed.
        """
        pending = self.shapes.records_in([value])[::-1]
        while pending:
            if isinstance(node := pending.pop(), kind):
                yield node
            if names := self.shapes.of(type(node)).parts:
                parts = [getattr(node, name) for name in names]
                pending += reversed(self.shapes.records_in(parts))

    def users(self, value: Any, target: object, /) -> list[Any]:
        """The records in `value` that refer to `target`."""
        return []

    def redirect(self, value: Any, old: object, new: object, /) -> None:
        """Make each reference to `old` in a thawed value refer to `new`."""

    def prune(self, value: Any, /) -> list[Any]:
        """Drop each entry of a referenced list that nothing reachable refers to."""
        return []


def in_tuples(value: Any) -> Any:
    """A copy of the caller's own lists, since a survey thaws a list in place."""
    return _frozen([value], {})[0]


def _frozen(parts: Iterable[Any], done: Mapping[int, Any]) -> list[Any]:
    """The parts, in tuples and with the frozen forms of their records."""

    def frozen(part: Any) -> Any:
        if is_map(part):
            return FrozenMap(zip(part, _frozen(part.values(), done), strict=True))
        return tuple(_frozen(part, done)) if isinstance(part, (list, tuple)) else part

    return [
        e if e is None else done[key] if (key := id(e)) in done else frozen(e)
        for e in parts
    ]


def _frozen_records(
    batch: Batch, fields: dict[str, list[Any]], drops: bool
) -> list[Any]:
    """Freeze a batch: each record is its source, or else a copy with `fields`."""
    nodes, edits = batch.nodes, defaultdict[int, dict[str, Any]](dict)
    results = column(nodes, "__source__") if nodes[0].__thawed__ else [*nodes]
    cls, changed = type(results[0]), set[int]()
    names = cls.__match_args__ + cls._HIDDEN
    plain = tuple(name for name in names if name not in fields)
    for at, name in _comparer(plain, batch.shape.lists)(nodes, results):
        edits[at][name] = getattr(nodes[at], name)
    # only with: Extensible
    if drops and cls._HIDDEN:
        for at, kept in enumerate(column(nodes, "_unknown")):
            if kept:
                outside = {k: kept[k] for k in kept if k == "outside"}
                edits[at]["_unknown"] = outside or None
    for name, new in fields.items():
        is_numbers = name not in batch.shape.parts + batch.shape.converted
        differ = ne if is_numbers else is_not
        rows = compress(count(), map(differ, new, map(attrgetter(name), results)))
        if name in batch.shape.converted:
            for at in rows:
                edits[at][name] = new[at]
        else:
            changed.update(rows)
    # Only edited values need the constructor, which is several times slower.
    if order := [*changed]:
        copies = [*map(object.__new__, repeat(cls, len(order)))]
        sources = [results[at] for at in order]
        for name in names:
            if name in fields:
                assign(copies, name, map(fields[name].__getitem__, order))
            else:
                assign(copies, name, map(attrgetter(name), sources))
        deque(map(results.__setitem__, order, copies), maxlen=0)
    for at, changes in edits.items():
        results[at] = replaced(results[at], changes)
    return results


def _compiled(head: str, lines: Iterable[str]) -> Any:
    """A loop that names its attributes, for speed. No other text reaches the source."""
    scope: dict[str, Any] = {"is_same": _is_same}
    exec("\n        ".join([head, *lines, "pass"]), scope)
    return scope["loop"]


@cache
def _copier(names: tuple[str, ...], lists: tuple[str, ...]) -> Any:
    """A function that gives each of some thawed records the fields of its source."""
    copy = "new.{0} = old.{0}"
    thaw = "new.{0} = [*old.{0}] if type(old.{0}) is tuple else old.{0}"
    lines = ((thaw if name in lists else copy).format(name) for name in names)
    head = "def loop(nodes):\n    for new in nodes:"
    return _compiled(head, ["old = new.__source__", *lines])


@cache
def _comparer(names: tuple[str, ...], lists: tuple[str, ...]) -> Any:
    """A function that yields the row and the name of each field that was changed."""
    plain = "if new.{0} is not old.{0}: yield at, {0!r}"
    listed = plain.replace(":", " and not is_same(new.{0}, old.{0}):")
    lines = ((listed if name in lists else plain).format(name) for name in names)
    head = "def loop(*both):\n    for at, (new, old) in enumerate(zip(*both)):"
    return _compiled(head, lines) if names else lambda *_: ()


def _is_same(new: Any, old: Any) -> bool:
    """Whether a list has the very items of a tuple."""
    is_pair = type(new) is list and type(old) is tuple and len(new) == len(old)
    return is_pair and all(map(is_, new, old))
