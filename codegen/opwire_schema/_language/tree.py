"""YAML as a tree of located text.

Scalars are never resolved here. Only their reader knows whether `no` is a name and
`010` a mistake, so YAML's own guesses never come into play.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NoReturn, TypeAlias

import yaml

from .._base import limits
from .._base.problems import Location, Problem, SourceError
from .events import location_of, read_events


@dataclass(frozen=True, slots=True)
class Scalar:
    at: Location
    text: str
    plain: bool  # written without quotes

    @property
    def is_null(self) -> bool:
        return self.plain and self.text in ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True, slots=True)
class Items:
    at: Location
    items: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Pairs:
    """A mapping. A repeated key stays in it, so that both values get checked."""

    at: Location
    pairs: tuple[tuple[Scalar, Node], ...]


Node: TypeAlias = Scalar | Items | Pairs


def parse_tree(text: str, file: str, nesting: int = limits.SCHEMA_NESTING) -> Node:
    """Parse one YAML document. A syntax error raises: nothing past it can be read."""
    limits.check_size(len(text), limits.YAML_CHARACTERS, file, "YAML")
    return read_events(text, file, lambda events: _Composer(file, nesting).read(events))


def join_surrogates(text: str) -> str:
    """JSON escapes some characters as two surrogates, which PyYAML leaves apart."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


@dataclass(slots=True)
class _Open:
    """A list or a mapping that is being filled."""

    at: Location
    anchor: str | None = None
    is_mapping: bool = False
    children: list[Node] = field(default_factory=list)
    size: int = 1  # in nodes, with its aliases written out
    height: int = 0


class _Composer:
    """Builds the tree from parser events, with aliases and merge keys applied."""

    def __init__(self, file: str, nesting: int) -> None:
        self.file = file
        self.nesting = nesting
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # with size and height
        self.aliased = 0
        self.stack = [_Open(Location(file, 1, 1))]

    def read(self, events: Iterator[yaml.Event]) -> Node:
        document = self.stack[0]
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                self.start(event, location_of(event.start_mark, self.file))
            elif isinstance(event, yaml.CollectionEndEvent):
                done = self.stack.pop()
                at, children = done.at, tuple(done.children)
                node = (
                    self.mapping(at, children)
                    if done.is_mapping
                    else Items(at, children)
                )
                self.add(node, done.size, done.height, done.anchor)
            elif isinstance(event, yaml.DocumentStartEvent) and document.children:
                at = location_of(event.start_mark, self.file)
                self.fail(at, "a second YAML document starts; keep one")
        return (*document.children, Scalar(document.at, "", plain=True))[0]

    def start(self, event: yaml.NodeEvent, at: Location) -> None:
        self.check_depth(at, 0)
        tag = getattr(event, "tag", None)
        if tag and not tag.removeprefix("tag:yaml.org,2002:").isalpha():
            self.fail(at, f"YAML tag {tag!r} has no meaning here; quote or remove it")
        if isinstance(event, yaml.ScalarEvent):
            plain = not event.style and tag != "tag:yaml.org,2002:str"
            size = 1 + len(event.value) // limits.NODE_CHARACTERS
            self.add(Scalar(at, event.value, plain), size, 0, event.anchor)
        elif isinstance(event, yaml.AliasEvent):
            self.alias(event.anchor or "", at)
        else:
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            self.stack.append(_Open(at, event.anchor, is_mapping))

    def add(self, node: Node, size: int, height: int, anchor: str | None) -> None:
        parent = self.stack[-1]
        parent.children.append(node)
        parent.size += size
        parent.height = max(parent.height, height + 1)
        if anchor:
            self.anchors[anchor] = node, size, height

    def alias(self, anchor: str, at: Location) -> None:
        if anchor not in self.anchors:
            self.fail(at, f"alias *{anchor} needs a complete &{anchor} before it")
        node, size, height = self.anchors[anchor]
        self.check_depth(at, height)
        self.aliased += size
        if self.aliased > limits.ALIAS_NODES:
            most = f"{limits.ALIAS_NODES:,}"
            self.fail(at, f"aliases expand to more than {most} YAML nodes")
        self.add(node, size, height, None)

    def check_depth(self, at: Location, height: int) -> None:
        if len(self.stack) - 1 + height > self.nesting:
            self.fail(at, f"YAML is nested more than {self.nesting:,} levels deep")

    def mapping(self, at: Location, children: tuple[Node, ...]) -> Pairs:
        pairs: list[tuple[Scalar, Node]] = []
        seen: set[str] = set()
        merged: dict[str, int] = {}  # where in `pairs` each merged key stands
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, Scalar):
                self.fail(key.at, "a key must be a name, not a list or a mapping")
            if key.plain and key.text == "<<":
                for pair in self.merge_sources(value):
                    if pair[0].text not in seen:
                        seen.add(pair[0].text)
                        merged[pair[0].text] = len(pairs)
                        pairs.append(pair)
            elif key.text in merged:
                pairs[merged.pop(key.text)] = key, value
            else:
                seen.add(key.text)
                pairs.append((key, value))
        return Pairs(at, tuple(pairs))

    def merge_sources(self, value: Node) -> Iterator[tuple[Scalar, Node]]:
        for source in value.items if isinstance(value, Items) else (value,):
            if not isinstance(source, Pairs):
                self.fail(source.at, "'<<' merges a mapping, or a list of mappings")
            yield from source.pairs

    def fail(self, at: Location, message: str) -> NoReturn:
        raise SourceError([Problem(at, message)])
