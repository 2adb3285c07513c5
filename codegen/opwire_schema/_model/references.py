"""What a schema says of the integers that are indices, and of bytes that hold some."""

from dataclasses import dataclass
from typing import NamedTuple

from .._base.problems import Location

ALL = 2**63  # as `keep`


class FieldName(NamedTuple):
    record: str
    field: str

    def __str__(self) -> str:
        return f"{self.record}.{self.field}"


class Target(NamedTuple):
    """A list that is referred to."""

    list: FieldName
    only: str | None = None  # the variant that an entry must be or hold, to be counted

    def __str__(self) -> str:
        return f"{self.only} in {self.list}" if self.only else str(self.list)


@dataclass(frozen=True, slots=True, kw_only=True)
class Reference:
    """A field whose integers are positions in an index space."""

    name: FieldName
    at: Location
    to: tuple[Target, ...]  # the space: these lists, one after another
    via: FieldName | None = None  # the reference that leads to the list's record
    first: int = 0  # the number of the first entry
    none: int | None = None  # the number that refers to nothing
    has_literals: bool = False  # numbers below `first` stand for themselves
    keep: int = 0  # how many entries at the start are never pruned


@dataclass(frozen=True, slots=True, kw_only=True)
class Opaque:
    """A field of bytes that may hold any index, unless `holds` says what they are."""

    name: FieldName
    at: Location
    by: tuple[str, ...] = ()  # the fields that lead from its record to a text
    # For each such text, one of the schema's `roots`, or None where it has no index.
    holds: tuple[tuple[str, str | None], ...] = ()
