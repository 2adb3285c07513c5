"""Where each field is stored, in one version of a format or in all at once.

The reference and the review read this, and so does all code for FlatBuffers.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from .._model.schema import Default, Field, Member, Record, Schema
from .._model.types import Integer
from .steps import Entry, Step

Around: TypeAlias = tuple[tuple[Entry, ...], tuple[Entry, ...]]


@dataclass(frozen=True, slots=True)
class Part:
    """A field as it is stored."""

    field: Field
    step: Step | None  # None where the layout's version does not store it
    place: str  # in words, such as "payload byte 4"
    offset: int | None = None  # None where it depends on the data
    size: int | None = None
    slots: range = range(0)  # of a vtable
    if_absent: Default | None = None  # what a file that leaves it out reads as
    stride: int | None = None  # from one struct of a list or array to the next
    own_tag: Integer | None = None  # of a union with `tag`: what it would else store
    word: Integer | None = None  # of a bit field
    # Of a bit field that is not the word's first: its number where its bits are zero.
    blank_number: int | None = None
    is_blank_default: bool = False  # and whether that is valid, and is any default
    key: Field | None = None  # by which the records of a list are sorted
    filler: float | None = None  # of a slot that its variant has no field for
    constant: bytes | None = None  # what a `const` stores, unless it is a bit field
    around: Around = (), ()  # what is stored before it and after it, such as padding


class Shape(NamedTuple):
    """The size and alignment of what lies in place, such as a struct."""

    size: int
    align: int


@dataclass(frozen=True, slots=True)
class Layout:
    schema: Schema
    root: Step
    parts: Mapping[str, tuple[Part, ...]]  # of each record and variant, in stored order
    magic_offset: int = 0
    version_offset: int = 0
    # None stands for all versions at once: a part is then stored where `field.is_in`.
    version: int | None = None
    structs: Mapping[str, Shape] = field(default_factory=dict)

    def parts_of(self, record: Record | Member) -> tuple[Part, ...]:
        return self.parts[record.name] if isinstance(record, Record) else ()
