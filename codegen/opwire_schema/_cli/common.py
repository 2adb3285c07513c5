"""The options, input and output that several subcommands share."""

from pathlib import Path

import click

from .._files import write_files
from .._text import printable, read_bytes

PATH = click.Path(path_type=Path)
STANDARD = Path("-")  # input or output

schema_argument = click.argument("schema_file", metavar="SCHEMA", type=PATH)


def read_input(path: Path) -> bytes:
    if path == STANDARD:
        with click.open_file("-", "rb") as stream:
            content: bytes = stream.read()
            return content
    return read_bytes(path)


def write_output(content: bytes | str, path: Path | None = None) -> None:
    """To a file or else standard output. Text is UTF-8, whatever the locale."""
    if isinstance(content, str):
        content = f"{content}\n".encode(errors="backslashreplace")
    if path and path != STANDARD:
        write_files({path: content})
    else:
        click.echo(content, nl=False)


def tell(message: str) -> None:
    click.echo(printable(message), err=True)
