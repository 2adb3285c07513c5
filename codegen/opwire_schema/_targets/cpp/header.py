"""Assemble a schema's header: its types, the support code, and then its codec."""

import textwrap
from importlib import resources

from _opwire_common.text import printable

from ..._model.schema import Declared, Enum, Schema
from ..._model.types import Float
from ..compiled.names import spell
from ..compiled.plan import Body, Choice, Plan, Step, condition, notes
from ..compiled.shapes import Shape, number_codec
from ..rendering import banner, templates
from . import spelling

_WIDTH = 100
_SUPPORT = "errors", "reader", "writer", "numbers", "containers", "equality"


def folder_name(schema: Schema) -> str:
    return ""


def needs(schema: Schema) -> tuple[Schema, ...]:
    return ()  # a header has its own copy of the types that it imports


def generate(schema: Schema) -> dict[str, str]:
    plan = Plan(schema, spelling, "cpp")
    folder = resources.files(__package__) / "support"
    choices = [each for each in plan.types.values() if isinstance(each, Choice)]
    text = (
        templates(__package__)
        .get_template("header.hpp.j2")
        .render(
            plan=plan,
            schema=schema,
            namespace=spell([schema.package], str, spelling.RESERVED_NAMESPACES)[
                schema.package
            ],
            about=_comment(schema.doc.split("\n\n"), ""),
            enums=[choice for choice in choices if choice.members],
            unions=[choice for choice in choices if choice.variants],
            bodies=[body for each in plan.inner_first for body in _bodies(each)],
            support={
                name: (folder / f"{name}.hpp").read_text("utf-8") for name in _SUPPORT
            },
            bodies_of=_bodies,
            comment=lambda declared, margin="": _comment(notes(declared), margin),
            condition=condition,
            cpp=spelling,
            deprecated=_deprecated,
            equal=_equal,
            initializer=lambda step: _initializer(step, plan),
            number_codec=number_codec,
        )
    )
    return {f"{schema.package}.hpp": banner(schema, "//") + text}


def _bodies(declared: Body | Choice) -> list[Body]:
    if isinstance(declared, Body):
        return [declared]
    return [*declared.variants, *filter(None, [declared.unknown])]


def _comment(paragraphs: list[str], margin: str) -> str:
    """A last backslash, also as a trigraph, would join the next line to the comment."""
    width = _WIDTH - len(margin) - len("/// ") - len(" //")
    filled = (textwrap.fill(printable(" ".join(p.split())), width) for p in paragraphs)
    return "".join(
        f"{margin}/// {line}{' //' * line.endswith((chr(92), '??/'))}".rstrip() + "\n"
        for line in "\n\n".join(filled).splitlines()
    )


def _deprecated(declared: Declared) -> str:
    if declared.deprecated is None:
        return ""
    return f"[[deprecated({spelling.string(declared.deprecated.encode())})]] "


def _equal(step: Step) -> str:
    """`same` compares floats by their bits, and boxes by what they hold."""
    assert step.shape
    left, right = f"a.{step.attribute}", f"b.{step.attribute}"
    is_plain = not isinstance(step.shape.core.number, Float) and not _has_box(
        step.shape
    )
    return f"{left} == {right}" if is_plain else f"detail::same({left}, {right})"


def _has_box(shape: Shape) -> bool:
    return shape.kind == "box" or any(map(_has_box, shape.inner))


def _initializer(step: Step, plan: Plan) -> str:
    """The schema's default, unless that needs a record, which may be defined later."""
    shape, default = step.shape, step.field.default
    assert shape
    declared = plan.schema.types.get(shape.core.name)
    if default and (not declared or isinstance(declared, Enum)):
        return f" = {plan.value(shape, default.value, scope='')}"
    return "{}" * (
        shape.kind in ("number", "bool", "array")
        or (shape.kind == "named" and isinstance(declared, Enum))
    )
