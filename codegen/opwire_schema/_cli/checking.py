"""The subcommands that check stored files, and compare two of them."""

import sys
from pathlib import Path

import click

from _opwire_common.text import printable

from .common import (
    PATH,
    codec_of,
    hex_option,
    lenient_option,
    loading_options,
    schema_argument,
    write_output,
)
from .files import blaming, stored_data

_LONGEST = 300  # characters of a value in the text

_format = click.option(
    "--format",
    "format_",
    type=click.Choice(["text", "json"]),
    default="text",
    help="For a terminal, or for a program.",
)


@click.command()
@schema_argument
@loading_options
@click.argument("files", metavar="FILE...", type=PATH, nargs=-1, required=True)
@_format
@hex_option
@lenient_option
def check(
    schema_file: Path,
    files: tuple[Path, ...],
    format_: str,
    is_hex: bool | None,
    lenient: bool,
) -> None:
    """Find damage and dangling references in stored files.

    Each FILE is read with SCHEMA, and its first fault is shown. The exit status is 1
    if there is any.
    """
    from .._data.codec import complaint
    from .._data.notation import to_json

    codec, faults = codec_of(schema_file), []
    for file in files:
        data = stored_data(file, codec, is_hex)
        try:
            codec.check_references(codec.deserialize(data, lenient))
        except ValueError as error:
            kind, path = getattr(error, "kind", "unsorted"), getattr(error, "path", "")
            found = {"file": str(file), "kind": kind, "path": path}
            faults.append(found | {"message": complaint(error)})
    if format_ == "json":
        write_output(to_json({"faults": faults}))
    for fault in faults if format_ == "text" else ():
        write_output(printable(f"{fault['file']}: {fault['message']}"))
    sys.exit(bool(faults))


@click.command()
@schema_argument
@loading_options
@click.argument("old_file", metavar="A", type=PATH)
@click.argument("new_file", metavar="B", type=PATH)
@_format
@hex_option
@lenient_option
def compare(
    schema_file: Path,
    old_file: Path,
    new_file: Path,
    format_: str,
    is_hex: bool | None,
    lenient: bool,
) -> None:
    """Show what differs between two stored files.

    A and B are read with SCHEMA. Lists are aligned and references compared by their
    targets, so renumbering is no difference. The exit status is 1 if there is any.
    For two schemas, use diff.
    """
    from .._data import comparing
    from .._data.notation import to_json, to_line
    from .._data.outline import Blob, Outline

    def shown(form: object) -> str:
        text = to_line(form)
        return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."

    codec, outlines, versions, contents = codec_of(schema_file), [], [], []
    for file in old_file, new_file:
        contents.append(data := stored_data(file, codec, is_hex))
        with blaming(file, "; `opwire-schema explain` shows the bytes"):
            outlines.append(Outline(codec, codec.deserialize(data, lenient)))
        versions.append(codec.version_of(data))
    found = comparing.compare(*outlines)
    if not found and outlines[0].has_unread_data:
        first, second = (str(Blob.of(memoryview(each))) for each in contents)
        if first != second:
            found.append(comparing.Difference("$unknown", first, second, "changed"))
    before, after = versions
    if before != after:
        found.insert(0, comparing.Difference("$version", before, after, "changed"))
    if format_ == "json":
        changes = [
            {"path": path, "old": old, "new": new} for path, old, new, _ in found
        ]
        write_output(to_json({"changes": changes}))
    lines = []
    for path, old, new, kind in found if format_ == "text" else ():
        if kind == "moved":
            lines.append(f"> {path}: moved to {new[comparing.POSITION]}")
        elif kind == "changed":
            lines.append(f"~ {path}: {shown(old)} => {shown(new)}")
        else:
            sign, form = ("+", new) if kind == "added" else ("-", old)
            lines.append(f"{sign} {path}: {shown(form)}")
    if lines:
        write_output("\n".join(map(printable, lines)))
    sys.exit(bool(found))
