"""Read text files as editors save them."""

import mmap
import os
from contextlib import suppress
from pathlib import Path, PurePath
from typing import BinaryIO

from _opwire_common import text
from _opwire_common.files import MIB

from .limits import FILE_BYTES, MAPPED_BYTES, check_size
from .problems import Location, Problem, SourceError, UserError


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path))
    except OSError as error:
        raise UserError(f"{path}: cannot read it: {error.strerror}") from None
    except ValueError:
        raise UserError(f"{path}: no file can have this name") from None


def read_mapped(path: Path) -> bytes | mmap.mmap:
    """Read a file, or map it if it is large. A mapped file has no size limit."""
    with suppress(OSError, ValueError):  # which reading it reports
        if path.stat().st_size >= MAPPED_BYTES:
            with path.open("rb") as file:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return read_bytes(path)


def read_stream(stream: BinaryIO, file: str) -> bytes:
    """Read a stream up to the size limit, since one like /dev/zero has no end."""
    chunks, size = [], 0
    while chunk := stream.read(MIB):
        chunks.append(chunk)
        check_size(size := size + len(chunk), FILE_BYTES, file, "input")
    return b"".join(chunks)


def decode_text(data: bytes, file: str, errors: str = "strict") -> str:
    """Decode a file's text, or report the line and column of the first bad byte."""
    try:
        return text.decode_text(data, errors)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace")
        found = error.object[error.start]
        message = f"byte {found:#04x} is not valid text here; save the file as UTF-8"
        raise SourceError([Problem(location_after(before, file), message)]) from None


def portable_name(file: str) -> str:
    """A file's name decoded as UTF-8, so that our output is alike in any locale."""
    return os.fsencode(PurePath(file).name).decode(errors="replace")


def location_after(start: str, file: str) -> Location:
    """The line and column just after `start`, the first characters of a file."""
    return Location(file, start.count("\n") + 1, len(start) - start.rfind("\n"))
