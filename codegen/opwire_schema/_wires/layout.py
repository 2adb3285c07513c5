"""How a schema's values are stored. A wire lowers the model to this, once.

The targets, the engine's table, `explain`, the reference and the review all read it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from .._model.schema import Default, Field, Member, Record, Schema
from .._model.types import Integer, Named, Number, Primitive


@dataclass(frozen=True, slots=True)
class Items:
    """A list or an array."""

    item: Stored
    count: Integer | int  # the number that holds it, or the count itself
    is_empty: bool = False  # the items take no bytes, so the data cannot bound them


@dataclass(frozen=True, slots=True)
class Maybe:
    """An optional, whose presence is stored apart from its item."""

    item: Stored
    depth: int = 0  # of the optionals directly around it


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


Stored: TypeAlias = Primitive | Named | Items | Maybe | Sentinel | Unused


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

    @property
    def filler(self) -> float | None:
        return self.stored.filler if isinstance(self.stored, Unused) else None


@dataclass(frozen=True, slots=True)
class Layout:
    schema: Schema
    root: Stored
    parts: Mapping[str, tuple[Part, ...]]  # of each record and variant, in stored order
    magic_offset: int = 0
    version_offset: int = 0

    def parts_of(self, record: Record | Member) -> tuple[Part, ...]:
        return self.parts[record.name] if isinstance(record, Record) else ()


def core_of(stored: Stored) -> Primitive | Named | Sentinel | Unused:
    """What is left without the lists, arrays and optionals."""
    while isinstance(stored, Items | Maybe):
        stored = stored.item
    return stored
