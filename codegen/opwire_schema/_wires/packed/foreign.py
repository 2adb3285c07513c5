"""The parts of the schema language that only FlatBuffers has."""

from collections.abc import Iterator

from ..._model.schema import Enum, Schema, Union
from ..interface import Finding

_FOREIGN = "belongs to the FlatBuffers wire; remove it, or choose that wire"


def flatbuffers_features(schema: Schema) -> Iterator[Finding]:
    if not schema.has_root:
        yield schema.root_at, "root", "expected a type, such as u32 or list<string>"
    if schema.is_size_prefixed:
        yield schema.package_at, "", f"a size prefix {_FOREIGN}"
    for each in schema.own_types():
        if isinstance(each, Union) and each.is_open:
            yield each.at, each.name, f"a union's 'open' {_FOREIGN}"
        for member in each.members if isinstance(each, Enum) else ():
            if member.also:
                yield member.at, f"{each.name}.{member.name}", f"'also' {_FOREIGN}"
    for record in schema.records():
        if record.is_struct or record.align != 1:
            yield record.at, record.name, f"'struct' or 'align' {_FOREIGN}"
        if key := record.key:
            yield key.at, f"{record.name}.{key.name}", f"'key' {_FOREIGN}"
        for field in (each for each in record.fields if each.nested):
            yield field.at, f"{record.name}.{field.name}", f"'nested' {_FOREIGN}"
