"""Work out the table that converts values to and from the JSON form."""

from typing import NamedTuple

from ..._model.numbers import Mapped
from ..._model.schema import (
    Declaration,
    Enum,
    Field,
    Record,
    Schema,
    Union,
    classes_of,
    records_of,
)
from ..._model.types import Array, Integer, List, Map, Named, Optional, Sized, Type
from .classes import in_class_order, support_name
from .literals import string
from .names import Names

_WIDTHS = 8, 16, 32, 64, 128


class Entry(NamedTuple):
    name: str
    kind: str
    arguments: list[str]


def describe_json_form(schema: Schema, names: Names) -> dict[str, object]:
    return {
        "root_form": _form(schema.root),
        "entries": [
            _entry(each, names)
            for owner in in_class_order(schema)
            for each in (
                *(classes_of(owner) if isinstance(owner, Union) else ()),
                owner,
            )
        ],
        "declared": [names.classes[each.name] for each in schema.own_types()],
    }


def _form(type_: Type) -> str:
    match type_:
        case Named(name):
            return f"form.Named({string(name)})"
        case Optional(item):
            return f"form.Optional({_form(item)})"
        case List(item):
            return f"form.Items({_form(item)})"
        case Array(item, length):
            return f"form.Items({_form(item)}, length={length})"
        case Map(key, item):
            return f"form.Map({_form(key)}, {_form(item)})"
        case Sized(item):
            return _form(item)
        case Integer(bits, _, encoding) if (
            isinstance(encoding, Mapped) or bits not in _WIDTHS
        ):
            return f'form.integer("{type_}", {type_.bounds})'
    return f"form.{support_name(type_)}"


def _entry(declaration: Declaration, names: Names) -> Entry:
    python = names.classes[declaration.name]
    head = [string(declaration.name), f"t.{python}"]
    if isinstance(declaration, Enum):
        renamed = ", ".join(
            f"{string(spelled)}: {string(name)}"
            for name, spelled in names.members(declaration).items()
            if spelled != name
        )
        kind = (
            "Flags"
            if declaration.is_flags
            else "Open" if declaration.is_open else "Enum"
        )
        if declaration.is_open:
            head.append(_form(declaration.width))
        return Entry(python, kind, head + [f"renamed={{{renamed}}}"] * bool(renamed))
    if isinstance(declaration, Record):
        attributes = names.fields(declaration)
        fields = [_field(f, attributes[f.name]) for f in declaration.fields]
        return Entry(python, "Record", head + fields)
    variants = [f"form_of_{names.classes[v.name]}" for v in records_of(declaration)]
    return Entry(python, "Union", head + variants)


def _field(field: Field, attribute: str) -> str:
    arguments = [string(field.name), _form(field.type)]
    if field.may_be_left_out:
        arguments.append("has_default=True")
    if attribute != field.name:
        arguments.append(f"attribute={string(attribute)}")
    return f"form.Field({', '.join(arguments)})"
