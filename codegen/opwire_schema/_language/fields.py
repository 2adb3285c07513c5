"""Read the fields of a record or variant."""

from collections.abc import Iterable
from dataclasses import replace

from .._base.limits import ALIGNMENT
from .._model.numbers import U16, U32
from .._model.schema import Field
from .._model.types import Bytes, Counted, Integer, List, Map, String
from .common import LIFETIME, NAMING, read_common
from .fbs.vocabulary import NESTED, NESTED_ALIGNMENT
from .reading import Reading
from .tree import Node, Scalar
from .type_reader import TypeReader

_KEYS: tuple[str, ...] = ("default", "slot", "explicit", "count", "align", "key")
_KEYS += ("nested", *NAMING, *LIFETIME)


class FieldReader:
    def __init__(self, reading: Reading, types: TypeReader) -> None:
        self._reading, self._types = reading, types
        # A default can be read only once all types are: by (record, field) till then.
        self.defaults: dict[tuple[str, str], Node] = {}

    def read(
        self, entries: Iterable[tuple[Scalar, Node]], record: str, are_bits: bool
    ) -> tuple[Field, ...]:
        reading = self._reading
        read_type = self._types.bit_field if are_bits else self._types.read
        fields: list[Field] = []
        counts: list[tuple[int, Node]] = []  # the index of a field, and its `count`
        for key, value in entries:
            owner = f"{record}.{key.text}"
            keys = reading.short_or_long(value, owner, "type", _KEYS)
            common = read_common(reading, key, keys, owner)
            slot = None
            if "slot" in keys:
                slot = reading.integer(keys["slot"], owner, "slot", U16)
            is_explicit = reading.flag(keys.get("explicit"), owner, "'explicit'")
            align = self.alignment(keys.get("align"), owner)
            if "nested" in keys and "align" not in keys:
                align = NESTED_ALIGNMENT[NESTED]
            if "type" not in keys or not (type_ := read_type(keys["type"], owner)):
                continue
            if "count" in keys:
                counts.append((len(fields), keys["count"]))
            field = Field(
                **common,
                type=type_,
                slot=slot,
                is_explicit=is_explicit,
                is_key=reading.flag(keys.get("key"), owner, "'key'"),
                nested=reading.name(keys.get("nested"), owner),
                align=align,
            )
            fields.append(field)
            if "default" in keys:
                self.defaults[record, key.text] = keys["default"]
        named = {node.text for _, node in counts if isinstance(node, Scalar)}
        for field in (f for f in fields if f.is_versioned and f.name not in named):
            if (record, field.name) not in self.defaults:
                message = "some versions do not store it, so give it a `default`"
                message += " for their files to read as"
                reading.report(field.at, f"{record}.{field.name}", message)
        return self._with_counts(fields, counts, record) if counts else tuple(fields)

    def alignment(self, node: Node | None, owner: str) -> int:
        align = self._reading.integer(node, owner, "alignment", U32) if node else None
        if node and align is not None and not 1 <= align <= ALIGNMENT:
            self._reading.expected(node, owner, f"an alignment of 1 to {ALIGNMENT:,}")
        return align or 1

    def _with_counts(
        self, fields: list[Field], counts: list[tuple[int, Node]], record: str
    ) -> tuple[Field, ...]:
        """Take each count out of the value, and hand it to the field after it."""
        counted: dict[str, Field] = {}  # the first field that each one counts
        for index, node in counts:
            field, owner = fields[index], f"{record}.{fields[index].name}"
            names = {each.name: place for place, each in enumerate(fields)}
            if not (name := self._reading.choice(node, owner, "field", names)):
                continue
            count = fields[names[name]]
            if names[name] >= index:
                fault = f"its count, {name}, must be stored first; move it up"
            else:
                fault = self._count_fault(record, count, field, counted.get(name))
            if fault:
                self._reading.report(node.at, owner, fault)
            elif isinstance(field.type, String | Bytes | List | Map):
                type_ = replace(field.type, length=Counted(name))
                fields[index] = replace(field, type=type_)
                counted.setdefault(name, field)

        kept, waiting = [], []
        for field in fields:
            if first := counted.get(field.name):
                waiting.append(replace(field, since=first.since, until=first.until))
            else:
                kept.append(replace(field, counts=tuple(waiting)))
                waiting.clear()
        return tuple(kept)

    def _count_fault(
        self, record: str, count: Field, field: Field, other: Field | None
    ) -> str:
        if not isinstance(field.type, String | Bytes | List | Map):
            return f"`count` is for a list, a map, a string or bytes, not {field.type}"
        if field.type.length != self._types.length:
            return f"{field.type} has a length of its own; remove that, or `count`"
        if not isinstance(count.type, Integer):
            return f"its count, {count.name}, is {count.type}; make that an integer"
        if count.is_versioned or (record, count.name) in self.defaults:
            keys = "`default`, `since` and `until`"
            return f"its count, {count.name}, is derived; remove that one's {keys}"
        if other and (other.since, other.until) != (field.since, field.until):
            return f"it shares its count with {other.name}; give both the same versions"
        return ""
