"""Changes to the numbering of a union's variants or an enum's values."""

from collections.abc import Iterator
from dataclasses import replace

from ..._model.matching import case_successors, read_as
from ..._model.numbers import mapped
from ..._model.schema import (
    Case,
    Choice,
    Enum,
    Member,
    Record,
    Union,
    Variant,
    cases_of,
    is_absent,
)
from ..changes import ARRIVE, UNLISTED, Change, Route, Severity, Site
from .stored import widens
from .versions import Versions, lifetime_changes


def choice_changes(
    old: Choice, new: Choice, at: Versions, route: Route
) -> Iterator[Change]:
    site = Site(new.name, new.at, (*route, ARRIVE))
    noun = "tag" if isinstance(new, Union) else "value"
    if old.width != new.width:
        yield _width_change(old, new, noun, site)

    if isinstance(old, Union) and isinstance(new, Union):
        yield from _framing_changes(old, new, site)
    elif isinstance(old, Enum) and isinstance(new, Enum):
        yield from _openness_changes(old, new, replace(site, route=(*route, UNLISTED)))

    found = case_successors(old, new)
    if not old.fallback and new.fallback:
        yield site.change("fallback-added", f"now falls back to {new.fallback}")
    elif old.fallback:
        same = found.get(old.fallback)
        if not same or same.name != new.fallback:
            what = (
                f"changed its fallback from {old.fallback} to {new.fallback or 'none'}"
                "; only lenient reading is affected"
            )
            yield site.change("fallback-changed", what)
    yield from _numbering_changes(old, new, found, noun, at, route)


def _openness_changes(old: Enum, new: Enum, site: Site) -> Iterator[Change]:
    if old.is_flags and not new.is_flags:
        what = "is no longer a set of flags; stored files may hold several, or none"
        yield site.change("flags-changed", what)
    elif new.is_flags and not old.is_flags:
        yield site.change("flags-changed", "is now a set of flags", Severity.source)
    elif old.is_open and not new.is_open:
        yield site.change("open-changed", "no longer keeps unlisted numbers")
    elif new.is_open and not old.is_open:
        yield site.change("open-changed", "now keeps unlisted numbers", Severity.safe)


def _width_change(old: Choice, new: Choice, noun: str, site: Site) -> Change:
    """The change of a tag's or enum's type, judged by each stored number's bytes."""
    before, after = old.width, new.width
    is_safe = before.encoding == after.encoding and all(
        read_as(number, before, after) is not None for number in cases_of(old)
    )
    if isinstance(old, Union) and old.unknown:  # so any number may be stored
        is_safe = widens(before, after)
        if all(read_as(number, before, after) == number for number in cases_of(old)):
            site = replace(site, route=(*site.route[:-1], old.unknown.name))
    elif isinstance(old, Enum) and old.is_open and is_safe:  # as for such a union
        is_safe = widens(before, after)
        site = replace(site, route=(*site.route[:-1], UNLISTED))
    what = f"changed its {noun} from {before} to {after}"
    return site.change(f"{noun}-type-changed", what, Severity.safe if is_safe else None)


def _framing_changes(old: Union, new: Union, site: Site) -> Iterator[Change]:
    if old.bits or new.bits:
        is_shifted = new.is_msb_first and old.width.stored.bits != new.width.stored.bits
        if (
            is_shifted
            or old.is_msb_first != new.is_msb_first
            or not widens(old.bits, new.bits)
        ):
            yield site.change("encoding-changed", "has its tag at other bits")
    if old.size != new.size:
        what = f"changed its size from {old.size or 'none'} to {new.size or 'none'}"
        severity = (
            Severity.safe
            if widens(
                *(
                    u.size and mapped(u.size.type, u.size.unit, u.size.plus)
                    for u in (old, new)
                )
            )
            else None
        )
        yield site.change("size-changed", what, severity)
    match old.unknown, new.unknown:
        case None, Record(name=name):
            yield site.change("unknown-added", f"now keeps unlisted tags as {name}")
        case Record(name=name), None:
            site = replace(site, route=(*site.route[:-1], name))
            yield site.change(
                "unknown-removed", f"no longer keeps unlisted tags as {name}"
            )
        case Record(name=before), Record(name=after) if before != after:
            yield site.change(
                "unknown-renamed", f"calls unlisted tags {after}, not {before}"
            )


def _numbering_changes(
    old: Choice,
    new: Choice,
    found: dict[str, Case],
    noun: str,
    at: Versions,
    route: Route,
) -> Iterator[Change]:
    def stored(choice: Choice, number: int) -> object:
        is_same_encoding = old.width.encoding == new.width.encoding
        return choice.width.pack(number) if is_same_encoding else number

    holders = {stored(new, number): case for number, case in cases_of(new).items()}
    old_holders = {stored(old, number): case for number, case in cases_of(old).items()}
    numbers = {case.name: number for number, case in cases_of(new).items()}
    explained = {case.name for case in found.values()}
    keeps, unknown = (c.unknown if isinstance(c, Union) else None for c in (old, new))
    is_open = isinstance(new, Enum) and new.is_open

    for number, before in cases_of(old).items():
        after, holder = found.get(before.name), holders.get(stored(old, number))
        shown = after or holder
        path = f"{new.name}.{(shown or before).name}"
        site = Site(path, (shown or new).at, (*route, before.name))
        if after and after is holder:
            yield from _kept_case_changes(old, before, new, after, noun, site)
            is_lost = before.is_in(at.old) and not after.is_in(at.new)
            yield from lifetime_changes(before, after, at, site, is_lost)
        elif after:
            displaced = old_holders.get(stored(new, numbers[after.name]))
            is_swap = holder and displaced and found.get(displaced.name) is holder
            reader = holder or unknown
            fate = f"read as {reader.name}" if reader else "be refused"
            fate = f"read as the number {number}" if is_open and not reader else fate
            yield site.change(
                f"{noun}-swapped" if is_swap else f"{noun}-changed",
                f"moved from {noun} {number} to {numbers[after.name]}; "
                f"a stored {before.name} would {fate}",
                None if reader or is_open else Severity.wire,
            )
        elif holder:
            explained.add(holder.name)
            what = (
                f"takes {noun} {number}, which was {before.name}'s; "
                f"a stored {before.name} would read as {holder.name}"
            )
            yield site.change(f"{noun}-reused", what)
        elif is_open and not before.is_retired:
            what = f"(value {number}) was removed; it would read as a bare number"
            yield site.change("value-unlisted", what)
        elif unknown and not (before.is_retired and keeps):
            what = f"(tag {number}) was removed; it would read as {unknown.name}"
            yield site.change("tag-unlisted", what)
        else:
            what = f"({noun} {number}) was removed; files that hold it would be refused"
            severity = Severity.safe if before.is_retired else None
            yield site.change(f"{noun}-removed", what, severity)

    fate = "refuse it"
    if keeps:
        fate = f"keep it as {keeps.name}, and files that hold it so must fit its fields"
    fate = "keep its number" if isinstance(old, Enum) and old.is_open else fate
    for number, case in cases_of(new).items():
        if case.name not in explained:
            note = ", which was reserved" if number in old.reserved else ""
            what = f"was added with {noun} {number}{note}; old readers will {fate}"
            site = Site(f"{new.name}.{case.name}", case.at, route)
            yield site.change(f"{noun}-added", what)


def _kept_case_changes(
    old: Choice, before: Case, new: Choice, after: Case, noun: str, site: Site
) -> Iterator[Change]:
    if is_absent(old, before) != is_absent(new, after):
        when = "now" if is_absent(new, after) else "no longer"
        yield site.change("absent-changed", f"{when} stands for 'none'")
    elif before.name != after.name:
        severity = Severity.safe if is_absent(new, after) else None
        yield site.change(
            f"{noun}-renamed", f"was renamed from {before.name}", severity
        )
    if isinstance(before, Member) and isinstance(after, Member):
        for name in (n for n in before.also if n not in (after.name, *after.also)):
            yield site.change("value-renamed", f"is no longer also called {name}")
    if (was := getattr(before, "takes", 1)) != (now := getattr(after, "takes", 1)):
        yield site.change("takes-changed", f"counts as {now} in its list, not as {was}")
    if (
        isinstance(before, Variant)
        and isinstance(after, Variant)
        and before.operands is not None
        and (before.operands, before.results) != (after.operands, after.results)
    ):
        yield site.change("operands-changed", "has other operands or results")
