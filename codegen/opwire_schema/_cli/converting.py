"""The subcommands that convert a schema between .fbs and YAML."""

from pathlib import Path

import click

from .._base.problems import UserError
from .._base.text import read_bytes
from .common import (
    PATH,
    REFERENCES,
    loading,
    loading_options,
    refuse_overwriting,
    schema_argument,
    schema_of,
    sources_of,
    tell,
    write_output,
)

_output = click.option(
    "-o", "--output", metavar="FILE", type=PATH, help="In place of standard output."
)


@click.command("import")
@schema_argument
@_output
@loading_options
def import_(schema_file: Path, output: Path | None) -> None:
    """Convert a .fbs file, with all that it includes, to YAML.

    The other commands take SCHEMA as it is, so this is for moving to YAML.

    \b
    opwire-schema import schema.fbs -o schema.yaml
    """
    from .._language.fbs import FBS, fbs_tree
    from .._language.references import with_references_beside
    from .._language.tree_text import tree_as_yaml

    if schema_file.suffix.lower() != FBS:
        raise UserError(f"{schema_file}: this takes a {FBS} file; `export` writes one")
    refuse_overwriting([output], sources_of(schema_of(schema_file)))
    tree, files = fbs_tree(schema_file, read_bytes(schema_file), read_bytes, loading())
    tree = with_references_beside(tree, [str(schema_file), *files], read_bytes)
    write_output(tree_as_yaml(tree), output)


@click.command()
@schema_argument
@_output
@loading_options
def export(schema_file: Path, output: Path | None) -> None:
    """Convert a schema, with all that it imports, to .fbs.

    SCHEMA must have `wire: flatbuffers`. What would change how a file is read is
    refused, and a warning names the rest of what .fbs cannot say. A size-prefixed
    schema needs --size-prefixed, here and wherever the .fbs file is used.

    \b
    opwire-schema export scene.yaml -o scene.fbs
    """
    from .._language.fbs.exporting import as_fbs

    schema = schema_of(schema_file)
    refuse_overwriting([output], sources_of(schema))
    text, warnings = as_fbs(schema)
    for warning in warnings:
        tell(str(warning))
    for each in schema.references[:1]:
        tell(f"{each.at}: .fbs has no references; copy them to NAME{REFERENCES}")
    write_output(text, output)
