"""Read and write a stored file, which holds either bytes or their hex."""

import re
from contextlib import suppress
from dataclasses import dataclass

from .._problems import SourceError, UserError
from .._text import decode_text
from .codec import Codec

_HEX_TEXT = re.compile(r"\s*[0-9a-fA-F][0-9a-fA-F\s]*")


@dataclass(frozen=True, slots=True)
class Stored:
    data: bytes
    is_hex: bool

    def content(self) -> bytes:
        return f"{self.data.hex()}\n".encode() if self.is_hex else self.data


def read_stored(content: bytes, file: str, codec: Codec, is_hex: bool | None) -> Stored:
    """Where `is_hex` is None, the file's name or content has to settle it."""
    if is_hex is None:
        is_hex = file.lower().endswith(".hex") or _is_hex(content, file, codec)
    if not is_hex:
        return Stored(content, is_hex=False)
    try:
        return Stored(_from_hex(content, file, codec), is_hex=True)
    except ValueError as error:
        raise UserError(f"{file}: {error}") from None


def _from_hex(content: bytes, file: str, codec: Codec) -> bytes:
    digits = "".join(decode_text(content, file).split())
    data: bytes = codec.package.hex_decode(digits)
    return data


def _is_hex(content: bytes, file: str, codec: Codec) -> bool:
    try:
        if not _HEX_TEXT.fullmatch(decode_text(content, file)):
            return False
    except SourceError:
        return False
    if not codec.accepts(content):
        return True
    with suppress(ValueError):
        if codec.accepts(_from_hex(content, file, codec)):
            raise UserError(f"{file}: it reads both ways; give --hex or --binary")
    return False
