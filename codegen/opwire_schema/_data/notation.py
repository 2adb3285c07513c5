"""The JSON form as JSON or YAML text, and back, at any depth."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import yaml

from .._language.tree import located_errors, location_of, parse_events
from .._problems import Location, Problem, SourceError, UserError

# What JSON leaves as it is, and a terminal would act on.
_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

# YAML 1.2's plain scalars. So `no` is text, and so is `010`, which no number accepts.
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NON_FINITE = {".nan": "nan", ".inf": "inf", "+.inf": "inf", "-.inf": "-inf"}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,400}|0x[0-9a-fA-F]+|0o[0-7]+)")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


def to_json(value: object) -> str:
    try:
        text = json.dumps(value, indent=2, ensure_ascii=False)
    except RecursionError:
        return to_line(value)
    return _without_controls(text)


def to_yaml(value: object) -> str:
    try:
        text = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    except RecursionError:
        return to_line(value)  # JSON is YAML too
    return _without_controls(text.removesuffix("\n...\n").removesuffix("\n"))


def _without_controls(text: str) -> str:
    """They stand only inside double quotes, where both notations have this escape."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def to_line(value: object) -> str:
    """JSON on one line, in ASCII. Unlike `json.dumps`, this does not recurse."""
    text = []
    pending: list[tuple[str, object]] = [("", value)]  # text, and the value after it
    nothing = object()
    while pending:
        before, part = pending.pop()
        text.append(before)
        if isinstance(part, dict):
            marks, entries = "{}", [(f"{json.dumps(k)}: ", v) for k, v in part.items()]
        elif isinstance(part, list):
            marks, entries = "[]", [("", item) for item in part]
        else:
            text.append("" if part is nothing else json.dumps(part))
            continue
        text.append(marks[0])
        pending.append((marks[1], nothing))
        for index, (key, item) in reversed(list(enumerate(entries))):
            pending.append((f", {key}" if index else key, item))
    return "".join(text)


def from_text(text: str, file: str) -> Any:
    """Read JSON or YAML. A repeated key is an error in both."""
    if not text.strip():
        raise UserError(f"{file}: it is empty; expected JSON or YAML")
    try:
        return json.loads(text, object_pairs_hook=_unique, parse_float=_finite)
    except json.JSONDecodeError as error:
        if file.lower().endswith(".json"):
            at = Location(file, error.lineno, error.colno)
            raise SourceError([Problem(at, f"not valid JSON: {error.msg}")]) from None
    except (ValueError, RecursionError):
        pass  # the YAML reader takes any depth, and knows where a fault is
    with located_errors(text, file):
        return _compose(parse_events(text), file)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("a key is repeated")
    return mapping


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(f"{text} is out of range for any float")
    return number


def _plain(text: str) -> object:
    """What a scalar without quotes means."""
    if text in (word := text.lower(), word.title(), word.upper()) and word in _WORDS:
        return _WORDS[word]
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return _NON_FINITE.get(word, text)


@dataclass(slots=True)
class _Open:
    """A list or mapping that is being filled."""

    value: Any = field(default_factory=list)
    anchor: str | None = None
    key: str | None = None  # in a mapping, the key that waits for its value


def _compose(events: Iterable[yaml.Event], file: str) -> Any:
    def fault(message: str) -> SourceError:
        return SourceError([Problem(location_of(event, file), message)])

    documents = _Open()
    stack = [documents]
    anchors: dict[str | None, object] = {}
    for event in events:
        top = stack[-1]
        if isinstance(event, yaml.CollectionEndEvent):
            anchors[top.anchor] = stack.pop().value
        if not isinstance(event, yaml.NodeEvent):
            continue
        if top is documents and top.value:
            raise fault("a second YAML document starts; keep one")
        if isinstance(top.value, dict) and top.key is None:
            if not isinstance(event, yaml.ScalarEvent):
                raise fault("a key must be a name")
            if event.value in top.value:
                raise fault(f"repeated key {event.value!r}; remove one")
            top.key = event.value
            continue

        value: object
        if isinstance(event, yaml.ScalarEvent):
            value = anchors[event.anchor] = _scalar(event)
        elif isinstance(event, yaml.CollectionStartEvent):
            value = {} if isinstance(event, yaml.MappingStartEvent) else []
            stack.append(_Open(value, event.anchor))
        elif event.anchor in anchors:
            value = anchors[event.anchor]
        else:
            raise fault(f"alias *{event.anchor} needs a complete anchor before it")
        if isinstance(top.value, dict):
            top.value[top.key], top.key = value, None
        else:
            top.value.append(value)
    if not documents.value:
        raise UserError(f"{file}: it holds only comments; expected JSON or YAML")
    return documents.value[0]


def _scalar(event: yaml.ScalarEvent) -> object:
    if not event.style and event.tag != "tag:yaml.org,2002:str":
        return _plain(event.value)
    # JSON escapes some characters as two surrogates, which PyYAML leaves apart.
    text: str = event.value
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


class _Dumper(yaml.SafeDumper):
    """Quotes text that YAML 1.1 or 1.2 would take for anything else."""

    def text(self, text: str) -> yaml.Node:
        is_plain = text.isprintable() and _plain(text) == text
        style = None if is_plain else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def items(self, items: list[object]) -> yaml.Node:
        is_flat = not any(isinstance(item, list | dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, is_flat)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(list, _Dumper.items)
