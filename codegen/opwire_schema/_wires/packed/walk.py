"""Interpret a program's steps as a reader would, one number or string at a time.

This says what comes next and judges nothing: the generated codec defines validity.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeAlias, TypeVar, assert_never

from ..._model.expressions import VERSION, Expression, Variable, evaluate
from ..._model.types import U8, Float, Integer, Number, Rest, Terminator, Until
from ..steps import (
    Amount,
    Blob,
    Body,
    Boolean,
    Call,
    Case,
    Checksum,
    Constant,
    Derived,
    Entry,
    Flag,
    Frame,
    Lookup,
    Mark,
    Marker,
    Maybe,
    Members,
    Omitted,
    Padding,
    Program,
    Repeat,
    Step,
    Store,
    Switch,
    Text,
    When,
    Word,
)

P = TypeVar("P")
Values: TypeAlias = tuple[tuple[Variable, int], ...]

_PAYLOAD = Blob(Rest())  # of an unknown tag


class Content(NamedTuple):
    """The bytes of a string, or padding. A negative size is an impasse."""

    size: int
    fill: int | None = None


class Remaining(NamedTuple):
    """The items of a list that are still to come."""

    repeat: Repeat
    position: int
    taken: int
    limit: int | Rest | Until
    began: int | None = None  # the offset of the item before them


class Bind(NamedTuple):
    """Set a variable to the number or the length that was read last."""

    variable: Variable


class Leave(NamedTuple):
    """Go back to the variables of the outer record."""

    values: Values


class Choose(NamedTuple):
    """A union's or an enum's number."""

    choice: Switch | Members
    number: Integer


Task: TypeAlias = Step | Entry | Content | Remaining | Bind | Leave | Choose
# The tasks that never read a number themselves.
Numberless: TypeAlias = (
    Call | Body | Omitted | Padding | Mark | When | Content | Remaining | Bind | Leave
)


class Todo(NamedTuple, Generic[P]):
    """An immutable stack of what is still to be read, so a search can branch."""

    what: Task
    path: P
    start: int  # of the enclosing sized part
    end: int
    rest: Todo[P] | None

    def then(self, *tasks: Task) -> Todo[P] | None:
        """The stack with these tasks, in order, in place of the first."""
        todo = self.rest
        for what in reversed(tasks):
            todo = Todo(what, self.path, self.start, self.end, todo)
        return todo


class State(NamedTuple, Generic[P]):
    """Where a reader stands: before bytes, or with no `todo`, at the file's end."""

    todo: Todo[P] | None
    values: Values
    last: int = 0


class Walk(Generic[P]):
    """Interprets the steps of one version.

    `extend` makes a path one step longer.

    `at` is the offset reached. A search gives None, and gets no padding and no `rest`.
    """

    def __init__(
        self, program: Program, version: int, extend: Callable[[P, str | int | Case], P]
    ) -> None:
        self._program, self._extend, self._version = program, extend, version
        self._cases: dict[str, dict[int, Case]] = {}

    def start(self, path: P, at: int | None = None, end: int = 0) -> State[P]:
        return self._settled(
            State(Todo(self._program.root, path, 0, end, None), ()), at
        )

    def cases(self, choice: Switch | Members) -> dict[int, Case]:
        """The cases that this version has, by their numbers."""
        if choice.name not in self._cases:
            self._cases[choice.name] = {
                case.number: case
                for case in choice.cases
                if case.condition is None or self._value(case.condition, ())
            }
        return self._cases[choice.name]

    def after(self, state: State[P], number: int, at: int | None = None) -> State[P]:
        """The next state, given the number that this one read, or else its size."""
        todo, values, _ = state
        assert todo
        what, rest = todo.what, todo.rest
        match what:
            case Text(Integer()) | Blob(Integer()):
                rest = todo.then(Content(number))
            case Repeat(count=Integer()):
                rest = todo.then(Remaining(what, 0, 0, max(number, 0)))
            case Maybe(item, Marker(data)):
                if (prefix := number_of(item)) and prefix.pack(number) != data:
                    return self.after(State(todo.then(item), values), number, at)
                number = 0
            case Maybe(item) if number:
                rest = todo.then(item)
            case Frame(item):
                rest = Todo(item, todo.path, at or 0, (at or 0) + number, rest)
            case Derived(variable=variable):
                rest = todo.then(Bind(variable))
            case Word():
                values += _variables_in(what, number)
            case Choose(Switch(word=Integer()) as union):
                case = self.cases(union).get(union.tag.from_word(number))
                word = self._payload(todo, union, case)
                first = self._settled(State(word, values), at)
                return self.after(first, number, at) if case else first
            case Choose(Switch() as union):
                rest = self._payload(todo, union, self.cases(union).get(number))
        return self._settled(State(rest, values, number), at)

    def _payload(
        self, todo: Todo[P], union: Switch, case: Case | None
    ) -> Todo[P] | None:
        read_as = case or union.fallback
        inner: Step = _PAYLOAD
        if read_as and read_as.body and (case or not union.size):
            inner = read_as.body
        elif not (read_as or union.unknown):
            return todo.then(Content(-1))
        if read_as:
            todo = todo._replace(path=self._extend(todo.path, read_as))
        if read_as and todo.rest and isinstance(items := todo.rest.what, Remaining):
            if items.limit == Until(read_as.name):
                items = items._replace(taken=items.taken - 1, limit=0)
            elif items.repeat.most_taken > 1:
                items = items._replace(taken=items.taken + read_as.takes - 1)
            todo = todo._replace(rest=todo.rest._replace(what=items))
        return todo.then(Frame(inner, union.size) if union.size else inner)

    def _value(self, expression: Expression, values: Values) -> int:
        return evaluate(expression, dict((*values, (VERSION, self._version))))

    def _settled(self, state: State[P], at: int | None) -> State[P]:
        """Run the tasks that take no bytes."""
        while todo := state.todo:
            try:
                onward = self._opened(todo, state, at)
            except ArithmeticError:
                return state._replace(todo=todo.then(Content(-1)))
            if not onward:
                break
            state = onward
        return state

    def _opened(
        self, todo: Todo[P], state: State[P], at: int | None
    ) -> State[P] | None:
        """The state after one task, or None if that one reads bytes."""
        what, (_, values, last) = todo.what, state
        room = 0 if at is None else todo.end - at

        def then(*tasks: Task, last: int = 0) -> State[P]:
            return State(todo.then(*tasks), values, last)

        def amount(given: Amount) -> int | None:
            return None if isinstance(given, Integer) else self._value(given, values)

        match what:
            case Integer() | Float() | Boolean() | Choose() | Word():
                return None
            case Constant(value=b""):
                return then()
            case Derived() | Constant() | Checksum():
                return None
            case Content(size):
                return None if size else then()
            case Text(length) | Blob(length):
                if isinstance(length, Terminator):
                    return None
                found = room if isinstance(length, Rest) else amount(length)
                return None if found is None else then(Content(found))
            case Lookup(name, number):
                return then(Choose(self._program.enums[name], number))
            case Call(name, tag):
                if not (union := self._program.unions.get(name)):
                    return then(self._program.records[name])
                if tag is None:
                    return then(Choose(union, union.word or union.tag))
                case = self.cases(union).get(self._value(tag, values))
                return State(self._payload(todo, union, case), values)
            case Repeat(count=count):
                ends = count if isinstance(count, Rest | Until) else amount(count)
                return None if ends is None else then(Remaining(what, 0, 0, ends))
            case Remaining(repeat, position, taken, limit, began):
                is_full = isinstance(limit, int) and taken >= limit
                if is_full or (limit == Rest() and room <= 0):
                    return then(last=taken)
                if (
                    repeat.may_be_empty and position and at == began
                ):  # so are the others
                    return then(last=limit if isinstance(limit, int) else 0)
                later = todo.then(Remaining(repeat, position + 1, taken + 1, limit, at))
                item = todo._replace(path=self._extend(todo.path, position), rest=later)
                if repeat.key is None:
                    return State(item.then(repeat.item), values)
                return State(
                    item.then(Store("key", repeat.key), Store("value", repeat.item)),
                    values,
                )
            case Maybe(item, presence):
                if isinstance(presence, Flag | Marker):
                    return None
                is_present = (
                    room > 0 if isinstance(presence, Rest) else amount(presence)
                )
                return then(item) if is_present else then()
            case Frame(_, size):
                found = amount(size)
                return None if found is None else self.after(state, found, at)
            case Body(_, entries):
                own = (self._named(todo, entry) for entry in entries)
                return State(_stacked([*own], todo.then(Leave(values))), ())
            case Store(_, Body(_, entries)):  # which shares these variables
                own = (self._named(todo, entry) for entry in entries)
                return State(_stacked([*own], todo.rest), values)
            case Store(_, step, variable):
                return then(step, Bind(variable)) if variable else then(step)
            case Omitted(_, _, variable, fixed):
                return then(Bind(variable), last=fixed) if variable else then()
            case When(condition, stored, otherwise):
                entries = stored if self._value(condition, ()) else otherwise
                own = (self._named(todo, entry) for entry in entries)
                return State(_stacked([*own], todo.rest), values)
            case Padding(_, multiple, fill, is_from_file):
                offset = 0 if at is None else at - todo.start * (not is_from_file)
                return then(Content(-offset % self._value(multiple, values), fill))
            case Mark():
                return then()
            case Bind(variable):
                return State(todo.rest, (*values, (variable, last)))
            case Leave(outer):
                return State(todo.rest, outer)
            case _:
                assert_never(what)

    def _named(self, todo: Todo[P], entry: Entry) -> Todo[P]:
        if isinstance(entry, Word | When | Mark):
            return todo._replace(what=entry)
        return todo._replace(what=entry, path=self._extend(todo.path, entry.name))


def _stacked(todos: list[Todo[P]], rest: Todo[P] | None) -> Todo[P] | None:
    for todo in reversed(todos):
        rest = todo._replace(rest=rest)
    return rest


def number_of(task: Task) -> Number | None:
    """The number that a task reads, or None for other bytes."""
    if isinstance(task, Numberless):
        return None
    found: object
    match task:
        case Maybe(item, presence):
            return number_of(item) if isinstance(presence, Marker) else U8
        case Store(_, step):
            return number_of(step)
        case Text(found) | Blob(found) | Repeat(_, found) | Frame(_, found):
            pass
        case (
            Boolean()
            | Lookup()
            | Choose()
            | Word()
            | Derived()
            | Constant()
            | Checksum()
        ):
            found = task.number
        case Integer() | Float():
            return task
        case _:
            assert_never(task)
    return found if isinstance(found, Integer | Float) else None


def bit_field(entry: Task, word: int) -> int:
    number = number_of(entry)
    assert isinstance(number, Integer)
    return number.from_word(word)


def _variables_in(word: Word, number: int) -> Values:
    named = (each for each in word.entries if not isinstance(each, Constant))
    return tuple((e.variable, bit_field(e, number)) for e in named if e.variable)
