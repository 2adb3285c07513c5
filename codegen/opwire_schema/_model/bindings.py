"""How a declaration appears in one language. Nothing here changes its bytes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias, get_args

from .._base.problems import Location
from .types import Type

Language: TypeAlias = Literal["rust", "cpp"]
LANGUAGES: tuple[Language, ...] = get_args(Language)
TUPLE, ARRAY = "()", "[]"  # the paths of the Rust types that have no name


@dataclass(frozen=True, slots=True)
class RustType:
    path: str
    arguments: tuple[RustType, ...] = ()  # an array's are its item and its length

    def __str__(self) -> str:
        listed = ", ".join(map(str, self.arguments))
        if self.path == TUPLE:
            return f"({listed}{',' * (len(self.arguments) == 1)})"
        if self.path == ARRAY:
            return f"[{self.arguments[0]}; {self.arguments[1]}]"
        return f"{self.path}<{listed}>" if listed else self.path


@dataclass(frozen=True, slots=True, kw_only=True)
class Binding:
    """What a schema says under `rust:` or `cpp:`, at its top or on a declaration."""

    language: Language
    at: Location | None = field(default=None, compare=False)
    name: str | None = None
    views: bool | None = None  # whether strings and bytes borrow from the input
    type: RustType | None = None
    types: tuple[tuple[Type, RustType], ...] = ()  # a `type` for each use of a type
    derive: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    unstored: tuple[tuple[str, RustType], ...] = ()  # further fields, by name


def binding(bindings: tuple[Binding, ...], language: Language) -> Binding:
    """The binding for a language, or an empty one."""
    found = (each for each in bindings if each.language == language)
    return next(found, None) or Binding(language=language)
