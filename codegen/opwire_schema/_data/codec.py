"""A schema's generated package, run in memory, between bytes and the JSON form."""

from functools import cached_property
from typing import Any

from .._model import Schema
from .._python import import_package
from .._wires import WIRES


def complaint(error: ValueError) -> str:
    """A package's error, with its advice in the words of the command line."""
    return str(error).replace("; lenient=True", "; --lenient")


class Codec:
    """Its methods raise the package's own errors, which are ValueErrors."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @cached_property
    def package(self) -> Any:
        return import_package(self.schema)

    def decode(self, data: bytes, *, lenient: bool = False) -> Any:
        return self.package.to_dict(self.package.deserialize(data, lenient=lenient))

    def decode_exactly(self, data: bytes, *, lenient: bool = False) -> Any:
        """As `decode`, but a NaN stays a float, and so keeps its sign and payload."""
        value = self.package.deserialize(data, lenient=lenient)
        return self.package._json._TABLE.dump(value, keeps_nan=True)

    def encode(self, value: object) -> bytes:
        data: bytes = self.package.serialize(self.package.from_dict(value))
        return data

    def is_all_of(self, data: bytes, value: object) -> bool:
        """Whether the `value` that was decoded from `data` would give it back."""
        if not WIRES[self.schema.wire].has_one_form:
            data = self.package.serialize(self.package.deserialize(data, lenient=True))
        return self.encode(value) == data

    def first_passed_over(self, data: bytes) -> str | None:
        """Where a file that decodes holds something that the schema does not know."""
        return next(iter(WIRES[self.schema.wire].passed_over(self.package, data)), None)

    def accepts(self, data: bytes) -> bool:
        try:
            self.package.deserialize(data, lenient=True)
        except ValueError:
            return False
        return True
