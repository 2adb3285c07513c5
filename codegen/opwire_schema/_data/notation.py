"""The JSON form as JSON or YAML text, at any depth."""

import json
import math
import re

import yaml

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


def plain_meaning(text: str) -> object:
    """What a scalar without quotes means."""
    if text in (word := text.lower(), word.title(), word.upper()) and word in _WORDS:
        return _WORDS[word]
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return _NON_FINITE.get(word, text)


class _Dumper(yaml.SafeDumper):
    """Quotes text that YAML 1.1 or 1.2 would take for anything else."""

    def text(self, text: str) -> yaml.Node:
        is_plain = text.isprintable() and plain_meaning(text) == text
        style = None if is_plain else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def items(self, items: list[object]) -> yaml.Node:
        is_flat = not any(isinstance(item, list | dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, is_flat)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(list, _Dumper.items)
