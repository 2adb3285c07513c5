"""Look for files that two packed layouts both accept, though they fall out of step.

Such a file has one reader's tags and counts inside the other's numbers, which sampling
seldom hits on. So a file is grown, plainest first, from the bytes that suit both. The
search only guesses at sizes and padding, so its files must be tried on the real codecs.
"""

import heapq
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from ..._model.schema import Variant
from ..._model.types import Bool, Bytes, Named, String
from ..interface import Search
from ..layout import Count, Items, Layout, Maybe, Sentinel, Unused
from .walk import Content, Fields, Remaining, Sizing, Todo, Walk

# Steps of both readers together that one search may try. Each search that runs out
# halves the next one's budget, down to the least, so that a large edit stays quick.
_MOST_STEPS, _LEAST_STEPS = 100_000, 10_000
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

    todo: Todo[Names] | None
    options: dict[Pattern, _Option]
    after: "dict[Pattern, _Position]" = field(default_factory=dict)


class _Reader:
    """A layout as a state machine, which is built as far as searches need it."""

    def __init__(self, layout: Layout) -> None:
        self._walk = Walk(layout, _extended)
        self._positions: dict[Hashable, _Position] = {}
        self._options: dict[Hashable, dict[Pattern, _Option]] = {}
        self.start = self._position(self._walk.start(()))

    def advance(self, position: _Position, option: Pattern) -> _Position:
        if option not in position.after:
            assert position.todo
            todo = self._walk.after(position.todo, position.options[option].number)
            position.after[option] = self._position(todo)
        return position.after[option]

    def _position(self, todo: Todo[Names] | None) -> _Position:
        if not todo:
            return _Position(None, {})
        items_left: list[Hashable] = []
        rest = todo.rest
        while rest:
            items_left += [rest.what.left] if isinstance(rest.what, Remaining) else []
            items_left += rest.what.counts if isinstance(rest.what, Fields) else ()
            rest = rest.rest
        if todo.what not in self._options:
            self._options[todo.what] = self._accepted(todo)
        position = _Position(todo, self._options[todo.what])
        return self._positions.setdefault((todo.what, todo.path, *items_left), position)

    def _accepted(self, todo: Todo[Names]) -> dict[Pattern, _Option]:
        if isinstance(todo.what, Content):
            return {(_ASCII,) * todo.what.size: _Option()}
        if not (type_ := self._walk.number(todo)):  # a string that ends with a zero
            return {(*[_ASCII] * size, 0): _Option() for size in range(_MOST_BYTES)}
        match todo.what:
            case Named(name) | Sentinel(name):
                cases = self._walk.cases[name].items()
                options = [_Option(number, (case.name,)) for number, case in cases]
            case Bool() | Maybe():
                options = [_Option(0), _Option(1)]
            case String() | Bytes() | Sizing():
                options = [*map(_Option, range(_MOST_BYTES + 1))]
            case Items() | Count():
                counts = range(_MOST_ITEMS + 1)
                options = [_Option(n, cost=n * _ITEM_COST) for n in counts]
            case Unused(_, filler):
                return {(*type_.pack(filler),): _Option()}
            case _:
                return {(_ANY,) * type_.encoding.size or (_ASCII,): _Option()}
        return {(*type_.pack(option.number),): option for option in options}


def _extended(names: Names, key: str | int | Variant) -> Names:
    if isinstance(key, int):
        return names
    return *names, key if isinstance(key, str) else key.name


class _State(NamedTuple):
    old: _Position
    new: _Position
    ahead: Pattern  # what one reader has taken, and the other not yet
    old_leads: bool
    has_arrived: bool


def overlap(old: Layout, new: Layout) -> Search:
    return _Overlap(old, new).files


class _Overlap:
    def __init__(self, old: Layout, new: Layout) -> None:
        self._old, self._new = _Reader(old), _Reader(new)
        self._budget = _MOST_STEPS
        self._head, new_head = _head(old), _head(new)
        self._is_aligned = len(self._head) == len(new_head)

    def files(self, route: Sequence[str]) -> Iterator[bytes]:
        if not self._is_aligned:
            return
        start = _State(self._old.start, self._new.start, (), True, False)
        # Each entry ends with a state, and the bytes that both readers have taken.
        queue: list[tuple[int, int, _State, Pattern]] = [(0, 0, start, (*self._head,))]
        seen: set[_State] = set()
        steps = 0
        while queue and steps < self._budget:
            cost, _, state, taken = heapq.heappop(queue)
            if not (state.old.options or state.new.options or state.ahead):
                if state.has_arrived:
                    yield from (_filled(taken, byte) for byte in (0, 1))
            elif state not in seen and len(taken) < _LONGEST:
                seen.add(state)
                for onward, shared, more in self._steps(state, tuple(route)):
                    steps += 1
                    entry = cost + len(shared) + more, steps, onward, taken + shared
                    heapq.heappush(queue, entry)
        if queue:
            self._budget = max(_LEAST_STEPS, self._budget // 2)

    def _steps(
        self, state: _State, route: Names
    ) -> Iterator[tuple[_State, Pattern, int]]:
        """Each way on for the reader behind: the bytes settled, and its extra cost."""
        old_moves = not (state.ahead and state.old_leads)
        reader, here = (self._old, state.old) if old_moves else (self._new, state.new)
        path = here.todo.path if here.todo else ()
        for pattern, option in _candidates(here.options, state.ahead):
            has_arrived = state.has_arrived
            if old_moves and not has_arrived:
                names = path + option.case
                has_arrived = names[: len(route)] == route
                is_on_route = path == route[: len(path)]
                if is_on_route and not has_arrived and names != route[: len(names)]:
                    continue
            if (shared := _shared(pattern, state.ahead)) is None:
                continue
            after = reader.advance(here, pattern)
            old, new = (after, state.new) if old_moves else (state.old, after)
            ahead = pattern[len(shared) :] or state.ahead[len(shared) :]
            old_leads = old_moves == (len(pattern) > len(shared))
            onward = _State(old, new, ahead, old_leads or not ahead, has_arrived)
            yield onward, shared, option.cost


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
