"""A schema's generated package, run in memory, between bytes and the JSON form."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from .._model.schema import Schema
from .._targets.python import import_package
from .._wires import layout_of, wire_of
from .._wires.interface import Data, Pieces, Unread
from .._wires.layout import Layout
from .._wires.rows import Fault
from .bulk_form import BulkForm


def complaint(error: object) -> str:
    """A package's error, with its advice in the words of the command line."""
    return (
        str(error)
        .replace("; lenient=True", "; --lenient")
        .replace("; size_prefixed=True", "; --size-prefixed")
    )


class Codec:
    """Its methods raise the package's own errors, which are ValueErrors."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @cached_property
    def package(self) -> Any:
        return import_package(self.schema)

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self.schema)

    @property
    def has_views(self) -> bool:
        return wire_of(self.schema).HAS_VIEWS

    def deserialize(self, data: Data, lenient: bool = False) -> Any:
        """The bytes in a mapped file are not copied."""
        options = {"copy": False} if self.has_views and type(data) is not bytes else {}
        return self.package.deserialize(data, lenient=lenient, **options)

    def decode(self, data: Data, *, lenient: bool = False) -> Any:
        """Large bytes of a mapped file are memoryviews, in place of their hex."""
        value = self.deserialize(data, lenient)
        return self.package._json._TABLE.dump(value, keeps_views=True)

    def decode_exactly(self, data: Data, *, lenient: bool = False) -> Any:
        """As `decode`, but a NaN stays a float, and so keeps its sign and payload."""
        value = self.deserialize(data, lenient)
        return self.package._json._TABLE.dump(value, keeps_nan=True, keeps_views=True)

    def encode(self, value: object, version: int | None = None) -> bytes:
        return self._serialize(self._from_form(value), version)

    def _from_form(self, value: object) -> Any:
        return self.package._json._TABLE.load(value, None, self.has_views)

    def _serialize(self, value: object, version: int | None) -> bytes:
        options = {"version": version} if self.schema.version else {}
        data: bytes = self.package.serialize(value, **options)
        return data

    def rounded(self, value: object) -> Any:
        """The value with its floats as their fields would hold them."""
        return self.package._json._TABLE.dump(self._from_form(value), keeps_views=True)

    def version_of(self, data: Data) -> int | None:
        return self.package.version_of(data) if self.schema.version else None

    def decode_for_text(
        self, data: Data, to_hex: Callable[[Any], str], *, lenient: bool
    ) -> tuple[Any, bool]:
        """As `decode`, with short floats, and whether that encodes to `data` again."""
        decoded = self.deserialize(data, lenient)
        form = BulkForm(self.package, decoded, to_hex)
        is_exact = not form.has_odd_nan and (
            not wire_of(self.schema).HAS_ONE_ENCODING
            or self._serialize(decoded, self.version_of(data)) == data
        )
        return form.value, is_exact

    def is_all_of(self, data: Data, value: object) -> bool:
        """Whether the `value` that was decoded from `data` would give it back."""
        if not wire_of(self.schema).HAS_ONE_ENCODING:
            data = self.package.serialize(self.deserialize(data, lenient=True))
        return self.encode(value, self.version_of(data)) == data

    def unread(self, data: Data) -> tuple[str | None, list[Unread]]:
        """In a file that decodes: the first unknown part, and all that lies outside."""
        found = list(wire_of(self.schema).unread(self.layout, data))
        unknown = (each.message for each in found if not each.is_outside)
        return next(unknown, None), [each for each in found if each.is_outside]

    def with_outside(self, rewritten: bytes, old: "Codec", original: Data) -> Pieces:
        """With the header and trailer of a file that `old` reads."""
        if old.schema.wire != self.schema.wire:
            raise ValueError("the other wire has no place for them")
        return wire_of(self.schema).with_outside(
            old.layout, original, self.layout, rewritten
        )

    def has_magic(self, data: Data) -> bool:
        magic, at = self.schema.magic, self.layout.magic_offset
        return bool(magic and data[at : at + len(magic.value)] == magic.value)

    def fault_in(self, data: Data) -> Fault | None:
        """Why strict reading refuses a file, if it does."""
        try:
            self.deserialize(data)
        except self.package.DecodeError as error:
            fault: Fault = error
            return fault
        return None

    def accepts(self, data: Data) -> bool:
        try:
            self.deserialize(data, lenient=True)
        except ValueError:
            return False
        return True
