"""Spell values, such as defaults, that are given in the JSON form."""

from typing import Any, assert_never

from ..._model.flags import number_in
from ..._model.schema import PRESENT, Enum, Record
from ..._model.types import Float
from ..python.support.values import shortest
from .names import spelled
from .shapes import Shape, Shapes


def literal(shapes: Shapes, shape: Shape, data: Any, scope: str = "t::") -> str:
    """An expression for `data`. `scope` goes before each declared type."""
    language = shapes.language

    def inner(data: Any, index: int = -1) -> str:
        return literal(shapes, shape.inner[index], data, scope)

    match shape.kind:
        case "named":
            return _declared(shapes, shape, data, scope)
        case "number" | "bool" | "string" | "bytes":
            return language.scalar(shape, data)
        case "optional":
            is_double = shape.inner[0].kind == "optional" and isinstance(data, dict)
            held = data[PRESENT] if is_double and [*data] == [PRESENT] else data
            items = [] if data is None else [inner(held)]
        case "map":
            pairs = data.items() if isinstance(data, dict) else data
            items = [language.pair(inner(key, 0), inner(item)) for key, item in pairs]
        case "list" | "array":
            items = [*map(inner, data)]
        case "tuple":
            items = [literal(shapes, shape.inner[0].inner[0], n, scope) for n in data]
        case "box" | "foreign":
            items = [inner(data)]
        case _:
            assert_never(shape.kind)
    return language.holding(shape, items, scope)


def float_of(value: Any, number: Float) -> float:
    """The float with the fewest digits that holds exactly what `value` is stored as."""
    stored = number.unpack(number.pack(float(value)))
    return stored if number.bits == 64 else shortest(stored)


def _declared(shapes: Shapes, shape: Shape, data: Any, scope: str) -> str:
    language, declared = shapes.language, shapes.schema.types[shape.declared]
    if isinstance(declared, Enum):
        for member in declared.members:
            if data in (member.name, [member.name]):
                return f"{scope}{shape.name}::{spelled(member, language)}"
        number = number_in(declared, data if isinstance(data, list) else [data])
        return language.unlisted(scope + shape.name, number)
    variant = ""
    if not isinstance(declared, Record):
        [(variant, data)] = data.items() if isinstance(data, dict) else [(data, {})]
    struct = shapes.struct(shape.declared, variant)
    fields = {
        each.name: literal(shapes, each.shape, data[each.field.name], scope)
        for each in struct.attributes
    }
    return language.instance(struct, fields, scope)
