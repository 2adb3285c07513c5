"""Check a conversation, and keep what its authors wrote from passing as markers."""

import json
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from opwire._base.errors import InvalidInput, OpwireError

_EXAMPLE = "such as {'role': 'user', 'content': 'Hello'}"
_TOOL_ROLES = ("tool", "ipython", "function")

Turns = list[dict[str, Any]]


def check_messages(messages: object) -> None:
    if isinstance(messages, str) or not isinstance(messages, Sequence) or not messages:
        raise InvalidInput(f"messages must be a list of one or more dicts, {_EXAMPLE}")
    for i, message in enumerate(messages):
        if not (
            isinstance(message, Mapping)
            and isinstance(message.get("role"), str)
            and (
                isinstance(message.get("content"), str | list)
                or "tool_calls" in message
                or (message["role"] in _TOOL_ROLES and "content" in message)
            )
        ):
            raise InvalidInput(f"messages[{i}] needs a role and content, {_EXAMPLE}")
        if _has_parts(message):
            for part in message["content"]:
                _text_of(part, i)


def fit_contents(turns: Turns, template: str, render: Callable[[Turns], str]) -> Turns:
    """Turn lists of parts and tools' results into text, unless the template reads them.

    Only running a template tells that, and it may differ from one role to the next.
    """
    plain = [
        turn | {"content": _as_text(turn)} if _is_nested(turn) else turn
        for turn in turns
    ]
    groups: dict[object, dict[int, dict[str, Any]]] = {}
    for i, turn in enumerate(turns):
        if _is_nested(turn) and ("text" in template or not _has_parts(turn)):
            groups.setdefault(
                (turn["role"], type(turn["content"]), _has_parts(turn)), {}
            )[i] = turn
    fitted = plain.copy()
    for group in groups.values():
        with suppress(OpwireError):
            if _is_read(group, plain, render):
                fitted = [group.get(i, turn) for i, turn in enumerate(fitted)]
    return fitted


def _is_read(
    group: dict[int, dict[str, Any]], plain: Turns, render: Callable[[Turns], str]
) -> bool:
    """Whether the template shows these messages' contents, and not as Python's repr."""
    blank = {i: turn | {"content": ""} for i, turn in group.items()}
    text, without = (
        render([some.get(i, turn) for i, turn in enumerate(plain)])
        for some in (group, blank)
    )
    reprs = {str(turn["content"]) for turn in group.values()}
    reprs.difference_update(map(_as_text, group.values()))  # such as a number's
    return text != without and not any(each in text for each in reprs)


def _is_nested(turn: Mapping[str, Any]) -> bool:
    if turn["role"] in _TOOL_ROLES:
        return not isinstance(turn.get("content", ""), str)
    return isinstance(turn.get("content"), list)


def _has_parts(turn: Mapping[str, Any]) -> bool:
    """Whether the content is a list of parts. A tool's may be any other list too."""
    if not isinstance(content := turn.get("content"), list):
        return False
    return turn["role"] not in _TOOL_ROLES or any(
        isinstance(part, Mapping) and part.get("type") == "text" and "text" in part
        for part in content
    )


def _as_text(turn: dict[str, Any]) -> str:
    if _has_parts(turn):
        return "".join(part["text"] for part in turn["content"])
    return json.dumps(turn["content"], ensure_ascii=False)


def _text_of(part: object, message: int) -> str:
    match part:
        case {"type": "text", "text": str(text)}:
            return text
    raise InvalidInput(
        f"messages[{message}] has the part {part!r:.60}, expected only text, such as "
        "{'type': 'text', 'text': 'Hello'}"
    )


def new_tag() -> str:
    """Text that no message holds. Digits pass through every filter of a template."""
    return f"9{int.from_bytes(os.urandom(12)):029}"


class Disguise:
    """Replaces the first character of each marker, until the markers have been found.

    A template copies, trims and quotes the text it is given, so positions are lost, but
    a tag inside the text goes wherever that does.
    """

    def __init__(self) -> None:
        self._tag = new_tag()

    def hide(self, value: Any, markers: Collection[str]) -> Any:
        """`value`, which is of JSON's types, with no marker in any of its strings."""
        try:
            return self._hidden(value, markers)
        except RecursionError:
            raise InvalidInput("the messages or tools are nested too deeply") from None

    def _hidden(self, value: Any, markers: Collection[str]) -> Any:
        hide = self._hidden
        if isinstance(value, dict):
            return {hide(k, markers): hide(v, markers) for k, v in value.items()}
        if isinstance(value, list):
            return [hide(item, markers) for item in value]
        if not isinstance(value, str):
            return value
        starts = _starts(value, markers)
        pieces = list(value) if starts else [value]
        for at in starts:
            pieces[at] = f"{self._tag}{ord(value[at]):07}"
        return "".join(pieces)

    def restore(self, text: str) -> str:
        return re.sub(
            self._tag + "(0[0-9]{6}|10[0-9]{5})", lambda m: chr(int(m[1])), text
        )


def _starts(text: str, markers: Collection[str]) -> set[int]:
    """Find each marker, and any start of one that the next string may complete."""
    starts, end = set(), len(text.rstrip())
    for marker in markers:
        at = text.find(marker)
        while at >= 0:
            starts.add(at)
            at = text.find(marker, at + 1)
        last = range(max(0, end - len(marker)), end)
        if text.find(marker[0], last.start, end) >= 0:
            starts.update(at for at in last if marker.startswith(text[at:end]))
    return starts
