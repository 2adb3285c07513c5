"""A schema's generated package, run in memory, between bytes and the JSON form."""

from functools import cached_property
from typing import Any

from .._model.schema import Schema
from .._targets.python import import_package
from .._wires import layout_of, wire_of
from .._wires.layout import Layout
from .._wires.rows import Fault
from .bulk_form import BulkForm


def complaint(error: object) -> str:
    """A package's error, with its advice in the words of the command line."""
    return str(error).replace("; lenient=True", "; --lenient")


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

    def decode(self, data: bytes, *, lenient: bool = False) -> Any:
        return self.package.to_dict(self.package.deserialize(data, lenient=lenient))

    def decode_exactly(self, data: bytes, *, lenient: bool = False) -> Any:
        """As `decode`, but a NaN stays a float, and so keeps its sign and payload."""
        value = self.package.deserialize(data, lenient=lenient)
        return self.package._json._TABLE.dump(value, keeps_nan=True)

    def encode(self, value: object, version: int | None = None) -> bytes:
        return self._serialize(self.package.from_dict(value), version)

    def _serialize(self, value: object, version: int | None) -> bytes:
        options = {"version": version} if self.schema.version else {}
        data: bytes = self.package.serialize(value, **options)
        return data

    def rounded(self, value: object) -> Any:
        """The value with its floats as their fields would hold them."""
        return self.package.to_dict(self.package.from_dict(value))

    def version_of(self, data: bytes) -> int | None:
        return self.package.version_of(data) if self.schema.version else None

    def decode_for_text(self, data: bytes, *, lenient: bool) -> tuple[Any, bool]:
        """As `decode`, with short floats, and whether that encodes to `data` again."""
        decoded = self.package.deserialize(data, lenient=lenient)
        form = BulkForm(self.package, decoded)
        is_exact = not form.has_odd_nan and (
            not wire_of(self.schema).HAS_ONE_ENCODING
            or self._serialize(decoded, self.version_of(data)) == data
        )
        return form.value, is_exact

    def is_all_of(self, data: bytes, value: object) -> bool:
        """Whether the `value` that was decoded from `data` would give it back."""
        if not wire_of(self.schema).HAS_ONE_ENCODING:
            data = self.package.serialize(self.package.deserialize(data, lenient=True))
        return self.encode(value, self.version_of(data)) == data

    def unread(self, data: bytes) -> tuple[str | None, list[str]]:
        """In a file that decodes: the first unknown part, and all that lies outside."""
        found = list(wire_of(self.schema).unread(self.layout, data))
        unknown = (each.message for each in found if not each.is_outside)
        return next(unknown, None), [each.message for each in found if each.is_outside]

    def has_magic(self, data: bytes) -> bool:
        magic = self.schema.magic
        return bool(magic and data.startswith(magic.value, self.layout.magic_offset))

    def fault_in(self, data: bytes) -> Fault | None:
        """Why strict reading refuses a file, if it does."""
        try:
            self.package.deserialize(data)
        except self.package.DecodeError as error:
            fault: Fault = error
            return fault
        return None

    def accepts(self, data: bytes) -> bool:
        try:
            self.package.deserialize(data, lenient=True)
        except ValueError:
            return False
        return True
