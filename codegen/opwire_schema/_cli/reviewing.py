"""The `diff` subcommand."""

import os
import sys
from pathlib import Path

import click

from .._base.problems import UserError
from .._review.changes import Severity
from .common import PATH, loading_options, schema_of, tell, write_output


class _Diff(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Let `--corpus` take all the files that a shell's pattern gives it."""
        spread: list[str] = []
        for word in args:
            is_file = not word.startswith("-") and not word.endswith(
                (".yaml", ".yml", ".fbs")
            )
            if is_file and spread[-2:-1] == ["--corpus"]:
                spread.append("--corpus")
            spread.append(word)
        return super().parse_args(ctx, spread)


@click.command(cls=_Diff)
@click.argument("files", metavar="OLD NEW", nargs=-1, type=PATH)
@click.option(
    "--against",
    metavar="GIT_REF",
    help="Take one or more SCHEMAs, and compare each with itself at that commit. "
    "`main...` is where this branch left main.",
)
@click.option(
    "--corpus",
    metavar="FILES",
    multiple=True,
    type=PATH,
    help="Also try these stored files or folders.",
)
@click.option(
    "--format",
    "format_",
    type=click.Choice(["text", "markdown", "json", "github"]),
    help="For a terminal, a pull request, a program, or GitHub's annotations.",
    default="text",
)
@click.option(
    "--fail-on",
    type=click.Choice([*Severity.__members__, "never"]),
    default="wire",
    show_default=True,
    help="Exit 1 from this severity up.",
)
@click.option("--color/--no-color", default=None, help="By default, in a terminal.")
@loading_options
def diff(
    files: tuple[Path, ...],
    against: str | None,
    corpus: tuple[Path, ...],
    format_: str,
    fail_on: str,
    color: bool | None,
) -> None:
    """Show what a schema edit does to stored files and to code.

    OLD and NEW are schemas. A change is safe; source (old code breaks); wire (some old
    files no longer decode); or silent (some decode to something else). The last two
    come with a file that proves it.

    \b
    opwire-schema diff old.yaml graph.yaml --corpus models
    opwire-schema diff --against main... schema/*.yaml --format markdown
    """
    from .._review.lock.state import with_lock_names
    from .._review.reports import FORMATS
    from .._review.review import Review, review_pair, review_since

    if against is None and len(files) == 2:
        if not files[0].suffix and not files[0].exists():
            advice = f"to compare with a commit, give --against {files[0]}"
            raise UserError(f"{files[0]}: there is no such schema file; {advice}")
        old, new = (with_lock_names(schema_of(file)) for file in files)
        review = review_pair(old, new, corpus)
    elif against is not None and (len(files) == 1 or (files and not corpus)):
        review = sum(
            (review_since(against, schema_of(file), corpus) for file in files), Review()
        )
    elif against is not None and files:
        raise click.UsageError("--corpus takes one SCHEMA")
    else:
        raise click.UsageError("give OLD NEW, or --against GIT_REF SCHEMA")

    for note in review.notes:
        tell(note)
    report = FORMATS[format_](review)
    if format_ == "text":
        click.echo(report, color=bool(color) if os.environ.get("NO_COLOR") else color)
    else:
        write_output(report)
    if fail_on != "never" and review.reaches(Severity[fail_on]):
        sys.exit(1)
