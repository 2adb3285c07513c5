"""Walk and rewrite the values of any generated package, at any depth."""

import keyword
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar, overload

T = TypeVar("T")

Key: TypeAlias = str | int
Trail: TypeAlias = "tuple[Trail, Key] | None"  # a path, innermost step outermost

_LONGEST_PATH = 24  # steps


def is_node(value: object) -> bool:
    """Whether this is a record or a variant."""
    return hasattr(type(value), "__match_args__")


def children(value: Any) -> list[tuple[Key, Any]]:
    """The fields of a node, the items of a list, or the values of a map."""
    if type(value) in (tuple, list):
        return list(enumerate(value))
    if isinstance(value, dict):
        return list(value.items())
    if getattr(value, "__thawed__", False):  # its references would pass for children
        raise TypeError(
            f"this {type(value).__name__} is thawed; freeze it first, or use its "
            "package's own `walk` and change it in place"
        )
    names = getattr(type(value), "__match_args__", ())
    return [(name, getattr(value, name)) for name in names]


@overload
def walk(value: object) -> Iterator[Any]: ...
@overload
def walk(value: object, kind: type[T]) -> Iterator[T]: ...
@overload
def walk(value: object, kind: Any) -> Iterator[Any]: ...
def walk(value: object, kind: Any = object) -> Iterator[Any]:
    """Each record and variant in `value`, parents first and fields in order.

    `kind` picks a class, a tuple of classes or a union.
    """
    return (node for node, _ in trails(value) if isinstance(node, kind))


def trails(value: object, start: Trail = None) -> Iterator[tuple[Any, Trail]]:
    """Each node that `walk` gives, with the path to it."""
    pending = [(value, start)]
    while pending:
        part, trail = pending.pop()
        if is_node(part):
            yield part, trail
        pending += [(child, (trail, key)) for key, child in reversed(children(part))]


def rewrite(value: T, change: Callable[[Any], Any]) -> T:
    """Copy a tree, replacing each node by `change(node)` unless that is None.

    Children come first, so `change` sees them changed, and never sees its own result.
    A part with no change in it is not copied. A program's edited graph is checked as
    by `with_graph`.
    """
    done: list[Any] = []
    pending: list[tuple[Any, list[tuple[Key, Any]] | None]] = [(value, None)]
    while pending:
        part, parts = pending.pop()
        if parts is None:
            parts = children(part)
            pending.append((part, parts))
            pending += [(child, None) for _, child in reversed(parts)]
            continue
        first = len(done) - len(parts)
        pairs = list(zip(parts, done[first:], strict=True))
        if any(old is not new for (_, old), new in pairs):
            part = _rebuilt(part, {key: new for (key, _), new in pairs})
        changed = change(part) if is_node(part) else None
        done[first:] = [part if changed is None else changed]
    result: T = done[0]
    return result


def _rebuilt(part: Any, new: dict[Any, Any]) -> Any:
    if hasattr(part, "__replace__"):
        return part.__replace__(**new)
    if is_node(part):
        return type(part)(**new)
    return type(part)(new if isinstance(part, dict) else new.values())


def path_text(trail: Trail) -> str:
    """A path as text, such as `funcs[0].name`. A long one loses its middle."""
    steps = []
    while trail:
        trail, key = trail
        if isinstance(key, str) and keyword.iskeyword(key.removesuffix("_")):
            key = key.removesuffix("_")
        steps.append(f"[{key}]" if isinstance(key, int) else f".{key}")
    if len(steps) > _LONGEST_PATH:
        steps[_LONGEST_PATH // 2 : -_LONGEST_PATH // 2] = [" ... "]
    return "".join(reversed(steps)).removeprefix(".")
