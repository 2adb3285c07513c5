"""The languages that codecs are generated in. Each reads the wires' layout."""

from typing import Protocol

from .._model.schema import Schema
from . import python


class Target(Protocol):
    """The interface that each target's package implements."""

    BANNER: str  # starts every file, and so shows which ones the generator owns

    def folder_name(self, schema: Schema) -> str: ...

    def generate(self, schema: Schema) -> dict[str, str]:
        """The finished text of each file, by its path in that folder."""


TARGETS: dict[str, Target] = {"python": python}
