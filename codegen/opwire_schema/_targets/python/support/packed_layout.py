"""How the reader and the writer are given lengths, sizes, bit fields and versions."""

from collections.abc import Mapping
from typing import Final, Literal, NamedTuple, TypeAlias

from .numbers import Number, bit_field

# A length is the number that holds it, or else is known already. A string can also end
# with a zero byte, a list with the variant of a class, and either with its sized part.
Length: TypeAlias = 'Number | int | Literal["rest", "nul"] | type'
# The lengths that are no Number. That class is no test: each package has its own.
UNSTORED: Final = int, str, type

# By tag or value: the first and last version of each case that some version lacks.
Versions: TypeAlias = Mapping[int, tuple[int, int | None]]
ALWAYS: Versions = {}


class Size(NamedTuple):
    """How a count of bytes is stored: as `bytes / unit + plus`."""

    kind: Number
    unit: int = 1
    plus: int = 0


class Bits:
    """The fields that share a number, with their types' names, from the lowest bit."""

    def __init__(self, word: Number, *fields: tuple[str, str]) -> None:
        self.word = word
        self.fields: list[tuple[str, Number | None, int, int]] = []  # shift, width
        self.used = 0
        for key, name in fields:
            kind, width = (
                (None, 1) if name == "bool" else (bit_field(name), int(name[1:]))
            )
            self.fields.append((key, kind, self.used, width))
            self.used += width


def is_stored(versions: Versions, number: int, version: int) -> bool:
    since, until = versions.get(number, (0, None))
    return since <= version and (until is None or version <= until)
