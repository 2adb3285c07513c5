"""Read the defaults of fields, which are written in the JSON form."""

import math
from dataclasses import replace
from itertools import chain, islice
from typing import TypeVar

from .._base.limits import DEFAULT_NESTING, DEFAULT_PARTS
from .._model.flags import flags_form, number_in
from .._model.schema import (
    PRESENT,
    Declaration,
    Default,
    Enum,
    Field,
    Record,
    Schema,
    Variant,
    is_wrapped,
)
from .._model.types import (
    Array,
    Bool,
    Bytes,
    Exactly,
    List,
    Map,
    Named,
    Number,
    Optional,
    Primitive,
    Sized,
    String,
    Type,
    unsized,
)
from .declarations import Declarations
from .reading import is_name
from .tree import Items, Node, Pairs, Scalar

_R = TypeVar("_R", bound=Record)

_TOO_DEEP = f"the default is nested more than {DEFAULT_NESTING} levels deep"


def with_defaults(schema: Schema, declarations: Declarations) -> Schema:
    """The schema with every default checked against its type and filled in."""
    return schema.with_records(_Defaults(schema, declarations).fill)


def _declarer(record: Record) -> str:
    held = record.holds if isinstance(record, Variant) else None
    return held.name if isinstance(held, Named) else record.name


class _Defaults:
    """Reads defaults. A faulty one is reported, and a placeholder takes its place."""

    def __init__(self, schema: Schema, declarations: Declarations) -> None:
        self.schema = schema
        self.reading = declarations.reading
        self.nodes = declarations.defaults
        self.incomplete = declarations.incomplete
        self.done: dict[tuple[str, str], Default] = {}
        self.started: set[tuple[str, str]] = set()
        self.depth = 0
        self.parts = 0

    def fill(self, record: _R) -> _R:
        fields = tuple(
            replace(field, default=self.default(record, field))
            for field in record.fields
        )
        return replace(record, fields=fields)

    def default(self, record: Record, field: Field) -> Default | None:
        key = _declarer(record), field.name
        if key not in self.nodes or key in self.done:
            return self.done.get(key, field.default)  # imported, or implied
        node, owner = self.nodes[key], ".".join(key)
        if key in self.started:
            self.reading.report(node.at, owner, "the default would contain itself")
            return Default(None)
        self.started.add(key)
        self.done[key] = Default(self.value(node, owner, field.value_type))
        self.measure(self.done[key].value, node, owner)
        return self.done[key]

    def measure(self, value: object, node: Node, owner: str) -> None:
        """A default takes in others, so a few lines can stand for a huge value."""
        level = [value]
        for _ in range(DEFAULT_NESTING):
            self.parts += len(level)
            if self.parts > DEFAULT_PARTS:
                message = f"the defaults add up to more than {DEFAULT_PARTS:,} values"
                self.reading.stop(node.at, owner, message)
            holders = (each for each in level if isinstance(each, dict | list))
            parts = (
                each.values() if isinstance(each, dict) else each for each in holders
            )
            if not (level := [*islice(chain.from_iterable(parts), DEFAULT_PARTS)]):
                return
        self.reading.stop(node.at, owner, _TOO_DEEP)

    def value(self, node: Node, owner: str, type_: Type) -> object:
        if self.depth == DEFAULT_NESTING:
            self.reading.stop(node.at, owner, _TOO_DEEP)
        self.depth += 1
        value = self.of_type(node, owner, type_)
        self.depth -= 1
        return value

    def of_type(self, node: Node, owner: str, type_: Type) -> object:
        match type_ := unsized(type_):
            case Optional(item):
                if isinstance(node, Scalar) and node.is_null:
                    return None
                if isinstance(item, Optional) and isinstance(node, Pairs):
                    match node.pairs:
                        case [(key, inner)] if key.text == PRESENT:
                            value = self.value(inner, owner, item)
                            is_none = value is None or is_wrapped(type_, value)
                            return {PRESENT: value} if is_none else value
                return self.value(node, owner, item)
            case List(item) | Array(item):
                items = self.reading.items(node, owner)
                length = type_.length if isinstance(type_, Array) else len(items)
                if isinstance(node, Items) and len(items) != length:
                    message = (
                        f"the default has {len(items)} items; {type_} has {length}"
                    )
                    self.reading.report(node.at, owner, message)
                return [self.value(each, owner, item) for each in items]
            case Map():
                return self.pairs(node, owner, type_)
            case Sized(item):
                return self.value(node, owner, item)
            case Named(name):
                if name in self.incomplete:
                    return None
                return self.declared(node, owner, self.schema.types[name])
        return self.primitive(node, owner, type_)

    def pairs(self, node: Node, owner: str, type_: Map) -> object:
        is_object = isinstance(type_.key, String)
        nodes: list[tuple[Node, ...]] = []
        if is_object or (isinstance(node, Pairs) and not node.pairs):
            nodes += self.reading.pairs(node, owner)
        else:
            nodes += (
                self.reading.items(n, owner) for n in self.reading.items(node, owner)
            )
        if any(len(pair) != 2 for pair in nodes):
            self.reading.expected(node, owner, "a list of [key, value] pairs")
            return None
        types = type_.key, type_.item
        pairs = [[*map(self.value, pair, [owner] * 2, types)] for pair in nodes]
        if not is_object and len({repr(key) for key, _ in pairs}) < len(pairs):
            self.reading.report(node.at, owner, "the default repeats a key; remove one")
        return dict(map(tuple, pairs)) if is_object else pairs  # type: ignore[arg-type]

    def primitive(self, node: Node, owner: str, type_: Primitive) -> object:
        if isinstance(type_, Number):
            number = self.reading.number(node, owner, "default", type_)
            return number if number is None or math.isfinite(number) else str(number)
        if isinstance(type_, Bool):
            return self.reading.flag(node, owner, "the default")
        text = self.reading.text(node, owner, f"a default of type {type_}")
        if text is None:
            return None
        is_hex = isinstance(type_, Bytes)
        try:
            raw = bytes.fromhex(text) if is_hex else text.encode()
        except ValueError:
            wanted = "pairs of hex digits" if is_hex else "valid Unicode"
            self.reading.expected(node, owner, f"{wanted} as the default")
            return None
        if isinstance(type_.length, Exactly):
            spare = type_.length.size - len(raw)
            if spare < 0 or (spare if is_hex else raw.endswith(b"\0")):
                self.reading.expected(node, owner, f"a default that {type_} can hold")
        return raw.hex() if is_hex else text

    def declared(self, node: Node, owner: str, declaration: Declaration) -> object:
        if isinstance(declaration, Record):
            return self.record(node, owner, declaration)
        noun = declaration.name
        if isinstance(declaration, Enum):
            if declaration.is_flags:
                items = node.items if isinstance(node, Items) else [node]
                flags = [self.member(each, owner, declaration) for each in items]
                return flags_form(declaration, number_in(declaration, flags))
            return self.member(node, owner, declaration)

        key: Node = node
        body: Node = Pairs(node.at, ())
        if isinstance(node, Pairs) and len(node.pairs) == 1:
            key, body = node.pairs[0]
        variants = {variant.name: variant for variant in declaration.variants}
        if not (name := self.reading.choice(key, owner, noun, variants)):
            return None
        fields = self.record(body, owner, variants[name])
        return {name: fields} if fields else name

    def member(self, node: Node, owner: str, enum: Enum) -> object:
        names = {member.value: member.name for member in enum.members}
        if enum.is_open and isinstance(node, Scalar) and not is_name(node.text):
            number = self.reading.integer(node, owner, "default", enum.width)
            return None if number is None else names.get(number, number)
        first = {n: each.name for each in enum.members for n in (each.name, *each.also)}
        name = first.get(self.reading.choice(node, owner, enum.name, first) or "")
        return None if name == enum.absent else name

    def record(self, node: Node, owner: str, record: Record) -> dict[str, object]:
        names = [field.name for field in record.fields]
        optional = [
            field.name
            for field in record.fields
            if field.may_be_left_out or (_declarer(record), field.name) in self.nodes
        ]
        required = [name for name in names if name not in optional]
        given = self.reading.keys(node, owner, required, optional)
        values = {}
        for field in record.fields:
            if field.name in given:
                type_ = field.value_type
                values[field.name] = self.value(given[field.name], owner, type_)
            elif default := self.default(record, field):
                values[field.name] = default.value
        return values
