"""Read the fields of a record or variant, each on its own."""

from collections.abc import Iterable
from dataclasses import replace

from .._base.limits import ALIGNMENT
from .._model.expressions import Expression
from .._model.numbers import U8, U16, U32
from .._model.schema import Field, Pad, Record
from .._model.types import Bytes, Counted, List, Map, Optional, Sized, String, Type
from .common import LIFETIME, NAMING, read_common
from .expressions import read_expression
from .fbs.vocabulary import NESTED, NESTED_ALIGNMENT
from .reading import Reading
from .tree import Node, Pairs, Scalar
from .type_reader import TypeReader

_KEYS: tuple[str, ...] = ("default", "slot", "explicit", "count", "align", "key")
_KEYS += ("nested", "size", "tag", "if", "const", "checksum", "pad", *NAMING, *LIFETIME)


class FieldReader:
    def __init__(self, reading: Reading, types: TypeReader) -> None:
        self._reading, self._types = reading, types
        # Some keys can be read only once all types are: by (record, field) till then.
        self.defaults: dict[tuple[str, str], Node] = {}
        self.keys: dict[tuple[str, str], dict[str, Node]] = {}

    def read(
        self, entries: Iterable[tuple[Scalar, Node]], record: str, has_word: bool
    ) -> tuple[Field, ...]:
        reading = self._reading
        fields: list[Field] = []
        for key, value in entries:
            owner = f"{record}.{key.text}"
            keys = reading.short_or_long(value, owner, "type", _KEYS)
            common = read_common(reading, key, keys, owner)
            slot = None
            if "slot" in keys:
                slot = reading.integer(keys["slot"], owner, "slot", U16)
            is_explicit = reading.flag(keys.get("explicit"), owner, "'explicit'")
            pad_after = self._pad(keys.get("align"), owner)
            if "nested" in keys and "align" not in keys:
                pad_after = Pad(NESTED_ALIGNMENT[NESTED])
            if "type" not in keys:
                continue
            odd = self._types.odd_width(keys["type"]) if has_word else None
            if not (type_ := odd or self._types.read(keys["type"], owner)):
                continue
            field = Field(
                **common,
                type=self._dependent(type_, keys, owner),
                slot=slot,
                is_explicit=is_explicit,
                is_key=reading.flag(keys.get("key"), owner, "'key'"),
                nested=reading.name(keys.get("nested"), owner),
                pad_before=self._pad(keys.get("pad"), owner),
                pad_after=pad_after,
                tag=self._expression(keys.get("tag"), owner),
                checksum=self._checksum(keys.get("checksum"), owner),
                position=len(fields),
            )
            fields.append(field)
            self.keys[record, key.text] = keys
            if "default" in keys:
                self.defaults[record, key.text] = keys["default"]
        return tuple(fields)

    def report(self, record: Record, field: Field, key: str, message: str) -> None:
        """Report a fault at one of a field's keys, or else at its name."""
        node = self.keys.get((record.name, field.name), {}).get(key)
        self._reading.report((node or field).at, f"{record.name}.{field.name}", message)

    def alignment(self, node: Node | None, owner: str) -> int:
        align = self._reading.integer(node, owner, "alignment", U32) if node else None
        if node and align is not None and not 1 <= align <= ALIGNMENT:
            self._reading.expected(node, owner, f"an alignment of 1 to {ALIGNMENT:,}")
        return align or 1

    def _expression(self, node: Node | None, owner: str) -> Expression | None:
        return read_expression(self._reading, node, owner) if node else None

    def _pad(self, node: Node | None, owner: str) -> Pad | None:
        """Read a padding: `4`, or `{to: alignment, fill: 0xcb}`."""
        if not isinstance(node, Pairs):
            multiple = self.alignment(node, owner)
            return Pad(multiple) if multiple > 1 else None
        keys = self._reading.keys(node, owner, ["to"], ["fill"])
        fill = (
            self._reading.integer(keys["fill"], owner, "fill", U8)
            if "fill" in keys
            else 0
        )
        to = self._expression(keys.get("to"), owner)
        if isinstance(to, int) and not 1 <= to <= ALIGNMENT:
            self._reading.expected(
                keys["to"], owner, f"an alignment of 1 to {ALIGNMENT:,}"
            )
        return None if to in (None, 1) else Pad(to or 1, fill or 0)

    def _checksum(self, node: Node | None, owner: str) -> tuple[str, ...]:
        if node is None:
            return ()
        reading = self._reading
        listed = reading.keys(node, owner, ["crc32"]).get("crc32")
        names = [reading.name(each, owner) for each in reading.items(listed, owner)]
        if listed and not names:
            reading.expected(
                listed, owner, "the fields that it covers, as in [kind, body]"
            )
        return tuple(filter(None, names))

    def _dependent(self, type_: Type, keys: dict[str, Node], owner: str) -> Type:
        """Put the field's `count`, `size` and `if` into its type."""
        count, size, condition = (
            self._expression(keys.get(word), owner) for word in ("count", "size", "if")
        )

        def refuse(key: str, message: str) -> None:
            self._reading.report(keys[key].at, owner, message)

        item = type_.item if isinstance(type_, Optional) else type_
        if count is not None:
            if not isinstance(item, String | Bytes | List | Map):
                kinds = "a list, a map, a string or bytes"
                refuse("count", f"`count` is for {kinds}, not {type_}")
            elif item.length != self._types.length:
                refuse(
                    "count", f"{item} has a length of its own; remove that, or `count`"
                )
            else:
                item = replace(item, length=Counted(count))
        if size is not None:
            item = Sized(item, Counted(size))
        for key, number in (("count", count), ("size", size)):
            if isinstance(number, int) and number not in U32.bounds:
                refuse(key, f"a {key} of {number} is out of range for a u32")
            if key in keys and isinstance(type_, Optional) and type_.null_length:
                refuse(key, f"{type_} has a length of its own; remove that, or `{key}`")
        if not isinstance(type_, Optional):
            if condition is not None:
                refuse("if", f"it may be absent, so write optional<{type_}>")
            return item
        if condition is not None and not type_.has_flag:
            refuse("if", f"{type_} says when it is present; remove that, or `if`")
        return replace(type_, item=item, condition=condition)
