"""How the declared types hold one another."""

from collections.abc import Callable
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from .schema import Schema, records_of
from .types import Container, Map, Named, Type, innermost


def depths(schema: Schema) -> dict[str, int]:
    """The most levels that a value of each type can have. A recursive type has none."""
    found: dict[str, int] = {}

    def depth(type_: Type) -> int:
        if isinstance(type_, Container):
            return 1 + isinstance(type_, Map) + depth(type_.item)
        return found[type_.name] if isinstance(type_, Named) else 0

    for name in inner_types_first(schema, held=innermost):
        fields = (f for record in records_of(schema.types[name]) for f in record.fields)
        found[name] = 1 + max((depth(field.type) for field in fields), default=0)
    return found


def inner_types_first(schema: Schema, held: Callable[[Type], Type]) -> list[str]:
    """The types that lead into no cycle, each after those that it holds."""
    order: TopologicalSorter[str] = TopologicalSorter()
    for name, declaration in schema.types.items():
        cores = (held(f.type) for r in records_of(declaration) for f in r.fields)
        order.add(name, *(core.name for core in cores if isinstance(core, Named)))
    with suppress(CycleError):  # the sorter still gives all that no cycle blocks
        order.prepare()
    names: list[str] = []
    while ready := order.get_ready():
        names += ready
        order.done(*ready)
    return names
