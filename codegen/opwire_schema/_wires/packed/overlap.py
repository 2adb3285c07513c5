"""Look for files that two packed layouts both accept, though they fall out of step.

Such a file has one reader's tags and counts inside the other's numbers, which sampling
seldom hits on. So a file is grown, plainest first, from the bytes that suit both. The
search only guesses at sizes and padding, so its files must be tried on the real codecs.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import NamedTuple, TypeAlias

from ..._model.types import Integer, Terminator
from ..interface import Search
from ..layout import Layout
from ..steps import (
    Blob,
    Boolean,
    Call,
    Case,
    Constant,
    Derived,
    Flag,
    Frame,
    Maybe,
    Repeat,
    Store,
    Switch,
    Text,
    Word,
)
from .program import program
from .walk import Bind, Choose, Content, Leave, Remaining, State, Task, Walk, number_of

# Steps of both readers together that one search may try. Each search that runs out
# halves the next one's budget, down to the least, so that a large edit stays quick.
_MOST_STEPS, _LEAST_STEPS = 60_000, 8_000
_LONGEST = 400  # bytes
_MOST_ITEMS, _MOST_BYTES = 9, 16  # in one list, and in one string
_ITEM_COST = 40  # against 1 for a byte: each item multiplies the ways to go on

# What each byte has to be: a number, or one of these two.
Pattern: TypeAlias = tuple[int, ...]
_ASCII, _ANY = -1, -2

Names: TypeAlias = tuple[str, ...]  # the fields and cases that lead from the root


class _Option(NamedTuple):
    number: int = 0  # the count, flag or tag
    case: Names = ()  # the name that this tag selects
    cost: int = 0


@dataclass(eq=False, slots=True)
class _Position:
    """Where a reader stands, and what it would accept next. At the end, nothing."""

    state: State[Names]
    options: dict[Pattern, _Option]
    after: "dict[Pattern, _Position]" = field(default_factory=dict)


_END = _Position(State(None, ()), {})


class _Reader:
    """A layout as a state machine, which is built as far as searches need it.

    Places from which the same things are read are one position, so that a search does
    not repeat itself in each variant, unless the reader `keeps_paths`.
    """

    def __init__(self, layout: Layout, keeps_paths: bool = False) -> None:
        extend = _extended if keeps_paths else lambda names, _: names
        self._walk = Walk(program(layout.schema), layout.version or 0, extend)
        self._keeps_paths = keeps_paths
        self._positions: dict[Hashable, _Position] = {}
        self._options: dict[Hashable, dict[Pattern, _Option]] = {}
        self._shapes: dict[str, int] = {}
        self._shape_by_id: dict[int, tuple[int, Task]] = {}  # the task keeps its id
        self.start = self.position(self._walk.start(()))

    def advance(self, position: _Position, option: Pattern) -> _Position:
        if option not in position.after:
            state = self._walk.after(position.state, position.options[option].number)
            position.after[option] = self.position(state)
        return position.after[option]

    def position(self, state: State[Names]) -> _Position:
        if not (todo := state.todo):
            return _END
        rest = todo.rest
        is_read = bool(rest and isinstance(rest.what, Bind))
        if (key := (self._shape(todo.what), is_read)) not in self._options:
            self._options[key] = self._accepted(todo.what, is_read)
        context: list[Hashable] = [key, self._keeps_paths and todo.path, state.values]
        while rest:
            context.append(self._shape(rest.what))
            rest = rest.rest
        position = _Position(state, self._options[key])
        return self._positions.setdefault((*context,), position)

    def _shape(self, what: Task) -> Hashable:
        """A key, cheap to hash, that tasks share if they read the same bytes."""
        if known := self._shape_by_id.get(id(what)):
            return known[0]
        if isinstance(what, Remaining):
            left = (
                what.limit - what.taken if isinstance(what.limit, int) else what.limit
            )
            return self._shape(what.repeat), left
        if isinstance(what, Choose):
            return what.choice.name, what.number
        if isinstance(what, Content | Bind | Leave):
            return what
        if isinstance(what, Frame):  # which the walk also makes anew, like the above
            return self._shape(what.item), what.size, Frame
        plain = (what.step, what.variable) if isinstance(what, Store) else what
        # By its text, since a default inside it may be a list.
        shape = self._shapes.setdefault(repr(plain), len(self._shapes))
        self._shape_by_id[id(what)] = shape, what
        return shape

    def _accepted(self, what: Task, is_read: bool) -> dict[Pattern, _Option]:
        """With `is_read`, an expression reads the number."""
        match what, number_of(what):
            case Content(size), _:
                return {(_ASCII,) * size: _Option(size)} if 0 < size < _LONGEST else {}
            case Constant(value=bytes(data)), _:
                return {(*data,): _Option()}
            case Text(Terminator(byte)) | Blob(Terminator(byte)), _:
                return {(*[_ASCII] * n, byte): _Option(n) for n in range(_MOST_BYTES)}
            case Constant(value=int(value) | float(value)), type_ if type_:
                return {(*type_.pack(value),): _Option()}
            case _, Integer() as type_ if options := self._numbers(what, is_read):
                valid = (each for each in options if each.number in type_.bounds)
                return {(*type_.pack(each.number),): each for each in valid}
            case _, type_:
                assert type_
                return {(_ANY,) * type_.encoding.size or (_ASCII,): _Option()}

    def _numbers(self, what: Task, is_read: bool) -> list[_Option]:
        """The numbers worth trying, or none where the number decides nothing."""
        match what:
            case Choose(Switch(word=Integer()) as union):
                tag, cases = union.tag, self._walk.cases(union).items()
                return [_Option(tag.in_word(n), (c.name,), _cost(c)) for n, c in cases]
            case Choose(choice):
                cases = self._walk.cases(choice).items()
                return [_Option(n, (case.name,), _cost(case)) for n, case in cases]
            case Boolean() | Maybe(presence=Flag()):
                return [_Option(0), _Option(1)]
            case Maybe():  # whose length may stand for none
                return [*map(_Option, range(-1, _MOST_BYTES + 1))]
            case Text() | Blob() | Frame():
                return [*map(_Option, range(_MOST_BYTES + 1))]
            case Word(_, entries) if any(getattr(e, "variable", None) for e in entries):
                return [*map(_Option, range(_MOST_BYTES + 1))]
        if is_read or isinstance(what, Repeat | Derived):
            return [_Option(n, cost=n * _ITEM_COST) for n in range(_MOST_ITEMS + 1)]
        return []


def _cost(case: Case) -> int:
    """What a variant costs: an item, if it holds other types, which may recurse."""
    steps = [getattr(e, "step", None) for e in case.body.entries] if case.body else []
    return _ITEM_COST * any(isinstance(s, Call | Maybe | Repeat) for s in steps)


def _extended(names: Names, key: str | int | Case) -> Names:
    if isinstance(key, int):
        return names
    return *names, key if isinstance(key, str) else key.name


class _State(NamedTuple):
    old: _Position
    new: _Position
    ahead: Pattern  # what one reader has taken, and the other not yet
    old_leads: bool
    has_arrived: bool


class _Move(NamedTuple):
    """An option of the reader that is behind, which suits what the other has taken."""

    cost: int
    pattern: Pattern
    case: Names
    shared: Pattern  # the bytes that it settles
    ahead: Pattern
    overtakes: bool


def overlap(old: Layout, new: Layout) -> Search:
    return _Overlap(old, new).files


class _Overlap:
    def __init__(self, old: Layout, new: Layout) -> None:
        self._old, self._new = _Reader(old), _Reader(new)
        self._on_route = _Reader(old, keeps_paths=True)  # until it has arrived
        self._budget = _MOST_STEPS
        self._known_moves: dict[tuple[int, Pattern], list[_Move]] = {}
        self._head, new_head = _head(old), _head(new)
        self._is_aligned = len(self._head) == len(new_head)

    def files(self, route: Sequence[str]) -> Iterator[bytes]:
        if not self._is_aligned:
            return
        names = tuple(route)
        # A state's moves are in order of cost, and only the next one is in the queue,
        # since most are never made. Each entry has the bytes that both readers took.
        queue: list[tuple[int, int, int, _State, Pattern, list[_Move]]] = []
        seen: set[_State] = set()
        state = _State(self._on_route.start, self._new.start, (), True, False)
        cost, taken = 0, (*self._head,)
        for step in range(self._budget):
            if not (state.old.options or state.new.options or state.ahead):
                if state.has_arrived:
                    yield from (_filled(taken, byte) for byte in (0, 1))
            elif state not in seen and len(taken) < _LONGEST:
                seen.add(state)
                if moves := self._moves(state, names):
                    heappush(
                        queue, (cost + moves[0].cost, step, 0, state, taken, moves)
                    )
            if not queue:
                return
            cost, serial, index, state, taken, moves = heappop(queue)
            move = moves[index]
            if (index := index + 1) < len(moves):
                later = cost - move.cost + moves[index].cost
                heappush(queue, (later, serial, index, state, taken, moves))
            state, taken = self._after(state, move, names), taken + move.shared
        self._budget = max(_LEAST_STEPS, self._budget // 2)

    def _moves(self, state: _State, route: Names) -> list[_Move]:
        """Each way on for the reader that is behind, the cheapest first."""
        old_moves = not (state.ahead and state.old_leads)
        here = state.old if old_moves else state.new
        if (key := (id(here.options), state.ahead)) not in self._known_moves:
            self._known_moves[key] = _suiting(here.options, state.ahead)
        moves = self._known_moves[key]
        if old_moves and not state.has_arrived and here.state.todo:
            path = here.state.todo.path
            if len(path) < len(route) and path == route[: len(path)]:
                return [m for m in moves if m.case in ((), (route[len(path)],))]
        return moves

    def _after(self, state: _State, move: _Move, route: Names) -> _State:
        old, new, ahead, old_leads, has_arrived = state
        old_moves = not (ahead and old_leads)
        if not old_moves:
            new = self._new.advance(new, move.pattern)
        elif has_arrived:
            old = self._old.advance(old, move.pattern)
        else:
            assert old.state.todo
            has_arrived = (old.state.todo.path + move.case)[: len(route)] == route
            old = self._on_route.advance(old, move.pattern)
            old = self._old.position(old.state) if has_arrived else old
        old_leads = old_moves == move.overtakes or not move.ahead
        return _State(old, new, move.ahead, old_leads, has_arrived)


def _suiting(options: dict[Pattern, _Option], ahead: Pattern) -> list[_Move]:
    moves = [
        _Move(
            cost=len(shared) + option.cost,
            pattern=pattern,
            case=option.case,
            shared=shared,
            ahead=pattern[len(shared) :] or ahead[len(shared) :],
            overtakes=len(pattern) > len(shared),
        )
        for pattern, option in _candidates(options, ahead)
        if (shared := _shared(pattern, ahead)) is not None
    ]
    return sorted(moves, key=lambda move: move.cost)


def _head(layout: Layout) -> bytes:
    magic, version = layout.schema.magic, layout.schema.version
    head = magic.value if magic else b""
    return head + version.width.pack(layout.version or 0) if version else head


def _candidates(
    options: dict[Pattern, _Option], ahead: Pattern
) -> Iterator[tuple[Pattern, _Option]]:
    """Where the other reader has settled a whole tag, there is no need to try each."""
    settled = ahead[: len(next(iter(options), ()))]
    if settled in options and min(settled) >= 0:
        return iter([(settled, options[settled])])
    return iter(options.items())


def _shared(one: Pattern, other: Pattern) -> Pattern | None:
    """What suits both, for as far as both go."""
    for a, b in zip(one, other, strict=False):
        low, high = (a, b) if a < b else (b, a)
        if (low >= 0 and low != high) or (low == _ASCII and high > 0x7F):
            return None
    return tuple(map(max, one, other))


def _filled(pattern: Pattern, free: int) -> bytes:
    return bytes(free if byte < 0 else byte for byte in pattern)
