"""YAML as a tree of located text.

Scalars are never resolved here. Only their reader knows whether `no` is a name and
`010` a mistake, so YAML's own guesses never come into play.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

import yaml

from .._problems import Location, Problem, SourceError
from .._text import location_after

MAX_NESTING = 100
MAX_NODES = 1_000_000  # counting an alias as all that it stands for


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


def parse_tree(text: str, file: str) -> Node:
    """Parse one YAML document. A syntax error raises: nothing past it can be read."""
    with located_errors(text, file):
        return _Composer(text, file).document()


def parse_events(text: str) -> Iterator[yaml.Event]:
    loader: Any = yaml.SafeLoader(text)
    try:
        while loader.check_event():
            yield loader.get_event()
    except (ValueError, OverflowError):  # PyYAML leaves these to `chr` and `int`
        problem = "this number is too large for an escape or a directive"
        raise yaml.MarkedYAMLError(None, None, problem, loader.get_mark()) from None


def location_of(event: yaml.Event, file: str) -> Location:
    assert event.start_mark
    return Location(file, event.start_mark.line + 1, event.start_mark.column + 1)


@contextmanager
def located_errors(text: str, file: str) -> Iterator[None]:
    """Turn PyYAML's complaints about `text` into ours."""
    try:
        yield
        return
    except yaml.reader.ReaderError as error:
        at = location_after(text[: error.position], file)
        message = (
            f"character U+{error.character:04X} is not allowed in YAML; "
            "remove it, or save the file as UTF-8"
        )
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        at = location_after(text[: mark.index if mark else 0], file)
        message = f"not valid YAML: {error.problem}{_syntax_advice(error)}"
    raise SourceError([Problem(at, message)])


def _syntax_advice(error: yaml.MarkedYAMLError) -> str:
    problem = error.problem or ""
    if r"'\t'" in problem:
        return "; YAML does not take tabs, so indent with spaces"
    if "mapping values are not allowed" in problem:
        return "; check the indentation, and quote text that holds ': '"
    if "but got '?'" in problem:
        return "; inside { } or [ ], quote text that holds '?'"
    if error.context and error.context_mark:
        return f" ({error.context} from line {error.context_mark.line + 1})"
    return ""


class _Composer:
    """Builds the tree from parser events, with aliases and merge keys applied."""

    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.events: Iterator[yaml.Event] = parse_events(text)
        self.anchors: dict[str, tuple[Node, int]] = {}  # each with its node count
        self.count = 0

    def document(self) -> Node:
        next(self.events)
        if isinstance(next(self.events), yaml.StreamEndEvent):
            return Scalar(Location(self.file, 1, 1), "", plain=True)
        root = self.node(next(self.events), depth=0)
        next(self.events)
        if not isinstance(after := next(self.events), yaml.StreamEndEvent):
            self.fail(
                location_of(after, self.file), "a second YAML document starts; keep one"
            )
        return root

    def node(self, event: yaml.Event, depth: int) -> Node:
        assert isinstance(event, yaml.NodeEvent)
        at = location_of(event, self.file)
        if depth > MAX_NESTING:
            self.fail(at, f"YAML is nested more than {MAX_NESTING} levels deep")
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event.anchor or "", at)
        tag = getattr(event, "tag", None)
        if tag and not tag.removeprefix("tag:yaml.org,2002:").isalpha():
            self.fail(at, f"YAML tag {tag!r} has no meaning here; quote or remove it")

        before = self.count
        self.count += 1
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            plain = not event.style and tag != "tag:yaml.org,2002:str"
            node = Scalar(at, event.value, plain)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Items(at, self.children(depth))
        else:
            node = self.mapping(at, self.children(depth))
        if event.anchor:
            self.anchors[event.anchor] = node, self.count - before
        return node

    def children(self, depth: int) -> tuple[Node, ...]:
        nodes = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            nodes.append(self.node(event, depth + 1))
        return tuple(nodes)

    def alias(self, anchor: str, at: Location) -> Node:
        if anchor not in self.anchors:
            self.fail(at, f"alias *{anchor} needs a complete &{anchor} before it")
        node, count = self.anchors[anchor]
        self.count += count
        if self.count > MAX_NODES:
            self.fail(at, f"aliases expand to more than {MAX_NODES:,} YAML nodes")
        return node

    def mapping(self, at: Location, children: tuple[Node, ...]) -> Pairs:
        pairs: list[tuple[Scalar, Node]] = []
        merged: dict[str, int] = {}  # where in `pairs` each merged key stands
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, Scalar):
                self.fail(key.at, "a key must be a name, not a list or a mapping")
            if key.plain and key.text == "<<":
                for pair in self.merge_sources(value):
                    if all(pair[0].text != known.text for known, _ in pairs):
                        merged[pair[0].text] = len(pairs)
                        pairs.append(pair)
            elif key.text in merged:
                pairs[merged.pop(key.text)] = key, value
            else:
                pairs.append((key, value))
        return Pairs(at, tuple(pairs))

    def merge_sources(self, value: Node) -> Iterator[tuple[Scalar, Node]]:
        for source in value.items if isinstance(value, Items) else (value,):
            if not isinstance(source, Pairs):
                self.fail(source.at, "'<<' merges a mapping, or a list of mappings")
            yield from source.pairs

    def fail(self, at: Location, message: str) -> NoReturn:
        raise SourceError([Problem(at, message)])
