"""Look for files that two packed readers both accept, though they fall out of step.

Such a file has one reader's tags and counts inside the other's numbers, which sampling
seldom hits on. So each generated reader is asked what it would take next, and a file is
grown, plainest first, from the bytes that suit both.
"""

import heapq
import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from .packed_trace import read_with

# States of both readers together that one search may visit. Each search that runs out
# halves the next one's share, down to the least, so that a large edit stays quick.
_MOST_STATES, _LEAST_STATES = 10_000, 1_000
_BYTES_PER_STATE = 12  # what a reader gets through in the time of one visit
_LONGEST = 400  # bytes
_COUNTS = {"items": range(10), "bytes": range(17)}
_ITEM_COST = 40  # against 1 for a byte: each item multiplies the ways to go on

# What each byte has to be: a number, or one of these two.
Pattern: TypeAlias = tuple[int, ...]
_ASCII, _ANY = -1, -2


@dataclass(eq=False, slots=True)
class _Pause:
    """A reader that waits for more bytes, or with no `options`, one that is done."""

    read: bytes  # one way to get here
    # What it would take, each with the variant that this selects, if it does.
    options: Mapping[Pattern, str]
    names: tuple[str, ...] = ()  # the fields and variants that lead here
    place: tuple[Hashable, ...] = ()  # its path, with items left in place of an index
    is_count: bool = False
    turn: int = 0  # reads so far at this place, such as a flag or a length
    after: "dict[Pattern, _Pause | None]" = field(default_factory=dict)


class _Starved(Exception):
    pass


class _Asker:
    """Learns from a package's reader, a step at a time, what it accepts."""

    def __init__(self, package: Any) -> None:
        self._package = package
        self._reader = _pausing(package._deserializer.Reader, package._fit)
        self._known: dict[Hashable, _Pause] = {}
        self.bytes_read = 0

    def pause_after(self, data: bytes) -> _Pause | None:
        self.bytes_read += len(data)
        try:
            read_with(self._reader, self._package, data, lenient=False)
        except _Starved as starved:
            pause: _Pause = starved.args[0]
            return pause
        except self._package.DecodeError:
            return None
        return _Pause(data, {})

    def advance(self, pause: _Pause, option: Pattern) -> _Pause | None:
        if option not in pause.after:
            # Not 0, which may be the one value of a number that only seems free.
            found = self.pause_after(pause.read + _filled(option, 0x7F))
            if found:
                found.turn = pause.turn + 1 if found.place == pause.place else 0
                key = found.place, found.turn, next(iter(found.options), None)
                found = self._known.setdefault(key, found)
            pause.after[option] = found
        return pause.after[option]


def _pausing(plain: Any, fit: Any) -> type:
    class Pausing(plain):  # type: ignore[misc]
        def __init__(self, data: bytes, lenient: bool) -> None:
            super().__init__(data, lenient)
            self.counts: dict[int, int] = {}  # of the lists on the path, by depth

        def starved(
            self, options: Mapping[Pattern, str], is_count: bool = False
        ) -> _Starved:
            names, place = [], []
            for depth, entry in enumerate(self.path):
                key, variant = entry if isinstance(entry, tuple) else (entry, "")
                if isinstance(key, int):
                    key = self.counts[depth] - key - 1
                names += [n for n in (key, variant) if n and isinstance(n, str)]
                place.append((key, variant))
            return _Starved(_Pause(self.data, options, (*names,), (*place,), is_count))

        def offer(self, kind: Any, numbers: Iterable[int]) -> None:
            if self.at == len(self.data):
                options = {(*kind.layout.pack(n),): "" for n in numbers}
                raise self.starved(options, is_count=isinstance(numbers, range))

        def number(self, kind: Any) -> Any:
            if self.at == len(self.data):
                raise self.starved({(_ANY,) * kind.layout.size: ""})
            return super().number(kind)

        def raw(self, size: int) -> Any:
            if size and self.at == len(self.data):
                raise self.starved({(_ASCII,) * size: ""})
            return super().raw(size)

        def flag(self, noun: str = "flag") -> Any:
            self.offer(fit.U8, (0, 1))
            return super().flag(noun)

        def length(self, noun: str) -> Any:
            self.offer(fit.U32, _COUNTS[noun])
            return self.number(fit.U32)  # unchecked: the rest is still to come

        def count(self, length: int | None, empty: bool) -> Any:
            count = self.counts[len(self.path)] = super().count(length, empty)
            return count

        def member(self, kind: Any, enum: str, values: Any, **fallback: int) -> Any:
            self.offer(kind, values)
            return super().member(kind, enum, values, **fallback)

        def variant(self, kind: Any, union: str, readers: Any, **fallback: int) -> Any:
            if self.at == len(self.data):
                pack = kind.layout.pack
                raise self.starved({(*pack(n),): r[0] for n, r in readers.items()})
            return super().variant(kind, union, readers, **fallback)

    return Pausing


class _State(NamedTuple):
    old: _Pause
    new: _Pause
    ahead: Pattern  # what one reader has taken, and the other not yet
    old_leads: bool
    has_arrived: bool


class Overlap:
    """Two packages. What one search learns of their readers serves the next."""

    def __init__(self, old: Any, new: Any, head: bytes) -> None:
        self._head = head
        self._share = _MOST_STATES
        self._old, self._new = _Asker(old), _Asker(new)
        self._starts = self._old.pause_after(head), self._new.pause_after(head)

    def __call__(self, route: Sequence[str]) -> Iterator[bytes]:
        old, new = self._starts
        if not old or not new:
            return
        start = _State(old, new, (), True, False)
        serial = itertools.count()
        # Each entry ends with a state, and the bytes that both readers have taken.
        queue: list[tuple[int, int, _State, Pattern]] = [(0, 0, start, (*self._head,))]
        seen: set[_State] = set()
        limit = self._reading_done() + self._share
        while queue and self._reading_done() + len(seen) < limit:
            cost, _, state, taken = heapq.heappop(queue)
            if not (state.old.options or state.new.options or state.ahead):
                if state.has_arrived:
                    yield from (_filled(taken, byte) for byte in (0, 1))
            elif state not in seen and len(taken) < _LONGEST:
                seen.add(state)
                for onward, shared, count in self._steps(state, tuple(route)):
                    more = len(shared) + _ITEM_COST * count
                    entry = cost + more, next(serial), onward, taken + shared
                    heapq.heappush(queue, entry)
        if queue:
            self._share = max(_LEAST_STATES, self._share // 2)

    def _reading_done(self) -> int:
        return (self._old.bytes_read + self._new.bytes_read) // _BYTES_PER_STATE

    def _steps(
        self, state: _State, route: tuple[str, ...]
    ) -> Iterator[tuple[_State, Pattern, int]]:
        """Each way on for the reader behind: the bytes settled, and any count read."""
        old_moves = not (state.ahead and state.old_leads)
        asker, pause = (self._old, state.old) if old_moves else (self._new, state.new)
        for option, variant in pause.options.items():
            has_arrived = state.has_arrived
            if old_moves and not has_arrived:
                names = (*pause.names, variant) if variant else pause.names
                has_arrived = names[: len(route)] == route
                is_on_route = pause.names == route[: len(pause.names)]
                if is_on_route and not has_arrived and names != route[: len(names)]:
                    continue
            shared = _shared(option, state.ahead)
            if shared is None or not (after := asker.advance(pause, option)):
                continue
            old, new = (after, state.new) if old_moves else (state.old, after)
            ahead = option[len(shared) :] or state.ahead[len(shared) :]
            old_leads = old_moves == (len(option) > len(shared))
            onward = _State(old, new, ahead, old_leads or not ahead, has_arrived)
            yield onward, shared, option[0] if pause.is_count else 0


def _shared(one: Pattern, other: Pattern) -> Pattern | None:
    """What suits both, for as far as both go."""
    for a, b in zip(one, other, strict=False):
        low, high = (a, b) if a < b else (b, a)
        if (low >= 0 and low != high) or (low == _ASCII and high > 0x7F):
            return None
    return tuple(map(max, one, other))


def _filled(pattern: Pattern, free: int) -> bytes:
    return bytes(free if byte < 0 else byte for byte in pattern)
