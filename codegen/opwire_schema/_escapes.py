"""Make text from files safe to show, in a terminal or in Markdown."""

import re

# An underscore inside a word is no markup.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")


def printable(text: str) -> str:
    """One line, with whatever a terminal would act on or hide written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def markdown(text: str) -> str:
    """One line that Markdown shows as it is, also in a table."""
    return _MARKUP.sub(r"\\\g<0>", printable(" ".join(text.split())))
