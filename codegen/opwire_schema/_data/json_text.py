"""Have `json` read text with comments, with last commas, or of great depth."""

import json
import math
import re
import sys
from contextlib import suppress
from itertools import accumulate
from json.scanner import py_make_scanner  # type: ignore[attr-defined]
from typing import Any

from .._base.limits import JSON_VALUE_NESTING
from .._base.problems import UserError

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
# Each first matches what only looks like it, and has the thing itself as its group.
_COMMENT = re.compile(rf"{_STRING}|((?://|#).*|/\*(?s:.*?)(?:\*/|\Z))")
_LAST_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*+,|(,)(?=\s*+[\]}}])")
_BRACKET = re.compile(rf"{_STRING}|([\[{{])|([\]}}])")


def as_plain_json(text: str) -> str:
    """The text with spaces for its comments and last commas, so that nothing moves."""
    for pattern in _COMMENT, _LAST_COMMA:
        text = pattern.sub(lambda m: re.sub(".", " ", m[1]) if m[1] else m[0], text)
    return text


def parse_json(text: str, file: str) -> Any:
    """Bad syntax is a JSONDecodeError, and a repeated key a plain ValueError."""
    decoder: Any = json.JSONDecoder(object_pairs_hook=_unique, parse_float=_finite)
    with suppress(json.JSONDecodeError, RecursionError):
        return decoder.decode(text)
    text = as_plain_json(text)
    with suppress(RecursionError):
        return decoder.decode(text)

    depth = max(accumulate(len(a) - len(b) for a, b in _BRACKET.findall(text)))
    if depth > JSON_VALUE_NESTING:
        raise UserError(
            f"{file}: JSON is nested more than {JSON_VALUE_NESTING:,} levels"
        )
    # The scanner that is written in Python takes two frames a level, and no C stack.
    decoder.scan_once, limit = py_make_scanner(decoder), sys.getrecursionlimit()
    sys.setrecursionlimit(limit + 2 * depth)
    try:
        return decoder.decode(text)
    finally:
        sys.setrecursionlimit(limit)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("a key is repeated")
    return mapping


def _finite(text: str) -> float | str:
    """Parse a float. One out of range stays text, which no field of numbers takes."""
    return text if math.isinf(number := float(text)) else number
