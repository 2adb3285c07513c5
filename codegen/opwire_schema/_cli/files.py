"""The subcommands that work on stored files, from any schema, with no generate step."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from _opwire_common.text import is_binary

from .._base.problems import UserError
from .._base.text import decode_text
from .common import (
    PATH,
    check_version,
    codec_of,
    hex_option,
    lenient_option,
    loading_options,
    read_input,
    read_stored_input,
    refuse_overwriting,
    schema_argument,
    sources_of,
    tell,
    version_option,
    write_output,
)

if TYPE_CHECKING:
    from .._data.codec import Codec
    from .._wires.interface import Data

_file = click.argument("file", type=PATH)
_output = click.option("-o", "--output", type=PATH, help="Write to this file.")


@click.command()
@schema_argument
@loading_options
@_file
@_output
@click.option(
    "--format",
    "format_",
    type=click.Choice(["json", "yaml", "flatc"]),
    help="By default JSON, or YAML for a .yaml output. flatc is the JSON of that tool.",
)
@click.option(
    "--brief",
    is_flag=True,
    help="For reading: no defaults, digests for long bytes, and references by name.",
)
@hex_option
@lenient_option
def decode(
    schema_file: Path,
    file: Path,
    output: Path | None,
    format_: str | None,
    brief: bool,
    is_hex: bool | None,
    lenient: bool,
) -> None:
    """Print a stored file as JSON or YAML.

    FILE holds a value of SCHEMA, as bytes or hex. `-` is standard input.

    \b
    opwire-schema decode graph.yaml model.graph -o model.yaml
    """
    from .._data.flatc import Dialect
    from .._data.large_hex import LargeHex, LargeNumbers
    from .._data.notation import to_json, to_yaml
    from .._data.outline import brief_text_form

    codec = codec_of(schema_file)
    _check_format(codec, format_)
    if brief and format_ == "flatc":
        raise click.UsageError("--brief is JSON or YAML, which flatc could not read")
    refuse_overwriting([output], [file, *sources_of(codec.schema)])
    data = stored_data(file, codec, is_hex)
    with blaming(file, "; `opwire-schema explain` shows the bytes"):
        value = codec.deserialize(data, lenient)
        form = brief_text_form(codec, value) if brief else codec.text_form(value)
    if not brief:
        form = _report_losses(
            file, codec, data, value, form, lenient, format_ == "flatc"
        )
    if format_ == "flatc":
        with blaming(file):
            form = Dialect(codec.schema).dump(form)
    if not format_ and output and output.suffix.lower() in (".yaml", ".yml"):
        format_ = "yaml"
    large = LargeNumbers() if format_ == "flatc" else LargeHex()
    text = (to_yaml if format_ == "yaml" else to_json)(form, large.of)
    write_output(large.pieces(text), output)


def _check_format(codec: Codec, format_: str | None) -> None:
    from .._data.flatc import has_dialect

    if format_ == "flatc" and not has_dialect(codec.schema):
        raise UserError(f"{codec.schema.file}: flatc has JSON only for FlatBuffers")


def _report_losses(
    file: Path,
    codec: Codec,
    data: Data,
    value: object,
    form: object,
    lenient: bool,
    is_flatc: bool,
) -> object:
    """Warn of what the schema or the text leaves out. Returns the form, marked."""
    from .._data import unknown
    from .._data.codec import complaint

    outside = unknown.outside_of(value)
    kept = (
        "flatc's JSON lacks this" if is_flatc else 'the text has this under "$unknown"'
    )
    if found := unknown.describe_unknown(value):
        tell(f"{file}: {found}; {kept}")
    if not is_flatc and unknown.abridge(form, outside):
        kept = f"the text has their digest, so give `encode` --outside-from {file}"
    if (found := unknown.describe_outside(outside)) and not outside.get("may_move"):
        tell(f"{file}: {found}; {kept}")
    if lenient and codec.is_extensible and (fault := codec.fault_in(data)):
        tell(f"{file}: {complaint(fault)}")
    version, head = codec.version_of(data), codec.schema.version
    if head and version != head.value:
        tell(f"{file}: `encode` keeps its version only with --to-version {version}")
    if not codec.is_written_back(value, data):
        if codec.fault_in(data):
            tell(f"{file}: the text lacks what --lenient passed over")
        else:
            tell(f"{file}: {unknown.SPARE_BYTES}, which the text lacks")
            form = unknown.with_spare_mark(form, codec.schema)
    return form


@click.command()
@schema_argument
@loading_options
@_file
@_output
@click.option(
    "--hex", "is_hex", is_flag=True, help="Write hex, as for a terminal or a .hex file."
)
@click.option(
    "--outside-from",
    "original",
    metavar="FILE",
    type=PATH,
    help="The file that was decoded, for a header or weights that the text lacks.",
)
@click.option(
    "--drop",
    type=click.Choice(["unknown", "outside", "spare-bytes"]),
    multiple=True,
    help="Let go of slots that the schema lacks, of a header and a trailer, or of the "
    "padding in varints. May be repeated.",
)
@click.option(
    "--format",
    "format_",
    type=click.Choice(["json", "yaml", "flatc"]),
    help="Never needed: the text shows which it is.",
)
@version_option
def encode(
    schema_file: Path,
    file: Path,
    output: Path | None,
    is_hex: bool,
    original: Path | None,
    drop: tuple[str, ...],
    format_: str | None,
    to_version: int | None,
) -> None:
    """Turn JSON or YAML into a stored file.

    FILE holds a value of SCHEMA, as `decode` or flatc prints it. `-` is standard input.
    """
    from .._data.stored import file_content
    from .._data.unknown import SPARE_BYTES, restore, with_outside_of
    from .._data.written import from_text

    codec = codec_of(schema_file)
    refuse_overwriting([output], [file, *sources_of(codec.schema)])
    check_version(codec, to_version)
    _check_format(codec, format_)
    if is_binary(content := read_input(file)):
        raise UserError(
            f"{file}: is a binary file, not JSON or YAML; `decode` reads it"
        )
    text = decode_text(content, str(file))
    form, is_padded = from_text(text, str(file), codec.schema)
    if is_padded and "spare-bytes" not in drop:
        raise UserError(
            f"{file}: it comes from a file where {SPARE_BYTES}; without them every "
            "later offset moves, so give --drop spare-bytes if nothing depends on those"
        )
    source = None
    if original:
        with blaming(original):
            source = codec.deserialize(stored_data(original, codec), lenient=True)
    with blaming(file):
        restore(form, source)
        value = codec.from_form(form)
        if original:
            value = with_outside_of(source, value, codec.schema)
        pieces = codec.serialize(value, to_version, drop)
        codec.check_references(value)
    if output and output.is_file():
        _refuse_losses(output, codec, value, drop)
    is_hex |= output.suffix.lower() == ".hex" if output else sys.stdout.isatty()
    write_output(file_content(pieces, is_hex), output)


def stored_data(file: Path, codec: Codec, is_hex: bool | None = None) -> Data:
    from .._data.stored import read_stored

    return read_stored(read_stored_input(file), str(file), codec, is_hex).data


def _refuse_losses(
    output: Path, codec: Codec, value: object, drop: tuple[str, ...]
) -> None:
    """Keep `value` from replacing a file that holds more than its text could say."""
    from .._data.unknown import (
        SPARE_BYTES,
        describe_outside,
        describe_unknown,
        outside_of,
    )

    try:
        before = codec.deserialize(data := stored_data(output, codec), lenient=True)
    except (UserError, ValueError):
        return
    is_padded = not codec.is_written_back(before, data) and not codec.fault_in(data)
    losses = {
        "outside": not outside_of(value) and describe_outside(outside_of(before)),
        "unknown": not describe_unknown(value) and describe_unknown(before),
        "spare-bytes": is_padded and SPARE_BYTES,
    }
    for kind, loss in losses.items():
        if loss and kind not in drop:
            advice = f"--outside-from {output} or " * (kind == "outside")
            raise UserError(
                f"{output}: {loss}; writing here would lose them, so name another "
                f"output, or give {advice}--drop {kind}"
            )


@click.command()
@schema_argument
@loading_options
@_file
@click.option(
    "--format",
    "format_",
    type=click.Choice(["text", "json"]),
    default="text",
    help="json has long values whole.",
)
@hex_option
@lenient_option
def explain(
    schema_file: Path, file: Path, format_: str, is_hex: bool | None, lenient: bool
) -> None:
    """List the bytes of a stored file, with their meaning.

    FILE holds a value of SCHEMA, as bytes or hex. `-` is standard input. The exit
    status is 1 if it has a fault, which the listing shows.
    """
    from .._data.large_hex import LargeHex
    from .._data.listing import list_bytes, listing_as_json, listing_as_text

    codec = codec_of(schema_file)
    data = stored_data(file, codec, is_hex)
    listing = list_bytes(codec, data, lenient)
    large = LargeHex()
    is_json = format_ == "json"
    text = listing_as_json(listing, large.of) if is_json else listing_as_text(listing)
    write_output(large.pieces(text))
    if listing.error:
        sys.exit(1)


@contextmanager
def blaming(file: Path, advice: str = "") -> Iterator[None]:
    from .._data.codec import complaint

    try:
        yield
    except ValueError as error:
        raise UserError(f"{file}: {complaint(error)}{advice}") from None
