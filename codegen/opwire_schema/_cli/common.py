"""The options, input and output that several subcommands share."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from _opwire_common.commands import report
from _opwire_common.text import printable

from .._base.files import Content, pieces_of, write_files
from .._base.problems import UserError
from .._base.text import read_bytes, read_mapped, read_stream

if TYPE_CHECKING:
    from .._data.codec import Codec
    from .._model.schema import Loading, Schema
    from .._wires.interface import Data

_F = TypeVar("_F", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)
STANDARD = Path("-")  # input or output
SCHEMA_SUFFIXES = ".yaml", ".yml", ".json", ".fbs"
REFERENCES = ".refs.yaml"  # beside a .fbs file
SHIPPED = ("graph", "halide", "program")

schema_argument = click.argument("schema_file", metavar="SCHEMA", type=PATH)
lenient_option = click.option(
    "--lenient",
    is_flag=True,
    help="Read an unknown number as its fallback; forgive odd flags and slots.",
)
hex_option = click.option(
    "--hex/--binary",
    "is_hex",
    default=None,
    help="What the stored file holds. By default, its content says.",
)
version_option = click.option(
    "--to-version",
    metavar="N",
    type=int,
    help="Write this version of the format, in place of the newest.",
)


def loading_options(command: _F) -> _F:
    """Add flatc's options for reading a schema. `schema_of` applies their values."""

    def keep(ctx: click.Context, option: click.Parameter, value: object) -> None:
        ctx.meta.setdefault("loading", {})[option.name] = value

    kept: dict[str, Any] = {"expose_value": False, "callback": keep}
    for option in (
        click.option(
            "--size-prefixed",
            "is_size_prefixed",
            is_flag=True,
            help="Each FlatBuffer has its size before it.",
            **kept,
        ),
        click.option(
            "--root-type",
            metavar="NAME",
            help="In place of the root_type of a .fbs file.",
            **kept,
        ),
        click.option(
            "-I",
            "include_folders",
            metavar="DIR",
            multiple=True,
            type=PATH,
            help="Also look here for what a .fbs file includes. May be repeated.",
            **kept,
        ),
    ):
        command = option(command)
    return command


def loading() -> Loading:
    from .._model.schema import Loading

    return Loading(**click.get_current_context().meta.get("loading", {}))


def schema_of(file: Path) -> Schema:
    from .._language import load_schema

    return load_schema(file, how=loading())


def check_version(codec: Codec, version: int | None) -> None:
    head, file = codec.schema.version, codec.schema.file
    if version is not None and not (head and head.oldest <= version <= head.value):
        has = f"versions {head.oldest} to {head.value}" if head else "no `version`"
        raise UserError(f"--to-version {version}: {file} has {has}")


def codec_of(schema_file: Path) -> Codec:
    from .._data.codec import Codec

    if (name := str(schema_file)) in SHIPPED and not schema_file.exists():
        advice = f"for opwire's own, run `opwire-schema shipped {name} > {name}.yaml`"
        raise UserError(f"{name}: there is no such schema file; {advice}")
    if not (schema := schema_of(schema_file)).has_root:
        advice = "give it one, or name a table with --root-type"
        raise UserError(f"{schema_file}: it has no root type; {advice}")
    return Codec(schema)


def sources_of(schema: Schema) -> list[Path]:
    """The files of a schema: its own, those that it imports, and their locks."""
    schemas = schema, *schema.imports
    files = [Path(file) for each in schemas for file in (each.file, *each.includes)]
    return [*files, *(f.with_suffix(s) for f in files for s in (".lock", REFERENCES))]


def read_input(path: Path) -> bytes:
    if path == STANDARD:
        try:
            return read_stream(sys.stdin.buffer, "standard input") if sys.stdin else b""
        except OSError as error:
            raise UserError(f"standard input: cannot read: {error.strerror}") from None
    return read_bytes(path)


def read_stored_input(path: Path) -> Data:
    return read_input(path) if path == STANDARD else read_mapped(path)


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse an output that is an input, also through a link or standard input."""
    read = {_identity(path): path for path in inputs}
    for output in outputs:
        if (
            output
            and output != STANDARD
            and (file := _identity(output))
            and file in read
        ):
            source = "standard input" if read[file] == STANDARD else read[file]
            what = "an input" if source == output else f"{source}, which is an input"
            raise UserError(f"{output}: it is {what}; name another output")


def is_same(one: Path, other: Path) -> bool:
    return _identity(one) == _identity(other)


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        status = os.fstat(0) if path == STANDARD else path.stat()
        return status.st_dev, status.st_ino
    return None


def write_output(content: Content | str, path: Path | None = None) -> None:
    """Write to a file, or else standard output. Text is UTF-8 in any locale."""
    if isinstance(content, str):
        content = f"{content}\n".encode(errors="backslashreplace")
    if path and path != STANDARD:
        write_files({path: content})
    else:
        for piece in pieces_of(content):
            click.echo(bytes(piece), nl=False)


def tell(message: str) -> None:
    report(printable(message))
