"""Text from standard input, and to standard output and error, as it comes."""

import io
import json
import sys
from collections.abc import Callable, Iterator
from typing import BinaryIO

import click

from _opwire_common.text import decode_text
from opwire._base.errors import FileError, InvalidInput
from opwire._base.limits import PROMPT_BYTES, check_size
from opwire._base.text import not_text


def show(text: str) -> None:
    if sys.stdout is not None:
        sys.stdout.write(text)
        sys.stdout.flush()


def note(message: str) -> None:
    click.secho(message, err=True, dim=True)


def is_typed() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def piped_text() -> str:
    return _decode(_read(_piped().read))


def piped_lines() -> Iterator[str]:
    stream = _piped()
    while line := _read(stream.readline):
        if not json.detect_encoding(line).startswith("utf-8"):
            line += _read(stream.read)  # its lines do not end at a byte of 10
        yield from _decode(line).split("\n")


def _piped() -> BinaryIO:
    return io.BytesIO() if sys.stdin is None else sys.stdin.buffer


def _read(read: Callable[[int], bytes]) -> bytes:
    try:
        data = read(PROMPT_BYTES + 1)
    except OSError as error:
        raise FileError(f"standard input: cannot read: {error.strerror}") from error
    check_size(len(data), PROMPT_BYTES, "the prompt on standard input")
    return data


def _decode(data: bytes) -> str:
    """Decode, and drop trailing spaces and the last line ending."""
    try:
        lines = decode_text(data).removesuffix("\n").split("\n")
    except UnicodeDecodeError as error:
        raise not_text("standard input", error, InvalidInput) from None
    return "\n".join(line.rstrip(" \t") for line in lines)
