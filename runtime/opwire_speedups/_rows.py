"""Flatten a table's types into numbered rows of one shape, for `layout.c` to load.

Every pattern is exact, so that an unknown type raises, and is not read as another.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ._numbers import INTEGERS, NUMBERS, Number

_KEYS = {"record", "fields", "enum", "values", "union", "variants", "fallback"}
_KEYS |= {"size", "unknown", "versions"}
_FLAT_KEYS = {"struct", "text", "key", "open"}


class Part(NamedTuple):
    """A record's field, a list's item, an enum's member or a union's variant."""

    row: int = 0
    value: object = None  # the field's name, the member, or the class
    number: int = 0  # the bits of the value or of the tag; a field's vtable slot
    absent: object = ...  # what an absent slot reads as, unless that is an error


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
    encoding: str = "little"
    extent: str = "u32"
    prefix: int = 0
    unit: int = 1
    plus: int = 0
    shift: int = 0
    width: int = 0
    align: int = 0
    key: int = -1  # an index into `parts`
    is_text: bool = False
    open: object = None


def rows_of(table: Mapping[str, Any]) -> tuple[Row, ...]:
    """A row for each type that the root leads to, in the table's newest version.

    The first is an array of one root, whose `prefix` is the type of the version.
    """
    width, _, version = table.get("version") or (None, 0, 0)
    rows = _Rows(table["types"], table["wire"] == "flatbuffers", version)
    rows.number(("array", table["root"], 1))
    prefix = rows.number(INTEGERS[width]) if width else 0
    # The list grows meanwhile, so a long chain of types needs no recursion.
    root, *others = (rows.row(type_) for type_ in rows.types)
    return root._replace(prefix=prefix), *others


def _is_nested_none(value: object) -> bool:
    return getattr(value, "__match_args__", None) == ("depth",)


def _width(bit_field: str) -> int:
    return 1 if bit_field == "bool" else int(bit_field[1:])


class _Rows:
    def __init__(
        self, declared: Mapping[str, Any], is_flat: bool, version: int
    ) -> None:
        self.declared = declared
        self.is_flat = is_flat
        self.version = version
        self.types: list[Any] = []
        self.numbers: dict[object, int] = {}

    def number(self, type_: Any) -> int:
        key = type_ if isinstance(type_, str | Number) else len(self.types)
        if key not in self.numbers:
            self.numbers[key] = len(self.types)
            self.types.append(type_)
        return self.numbers[key]

    def row(self, type_: Any) -> Row:
        match type_:
            case Row():
                return type_
            case str() if type_ in self.declared:
                return self.row(self.declared[type_])
            case "bool":
                return Row(type_, size=1)
            case "string" | "bytes":
                return Row(type_)
            case "u128" | "i128" | "u128be" | "i128be":
                return Row(
                    "wide", item=self.number(NUMBERS[type_.replace("128", "64")])
                )
            case str():
                return self.row(NUMBERS[type_])
            case Number():
                kind, size, encoding = type_
                return Row(kind, size, value=_SMALL_INTEGERS, encoding=encoding)
            case "unused", name, filler:
                number = NUMBERS[name]
                bits, encoding = number.bits(filler), number.encoding
                return Row("unused", number.size, bits=bits, encoding=encoding)
            case "optional", item:
                return Row("optional", item=self.number(item))
            case "optional", item, none if _is_nested_none(none):
                return Row("optional", item=self.number(item), value=none)
            case "absent", name, none if _is_nested_none(none):
                return self.enum(self.declared[name], none)
            case "list", item, *marks if marks in ([], ["empty"]):
                return self.wrapper("items", item)._replace(is_empty=bool(marks))
            case "array", item, int() as length, *marks if length >= 0:
                return self.row(("list", item, *marks))._replace(length=length)
            case "string" | "bytes" as kind, str() as length:
                return self.with_length(Row(kind), length)
            case "items", item, length, bool() as is_empty:
                row = self.wrapper("items", item)._replace(is_empty=is_empty)
                if length == "rest" or isinstance(length, type):
                    row = row._replace(kind="open")
                return self.with_length(row, length)
            case "map", key, item, length, cls:
                pair = Row(
                    "pair", parts=(Part(self.number(key)), Part(self.number(item)))
                )
                pairs = "items", pair, length, False
                return self.wrapper("map", pairs)._replace(value=cls)
            case "trailing", item, *none if all(map(_is_nested_none, none)):
                return self.wrapper("trailing", item)._replace(
                    value=next(iter(none), None)
                )
            case "sized", item, (size, unit, plus):
                row = self.with_length(self.wrapper("sized", item), INTEGERS[size])
                return row._replace(unit=unit, plus=plus)
            case "align", int() as multiple:
                return Row("align", unit=multiple)
            case "aligned", held, int() as align if self.is_flat:
                return self.row(held)._replace(align=align)
            case type(), {"record": type(), "fields": dict()} as record if self.is_flat:
                return self.row(record)
            case Mapping() if self.is_flat and type_.keys() & _FLAT_KEYS:
                return self.flat_row(type_)
            case Mapping() if not type_.keys() <= _KEYS:
                pass
            case {"enum": _}:
                return self.enum(type_, None)
            case {"union": _}:
                return self.union(type_)
            case {"record": cls, "fields": fields} | (type() as cls, dict() as fields):
                return self.record(cls, fields)
        raise ValueError(f"the layout table has no such type as {type_!r}")

    def flat_row(self, entry: Mapping[str, Any]) -> Row:
        row = self.row({k: v for k, v in entry.items() if k not in _FLAT_KEYS})
        if "open" in entry:
            return row._replace(open=entry["open"])
        size, align = entry.get("struct", (0, 0))
        key = [*entry["fields"]].index(entry["key"]) if "key" in entry else -1
        return row._replace(size=size, align=align, key=key, is_text="text" in entry)

    def wrapper(self, kind: str, item: Any) -> Row:
        row = self.number(item)
        return Row(kind, item=row, parts=(Part(row),))

    def with_length(self, row: Row, length: Any) -> Row:
        if isinstance(length, type):
            return row._replace(extent="until", value=length())
        if length in ("counted", "rest") or (length, row.kind) == ("nul", "string"):
            return row._replace(extent=length)
        prefix = length if isinstance(length, Number) else INTEGERS[length]
        return row._replace(extent="prefix", prefix=self.number(prefix))

    def is_stored(self, since: int = 0, until: int | None = None) -> bool:
        return since <= self.version and (until is None or self.version <= until)

    def record(self, cls: type, fields: Mapping[str, Any]) -> Row:
        if not fields:  # values are frozen, so all can share one instance
            return Row("unit", value=cls())
        parts = (self.field(name, t) for name, t in self.stored(fields))
        return Row("record", value=cls, parts=(*parts,))

    def stored(self, fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        """The fields as this version has them, with a part for each that is counted."""
        for name, type_ in fields.items():
            match type_:
                case "versions", ends, stored, *_ if self.is_stored(*ends):
                    type_ = stored
                case "versions", _, _, default:
                    type_ = Row("omitted", value=default)
                case "versions", _, _:
                    continue
            match type_:
                case "count", number, first, *others:
                    yield first, self.with_length(Row("count"), INTEGERS[number])
                    yield from ((other, Row("same count")) for other in others)
                case "bits", held, word, shift:
                    _, top, _, last_shift = [*fields.values()][-1]
                    kind = held if held == "bool" else f"{held[0]}64"
                    row = Row("bits", item=self.number(kind), shift=shift)
                    row = row._replace(
                        width=_width(held), length=last_shift + _width(top)
                    )
                    yield name, self.with_length(row, INTEGERS[word])
                case _:
                    yield name, type_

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
        item = self.number(INTEGERS[enum["enum"]]) if self.is_flat else 0
        return self.choice("enum", enum, parts)._replace(value=none, item=item)

    def union(self, union: Mapping[str, Any]) -> Row:
        size, tag = union.get("size"), union["union"]
        parts = {
            number: Part(self.number(("sized", each, size) if size else each), each[0])
            for number, each in union["variants"].items()
        }
        row = self.choice("union", union, parts)
        if size:  # skipping the payload of a fallback is left to Python
            row = row._replace(fallback=-1)
        if "unknown" not in union:
            return row
        payload = "sized", ("bytes", "rest"), size
        other = self.number((union["unknown"], {"tag": tag, "payload": payload}))
        return row._replace(item=other, prefix=self.number(INTEGERS[tag]))

    def choice(
        self, kind: str, declared: Mapping[str, Any], parts: Mapping[int, Part]
    ) -> Row:
        width, fallback = INTEGERS[declared[kind]], declared.get("fallback")
        versions = declared.get("versions", {})
        parts = {n: p for n, p in parts.items() if self.is_stored(*versions.get(n, ()))}
        return Row(
            kind,
            width.size,
            parts=tuple(Part(p.row, p.value, width.bits(n)) for n, p in parts.items()),
            fallback=-1 if fallback is None else [*parts].index(fallback),
            encoding=width.encoding,
        )
