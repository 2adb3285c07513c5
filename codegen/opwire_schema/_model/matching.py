"""Say which name of a new schema continues which name of an old one."""

from collections.abc import Iterable
from typing import TypeVar

from .schema import Case, Choice, Declared, cases_of, is_absent

_D = TypeVar("_D", bound=Declared)


def successors(old: Iterable[Declared], new: Iterable[_D]) -> dict[str, _D]:
    """What each old name has become: by `was`, or else by staying the same."""
    before = {each.name: each for each in old}
    found: dict[str, _D] = {}
    unclaimed = []
    for each in new:
        # A `was` that the old schema has too tells of an earlier rename.
        is_stale = each.name in before and before[each.name].was == each.was
        if each.was in before and each.was not in found and not is_stale:
            found[each.was] = each
        else:
            unclaimed.append(each)
    return {each.name: each for each in unclaimed if each.name in before} | found


def case_successors(old: Choice, new: Choice) -> dict[str, Case]:
    """As `successors`. "None" is "none" under any name, so needs no `was`."""
    olds, news = cases_of(old).values(), cases_of(new).values()
    found = successors(olds, news)
    nones = {
        before.name: after
        for before in olds
        if is_absent(old, before) and before.name not in found
        for after in news
        if is_absent(new, after) and after not in found.values()
    }
    return found | nones
