"""The interface through which the shared planning spells Rust or C++."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from ..._model.bindings import Language as Key

if TYPE_CHECKING:
    from .shapes import Attribute, Shape, Struct


class Language(Protocol):
    """How a language spells types and values. `scope` goes before a declared type."""

    KEY: Key  # of its bindings in a schema
    TITLE: str
    KEYWORDS: Collection[str]
    RESERVED_TYPES: Collection[str]
    RESERVED_PACKAGES: Collection[str]
    NESTS_VARIANTS: bool  # whether a variant's name lies inside its union's

    def package_case(self, name: str) -> str: ...

    def type(self, shape: Shape, scope: str) -> str: ...

    def integer(self, value: int) -> str: ...

    def byte_string(self, raw: bytes) -> str: ...

    def scalar(self, shape: Shape, value: Any) -> str:
        """Spell a number, a bool, a string or bytes."""

    def holding(self, shape: Shape, items: Sequence[str], scope: str) -> str:
        """Spell a container of these items. An optional has one item or none."""

    def pair(self, key: str, item: str) -> str: ...

    def unlisted(self, enum: str, number: int) -> str:
        """Spell any number as a value of an open enum."""

    def instance(self, struct: Struct, fields: Mapping[str, str], scope: str) -> str:
        """Spell a record, or a union that holds a variant."""

    def place(self, holder: str | None, attribute: Attribute) -> str:
        """Spell a field of the codec's value, or of the record at `holder`."""

    def unboxed(self, place: str) -> str:
        """Spell the record that the box at `place` holds."""

    def lent(self, local: str) -> str:
        """Spell a local variable as an argument that is only borrowed."""

    def codec(self, name: str, arguments: Sequence[str], declared: str = "") -> str:
        """Spell one of the support's codecs, which may serve a `declared` type."""

    def array(self, items: Sequence[str]) -> str:
        """Spell a constant array, as an argument of a codec."""
