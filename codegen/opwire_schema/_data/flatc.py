"""flatc's JSON, which spells unions, bytes and flags otherwise than the JSON form."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from .._base.limits import BUFFER_NESTING
from .._base.problems import Location
from .._language.fbs import entries_of
from .._language.fbs.syntax import Entry
from .._language.tree import Items, Pairs, Scalar
from .._model.flags import flags_form, number_in
from .._model.schema import Enum, Field, Record, Schema, Union, Variant, cases_of
from .._model.types import (
    Array,
    Bool,
    Bytes,
    Float,
    List,
    String,
    Type,
    innermost,
    present,
)
from .._wires import wire_of
from .codec import Codec
from .notation import plain_meaning

_NONE = "NONE"  # the tag of an absent union
# Text in quotes, a comment, or else a bare word or number.
_TOKEN = re.compile(
    r'"(?:[^"\\\n]++|\\.)*+"?|//.*|/\*(?s:.*?)\*/|(?!(?i:null)\b)([-+.\w]++)|\w+'
)
_HEX_FLOAT = re.compile(r"[-+]?0x[0-9a-f.]+p[-+]?[0-9]+", re.IGNORECASE)
# The start and the prime of each width, as FlatBuffers has them.
_FNV = {"32": (0x811C9DC5, 0x01000193), "64": (0xCBF29CE484222645, 0x100000001B3)}


def with_words_quoted(text: str) -> str:
    """flatc leaves the quotes off keys and names, and takes numbers that JSON lacks."""
    return _TOKEN.sub(lambda match: f'"{match[1]}"' if match[1] else match[0], text)


class Dialect:
    """Converts between the two for one schema. A fault is a ValueError."""

    def __init__(self, schema: Schema, nesting: int = 0) -> None:
        if nesting > BUFFER_NESTING:
            raise ValueError(f"FlatBuffers nest more than {BUFFER_NESTING} levels")
        self.schema, self._nesting = schema, nesting
        self._inner: dict[str, tuple[Dialect, Codec]] = {}

    @cached_property
    def _entries(self) -> dict[Location, Entry]:
        return entries_of(self.schema)

    def _attribute(self, field: Field, name: str) -> str | None:
        """The value of an attribute that only bears on JSON, or else its name."""
        entry = self._entries.get(field.at)
        word, value = (
            entry.attributes.get(name, (None, None)) if entry else (None, None)
        )
        return found.text if (found := value or word) else None

    def _member(self, variant: Variant) -> str:
        entry = self._entries.get(variant.at)
        return entry.name.text.replace(".", "_") if entry else variant.name

    def _nested(self, table: str) -> tuple["Dialect", Codec]:
        if table not in self._inner:
            schema = self.schema.rooted_at(table)
            self._inner[table] = Dialect(schema, self._nesting + 1), Codec(schema)
        return self._inner[table]

    def _refuse_flexbuffer(self, record: Record, field: Field) -> None:
        if self._attribute(field, "flexbuffer"):
            raise ValueError(
                f"{record.name}.{field.name} is a FlexBuffer, which flatc spells as a "
                "value and only flatc converts; opwire's own JSON has it as hex"
            )

    def dump(self, form: Any) -> Any:
        """flatc's JSON for a JSON form. Bytes stay memoryviews."""
        holder = [form]
        pending: list[tuple[Any, Any, Type | Record]] = [(holder, 0, self.schema.root)]
        while pending:
            container, key, wanted = pending.pop()
            part = container[key]
            wanted = wanted if isinstance(wanted, Record) else present(wanted)
            match self.schema.named(wanted) or wanted:
                case Record() as record:
                    container[key] = entries = dict[str, Any]()
                    for field in record.fields:
                        if part[field.name] is not None and not _is_default(
                            field, part
                        ):
                            pending += self._dump_field(record, field, part, entries)
                case List(item) | Array(item):
                    container[key] = items = list(part)
                    pending += ((items, index, item) for index in range(len(items)))
                case Enum(is_flags=True) as enum:
                    is_named = part and all(isinstance(each, str) for each in part)
                    container[key] = (
                        " ".join(part) if is_named else number_in(enum, part)
                    )
                case Bytes():
                    container[key] = _view(part)
                case _ if isinstance(part, str) and not isinstance(wanted, String):
                    container[key] = part.partition(":")[0]  # a NaN's bits
        return holder[0]

    def _dump_field(
        self, record: Record, field: Field, form: Any, entries: dict[str, Any]
    ) -> list[tuple[Any, Any, Type | Record]]:
        """Add a field to `entries`, and return the parts that are left to convert."""
        name, part = field.name, form[field.name]
        self._refuse_flexbuffer(record, field)
        if field.nested:
            dialect, codec = self._nested(field.nested)
            entries[name] = dialect.dump(
                codec.text_form(codec.deserialize(_view(part)))
            )
            return []
        if not isinstance(union := self.schema.named(innermost(field.type)), Union):
            entries[name] = part
            return [(entries, name, field.type)]
        is_list, tags, values = isinstance(part, list), [], list[Any]()
        left: list[tuple[Any, Any, Type | Record]] = []
        for each in part if is_list else [part]:
            fields: Any
            [(case, fields)] = each.items() if isinstance(each, dict) else [(each, {})]
            variant = next(v for v in union.variants if v.name == case)
            tags.append(self._member(variant))
            if isinstance(variant.holds, String):
                [fields] = fields.values()
            else:
                holder, key = (values, len(values)) if is_list else (entries, name)
                left.append((holder, key, variant))
            values.append(fields)
        entries[f"{name}_type"] = tags if is_list else tags[0]
        entries[name] = values if is_list else values[0]
        return left

    def respell(
        self,
        record: Record,
        entries: dict[str, Any],
        read: Callable[[Any, "Dialect"], Any],
    ) -> None:
        """Change flatc's spellings among a record's entries, as parsed, into ours.

        `read` gives the JSON form of the text for a nested FlatBuffer.
        """
        for field in record.fields:
            name, type_ = field.name, present(field.type)
            declared = self.schema.named(innermost(type_))
            if isinstance(declared, Union) and f"{name}_type" in entries:
                tags, values = entries.pop(f"{name}_type"), entries.get(name)
                entries[name] = self._union(declared, name, tags, values)
            elif name not in entries:
                continue
            elif isinstance(type_, Bytes) and _text(part := entries[name]) is None:
                if part is not None and not isinstance(part, Scalar):
                    self._refuse_flexbuffer(record, field)
                if field.nested and isinstance(part, dict | Pairs):
                    dialect, codec = self._nested(field.nested)
                    entries[name] = codec.encode(read(part, dialect)).hex()
                elif (items := _items(part)) is not None:
                    entries[name] = _bytes(f"{record.name}.{name}", items).hex()
            elif hashing := self._attribute(field, "hash"):
                entries[name] = _each(entries[name], _hashed, hashing)
            elif isinstance(declared, Enum):
                is_list = isinstance(type_, List | Array)
                part = entries[name]
                entries[name] = (
                    _each(part, _enum, declared) if is_list else _enum(part, declared)
                )
            elif isinstance(innermost(type_), Bool):
                entries[name] = _each(entries[name], _bool)
            elif isinstance(innermost(type_), Float):
                entries[name] = _each(entries[name], _float)

    def _union(self, union: Union, name: str, tags: Any, values: Any) -> Any:
        def variant(tag: Any, value: Any) -> Any:
            number, text = _number(tag), _text(tag)
            if number == 0 or text == _NONE:
                if isinstance(value, dict | Pairs):
                    raise ValueError(f"{name}_type is NONE, but {name} has a value")
                return None
            for each in union.variants:
                if number == each.tag or text == self._member(each):
                    is_text = isinstance(each.holds, String)
                    return {
                        each.name: {each.fields[0].name: value} if is_text else value
                    }
            raise ValueError(
                f"{name}_type: {union.name} has no member {text or number}"
            )

        if (many := _items(tags)) is None:
            return variant(tags, values)
        if len(many) != len(items := _items(values) or ()):
            raise ValueError(f"{name}_type and {name} are not equally long")
        return [*map(variant, many, items)]


def has_dialect(schema: Schema) -> bool:
    return wire_of(schema).HAS_FLATC_JSON


def _is_default(field: Field, form: Any) -> bool:
    """Whether a table leaves it out. A struct has all its fields."""
    if field.slot is None or not field.default or not field.may_be_left_out:
        return False
    part, default = form[field.name], field.default.value
    return part == default and repr(part) == repr(default)


def _view(part: str | memoryview) -> memoryview:
    return memoryview(bytes.fromhex(part) if isinstance(part, str) else part)


def _text(part: Any) -> str | None:
    if isinstance(part, Scalar) and not part.is_null:
        return part.text
    return part if isinstance(part, str) else None


def _number(part: Any) -> int | None:
    number = part if (text := _text(part)) is None else plain_meaning(text)
    return number if type(number) is int else None


def _items(part: Any) -> list[Any] | None:
    if isinstance(part, Items):
        return [*part.items]
    return part if isinstance(part, list) else None


def _each(part: Any, change: Callable[..., Any], *arguments: object) -> Any:
    if (items := _items(part)) is None:
        return change(part, *arguments)
    return [change(each, *arguments) for each in items]


def _bytes(name: str, items: list[Any]) -> bytes:
    with suppress(TypeError, ValueError):
        return bytes(map(_number, items))  # type: ignore[arg-type]
    raise ValueError(f"{name}: expected hex, or a list of numbers from 0 to 255")


def _bool(part: Any) -> Any:
    return {0: False, 1: True, None: part}.get(_number(part), part)


def _float(part: Any) -> Any:
    """flatc also reads C's hexadecimal floats, such as 0x1.8p3."""
    if _HEX_FLOAT.fullmatch(text := _text(part) or ""):
        with suppress(ValueError, OverflowError):
            return float.fromhex(text)
    return part


def _enum(part: Any, enum: Enum) -> Any:
    if (number := _number(part)) is not None:
        if enum.is_flags and number >= 0:
            return flags_form(enum, number)
        return case.name if (case := cases_of(enum).get(number)) else number
    if not (names := [word.rpartition(".")[2] for word in (_text(part) or "").split()]):
        return part
    return names if enum.is_flags else " ".join(names)


def _hashed(part: Any, algorithm: str) -> Any:
    """The number that flatc stores for a name, as in `(hash: "fnv1a_32")`."""
    kind, _, width = algorithm.partition("_")
    if (text := _text(part)) is None or _number(part) is not None or width not in _FNV:
        return part  # flatc hashes no name to 16 bits
    number, prime = _FNV[width]
    for byte in text.encode():
        number = (number ^ byte) * prime if kind == "fnv1a" else number * prime ^ byte
        number %= 1 << int(width)
    return number
