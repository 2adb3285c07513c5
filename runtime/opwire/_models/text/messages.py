"""Check a conversation, and keep what its authors wrote from passing as markers."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from opwire._base.errors import InvalidInput

_EXAMPLE = "such as {'role': 'user', 'content': 'Hello'}"
_READS_PARTS = re.compile(r"""\.text\b|\[['"]text['"]\]""")


def checked_messages(messages: object, template: str) -> list[dict[str, Any]]:
    """Copies, with each list of parts joined unless the template reads parts itself."""
    if isinstance(messages, str) or not isinstance(messages, Sequence) or not messages:
        raise InvalidInput(f"messages must be a list of one or more dicts, {_EXAMPLE}")
    copies = []
    for i, message in enumerate(messages):
        if not (
            isinstance(message, Mapping)
            and isinstance(message.get("role"), str)
            and (
                isinstance(message.get("content"), str | list)
                or "tool_calls" in message
            )
        ):
            raise InvalidInput(f"messages[{i}] needs a role and content, {_EXAMPLE}")
        copies.append(copy := dict(message))
        if isinstance(parts := message.get("content"), list):
            text = "".join(_text_of(part, i) for part in parts)
            copy["content"] = parts if _READS_PARTS.search(template) else text
    return copies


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
    """Where a marker starts, or the start of one that the next string may complete."""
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
