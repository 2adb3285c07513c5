"""Assemble the files of a generated package."""

import re
from collections.abc import Callable, Mapping
from importlib import resources
from typing import NamedTuple

import jinja2

from ..._model.schema import Schema
from ..._model.types import Optional, parts_of_type, unsized
from ..rendering import banner, templates
from . import literals
from .classes import annotation_imports, describe_classes
from .flatbuffers import describe_flatbuffers
from .formatting import formatted
from .json_form import describe_json_form
from .methods import describe_methods, ops_of
from .names import Names, import_module_name
from .packed import describe_packed
from .scope import OutsideScope

_SUPPORT = "_support/"


class _Output(NamedTuple):
    """Generated modules that are rendered from one description of the schema."""

    describe: Callable[[Schema, Names], dict[str, object]]
    templates: Mapping[str, str]  # by the module that each becomes
    support: str = ""  # the modules that are copied as they are
    is_extensible: bool = False  # whether files may hold more than their schema names


_COMMON = (
    _Output(
        describe_classes,
        {"_types": "types", "_values": "values"},
        "__init__ accept values",
    ),
    _Output(
        describe_json_form,
        {"_json": "json", "__init__": "init"},
        "checks cursor engine errors forms hex numbers",
    ),
)
_METHODS = _Output(describe_methods, {"methods": "methods"})
_CODEC_MODULES = ("_tables", "_serializer", "_deserializer")
_CODECS = {
    "packed": _Output(
        describe_packed,
        {module: f"packed{module}" for module in _CODEC_MODULES},
        "packed_input packed_layout packed_output packed_reader packed_writer",
    ),
    "flatbuffers": _Output(
        describe_flatbuffers,
        {module: f"flat{module}" for module in _CODEC_MODULES},
        "flat_containers flat_engine flat_layout flat_leftovers flat_outside "
        "flat_reader flat_table flat_unknown flat_writer",
        is_extensible=True,
    ),
}


def folder_name(schema: Schema) -> str:
    return schema.package


def needs(schema: Schema) -> tuple[Schema, ...]:
    return schema.imports


def generate(schema: Schema) -> dict[str, str]:
    return {
        file: text if file.startswith(_SUPPORT) else formatted(text)
        for file, text in render_package(schema).items()
    }


def render_package(schema: Schema) -> dict[str, str]:
    """The text of each file by its path: ready to run, but not yet formatted."""
    names = Names(schema)
    shared = {
        "doc": literals.docstring(schema.doc or f"The codec of {schema.package}."),
        "classes": sorted(names.classes.values()),
        "root": (
            OutsideScope(schema, names).annotation(schema.root)
            if schema.has_root
            else "object"
        ),
        "annotation_imports": annotation_imports(schema, names),
        "is_extensible": _CODECS[schema.wire].is_extensible,
        "has_version": bool(schema.version),
        "has_nested_none": _has_nested_none(schema),
        "imported": [import_module_name(other) for other in schema.imports],
    }
    files = {"py.typed": ""}
    waiver = "# mypy: disable-error-code=deprecated\n" * _has_deprecated(schema)
    for other in schema.imports:
        text = _templates().get_template("imported.py.j2").render(package=other.package)
        files[f"{import_module_name(other)}.py"] = text
    methods = [_METHODS] if ops_of(schema) else []
    for output in (*_COMMON, _CODECS[schema.wire], *methods):
        context = shared | output.describe(schema, names)
        for module, name in output.templates.items():
            text = _templates().get_template(f"{name}.py.j2").render(context)
            files[f"{module}.py"] = waiver + text
        for module in output.support.split():
            source = resources.files(__package__) / "support" / f"{module}.py"
            files[f"{_SUPPORT}{module}.py"] = source.read_text(encoding="utf-8")

    return {file: banner(schema, "#") + text for file, text in sorted(files.items())}


def _templates() -> jinja2.Environment:
    environment = templates(__package__)
    environment.filters["drop_unused_imports"] = _drop_unused_imports
    return environment


def _drop_unused_imports(text: str) -> str:
    """A template marks with `# if used` the imports that only some schemas need."""

    def keep(match: re.Match[str]) -> str:
        is_used = re.search(rf"(?<![\w.]){match[2]}[.\[]", text[match.end() :])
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
