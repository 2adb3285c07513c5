"""The parts of the schema language that only the packed wire has."""

from collections.abc import Iterator

from ..._model.schema import Record, Schema, Union
from ..._model.types import PRIMITIVES, U32, Array, List, Named, Optional, Type
from ..._model.types import parts_of_type as parts_of
from ..._model.versions import versioned
from ..interface import Finding

_FOREIGN = "belongs to the packed wire; remove it, or choose that wire"


def packed_features(schema: Schema) -> Iterator[Finding]:
    if schema.overlong:
        yield schema.package_at, "", f"'overlong' {_FOREIGN}"
    if schema.roots:
        yield schema.package_at, "", f"'roots' {_FOREIGN}"
    for at, path, whole in schema.written_types():
        if type_ := next((t for t in parts_of(whole) if not _is_shared(t)), None):
            yield at, path, f"{type_}, as it is stored here, {_FOREIGN}"
    for path, each in versioned(schema):
        yield each.at, path, f"'since' or 'until' {_FOREIGN}"
    for each in schema.own_types():
        if not isinstance(each, Record) and not _is_shared(each.width):
            yield each.at, each.name, f"{each.width} {_FOREIGN}"
        if isinstance(each, Union) and (each.size or each.unknown):
            yield each.at, each.name, f"'size' or 'unknown' {_FOREIGN}"
    for record in schema.records():
        if record.bits or getattr(record, "takes", 1) != 1:
            yield record.at, record.name, f"'bits' or 'takes' {_FOREIGN}"
        for field in record.stored_fields():
            keys = field.expressions()
            if field.is_hidden and not field.is_derived:
                keys["checksum" if field.checksum else "const"] = 1
            for key in keys:
                yield field.at, f"{record.name}.{field.name}", f"{key!r} {_FOREIGN}"


def _is_shared(type_: Type) -> bool:
    match type_:
        case Named() | Array() | Optional(has_flag=True):
            return True
        case List(_, length):
            return length == U32
    return type_ in PRIMITIVES.values()
