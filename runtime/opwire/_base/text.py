"""Read text from shells and config files, in any locale."""

import os
import re
from contextlib import suppress
from typing import Any

from opwire._base.errors import OpwireError

_NUMBER = re.compile(r"[-+]?[0-9]{1,20}(?P<real>(\.[0-9]+)?([eE][-+]?[0-9]+)?)")


def not_text(
    subject: str, error: UnicodeDecodeError, kind: type[OpwireError]
) -> OpwireError:
    return kind(
        f"{subject} is not {error.encoding.upper()} at byte {error.start}",
        remediation="save the text as UTF-8",
    )


def typed(text: str) -> str:
    """Read an argument or typed line as UTF-8, if the locale could not decode it."""
    try:
        text.encode()
    except UnicodeEncodeError:
        with suppress(UnicodeError):
            return os.fsencode(text).decode()
    return text


def unquoted(value: object) -> Any:
    """Convert quoted numbers and booleans, also inside a list, to their values."""
    if isinstance(value, list):
        return [item if isinstance(item, list) else unquoted(item) for item in value]
    if not isinstance(value, str):
        return value
    if number := _NUMBER.fullmatch(value):
        return float(value) if number["real"] else int(value)
    return {"true": True, "false": False}.get(value, value)
