"""Read text files as editors save them."""

import codecs
import re
from pathlib import Path

from ._problems import Location, Problem, SourceError, UserError

# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)

# An underscore inside a word is no markup.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"{path}: cannot read it: {error.strerror}") from None
    except ValueError:
        raise UserError(f"{path}: no file can have this name") from None


def decode_text(data: bytes, file: str) -> str:
    """Decode UTF-8, or what a byte-order mark says, with every line ending in LF."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace")
        found = error.object[error.start]
        message = f"byte {found:#04x} is not valid text here; save the file as UTF-8"
        raise SourceError([Problem(location_after(before, file), message)]) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def location_after(start: str, file: str) -> Location:
    """Where the character stands that follows the `start` of a file."""
    return Location(file, start.count("\n") + 1, len(start) - start.rfind("\n"))


def printable(text: str) -> str:
    """One line, with whatever a terminal would act on or hide written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def markdown(text: str) -> str:
    """One line that Markdown shows as it is, also in a table."""
    return _MARKUP.sub(r"\\\g<0>", printable(" ".join(text.split())))
