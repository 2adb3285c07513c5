"""Assemble the files of a crate, or of a module in the owner's crate."""

from dataclasses import dataclass
from typing import NamedTuple

from ..._model.schema import Schema
from ..compiled.names import package_name, spelled
from ..compiled.plan import Plan
from ..compiled.shapes import Shapes
from ..compiled.support import needed_support
from ..rendering import banner, templates
from . import spelling
from .conversions import chosen_shape
from .declarations import Declarations, comment

_SUPPORT = [
    *("error.rs", "reader.rs", "writer.rs", "numbers.rs", "varints.rs"),
    *("expressions.rs", "containers.rs", "choices.rs"),
]


class _Import(NamedTuple):
    crate: str  # or the module
    folder: str
    names: list[str]


def plan_of(schema: Schema) -> Plan:
    return Plan(Shapes(schema, spelling, chosen_shape))


@dataclass(frozen=True)
class RustTarget:
    is_crate: bool
    GENERATES_IMPORTS = True

    def folder_name(self, schema: Schema) -> str:
        return (
            f"{schema.package}-rs" if self.is_crate else package_name(schema, spelling)
        )

    def needs(self, schema: Schema) -> tuple[Schema, ...]:
        return schema.imports

    def generate(self, schema: Schema) -> dict[str, str]:
        plan, about = plan_of(schema), schema.doc or f"The codec of {schema.package}."
        context = {
            "plan": plan,
            "schema": schema,
            "is_crate": self.is_crate,
            "about": comment(about.split("\n\n"), "//!", 0),
            "imports": [*map(self._import, schema.imports)],
            "declarations": Declarations(plan.shapes, has_serde=self.is_crate),
            "rust": spelling,
        }

        def render(template: str, mark: str = "//", **more: str) -> str:
            found = templates(__package__).get_template(f"{template}.j2")
            return banner(schema, mark) + found.render(context, **more)

        codec = render("codec.rs")
        support = needed_support(__package__, _SUPPORT, codec)
        files = {
            "lib.rs" if self.is_crate else "mod.rs": render("lib.rs"),
            "types.rs": render("types.rs"),
            "codec.rs": codec,
            "support.rs": render("support.rs", support=support),
        }
        if not self.is_crate:
            return files
        sources = {f"src/{name}": text for name, text in files.items()}
        return {"Cargo.toml": render("Cargo.toml", "#"), **sources}

    def _import(self, other: Schema) -> _Import:
        declared = [*other.own_types(), *other.own_aliases()]
        names = sorted(spelled(each, spelling) for each in declared)
        return _Import(package_name(other, spelling), self.folder_name(other), names)
