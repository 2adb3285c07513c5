"""Read a FlatBuffer, checking every reference, length and vtable on the way."""

import struct
from collections.abc import Hashable
from itertools import pairwise
from typing import Any, NamedTuple

from . import numbers
from .cursor import MAX_DEPTH, Cursor, Steps
from .engine import Buffer
from .errors import DecodeError
from .flat_layout import (
    NO_ROOT,
    REQUIRED,
    Blob,
    Enum,
    Field,
    Format,
    Scalar,
    Struct,
    Table,
    Type,
    Union,
    is_scalar,
    shape_of,
)
from .flat_outside import find_outside
from .flat_unknown import remember, unknown_of
from .values import replaced, with_views

# Many references may lead to one table, so a small file can stand for a vast value.
# Each part is charged whenever it is reached: a table with TABLE_COST, a vector with
# its bytes, a string with an eighth of them. Without sharing, a byte costs 2 at most.
BUDGET = 1 << 20
BUDGET_PER_BYTE = 4
TABLE_COST = 16

_BLOCK = 128  # references whose cost the dry run remembers as one
_MOST_TRACKED = 1 << 24  # bytes; a larger file has its dry run at once
_STRING = Blob("string")
_DAMAGED = "the data is damaged, or another kind of file"


class Vtable(NamedTuple):
    table: int  # where the table starts
    table_size: int
    entries: range  # where each slot has its offset into the table


class Reading(NamedTuple):
    """What a reader made of a file, before the records have their unknown parts."""

    root: Any
    first: int  # the tables span the bytes from here
    last: int  # to here
    found: list[tuple[object, int]]  # records that may hold more, and where each lies

    def completed(
        self, format: Format, file: memoryview, start: int, copy: bool
    ) -> Any:
        outside = find_outside(format, file, start, range(self.first, self.last), copy)
        data = file[: outside.get("following_at")]
        remember(format, data, self.found, BUDGET + BUDGET_PER_BYTE * len(data))
        unknown = {**unknown_of(self.root), "outside": outside}
        return replaced(self.root, {"_unknown": unknown}) if outside else self.root


def flat_view(data: Buffer) -> memoryview:
    view = memoryview(data)
    view = view if view.c_contiguous and view.nbytes else memoryview(bytes(view))
    return view.cast("B").toreadonly()


class Reader(Cursor):
    __slots__ = (
        "at",
        "budget",
        "copy",
        "data",
        "file",
        "first",
        "format",
        "found",
        "last",
        "lenient",
        "reached",
        "slack",
        "start",
    )

    def __init__(
        self,
        format: Format,
        data: Buffer,
        lenient: bool,
        copy: bool = True,
        size_prefixed: bool = False,
    ) -> None:
        if isinstance(data, str):
            raise TypeError("expected bytes, found str; for hex, call hex_decode first")
        super().__init__()
        self.format = format
        # An error's traceback keeps this reader, and a view would keep `data` open.
        self.file = self.data = flat_view(
            data if type(data) is bytes or not copy else memoryview(data).tobytes()
        )
        self.copy = copy
        self.start = 4 * size_prefixed  # where the root's reference lies
        if size_prefixed:
            size = self.number(numbers.U32, 0)
            self.need(4, size, f"a size prefix of {size:,}", blame=0)
            self.data = self.data[: 4 + size]
        self.lenient = lenient
        self.first, self.last = len(self.data), 0  # the bytes that the tables span
        self.found: list[tuple[object, int]] = []
        self.budget = BUDGET + BUDGET_PER_BYTE * len(self.data)
        self.at = 0  # the last table or vector that was reached
        # What may go on one part, or on bytes that were read before, without a dry run.
        is_tracked = len(self.data) <= _MOST_TRACKED
        self.slack = BUDGET // 8 if is_tracked else 0
        # 1 for each word that was read
        self.reached = bytearray(len(self.data) // 4 * is_tracked)

    def whole(self) -> Any:
        if not self.format.root:
            raise self.fault(NO_ROOT, "no_root", 0)
        if self.format.checks_identifier:
            self.identifier()
        root = self.run(Reader.table, self.format.root, self.start, limit=MAX_DEPTH)
        reading = Reading(root, self.first, self.last, self.found)
        return reading.completed(self.format, self.file, self.start, self.copy)

    def identifier(self) -> None:
        at = self.start + 4
        self.need(at, 4, "the file identifier")
        found, wanted = bytes(self.data[at : at + 4]), self.format.identifier
        if found != wanted:
            problem = f"the file identifier is {found!r}, not {wanted!r}"
            cause = "it is another kind of file"
            if self.data[8:12] == wanted:
                cause = "it seems to have a size prefix; size_prefixed=True reads that"
            elif b"\0" in found:
                cause += ", or was written without one: then make `magic` optional"
            raise self.fault(f"{problem}; {cause}", "wrong_magic", at)

    def table(self, table: Table, reference: int) -> Steps[Any]:
        start = self.follow(reference, "table")
        self.charge(TABLE_COST, start)
        vtable = self.vtable(start)
        values = {}
        for field in table.fields:
            values[field.attribute] = yield field.name, type(self).field, field, vtable
        value = table.cls(**values) if self.copy else with_views(table.cls, values)
        count = len(vtable.entries)
        if count > table.slot_count or (count and len(table.slots) < table.slot_count):
            self.found.append((value, start))
        return value

    def struct(self, type_: Struct, start: int) -> Any:
        """Structs nest only a few levels, so this may recurse."""
        values = {}
        for field in type_.fields:
            held, at = self.format.types[field.type], start + field.slot
            self.path.append(field.name)
            if field.length is None:
                values[field.attribute] = self.in_place(held, at)
            else:
                values[field.attribute] = items = []
                for index in range(field.length):
                    self.path.append(index)
                    items.append(self.in_place(held, at + index * shape_of(held)[0]))
                    self.path.pop()
            self.path.pop()
        value = type_.cls(**values)
        if self.format.padding(type_, self.data, start):
            self.found.append((value, start))
        return value

    def in_place(self, type_: Type, at: int) -> Any:
        """A scalar or a struct."""
        if type_.kind != "struct":
            assert is_scalar(type_)
            return self.scalar(type_, at)
        self.need(at, type_.size, f"the {type_.name}")
        self.check_alignment(at, type_.align, type_.name)
        return self.struct(type_, at)

    def lone_struct(self, type_: Struct, at: int) -> Any:
        """One that no vector has paid for."""
        self.need(at, type_.size, f"the {type_.name}")
        self.charge(type_.size, at)
        self.last = max(self.last, at + type_.size)
        return self.in_place(type_, at)

    def vtable(self, start: int) -> Vtable:
        at = start - self.number(numbers.I32, start)
        if at < 0 or at % 2:
            problem = f"the table's vtable would be at byte {at}; {_DAMAGED}"
            raise self.fault(problem, "invalid_vtable", start)
        self.need(at, 4, "the vtable", blame=start)
        size, table_size = struct.unpack_from("<HH", self.data, at)
        if size % 2 or (min(size, table_size) < 4 and not self.lenient):
            problem = f"a vtable of {size} bytes cannot be for a table of {table_size}"
            raise self.fault(f"{problem}; {_DAMAGED}", "invalid_vtable", at)
        self.need(at, size, "the vtable")
        self.need(start, 0 if self.lenient else table_size, "the table")
        self.first = min(self.first, start, at)
        is_sound = min(size, table_size) >= 4 and start + table_size <= len(self.data)
        end = start + (table_size if is_sound else 4)
        self.last = max(self.last, end, at + max(size, 4))
        return Vtable(start, table_size, range(at + 4, at + size, 2))

    def field(self, field: Field, vtable: Vtable) -> Any:
        type_ = self.format.types[field.type]
        at = self.place(vtable, field.slot)
        if type_.kind == "union":
            tag_at = self.place(vtable, field.slot - 1)
            if self.has_union(field, type_, tag_at, at, vtable.table):
                read = self.variants if field.is_list else self.variant
                return read(type_, tag_at, at)
        elif at and type_.kind == "struct" and not field.is_list:
            return self.lone_struct(type_, at)
        elif at:
            return self.items(type_, at) if field.is_list else self.value(type_, at)
        if field.default is REQUIRED:
            problem = f"slot {field.slot} is absent, and the field has no default"
            raise self.fault(problem, "missing_field", vtable.table)
        return field.default

    def place(self, vtable: Vtable, slot: int) -> int:
        """Where a slot's value lies, or 0 if it is absent."""
        if slot >= len(vtable.entries):
            return 0
        entry, size = vtable.entries[slot], vtable.table_size
        offset = self.data[entry] | self.data[entry + 1] << 8
        # Only where it starts: some writers share a vtable among tables of two sizes.
        if offset and not 4 <= offset < size and not self.lenient:
            problem = f"slot {slot} cannot be at byte {offset} of a table of {size}"
            raise self.fault(f"{problem}; {_DAMAGED}", "invalid_vtable", entry)
        return offset and vtable.table + offset

    def value(self, type_: Type, at: int) -> Any:
        if type_.kind == "table":
            return self.table(type_, at)
        if type_.kind == "string" or type_.kind == "bytes":
            return self.blob(type_, at)
        return self.in_place(type_, at)

    def scalar(self, type_: Scalar, at: int) -> Any:
        number = self.number(type_.number, at)
        if type_.kind == "enum":
            if number not in type_.members:
                if type_.is_open:
                    return type_.cls(number)
                problem = f"{type_.name} has no value {number}"
                number = self.fall_back(type_, problem, "unknown_value", at)
            return type_.members[number]
        if type_.kind == "bool" and number > 1 and not self.lenient:
            problem = (
                f"bool byte {number} is neither 0 nor 1; lenient=True reads it as 1"
            )
            raise self.fault(problem, "invalid_bool", at)
        return number != 0 if type_.kind == "bool" else number

    def blob(self, type_: Blob, reference: int) -> str | bytes | memoryview:
        places = self.vector(reference, 1, type_.kind)
        self.charge(len(places) // 8, places.start - 4, places.stop)
        raw = self.data[places.start : places.stop]
        if type_.kind == "bytes":
            return bytes(raw) if self.copy else raw
        self.need(places.stop, 1, "the string's closing NUL")
        self.last = max(self.last, places.stop + 1)
        if self.data[places.stop]:
            problem = f"the string does not end in a NUL; {_DAMAGED}"
            raise self.fault(problem, "invalid_string", places.stop)
        try:
            return str(raw, errors="replace" if self.lenient else "strict")
        except UnicodeDecodeError as error:
            problem = (
                f"the string is not UTF-8 from byte value {raw[error.start]:#04x} on"
            )
            at = places.start + error.start
            raise self.fault(problem, "invalid_utf8", at) from None

    def items(self, type_: Type, reference: int) -> Steps[tuple[Any, ...]]:
        values = []
        places = self.charged_vector(reference, shape_of(type_)[0])
        for index, at in enumerate(places):
            values.append((yield index, type(self).value, type_, at))
        if (type_.kind == "table" or type_.kind == "struct") and not self.lenient:
            self.check_order(type_, values, places)
        return tuple(values)

    def check_order(self, type_: Table | Struct, values: list[Any], at: range) -> None:
        keys = (self.format.sort_key(type_, each) for each in values if type_.key)
        for index, (before, key) in enumerate(pairwise(keys), 1):
            if key < before and type_.key:
                problem = (
                    f"item {index} is not in order of {type_.key.name}, so a search "
                    "by key would miss"
                )
                if (
                    type_.key.length
                    or self.format.types[type_.key.type].kind == "struct"
                ):
                    problem += " (flatc's JSON parser shuffles items with such a key)"
                problem += "; lenient=True reads them as they are stored"
                raise self.fault(problem, "unsorted", at[index])

    def has_union(
        self, field: Field, union: Union, tag_at: int, at: int, start: int
    ) -> bool:
        """Whether both of a union's slots are filled. One alone is a fault."""
        has_tag = tag_at != 0 and (
            field.is_list or self.number(numbers.U8, tag_at) != 0
        )
        if self.lenient and not field.is_list and field.default is not REQUIRED:
            return has_tag and at != 0 and not self.is_skipped(union, tag_at)
        if has_tag != (at != 0):
            has = "a tag but no value" if has_tag else "a value but no tag"
            may_lack = not field.is_list and field.default is not REQUIRED
            advice = "lenient=True reads it as absent" if may_lack else _DAMAGED
            raise self.fault(f"the union has {has}; {advice}", "invalid_union", start)
        return has_tag

    def is_skipped(self, union: Union, tag_at: int) -> bool:
        """Whether lenient reading takes this tag for no value."""
        may_skip = self.lenient and union.is_open and union.fallback is None
        return may_skip and self.data[tag_at] not in union.variants

    def variant(self, union: Union, tag_at: int, reference: int) -> Any:
        tag = self.number(numbers.U8, tag_at)
        if tag not in union.variants:
            problem = f"{union.name} has no tag {tag}"
            tag = self.fall_back(union, problem, "unknown_tag", tag_at)
        variant = union.variants[tag]
        self.enter_variant(variant.name)
        if variant.kind == "table":
            return self.table(variant, reference)
        if variant.kind == "text":
            return variant.cls(self.blob(_STRING, reference))
        if not (distance := self.number(numbers.U32, reference)):
            problem = f"the struct cannot be at byte {reference}; {_DAMAGED}"
            raise self.fault(problem, "invalid_offset", reference)
        return self.lone_struct(variant, reference + distance)

    def variants(
        self, union: Union, tags_at: int, reference: int
    ) -> Steps[tuple[Any, ...]]:
        tags, references = self.paired_vectors(tags_at, reference)
        values = []
        for index, places in enumerate(zip(tags, references, strict=True)):
            if not self.is_skipped(union, places[0]):
                values.append((yield index, type(self).variant, union, *places))
        return tuple(values)

    def paired_vectors(self, tags_at: int, reference: int) -> tuple[range, range]:
        tags, references = self.charged_vector(tags_at, 1), self.charged_vector(
            reference, 4
        )
        if len(tags) != len(references):
            problem = f"there are {len(tags):,} tags for {len(references):,} values"
            raise self.fault(f"{problem}; {_DAMAGED}", "invalid_union", tags.start - 4)
        return tags, references

    def fall_back(self, choice: Enum | Union, problem: str, kind: str, at: int) -> int:
        if choice.fallback is None:
            advice = "the data is damaged, or from a newer schema"
            advice += "; lenient=True leaves it out" * (
                choice.is_open and not self.lenient
            )
        elif self.lenient:
            return choice.fallback
        elif choice.kind == "enum":
            advice = f"lenient=True reads it as {choice.members[choice.fallback]!r}"
        else:
            advice = f"lenient=True reads it as {choice.variants[choice.fallback].name}"
        raise self.fault(f"{problem}; {advice}", kind, at)

    def charged_vector(self, reference: int, size: int) -> range:
        places = self.vector(reference, size, "vector")
        self.charge(size * len(places), places.start - 4, places.stop)
        return places

    def vector(self, reference: int, size: int, noun: str) -> range:
        """Where the items lie, each of `size` bytes."""
        start = self.follow(reference, noun)
        count = self.number(numbers.U32, start)
        self.need(start + 4, count * size, f"a length of {count:,}", blame=start)
        self.last = max(self.last, end := start + 4 + count * size)
        return range(start + 4, end, size)

    def follow(self, reference: int, noun: str) -> int:
        """Where a reference leads: always forward, to four aligned bytes or more."""
        target: int = reference + self.number(numbers.U32, reference)
        if target == reference or target % 4:
            problem = f"the {noun} cannot be at byte {target}; {_DAMAGED}"
            raise self.fault(problem, "invalid_offset", reference)
        self.need(target, 4, f"the {noun}", blame=reference)
        return target

    def number(self, kind: numbers.Number, at: int) -> Any:
        size = kind.size
        self.need(at, size, f"the {kind.name}")
        if at % size:
            self.check_alignment(at, size, kind.name)
        return kind.layout.unpack_from(self.data, at)[0]

    def check_alignment(self, at: int, align: int, name: str) -> None:
        """FlatBuffers' own verifier holds a vector's items to four bytes only."""
        if at % (min(align, 4) if self.lenient else align):
            problem = f"the {name} is not at a multiple of {align}; {_DAMAGED}"
            raise self.fault(problem, "invalid_offset", at)

    def need(self, at: int, size: int, what: str, blame: int | None = None) -> None:
        """Refuse a part that passes the end. `blame` is the offset that led to it."""
        end = len(self.data)
        if at + size > end:
            problem = f"{what} needs {at + size:,} bytes of data, and there are {end:,}"
            raise self.fault(
                problem, "truncated", min(at, end) if blame is None else blame
            )

    def charge(self, cost: int, at: int, end: int = 0) -> None:
        """Charge for the table at `at`, or for the vector from there to `end`."""
        self.at = at
        self.budget -= cost
        if self.budget < 0:
            problem = (
                f"its parts are shared so often that {len(self.data):,} bytes would "
                "expand beyond all proportion"
            )
            raise self.fault(problem, "too_many_items", at)
        if self.slack >= 0:
            first, stop = at // 4, (end or at + 4) // 4
            if cost > self.slack or self.reached.find(1, first, stop) >= 0:
                self.slack -= cost
            if self.slack < 0:
                dry = _DryRun(self.format, self.data, self.lenient, self.start)
                dry.run(_DryRun.table, self.format.root, self.start, limit=MAX_DEPTH)
            else:
                self.reached[first:stop] = b"\1" * (stop - first)

    def too_deep(self, problem: str) -> DecodeError:
        return self.fault(problem, "too_deep", self.at)

    def fault(self, problem: str, kind: str, offset: int) -> DecodeError:
        return DecodeError(problem, kind, offset, *self.where())


class _DryRun(Reader):
    """Charge as the reader would, but go through each part once, and keep no value.

    Padding raises the budget. Without this, a file that shares without end would
    take minutes and gigabytes to use it up.
    """

    __slots__ = ("costs",)

    def __init__(self, format: Format, data: Buffer, lenient: bool, start: int) -> None:
        super().__init__(format, data, lenient, False, size_prefixed=bool(start))
        self.slack = -1
        self.costs: dict[Hashable, int] = {}

    def once(self, steps: Steps[Any], at: int, *kind: Hashable) -> Steps[Any]:
        if (key := (at, *kind)) in self.costs:
            self.charge(self.costs[key], at)
        else:
            before = self.budget
            yield from steps
            self.costs[key] = before - self.budget

    def table(self, table: Table, reference: int) -> Steps[Any]:
        at = self.follow(reference, "table")
        return self.once(super().table(table, reference), at, table)

    def struct(self, type_: Struct, start: int) -> None:
        pass

    def variant(self, union: Union, tag_at: int, reference: int) -> Any:
        is_skipped = self.is_skipped(union, tag_at)
        return None if is_skipped else super().variant(union, tag_at, reference)

    def blob(self, type_: Blob, reference: int) -> bytes:
        places = self.vector(reference, 1, type_.kind)
        self.charge(len(places) // 8, places.start - 4)
        return b""

    def items(self, type_: Type, reference: int) -> Steps[Any]:
        if is_scalar(type_) or type_.kind == "struct":
            self.charged_vector(reference, shape_of(type_)[0])
        else:
            yield from self.blocks(type_, self.charged_vector(reference, 4))

    def variants(self, union: Union, tags_at: int, reference: int) -> Steps[Any]:
        tags, references = self.paired_vectors(tags_at, reference)
        yield from self.blocks(union, references, tags)

    def blocks(self, type_: Type, places: range, tags: range = range(0)) -> Steps[None]:
        """Cut at fixed places of the data, since vectors may overlap one another."""
        for first in range(-(places.start // 4 % _BLOCK), len(places), _BLOCK):
            cut = slice(max(first, 0), first + _BLOCK)
            block, its_tags = places[cut], tags[cut]
            read = type(self).variant if tags else type(self).value
            rows = zip(its_tags, block, strict=True) if tags else zip(block)
            steps = ((i, read, type_, *row) for i, row in enumerate(rows, cut.start))
            variants = bytes(self.data[its_tags.start : its_tags.stop])
            yield from self.once(steps, block.start, type_, len(block), variants)
