"""Convert many values at once, so that the loops over them run in C."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import islice, repeat
from typing import Any, TypeVar

_K = TypeVar("_K", bound=Hashable)
_T = TypeVar("_T")


def grouped(values: list[Any], keys: Sequence[_K]) -> Mapping[_K, list[Any]]:
    """The values by their keys, each group in order."""
    if len(set(keys)) == 1:
        return {keys[0]: values}
    groups = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    return groups


def ungrouped(groups: Mapping[_K, Iterable[_T]], keys: Sequence[_K]) -> list[_T]:
    """The reverse of `grouped`."""
    if len(groups) == 1:
        return list(groups[keys[0]])
    rest = {key: iter(group) for key, group in groups.items()}
    return list(map(next, map(rest.__getitem__, keys)))


def regrouped(items: Iterable[_T], like: Iterable[Sized]) -> Iterator[Iterator[_T]]:
    """Cut `items` into runs as long as those of `like`. Use up each before the next."""
    return map(islice, repeat(iter(items)), map(len, like))
