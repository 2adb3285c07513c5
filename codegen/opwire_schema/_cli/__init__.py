"""The `opwire-schema` command. Each subcommand imports its work, so --help is quick."""

import sys
from typing import Any

import click

from .._problems import UserError
from .._text import printable
from .files import decode, encode, explain, migrate
from .generating import generate, json_schema, lock, reference
from .reviewing import diff


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if hasattr(stream, "reconfigure"):  # any name must print, in any locale
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except UserError as error:
            click.echo("\n".join(map(printable, str(error).split("\n"))), err=True)
            ctx.exit(2)


@click.group(
    cls=_Commands,
    commands=[
        generate,
        diff,
        lock,
        migrate,
        decode,
        encode,
        explain,
        reference,
        json_schema,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="opwire")
def main() -> None:
    """Generate codecs from YAML schemas, and review what an edit does to stored files.

    Exit status: 0 fine, 1 a check found something, 2 bad input or usage.
    """
