"""Work out how each C++ struct initializes and compares its members."""

from collections.abc import Iterator
from typing import NamedTuple

from ..._model.types import Float
from ..compiled.plan import Arm, Choice, Plan
from ..compiled.shapes import Attribute, Struct
from ..compiled.support import identifiers
from . import spelling


class Member(NamedTuple):
    attribute: Attribute
    initializer: str
    late: str  # the function that gives a default whose types are defined further down
    equal: str
    is_inserted: bool


class Defined(NamedTuple):
    struct: Struct
    members: list[Member]


def may_be_unset(union: Choice) -> bool:
    """Whether a union's variant starts with `std::monostate`.

    A variant is constructed as its first alternative. If a new one with a lower tag
    could take that place, unchanged code would come to write something else.
    """
    return all(arm.number != "0" for arm in union.arms)


def alternatives(union: Choice) -> list[Arm]:
    """The variants in the order of the `std::variant`: tag 0, and then by tag."""
    return sorted(union.arms, key=lambda arm: arm.number != "0")


def own_structs(plan: Plan) -> Iterator[Defined]:
    """The schema's own structs, each after those that it holds inline."""
    shapes, own = plan.shapes, {each.name for each in plan.schema.own_types()}
    order = [name for name in shapes.order if name in own and shapes.structs[name]]
    incomplete = {shapes.name(name) for name in order}
    for name in order:
        for struct in (each for each in shapes.structs[name] if not each.shared):
            members = [_member(plan, struct, a, incomplete) for a in struct.attributes]
            yield Defined(struct, members)
        incomplete.discard(shapes.name(name))


def _member(
    plan: Plan, struct: Struct, attribute: Attribute, incomplete: set[str]
) -> Member:
    shape, default, late = attribute.shape, attribute.field.default, ""
    initializer = "{}" * (bool(shape.number) or shape.kind in ("bool", "array"))
    if default and default.value in ([], None) and shape.kind != "named":
        # With braces, Clang in C++20 needs a vector's items to be defined already.
        is_early = any(part.name in incomplete for part in shape.parts())
        initializer = "{}" * (not is_early)
    elif default:
        value = plan.value(shape, default.value)
        if identifiers(value) & incomplete:
            late = f"default_{struct.name}_{attribute.name}"
        initializer = f" = detail::{late}()" if late else f" = {value}"
    is_inserted = spelling.is_inserted(struct, attribute)
    return Member(attribute, initializer, late, _equal(attribute), is_inserted)


def _equal(attribute: Attribute) -> str:
    """The test of one attribute. `same` compares floats by bits, boxes by content."""
    left, right = f"a.{attribute.name}", f"b.{attribute.name}"
    parts = attribute.shape.parts()
    if isinstance(attribute.shape.number, Float):
        return f"detail::same_float({left}, {right})"
    if any(isinstance(each.number, Float) or each.kind == "box" for each in parts):
        return f"detail::same({left}, {right})"
    return f"{left} == {right}"
