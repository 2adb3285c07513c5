"""Assemble a schema's header: its types and its codec, shielded from macros."""

import textwrap
from collections.abc import Iterator

from _opwire_common.text import printable

from ..._model.schema import Declared, Schema
from ..compiled.names import package_name, spelled
from ..compiled.plan import Plan, notes
from ..compiled.shapes import Shapes
from ..compiled.support import identifiers, needed_support
from ..rendering import banner, templates
from . import spelling
from .structs import alternatives, may_be_unset, own_structs

GENERATES_IMPORTS = True
_WIDTH = 100
_SUPPORT = [
    *("basics.hpp", "expressions.hpp", "stream.hpp", "reader.hpp", "writer.hpp"),
    *("numbers.hpp", "varints.hpp", "hidden.hpp", "strings.hpp", "lists.hpp"),
    *("wrappers.hpp", "declared.hpp"),
]
_ALWAYS = "cstddef", "cstdint", "optional", "string", "utility", "variant", "vector"
_HEADERS = {
    "array": "array",
    "ldexp": "cmath",
    "memcmp": "cstring",
    "memcpy": "cstring",
    "numeric_limits": "limits",
    "shared_ptr": "memory",
    "set": "set",
    "runtime_error": "stdexcept",
    "string_view": "string_view",
    "void_t": "type_traits",
}


def folder_name(schema: Schema) -> str:
    return ""


def needs(schema: Schema) -> tuple[Schema, ...]:
    return schema.imports


def plan_of(schema: Schema) -> Plan:
    return Plan(Shapes(schema, spelling))


def generate(schema: Schema) -> dict[str, str]:
    plan = plan_of(schema)
    own = {each.name for each in schema.own_types()}
    context = {
        "plan": plan,
        "cpp": spelling,
        "structs": [*own_structs(plan)],
        "imported": [
            (package_name(each, spelling), _type_names(each)) for each in schema.imports
        ],
        "is_own": lambda declared: declared.name in own,
        "alternatives": alternatives,
        "may_be_unset": may_be_unset,
        "comment": lambda declared, margin="": _comment(notes(declared), margin),
        "deprecated": _deprecated,
    }

    def render(template: str, **more: object) -> str:
        found = templates(__package__).get_template(f"{template}.hpp.j2")
        return found.render(context, **more)

    errors = needed_support(__package__, ["errors.hpp"], "")
    support = needed_support(
        __package__, _SUPPORT, render("codec", support="", errors="")
    )
    codec = render("codec", support=support, errors=errors)
    equality = needed_support(
        __package__, ["equality.hpp"], render("types", support="") + codec
    )
    code = f"{render('types', support=equality).strip()}\n\n{codec.strip()}"
    used = identifiers(code)
    text = render(
        "header",
        about=_comment([*filter(None, schema.doc.split("\n\n"))], ""),
        standard=sorted({*_ALWAYS, *(h for n, h in _HEADERS.items() if n in used)}),
        names=sorted({*_names(plan)} - {"defined"}),
        code=code,
    )
    return {f"{schema.package}.hpp": banner(schema, "//") + text}


def _type_names(home: Schema) -> list[str]:
    """The names that one schema declares in its namespace."""
    declared = [*home.own_types(), *home.own_aliases(), *home.records()]
    return sorted({spelled(each, spelling) for each in declared})


def _names(plan: Plan) -> Iterator[str]:
    """Every name in the code that comes from a schema."""
    for each in (*plan.schema.imports, plan.schema):
        yield package_name(each, spelling)
        yield from _type_names(each)
    for enum in plan.enums.values():
        yield from (arm.name for arm in enum.arms)
    for structs in plan.shapes.structs.values():
        yield from (each.name for struct in structs for each in struct.attributes)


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
