"""The `opwire-schema` command. Each subcommand imports its work, so --help is quick."""

import sys
from pathlib import Path
from typing import Any

import click

from ._problems import UserError

_PATH = click.Path(path_type=Path)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if hasattr(stream, "reconfigure"):  # any name must print, in any locale
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except UserError as error:
            click.echo(error, err=True)
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="opwire")
def main() -> None:
    """Generate codecs from YAML schemas.

    Exit status: 0 fine, 1 a check found something, 2 bad input or usage.
    """


@main.command()
@click.argument("schema_file", metavar="SCHEMA", type=_PATH)
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    type=_PATH,
    required=True,
    help="The folder that the package goes into.",
)
@click.option("--check", is_flag=True, help="Write nothing; show what is stale.")
def generate(schema_file: Path, output: Path, check: bool) -> None:
    """Write the Python package of SCHEMA to DIR/PACKAGE/."""
    from ._language import load_schema
    from ._output import apply_updates, plan_updates
    from ._python import format_package, render_package

    schema = load_schema(schema_file)
    folder = output / schema.package
    updates = plan_updates(folder, format_package(render_package(schema)))
    if not updates:
        click.echo(f"{folder} is up to date", err=True)
    elif check:
        for update in updates:
            click.echo(update.diff())
        click.echo(f"{folder} is stale; generate it again, without --check", err=True)
        sys.exit(1)
    else:
        apply_updates(updates)
        for update in updates:
            verb = "removed" if update.new is None else "wrote"
            click.echo(f"{verb} {update.path}", err=True)
