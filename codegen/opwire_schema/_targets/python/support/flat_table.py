"""A FlatBuffers layout as the plain data that the engine reads."""

from typing import Any

from . import accept
from .cursor import MAX_DEPTH
from .flat_layout import Field, Format, Type, Variant
from .flat_reader import BUDGET, BUDGET_PER_BYTE, TABLE_COST


def table_of(format: Format, copy: bool, size_prefixed: bool) -> dict[str, Any] | None:
    if not format.root:
        return None
    entries = {name: _entry(type_) for name, type_ in format.types.items()}
    return {
        "magic": format.identifier,
        "checks_magic": format.checks_identifier,
        "root": {"table": format.root.name, "copy": copy, "prefix": size_prefixed},
        "max_depth": MAX_DEPTH,
        "allowance": (BUDGET, BUDGET_PER_BYTE, TABLE_COST),
        "types": {name: entry for name, entry in entries.items() if entry},
    }


def _entry(type_: Type) -> dict[str, Any] | None:
    if type_.kind == "table" or type_.kind == "struct":
        return _record(type_)
    if type_.kind == "enum":
        width, values = type_.number.name, type_.members
        entry: dict[str, Any] = {
            "enum": width,
            "fallback": type_.fallback,
            "values": values,
        }
        return entry | {"open": type_.cls} if type_.is_open else entry
    if type_.kind == "union":
        variants = {tag: (v.cls, _record(v)) for tag, v in type_.variants.items()}
        entry = {"union": "u8", "fallback": type_.fallback, "variants": variants}
        return entry | {"open": True} if type_.is_open else entry
    return None


def _record(record: Variant) -> dict[str, Any]:
    fields = {field.attribute: _field(field) for field in record.fields}
    entry = {"record": record.cls, "fields": fields}
    if record.kind == "struct":
        entry["struct"] = record.size, record.align
    if record.kind == "text":
        entry["text"] = True
    if record.key:
        entry["key"] = record.key.attribute
    return entry


def _field(field: Field) -> tuple[Any, ...]:
    absent = field.default
    if field.type == "f32":  # as the constructor would round it
        absent = (
            accept.items(absent, accept.f32) if field.is_list else accept.f32(absent)
        )
    held: Any = ("list", field.type) if field.is_list else field.type
    if field.length is not None:
        held = "array", field.type, field.length
    if field.align != 1:
        held = "aligned", held, field.align
    return "slot", field.slot, held, absent
