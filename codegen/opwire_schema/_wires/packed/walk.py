"""Step through a packed layout as a reader would, one number or string at a time.

This says what comes next and judges nothing: the generated codec defines validity.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from ..._model.schema import Case, Record, Size, Union, Variant, cases_of
from ..._model.types import (
    U8,
    Bool,
    Bytes,
    Counted,
    Float,
    Integer,
    Length,
    Named,
    Number,
    Rest,
    String,
    Until,
)
from ..layout import (
    Bits,
    Count,
    Frame,
    Items,
    Layout,
    Maybe,
    Omitted,
    Pair,
    Sentinel,
    Stored,
    Unused,
)

P = TypeVar("P")


class Content(NamedTuple):
    """The bytes of a string, or padding."""

    size: int
    is_padding: bool = False


class Sizing(NamedTuple):
    """The count of bytes before a sized part or payload."""

    size: Size
    inner: Step


class Remaining(NamedTuple):
    """The items of a list that are still to come."""

    item: Stored
    position: int
    left: Length | int


class Fields(NamedTuple):
    """A record's fields that are still to come, and the counts that it has read."""

    record: str
    position: int = 0
    counts: tuple[tuple[str, int], ...] = ()


class Word(NamedTuple):
    """The number that holds a record's bit fields, which are given by name."""

    fields: tuple[tuple[str, Bits], ...]


class Alignment(NamedTuple):
    multiple: int


Step: TypeAlias = Stored | Content | Sizing | Remaining | Fields | Word | Alignment


class Todo(NamedTuple, Generic[P]):
    """An immutable stack of what is still to be read, so a search can branch."""

    what: Step
    path: P
    end: int  # of the enclosing sized part
    rest: Todo[P] | None


class Walk(Generic[P]):
    """`extend` makes a path one step longer. A step of None is the end of the file.

    `at` is the offset reached. A search gives None, and gets no padding and no `rest`.
    """

    def __init__(
        self, layout: Layout, extend: Callable[[P, str | int | Variant], P]
    ) -> None:
        self._layout, self._extend = layout, extend
        self.choices = {
            name: each
            for name, each in layout.schema.types.items()
            if not isinstance(each, Record)
        }
        version = layout.version or 0
        self.cases = {
            name: {n: case for n, case in cases_of(each).items() if case.is_in(version)}
            for name, each in self.choices.items()
        }

    def start(self, path: P, at: int | None = None, end: int = 0) -> Todo[P] | None:
        return self._unfolded(Todo(self._layout.root, path, end, None), at)

    def number(self, todo: Todo[P]) -> Number | None:
        """The number that this step reads, or None for other bytes."""
        match todo.what:
            case Named(name) | Sentinel(name):
                return self.choices[name].width
            case Bool() | Maybe():
                return U8
            case Sizing(size):
                return size.type
            case Word(fields):
                return fields[0][1].word
            case String(found) | Bytes(found) | Items(_, found):
                return found if isinstance(found, Integer) else None
            case Unused(number) | Count(number) | (Integer() | Float() as number):
                return number
        return None

    def after(
        self, todo: Todo[P], number: int, at: int | None = None
    ) -> Todo[P] | None:
        """The next step, given the count, flag or tag that this one read, if any."""
        what, path, end, rest = todo
        match what:
            case String(Integer()) | Bytes(Integer()):
                rest = Todo(Content(number), path, end, rest)
            case Items(item, is_empty=False):
                rest = Todo(Remaining(item, 0, max(number, 0)), path, end, rest)
            case Maybe(item) if number:
                rest = Todo(item, path, end, rest)
            case Sizing(size, inner):
                inner_end = (at or 0) + (number - size.plus) * size.unit
                rest = Todo(inner, path, inner_end, rest)
            case Count(_, counted):
                rest = _with_count(rest, counted, number)
            case Named(name) if isinstance(union := self.choices[name], Union):
                rest = self._payload(todo, union, number)
        return self._unfolded(rest, at)

    def case(self, choice: str, number: int) -> Case | None:
        """The variant or member that a number reads as, if need be by the fallback."""
        cases, fallback = self.cases[choice], self.choices[choice].fallback
        by_fallback = (case for case in cases.values() if case.name == fallback)
        return cases.get(number) or next(by_fallback, None)

    def _payload(self, todo: Todo[P], union: Union, tag: int) -> Todo[P] | None:
        _, path, end, rest = todo
        inner: Step = Bytes(Rest())
        if isinstance(variant := self.case(union.name, tag), Variant):
            path = self._extend(path, variant)
            if variant.tag == tag or not union.size:
                inner = Fields(variant.name)
            match rest:
                case Todo(Remaining(left=Until(last))) if last == variant.name:
                    rest = rest.rest
        return Todo(Sizing(union.size, inner) if union.size else inner, path, end, rest)

    def _unfolded(self, todo: Todo[P] | None, at: int | None) -> Todo[P] | None:
        """Open records and lists until something takes bytes."""
        while todo:
            what, path, end, rest = todo
            room = 0 if at is None else end - at
            match what:
                case Named(name) if name not in self.choices:
                    what = Fields(name)
                case Items(item, count, is_empty) if not isinstance(count, Integer):
                    what = Remaining(item, 0, 0 if is_empty else count)
                case Frame(item, size):
                    what = Sizing(size, item)
                case String(Rest()) | Bytes(Rest()):
                    what = Content(room)
                case Alignment(multiple):
                    what = Content(-(at or 0) % multiple, is_padding=True)
                case Maybe(item, is_rest=True):
                    what = item if room > 0 else Omitted()
                case Remaining(left=Rest()) if room <= 0:
                    what = Omitted()
                case Content(0) | Remaining(left=0) | Omitted():
                    todo = rest
                    continue
                case Remaining(item, position, left):
                    left = left - 1 if isinstance(left, int) else left
                    rest = Todo(Remaining(item, position + 1, left), path, end, rest)
                    what, path = item, self._extend(path, position)
                case Pair(key, item):
                    rest = Todo(item, self._extend(path, "value"), end, rest)
                    what, path = key, self._extend(path, "key")
                case Fields():
                    todo = self._next_field(what, todo)
                    continue
                case _:
                    break
            todo = Todo(what, path, end, rest)
        return todo

    def _next_field(self, fields: Fields, todo: Todo[P]) -> Todo[P] | None:
        parts = self._layout.parts[fields.record]
        if fields.position == len(parts):
            return todo.rest
        part = parts[fields.position]
        what: Step = part.stored
        if isinstance(what, Bits):
            bits = ((p.field.name, p.stored) for p in parts if type(p.stored) is Bits)
            return todo._replace(what=Word(tuple(bits)))
        path = self._extend(todo.path, part.field.name)
        rest = todo._replace(what=fields._replace(position=fields.position + 1))
        if part.field.align != 1 and not isinstance(what, Omitted):
            rest = Todo(Alignment(part.field.align), path, todo.end, rest)
        match what:
            case String(Counted()) | Bytes(Counted()):
                what = Content(dict(fields.counts)[part.field.name])
            case Items(count=Counted()):
                what = replace(what, count=dict(fields.counts)[part.field.name])
        return Todo(what, path, todo.end, rest)


def _with_count(
    todo: Todo[P] | None, counted: tuple[str, ...], count: int
) -> Todo[P] | None:
    """Note a count in the record that is being read."""
    assert todo
    if not isinstance(todo.what, Fields):  # the count's padding
        return todo._replace(rest=_with_count(todo.rest, counted, count))
    counts = *todo.what.counts, *((name, count) for name in counted)
    return todo._replace(what=todo.what._replace(counts=counts))
