"""Read the text and JSON of a model's folder, or refuse what they describe."""

import json
from pathlib import Path
from typing import Any

from _opwire_common.text import decode_text
from opwire._base.errors import FileError, Unsupported
from opwire._base.files import map_file, parsing
from opwire._base.limits import PARSED_BYTES, check_size
from opwire._base.text import not_text

TRY_OTHER_CONVERTER = "try llama.cpp's converter, convert_hf_to_gguf.py"


def refusal(path: Path, feature: str) -> Unsupported:
    """The error for a valid model that would not come through unchanged."""
    return Unsupported(
        f"{path}: cannot convert {feature}", remediation=TRY_OTHER_CONVERTER
    )


def read_bytes(path: Path) -> bytes:
    data = map_file(path)
    check_size(len(data), PARSED_BYTES, f"{path}: it")
    return data[:]


def read_text(path: Path) -> str:
    try:
        return decode_text(read_bytes(path))
    except UnicodeDecodeError as error:
        raise not_text(f"{path}: the text", error, FileError) from None


def read_json(path: Path, *, optional: bool = False) -> dict[str, Any]:
    """The JSON object in a file. An optional file that is absent reads as empty."""
    with parsing(path):
        if optional and not path.exists():
            return {}
        value = json.loads(read_text(path))
        if not isinstance(value, dict):
            raise TypeError("expected a JSON object")
        return value
