"""A FlatBuffers layout as the plain data that the engine reads."""

from typing import Any

from . import accept
from .cursor import MAX_DEPTH
from .flat_layout import Field, Format, Table, Type
from .flat_reader import BUDGET, BUDGET_PER_BYTE, TABLE_COST


def table_of(format: Format) -> dict[str, Any]:
    entries = {name: _entry(type_) for name, type_ in format.types.items()}
    return {
        "format": 1,  # raise it with any change to what the reader or the writer does
        "wire": "flatbuffers",
        "magic": format.identifier,
        "checks_magic": format.checks_identifier,
        "root": format.root.name,
        "max_depth": MAX_DEPTH,
        "allowance": (BUDGET, BUDGET_PER_BYTE, TABLE_COST),
        "types": {name: entry for name, entry in entries.items() if entry},
    }


def _entry(type_: Type) -> dict[str, Any] | None:
    if type_.kind == "table":
        return {"record": type_.cls, "fields": _fields(type_)}
    if type_.kind == "enum":
        width, values = type_.number.name, type_.members
        return {"enum": width, "fallback": type_.fallback, "values": values}
    if type_.kind == "union":
        variants = {tag: (v.cls, _fields(v)) for tag, v in type_.variants.items()}
        return {"union": "u8", "fallback": type_.fallback, "variants": variants}
    return None


def _fields(table: Table) -> dict[str, Any]:
    return {field.attribute: _field(field) for field in table.fields}


def _field(field: Field) -> tuple[Any, ...]:
    absent = field.default
    if field.type == "f32":  # as the constructor would round it
        absent = (
            accept.items(absent, accept.f32) if field.is_list else accept.f32(absent)
        )
    held = ("list", field.type) if field.is_list else field.type
    return "slot", field.slot, held, absent
