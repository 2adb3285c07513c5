"""Work out the table that converts values to and from the JSON form."""

from typing import assert_never

from .._model import (
    Array,
    Declaration,
    Enum,
    Field,
    List,
    Named,
    Optional,
    Primitive,
    Record,
    Schema,
    Type,
)
from .classes import support_name
from .literals import string
from .names import Names


def describe_json_form(schema: Schema, names: Names) -> dict[str, object]:
    return {
        "root_form": _form(schema.root),
        "entries": [_entry(each, names) for each in schema.own_types()],
    }


def _form(type_: Type) -> str:
    match type_:
        case Primitive():
            return f"form.{support_name(type_)}"
        case Named(name):
            return f"form.Named({string(name)})"
        case Optional(item):
            return f"form.Optional({_form(item)})"
        case List(item):
            return f"form.Items({_form(item)})"
        case Array(item, length):
            return f"form.Items({_form(item)}, length={length})"
        case _:
            assert_never(type_)


def _entry(declaration: Declaration, names: Names) -> str:
    head = f"{string(declaration.name)}, t.{names.classes[declaration.name]}"
    if isinstance(declaration, Enum):
        renamed = ", ".join(
            f"{string(python)}: {string(name)}"
            for name, python in names.members(declaration).items()
            if python != name
        )
        return f"form.Enum({head}{renamed and f', renamed={{{renamed}}}'})"
    if isinstance(declaration, Record):
        spelled = names.fields(declaration)
        kind, parts = "Record", [_field(f, spelled[f.name]) for f in declaration.fields]
    else:
        kind, parts = "Union", [_entry(v, names) for v in declaration.variants]
    # The last comma has black keep a part to a line, so that one more is one more line.
    return f"form.{kind}({', '.join([head, *parts])}{',' * bool(parts)})"


def _field(field: Field, attribute: str) -> str:
    arguments = [string(field.name), _form(field.type)]
    if field.may_be_left_out:
        arguments.append("has_default=True")
    if attribute != field.name:
        arguments.append(f"attribute={string(attribute)}")
    return f"form.Field({', '.join(arguments)})"
