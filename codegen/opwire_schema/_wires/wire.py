"""What a wire has to say for itself."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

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
    slots: range = range(0)  # in a FlatBuffers table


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


Grow: TypeAlias = Callable[[Sequence[str]], Iterator[bytes]]


class Wire(NamedTuple):
    summary: str
    # Whether a file may leave a field out. If so, defaults are part of the format, and
    # fields can come and go; if not, every field has bytes in every file.
    has_absent_fields: bool
    parts: Callable[[Layout, Declaration, Record | Member], list[Part]]
    align: Callable[[Sequence[Part], Sequence[Part]], list[Pairing]]
    # Decodes with a package (leniently or not), adding rows until it ends or raises.
    trace: Callable[[Any, bytes, bool, list[Row]], None]
    # From an old and a new package and a file's head: a search for files that may suit
    # both, and that reach a place given by its fields and variants.
    overlap: Callable[[Any, Any, bytes], Grow] | None = None
    # What a package passes over in a file that it decodes, each with its place.
    passed_over: Callable[[Any, bytes], Iterable[str]] = lambda package, data: ()
    # Whether a value has only one encoding, but for its version number.
    has_one_form: bool = True
