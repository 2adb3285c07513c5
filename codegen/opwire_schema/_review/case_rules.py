"""Changes to the numbering of a union's variants or an enum's values."""

from collections.abc import Iterator

from .._model.matching import case_successors, read_as
from .._model.schema import Case, Choice, Union, Variant, cases_of, is_absent
from .changes import ARRIVE, Change, Route, Severity, Site


def choice_changes(old: Choice, new: Choice, route: Route) -> Iterator[Change]:
    site = Site(new.name, new.at, (*route, ARRIVE))
    noun = "tag" if isinstance(new, Union) else "value"
    if old.width != new.width:
        # With only the sign changed, it is each case's bits that count.
        is_safe = old.width.encoding == new.width.encoding and all(
            read_as(number, old.width, new.width) is not None
            for number in cases_of(old)
        )
        severity = Severity.safe if is_safe else None
        what = f"changed its {noun} from {old.width} to {new.width}"
        yield site.change(f"{noun}-type-changed", what, severity)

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
    yield from _numbering_changes(old, new, found, noun, route)


def _numbering_changes(
    old: Choice, new: Choice, found: dict[str, Case], noun: str, route: Route
) -> Iterator[Change]:
    def stored(choice: Choice, number: int) -> object:
        is_same_encoding = old.width.encoding == new.width.encoding
        return choice.width.pack(number) if is_same_encoding else number

    holders = {stored(new, number): case for number, case in cases_of(new).items()}
    old_holders = {stored(old, number): case for number, case in cases_of(old).items()}
    numbers = {case.name: number for number, case in cases_of(new).items()}
    explained = {case.name for case in found.values()}

    for number, before in cases_of(old).items():
        after, holder = found.get(before.name), holders.get(stored(old, number))
        shown = after or holder
        path = f"{new.name}.{(shown or before).name}"
        site = Site(path, (shown or new).at, (*route, before.name))
        if after and after is holder:
            yield from _kept_case_changes(old, before, new, after, noun, site)
        elif after:
            displaced = old_holders.get(stored(new, numbers[after.name]))
            is_swap = holder and displaced and found.get(displaced.name) is holder
            fate = f"read as {holder.name}" if holder else "be refused"
            yield site.change(
                f"{noun}-swapped" if is_swap else f"{noun}-changed",
                f"moved from {noun} {number} to {numbers[after.name]}; "
                f"a stored {before.name} would {fate}",
                None if holder else Severity.wire,
            )
        elif holder:
            explained.add(holder.name)
            what = (
                f"takes {noun} {number}, which was {before.name}'s; "
                f"a stored {before.name} would read as {holder.name}"
            )
            yield site.change(f"{noun}-reused", what)
        else:
            what = f"({noun} {number}) was removed; files that hold it would be refused"
            severity = Severity.safe if before.is_retired else None
            yield site.change(f"{noun}-removed", what, severity)

    for number, case in cases_of(new).items():
        if case.name not in explained:
            note = ", which was reserved" if number in old.reserved else ""
            what = f"was added with {noun} {number}{note}; old readers will refuse it"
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
    if (
        isinstance(before, Variant)
        and isinstance(after, Variant)
        and before.operands is not None
        and (before.operands, before.results) != (after.operands, after.results)
    ):
        yield site.change("operands-changed", "has other operands or results")
