"""The languages that codecs are generated in. Each prints what a wire lowers to."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from .._base.updates import Update, plan_updates
from .._model.schema import Schema
from . import cpp, python, rust
from .rendering import BANNER


class Target(Protocol):
    """The interface that each target's package implements."""

    @property
    def GENERATES_IMPORTS(self) -> bool:
        """Whether the code of the schemas that it `needs` is written along with it."""

    def folder_name(self, schema: Schema) -> str:
        """The folder that is the schema's alone, or else nothing."""

    def generate(self, schema: Schema) -> dict[str, str]:
        """The finished text of each file, by its path in that folder."""

    def needs(self, schema: Schema) -> Iterable[Schema]:
        """The schemas that must be generated too, for this one's code to work."""


TARGETS: dict[str, Target] = {
    "python": python,
    "rust": rust.CRATE,
    "rust-module": rust.MODULE,
    "cpp": cpp,
}


def plan_output(
    schema: Schema, target: Target, output: Path
) -> tuple[Path, list[Update]]:
    """The target's folder or one file in `output`, and how that is out of date."""
    name, files = target.folder_name(schema), target.generate(schema)
    updates = plan_updates(output / name, files, BANNER, owns_folder=bool(name))
    for other in target.needs(schema) if target.GENERATES_IMPORTS else ():
        folder, texts = target.folder_name(other), target.generate(other)
        updates += plan_updates(output / folder, texts, BANNER, bool(folder))
    return output / (name or next(iter(files))), updates
