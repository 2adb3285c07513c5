"""Find a file with a varint, and give that spare bytes, as `overlong` allows."""

from collections.abc import Iterator

from ..._model.numbers import Escaped, Integer, Varint
from ..._model.schema import Record, Schema, Union, records_of
from ..._model.types import Array, Named, Type, parts_of_type
from ..changes import ROOT


def route_to_varint(schema: Schema) -> tuple[str, ...] | None:
    """The fields and variants that lead from the root to the nearest varint."""
    pending: list[tuple[Type, tuple[str, ...]]] = [(schema.root, ())]
    pending += [(Named(name), (ROOT, name, name)) for name in schema.roots]
    pending += [(schema.version.width, ())] if schema.version else []
    seen = set()
    for whole, route in pending:  # which grows meanwhile
        for type_ in parts_of_type(whole):
            if isinstance(type_, Array) and not type_.length:
                break  # nothing inside it is stored
            if _has_varint(type_):
                return route
            if not isinstance(type_, Named) or type_.name in seen:
                continue
            seen.add(type_.name)
            declared = schema.types[type_.name]
            if not isinstance(declared, Record):
                pending.append((declared.width, route))
            if isinstance(declared, Union):
                pending += [
                    (each.type, route)
                    for each in (*declared.slots, declared.size)
                    if each
                ]
            for record in records_of(declared):
                inside = route if record is declared else (*route, record.name)
                pending += [(record.bits, inside)] if record.bits else []
                pending += [(f.type, (*inside, f.name)) for f in record.stored_fields()]
    return None


def _has_varint(type_: Type) -> bool:
    number = getattr(type_, "length", type_)
    return isinstance(number, Integer) and isinstance(
        number.stored.encoding, Varint | Escaped
    )


def with_spare_byte(data: bytes) -> Iterator[bytes]:
    """Copies of a file, each with one byte padded as if it ended a varint.

    Each earlier byte is also tried as a size that has to grow with it.
    """
    for at, byte in enumerate(data):
        padded = data[:at] + bytes([byte | 0x80, 0]) + data[at + 1 :]
        yield padded
        for size in range(at):
            yield padded[:size] + bytes([(data[size] + 1) % 256]) + padded[size + 1 :]
        others: list[tuple[int, ...]] = [
            (0x80, byte),
            (0, byte),
            (byte & 0x7F, 0x80),
            (byte << 1 & 255, byte >> 7),
        ]
        others += [(escape, byte, 0) for escape in range(251, 256)]
        yield from (data[:at] + bytes(each) + data[at + 1 :] for each in others)
