"""Make text from files safe to show in Markdown."""

import re

from _opwire_common.text import printable

# An underscore inside a word is no markup.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")
# The joiners are invisible, but Persian, Indic scripts and emoji are spelled with them.
_NOT_JOINERS = re.compile("[^\N{ZWNJ}\N{ZWJ}]+")


def markdown(text: str) -> str:
    """One line that Markdown shows as it is, also in a table."""
    line = _NOT_JOINERS.sub(lambda run: printable(run[0]), " ".join(text.split()))
    return _MARKUP.sub(r"\\\g<0>", line)
