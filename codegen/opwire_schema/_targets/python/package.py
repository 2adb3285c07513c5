"""Assemble the files of a generated package."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib import resources
from typing import TypeAlias

import jinja2

from ..._model.schema import Schema
from ..._model.types import Optional, parts_of_type, unsized
from ..._wires import wire_of
from ..._wires.steps import Program
from ..rendering import banner, templates
from . import literals
from .classes import annotation_imports, describe_classes
from .editing import FUNCTIONS, describe_editing, describe_stubs
from .flatbuffers import describe_flatbuffers
from .formatting import formatted
from .json_form import describe_json_form
from .methods import describe_methods, ops_of
from .names import Names, import_module_name
from .packed import describe_packed
from .pruning import pruned
from .scope import OutsideScope

_COMMON = (
    (describe_classes, {"_types": "types", "_values": "values"}),
    (describe_json_form, {"_json": "json", "__init__": "init"}),
    (describe_editing, {"thawed": "thawed"}),
)
_METHODS = describe_methods, {"methods": "methods"}
_CODEC_MODULES = ("_tables", "_serializer", "_deserializer")

# What describes a schema for some templates, and those by the module that each becomes.
_Output: TypeAlias = tuple[Callable[[Schema, Names], dict[str, object]], dict[str, str]]


def folder_name(schema: Schema) -> str:
    return schema.package


def needs(schema: Schema) -> tuple[Schema, ...]:
    return schema.imports


def generate(schema: Schema) -> dict[str, str]:
    """The text of each file by its path, with only the support that the schema uses."""
    files = {file: formatted(text) for file, text in _rendered(schema).items()}
    # An imported package's functions are handed this one's reader and writer.
    needed = pruned(_support(), files.values(), keeps_methods=bool(schema.imports))
    return _with_support(schema, files | {"thawed.pyi": _stub(schema)}, needed)


def render_package(schema: Schema) -> dict[str, str]:
    """The same, and much sooner: ready to run, but neither formatted nor pruned."""
    return _with_support(schema, _rendered(schema), _support())


def _with_support(
    schema: Schema, files: dict[str, str], support: Mapping[str, str]
) -> dict[str, str]:
    files = files | {f"_support/{name}.py": text for name, text in support.items()}
    return {file: banner(schema, "#") + text for file, text in sorted(files.items())}


@cache
def _support() -> dict[str, str]:
    files = (resources.files(__package__) / "support").iterdir()
    sources = (file for file in files if file.name.endswith(".py"))
    return {file.name[: -len(".py")]: file.read_text("utf-8") for file in sources}


def _codec(program: Program | None) -> _Output:
    """The codec's modules: functions for steps, or tables for a wire with none."""
    if program is None:
        return describe_flatbuffers, {each: f"flat{each}" for each in _CODEC_MODULES}
    modules = {each: f"packed{each}" for each in ("_numbers", *_CODEC_MODULES)}
    return partial(describe_packed, program=program), modules


def _rendered(schema: Schema) -> dict[str, str]:
    names, program = Names(schema), wire_of(schema).program(schema)
    shared = {
        "doc": literals.docstring(schema.doc or f"The codec of {schema.package}."),
        "classes": sorted(names.classes.values()),
        "root": (
            OutsideScope(schema, names).annotation(schema.root)
            if schema.has_root
            else "object"
        ),
        "annotation_imports": annotation_imports(schema, names),
        "is_extensible": wire_of(schema).IS_EXTENSIBLE,
        "has_version": bool(schema.version),
        "has_nested_none": _has_nested_none(schema),
        "imported": [*map(import_module_name, schema.imports)],
        # A class keeps such a name, and the function is then only in `thawed`.
        "editing": [name for name in FUNCTIONS if name not in names.classes.values()],
    }
    files = {"py.typed": ""}
    waiver = "# mypy: disable-error-code=deprecated\n" * _has_deprecated(schema)
    for other in schema.imports:
        text = _templates().get_template("imported.py.j2").render(package=other.package)
        files[f"{import_module_name(other)}.py"] = text
    methods = [_METHODS] if ops_of(schema) else []
    for describe, modules in (*_COMMON, _codec(program), *methods):
        context = shared | describe(schema, names)
        for module, name in modules.items():
            text = _templates().get_template(f"{name}.py.j2").render(context)
            files[f"{module}.py"] = waiver + text
    return files


def _stub(schema: Schema) -> str:
    context = describe_stubs(schema, Names(schema))
    imported = [*map(import_module_name, schema.imports)]
    return _templates().get_template("thawed.pyi.j2").render(context, imported=imported)


def _templates() -> jinja2.Environment:
    environment = templates(__package__)
    environment.filters["drop_unused_imports"] = _drop_unused_imports
    return environment


def _drop_unused_imports(text: str) -> str:
    """A template marks with `# if used` the imports that only some schemas need."""

    def keep(match: re.Match[str]) -> str:
        is_used = re.search(rf"(?<![\w.]){match[2]}[.\[(]", text[match.end() :])
        return f"{match[1]}\n" if is_used else ""

    kept = re.sub(r"^(from .* (\w+))  # if used\n", keep, text, flags=re.M)
    # Siblings that are left side by side share a line, as an import sorter has them.
    return re.sub(
        r"^from \. import \w+(\nfrom \. import \w+)+$",
        lambda run: run[0].replace("\nfrom . import", ","),
        kept,
        flags=re.M,
    )


def _has_nested_none(schema: Schema) -> bool:
    return any(
        isinstance(type_, Optional) and isinstance(type_.item, Optional)
        for _, _, whole in schema.written_types()
        for type_ in parts_of_type(unsized(whole))
    )


def _has_deprecated(schema: Schema) -> bool:
    records = (r for each in (*schema.imports, schema) for r in each.records())
    return any(each.deprecated is not None for r in records for each in (r, *r.fields))
