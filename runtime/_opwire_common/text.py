"""Decode text as editors save it, and make it safe to print."""

import json
import re

_CONTROL = re.compile(r"[\0-\x08]")


def decode_text(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, -16 or -32 to text with LF line endings and no byte order mark.

    Raises UnicodeDecodeError.
    """
    text = data.decode(json.detect_encoding(data), errors)
    return text.lstrip("\N{BOM}").replace("\r\n", "\n").replace("\r", "\n")


def is_binary(data: bytes) -> bool:
    """Nearly every stored length or number has two zero bytes in a row.

    So may UTF-16 and UTF-32, but those decode, and to no control characters.
    """
    try:
        return b"\0\0" in data and _CONTROL.search(decode_text(data)) is not None
    except UnicodeDecodeError:
        return True


def printable(text: str) -> str:
    """One line, with whatever a terminal would act on or hide written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
