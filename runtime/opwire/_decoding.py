"""Text as editors save it and as shells pass it, whatever the locale."""

import codecs
import os
import re
from contextlib import suppress
from typing import Any

from opwire._errors import OpwireError

# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# UTF-16 has no need of a mark where the text starts with two ASCII characters.
_UNMARKED = re.compile(rb"(?P<le>(?:[\t-~]\0){2})|(?:\0[\t-~]){2}")
_NUMBER = re.compile(r"[-+]?[0-9]{1,20}(?P<real>(\.[0-9]+)?([eE][-+]?[0-9]+)?)")


def encoding_of(start: bytes) -> str:
    """From the first four bytes. Decoding with it leaves any mark in the text."""
    if unmarked := _UNMARKED.match(start):
        return "utf-16-le" if unmarked["le"] else "utf-16-be"
    return next((name for mark, name in _MARKS if start.startswith(mark)), "utf-8")


def decode_text(data: bytes) -> str:
    """With no byte order mark, and every line ending in LF. Raises as `decode` does."""
    text = data.decode(encoding_of(data)).lstrip("\N{BOM}")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def not_text(
    subject: str, error: UnicodeDecodeError, kind: type[OpwireError]
) -> OpwireError:
    return kind(
        f"{subject} is not {error.encoding.upper()} at byte {error.start}",
        remediation="save the text as UTF-8",
    )


def typed(text: str) -> str:
    """An argument or a typed line. What the locale could not read is tried as UTF-8."""
    try:
        text.encode()
    except UnicodeEncodeError:
        with suppress(UnicodeError):
            return os.fsencode(text).decode()
    return text


def unquoted(value: object) -> Any:
    """Where numbers or flags belong, those that were written in quotes."""
    if isinstance(value, list):
        return [item if isinstance(item, list) else unquoted(item) for item in value]
    if not isinstance(value, str):
        return value
    if number := _NUMBER.fullmatch(value):
        return float(value) if number["real"] else int(value)
    return {"true": True, "false": False}.get(value, value)
