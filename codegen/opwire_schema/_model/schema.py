"""A checked schema, as frozen values that know where they were declared."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias, TypeVar

from .._base.problems import Location
from .types import Integer, Named, Number, Type


@dataclass(frozen=True, slots=True, kw_only=True)
class Declared:
    """What everything with a name has."""

    name: str
    at: Location
    doc: str = ""
    was: tuple[str, ...] = ()  # the earlier names that it declares
    remembered: tuple[str, ...] = ()  # those that its lock has, oldest first
    is_retired: bool = False  # in a lock: the schema no longer has it


PRESENT = "?"  # in the JSON form, {"?": null} is an optional that holds an absent one


def is_none(value: object) -> bool:
    """Whether a value is an absent optional, inside present ones or not."""
    return value is None or (isinstance(value, dict) and PRESENT in value)


@dataclass(frozen=True, slots=True)
class Default:
    """A field's default, in the JSON form with every field spelled out."""

    value: object


@dataclass(frozen=True, slots=True, kw_only=True)
class Field(Declared):
    type: Type
    default: Default | None = None  # in FlatBuffers, also what absence reads as
    slot: int | None = None  # in its FlatBuffers table
    is_explicit: bool = False  # its default serves the wire alone

    @property
    def may_be_left_out(self) -> bool:
        """Whether the constructor and the JSON form do without it."""
        return self.default is not None and not self.is_explicit


@dataclass(frozen=True, slots=True, kw_only=True)
class Record(Declared):
    fields: tuple[Field, ...]


# Each way to name a node's inputs or outputs. A last "..." repeats the name before it.
Signature: TypeAlias = tuple[tuple[str, ...], ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Variant(Record):
    tag: int
    group: str | None = None
    operands: Signature | None = None
    results: Signature | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Slot(Declared):
    """A number that every variant of a union stores, whether it uses it or not."""

    type: Number
    unused: int | float


@dataclass(frozen=True, slots=True, kw_only=True)
class Union(Declared):
    width: Integer
    variants: tuple[Variant, ...]  # in the order of their tags
    reserved: frozenset[int] = frozenset()
    slots: tuple[Slot, ...] = ()
    fallback: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Member(Declared):
    value: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Enum(Declared):
    width: Integer
    members: tuple[Member, ...]  # in the order of their values
    reserved: frozenset[int] = frozenset()
    fallback: str | None = None
    absent: str | None = None  # the member that stands for an empty optional


Declaration: TypeAlias = Record | Union | Enum
Choice: TypeAlias = Union | Enum
Case: TypeAlias = Variant | Member


_R = TypeVar("_R", bound=Record)


class RecordChange(Protocol):
    def __call__(self, record: _R, /) -> _R: ...


def cases_of(choice: Choice) -> dict[int, Case]:
    """The variants of a union or the members of an enum, by their numbers."""
    if isinstance(choice, Union):
        return {variant.tag: variant for variant in choice.variants}
    return {member.value: member for member in choice.members}


def number_of(choice: Choice, name: str | None) -> int | None:
    """The tag or value of the case with this name, if there is one."""
    return next((n for n, case in cases_of(choice).items() if case.name == name), None)


def fields_of(case: Record | Member) -> tuple[Field, ...]:
    return case.fields if isinstance(case, Record) else ()


def is_absent(choice: Choice, case: Case) -> bool:
    """Whether this is the member that stands for "none"."""
    return isinstance(choice, Enum) and case.name == choice.absent


def records_of(declaration: Declaration) -> tuple[Record, ...]:
    """The things with fields that a declaration brings."""
    if isinstance(declaration, Union):
        return declaration.variants
    return (declaration,) if isinstance(declaration, Record) else ()


@dataclass(frozen=True, slots=True)
class Magic:
    value: bytes
    at: Location
    is_optional: bool = False  # written, but not demanded


@dataclass(frozen=True, slots=True)
class Version:
    value: int  # what is written, and the newest that is read
    oldest: int
    width: Integer
    at: Location


@dataclass(frozen=True, slots=True, kw_only=True)
class Schema:
    file: str
    package: str
    package_at: Location
    doc: str
    wire: str
    magic: Magic | None
    version: Version | None
    root: Type
    root_at: Location
    types: Mapping[str, Declaration]  # by name, since their order means nothing
    imports: tuple[Schema, ...]  # direct or not; their types are among `types`

    def own_types(self) -> list[Declaration]:
        """The types that are declared in this file."""
        return [each for each in self.types.values() if each.at.file == self.file]

    def records(self) -> Iterator[Record]:
        """Every record and variant that is declared in this file."""
        for declaration in self.own_types():
            yield from records_of(declaration)

    def with_records(self, change: RecordChange, imported: bool = False) -> Schema:
        """A copy with `change` made to each of those, and to the `imported` ones."""
        types = dict(self.types)
        for each in self.types.values() if imported else self.own_types():
            if isinstance(each, Union):
                variants = tuple(map(change, each.variants))
                types[each.name] = replace(each, variants=variants)
            elif isinstance(each, Record):
                types[each.name] = change(each)
        return replace(self, types=types)

    def absent_enum(self, type_: Type) -> Enum | None:
        """The enum that `type_` names, if it has a value of its own for "none"."""
        found = self.types.get(type_.name) if isinstance(type_, Named) else None
        return found if isinstance(found, Enum) and found.absent else None
