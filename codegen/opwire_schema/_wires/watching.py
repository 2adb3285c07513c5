"""What the wires' traces share: how a path, a member and some bytes are shown."""

import json
from typing import Any

_LONGEST_PATH = 40  # levels; spelling all of every path would take quadratic time


def short_path(reader: Any) -> str:
    whole, half = reader.path, _LONGEST_PATH // 2
    if len(whole) > _LONGEST_PATH:
        reader.path = [*whole[:half], " ... ", *whole[-half:]]
    path: str = reader.where()[0]
    reader.path = whole
    return path


def member_names(package: Any) -> dict[object, str]:
    """The schema's name for each enum member, which Python may spell otherwise."""
    return {
        member: name
        for form in package._json._TABLE.named.values()
        for member, name in getattr(form, "names", {}).items()
    }


def quoted(raw: bytes) -> str:
    try:
        return json.dumps(raw.decode(), ensure_ascii=False)
    except UnicodeDecodeError:
        return "(not text)"
