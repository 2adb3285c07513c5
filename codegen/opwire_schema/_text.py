"""Read text files as editors save them."""

import codecs
import os
import re
from pathlib import Path, PurePath
from typing import BinaryIO

from ._limits import FILE_BYTES, MIB, check_size
from ._problems import Location, Problem, SourceError, UserError

# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
# UTF-16 has no need of a mark where the text starts with two ASCII characters.
_UNMARKED = re.compile(rb"(?P<le>(?:[\t-~]\0){2})|(?:\0[\t-~]){2}")


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path))
    except OSError as error:
        raise UserError(f"{path}: cannot read it: {error.strerror}") from None
    except ValueError:
        raise UserError(f"{path}: no file can have this name") from None


def read_stream(stream: BinaryIO, file: str) -> bytes:
    """It may have no end, as /dev/zero has none."""
    chunks, size = [], 0
    while chunk := stream.read(MIB):
        chunks.append(chunk)
        check_size(size := size + len(chunk), FILE_BYTES, file, "any input")
    return b"".join(chunks)


def _encoding_of(data: bytes) -> str:
    if unmarked := _UNMARKED.match(data):
        return "utf-16-le" if unmarked["le"] else "utf-16-be"
    return next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")


def is_binary(data: bytes) -> bool:
    """Text has no run of zeros, and nearly every stored length or number has."""
    return "\0\0" in data[:MIB].decode(_encoding_of(data), "replace")


def decode_text(data: bytes, file: str) -> str:
    """Decode UTF-8, or what a byte-order mark says, with every line ending in LF."""
    try:
        text = data.decode(_encoding_of(data)).lstrip(
            "\N{BOM}"
        )  # some tools add a second
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace")
        found = error.object[error.start]
        message = f"byte {found:#04x} is not valid text here; save the file as UTF-8"
        raise SourceError([Problem(location_after(before, file), message)]) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def portable_name(file: str) -> str:
    """A file's name as UTF-8 reads it, so that what we write is alike in any locale."""
    return os.fsencode(PurePath(file).name).decode(errors="replace")


def location_after(start: str, file: str) -> Location:
    """Where the character stands that follows the `start` of a file."""
    return Location(file, start.count("\n") + 1, len(start) - start.rfind("\n"))
