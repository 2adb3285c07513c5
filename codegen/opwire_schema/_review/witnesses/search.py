"""Prove each break with a file: write it with the old codec, read it with the new."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from functools import cache
from typing import NamedTuple, TypeAlias

from ..._base.limits import TABLE_BYTES
from ..._data.codec import Buffer, Codec
from ..._data.paths import Trail, differences, keys_of
from ..._data.translation import Mismatch, Translation, map_orders
from ..._model.matching import successors
from ..._model.references import FieldName
from ..._model.schema import Schema
from ..._model.versions import stored_in
from ..._wires import layout_of, wire_of
from ..._wires.interface import Search
from ..changes import ARRIVE, KEY, NESTED, ROOT, Change, Route, Severity, Witness
from .nested import enclosed
from .references import reference_witness
from .samples import VARIABLE, Choose, Point, Sample, Sampler, TooLarge, replaying
from .varints import with_spare_byte
from .writers import holding, other_writer

_ATTEMPTS = 400  # for each break that may be silent
_FIRST_ATTEMPTS = 40  # of those, before files are grown
_MOST_GROWN = 40  # files from the wire's own search, where no sample is misread
_MOST_NEAR = 4  # points at the changed place that have all their options tried first
_MOST_GUESSES = 500  # at where a sample has a varint
_MOST_PICKS = 24  # in one random sample
_ZERO, _ONE = 1, 2  # the options that give those numbers

# The points at which a sample departs from the plainest one, and the option taken.
Picks: TypeAlias = dict[Point, int]


class _Proof(IntEnum):
    NONE = 0
    REFUSED = 1
    MISREAD_ELSEWHERE = 2
    MISREAD = 3  # at the changed place itself


class _Trial(NamedTuple):
    proof: _Proof
    picks: Picks
    witness: Witness


def read_both_ways(data: Buffer, old: Codec, new: Codec) -> tuple[Witness, list[Trail]]:
    """Decode an old file with both schemas. Also return the places misread."""
    shown = data if isinstance(data, bytes) else b""  # no report prints a mapped file
    value = old.decode(data)
    try:
        now = new.decode(data)
    except ValueError as error:
        return Witness(shown, value, None, str(error)), []
    meant = (translation := Translation(old.schema, new.schema, value)).value
    if any(differences(meant, now)):
        with suppress(ValueError):  # a default may only be in want of rounding to f32
            meant = new.rounded(meant)
    misread = [
        trail
        for trail, part, _ in differences(meant, now)
        if not (isinstance(part, Mismatch) and part.is_listed_now)
    ]
    if new.schema.version and not misread and not translation.mismatches:
        before, after = (
            map_orders(new.schema, new.schema.root, v) for v in (meant, now)
        )
        misread = [None] * (before != after)  # a default with its keys in another order
    return Witness(shown, value, now, None), misread


def prove(changes: Sequence[Change], old: Codec, new: Codec) -> list[Change]:
    """Give each break its witness, and the severity that the witness shows."""
    if not any(change.is_break for change in changes):
        return list(changes)
    if not old.schema.has_root:
        return _prove_each_type(changes, old.schema, new.schema)
    newest = old.schema.version.value if old.schema.version else 0

    @cache
    def tools(version: int) -> tuple[Sampler, Search | None]:
        sampler = Sampler(stored_in(old.schema, version), new.schema)
        if old.schema.wire != new.schema.wire:
            return sampler, None
        layouts = (layout_of(each.schema, version) for each in (old, new))
        return sampler, wire_of(old.schema).overlap(*layouts)

    @cache
    def rooted(before: str, after: str) -> tuple[Codec, Codec]:
        return Codec(old.schema.rooted_at(before)), Codec(new.schema.rooted_at(after))

    def proven(change: Change) -> Change:
        if change.rule == "reference-changed":
            return _with_reference_witness(change, old, new)
        if change.route[:1] == (ROOT,):
            _, before, after, *inside = change.route
            [inner] = prove([replace(change, route=(*inside,))], *rooted(before, after))
            note = f" (the witness is a {before} by itself)" * bool(inner.witness)
            return replace(inner, route=change.route, message=inner.message + note)
        if NESTED in change.route:
            return _proven_nested(change, old, new)
        version = newest if change.version is None else change.version
        return _proven(replace(change, version=version), old, new, *tools(version))

    return [proven(c) if c.is_provable else c for c in changes]


def _prove_each_type(
    changes: Sequence[Change], old: Schema, new: Schema
) -> list[Change]:
    """Prove the breaks of a schema without a root, by a file with one `value`."""
    called = successors(old.types.values(), new.types.values())

    @cache
    def codecs(name: str) -> tuple[Codec, Codec]:
        return Codec(holding(old, name)), Codec(holding(new, called[name].name))

    def proven(change: Change) -> Change:
        inside = replace(change, route=("value", *change.route[1:]))
        return prove([inside], *codecs(change.route[0]))[0]

    of_bytes = (
        c.is_break and c.route and c.rule != "reference-changed" for c in changes
    )
    return [proven(c) if yes else c for c, yes in zip(changes, of_bytes, strict=True)]


def _with_reference_witness(change: Change, old: Codec, new: Codec) -> Change:
    witness = reference_witness(FieldName(*change.route), old, new)
    note = "the numbers read the same" if witness else "no small file was found"
    return replace(change, witness=witness, message=f"{change.message} ({note})")


def _proven_nested(change: Change, old: Codec, new: Codec) -> Change:
    at = change.route.index(NESTED)
    before, after, *inside = change.route[at + 1 :]
    codecs = Codec(old.schema.rooted_at(before)), Codec(new.schema.rooted_at(after))
    [inner] = prove([replace(change, route=tuple(inside))], *codecs)
    witness = inner.witness and enclosed(inner.witness, change.route[:at], old, new)
    return replace(inner, route=change.route, witness=witness)


def _proven(
    change: Change, old: Codec, new: Codec, sampler: Sampler, grow: Search | None
) -> Change:
    can_be_silent = change.severity == Severity.silent
    goal = _Proof.MISREAD if can_be_silent else _Proof.REFUSED
    searches = [_Search(_writer(change, old, new), sampler, change.route, old, new)]
    if other := other_writer(change, old.layout):
        schema, route = other
        searches.insert(
            0, _Search(Codec(schema).encode, Sampler(schema), route, old, new)
        )

    def sampled(attempts: int) -> Witness | None:
        for search in searches:
            if search.run(goal, attempts) >= goal:
                break
        return max(searches, key=lambda search: search.proof).witness()

    # Samples read best, but if the first ones are all refused, growing is quicker.
    witness = sampled(_FIRST_ATTEMPTS if grow and can_be_silent else _ATTEMPTS)
    if grow and can_be_silent and max(search.proof for search in searches) < goal:
        grown = None
        if not witness or witness.error:
            files = grow([step for step in change.route if step not in (ARRIVE, KEY)])
            grown = _first_misread(files, old, new)
        attempts = _ATTEMPTS - _FIRST_ATTEMPTS
        if change.rule == "condition-changed":
            attempts += searches[-1].try_conditions_first()
        witness = grown or sampled(attempts)
        if witness and witness.error:
            longer = _with_bytes_after(witness.data, old)
            witness = _first_misread(longer, old, new) or witness

    is_misread = witness and not witness.error
    severity = Severity.silent if is_misread or change.is_reuse else Severity.wire
    message = change.message
    if not witness:
        message += " (no small file that shows this was found)"
    elif change.is_reuse and not is_misread:
        message += " (the small files that were tried are refused)"
    witness = witness and _as_printed(witness, old, new)
    return replace(change, severity=severity, message=message, witness=witness)


def _as_printed(witness: Witness, old: Codec, new: Codec) -> Witness:
    """The witness with its values as `decode` prints them, floats at their shortest."""

    def printed(codec: Codec) -> object:
        return codec.text_form(codec.deserialize(witness.data))

    return replace(
        witness, old=printed(old), new=None if witness.error else printed(new)
    )


def _with_bytes_after(data: bytes, old: Codec) -> Iterator[bytes]:
    """Copies of a file that go on after their last part, where the wire allows that.

    An item that has grown runs off the end of a small file. In a real one, it runs
    into whatever follows.
    """
    shifted = [*wire_of(old.schema).shifted(old.layout, data)]
    for size, byte in itertools.product((8, 256, 2 * TABLE_BYTES + 2), b"\0\1"):
        for start in [data, *shifted[:3]] if shifted else ():
            file = start + bytes([byte]) * size
            if old.schema.is_size_prefixed:
                file = (len(file) - 4).to_bytes(4, "little") + file[4:]
            yield file


def _writer(change: Change, old: Codec, new: Codec) -> Callable[[object], bytes]:
    def write(value: object) -> bytes:
        data = old.encode(value, change.version)
        guesses: Iterable[bytes] = ()
        if change.rule == "overlong-changed":
            guesses = itertools.islice(with_spare_byte(data), _MOST_GUESSES)
        elif change.rule == "struct-realigned":
            guesses = data, *wire_of(old.schema).shifted(old.layout, data)
        return next(
            (g for g in guesses if new.fault_in(g) and not old.fault_in(g)), data
        )

    return write


def _first_misread(files: Iterable[bytes], old: Codec, new: Codec) -> Witness | None:
    for data in itertools.islice(files, _MOST_GROWN):
        with suppress(ValueError):
            witness, misread = read_both_ways(data, old, new)
            if misread:
                return witness
    return None


class _Search:
    """Tries what `write` makes of the `sampler`'s values that pass along `route`."""

    def __init__(
        self,
        write: Callable[[object], bytes],
        sampler: Sampler,
        route: Route,
        old: Codec,
        new: Codec,
    ) -> None:
        self.write, self.sampler, self.route = write, sampler, route
        self.old, self.new = old, new
        self.seen: set[bytes] = set()
        self.best: _Trial | None = None
        self.points: dict[Point, int] = {}  # of the plainest sample, with their options
        self.focus = keys_of(None)
        self.untried = self.choosers()

    @property
    def proof(self) -> _Proof:
        return self.best.proof if self.best else _Proof.NONE

    def run(self, goal: _Proof, attempts: int) -> _Proof:
        """Go on searching, for so many attempts or until one proves `goal`."""
        for choose in itertools.islice(self.untried, attempts):
            trial = self.attempt(choose, must_decode=self.best is not None)
            if trial and trial.proof > self.proof:
                self.best = trial
                if trial.proof >= goal:
                    break
        return self.proof

    def try_conditions_first(self) -> int:
        """Put first the samples whose changed field may pass for the next one's count.

        Each has one number for a variable of that record. Returns how many they are.
        """
        depth = len(self.focus) - 1
        first = [
            _with_focus(point, option, self.focus, small)
            for small in (_ONE, _ZERO)
            for point, options in self.points.items()
            if point[1] == str(VARIABLE)
            and keys_of(point[0])[:depth] == self.focus[:-1]
            for option in range(options)
        ][: _ATTEMPTS // 2]
        self.untried = itertools.chain(first, self.untried)
        return len(first)

    def choosers(self) -> Iterator[Choose]:
        """The plainest sample, then those one step from it, then random ones."""
        points = self.points

        def plainest(point: Point, options: int) -> int:
            points[point] = options
            return 0

        try:
            sample = Sample(self.sampler, self.route, plainest)
        except TooLarge:
            return
        focus = self.focus = keys_of(sample.focus)
        yield plainest
        # The changed place goes first, however much else the file has.
        near = (p for p in points.items() if keys_of(p[0][0])[: len(focus)] == focus)
        steps = itertools.chain(
            _single_steps(dict(itertools.islice(near, _MOST_NEAR))),
            _single_steps(points),
        )
        yield from itertools.islice(steps, _ATTEMPTS // 2)
        rng = random.Random(0)  # the same edit always gets the same report
        for rate in itertools.cycle((0.2, 0.4, 0.6, 0.9)):
            yield _at_random(rng, rate)

    def attempt(self, choose: Choose, must_decode: bool = False) -> _Trial | None:
        picks: Picks = {}

        def recording(point: Point, options: int) -> int:
            if option := choose(point, options):
                picks[point] = option
            return option

        with suppress(TooLarge, ValueError):  # such as a NUL in a `string<nul>`
            sample = Sample(self.sampler, self.route, recording)
            data = self.write(sample.value)
            is_new = data not in self.seen
            self.seen.add(data)
            if is_new and (not must_decode or self.new.accepts(data)):
                witness, misread = read_both_ways(data, self.old, self.new)
                return _Trial(_judge(witness, misread, sample.focus), picks, witness)
        return None

    def witness(self) -> Witness | None:
        """The best so far, made plain at every point that the proof does not need."""
        if not (best := self.best):
            return None
        for point in list(best.picks):
            fewer = {p: option for p, option in best.picks.items() if p != point}
            trial = self.attempt(replaying(fewer))
            if trial and trial.proof >= best.proof:
                best = self.best = trial
        return best.witness


def _judge(witness: Witness, misread: list[Trail], focus: Trail) -> _Proof:
    if not misread:
        return _Proof.REFUSED if witness.error else _Proof.NONE
    wanted = keys_of(focus)
    for keys in map(keys_of, misread):
        if keys[: len(wanted)] == wanted[: len(keys)]:  # one lies inside the other
            return _Proof.MISREAD
    return _Proof.MISREAD_ELSEWHERE


def _single_steps(points: dict[Point, int]) -> Iterator[Choose]:
    for option in range(1, max(points.values(), default=0)):
        yield from (replaying({p: option}) for p, n in points.items() if option < n)


def _with_focus(
    variable: Point, option: int, focus: Sequence[object], small: int
) -> Choose:
    def choose(point: Point, options: int) -> int:
        if point == variable:
            return option % options
        return small % options if keys_of(point[0]) == focus else 0

    return choose


def _at_random(rng: random.Random, rate: float) -> Choose:
    made = itertools.count()

    def choose(point: Point, options: int) -> int:
        is_random = rng.random() < rate and next(made) < _MOST_PICKS
        if not is_random or options == 1:
            return 0
        # Option 1 is a zero, an empty string or one item: what misaligns most quietly.
        return rng.choice((1, rng.randrange(options)))

    return choose
