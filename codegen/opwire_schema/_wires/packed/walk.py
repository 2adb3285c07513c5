"""Step through a packed layout as a reader would, one number or string at a time.

This says what comes next and judges nothing: the generated codec defines validity.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from ..._model.schema import Record, Variant, cases_of, number_of
from ..._model.types import U8, Bool, Bytes, Named, Number, String
from ..layout import Items, Layout, Maybe, Sentinel, Stored, Unused

P = TypeVar("P")


class Content(NamedTuple):
    """The bytes of a string, after its length."""

    size: int


class Remaining(NamedTuple):
    """The items of a list that are still to come."""

    item: Stored
    position: int
    left: int


class Todo(NamedTuple, Generic[P]):
    """An immutable stack of what is still to be read, so a search can branch."""

    what: Stored | Content | Remaining
    path: P
    rest: Todo[P] | None


class Walk(Generic[P]):
    """`extend` makes a path one step longer. A step of None is the end of the file."""

    def __init__(
        self, layout: Layout, extend: Callable[[P, str | int | Variant], P]
    ) -> None:
        self._layout, self._extend = layout, extend
        self.choices = {
            name: each
            for name, each in layout.schema.types.items()
            if not isinstance(each, Record)
        }
        self.cases = {name: cases_of(each) for name, each in self.choices.items()}

    def start(self, path: P) -> Todo[P] | None:
        return self._unfolded(Todo(self._layout.root, path, None))

    def number(self, todo: Todo[P]) -> Number | None:
        """The number that this step reads, or None for a string's content."""
        match todo.what:
            case Named(name) | Sentinel(name):
                return self.choices[name].width
            case Bool() | Maybe():
                return U8
            case String(number) | Bytes(number) | Items(_, number) | Unused(number):
                assert not isinstance(number, int)
                return number
            case Content() | Remaining():
                return None
        return todo.what

    def after(self, todo: Todo[P], number: int) -> Todo[P] | None:
        """The next step, given the count, flag or tag that this one read, if any."""
        what, path, rest = todo
        match what:
            case String() | Bytes() if number:
                rest = Todo(Content(number), path, rest)
            case Items(item, is_empty=False):
                rest = Todo(Remaining(item, 0, number), path, rest)
            case Maybe(item) if number:
                rest = Todo(item, path, rest)
            case Named(name):
                case = self.cases[name].get(self.known(name, number))
                if isinstance(case, Variant):
                    rest = self._fields(case.name, self._extend(path, case), rest)
        return self._unfolded(rest)

    def known(self, choice: str, number: int) -> int:
        """A tag or value, or that of the fallback where it is unknown."""
        if number in self.cases[choice]:
            return number
        fallback = number_of(self.choices[choice], self.choices[choice].fallback)
        return number if fallback is None else fallback

    def _unfolded(self, todo: Todo[P] | None) -> Todo[P] | None:
        """Open records and lists until something takes bytes."""
        while todo:
            what, path, rest = todo
            match what:
                case Named(name) if name not in self.choices:
                    todo = self._fields(name, path, rest)
                case Items(item, int(count), is_empty):
                    todo = Todo(
                        Remaining(item, 0, 0 if is_empty else count), path, rest
                    )
                case Remaining(left=0):
                    todo = rest
                case Remaining(item, position, left):
                    others = Todo(Remaining(item, position + 1, left - 1), path, rest)
                    todo = Todo(item, self._extend(path, position), others)
                case _:
                    break
        return todo

    def _fields(self, record: str, path: P, rest: Todo[P] | None) -> Todo[P] | None:
        for part in reversed(self._layout.parts[record]):
            rest = Todo(part.stored, self._extend(path, part.field.name), rest)
        return rest
