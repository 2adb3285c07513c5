"""The subcommands that work on stored files, from any schema, with no generate step."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from _opwire_common.signals import uninterrupted
from _opwire_common.text import is_binary

from .._base.files import write_files
from .._base.problems import UserError
from .._base.text import decode_text
from .common import (
    PATH,
    SHIPPED,
    STANDARD,
    is_same,
    read_input,
    refuse_overwriting,
    schema_argument,
    tell,
    write_output,
)

if TYPE_CHECKING:
    from .._data.codec import Codec

_file = click.argument("file", type=PATH)
_output = click.option("-o", "--output", type=PATH, help="Write to this file.")
_lenient = click.option(
    "--lenient",
    is_flag=True,
    help="Read an unknown number as its fallback; forgive odd flags and slots.",
)
_is_hex = click.option(
    "--hex/--binary",
    "is_hex",
    default=None,
    help="What the stored file holds. By default, its content says.",
)


@click.command()
@schema_argument
@_file
@_output
@click.option(
    "--format",
    "format_",
    type=click.Choice(["json", "yaml"]),
    help="By default JSON, or YAML for an output file named so.",
)
@_is_hex
@_lenient
def decode(
    schema_file: Path,
    file: Path,
    output: Path | None,
    format_: str | None,
    is_hex: bool | None,
    lenient: bool,
) -> None:
    """Print a stored file as JSON or YAML.

    FILE holds a value of SCHEMA, as bytes or hex. `-` is standard input.

    \b
    opwire-schema decode graph.yaml model.graph -o model.yaml
    """
    from .._data.notation import to_json, to_yaml
    from .._data.stored import read_stored

    codec = _codec(schema_file)
    refuse_overwriting([output], [file, *_sources(codec)])
    data = read_stored(read_input(file), str(file), codec, is_hex).data
    with _blaming(file, "; `opwire-schema explain` shows the bytes"):
        value = codec.decode(data, lenient=lenient)
    unknown, outside = codec.unread(data)
    for message in outside:
        tell(
            f"{file}: {message}; the text lacks them, and so will what `encode` writes"
        )
    if unknown:
        tell(f"{file}: {unknown}, so it is left out, with any others like it")
    if not codec.is_all_of(data, value):
        tell(
            f"{file}: encoding this gives other bytes: text keeps no older version "
            "number, no NaN's sign or payload, and nothing that --lenient passed over"
        )
    if not format_ and output and output.suffix.lower() in (".yaml", ".yml"):
        format_ = "yaml"
    write_output(to_yaml(value) if format_ == "yaml" else to_json(value), output)


@click.command()
@schema_argument
@_file
@_output
@click.option(
    "--hex", "is_hex", is_flag=True, help="Write hex, as for a terminal or a .hex file."
)
def encode(schema_file: Path, file: Path, output: Path | None, is_hex: bool) -> None:
    """Turn JSON or YAML into a stored file.

    FILE holds a value of SCHEMA, as `decode` prints it. `-` is standard input.
    """
    from .._data.stored import Stored
    from .._data.written import from_text

    codec = _codec(schema_file)
    refuse_overwriting([output], [file, *_sources(codec)])
    if is_binary(content := read_input(file)):
        raise UserError(
            f"{file}: is a binary file, not JSON or YAML; `decode` reads it"
        )
    value = from_text(decode_text(content, str(file)), str(file), codec.schema)
    with _blaming(file):
        data = codec.encode(value)
    is_hex |= output.suffix.lower() == ".hex" if output else sys.stdout.isatty()
    write_output(Stored(data, is_hex).content(), output)


@click.command()
@schema_argument
@_file
@click.option(
    "--format",
    "format_",
    type=click.Choice(["text", "json"]),
    default="text",
    help="json has long values whole.",
)
@_is_hex
@_lenient
def explain(
    schema_file: Path, file: Path, format_: str, is_hex: bool | None, lenient: bool
) -> None:
    """List the bytes of a stored file, with their meaning.

    FILE holds a value of SCHEMA, as bytes or hex. `-` is standard input. The exit
    status is 1 if it has a fault, which the listing shows.
    """
    from .._data.listing import list_bytes, listing_as_json, listing_as_text
    from .._data.stored import read_stored

    codec = _codec(schema_file)
    data = read_stored(read_input(file), str(file), codec, is_hex).data
    listing = list_bytes(codec, data, lenient)
    write_output((listing_as_json if format_ == "json" else listing_as_text)(listing))
    if listing.error:
        sys.exit(1)


@click.command()
@click.argument("paths", metavar="OLD NEW FILE...", nargs=-1, type=PATH)
@click.option(
    "--against",
    metavar="GIT_REF",
    help="In place of OLD: NEW as it was at that commit.",
)
@click.option(
    "-o", "--output", metavar="PATH", help="The new file, or a folder for several."
)
@click.option("--in-place", is_flag=True, help="Replace each FILE.")
@click.option(
    "--drop",
    metavar="PATH",
    multiple=True,
    help="Let the values of a removed field go, such as Rope.base. May be repeated.",
)
@_is_hex
@_lenient
def migrate(
    paths: tuple[Path, ...],
    against: str | None,
    output: str | None,
    in_place: bool,
    drop: tuple[str, ...],
    is_hex: bool | None,
    lenient: bool,
) -> None:
    """Rewrite stored files for a new schema.

    Each FILE is read by the schema OLD and written by NEW. Values go by name, and by
    `was` for a rename. If any does not fit, no file is written.

    \b
    opwire-schema migrate old.yaml graph.yaml a.graph -o new.graph
    opwire-schema migrate --against main graph.yaml *.graph --in-place
    """
    from .._data.migration import migrate
    from .._data.stored import Stored, read_stored

    if len(paths) < (2 if against else 3):
        raise click.UsageError("give OLD NEW FILE..., or --against GIT_REF NEW FILE...")
    if in_place == bool(output):
        raise click.UsageError("give either -o or --in-place")
    schema_file, *files = paths if against else paths[1:]
    old, new = _migration_codecs(paths[0], schema_file, against)

    targets = _targets(files, output)
    refuse_overwriting(targets, [*_sources(old), *_sources(new)])
    # A file may take its own place, as with --in-place, but not that of another.
    elsewhere = (
        target for target, file in targets.items() if not is_same(target, file)
    )
    refuse_overwriting(elsewhere, files)

    contents, problems = {}, []
    for target, file in targets.items():
        try:
            stored = read_stored(read_input(file), str(file), old, is_hex)
            if stored.has_comments and is_same(target, file):
                raise UserError(f"{file}: its comments would be lost; give another -o")
            data = migrate(stored.data, str(file), old, new, drop, lenient, tell)
            contents[target] = Stored(data, stored.is_hex).content()
        except UserError as error:
            problems.append(str(error))
    if problems:
        raise UserError("\n".join([*problems, "nothing was written"]))
    if STANDARD in contents:
        write_output(contents.pop(STANDARD))
    with uninterrupted():  # a migration that is done must be known to be done
        write_files(contents)
        for target in contents:
            tell(f"wrote {target}")


def _targets(files: list[Path], given: str | None) -> dict[Path, Path]:
    """Each file, by where its new form goes."""
    if not given:
        return {file: file for file in files}
    output = Path(given)
    if len(files) == 1 and not output.is_dir() and not given.endswith(("/", os.sep)):
        return {output: files[0]}
    targets: dict[Path, Path] = {}
    for file in files:
        if (other := targets.setdefault(output / file.name, file)) != file:
            raise UserError(
                f"{other} and {file} would both become {output / file.name}"
            )
    return targets


def _codec(schema_file: Path) -> Codec:
    from .._data.codec import Codec
    from .._language import load_schema

    if (name := str(schema_file)) in SHIPPED and not schema_file.exists():
        advice = f"for opwire's own, run `opwire-schema shipped {name} > {name}.yaml`"
        raise UserError(f"{name}: there is no such schema file; {advice}")
    return Codec(load_schema(schema_file))


def _migration_codecs(old: Path, new: Path, ref: str | None) -> tuple[Codec, Codec]:
    from .._base.git import commit_at
    from .._data.codec import Codec
    from .._language import load_schema
    from .._review.lock import former_path, with_lock_names

    before, commit = _codec(old).schema, commit_at(ref, old) if ref else None
    if commit:
        before = load_schema(former_path(commit, before), commit.read)
    after = with_lock_names(_codec(new).schema)
    return Codec(with_lock_names(before, commit)), Codec(after)


def _sources(codec: Codec) -> list[Path]:
    """The files of a schema: its own, those that it imports, and their locks."""
    files = [Path(each.file) for each in (codec.schema, *codec.schema.imports)]
    return [*files, *(file.with_suffix(".lock") for file in files)]


@contextmanager
def _blaming(file: Path, advice: str = "") -> Iterator[None]:
    from .._data.codec import complaint

    try:
        yield
    except ValueError as error:
        raise UserError(f"{file}: {complaint(error)}{advice}") from None
