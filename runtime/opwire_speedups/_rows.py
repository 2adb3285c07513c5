"""Flatten a table's types into numbered rows of one shape, for `layout.c` to load.

Every pattern is exact, so that an unknown type raises, and is not read as another.
"""

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

_CODES = {"u8": "B", "u16": "H", "u32": "I", "u64": "Q", "f32": "f", "f64": "d"}
_CODES |= {"i8": "b", "i16": "h", "i32": "i", "i64": "q"}
_KEYS = {"record", "fields", "enum", "values", "union", "variants", "fallback"}


class Part(NamedTuple):
    """A record's field, a list's item, an enum's member or a union's variant."""

    row: int = 0
    value: object = None  # the field's name, the member, or the class
    number: int = 0  # the bits of the value or of the tag; a field's vtable slot
    absent: object = ...  # what an absent slot reads as, unless that is an error


_F32 = struct.Struct("<f")
_F32_METHODS = Part(value=_F32.pack), Part(value=_F32.unpack)
# Python keeps the integers to 256. Sizes and indices run somewhat further.
_SMALL_INTEGERS = tuple(range(2048))


class Row(NamedTuple):
    """See `Type` in layout.h."""

    kind: str
    size: int = 0
    item: int = 0
    length: int = -1
    is_empty: bool = False
    bits: int = 0
    value: object = None
    parts: tuple[Part, ...] = ()
    fallback: int = -1  # an index into `parts`


def rows_of(table: Mapping[str, Any]) -> tuple[Row, ...]:
    """A row for each type that the root leads to, after an array of one root."""
    rows = _Rows(table["types"], is_flat=table["wire"] == "flatbuffers")
    rows.number(("array", table["root"], 1))
    # The list grows meanwhile, so a long chain of types needs no recursion.
    return tuple(rows.row(type_) for type_ in rows.types)


def size_of(number: str) -> int:
    return struct.calcsize(f"<{_CODES[number]}")


def _bits(kind: str, number: float) -> int:
    return int.from_bytes(struct.pack(f"<{_CODES[kind]}", number), "little")


def _is_nested_none(value: object) -> bool:
    return getattr(value, "__match_args__", None) == ("depth",)


class _Rows:
    def __init__(self, declared: Mapping[str, Any], is_flat: bool) -> None:
        self.declared = declared
        self.is_flat = is_flat
        self.types: list[Any] = []
        self.numbers: dict[object, int] = {}

    def number(self, type_: Any) -> int:
        key = type_ if isinstance(type_, str) else len(self.types)
        if key not in self.numbers:
            self.numbers[key] = len(self.types)
            self.types.append(type_)
        return self.numbers[key]

    def row(self, type_: Any) -> Row:
        match type_:
            case "bool":
                return Row(type_, size=1)
            case "string" | "bytes":
                return Row(type_)
            case "f32" | "f64":
                return Row("float", size_of(type_), parts=_F32_METHODS)
            case str() if type_ in _CODES:
                kind = "signed" if type_[0] == "i" else "unsigned"
                return Row(kind, size_of(type_), value=_SMALL_INTEGERS)
            case str():
                return self.row(self.declared[type_])
            case "unused", kind, filler:
                return Row("unused", size_of(kind), bits=_bits(kind, filler))
            case "optional", item:
                return Row("optional", item=self.number(item))
            case "optional", item, none if _is_nested_none(none):
                return Row("optional", item=self.number(item), value=none)
            case "absent", name, none if _is_nested_none(none):
                return self.enum(self.declared[name], none)
            case "list", item, *marks if marks in ([], ["empty"]):
                row, is_empty = self.number(item), "empty" in marks
                return Row("items", item=row, is_empty=is_empty, parts=(Part(row),))
            case "array", item, int() as length, *marks if length >= 0:
                return self.row(("list", item, *marks))._replace(length=length)
            case Mapping() if not type_.keys() <= _KEYS:
                pass
            case {"enum": _}:
                return self.enum(type_, None)
            case {"union": _, "variants": variants}:
                parts = {n: Part(self.number(v), v[0]) for n, v in variants.items()}
                return self.choice("union", type_, parts)
            case {"record": cls, "fields": fields} | (type() as cls, dict() as fields):
                return self.record(cls, fields)
        raise ValueError(f"the layout table has no such type as {type_!r}")

    def record(self, cls: type, fields: Mapping[str, Any]) -> Row:
        if not fields:  # values are frozen, so all can share one instance
            return Row("unit", value=cls())
        parts = (self.field(name, t) for name, t in fields.items())
        return Row("record", value=cls, parts=(*parts,))

    def field(self, name: str, type_: Any) -> Part:
        match type_:
            case "slot", slot, held, absent if self.is_flat:
                return Part(self.number(held), name, slot, absent)
        if self.is_flat:
            raise ValueError(f"the layout table has no slot for {name!r}")
        return Part(self.number(type_), name)

    def enum(self, enum: Mapping[str, Any], none: object) -> Row:
        members = {n: none if m is None else m for n, m in enum["values"].items()}
        parts = {number: Part(value=member) for number, member in members.items()}
        return self.choice("enum", enum, parts)._replace(value=none)

    def choice(
        self, kind: str, declared: Mapping[str, Any], parts: Mapping[int, Part]
    ) -> Row:
        width, fallback = declared[kind], declared.get("fallback")
        if width in ("f32", "f64"):
            raise ValueError(f"the layout table has no such tag as {width!r}")
        return Row(
            kind,
            size_of(width),
            parts=tuple(
                Part(p.row, p.value, _bits(width, n)) for n, p in parts.items()
            ),
            fallback=-1 if fallback is None else [*parts].index(fallback),
        )
