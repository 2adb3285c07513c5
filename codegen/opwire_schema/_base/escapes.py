"""Make text from files safe to show in Markdown."""

import re

from _opwire_common.text import printable

# An underscore inside a word is no markup.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")


def markdown(text: str) -> str:
    """One line that Markdown shows as it is, also in a table."""
    return _MARKUP.sub(r"\\\g<0>", printable(" ".join(text.split())))
