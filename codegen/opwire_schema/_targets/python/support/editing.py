"""Edit a value whose references hold their targets, and number them anew."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from operator import index, is_
from reprlib import repr as brief
from typing import Any

from .errors import DecodeError, EncodeError, shortened
from .spaces import (
    Dangling,
    Entry,
    Opaque,
    Reference,
    Spaces,
    Target,
    are_bound,
    is_number,
    links_of,
    spelled,
)
from .thawing import Batch, Editor, Shape, Thawed, assign, by_class, column, in_tuples

_MOST_NESTING = 32  # of roots inside bytes; any deeper ones stay opaque


class _DanglingReference(DecodeError):
    def __str__(self) -> str:
        return f"{shortened(self.path)}: {self.args[0]}"


class ReferenceEditor(Editor):
    """The editing functions of a package. `codec` serves the roots inside bytes."""

    def __init__(
        self,
        shapes: Mapping[type, Shape],
        roots: tuple[type, ...],
        codec: tuple[Any, Any] = (None, None),
    ) -> None:
        entry = Shape(parts=("value",), names={"value": ""})
        super().__init__({**shapes, Entry: entry})
        self.roots, (self._deserialize, self._serialize) = roots, codec
        self.keeps: dict[tuple[Target, ...], int] = {}  # for each index space
        for shape in shapes.values():
            for each in links_of(shape).references.values():
                self.keeps[each.to] = max(each.keep, self.keeps.get(each.to, 0))

    def survey(self, value: Any, thaws: bool = False) -> Spaces:
        """Survey a value. `thaws` thaws all but references, even roots in bytes."""
        survey, done = Spaces(self, value, thaws), 0
        for _ in range(_MOST_NESTING if thaws else 0):
            if not (batches := survey.batches[done:]):
                break
            done = len(survey.batches)
            for batch in batches:
                for name in links_of(batch.shape).opaque:
                    self._decode(survey, batch, name)
        return survey

    def _decode(self, survey: Spaces, batch: Batch, name: str) -> None:
        opaque, nodes, roots = links_of(batch.shape).opaque[name], [], []
        for node in batch.nodes:
            if isinstance(data := getattr(node, name), bytes | memoryview):
                with suppress(DecodeError):  # and so it stays opaque
                    if kind := opaque.holds.get(_label(survey, batch, node, opaque)):
                        roots.append(self._deserialize(data, kind))
                        nodes.append(node)
        if nodes:
            assign(nodes, name, roots := survey.thawed(roots))
            survey.add_parts(roots, batch)

    def thaw(self, value: Any, /) -> Any:
        """Mutable objects and lists for any frozen value, whose bytes are not copied.

        A reference holds its target or None, and stays a number where its list lies
        outside `value`. An index out of range is a DecodeError.
        """
        survey = self.survey(in_tuples(value), thaws=True)
        for key, (targets, space) in survey.spaces().items():
            survey.numbering[key] = spelled(targets), space.entries, space.holders
        for batch, name, _ in survey.references():
            assign(batch.nodes, name, _converted(survey, batch, name, to_numbers=False))
        return survey.value

    def check(self, survey: Any, unknown: str) -> None:
        """Refuse a list that was renumbered beside data that may refer to it."""
        found = [*self._opaque_parts(survey, unknown)] if unknown != "keep" else []
        if not found:
            return
        now, checked = survey.spaces(), set[int]()
        own = ((node, _numbering_of([node]), advice) for node, advice in found)
        every = _numbering_of([node for b in survey.batches for node in b.nodes])
        for node, numberings, advice in own:
            # A part that was not thawed with the rest may belong to any of the rest.
            for number in (numberings or every).keys() - checked:
                checked.add(number)
                for key, (name, before, _) in every[number].items():
                    after = now[key][1].entries if key in now else []
                    is_kept = len(after) >= len(before) and all(map(is_, before, after))
                    if not is_kept and (key in now or survey.is_file):
                        raise EncodeError(
                            f"{name} was renumbered, and this may refer to it: {advice}"
                            ', or if it holds no index, pass unknown="keep"',
                            survey.path(node),
                        )

    def _opaque_parts(self, survey: Spaces, unknown: str) -> Iterator[tuple[Any, str]]:
        """Each record with data that may hold any index, and how to let that go."""
        for batch in survey.batches:
            nodes, links = batch.nodes, links_of(batch.shape)
            if (
                nodes[0]._HIDDEN
                and unknown != "drop"
                and any(column(nodes, "_unknown"))
            ):
                what = "slots or padding that the schema lacks"
                for node in (e for e in nodes if {*(e._unknown or ())} - {"outside"}):
                    yield node, f'it has {what}. unknown="drop" lets them go'
            for node in nodes if links.is_unknown else ():
                yield node, "it is a variant that the schema lacks. Remove it"
            for name, opaque in links.opaque.items():
                for node, data in zip(nodes, column(nodes, name), strict=True):
                    if data and not self.shapes[type(data)]:
                        label = _label(survey, batch, node, opaque)
                        if opaque.holds.get(label, True):
                            what = f"{name}{f' ({label!r})' * bool(label)}"
                            yield node, f"its {what} is opaque. Remove it"

    def frozen_fields(self, survey: Any, batch: Batch) -> dict[str, list[Any]]:
        fields, links = super().frozen_fields(survey, batch), links_of(batch.shape)
        for name in links.references:
            fields[name] = _converted(survey, batch, name, to_numbers=True)
        for name in links.boxed:
            fields[name] = [
                part and [e.value if isinstance(e, Entry) else e for e in part]
                for part in fields[name]
            ]
        for name in links.opaque:
            encoded = partial(self._encoded, survey, batch, name)
            fields[name] = [*map(encoded, batch.nodes, fields[name])]
        for name, key in links.sorted_by.items():
            keys = column(fields[name][0] or (), key)
            keys = [getattr(each, "value", each) for each in keys]  # of enums
            if keys != sorted(keys):
                problem = (
                    f"a writer sorts it by {key}, which renumbers it; sort it first"
                )
                raise EncodeError(problem, survey.path(batch.nodes[0], name))
        return fields

    def _encoded(
        self, survey: Spaces, batch: Batch, name: str, node: Any, root: Any
    ) -> Any:
        """The bytes of a root. An unchanged one keeps any spare bytes that it had."""
        if not self.shapes[type(root)]:
            return root
        try:
            data = self._serialize(root)
        except EncodeError as error:
            path = f"{survey.path(node, name)}.{error.path}".rstrip(".")
            raise EncodeError(error.args[0], path) from None
        old = getattr(getattr(node, "__source__", node), name)
        if data != old and isinstance(old, bytes | memoryview):
            opaque = links_of(batch.shape).opaque[name]
            kind = opaque.holds.get(_label(survey, batch, node, opaque))
            with suppress(DecodeError):
                return old if kind and self._deserialize(old, kind) == root else data
        return data

    def walk(self, value: Any, kind: Any = object, /) -> Iterator[Any]:
        return (e for e in super().walk(value, kind) if not isinstance(e, Entry))

    def users(self, value: Any, target: object, /) -> list[Any]:
        """The records in `value` that refer to `target`, each of them once."""
        _refuse_ambiguous(survey := self.survey(value), target)
        found = (_users(survey, *each, target) for each in survey.references())
        ids = {id(node) for nodes in found for node in nodes}
        return [*{id(e): e for e in self.walk(value) if id(e) in ids}.values()]

    def redirect(self, value: Any, old: object, new: object, /) -> None:
        """Make each reference to `old` in a thawed value refer to `new`."""

        def changed(batch: Batch, reference: Reference, held: Any) -> Any:
            return new if _is(survey.found(batch, reference, held), old) else held

        _refuse_ambiguous(survey := self._thawed_survey(value), old)
        for batch, name, reference in survey.references():
            nodes = _users(survey, batch, name, reference, old)
            _change(nodes, name, reference, partial(changed, batch, reference))

    def _thawed_survey(self, value: Any) -> Spaces:
        if type(value) not in (list, dict) and not isinstance(value, Thawed):
            raise TypeError(f"this {type(value).__name__} is frozen; thaw it first")
        return self.survey(value, thaws=True)

    def prune(self, value: Any, /) -> list[Any]:
        """Drop each entry of a referenced list that nothing reachable refers to.

        Returns those entries. A reference that is a number first gets its target.
        """
        survey = self._thawed_survey(value)
        for batch, name, reference in survey.references():
            if not are_bound(reference.held(column(batch.nodes, name))):
                found = partial(survey.found, batch, reference)
                _change(batch.nodes, name, reference, found)
        spaces = survey.spaces().values()
        every = [*chain.from_iterable(space.entries for _, space in spaces)]
        unused = dict(zip(map(id, every), every, strict=True))
        for targets, space in spaces:
            for entry in None, *space.entries[: self.keeps[targets]]:
                unused.pop(id(entry), None)
        lists = [
            (holder.nodes[0], getattr(holder.nodes[0], target.field) or [])
            for _, space in spaces
            for target, holder in space.holders.items()
        ]

        droppable, reached = {*unused}, set[object]()
        wave = self.shapes.records_in([value])
        while wave:
            _reach(survey, wave, droppable, unused, reached)
            # A list stays where it is while anything in it is in use.
            needed = (
                h for h, e in lists if h not in reached and reached.intersection(e)
            )
            around = (part for holder in needed for _, part in survey.trail(holder))
            wave = [unused.pop(id(part)) for part in around if id(part) in unused]

        dropped = []
        for entries in (entries for holder, entries in lists if holder in reached):
            if not reached.issuperset(entries):
                dropped += [each for each in entries if id(each) in unused]
                entries[:] = [each for each in entries if id(each) not in unused]
        return dropped


def _reach(
    survey: Spaces,
    wave: list[Any],
    droppable: set[int],
    unused: dict[int, Any],
    reached: set[object],
) -> None:
    """Move from `unused` to `reached` all that some records hold or refer to."""
    while wave:
        reached.update(wave)
        groups, wave = by_class(wave), []
        for nodes in groups:
            shape = survey.shapes.of(type(nodes[0]))
            for name in shape.parts:
                found = survey.records_of(nodes, name)
                wave += [each for each in found if id(each) not in droppable]
            for name, reference in links_of(shape).references.items():
                ids = map(id, reference.held(column(nodes, name)))
                wave += filter(None, map(unused.pop, ids, repeat(None)))


def _converted(survey: Spaces, batch: Batch, name: str, to_numbers: bool) -> Any:
    """A column of references with their targets, or else with their numbers."""
    reference, parts = links_of(batch.shape).references[name], column(batch.nodes, name)
    box = tuple if to_numbers else list
    with suppress(Dangling, KeyError, TypeError):
        # A frozen target would be hashed, with all its bytes.
        if (space := survey.space(batch, reference)) and space.is_thawed:
            table = space.table(reference, to_numbers)
            return reference.each(parts, table.__getitem__, box)

    def convert(held: Any) -> Any:
        try:
            if to_numbers:
                return _number(survey, batch, reference, held)
            return survey.target(batch, reference, held)
        except Dangling as fault:
            rows = zip(batch.nodes, parts, strict=True)
            found = ((n, _position(survey, p, held, reference.depth)) for n, p in rows)
            node, within = next((n, at) for n, at in found if at is not None)
            path = survey.path(node, name) + within
            if to_numbers:
                raise EncodeError(str(fault), path) from None
            raise _DanglingReference(
                str(fault), "dangling_reference", 0, path
            ) from None

    return reference.each(parts, convert, box)


def _position(survey: Spaces, part: Any, held: object, depth: int) -> str | None:
    """The subscripts that lead from a field's value to a reference in it."""
    if not depth or hasattr(part, "tolist"):
        return "" if part is held or depth else None
    for step, each in survey.steps(part):
        if (rest := _position(survey, each, held, depth - 1)) is not None:
            return step + rest
    return None


def _number(survey: Spaces, batch: Batch, reference: Reference, held: Any) -> Any:
    if held is None:
        if not reference.may_be_none:
            raise Dangling("it refers to nothing, and the schema has no `none` for it")
        return reference.none
    if is_number(held):
        survey.target(batch, reference, held)
        return index(held)
    space, shown = survey.space(batch, reference), isinstance(held, Thawed)
    if not space or (at := space.position(held)) is None:
        what = repr(held) if shown else brief(held)
        raise Dangling(f"{what} is not in {spelled(reference.to)}")
    if at + reference.first == reference.none:
        raise Dangling(f"its target is entry {reference.none}, which stands for none")
    return at + reference.first


def _label(survey: Spaces, batch: Batch, node: Any, opaque: Opaque) -> str | None:
    """The text that says what a field of bytes holds."""
    found = getattr(node, opaque.by[0]) if opaque.by else None
    for name in opaque.by[1:]:
        reference = links_of(batch.shape).references[opaque.by[0]]
        found = getattr(survey.found(batch, reference, found), name, None)
    if isinstance(found, bytes | memoryview):
        return str(found, errors="replace")
    return found if isinstance(found, str) else None


def _is(entry: Any, wanted: object) -> bool:
    """Whether an entry is this object, or was thawed from it."""
    return entry is wanted or getattr(entry, "__source__", entry) is wanted


def _refuse_ambiguous(survey: Spaces, wanted: object) -> None:
    """A decoder may give equal entries one object, which then names none of them."""
    if wanted is None or isinstance(wanted, Thawed):
        return
    lists = {
        (id(holder.nodes[0]), target.field): getattr(holder.nodes[0], target.field)
        for _, space in survey.spaces().values()
        for target, holder in space.holders.items()
    }
    count = sum(_is(e, wanted) for entries in lists.values() for e in entries or ())
    if count > 1:
        raise ValueError(
            f"{brief(wanted)} stands at {count} positions; thaw the whole value, and "
            "pass the entry of the thawed list"
        )


def _users(
    survey: Spaces, batch: Batch, name: str, reference: Reference, wanted: object
) -> list[Any]:
    parts = column(batch.nodes, name)
    if isinstance(wanted, Thawed) and are_bound(held := reference.held(parts)):
        rows = zip(batch.nodes, parts, strict=True) if wanted in held else ()
        is_flat = reference.depth == 1 and set(map(type, parts)) == {list}
        return [n for n, e in rows if wanted in (e if is_flat else reference.held([e]))]
    found = partial(survey.found, batch, reference)
    return [
        node
        for node, part in zip(batch.nodes, parts, strict=True)
        if any(_is(found(each), wanted) for each in reference.held([part]))
    ]


def _change(
    nodes: list[Any], name: str, reference: Reference, change: Callable[[Any], Any]
) -> None:
    """Change a field's references, in place, since a user may hold on to its list."""
    parts = column(nodes, name)
    for node, old, new in zip(nodes, parts, reference.each(parts, change), strict=True):
        if type(old) is list and reference.depth:
            old[:] = new
        else:
            setattr(node, name, new)


def _numbering_of(nodes: list[Any]) -> dict[int, Any]:
    """What `thaw` found, for each call that made some of these, by its id."""
    found = (getattr(node, "__numbering__", None) for node in nodes)
    return {id(each): each for each in found if each}
