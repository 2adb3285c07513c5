"""Lower a schema to the packed wire's layout."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from ..._model.expressions import Variable
from ..._model.schema import (
    Declaration,
    Enum,
    Field,
    Record,
    Schema,
    Size,
    Slot,
    Union,
    Variant,
    cases_of,
    records_of,
)
from ..._model.types import (
    Array,
    Counted,
    Integer,
    List,
    Map,
    Optional,
    Sized,
    Type,
)
from ..._model.versions import distinct_versions
from ..layout import (
    Bits,
    Count,
    Frame,
    Items,
    Layout,
    Maybe,
    Omitted,
    Pair,
    Part,
    Sentinel,
    Stored,
    Unused,
)
from .program import Lowering
from .sizes import Sizes
from .walk import bit_field

_R = TypeVar("_R", bound=Record)

HAS_ONE_ENCODING = True
HAS_VIEWS = False


def complete(schema: Schema) -> Schema:
    """Give a variant whose `type` is no record the one field `value`."""

    def with_value(record: _R) -> _R:
        if not isinstance(record, Variant) or not record.holds:
            return record
        if isinstance(schema.named(record.holds), Record):
            return record
        value = Field(name="value", at=record.at, type=record.holds)
        return replace(record, fields=(value,), holds=None)

    return schema.with_records(with_value)


def implied_default(schema: Schema, type_: Type) -> None:
    """A field that some version lacks must be given a default."""


def lower(schema: Schema, version: int | None = None) -> Layout:
    lowering = _Lowering(schema, version)
    parts = {
        record.name: tuple(lowering.parts(owner, record))
        for owner in schema.types.values()
        for record in records_of(owner)
    }
    after_magic = len(schema.magic.value) if schema.magic else 0
    return Layout(
        schema,
        lowering.stored(schema.root),
        parts,
        0,
        after_magic,
        version,
        root_step=lowering.steps.step(schema.root),
    )


def _field_for(slot: Slot) -> Field:
    field = Field(name=slot.name, at=slot.at, type=slot.type)
    return replace(field, was=slot.was, remembered=slot.remembered)


class _Lowering:
    def __init__(self, schema: Schema, version: int | None) -> None:
        self._schema, self._version = schema, version
        self.steps = Lowering(schema)
        versions = distinct_versions(schema) if version is None else [version]
        self._sizes = [Sizes(schema, each) for each in versions or [0]]

    def stored(self, type_: Type, depth: int = 0) -> Stored:
        match type_:
            case Optional(item) if enum := self._schema.absent_enum(item):
                return Sentinel(enum.name, depth)
            case Optional(item, is_rest):
                return Maybe(self.stored(item, depth + 1), depth, is_rest)
            case List(item, count) | Array(item, count):
                is_empty = any(sizes.of(item) == 0 for sizes in self._sizes)
                return Items(self.stored(item), count, is_empty)
            case Map(key, item, count):
                return Items(Pair(self.stored(key), self.stored(item)), count)
            case Sized(item, prefix):
                return Frame(self.stored(item, depth), Size(prefix))  # type: ignore[arg-type]
        return type_

    def parts(self, owner: Declaration, record: Record) -> Iterator[Part]:
        if record.bits:
            yield from self._bit_fields(owner, record, record.bits)
        unit = "byte" if owner is record else "payload byte"
        count, anchor = 0, (
            "the word" if record.bits else None
        )  # bytes since the last field whose size varies
        for field, stored in self._fields(owner, record):
            if self._version is not None and not field.is_in(self._version):
                place = f"no byte of version {self._version}"
                yield Part(field, Omitted(), place, None, 0, if_absent=field.default)
                continue
            size, *others = {sizes.of_field(field) for sizes in self._sizes}
            size = None if others else size
            place = f"byte {count} after {anchor}" if anchor else f"{unit} {count}"
            yield Part(
                field,
                stored,
                place,
                None if anchor else count,
                size,
                step=self.steps.field_step(field),
                own_tag=getattr(self._schema.named(field.type), "width", None),
            )
            count, anchor = (0, field.name) if size is None else (count + size, anchor)

    def _fields(self, owner: Declaration, record: Record) -> list[tuple[Field, Stored]]:
        fields = {
            f.name: (f, self.stored(f.type))
            for f in record.stored_fields()
            if not f.bits
        }
        for count in (f for f in record.hidden if f.is_derived and not f.bits):
            assert isinstance(count.type, Integer)
            counted = (
                field.name
                for field in record.fields
                if getattr(field.type, "length", None) == Counted(Variable(count.name))
            )
            fields[count.name] = count, Count(count.type, tuple(counted))
        if not (isinstance(owner, Union) and owner.slots):
            return [*fields.values()]
        return [
            fields.get(slot.name) or (_field_for(slot), Unused(slot.type, slot.unused))
            for slot in owner.slots
        ]

    def _bit_fields(
        self, owner: Declaration, record: Record, word: Integer
    ) -> Iterator[Part]:
        has_tag = isinstance(owner, Union) and bool(owner.bits)
        for field in (each for each in record.stored_fields() if each.bits):
            assert field.bits
            step, place = (
                self.steps.field_step(field),
                f"bit {field.bits.start} of a {word}",
            )
            bits = Bits(field.type, word, field.bits.start)  # type: ignore[arg-type]
            part = Part(field, bits, place, 0, step=step, word=word)
            if has_tag or field.position:
                blank = bit_field(step, 0)
                part = replace(
                    part,
                    blank_number=blank,
                    is_blank_default=self._may_be(field, blank),
                )
            yield part

    def _may_be(self, field: Field, number: int) -> bool:
        """Whether a field can hold this number, and any default or constant is that."""
        enum = self._schema.named(field.type)
        if isinstance(enum, Enum) and not enum.is_open and number not in cases_of(enum):
            return False
        expected = self.steps.default_number(field) if field.default else field.constant
        return expected in (None, number)
