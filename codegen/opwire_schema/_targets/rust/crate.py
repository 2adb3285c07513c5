"""Assemble the files of a crate, laid out as its rustfmt settings would have them."""

import textwrap
from collections.abc import Callable
from importlib import resources

from ..._base.escapes import markdown
from ..._model.schema import Declared, Schema
from ..compiled.names import snake_case, spell
from ..compiled.plan import Body, Choice, Plan, condition, notes
from ..compiled.shapes import number_codec
from ..rendering import banner, templates
from . import spelling

_WIDTH = 100
_LITERAL_WIDTH = 40  # rustfmt's `struct_lit_width`
_SUPPORT = "error", "numbers", "reader", "wire", "writer"
_BUILT_IN_CRATES = "alloc", "core", "proc_macro", "serde", "std", "test"


def folder_name(schema: Schema) -> str:
    return f"{schema.package}-rs"


def needs(schema: Schema) -> tuple[Schema, ...]:
    return ()  # a crate has its own copy of the types that it imports


def generate(schema: Schema) -> dict[str, str]:
    plan = Plan(schema, spelling, "rust")
    reserved = [*spelling.KEYWORDS, *_BUILT_IN_CRATES]
    context = {
        "plan": plan,
        "schema": schema,
        "crate": spell([schema.package], snake_case, reserved)[schema.package],
        "about": _comment(
            (
                schema.doc.split("\n\n")
                if schema.doc
                else [f"The codec of {schema.package}."]
            ),
            "//!",
            0,
        ),
        "records": [each for each in plan.types.values() if isinstance(each, Body)],
        "choices": [each for each in plan.types.values() if isinstance(each, Choice)],
        "literal_width": _LITERAL_WIDTH,
        "attributes": _attributes,
        "braced": _braced,
        "condition": condition,
        "has_literal": lambda body: any(" { " in step.default for step in body.steps),
        "laid_out": _laid_out,
        "number_codec": number_codec,
        "rust": spelling,
    }
    files = {}
    for file in (
        "Cargo.toml",
        "rustfmt.toml",
        "src/lib.rs",
        "src/types.rs",
        "src/codec.rs",
    ):
        template = templates(__package__).get_template(
            f"{file.removeprefix('src/')}.j2"
        )
        files[file] = template.render(context).rstrip("\n") + "\n"
    for module in _SUPPORT:
        source = resources.files(__package__) / "support" / f"{module}.rs"
        files[f"src/{module}.rs"] = source.read_text(encoding="utf-8")
    return {
        file: banner(schema, "//" if file.endswith(".rs") else "#") + text
        for file, text in files.items()
    }


def _comment(paragraphs: list[str], mark: str, indent: int) -> list[str]:
    width = _WIDTH - indent - len(mark) - 1
    text = "\n\n".join(textwrap.fill(markdown(each), width) for each in paragraphs)
    return [f"{mark} {line}".rstrip() for line in text.splitlines()]


def _attributes(
    declared: Declared, name: str, indent: int, derives: list[str]
) -> list[str]:
    """The lines before a declaration. serde keeps the schema's own name."""
    lines = _comment(notes(declared), "///", indent) + derives
    if declared.deprecated is not None:
        lines.append(f"#[deprecated = {spelling.string(declared.deprecated)}]")
    if name != declared.name:
        lines.append(
            f'#[cfg_attr(feature = "serde", serde(rename = "{declared.name}"))]'
        )
    return lines


def _braced(path: str, body: Body, indent: int) -> str:
    """A struct's literal or pattern, whose fields are in variables."""
    fields = [
        step.attribute + f": {step.variable}" * (step.variable != step.attribute)
        for step in body.attributes
    ]
    if len(listed := ", ".join(fields)) <= _LITERAL_WIDTH:
        return f"{path} {{ {listed} }}" if fields else path
    margin = "\n" + " " * indent
    return f"{path} {{{''.join(f'{margin}    {field},' for field in fields)}{margin}}}"


def _laid_out(caller: Callable[[], str], has_literal: bool = False) -> str:
    """An item as it is. rustfmt is told to skip one that it would have to fold."""
    text = caller()
    code = [line for line in text.splitlines() if not line.lstrip().startswith("///")]
    if not has_literal and all(len(line) < _WIDTH - 1 for line in code):
        return text
    margin = text[: len(text) - len(text.lstrip(" "))]
    return f"{margin}#[rustfmt::skip]\n{text}"
