"""Read and write a stored file, which holds either bytes or their hex."""

import re
from contextlib import suppress
from dataclasses import dataclass

from .._base.problems import SourceError, UserError
from .._base.text import decode_text
from .codec import Codec

_COMMENT = re.compile(r"(?:#|//).*")
_DIGITS = re.compile(r"[0-9a-fA-F]+")
_ASCII_SPACE = dict.fromkeys(b" \t\n")  # `split` would make a string of each byte


@dataclass(frozen=True, slots=True)
class Stored:
    data: bytes
    is_hex: bool
    has_comments: bool = False

    def content(self) -> bytes:
        return f"{self.data.hex()}\n".encode() if self.is_hex else self.data


def read_stored(
    content: bytes, file: str, codec: Codec, is_hex: bool | None, *others: Codec
) -> Stored:
    """Where `is_hex` is None, the file's name or content has to settle it."""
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
