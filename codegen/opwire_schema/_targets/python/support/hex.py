"""Bytes as hex, and back."""

import re

from .errors import DecodeError

_LINE_BREAK = re.compile(r"[\r\n]")
_NOT_HEX = re.compile(r"[^0-9a-fA-F]")


def hex_encode(data: bytes | bytearray | memoryview) -> str:
    """Write bytes as one line of lower-case hex."""
    return memoryview(data).hex()


def hex_decode(text: str) -> bytes:
    """Read hex of either case, without its line breaks and surrounding white space."""
    lines = _LINE_BREAK.split(text.removeprefix("\ufeff"))
    digits = "".join(line.strip() for line in lines)
    if stray := _NOT_HEX.search(digits):
        problem = f"{stray[0]!r} is not a hex digit"
        raise DecodeError(problem, "invalid_hex", stray.start() // 2)
    if len(digits) % 2:
        problem = f"the hex has {len(digits)} digits, an odd number; is it cut short?"
        raise DecodeError(problem, "invalid_hex", len(digits) // 2)
    return bytes.fromhex(digits)
