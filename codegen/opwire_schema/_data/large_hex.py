"""Print text that has gigabytes of hex in it, a piece at a time."""

import re
import secrets
from collections.abc import Iterator

_LARGE = 1024  # bytes
_PIECE = 1 << 20


class LargeHex:
    """Placeholders for large bytes in a text, which `pieces` replaces with hex."""

    def __init__(self) -> None:
        self._views: list[memoryview] = []
        self._mark = f"0{secrets.token_hex(16)}-"  # a digit first, so YAML quotes it

    def of(self, raw: memoryview) -> str:
        if len(raw) < _LARGE:
            return raw.hex()
        self._views.append(raw)
        return f"{self._mark}{len(self._views) - 1}"

    def pieces(self, text: str) -> Iterator[bytes]:
        for index, part in enumerate(re.split(rf"{self._mark}(\d+)", f"{text}\n")):
            if index % 2 == 0:
                yield part.encode(errors="backslashreplace")
                continue
            view = self._views[int(part)]
            for at in range(0, len(view), _PIECE):
                yield view[at : at + _PIECE].hex().encode()


class LargeNumbers(LargeHex):
    """The same for flatc's JSON, where any bytes are a list of numbers on one line."""

    def of(self, raw: memoryview) -> str:
        self._views.append(raw)
        return f"{self._mark}{len(self._views) - 1}"

    def pieces(self, text: str) -> Iterator[bytes]:
        for index, part in enumerate(re.split(rf'"{self._mark}(\d+)"', f"{text}\n")):
            if index % 2 == 0:
                yield part.encode(errors="backslashreplace")
                continue
            view = self._views[int(part)]
            for at in range(0, len(view) or 1, _PIECE):
                numbers = str(view[at : at + _PIECE].tolist())[1:-1]
                yield f"{', ' if at else '['}{numbers}".encode()
            yield b"]"
