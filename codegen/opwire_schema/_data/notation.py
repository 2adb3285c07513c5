"""The JSON form as JSON or YAML text, at any depth."""

import json
import math
import re
from collections.abc import Iterable
from itertools import chain
from json.encoder import encode_basestring
from operator import itemgetter
from typing import Any

from .columns import grouped, regrouped, ungrouped

# What JSON leaves as it is, and a terminal would act on.
_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# The same, and what YAML does not allow as it is.
_YAML_CONTROLS = re.compile(
    "[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
# Text that needs no quotes in YAML 1.1 or 1.2, even inside [ ].
_BARE = re.compile(
    r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[^\W\d][\w./-]*+(?: [\w./-]++)*+"
)
_LONGEST_KEY = 160  # escaped, a longer one may pass the 1,024 that YAML allows
_ROW = 16  # scalars of a YAML list on one line
_INDENT = "  "
_CONSTANTS = {None: "null", True: "true", False: "false"}

# YAML 1.2's plain scalars. So `no` is text, and so is `010`, which no number accepts.
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NON_FINITE = {".nan": "nan", ".inf": "inf", "+.inf": "inf", "-.inf": "-inf"}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,400}|0x[0-9a-fA-F]+|0o[0-7]+)")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


def to_json(value: object) -> str:
    """As `json.dumps` with `indent=2`, which is several times slower."""
    return _Json().text(value)


def to_yaml(value: object) -> str:
    return _Yaml().text(value)


class _Json:
    """Prints a column at a time: all the values that lie at one place of the shape."""

    controls = _CONTROLS

    def text(self, value: object) -> str:
        try:
            [text] = self.column([value], "\n")
        except RecursionError:
            return to_line(value)  # which is YAML too
        if text.isascii() and "\x7f" not in text:
            return text
        # They stand only inside double quotes, where both notations have this escape.
        return self.controls.sub(lambda match: f"\\u{ord(match[0]):04x}", text)

    def column(self, values: list[Any], newline: str) -> list[str]:
        """`newline` breaks a line and indents the next one."""
        kinds, texts = list(map(type, values)), dict[type, Iterable[str]]()
        for kind, group in grouped(values, kinds).items():
            if kind is dict:
                shapes = list(map(tuple, group))
                alike = grouped(group, shapes).items()
                found = {
                    keys: self.objects(keys, each, newline) for keys, each in alike
                }
                texts[kind] = ungrouped(found, shapes)
            elif kind is list:
                texts[kind] = self.lists(group, newline)
            elif kind is str:
                texts[kind] = self.strings(group)
            elif kind is float:
                texts[kind] = self.floats(group)
            else:
                texts[kind] = map(
                    repr if kind is int else _CONSTANTS.__getitem__, group
                )
        return ungrouped(texts, kinds)

    def strings(self, values: Iterable[str]) -> Iterable[str]:
        return map(encode_basestring, values)

    def floats(self, values: list[float]) -> Iterable[str]:
        return map(repr if all(map(math.isfinite, values)) else json.dumps, values)

    def objects(
        self, keys: tuple[str, ...], values: list[Any], newline: str
    ) -> Iterable[str]:
        if not keys:
            return ["{}"] * len(values)
        inner = newline + _INDENT
        labels = (f"{inner}{key.replace('%', '%%')}: %s" for key in self.strings(keys))
        columns = [self.column([*map(itemgetter(key), values)], inner) for key in keys]
        template = f"{{{','.join(labels)}{newline}}}"
        return map(template.__mod__, zip(*columns, strict=True))

    def lists(self, values: list[Any], newline: str) -> Iterable[str]:
        inner = newline + _INDENT
        items = self.column(list(chain.from_iterable(values)), inner)
        bodies = map(f",{inner}".join, regrouped(items, values))
        return [f"[{inner}{body}{newline}]" if body else "[]" for body in bodies]


class _Yaml(_Json):
    """A block is printed with a line break first, which only a key leaves in place."""

    controls = _YAML_CONTROLS

    def text(self, value: object) -> str:
        return super().text(value).lstrip()

    def strings(self, values: Iterable[str]) -> Iterable[str]:
        is_bare = _BARE.fullmatch
        return [each if is_bare(each) else encode_basestring(each) for each in values]

    def floats(self, values: list[float]) -> Iterable[str]:
        """YAML 1.1 takes 1e-05 for text."""
        texts = super().floats(values)
        return [each if "." in each else each.replace("e", ".0e") for each in texts]

    def objects(
        self, keys: tuple[str, ...], values: list[Any], newline: str
    ) -> Iterable[str]:
        if not keys:
            return ["{}"] * len(values)
        template, columns = [], []
        for key, label in zip(keys, self.strings(keys), strict=True):
            column = list(map(itemgetter(key), values))
            kinds = set(map(type, column))
            # A list's dashes stand under its key.
            texts, gap = self.column(column, newline + _INDENT * (dict in kinds)), " "
            if list in kinds or dict in kinds:
                texts, gap = [t if t[0] == "\n" else f" {t}" for t in texts], ""
            label = f"? {label}{newline}" if len(label) > _LONGEST_KEY else label
            template.append(f"{newline}{label.replace('%', '%%')}:{gap}%s")
            columns.append(texts)
        return map("".join(template).__mod__, zip(*columns, strict=True))

    def lists(self, values: list[Any], newline: str) -> Iterable[str]:
        inner, dash = newline + _INDENT, f"{newline}- "
        parts = list(chain.from_iterable(values))
        items = self.column(parts, inner)
        if not {list, dict}.isdisjoint(map(type, parts)):
            bodies = map(dash.join, regrouped(map(str.lstrip, items), values))
            return [dash + body if body else "[]" for body in bodies]
        if max(map(len, values)) <= _ROW:
            return map("[%s]".__mod__, map(", ".join, regrouped(items, values)))
        return [_in_rows(list(each), inner) for each in regrouped(items, values)]


def _in_rows(items: list[str], newline: str) -> str:
    rows = (", ".join(items[at : at + _ROW]) for at in range(0, len(items), _ROW))
    return f"[{f',{newline}'.join(rows)}]"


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
            text.append("" if part is nothing else json.dumps(part, default=_counted))
            continue
        text.append(marks[0])
        pending.append((marks[1], nothing))
        for index, (key, item) in reversed(list(enumerate(entries))):
            pending.append((f", {key}" if index else key, item))
    return "".join(text)


def _counted(view: memoryview) -> str:
    return f"({len(view):,} bytes)"


def plain_meaning(text: str) -> object:
    """What a scalar without quotes means."""
    if text in (word := text.lower(), word.title(), word.upper()) and word in _WORDS:
        return _WORDS[word]
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return _NON_FINITE.get(word, text)
