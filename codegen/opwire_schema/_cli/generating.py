"""The subcommands that write what follows from a schema."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

import click

from _opwire_common.commands import report

from .common import (
    PATH,
    SHIPPED,
    codec_of,
    loading_options,
    refuse_overwriting,
    schema_argument,
    schema_of,
    sources_of,
    tell,
    write_output,
)

if TYPE_CHECKING:
    from .._base.updates import Update
    from .._model.schema import Schema
    from .._review.lock.update import Outcome

_check = click.option(
    "--check", is_flag=True, help="Write nothing; show what is stale."
)
_accept = click.option(
    "--accept",
    metavar="PATH",
    multiple=True,
    help="Allow the break that the lock finds at PATH, such as Rope.base. Needs "
    "--reason, and may be repeated.",
)
_reason = click.option("--reason", default="", help="Why; the lock keeps it.")


@click.command()
@schema_argument
@loading_options
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    type=PATH,
    required=True,
    help="The folder that the package goes into.",
)
@click.option(
    "--target",
    "targets",
    type=click.Choice(["python", "rust", "rust-module", "cpp"]),
    multiple=True,
    default=["python"],
    help="The language; python by default. May be repeated.",
)
@_check
@_accept
@_reason
def generate(
    schema_file: Path,
    output: Path,
    targets: tuple[str, ...],
    check: bool,
    accept: tuple[str, ...],
    reason: str,
) -> None:
    """Generate the codec of a schema, in Python, Rust or C++.

    SCHEMA is YAML or .fbs. The codec goes to DIR/PACKAGE/, DIR/PACKAGE-rs/ or
    DIR/PACKAGE.hpp, and the lock beside the schema is updated; an edit that breaks
    stored files is refused. rust-module writes DIR/PACKAGE/mod.rs, for your own crate.

    \b
    opwire-schema generate demo.yaml -o generated
    opwire-schema generate demo.yaml -o generated --target rust --target cpp
    """
    from .._targets import TARGETS, plan_output

    schema, chosen = schema_of(schema_file), [
        TARGETS[n] for n in dict.fromkeys(targets)
    ]
    [locked] = _check_locks([schema], accept, reason, check)
    planned = [plan_output(schema, target, output) for target in chosen]
    # The lock goes first, so that a kill leaves no package that it does not know of.
    # Outside git, one that nobody has asked for yet is not missed.
    updates = [u for u in locked.updates if u.old or locked.is_in_git or not check]
    updates += [update for _, each in planned for update in each]
    first, *others = [p for p, each in planned if each] or [p for p, _ in planned]
    _write_or_check(updates, output if others else first, check)
    if check and updates:
        sys.exit(1)
    for target, (path, _) in zip(chosen, planned, strict=True):
        for other in target.needs(schema):
            if not (output / target.folder_name(other)).is_dir():
                tell(f"{path} needs {other.package}, which comes from {other.file}")


@click.command()
@click.argument("files", metavar="SCHEMA...", type=PATH, nargs=-1, required=True)
@loading_options
@_check
@_accept
@_reason
def lock(
    files: Sequence[Path], check: bool, accept: Sequence[str], reason: str
) -> None:
    """Update the lock beside each SCHEMA.

    The lock lists every tag ever given out, with its layout, and refuses an edit that
    breaks stored files. In git its entries bind for good once committed; elsewhere,
    once they are written.
    """
    from .._review.lock.state import lock_path

    if accept and len(files) > 1:
        raise click.UsageError("--accept is for one SCHEMA at a time")
    schemas = [schema_of(file) for file in dict.fromkeys(files)]
    if len({lock_path(schema).resolve() for schema in schemas}) < len(schemas):
        raise click.UsageError(
            "two of these would share a lock; name each SCHEMA once, and let their "
            "names differ before the dot"
        )
    outcomes = _check_locks(schemas, accept, reason, check)
    for schema, locked in zip(schemas, outcomes, strict=True):
        _write_or_check(
            locked.updates,
            lock_path(schema),
            check,
            f"run `opwire-schema lock {schema.file}`",
        )
        if locked.is_in_git and locked.updates and not check:
            tell("its new entries bind once it is committed")
    if check and any(locked.updates for locked in outcomes):
        sys.exit(1)


@click.command()
@schema_argument
@loading_options
@click.option(
    "-o", "--output", metavar="FILE", type=PATH, help="In place of standard output."
)
@_check
def reference(schema_file: Path, output: Path | None, check: bool) -> None:
    """Describe the ops and bytes of SCHEMA in Markdown."""
    from .._base.updates import plan_file
    from .._review.reference import BANNER, render_reference

    if check and not output:
        raise click.UsageError("--check needs the file to check: give -o FILE")
    text = render_reference(schema_of(schema_file))
    if not output:
        write_output(text.rstrip())
        return
    updates = plan_file(output, text, BANNER)
    _write_or_check(updates, output, check)
    if check and updates:
        sys.exit(1)


@click.command()
@schema_argument
@loading_options
@click.option(
    "-o", "--output", metavar="FILE", type=PATH, help="In place of standard output."
)
def vectors(schema_file: Path, output: Path | None) -> None:
    """Write test vectors for a hand-written reader.

    Each JSON line has the `hex` of a file of SCHEMA, and its `value` or its `error`.
    They cover every variant, boundary and version, and every kind of damage.
    """
    from .._review.vectors import render_vectors

    codec = codec_of(schema_file)
    refuse_overwriting([output], sources_of(codec.schema))
    write_output(render_vectors(codec.schema).encode(), output)


@click.command("json-schema")
def json_schema() -> None:
    """Print the JSON Schema of the schema language, for editors."""
    write_output((resources.files("opwire_schema") / "language.json").read_bytes())


@click.command()
@click.argument("name", metavar="NAME", type=click.Choice(SHIPPED))
def shipped(name: str) -> None:
    """Print one of opwire's own schemas, to start from.

    NAME is graph, halide or program. The last imports the first, as graph.yaml.
    """
    folder = resources.files("opwire_schema") / "shipped"
    text = (folder / f"{name}.yaml").read_bytes()
    # The line for editors names a path in our own checkout.
    write_output(re.sub(rb"\A# yaml-language-server: .*\n#\r?\n", b"", text))


def _check_locks(
    schemas: Sequence[Schema], accept: Sequence[str], reason: str, check: bool
) -> list[Outcome]:
    from .._review.lock.state import lock_path
    from .._review.lock.update import afresh_advice, update_lock
    from .._review.reports import as_text
    from .._review.review import Review

    if bool(accept) != bool(reason.strip()):
        raise click.UsageError("--accept PATH and --reason TEXT go together")
    outcomes = [
        update_lock(schema, accept, reason, is_dry_run=check) for schema in schemas
    ]
    for schema, outcome in zip(schemas, outcomes, strict=True):
        if not outcome.refused:
            continue
        how = f"lock {schema.file} alone, and add" if len(schemas) > 1 else "add"
        report(as_text(Review(outcome.refused)))
        for clash in outcome.clashes:
            tell(clash)
        if outcome.clashes:
            tell(
                "In a merge the locks of both sides bind, so one side's stored files "
                "must break. Choose which: renumber that side, and accept the break."
            )
        flags = dict.fromkeys(f"--accept {change.path}" for change in outcome.refused)
        tell(
            f"{lock_path(schema)} refuses this, and nothing was written. To break "
            f"stored files on purpose, {how}: {' '.join(flags)} --reason TEXT"
        )
        if advice := afresh_advice(schema, outcome):
            tell(advice.strip())
    if any(outcome.refused for outcome in outcomes):
        sys.exit(1)
    return outcomes


def _write_or_check(
    updates: Sequence[Update],
    target: Path,
    check: bool,
    remedy: str = "generate it again, without --check",
) -> None:
    from .._base.updates import apply_updates

    if not updates:
        tell(f"{target} is up to date")
    elif check:
        for update in updates:
            click.echo(update.diff())
        tell(f"{target} is stale; {remedy}")
    else:
        apply_updates(updates)
        for update in updates:
            tell(f"{'removed' if update.new is None else 'wrote'} {update.path}")
