"""Spell a FlatBuffers layout as the tables that its reader and writer follow."""

from ..._model.schema import Enum, Record, Schema, Union, number_of
from ..._wires import layout_of
from ..._wires.layout import Items, Maybe, Part, core_of
from .literals import string
from .names import Names
from .scope import OutsideScope


def describe_flatbuffers(schema: Schema, names: Names) -> dict[str, object]:
    layout, scope = layout_of(schema), OutsideScope(schema, names)
    declared = schema.own_types()
    return {
        "tables": {
            record.name: [
                _field(part, names.fields(record)[part.field.name], scope)
                for part in layout.parts_of(record)
            ]
            for record in schema.records()
        },
        "records": [each for each in declared if isinstance(each, Record)],
        "enums": [each for each in declared if isinstance(each, Enum)],
        "unions": [each for each in declared if isinstance(each, Union)],
        "python": names.classes,
        "string": string,
        "number_of": number_of,
        "root_name": string(str(schema.root)),
        "magic": schema.magic,
    }


def _field(part: Part, attribute: str, scope: OutsideScope) -> str:
    field, stored = part.field, part.stored
    arguments = [str(part.slots[-1]), string(field.name), string(str(core_of(stored)))]
    if isinstance(stored.item if isinstance(stored, Maybe) else stored, Items):
        arguments.append("is_list=True")
    if part.if_absent:
        arguments.append(f"default={scope.value(field.type, part.if_absent.value)}")
    if attribute != field.name:
        arguments.append(f"attribute={string(attribute)}")
    return f"flat.Field({', '.join(arguments)})"
