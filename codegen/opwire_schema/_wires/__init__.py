"""The wires: for each, what it can store, its layout, and its rules of review."""

from .._model.schema import Schema
from . import flatbuffers, packed
from .interface import Wire
from .layout import Layout

WIRES: dict[str, Wire] = {"packed": packed, "flatbuffers": flatbuffers}
DEFAULT_WIRE = "packed"


def wire_of(schema: Schema) -> Wire:
    return WIRES[schema.wire]


def layout_of(schema: Schema, version: int | None = None) -> Layout:
    return wire_of(schema).lower(schema, version)
