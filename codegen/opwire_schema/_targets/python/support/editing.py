"""Thaw a value into mutable objects whose references hold their targets, and back."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from operator import attrgetter, is_
from reprlib import repr as brief
from typing import Any, Literal, TypeAlias

from .errors import DecodeError, EncodeError, shortened
from .survey import (
    Dangling,
    Entry,
    Opaque,
    Place,
    Reference,
    Survey,
    Table,
    is_number,
    position_in,
    spelled,
)
from .values import FrozenMap, replaced

_MOST_NESTING = 32  # of roots inside bytes; any deeper ones stay opaque

Unknown: TypeAlias = Literal["refuse", "keep", "drop"]
# What `thaw` found in each index space: its name, its entries, and who holds them.
_Numbering: TypeAlias = dict[tuple[object, ...], tuple[str, list[Any], object]]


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


class _DanglingReference(DecodeError):
    def __str__(self) -> str:
        return f"{shortened(self.path)}: {self.args[0]}"


def _attributes(cls: Any) -> tuple[tuple[str, ...], Callable[[Any], tuple[Any, ...]]]:
    """The attributes of a frozen class, and a function that reads them all."""
    names = cls.__match_args__ + cls._HIDDEN
    if len(names) > 1:
        return names, attrgetter(*names)
    return names, lambda node: tuple(getattr(node, name) for name in names)


_getter: Any = cache(_attributes)


def _are_identical(one: Any, other: Any) -> bool:
    """Whether a list has the very items of a tuple."""
    is_pair = type(one) is list and type(other) is tuple and len(one) == len(other)
    return is_pair and all(map(is_, one, other))


class Editor:
    """The editing functions of one package. `codec` serves the roots inside bytes."""

    def __init__(self, table: Table, codec: tuple[Any, Any] = (None, None)) -> None:
        self.table = table
        self._deserialize, self._serialize = codec
        self.thawed_class: Any = cache(self._thawed_class)

    def _thawed_class(self, cls: Any) -> type:
        def __init__(node: Any, /, *arguments: Any, **fields: Any) -> None:
            made = self.thaw(cls(*arguments, **fields))
            for name in (*_getter(cls)[0], "__source__"):
                setattr(node, name, getattr(made, name))

        body = {"__init__": __init__, "__annotations__": cls.__annotations__}
        body |= {"__slots__": ("__source__", "__numbering__"), "__doc__": cls.__doc__}
        body |= {"__setattr__": object.__setattr__, "__delattr__": object.__delattr__}
        return type(cls.__name__, (Thawed, cls), body)

    def thawed_type(self, name: str, *modules: object) -> Any:
        """What a name in thawed.pyi stands for when the program runs."""
        for module in () if name.startswith("_") else modules:
            if found := getattr(module, name, None):
                is_record = isinstance(found, type) and self.table[found]
                return self.thawed_class(found) if is_record else found
        raise AttributeError(f"the schema has no type {name!r}")

    def thaw(self, value: Any, /) -> Any:
        """Mutable objects and lists for any frozen value, whose bytes are not copied.

        A reference holds its target or None, and stays a number where its list lies
        outside `value`. An index out of range is a DecodeError.
        """
        survey = self.thawed(value)
        for place in survey.places:
            for name, reference in place.shape.references.items():
                bound = partial(survey.target, place, reference)
                held = self._each(survey, place, name, bound, _dangling)
                setattr(place.node, name, held)
        return survey.value

    def thawed(self, value: Any) -> Survey:
        """Thaw all but the references. What is thawed already is changed in place."""
        survey, table, numbering = Survey(self.table, value), self.table, _Numbering()
        parent: Place | None = None

        def thawed(part: Any) -> Any:
            if shape := table[type(part)]:
                if not part.__thawed__:
                    source, (names, values) = part, _getter(type(part))
                    part = object.__new__(self.thawed_class(type(source)))
                    for name, each in zip(names, values(source), strict=True):
                        setattr(part, name, each)
                    part.__source__, part.__numbering__ = source, numbering
                survey.add(part, shape, parent)
            elif type(part) is list:
                part[:] = map(thawed, part)
            elif isinstance(part, list | tuple):
                return [*map(thawed, part)]
            elif isinstance(part, dict):
                return {key: thawed(each) for key, each in part.items()}
            return part

        survey.value = thawed(value)
        done = 0
        while done < len(survey.places):
            start = done
            while done < len(survey.places):
                parent, done = survey.places[done], done + 1
                node, shape = parent.node, parent.shape
                for name in shape.lists:
                    if type(part := getattr(node, name)) is tuple:
                        setattr(node, name, list(part))
                for name in shape.boxed:
                    if part := getattr(node, name):
                        boxes = [e if isinstance(e, Entry) else Entry(e) for e in part]
                        setattr(node, name, boxes)
                for name in shape.parts:
                    if (part := getattr(node, name)) is not None:
                        setattr(node, name, thawed(part))
            for parent in [each for each in survey.places[start:] if each.shape.opaque]:
                for name, opaque in parent.shape.opaque.items():
                    if (
                        root := self._decoded(survey, parent, name, opaque)
                    ) is not None:
                        setattr(parent.node, name, thawed(root))
        for key, (targets, space) in survey.spaces().items():
            numbering[key] = spelled(targets), space.entries, space.holders
        return survey

    def _label(self, survey: Survey, place: Place, opaque: Opaque) -> str | None:
        """The text that says what a field of bytes holds."""
        found, here = None, [place]
        for name in opaque.by:
            found = getattr(here[0].node, name, None) if here else None
            if here and name in here[0].shape.references:
                targets = (t for n, t in survey.references(here[0]) if n == name)
                here = survey.by_node(next(targets, None))
        if isinstance(found, bytes | memoryview):
            return str(found, errors="replace")
        return found if isinstance(found, str) else None

    def _decoded(self, survey: Survey, place: Place, name: str, opaque: Opaque) -> Any:
        data = getattr(place.node, name)
        is_shallow = place.scope.nesting <= _MOST_NESTING
        root = is_shallow and opaque.holds.get(self._label(survey, place, opaque))
        if root and isinstance(data, bytes | memoryview):
            with suppress(DecodeError):  # and so it stays opaque
                return self._deserialize(data, root)
        return None

    def _each(
        self,
        survey: Survey,
        place: Place,
        name: str,
        change: Callable[[Any], Any],
        error: Callable[[str, str], Exception],
    ) -> Any:
        """`Reference.each` for a field, with the path in any error."""
        reference, part = place.shape.references[name], getattr(place.node, name)
        try:
            return reference.each(part, change)
        except Dangling as fault:
            held: list[Any] = []
            reference.each(part, held.append)
            for each in held:
                try:
                    change(each)
                except Dangling:
                    break
            path = survey.path(place, name, position_in(part, each) or "")
            raise error(str(fault), path) from None

    def survey(self, value: Any) -> Survey:
        survey, table = Survey(self.table, value), self.table
        for node in table.records_in(value):
            survey.add(node, table.shape(node), None)
        for place in survey.places:  # which grows meanwhile
            for name in place.shape.parts:
                if (part := getattr(place.node, name)) is not None:
                    for node in table.records_in(part):
                        survey.add(node, table.shape(node), place)
        return survey

    def freeze(self, value: Any, /, *, unknown: Unknown = "refuse") -> Any:
        """The frozen value, with every reference numbered anew.

        A reference whose target is in no list that it may refer to is an EncodeError.
        So is a list that was renumbered beside data that the schema does not describe,
        unless `unknown` is "keep", or "drop" for the unknown slots of FlatBuffers.
        """
        if unknown not in ("refuse", "keep", "drop"):
            raise ValueError(f'unknown={unknown!r} is not "refuse", "keep" or "drop"')
        survey, table = self.survey(value), self.table
        if table.keeps and unknown != "keep":
            self._refuse_renumbering(survey, unknown)
        children: Iterator[Place]

        def frozen(part: Any) -> Any:
            if table[type(part)]:
                return next(children).result
            if isinstance(part, list | tuple):
                return [*map(frozen, part)]
            if isinstance(part, dict):
                return {key: frozen(each) for key, each in part.items()}
            return part

        for place in reversed(survey.places):
            children = iter(place.children)
            place.result = self._frozen(survey, place, frozen, unknown == "drop")
        children = (place for place in survey.places if not place.parent)
        return _tuples(frozen(value))

    def _frozen(
        self, survey: Survey, place: Place, frozen: Callable[[Any], Any], drops: bool
    ) -> Any:
        """A record whose children are done. One that is unchanged is its source."""
        node, shape = place.node, place.shape
        source = node.__source__ if node.__thawed__ else node
        names, values = _getter(type(source))
        pairs = zip(names, values(node), values(source), strict=True)
        changes = {name: new for name, new, old in pairs if new is not old}
        for name in shape.parts:
            if (part := getattr(node, name)) is not None:
                changes[name] = frozen(part)
        if isinstance(source, Entry):
            return _tuples(changes.get("value"))
        for name, reference in shape.references.items():
            number = partial(_number, survey, place, reference)
            changes[name] = self._each(survey, place, name, number, EncodeError)
            if changes[name] == _lists(getattr(source, name)):
                del changes[name]
        for name in shape.opaque:
            if self.table[type(root := changes.get(name))]:
                changes[name] = self._encoded(survey, place, name, root, source)
        for name, key in shape.sorted_by.items():
            keys = [getattr(each, key) for each in changes.get(name) or ()]
            keys = [getattr(each, "value", each) for each in keys]  # of enums
            if keys != sorted(keys):
                problem = (
                    f"a writer sorts it by {key}, which would renumber it; sort it"
                )
                raise EncodeError(problem, survey.path(place, name))
        if drops and (kept := getattr(node, "_unknown", None)):
            changes["_unknown"] = {k: kept[k] for k in kept if k == "outside"} or None
        for name, new in changes.items():
            if new is not (old := getattr(source, name)) and not _are_identical(
                new, old
            ):
                return replaced(source, changes)
        return source

    def _encoded(
        self, survey: Survey, place: Place, name: str, root: Any, source: Any
    ) -> Any:
        """The bytes of a root. An unchanged one keeps any spare bytes that it had."""
        try:
            data, old = self._serialize(root), getattr(source, name)
        except EncodeError as error:
            within = f".{error.path}" * bool(error.path)
            raise EncodeError(error.args[0], survey.path(place, name, within)) from None
        if data != old and isinstance(old, bytes | memoryview):
            opaque = place.shape.opaque[name]
            kind = opaque.holds.get(self._label(survey, place, opaque))
            with suppress(DecodeError):
                return old if kind and self._deserialize(old, kind) == root else data
        return data

    def _opaque_parts(
        self, survey: Survey, unknown: Unknown
    ) -> Iterator[tuple[Place, str]]:
        """Each record with data that may hold any index, and how to let that go."""
        for place in survey.places:
            node, shape = place.node, place.shape
            kept = getattr(node, "_unknown", None) if node._HIDDEN else None
            if kept and kept.keys() - {"outside"} and unknown != "drop":
                what = "slots or padding that the schema lacks"
                yield place, f'it has {what}. unknown="drop" lets them go'
            if shape.is_unknown:
                yield place, "it is a variant that the schema lacks. Remove it"
            for name, opaque in shape.opaque.items():
                if (data := getattr(node, name)) and not self.table[type(data)]:
                    label = self._label(survey, place, opaque)
                    if opaque.holds.get(label, True):
                        what = f"{name}{f' ({label!r})' * bool(label)}"
                        yield place, f"its {what} is opaque. Remove it"

    def _refuse_renumbering(self, survey: Survey, unknown: Unknown) -> None:
        checked: set[int] = set()
        for place, advice in self._opaque_parts(survey, unknown):
            if not checked:
                now = survey.spaces()
                every = {id(n): n for p in survey.places for n in _numbering_of(p.node)}
            # A part that was not thawed with the rest may belong to any of the rest.
            for numbering in _numbering_of(place.node) or every.values():
                if id(numbering) in checked:
                    continue
                checked.add(id(numbering))
                for key, (name, before, _) in numbering.items():
                    after = now[key][1].entries if key in now else []
                    is_kept = len(after) >= len(before) and all(map(is_, before, after))
                    if not is_kept and (key in now or survey.is_file):
                        raise EncodeError(
                            f"{name} was renumbered, and this may refer to it: {advice}"
                            ', or if it holds no index, pass unknown="keep"',
                            survey.path(place),
                        )
            checked.add(0)

    def walk(self, value: Any, kind: Any = object, /) -> Iterator[Any]:
        """Each record and variant of a class, a tuple of classes or a union in `value`.

        Parents come first, and fields in order. References are not followed.
        """
        pending = [*self.table.records_in(value)][::-1]
        while pending:
            node = pending.pop()
            if isinstance(node, kind) and not isinstance(node, Entry):
                yield node
            parts = [getattr(node, name) for name in self.table.shape(node).parts]
            pending += [*self.table.records_in(parts)][::-1]

    def users(self, value: Any, target: object, /) -> list[Any]:
        """The records in `value` that refer to `target`, each of them once."""
        survey = self.survey(value)
        found = {
            id(place.node): place.node
            for place in survey.places
            if any(_is(each, target) for _, each in survey.references(place))
        }
        return [*found.values()]

    def redirect(self, value: Any, old: object, new: object, /) -> None:
        """Make each reference to `old` in a thawed value refer to `new`."""
        self._rebind(value, lambda held, target: new if _is(target, old) else held)

    def _rebind(self, value: Any, change: Callable[[Any, Any], Any]) -> Survey:
        """Set each reference to `change` of what it holds and of its target."""

        def changed(place: Place, reference: Reference, held: Any) -> Any:
            return change(held, survey.found(place, reference, held))

        if not isinstance(value, Thawed | list | dict):
            raise TypeError(f"this {type(value).__name__} is frozen; thaw it first")
        survey = self.thawed(value)
        for place in survey.places:
            for name, reference in place.shape.references.items():
                part = getattr(place.node, name)
                held = reference.each(part, partial(changed, place, reference))
                if type(part) is list and reference.depth:
                    part[:] = held
                else:
                    setattr(place.node, name, held)
        return survey

    def prune(self, value: Any, /) -> list[Any]:
        """Drop each entry of a referenced list that nothing reachable refers to.

        Returns those entries. A reference that is a number first gets its target.
        """
        survey = self._rebind(value, lambda _, target: target)
        spaces, droppable, kept = survey.spaces().values(), set[int](), set[int]()
        for targets, space in spaces:
            droppable.update(map(id, space.entries))
            kept.update(map(id, space.entries[: self.table.keeps[targets]]))
        droppable -= kept

        live: set[Place] = set()
        pending = [p for p in survey.places if not p.parent]
        while pending:
            if (place := pending.pop()) not in live:
                live.add(place)
                pending += (c for c in place.children if id(c.node) not in droppable)
                pending += filter(None, [place.parent])
                for _, target in survey.references(place):
                    pending += survey.by_node(target)
        droppable -= {id(place.node) for place in live}

        dropped = []
        for target, holder in (h for _, s in spaces for h in s.holders.items()):
            if holder in live and (entries := getattr(holder.node, target.field)):
                dropped += [each for each in entries if id(each) in droppable]
                entries[:] = [each for each in entries if id(each) not in droppable]
        return dropped


def _dangling(problem: str, path: str) -> DecodeError:
    return _DanglingReference(problem, "dangling_reference", 0, path)


def _is(entry: Any, wanted: object) -> bool:
    """Whether an entry is this object, or was thawed from it."""
    return entry is wanted or getattr(entry, "__source__", entry) is wanted


def _numbering_of(node: Any) -> list[_Numbering]:
    return [*filter(None, [getattr(node, "__numbering__", None)])]


def _number(survey: Survey, place: Place, reference: Reference, held: Any) -> Any:
    if held is None:
        if reference.none is None and not reference.optional:
            raise Dangling("it refers to nothing, and the schema has no `none` for it")
        return reference.none
    space = None if type(held) is int else survey.space(place, reference)
    if space and (at := space.position(held)) is not None:
        return at + reference.first
    if not is_number(held):
        shown = repr(held) if isinstance(held, Thawed) else brief(held)
        raise Dangling(f"{shown} is not in {spelled(reference.to)}")
    survey.target(place, reference, held)
    return held


def _lists(part: Any) -> Any:
    return [*map(_lists, part)] if type(part) is tuple else part


def _tuples(part: Any) -> Any:
    if type(part) is dict:
        return FrozenMap({key: _tuples(each) for key, each in part.items()})
    return tuple(map(_tuples, part)) if type(part) is list else part
