"""Facts about types that follow from the whole schema: nesting and size."""

from collections.abc import Callable
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from ._model import (
    Array,
    Enum,
    List,
    Named,
    Optional,
    Primitive,
    Record,
    Schema,
    Type,
    Union,
    innermost,
    mandatory,
    records_of,
)

# Generated code reads a type by plain calls up to this many levels, then stepwise.
_SHALLOW = 64


class Layout:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._depths: dict[str, int] = {}  # a type that leads into a cycle has none
        self._sizes: dict[str, int | None] = {}
        for name in _inner_types_first(schema, held=innermost):
            declaration = schema.types[name]
            fields = [f for record in records_of(declaration) for f in record.fields]
            self._depths[name] = 1 + max(
                (self._depth(f.type) for f in fields), default=0
            )
        for name in _inner_types_first(schema, held=mandatory):
            self._sizes[name] = self._declared_size(schema.types[name])

    def is_deep(self, type_: Type) -> bool:
        """Whether values can nest too far for Python's stack."""
        core = innermost(type_)
        if isinstance(core, Primitive):
            return False
        return core.name not in self._depths or self._depths[core.name] > _SHALLOW

    def size(self, type_: Type) -> int | None:
        """Bytes on the packed wire, where every value takes the same number."""
        match type_:
            case Primitive():
                return type_.size
            case Array(item, length):
                each = self.size(item) if length else 0
                return None if each is None else each * length
            case Optional(item) if self.schema.absent_enum(item):
                return self.size(item)
            case Named(name):
                return self._sizes.get(name)
        return None

    def _depth(self, type_: Type) -> int:
        if isinstance(type_, List | Array | Optional):
            return 1 + self._depth(type_.item)
        return self._depths[type_.name] if isinstance(type_, Named) else 0

    def _declared_size(self, declaration: Record | Union | Enum) -> int | None:
        if isinstance(declaration, Enum):
            return declaration.width.size
        if isinstance(declaration, Record):
            return _total([self.size(field.type) for field in declaration.fields])
        if declaration.slots:
            slots = [slot.type.size for slot in declaration.slots]
            return _total([declaration.width.size, *slots])
        return None


def _total(sizes: list[int | None]) -> int | None:
    return None if None in sizes else sum(size or 0 for size in sizes)


def _inner_types_first(schema: Schema, held: Callable[[Type], Type]) -> list[str]:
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
