"""JSON that `json.loads` does not take: with comments, spare commas, or any depth."""

import json
import re
from collections.abc import Iterator
from typing import cast

from .._base.limits import JSON_VALUE_NESTING
from .._base.problems import Location, Problem, SourceError
from .._language.tree import Items, Node, Pairs, Scalar

_TOKEN = re.compile(
    r"""(?:\s++ | (?://|\#)[^\n]*+ | /\*(?s:.*?)\*/)*+
    ( "(?:[^"\\\n]++|\\.)*+" | [-+.\w]++ | . | \Z )""",
    re.VERBOSE,
)
_WORD = re.compile(r"true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NON_FINITE = {"NaN": ".nan", "Infinity": ".inf", "-Infinity": "-.inf"}
_CLOSING = {"[": "]", "{": "}"}


def parse_json(text: str, file: str) -> Node:
    tokens = _tokens(text, file)
    # Each entry: where it opened, the mark that closes it, and its keys and values.
    stack: list[tuple[Location, str, list[Node]]] = [(Location(file, 1, 1), "", [])]
    at, token = next(tokens)
    while True:
        start, closing, parts = stack[-1]
        wants_key = closing == "}" and len(parts) % 2 == 0
        if token == closing and (wants_key or closing == "]"):
            stack.pop()
            keys = cast("list[Scalar]", parts[::2])
            stack[-1][2].append(
                Pairs(start, tuple(zip(keys, parts[1::2], strict=True)))
                if wants_key
                else Items(start, tuple(parts))
            )
        elif wants_key and not token.startswith('"'):
            raise _unexpected(at, token, "a name in double quotes")
        elif token in _CLOSING:
            if len(stack) > JSON_VALUE_NESTING:
                message = f"JSON is nested more than {JSON_VALUE_NESTING:,} levels deep"
                raise SourceError([Problem(at, message)])
            stack.append((at, _CLOSING[token], []))
            at, token = next(tokens)
            continue
        else:
            parts.append(_scalar(at, token))

        at, token = next(tokens)
        _, closing, parts = stack[-1]
        if not closing:
            if token:
                raise _unexpected(at, token, "the end of the file")
            return parts[0]
        follows_key = closing == "}" and len(parts) % 2
        if token == (":" if follows_key else ","):
            at, token = next(tokens)
        elif follows_key or token != closing:
            raise _unexpected(
                at, token, "':'" if follows_key else f"',' or {closing!r}"
            )


def _tokens(text: str, file: str) -> Iterator[tuple[Location, str]]:
    """The last is empty."""
    line, line_start = 1, -1
    for match in _TOKEN.finditer(text):
        gap = match.start(), match.start(1)
        if breaks := text.count("\n", *gap):
            line, line_start = line + breaks, text.rindex("\n", *gap)
        yield Location(file, line, gap[1] - line_start), match[1]


def _scalar(at: Location, token: str) -> Scalar:
    if token.startswith('"'):
        try:
            return Scalar(at, json.loads(token), plain=False)
        except json.JSONDecodeError as error:
            problem = error.msg.lower().removesuffix(" at").removesuffix(" starting")
            raise SourceError([Problem(at, f"not valid JSON: {problem}")]) from None
    if token not in _NON_FINITE and not _WORD.fullmatch(token):
        raise _unexpected(at, token, "a value")
    return Scalar(at, _NON_FINITE.get(token, token), plain=True)


def _unexpected(at: Location, token: str, wanted: str) -> SourceError:
    found = repr(token[:40]) if token else "the end of the file"
    return SourceError(
        [Problem(at, f"not valid JSON: expected {wanted}, found {found}")]
    )
