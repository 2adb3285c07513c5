"""Spell a FlatBuffers layout as the tables that its reader and writer follow."""

from ..._model.schema import Enum, Record, Schema, Union, Variant, number_of
from ..._model.types import String, innermost
from ..._wires import layout_of
from ..._wires.layout import Layout, Part
from ..._wires.steps import Maybe, Repeat
from .literals import string
from .names import Names
from .scope import OutsideScope


def describe_flatbuffers(schema: Schema, names: Names) -> dict[str, object]:
    layout, scope = layout_of(schema), OutsideScope(schema, names)
    declared = schema.own_types()
    return {
        "tables": {
            record.name: _record(record, layout, scope) for record in schema.records()
        },
        "records": [each for each in declared if isinstance(each, Record)],
        "enums": [each for each in declared if isinstance(each, Enum)],
        "unions": [each for each in declared if isinstance(each, Union)],
        "python": names.classes,
        "string": string,
        "number_of": number_of,
        "root_name": string(str(schema.root)) if schema.has_root else None,
        "size_prefixed": schema.is_size_prefixed,
        "magic": schema.magic,
    }


def _record(
    record: Record, layout: Layout, scope: OutsideScope
) -> tuple[str, list[str]]:
    """The class of its layout, and the arguments that follow its own class."""
    attributes = scope.names.fields(record)
    fields = [
        _field(p, attributes[p.field.name], scope) for p in layout.parts_of(record)
    ]
    if shape := layout.structs.get(record.name):
        return "Struct", [*fields, f"size={shape.size}", f"align={shape.align}"]
    is_text = isinstance(record, Variant) and isinstance(record.holds, String)
    return "Text" if is_text else "Table", fields


def _field(part: Part, attribute: str, scope: OutsideScope) -> str:
    field, step = part.field, part.step
    place = part.slots[-1] if part.slots else part.offset or 0
    arguments = [str(place), string(field.name), string(str(innermost(field.type)))]
    if isinstance(step, Repeat) and step.is_array:
        arguments.append(f"length={step.count}")
    elif isinstance(step.item if isinstance(step, Maybe) else step, Repeat):
        arguments.append("is_list=True")
    if part.if_absent:
        arguments.append(f"default={scope.value(field.type, part.if_absent.value)}")
    if attribute != field.name:
        arguments.append(f"attribute={string(attribute)}")
    if field.align != 1:
        arguments.append(f"align={field.align}")
    if field.is_key:
        arguments.append("is_key=True")
    return f"flat.Field({', '.join(arguments)})"
