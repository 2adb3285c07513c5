"""A schema's generated package, run in memory, between bytes and the JSON form."""

import math
import struct
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, TypeAlias

from .._model.schema import Schema
from .._targets.python import import_package
from .._targets.python.support.values import shortest
from .._wires import layout_of, wire_of
from .._wires.interface import Data, Pieces
from .._wires.layout import Layout
from .._wires.rows import Fault

Buffer: TypeAlias = Data | memoryview  # a file, or a part of one

_PLAIN_NAN = "7ff8000000000000"


def complaint(error: object) -> str:
    """A package's error, with its advice in the words of the command line."""
    return (
        str(error)
        .replace("; lenient=True", "; --lenient")
        .replace("; size_prefixed=True", "; --size-prefixed")
        .replace('drop="unknown"', "--drop unknown")
        .replace('drop="outside"', "--drop outside")
    )


def float_in_text(value: float, rounded: Callable[[float], float]) -> float | str:
    """The shortest decimal, or a word. A NaN with a sign or a payload has its bits."""
    if math.isfinite(value):
        return shortest(value, rounded)
    bits = struct.pack(">d", value).hex()
    return f"nan:0x{bits}" if math.isnan(value) and bits != _PLAIN_NAN else str(value)


class Codec:
    """A schema's package, in memory. It raises that package's errors: ValueErrors."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @cached_property
    def package(self) -> Any:
        return import_package(self.schema)

    @property
    def editor(self) -> Any:
        return self.package.thawed._editor

    @cached_property
    def layout(self) -> Layout:
        return layout_of(self.schema)

    @property
    def is_extensible(self) -> bool:
        return wire_of(self.schema).IS_EXTENSIBLE

    def deserialize(self, data: Buffer, lenient: bool = False) -> Any:
        """Decode a file. The bytes in a mapped one are not copied."""
        return self.package.deserialize(data, lenient=lenient, copy=type(data) is bytes)

    def check_references(self, value: object) -> None:
        """Raise where one dangles, or would once a writer has sorted its list."""
        if self.schema.references:
            self.editor.freeze(self.editor.thaw(value), unknown="keep")

    def decode(self, data: Buffer, *, lenient: bool = False) -> Any:
        """The JSON form of what the schema names."""
        return self._form_of(self.deserialize(data, lenient), keeps_unknown=False)

    def exact_form(self, value: object) -> Any:
        """The JSON form of all that a value holds, in which a NaN stays a float."""
        return self._form_of(
            value, show_float=lambda x, _: str(x) if math.isinf(x) else x
        )

    def text_form(self, value: object) -> Any:
        """The JSON form of all that a value holds, with floats as text has them."""
        return self._form_of(value, show_float=float_in_text)

    def _form_of(self, value: object, **options: object) -> Any:
        """Large bytes of a mapped file are memoryviews, in place of their hex."""
        return self.package._json._TABLE.dump(value, keeps_views=True, **options)

    def from_form(self, form: object) -> Any:
        return self.package._json._TABLE.load(form, None, True)

    def rounded(self, form: object) -> Any:
        """The form with its floats as their fields would hold them."""
        return self._form_of(self.from_form(form), keeps_unknown=False)

    def encode(self, form: object, version: int | None = None) -> bytes:
        return b"".join(self.serialize(self.from_form(form), version))

    def serialize(
        self, value: object, version: int | None = None, drop: Collection[str] = ()
    ) -> Pieces:
        """Encode a value in pieces, so that a mapped trailer is not copied."""
        if self.is_extensible:
            engine = self.package._tables.ENGINE
            drop = {"unknown", "outside"}.intersection(drop)
            return [*engine.pieces(value, self.schema.is_size_prefixed, drop)]
        options = {"version": version} if self.schema.version else {}
        return [self.package.serialize(value, **options)]

    def version_of(self, data: Buffer) -> int | None:
        return self.package.version_of(data) if self.schema.version else None

    def is_written_back(self, value: object, data: Buffer) -> bool:
        """Whether a value keeps every byte of its file, on a wire where one could."""
        if not wire_of(self.schema).HAS_ONE_ENCODING:
            return True
        return self.serialize(value, self.version_of(data)) == [memoryview(data)]

    def has_magic(self, data: Buffer) -> bool:
        magic, at = self.schema.magic, self.layout.magic_offset
        return bool(magic and data[at : at + len(magic.value)] == magic.value)

    def fault_in(self, data: Buffer) -> Fault | None:
        """Why strict reading refuses a file, if it does."""
        try:
            self.deserialize(data)
        except self.package.DecodeError as error:
            fault: Fault = error
            return fault
        return None

    def accepts(self, data: Buffer) -> bool:
        try:
            self.deserialize(data, lenient=True)
        except ValueError:
            return False
        return True
