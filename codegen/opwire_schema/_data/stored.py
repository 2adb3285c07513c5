"""Read and write a stored file, which holds either bytes or their hex."""

import re
from contextlib import suppress
from dataclasses import dataclass

from .._base.limits import FILE_BYTES, check_size
from .._base.problems import SourceError, UserError
from .._base.text import decode_text
from .._wires.interface import Data, Pieces
from .codec import Codec

_COMMENT = re.compile(r"(?:#|//).*")
_START = 4096  # bytes, among which a FlatBuffer has a zero
_DIGITS = re.compile(r"[0-9a-fA-F]+")
_ASCII_SPACE = dict.fromkeys(b" \t\n")  # `split` would make a string of each byte


@dataclass(frozen=True, slots=True)
class Stored:
    data: Data
    is_hex: bool
    has_comments: bool = False


def file_content(pieces: Pieces, is_hex: bool) -> Pieces:
    return [*(each.hex().encode() for each in pieces), b"\n"] if is_hex else pieces


def read_stored(
    content: Data, file: str, codec: Codec, is_hex: bool | None, *others: Codec
) -> Stored:
    """Read a file's bytes or hex. With `is_hex` None, its name or content decides."""
    if not isinstance(content, bytes):  # which is large, and mapped
        if is_hex is False or (not is_hex and b"\0" in content[:_START]):
            return Stored(content, is_hex=False)
        check_size(len(content), FILE_BYTES, file, "hex")
        content = bytes(content)
    if is_hex is None:
        is_hex = file.lower().endswith(".hex") or all(
            _is_hex(content, file, each) for each in (codec, *others)
        )
    if not is_hex:
        return Stored(content, is_hex=False)
    try:
        has_comments = bool(_COMMENT.search(decode_text(content, file)))
        return Stored(_from_hex(content, file, codec), True, has_comments)
    except ValueError as error:
        raise UserError(f"{file}: {error}") from None


def _from_hex(content: bytes, file: str, codec: Codec) -> bytes:
    data: bytes = codec.package.hex_decode(_digits(content, file))
    return data


def _digits(content: bytes, file: str) -> str:
    text = _COMMENT.sub("", decode_text(content, file))
    return "".join(text.translate(_ASCII_SPACE).split())


def _is_hex(content: bytes, file: str, codec: Codec) -> bool:
    try:
        if not _DIGITS.fullmatch(_digits(content, file)):
            return False
    except SourceError:
        return False
    if not codec.accepts(content):
        return True
    with suppress(ValueError):
        if codec.accepts(_from_hex(content, file, codec)):
            raise UserError(f"{file}: it reads both ways; give --hex or --binary")
    return False
