"""How a schema's values are stored. A wire lowers the model to this, once.

The targets, the engine's table, `explain`, the reference and the review all read it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from .._model.schema import Default, Field, Member, Record, Schema, Size
from .._model.types import U8, Bool, Integer, Length, Named, Number, Primitive
from .steps import Step


@dataclass(frozen=True, slots=True)
class Items:
    """A list, an array, or a map, whose items are Pairs."""

    item: Stored
    count: Length | int  # how it is stored, or the count itself
    is_empty: bool = False  # an item may take no bytes, so the data cannot bound them


@dataclass(frozen=True, slots=True)
class Pair:
    """One entry of a map: its key, then its value."""

    key: Stored
    item: Stored


@dataclass(frozen=True, slots=True)
class Maybe:
    """An optional, whose presence is stored apart from its item."""

    item: Stored
    depth: int = 0  # of the optionals directly around it
    is_rest: bool = False  # it has no flag, and is present where bytes remain


@dataclass(frozen=True, slots=True)
class Frame:
    """A sized part: a count of bytes, then an item that fills them."""

    item: Stored
    size: Size


@dataclass(frozen=True, slots=True)
class Sentinel:
    """An optional enum that has a number of its own for "none"."""

    name: str
    depth: int = 0


@dataclass(frozen=True, slots=True)
class Unused:
    """One of a union's `slots` that a variant has no field for."""

    type: Number
    filler: float


@dataclass(frozen=True, slots=True)
class Count:
    """A derived field: the length that all the `counted` fields have."""

    type: Integer
    counted: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Bits:
    """A bit field. Its record is stored as one `word`, whose other bits are zero."""

    type: Integer | Bool
    word: Integer
    shift: int  # of its lowest bit

    @property
    def width(self) -> int:
        return self.type.bits if isinstance(self.type, Integer) else 1


@dataclass(frozen=True, slots=True)
class Omitted:
    """A field that the layout's version does not store."""


Wrapper: TypeAlias = Items | Pair | Maybe | Frame
Core: TypeAlias = Primitive | Named | Sentinel | Unused | Count | Bits | Omitted
Stored: TypeAlias = Core | Wrapper


@dataclass(frozen=True, slots=True)
class Part:
    """A field as it is stored."""

    field: Field
    stored: Stored
    place: str  # in words, such as "payload byte 4"
    offset: int | None = None  # None where it depends on the data
    size: int | None = None
    slots: range = range(0)  # of a vtable
    if_absent: Default | None = None  # what a file that leaves it out reads as
    stride: int | None = None  # from one struct of a list or array to the next
    step: Step | None = None  # None where the layout's version does not store it
    own_tag: Integer | None = None  # of a union with `tag`: what it would else store
    word: Integer | None = None  # of a bit field
    # Of a bit field that is not the word's first: its number where its bits are zero.
    blank_number: int | None = None
    is_blank_default: bool = False  # and whether that is valid, and is any default
    key: Field | None = None  # by which the records of a list are sorted

    @property
    def filler(self) -> float | None:
        return self.stored.filler if isinstance(self.stored, Unused) else None


class Shape(NamedTuple):
    """Of what lies in place, such as a struct."""

    size: int
    align: int


@dataclass(frozen=True, slots=True)
class Layout:
    schema: Schema
    root: Stored
    parts: Mapping[str, tuple[Part, ...]]  # of each record and variant, in stored order
    magic_offset: int = 0
    version_offset: int = 0
    # None stands for all versions at once: a part is then stored where `field.is_in`.
    version: int | None = None
    root_step: Step = U8
    structs: Mapping[str, Shape] = field(default_factory=dict)

    def parts_of(self, record: Record | Member) -> tuple[Part, ...]:
        return self.parts[record.name] if isinstance(record, Record) else ()


def core_of(stored: Stored) -> Core:
    """What is left without the lists, maps, optionals and sized parts."""
    while isinstance(stored, Wrapper):
        stored = stored.item
    return stored
