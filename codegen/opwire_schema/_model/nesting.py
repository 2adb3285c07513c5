"""How the declared types hold one another."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from .schema import Record, Schema, records_of
from .types import Bool, Container, Map, Named, Type, innermost

_SHALLOW = 64  # levels below the root, or above the leaves


def deep_types(schema: Schema) -> set[str]:
    """The types whose nesting a codec must count: recursive, or in a long chain."""
    levels = *_depths(schema).items(), *_heights(schema).items()
    return schema.types.keys() - {name for name, n in levels if n <= _SHALLOW}


def _depths(schema: Schema) -> dict[str, int]:
    """The most levels that a value of each type can have. A recursive type has none."""
    found: dict[str, int] = {}
    for name in inner_types_first(schema, held=innermost):
        levels = (n + found.get(held, 0) for held, n in _held_by(schema, name))
        found[name] = 1 + max(levels, default=0)
    return found


def _heights(schema: Schema) -> dict[str, int]:
    """The most levels that can lie around each type. One in a recursion has none."""
    holders: dict[str, list[tuple[str, int]]] = {name: [] for name in schema.types}
    for name in schema.types:
        for held, levels in _held_by(schema, name):
            holders.get(held, []).append((name, 1 + levels))
    found: dict[str, int] = {}
    for name in _in_order({n: [h for h, _ in each] for n, each in holders.items()}):
        found[name] = max((found[h] + levels for h, levels in holders[name]), default=0)
    return found


def inner_types_first(schema: Schema, held: Callable[[Type], Type]) -> list[str]:
    """The types that lead into no cycle, each after those that it holds."""
    needs = {}
    for name, declaration in schema.types.items():
        cores = (held(f.type) for r in records_of(declaration) for f in r.fields)
        needs[name] = [core.name for core in cores if isinstance(core, Named)]
    return _in_order(needs)


def _held_by(schema: Schema, name: str) -> Iterator[tuple[str, int]]:
    """For each field: its declared type if it has one, and the levels around that."""
    for record in records_of(schema.types[name]):
        for type_ in (field.type for field in record.fields):
            levels = 0
            while isinstance(type_, Container):
                levels, type_ = levels + 1 + isinstance(type_, Map), type_.item
            yield type_.name if isinstance(type_, Named) else "", levels


def _in_order(needs: Mapping[str, Iterable[str]]) -> list[str]:
    """The names, each after those that it needs, without any that a cycle blocks."""
    order = TopologicalSorter(needs)
    with suppress(CycleError):
        order.prepare()
    names: list[str] = []
    while ready := order.get_ready():
        # A field may name a type that failed to load, and so is not in `needs`.
        names += (name for name in ready if name in needs)
        order.done(*ready)
    return names


def structs_inner_first(schema: Schema) -> list[Record]:
    """The structs, each after those that it holds, but for any that holds itself."""

    def held(type_: Type) -> Type:
        return innermost(type_) if schema.struct_of(innermost(type_)) else Bool()

    found = (schema.struct_of(Named(name)) for name in inner_types_first(schema, held))
    return [*filter(None, found)]
