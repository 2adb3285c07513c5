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
    type=click.Choice(["json", "yaml"]),
    help="By default JSON, or YAML for an output file named so.",
)
@hex_option
@lenient_option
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
    from .._data import unknown
    from .._data.codec import complaint
    from .._data.large_hex import LargeHex
    from .._data.notation import to_json, to_yaml

    codec = codec_of(schema_file)
    refuse_overwriting([output], [file, *sources_of(codec.schema)])
    data = _stored(file, codec, is_hex)
    with _blaming(file, "; `opwire-schema explain` shows the bytes"):
        value = codec.deserialize(data, lenient)
        form = codec.text_form(value)
    outside = unknown.outside_of(value)
    kept = 'the text has this under "$unknown"'
    if found := unknown.describe_unknown(value):
        tell(f"{file}: {found}; {kept}")
    if unknown.abridge(form, outside):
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
    if not format_ and output and output.suffix.lower() in (".yaml", ".yml"):
        format_ = "yaml"
    large = LargeHex()
    text = (to_yaml if format_ == "yaml" else to_json)(form, large.of)
    write_output(large.pieces(text), output)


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
@version_option
def encode(
    schema_file: Path,
    file: Path,
    output: Path | None,
    is_hex: bool,
    original: Path | None,
    drop: tuple[str, ...],
    to_version: int | None,
) -> None:
    """Turn JSON or YAML into a stored file.

    FILE holds a value of SCHEMA, as `decode` prints it. `-` is standard input.
    """
    from .._data.stored import file_content
    from .._data.unknown import SPARE_BYTES, restore, with_outside_of
    from .._data.written import from_text

    codec = codec_of(schema_file)
    refuse_overwriting([output], [file, *sources_of(codec.schema)])
    check_version(codec, to_version)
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
        with _blaming(original):
            source = codec.deserialize(_stored(original, codec), lenient=True)
    with _blaming(file):
        restore(form, source)
        value = codec.from_form(form)
        if original:
            value = with_outside_of(source, value, codec.schema)
        pieces = codec.serialize(value, to_version, drop)
    if output and output.is_file():
        _refuse_losses(output, codec, value, drop)
    is_hex |= output.suffix.lower() == ".hex" if output else sys.stdout.isatty()
    write_output(file_content(pieces, is_hex), output)


def _stored(file: Path, codec: Codec, is_hex: bool | None = None) -> Data:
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
        before = codec.deserialize(data := _stored(output, codec), lenient=True)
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
    data = _stored(file, codec, is_hex)
    listing = list_bytes(codec, data, lenient)
    large = LargeHex()
    is_json = format_ == "json"
    text = listing_as_json(listing, large.of) if is_json else listing_as_text(listing)
    write_output(large.pieces(text))
    if listing.error:
        sys.exit(1)


@contextmanager
def _blaming(file: Path, advice: str = "") -> Iterator[None]:
    from .._data.codec import complaint

    try:
        yield
    except ValueError as error:
        raise UserError(f"{file}: {complaint(error)}{advice}") from None
