"""A stored value for people to read: references by name, and long bytes by digest."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from .._model.containment import Containment
from .._model.schema import PRESENT, Record, Union
from .._model.types import Array, Float, List, Map, Type, present
from .._targets.python.classes import support_name
from .._targets.python.names import Names
from .._targets.python.support import accept
from .._targets.python.support.flat_unknown import KEY, unknown_of
from .._targets.python.support.spaces import links_of
from .codec import Codec, float_in_text
from .unknown import ROOT_KEY, essence

BRIEF = "$brief"  # marks a text that leaves things out
BOXED = ""  # the one field of an Item that stands for a referenced number or text

_OFFSET = "an offset"  # in an unknown slot
_LONG = 32  # bytes
_LONGEST_LABEL = 100
_LABEL_HOPS = 3  # references that are followed in search of a name


@dataclass(eq=False, slots=True)
class Item:
    """A record or a variant. Its fields hold the JSON form, Items, Links and Blobs."""

    name: str
    is_variant: bool = False
    fields: dict[str, Any] = field(default_factory=dict)
    defaults: set[str] = field(default_factory=set)  # the fields that have theirs


@dataclass(eq=False, slots=True)
class Link:
    target: Item
    text: str = ""


class Blob(NamedTuple):
    size: int
    content: bytes  # or its digest, where it is long

    @classmethod
    def of(cls, data: bytes | memoryview) -> "Blob":
        is_long = len(data) > _LONG
        return cls(len(data), hashlib.sha256(data).digest() if is_long else bytes(data))

    def __str__(self) -> str:
        if self.size > _LONG:
            return f"{self.size:,} bytes, sha256:{self.content[:8].hex()}"
        return self.content.hex()


class Outline:
    """The `root` of a value, and its `items`, parents first.

    A reference that dangles stays a number.
    """

    def __init__(self, codec: Codec, value: object) -> None:
        self._schema, self._survey = codec.schema, codec.editor.survey(
            value, thaws=True
        )
        self._enum, self._label = cache(codec.text_form), cache(self._label_of)
        self._names, classes = Names(codec.schema), Containment(codec.schema).classes
        python = self._names.classes | {
            n: c for n, (_, c) in self._names.imported.items()
        }
        records = {python[name]: record for name, record in classes.items()}
        places = [(batch, n) for batch in self._survey.batches for n in batch.nodes]
        self._items = {id(node): Item(BOXED) for _, node in places}
        self._links: list[tuple[Link, int, Any]] = []
        self.root = self._part(codec.schema.root, self._survey.value)
        for batch, node in places:
            if not self._items[id(node)].fields:  # or its list has filled it, as a box
                self._fill(batch, node, records[type(node).__name__])
        self._name_links()
        self.items = [*self._items.values()]

    @property
    def has_unread_data(self) -> bool:
        """Whether an unknown slot may lead to data, which the outline then lacks."""
        return any(_OFFSET in e.fields.get(KEY, {}).values() for e in self.items)

    def _fill(self, batch: Any, node: Any, record: Record) -> None:
        attributes, links = self._names.fields(record), links_of(batch.shape)
        item = self._items[id(node)]
        item.name = record.name
        for each in record.fields:
            held = getattr(node, attribute := attributes[each.name])
            if reference := links.references.get(attribute):
                part = self._linked(batch, reference, held)
            elif attribute in links.boxed and held:
                part = [self._boxed(present(each.value_type), box) for box in held]
            else:
                part = self._part(each.value_type, held)
            item.fields[each.name] = part
            default = each.default.value if each.default else None
            shown = str(part) if isinstance(part, Blob) else part
            if shown == default and (part != 0 or repr(part) == repr(default)):
                item.defaults.add(each.name)
        if unknown := _unknown_part(node):
            item.fields[KEY] = unknown

    def _boxed(self, list_type: Type, box: Any) -> Item:
        assert isinstance(list_type, List | Array)
        item = self._items[id(box)]
        item.fields[BOXED] = self._part(list_type.item, box.value)
        return item

    def _linked(self, batch: Any, reference: Any, held: Any) -> Any:
        def link(number: Any) -> Any:
            target = self._survey.found(batch, reference, number)
            if id(target) not in self._items:
                return target
            space = self._survey.space(batch, reference)
            self._links.append((made := Link(self._items[id(target)]), number, space))
            return made

        return reference.each([held], link)[0]

    def _part(self, type_: Type, value: Any) -> Any:
        """The type bounds the recursion, which stops at a record."""
        if item := self._items.get(id(value)):
            item.is_variant = isinstance(self._schema.named(present(type_)), Union)
            return item
        if value is None or type(value) in (int, str, bool):
            return value
        if type(value).__name__ == "NestedNone":
            return {PRESENT * value.depth: None}
        match present(type_):
            case List(inner) | Array(inner):
                return [self._part(inner, each) for each in value]
            case Map(key, inner):
                pairs = ((self._part(key, k), v) for k, v in value.items())
                return {str(k): self._part(inner, v) for k, v in pairs}
            case Float() as number:
                return float_in_text(value, getattr(accept, support_name(number)))
        if isinstance(value, bytes | memoryview):
            return Blob.of(value)
        return self._enum(value)

    def _name_links(self) -> None:
        """Label each link by name, and by number too unless the name is unique."""

        @cache
        def counts(space: Any) -> Counter[str]:
            entries = (self._items[id(e)] for e in space.entries if e is not None)
            return Counter(self._label(each, _LABEL_HOPS) for each in entries)

        for link, number, space in self._links:
            label = self._label(link.target, _LABEL_HOPS)
            is_unique = label and counts(space)[label] == 1
            link.text = (
                f"-> {label}" if is_unique else f"-> [{number}] {label}".rstrip()
            )

    def _label_of(self, item: Item, hops: int) -> str:
        """An item's name, or else a label made of its plain fields and references."""
        if name := name_of(item):
            return name
        words = []
        for key, part in item.fields.items():
            if isinstance(part, Link) and hops:
                words.append(self._label(part.target, hops - 1))
            elif key not in item.defaults and isinstance(
                part, str | float | int | Blob
            ):
                words.append(
                    f"{key}={_word(part)}" if len(item.fields) > 1 else _word(part)
                )
        label = " ".join(filter(None, words)) or item.name * item.is_variant
        return label if len(label) <= _LONGEST_LABEL else f"{label[:_LONGEST_LABEL]}..."


def name_of(item: Item) -> str | None:
    name = item.fields.get("name")
    return name if isinstance(name, str) and name else None


def _word(part: object) -> str:
    if isinstance(part, Blob) and part.size <= _LONG and part.content.isascii():
        return text if (text := part.content.decode()).isprintable() else str(part)
    return str(part)


def _unknown_part(node: object) -> dict[str, Any]:
    """What a record holds beyond its schema, less the offsets that may move."""
    unknown = unknown_of(node)
    found: dict[str, Any] = {
        f"slot {slot}": _OFFSET if content is None else Blob.of(content)
        for slot, content in unknown.get("slots", {}).items()
    }
    if outside := unknown.get("outside"):
        names = "header", "trailer", "following", "identifier"
        parts: Any = *essence(outside), outside.get("identifier")
        found |= {n: Blob.of(p) for n, p in zip(names, parts, strict=True) if p}
    if "padding" in unknown:
        found["padding"] = Blob.of(unknown["padding"])
    return found


def brief_form(part: object) -> Any:
    """A part of an outline as JSON, without the fields that have their defaults."""
    holder = [part]
    pending: list[tuple[Any, Any]] = [(holder, 0)]
    while pending:
        container, key = pending.pop()
        part = container[key]
        if isinstance(part, Item) and part.name == BOXED:
            container[key] = part.fields[BOXED]
            pending.append((container, key))
        elif isinstance(part, Item):
            fields = {k: v for k, v in part.fields.items() if k not in part.defaults}
            pending += ((fields, name) for name in fields)
            variant = {part.name: fields} if fields else part.name
            container[key] = variant if part.is_variant else fields
        elif isinstance(part, list | dict):
            container[key] = copy = part.copy()
            keys = copy if isinstance(copy, dict) else range(len(copy))
            pending += ((copy, each) for each in keys)
        elif isinstance(part, Link | Blob):
            container[key] = part.text if isinstance(part, Link) else str(part)
    return holder[0]


def brief_text_form(codec: Codec, value: object) -> Any:
    """The form for `decode --brief`, with the mark by which `encode` refuses it."""
    form = brief_form(Outline(codec, value).root)
    return {BRIEF: True, **(form if isinstance(form, dict) else {ROOT_KEY: form})}
