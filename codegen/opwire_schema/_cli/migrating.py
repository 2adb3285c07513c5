"""The `migrate` subcommand."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from _opwire_common.signals import to_completion

from .._base.files import Content, write_files
from .._base.limits import MAPPED_BYTES
from .._base.problems import UserError
from .common import (
    PATH,
    SCHEMA_SUFFIXES,
    STANDARD,
    check_version,
    codec_of,
    hex_option,
    is_same,
    lenient_option,
    loading_options,
    read_stored_input,
    refuse_overwriting,
    sources_of,
    tell,
    version_option,
    write_output,
)
from .migration_files import Strays, targets_of

if TYPE_CHECKING:
    from .._data.codec import Codec
    from .._data.migration import Migration
    from .._wires.interface import Data, Pieces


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
    "--match",
    metavar="PATTERN",
    multiple=True,
    help="In folders, take only such files, as in '*.graph'. May be repeated.",
)
@click.option(
    "--drop",
    metavar="PATH",
    multiple=True,
    help="Let go of a removed field's values, such as Rope.base, or of what a refusal "
    "names: unknown, outside, order, references or spare-bytes. May be repeated.",
)
@click.option(
    "--keep-outside",
    is_flag=True,
    help="Leave as it is a second FlatBuffer that follows the first in a file.",
)
@click.option(
    "--again",
    is_flag=True,
    help="Take each FILE for an old one, whatever the record in its folder says.",
)
@loading_options
@version_option
@hex_option
@lenient_option
def migrate(
    paths: tuple[Path, ...],
    against: str | None,
    output: str | None,
    in_place: bool,
    match: tuple[str, ...],
    drop: tuple[str, ...],
    keep_outside: bool,
    again: bool,
    to_version: int | None,
    is_hex: bool | None,
    lenient: bool,
) -> None:
    """Rewrite stored files for a new schema.

    Each FILE, or each file in a folder, is read by the schema OLD and written by NEW.
    Values go by name, and by `was` for a rename. If any does not fit, no file is
    written. A file that is migrated already is passed over, so it is safe to run this
    twice, or after a kill. With --to-version, one schema can be both OLD and NEW, and
    need be named only once.

    \b
    opwire-schema migrate old.yaml graph.yaml a.graph -o new.graph
    opwire-schema migrate --against main graph.yaml models --in-place
    opwire-schema migrate graph.yaml a.graph --to-version 1 -o for_old_readers.graph
    """
    from tqdm import tqdm

    from .._data.migration import Migration
    from .._data.stored import file_content, read_stored
    from .migration_record import AGAIN, MigrationRecord

    has_one_schema = len(paths) == 2 or not any(
        path.suffix.lower() in SCHEMA_SUFFIXES for path in paths[1:2]
    )
    if to_version is not None and has_one_schema and not against:
        paths = paths[:1] + paths
    if len(paths) < (2 if against else 3):
        raise click.UsageError("give OLD NEW FILE..., or --against GIT_REF NEW FILE...")
    if in_place == bool(output):
        raise click.UsageError("give either -o or --in-place")
    schema_file, *given = paths if against else paths[1:]
    old, new = _codecs(paths[0], schema_file, against)
    check_version(new, to_version)
    migration = Migration(old, new, drop, lenient, to_version, keep_outside)

    sources = [*sources_of(old.schema), *sources_of(new.schema)]
    targets = targets_of(given, output, match, sources)
    refuse_overwriting(targets, sources)
    # A file may take its own place, as with --in-place, but not that of another.
    replaced = {target for target, file in targets.items() if is_same(target, file)}
    refuse_overwriting((t for t in targets if t not in replaced), targets.values())

    folders, named = [path for path in given if path.is_dir()], set(given)
    record = MigrationRecord(old, new, folders)
    found = {file for file in targets.values() if file not in named and not match}
    magic = old.schema.magic
    strays = Strays(found, has_magic=bool(magic and not magic.is_optional))

    contents: dict[Path, Content] = {}
    originals, current, problems, warnings = {}, set(), [], []
    for target, file in tqdm(
        targets.items(), "migrating", unit="file", leave=False, disable=None, delay=0.3
    ):
        try:
            content = read_stored_input(file)
            stored = read_stored(content, str(file), old, is_hex, new)
            is_recorded = record.is_needed and file != STANDARD and not again
            if migration.is_done(stored.data) or (
                is_recorded
                and record.is_done(file, content, stored.data, target in replaced)
            ):
                current.add(target)
                if target not in replaced or target == STANDARD:
                    contents[target] = content
                continue
            if target in replaced:
                if stored.has_comments:
                    problem = "its comments would be lost; give another -o"
                    raise UserError(f"{file}: {problem}")
                originals[target] = content
            data, said = migration.rewrite(stored.data, str(file))
            contents[target] = file_content(data, stored.is_hex)
            doubt = strays.doubt(file, stored.is_hex) if file in found else None
            if not doubt and is_recorded:
                doubt = record.doubt(file, content, stored.data, is_named=file in named)
                if not doubt and _has_two_magics(stored.data, old, new):
                    doubt = f"it has the new magic too; {AGAIN}"
                if doubt and not new.accepts(stored.data):
                    doubt = None
            if doubt:
                raise UserError(f"{file}: {doubt}")
            is_replaced = target in replaced and file != STANDARD and record.is_needed
            if is_replaced and not _shows_it_is_done(data, migration):
                record.note(file, content, contents[target])
            warnings += said
        except UserError as error:
            problems.append(str(error))
    if problems:
        advice = "; --match chooses among a folder's files" * bool(
            folders and not match
        )
        raise UserError("\n".join([*problems, f"nothing was written{advice}"]))

    for warning in warnings:
        tell(warning)
    if STANDARD in contents:
        write_output(contents.pop(STANDARD))
    # From here on only a failure to write is a failure, so that the status is true.
    with to_completion():
        write_files(contents, undo=originals, records=record.contents())
        for target, file in targets.items():
            if target in current:
                fate = f"copied to {target}" if target in contents else "passed over"
                tell(f"{file} is migrated already: {fate}")
            elif target in contents:
                tell(f"wrote {target}")
        if folders:
            done = len(targets) - len(current)
            tell(f"Files: {done:,} migrated, {len(current):,} migrated already.")


def _codecs(old: Path, new: Path, ref: str | None) -> tuple[Codec, Codec]:
    from .._base.git import commit_at
    from .._data.codec import Codec
    from .._language import load_schema
    from .._review.lock.state import former_path, with_lock_names

    before, commit = codec_of(old).schema, commit_at(ref, old) if ref else None
    if commit:
        before = load_schema(
            former_path(commit, before), commit.read, before.loading.historic()
        )
    after = with_lock_names(codec_of(new).schema)
    if not commit and is_same(old, new):
        return (codec := Codec(after)), codec
    return Codec(with_lock_names(before, commit)), Codec(after)


def _has_two_magics(data: Data, old: Codec, new: Codec) -> bool:
    """Whether the new magic extends the old one, and the file has it."""
    before, after = (
        len(c.schema.magic.value) if c.schema.magic else 0 for c in (old, new)
    )
    return after > before and new.has_magic(data)


def _shows_it_is_done(pieces: Pieces, migration: Migration) -> bool:
    """Whether a migrated file's own version or magic will tell a later run."""
    is_small = sum(map(len, pieces)) < MAPPED_BYTES
    return is_small and migration.is_done(b"".join(pieces))
