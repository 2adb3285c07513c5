"""Flatten a FlatBuffers layout into numbered rows of one shape, for `layout.c` to load.

Every pattern is exact, so that an unknown type raises, and is not read as another.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

_KEYS = {"record", "fields", "enum", "values", "union", "variants", "fallback"}
_KEYS |= {"struct", "text", "key", "open"}


class Part(NamedTuple):
    """A record's field, a list's item, an enum's member or a union's variant."""

    row: int = 0
    value: object = None  # the field's name, the member, or the class
    number: int = 0  # the bits of the value or of the tag; a field's vtable slot
    absent: object = ...  # what an absent slot reads as, unless that is an error


class Row(NamedTuple):
    """See `Type` in layout.h."""

    kind: str
    size: int = 0
    item: int = 0
    length: int = -1
    value: object = None
    parts: tuple[Part, ...] = ()
    fallback: int = -1  # an index into `parts`
    align: int = 0
    key: int = -1  # an index into `parts`
    is_text: bool = False
    open: object = None


_INTEGERS = {
    f"{sign}{8 * size}": Row(kind, size)
    for sign, kind in (("u", "unsigned"), ("i", "signed"))
    for size in (1, 2, 4, 8)
}
_PRIMITIVES = _INTEGERS | {"f32": Row("float", 4), "f64": Row("float", 8)}
_PRIMITIVES |= {"bool": Row("bool", 1), "string": Row("string"), "bytes": Row("bytes")}


def rows_of(declared: Mapping[str, Any], root: str) -> tuple[Row, ...]:
    """A row for each type that the root leads to. The first is an array of one root."""
    rows = _Rows(declared)
    rows.number(("array", root, 1))
    # The list grows meanwhile, so a long chain of types needs no recursion.
    return tuple(rows.row(type_) for type_ in rows.types)


class _Rows:
    def __init__(self, declared: Mapping[str, Any]) -> None:
        self.declared = declared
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
            case str() if type_ in self.declared:
                return self.row(self.declared[type_])
            case str():
                return _PRIMITIVES[type_]
            case "list", item:
                index = self.number(item)
                return Row("items", item=index, parts=(Part(index),))
            case "array", item, int() as length if length >= 0:
                return self.row(("list", item))._replace(length=length)
            case "aligned", held, int() as align:
                return self.row(held)._replace(align=align)
            case Mapping() if not type_.keys() <= _KEYS:
                pass
            case {"enum": width, "values": members}:
                parts = {n: Part(value=member) for n, member in members.items()}
                return _choice("enum", type_, parts)._replace(item=self.number(width))
            case {"union": _, "variants": variants}:
                parts = {
                    n: Part(self.number(v), cls) for n, (cls, v) in variants.items()
                }
                return _choice("union", type_, parts)
            case {"record": cls, "fields": fields}:
                size, align = type_.get("struct", (0, 0))
                key = [*fields].index(type_["key"]) if "key" in type_ else -1
                row = Row("record", size, align=align, key=key, is_text="text" in type_)
                if not fields:  # values are frozen, so all can share one instance
                    return row._replace(kind="unit", value=cls())
                return row._replace(
                    value=cls, parts=(*map(self.field, fields.items()),)
                )
        raise ValueError(f"the layout table has no such type as {type_!r}")

    def field(self, field: tuple[str, Any]) -> Part:
        match field:
            case name, ("slot", slot, held, absent):
                return Part(self.number(held), name, slot, absent)
        raise ValueError(f"the layout table has no slot for {field[0]!r}")


def _choice(kind: str, declared: Mapping[str, Any], parts: Mapping[int, Part]) -> Row:
    size, fallback = _INTEGERS[declared[kind]].size, declared.get("fallback")
    return Row(
        kind,
        size,
        parts=tuple(p._replace(number=n % 256**size) for n, p in parts.items()),
        fallback=-1 if fallback is None else [*parts].index(fallback),
        open=declared.get("open"),
    )
