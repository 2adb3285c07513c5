"""The steps that read and write packed bytes: a small, closed set.

One pass lowers a schema to them. Targets print them, the engine is handed them, and
`packed/walk.py` interprets them for `explain` and the review. None of those looks at
the model to work out bytes.

A `Step` reads or writes one value. A record is a `Body`, whose `Entry`s run in order,
and share integer variables. A writer refuses, with an EncodeError, whatever would not
read back: so where a reader evaluates an expression, a writer compares it with the
actual length, size, tag or presence.

The docstrings name the kinds of DecodeError. One in a stored number lies at that
number's first byte, and any other where the reader stands. An expression fails with
`overflow` or `division_by_zero`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias, assert_never

from .._model.expressions import Expression, Variable
from .._model.schema import Version
from .._model.types import U8, Float, Integer, Rest, Terminator, Until

# A length, a count or a size: stored just before as this Integer, or else computed.
# A negative one is `invalid_length`. A stored one that exceeds the bytes left is
# `truncated`, at that number. A computed size is `truncated` where the reader stands,
# and a computed count fails at the item that is cut short.
Amount: TypeAlias = Integer | Expression

# Integer and Float are steps too. A varint fails with `invalid_varint` (too large, or
# an unlisted escape) or `overlong_varint`, and a Mapped integer whose value is outside
# its `bounds` with `out_of_range`. A BitField is taken from the enclosing Word.


@dataclass(frozen=True, slots=True)
class Boolean:
    """A bool. Above 1 it is `invalid_bool`, or true in lenient reading."""

    number: Integer = U8


@dataclass(frozen=True, slots=True)
class Blob:
    """A run of bytes."""

    length: Amount | Rest | Terminator


@dataclass(frozen=True, slots=True)
class Text:
    """A run of bytes that are UTF-8, or else `invalid_utf8`."""

    length: Amount | Rest | Terminator
    is_filled: bool = False  # zeros fill up its constant length, and are not in it


@dataclass(frozen=True, slots=True)
class Lookup:
    """A member of the enum `name`, in `Program.enums`."""

    name: str
    number: Integer
    # With the enum's `absent` value: how many present optionals lie around that none.
    none_depth: int | None = None


@dataclass(frozen=True, slots=True)
class Call:
    """A record or a union, in `Program.records` or `Program.unions`."""

    name: str
    tag: Expression | None = None  # the union's tag, which is then not stored in it


@dataclass(frozen=True, slots=True)
class Repeat:
    """A list, an array, or with a `key`, a map: each key, then its item.

    A key that comes twice is `repeated_key`.
    """

    item: Step
    count: Amount | Rest | Until
    key: Step | None = None
    is_array: bool = False  # the value's type has this constant count
    # An item may take no bytes, so a limit bounds the count: `too_many_items`.
    may_be_empty: bool = False
    # Above 1, the items are a union's, and each counts as its Case `takes`: at most
    # so many. An item that passes the count is `invalid_length`, after that item.
    most_taken: int = 1


@dataclass(frozen=True, slots=True)
class Flag:
    """Presence as a byte. Above 1 it is `invalid_flag`, or 1 in lenient reading."""


@dataclass(frozen=True, slots=True)
class Marker:
    """Absence as these bytes, with which no item starts. Presence takes none."""

    data: bytes


@dataclass(frozen=True, slots=True)
class Maybe:
    """An optional. With Rest it is present where bytes remain."""

    item: Step
    presence: Flag | Marker | Rest | Expression = Flag()
    depth: int = 0  # of the optionals directly around it


@dataclass(frozen=True, slots=True)
class Frame:
    """A sized part. An item that does not fill it is `trailing_bytes`."""

    item: Step
    size: Amount


@dataclass(frozen=True, slots=True)
class Body:
    """A record or a variant, made of what its entries store.

    It is also the step of a Store, where expressions read its fields. It then shares
    the variables of the outer Body.
    """

    name: str
    entries: tuple[Entry, ...]
    # A writer runs these first, to set each variable from the value.
    prelude: tuple[Measure, ...] = ()


Step: TypeAlias = (
    Integer
    | Float
    | Boolean
    | Blob
    | Text
    | Lookup
    | Call
    | Repeat
    | Maybe
    | Frame
    | Body
)


@dataclass(frozen=True, slots=True)
class Store:
    """A field of the value. In every entry, `name` goes into an error's path."""

    name: str
    step: Step
    # A reader then sets this to the field's number: see Measure.
    variable: Variable | None = None


@dataclass(frozen=True, slots=True)
class Derived:
    """A number that is not in the value. It is read into, and written from, a variable.

    Where it does not fit, the EncodeError's path ends in `name`.
    """

    name: str
    number: Integer
    variable: Variable
    is_length: bool = False  # a negative one is `invalid_length`


@dataclass(frozen=True, slots=True)
class Constant:
    """A number or some bytes that must be `value`. Floats compare by their bits.

    Lenient reading ignores `unused_slot` only. Bytes that are cut short are
    `truncated` if they start as they should.
    """

    name: str
    number: Integer | Float | None  # None where the value is bytes
    value: int | float | bytes
    fault: Literal["wrong_constant", "wrong_magic", "unused_slot"] = "wrong_constant"


@dataclass(frozen=True, slots=True)
class Omitted:
    """A field that is not stored. It reads as `default`, and must be that to write."""

    name: str
    default: object  # in the JSON form
    variable: Variable | None = None  # a reader sets it to `number`
    number: int = 0


@dataclass(frozen=True, slots=True)
class Word:
    """An unsigned number, whose bits hold the BitField integers of its entries.

    Errors in the entries lie at the word. Before those, a set bit outside `mask` is
    `unused_bits`, which lenient reading ignores.
    """

    number: Integer
    entries: tuple[Store | Derived | Constant, ...]
    mask: int


@dataclass(frozen=True, slots=True)
class Padding:
    """`fill` bytes up to a multiple, from the start of the innermost sized part.

    Other bytes are `invalid_padding`, unless reading is lenient. So is, always, a
    multiple outside 1 to 65,536.
    """

    name: str
    multiple: Expression
    fill: int = 0
    is_from_file: bool = False  # from the start of the file, whatever part it is in


@dataclass(frozen=True, slots=True)
class Mark:
    """Set a variable to the present offset, for a Checksum."""

    variable: Variable


@dataclass(frozen=True, slots=True)
class Checksum:
    """zlib's CRC-32 of the bytes between pairs of Marks, or else `wrong_checksum`."""

    name: str
    number: Integer
    spans: tuple[tuple[Variable, Variable], ...]


@dataclass(frozen=True, slots=True)
class When:
    """Entries that depend on the file's VERSION. Both sides set the same fields."""

    condition: Expression
    then: tuple[Entry, ...]
    otherwise: tuple[Entry, ...] = ()


Entry: TypeAlias = (
    Store | Derived | Constant | Omitted | Word | Padding | Mark | Checksum | When
)


@dataclass(frozen=True, slots=True)
class Measure:
    """A writer sets `variable` to `(number - term) // factor`, for a field's number.

    That is the value of an Integer, a Boolean or a Lookup; the bytes of a Blob or a
    Text; the count of a Repeat; the tag of a Call; and for a Frame or a Maybe, its
    item's number, or 0 where there is none.

    With `is_size`, the field is a Frame of this Body, and the number is its size. The
    writer encodes the item now, into a buffer of its own, and the field's Store
    copies that. No Padding inside depends on the file's start. A `condition` is on
    VERSION, and where it is false the variable is 0.
    """

    variable: Variable
    path: tuple[str, ...]  # of the field, through any inner Bodies
    step: Step
    factor: int = 1
    term: int = 0
    is_size: bool = False
    condition: Expression | None = None


@dataclass(frozen=True, slots=True)
class Case:
    """A number of a union or an enum, unlisted where its `condition` is false."""

    number: int
    name: str
    condition: Expression | None = None  # on VERSION
    body: Body | None = None  # of a variant
    takes: int = 1


@dataclass(frozen=True, slots=True)
class Switch:
    """A union: a tag, any `size`, and the body of the case with that number.

    An unlisted tag reads as `unknown`, a record of the `tag` and the `payload` up to
    the end of the innermost sized part. Or it is `unknown_tag`, for which lenient
    reading takes any `fallback`, and skips a payload that has a size. A computed tag
    that the `tag` type cannot hold is `unknown_tag` even with `unknown`.
    """

    name: str
    tag: Integer
    cases: tuple[Case, ...]
    size: Integer | None = None
    fallback: Case | None = None
    unknown: str | None = None
    # The tag is a BitField of this number, which a reader only peeks at. Each body
    # starts with that Word, tag included, so a writer stores no tag before it.
    word: Integer | None = None


@dataclass(frozen=True, slots=True)
class Members:
    """An enum. An unlisted number is kept where it is open, and is else
    `unknown_value`, for which lenient reading takes any `fallback`."""

    name: str
    cases: tuple[Case, ...]
    fallback: Case | None = None
    absent: Case | None = None
    is_open: bool = False


@dataclass(frozen=True, slots=True)
class Program:
    """All the steps of a schema, those of imported types included.

    A file is any `magic`, any `version`, and the `root`, which must end with it. A
    further root is a record or a union by itself, and nothing in it has a condition
    on VERSION.
    """

    magic: Constant | None
    version: Version | None
    root: Step
    roots: tuple[Call, ...]
    records: Mapping[str, Body]  # without those that are only stored inside a Body
    unions: Mapping[str, Switch]
    enums: Mapping[str, Members]
    overlong: bool = False  # strict reading takes varints with spare bytes


def inside(node: Step | Entry) -> Iterator[Step | Entry]:
    """A step or an entry, and all that it holds. This follows no Call."""
    yield node
    held: tuple[object, ...]
    match node:
        case Blob(length) | Text(length):
            held = (length,)
        case Repeat(item, count, key):
            held = count, key, item
        case Frame(item, size):
            held = size, item
        case Maybe(item) | Store(_, item):
            held = (item,)
        case Body(_, entries) | Word(_, entries):
            held = (node.number, *entries) if isinstance(node, Word) else entries
        case When(_, then, otherwise):
            held = then + otherwise
        case Boolean() | Lookup() | Derived() | Constant() | Checksum():
            held = (node.number,)
        case Integer() | Float() | Call() | Omitted() | Padding() | Mark():
            held = ()
        case _:
            assert_never(node)
    for each in held:
        if isinstance(each, Step | Entry):
            yield from inside(each)
