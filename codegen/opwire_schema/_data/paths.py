"""Places inside a value in the JSON form, and where two values differ."""

from collections.abc import Iterator
from typing import Any, TypeAlias

Key: TypeAlias = str | int

# A path as a chain from its last key, so that one step further costs no copy.
Trail: TypeAlias = tuple["Trail", Key] | None


def keys_of(trail: Trail) -> tuple[Key, ...]:
    keys = []
    while trail:
        trail, key = trail
        keys.append(key)
    return tuple(reversed(keys))


def spell(keys: tuple[Key, ...]) -> str:
    parts = [f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys]
    if len(parts) > 40:
        parts[20:-20] = [" ... "]
    return "".join(parts).removeprefix(".") or "the value"


def differences(one: object, other: object) -> Iterator[tuple[Trail, Any, Any]]:
    """Each outermost place where two values differ, with what both have there."""
    pending: list[tuple[Trail, Any, Any]] = [(None, one, other)]
    while pending:
        trail, a, b = pending.pop()
        keys: list[Any]
        if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
            keys = list(a)
        elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
            keys = list(range(len(a)))
        elif isinstance(a, memoryview) and isinstance(b, memoryview):
            if a != b:
                yield trail, a, b
            continue
        else:
            # `repr` tells 0.0 from -0.0 and 1 from True.
            if (
                isinstance(a, dict | list)
                or type(a) is not type(b)
                or repr(a) != repr(b)
            ):
                yield trail, a, b
            continue
        pending += [((trail, key), a[key], b[key]) for key in reversed(keys)]
