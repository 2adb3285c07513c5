"""Lay out structs as C does: each field at a multiple of its alignment."""

from collections.abc import Mapping

from ..._model.nesting import structs_inner_first
from ..._model.schema import Enum, Record, Schema
from ..._model.types import Array, Bool, Named, Number, Type
from ..layout import Shape

REFERENCE = Shape(4, 4)


def struct_shapes(schema: Schema) -> dict[str, Shape]:
    """Inner ones first. A struct that holds itself has none."""
    shapes: dict[str, Shape] = {}
    for struct in structs_inner_first(schema):
        shapes[struct.name] = lay_out(schema, shapes, struct)[0]
    return shapes


def lay_out(
    schema: Schema, shapes: Mapping[str, Shape], struct: Record
) -> tuple[Shape, list[range]]:
    """A struct's size and alignment, and the bytes of each field."""
    places, end, widest = [], 0, struct.align
    for field in struct.fields:
        size, align = shape_of(schema, shapes, field.type)
        start = end + -end % align
        places.append(range(start, end := start + size))
        widest = max(widest, align)
    return Shape(end + -end % widest, widest), places


def shape_of(schema: Schema, shapes: Mapping[str, Shape], type_: Type) -> Shape:
    """What a value takes up in the table, struct or vector that has it."""
    held = schema.types.get(type_.name) if isinstance(type_, Named) else type_
    if isinstance(held, Array):
        size, align = shape_of(schema, shapes, held.item)
        return Shape(size * held.length, align)
    if isinstance(held, Enum | Number):
        size = (held.width if isinstance(held, Enum) else held).encoding.size or 1
        return Shape(size, size)
    return Shape(1, 1) if isinstance(held, Bool) else shapes.get(str(type_), REFERENCE)
