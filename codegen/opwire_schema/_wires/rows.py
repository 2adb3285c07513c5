"""The rows of an annotated file, and how paths and values are shown in them."""

import json
from dataclasses import dataclass
from typing import Protocol

from .._model.schema import Choice, Union, cases_of, is_absent
from .._model.types import Number, is_f32

_LONGEST_PATH = 400  # characters; spelling out every deep path would be quadratic


class Fault(Protocol):
    """The DecodeError of a generated package."""

    kind: str
    offset: int
    path: str


@dataclass(slots=True)
class Row:
    """Some bytes of a file, and what they mean."""

    start: int
    end: int
    path: str
    value: str
    fault: Fault | None = None


def extended(path: str, key: str | int) -> str:
    path += f"[{key}]" if isinstance(key, int) else f".{key}" if path else key
    if len(path) > _LONGEST_PATH:
        return f"{path[: _LONGEST_PATH // 2]} ... {path[-_LONGEST_PATH // 3 :]}"
    return path


def quoted(raw: bytes) -> str:
    try:
        return json.dumps(raw.decode(), ensure_ascii=False)
    except UnicodeDecodeError:
        return "(not text)"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def shown_number(type_: Number, value: float) -> str:
    if is_f32(type_):
        import numpy  # slow to import

        value = float(str(numpy.float32(value)))  # in the fewest digits
    return str(value)


def shown_cases(choice: Choice) -> dict[int, str]:
    noun = "tag " * isinstance(choice, Union)
    return {
        number: f"{'absent' if is_absent(choice, case) else case.name} ({noun}{number})"
        for number, case in cases_of(choice).items()
    }
