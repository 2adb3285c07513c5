"""A checked schema, as frozen values that know where they were declared."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol, TypeAlias, TypeGuard, TypeVar

from .._base.problems import Location
from .bindings import Binding
from .expressions import Expression
from .references import Opaque, Reference
from .types import (
    Bytes,
    Counted,
    Integer,
    List,
    Map,
    Named,
    Number,
    Optional,
    Sized,
    String,
    Type,
    unsized,
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Declared:
    """What everything with a name has."""

    name: str
    at: Location
    doc: str = ""
    was: tuple[str, ...] = ()  # the earlier names that it declares
    remembered: tuple[str, ...] = ()  # those that its lock has, oldest first
    is_retired: bool = False  # in a lock: the schema no longer has it
    deprecated: str | None = None  # the reason
    # Of a field, a variant or an enum's value: the first and last version to store it.
    since: int | None = None
    until: int | None = None
    bindings: tuple[Binding, ...] = ()

    @property
    def is_versioned(self) -> bool:
        return self.since is not None or self.until is not None

    def is_in(self, version: int) -> bool:
        """Whether files of this version store it."""
        is_past = self.until is not None and version > self.until
        return (self.since or 0) <= version and not is_past


PRESENT = "?"  # in the JSON form, {"?": null} is an optional that holds an absent one


def is_wrapped(type_: Type, value: object) -> TypeGuard[dict[str, object]]:
    """Whether a value is `{"?": inner}`, which only an optional optional can be."""
    is_double = isinstance(type_, Optional) and isinstance(type_.item, Optional)
    return is_double and isinstance(value, dict) and [*value] == [PRESENT]


@dataclass(frozen=True, slots=True)
class Default:
    """A field's default, in the JSON form with every field spelled out."""

    value: object


@dataclass(frozen=True, slots=True)
class Pad:
    """Bytes of `fill`, up to a multiple."""

    multiple: Expression
    fill: int = 0

    def __str__(self) -> str:
        if isinstance(self.multiple, int) and not self.fill:
            return str(self.multiple)
        return f'{{to: "{self.multiple}", fill: {self.fill}}}'


@dataclass(frozen=True, slots=True, kw_only=True)
class Field(Declared):
    type: Type
    default: Default | None = None  # in FlatBuffers, also what absence reads as
    slot: int | None = None  # in its FlatBuffers table
    is_explicit: bool = False  # its default serves the wire alone
    is_key: bool = False  # FlatBuffers keeps lists of its record in its order
    nested: str | None = None  # the root table of the FlatBuffer that its bytes hold
    align: int = 1  # in FlatBuffers, its items start at a multiple of this
    pad_before: Pad | None = None  # from the start of the enclosing sized part
    pad_after: Pad | None = None  # from the start of the file
    tag: Expression | None = None  # of its union, which then stores none
    bits: range | None = None  # its place in the record's word
    # Each of these three keeps it out of the value.
    is_derived: bool = False  # a writer computes it from a length, a size or a tag
    constant: int | float | str | bytes | None = None
    checksum: tuple[str, ...] = ()  # the fields whose CRC-32 it holds
    position: int = field(default=0, compare=False)  # among the stored fields
    value_type: Type = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "value_type", unsized(self.type))

    @property
    def is_hidden(self) -> bool:
        """Whether it is stored, but is not in the value."""
        return self.is_derived or self.constant is not None or bool(self.checksum)

    def expressions(self) -> dict[str, Expression]:
        """Its expressions, by their keys in the schema, in the order of reading."""
        found = {"pad": self.pad_before.multiple if self.pad_before else None}
        type_ = self.type
        if isinstance(type_, Optional):
            found["if"], type_ = type_.condition, type_.item
        while isinstance(length := getattr(type_, "length", None), Counted):
            found["size" if isinstance(type_, Sized) else "count"] = length.expression
            if not isinstance(type_, Sized):
                break
            type_ = type_.item
        found["tag"] = self.tag
        found["align"] = self.pad_after.multiple if self.pad_after else None
        return {key: each for key, each in found.items() if each is not None}

    def with_expressions(self, change: Callable[[Expression], Expression]) -> Field:
        def in_type(type_: Type) -> Type:
            if isinstance(type_, Optional) and type_.condition is not None:
                type_ = replace(type_, condition=change(type_.condition))
            if isinstance(type_, Optional | Sized):
                type_ = replace(type_, item=in_type(type_.item))
            if isinstance(type_, Sized | String | Bytes | List | Map) and isinstance(
                type_.length, Counted
            ):
                return replace(type_, length=Counted(change(type_.length.expression)))
            return type_

        before, after = (
            pad and replace(pad, multiple=change(pad.multiple))
            for pad in (self.pad_before, self.pad_after)
        )
        tag = None if self.tag is None else change(self.tag)
        changed = replace(self, type=in_type(self.type), tag=tag)
        return replace(changed, pad_before=before, pad_after=after)

    @property
    def may_be_left_out(self) -> bool:
        """Whether the constructor and the JSON form do without it."""
        return self.default is not None and not self.is_explicit


@dataclass(frozen=True, slots=True, kw_only=True)
class Record(Declared):
    fields: tuple[Field, ...]  # those of its values
    hidden: tuple[Field, ...] = ()  # those that are only stored
    bits: Integer | None = None  # the word that its first fields share
    is_msb_first: bool = False  # they start from the word's highest bit
    is_struct: bool = False  # in FlatBuffers: its fields lie in a row, with no vtable
    align: int = 1  # of a struct, where its fields need less

    @property
    def key(self) -> Field | None:
        return next((field for field in self.fields if field.is_key), None)

    def stored_fields(self) -> list[Field]:
        """Its fields, hidden ones too, in the order of the schema."""
        if not self.hidden:
            return list(self.fields)
        return sorted(self.fields + self.hidden, key=lambda each: each.position)


# Each way to name a node's inputs or outputs. A last "..." repeats the name before it.
Signature: TypeAlias = tuple[tuple[str, ...], ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Variant(Record):
    tag: int
    group: str | None = None
    operands: Signature | None = None
    results: Signature | None = None
    # A record whose fields it has, or in FlatBuffers a string, as its one field.
    holds: Type | None = None
    takes: int = 1  # places in the count of a list

    @property
    def is_shared(self) -> bool:
        """Whether it is a record of the schema, under that name and as that class."""
        return self.holds == Named(self.name)


@dataclass(frozen=True, slots=True, kw_only=True)
class Slot(Declared):
    """A number that every variant of a union stores, whether it uses it or not."""

    type: Number
    unused: int | float


@dataclass(frozen=True, slots=True)
class Size:
    """How a count of bytes is stored: as `bytes / unit + plus`."""

    type: Integer
    unit: int = 1
    plus: int = 0

    def __str__(self) -> str:
        type_ = f'"{self.type}"' if "," in str(self.type) else str(self.type)
        if (self.unit, self.plus) == (1, 0):
            return type_
        return f"{{type: {type_}, unit: {self.unit}, plus: {self.plus}}}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Union(Declared):
    width: Integer
    variants: tuple[Variant, ...]  # in the order of their tags
    reserved: frozenset[int] = frozenset()
    slots: tuple[Slot, ...] = ()
    fallback: str | None = None
    bits: Integer | None = None  # the word that the tag shares with bit fields
    is_msb_first: bool = False
    size: Size | None = None  # of the payload, stored after the tag
    unknown: Record | None = None  # holds the `tag` and `payload` of any other variant
    is_open: bool = False  # lenient reading takes an unlisted tag for no value


@dataclass(frozen=True, slots=True, kw_only=True)
class Member(Declared):
    value: int
    also: tuple[str, ...] = ()  # further names, which are read and never written


@dataclass(frozen=True, slots=True, kw_only=True)
class Enum(Declared):
    width: Integer
    members: tuple[Member, ...]  # in the order of their values
    reserved: frozenset[int] = frozenset()
    fallback: str | None = None
    absent: str | None = None  # the member that stands for an empty optional
    is_open: bool = False  # an unlisted number is kept
    is_flags: bool = False  # a value is any set of the members; such an enum is open


@dataclass(frozen=True, slots=True, kw_only=True)
class Alias(Declared):
    """A name for a type. The fields that use it have the type itself."""

    type: Type


Declaration: TypeAlias = Record | Union | Enum
Choice: TypeAlias = Union | Enum
Case: TypeAlias = Variant | Member


_R = TypeVar("_R", bound=Record)


class RecordChange(Protocol):
    def __call__(self, record: _R, /) -> _R: ...


def borrows(record: Record) -> bool:
    """Whether it is a variant that has the fields of a declared record."""
    return isinstance(record, Variant) and isinstance(record.holds, Named)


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
        return (*declaration.variants, *filter(None, [declaration.unknown]))
    return (declaration,) if isinstance(declaration, Record) else ()


def classes_of(declaration: Declaration) -> tuple[Record, ...]:
    """The records that need a class: not the variants that are declared as records."""
    records = records_of(declaration)
    return tuple(r for r in records if not (isinstance(r, Variant) and r.is_shared))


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


@dataclass(frozen=True, slots=True)
class Loading:
    """What flatc is told on its command line, since a .fbs file cannot say it."""

    include_folders: tuple[Path, ...] = ()
    root_type: str | None = None
    is_size_prefixed: bool = False
    is_historic: bool = False  # the file is a past commit's, so nobody can mend it

    def historic(self) -> Loading:
        return replace(self, is_historic=True)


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
    aliases: Mapping[str, Alias] = field(default_factory=dict)
    roots: tuple[str, ...] = ()  # further types that are stored by themselves
    overlong: bool = False  # whether strict reading takes varints with spare bytes
    conventions: str = ""  # its `endian` and `length`, which unlisted variants follow
    has_root: bool = True  # without one it only lends types, and `root` is a stand-in
    is_size_prefixed: bool = False  # a u32 before the file counts its bytes
    includes: tuple[str, ...] = ()  # further files whose types are its own
    loading: Loading = Loading()
    bindings: tuple[Binding, ...] = ()
    references: tuple[Reference | Opaque, ...] = ()  # by name

    def own_types(self) -> list[Declaration]:
        """The types that are declared in this file, or in one that it includes."""
        files = {self.file, *self.includes}
        return [each for each in self.types.values() if each.at.file in files]

    def own_aliases(self) -> list[Alias]:
        return [each for each in self.aliases.values() if each.at.file == self.file]

    def records(self) -> Iterator[Record]:
        """Every record and variant that is declared in this file."""
        for declaration in self.own_types():
            yield from classes_of(declaration)

    def written_types(self) -> Iterator[tuple[Location, str, Type]]:
        """The root's type and each own field's, with its place and path."""
        yield self.root_at, "root", self.root
        for record in self.records():
            for each in record.stored_fields():
                yield each.at, f"{record.name}.{each.name}", each.type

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

    def with_cases(self, keep: Callable[[Declared], bool]) -> Schema:
        """A copy with only the variants and enum values for which `keep` is true."""
        types = dict(self.types)
        for name, each in self.types.items():
            if isinstance(each, Union):
                types[name] = replace(each, variants=tuple(filter(keep, each.variants)))
            elif isinstance(each, Enum):
                types[name] = replace(each, members=tuple(filter(keep, each.members)))
        return replace(self, types=types)

    def rooted_at(self, name: str) -> Schema:
        """The schema of one of its `roots` or of a nested FlatBuffer, with no head."""
        bare = replace(self, magic=None, version=None, is_size_prefixed=False)
        return replace(bare, root=Named(name), has_root=True, roots=())

    def named(self, type_: object) -> Declaration | None:
        """The declaration that a type names, if it is Named."""
        return self.types.get(type_.name) if isinstance(type_, Named) else None

    def struct_of(self, type_: object) -> Record | None:
        found = self.named(type_)
        return found if isinstance(found, Record) and found.is_struct else None

    def absent_enum(self, type_: Type) -> Enum | None:
        """The enum that `type_` names, if it has a value of its own for "none"."""
        found = self.named(type_)
        return found if isinstance(found, Enum) and found.absent else None
