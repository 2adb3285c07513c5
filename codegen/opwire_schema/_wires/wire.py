"""What a wire has to say for itself."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._layout import Layout
from .._model import Declaration, Field, Member, Record


@dataclass(frozen=True, slots=True)
class Part:
    """A field as it is stored."""

    field: Field
    place: str  # in words, such as "payload byte 4"
    offset: int | None  # None where it depends on the data
    size: int | None
    filler: float | None = None  # what it holds, if it is a slot that is not in use


class Pairing(NamedTuple):
    """An old part and the new one that has its name, or else its place."""

    old: Part | None
    new: Part | None
    by_name: bool = False
    has_moved: bool = False


@dataclass(slots=True)
class Row:
    """Some bytes of a file, and what the reader made of them."""

    start: int
    end: int
    path: str
    value: str
    fault: Any = None  # a DecodeError that the trace went past


class Wire(NamedTuple):
    summary: str
    # The rules that break stored files here, though not on every wire.
    breaking: frozenset[str]
    parts: Callable[[Layout, Declaration, Record | Member], list[Part]]
    align: Callable[[Sequence[Part], Sequence[Part]], list[Pairing]]
    # Decodes with a package (leniently or not), adding rows until it ends or raises.
    trace: Callable[[Any, bytes, bool, list[Row]], None]
    # From an old and a new package and a file's head: a search for files that may suit
    # both, and that reach a place given by its fields and variants.
    overlap: Callable[[Any, Any, bytes], Callable[[Sequence[str]], Iterator[bytes]]]
