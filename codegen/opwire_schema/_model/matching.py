"""Match the names and numbers of an old schema to those of a new one."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TypeVar

from .schema import Case, Choice, Declared, Member, cases_of, is_absent
from .types import Integer

_D = TypeVar("_D", bound=Declared)


def successors(old: Iterable[Declared], new: Iterable[_D]) -> dict[str, _D]:
    """What each old name has become: by a rename, or else by staying the same."""
    before = {each.name: each for each in old}
    after = {each.name: each for each in new}
    found: dict[str, _D] = {}
    unclaimed = []
    for each in after.values():
        name = _renamed_from(each, before, after)
        if name and name not in found:
            found[name] = each
        else:
            unclaimed.append(each)
    return {each.name: each for each in unclaimed if each.name in before} | found


def earlier_names(declared: Declared) -> tuple[str, ...]:
    """Oldest first."""
    return tuple(dict.fromkeys(declared.remembered + declared.was))


def _renamed_from(
    new: Declared, before: Mapping[str, Declared], after: Mapping[str, Declared]
) -> str | None:
    if not new.was and not new.remembered:
        return None
    if same := before.get(new.name):
        names = [name for name in new.was if name in before]
    else:
        names = [name for name in earlier_names(new) if name in before]
    # Renames that the old schema already knows of are over, and the names free again.
    holders = [same] if same else [before[name] for name in names]
    over = {name for each in holders for name in earlier_names(each)}
    names = [name for name in names if name not in over] or ([] if same else names)
    return min(reversed(names), key=lambda name: name in after, default=None)


def read_as(number: int, old: Integer, new: Integer) -> int | None:
    """The number that `new` stores in the bytes that `old` stores `number` in."""
    if old == new:
        return number
    raw = old.pack(number)
    with suppress(ValueError, OverflowError):
        if (found := new.unpack(raw)) in new.bounds and new.pack(found) == raw:
            return found
    return None


def case_successors(old: Choice, new: Choice) -> dict[str, Case]:
    """The new case for each old one. A "none" case needs no `was` to be renamed."""
    olds, news = cases_of(old).values(), cases_of(new).values()
    found = successors(olds, news)
    nones = {
        before.name: after
        for before in olds
        if is_absent(old, before) and before.name not in found
        for after in news
        if is_absent(new, after) and after not in found.values()
    }
    holders = cases_of(new)
    demoted = {  # names that are now an enum value's second
        before.name: after
        for number, before in cases_of(old).items()
        if isinstance(after := holders.get(number), Member)
        if before.name in after.also
    }
    return demoted | found | nones
