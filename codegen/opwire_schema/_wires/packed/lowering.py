"""Find the place of each field on the packed wire, beside its step."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from ..._model.schema import (
    Declaration,
    Enum,
    Field,
    Record,
    Schema,
    Slot,
    Union,
    Variant,
    cases_of,
    records_of,
)
from ..._model.types import Integer, Type
from ..._model.versions import distinct_versions
from ..layout import Layout, Part
from .program import Lowering, around
from .sizes import Sizes
from .walk import bit_field

_R = TypeVar("_R", bound=Record)

HAS_FLATC_JSON = False
HAS_ONE_ENCODING = True
IS_EXTENSIBLE = False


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
    root = lowering.steps.step(schema.root)
    return Layout(schema, root, parts, 0, after_magic, version)


def _field_for(slot: Slot) -> Field:
    field = Field(name=slot.name, at=slot.at, type=slot.type)
    return replace(field, was=slot.was, remembered=slot.remembered)


def _whole_fields(
    owner: Declaration, record: Record
) -> list[tuple[Field, float | None]]:
    """The stored fields outside any word, each with its filler if it is unused."""
    fields = {f.name: f for f in record.stored_fields() if not f.bits}
    if not (isinstance(owner, Union) and owner.slots):
        return [(field, None) for field in fields.values()]
    return [
        (fields[s.name], None) if s.name in fields else (_field_for(s), s.unused)
        for s in owner.slots
    ]


class _Lowering:
    def __init__(self, schema: Schema, version: int | None) -> None:
        self._schema, self._version = schema, version
        self.steps = Lowering(schema)
        versions = distinct_versions(schema) if version is None else [version]
        self._sizes = [Sizes(schema, each) for each in versions or [0]]

    def parts(self, owner: Declaration, record: Record) -> Iterator[Part]:
        if record.bits:
            yield from self._bit_fields(owner, record, record.bits)
        unit = "byte" if owner is record else "payload byte"
        # Bytes since the last field whose size varies, and that field.
        count, anchor = 0, "the word" if record.bits else None
        for field, filler in _whole_fields(owner, record):
            if self._version is not None and not field.is_in(self._version):
                place = f"no byte of version {self._version}"
                yield Part(field, None, place, size=0, if_absent=field.default)
                continue
            size, *others = {sizes.of_field(field) for sizes in self._sizes}
            size = None if others else size
            yield Part(
                field,
                self.steps.field_step(field),
                f"byte {count} after {anchor}" if anchor else f"{unit} {count}",
                None if anchor else count,
                size,
                own_tag=getattr(self._schema.named(field.type), "width", None),
                filler=filler,
                constant=self.steps.constant_bytes(field),
                around=around(field),
            )
            count, anchor = (0, field.name) if size is None else (count + size, anchor)

    def _bit_fields(
        self, owner: Declaration, record: Record, word: Integer
    ) -> Iterator[Part]:
        has_tag = isinstance(owner, Union) and bool(owner.bits)
        for field in (each for each in record.stored_fields() if each.bits):
            assert field.bits
            step = self.steps.field_step(field)
            part = Part(
                field, step, f"bit {field.bits.start} of a {word}", 0, word=word
            )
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
