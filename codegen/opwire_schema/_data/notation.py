"""The JSON form as JSON or YAML text, at any depth."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, TypeAlias

import yaml

from .._base.limits import YAML_VALUE_NESTING

_ShowView: TypeAlias = Callable[[memoryview], str]

# What a terminal would act on. Both notations may leave it as it is in double quotes.
_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Text that needs no quotes in YAML 1.1 or 1.2, even inside [ ].
_BARE = re.compile(
    r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[^\W\d][\w./-]*+(?: [\w./-]++)*+"
)
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_WIDTH = 100 if yaml.__with_libyaml__ else sys.maxsize  # PyYAML would break up words

# YAML 1.2's plain scalars. So `no` is text, and so is `010`, which no number accepts.
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NON_FINITE = {".nan": "nan", ".inf": "inf", "+.inf": "inf", "-.inf": "-inf"}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,400}|0x[0-9a-fA-F]+|0o[0-7]+)")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


def to_json(value: object, show_view: _ShowView = memoryview.hex) -> str:
    try:
        text = json.dumps(value, indent=2, ensure_ascii=False, default=show_view)
    except RecursionError:
        return to_line(value, show_view)
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def to_yaml(value: object, show_view: _ShowView = memoryview.hex) -> str:
    """A value as YAML, with lists of scalars in [ ], or as JSON if it is too deep."""

    def events(part: Any, depth: int) -> Iterator[yaml.Event]:
        if depth > YAML_VALUE_NESTING:
            raise RecursionError
        if isinstance(part, dict):
            yield yaml.MappingStartEvent(None, None, True)
            for each in chain.from_iterable(part.items()):
                yield from events(each, depth + 1)
            yield yaml.MappingEndEvent()
        elif isinstance(part, list):
            is_flat = {list, dict}.isdisjoint(map(type, part))
            yield yaml.SequenceStartEvent(None, None, True, flow_style=is_flat)
            for each in part:
                yield from events(each, depth + 1)
            yield yaml.SequenceEndEvent()
        else:
            yield _scalar(show_view(part) if isinstance(part, memoryview) else part)

    start = yaml.StreamStartEvent(), yaml.DocumentStartEvent()
    end = yaml.DocumentEndEvent(), yaml.StreamEndEvent()
    try:
        stream = chain(start, events(value, 1), end)
        text: str = yaml.emit(stream, Dumper=_DUMPER, allow_unicode=True, width=_WIDTH)
    except RecursionError:
        return to_line(value, show_view)
    text = _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    return text.removesuffix("\n...\n").rstrip("\n")


def _scalar(value: object) -> yaml.ScalarEvent:
    if isinstance(value, str):
        style = None if _BARE.fullmatch(value) else '"'
        return yaml.ScalarEvent(None, None, (True, True), value, style=style)
    text = json.dumps(value)
    if isinstance(value, float) and "." not in text:  # YAML 1.1 takes 1e-05 for text
        text = text.replace("e", ".0e")
    return yaml.ScalarEvent(None, None, (True, True), text)


def _counted(view: memoryview) -> str:
    return f"({len(view):,} bytes)"


def to_line(value: object, show_view: _ShowView = _counted) -> str:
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
            text.append("" if part is nothing else json.dumps(part, default=show_view))
            continue
        text.append(marks[0])
        pending.append((marks[1], nothing))
        for index, (key, item) in reversed(list(enumerate(entries))):
            pending.append((f", {key}" if index else key, item))
    return "".join(text)


def plain_meaning(text: str) -> object:
    """What a scalar without quotes means."""
    if text in (word := text.lower(), word.title(), word.upper()) and word in _WORDS:
        return _WORDS[word]
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return _NON_FINITE.get(word, text)
