"""The entry of the pre-commit hooks, which finds every schema that a commit bears on.

pre-commit names only the files that were added or edited. It names no deleted one, and
no schema that merely imports one.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

import click

from .._base.git import Commit, commit_at
from .._base.problems import UserError
from .._base.text import read_bytes
from .common import REFERENCES, SCHEMA_SUFFIXES, loading, tell
from .generating import lock
from .reviewing import diff


@click.command(hidden=True, context_settings={"ignore_unknown_options": True})
@click.argument("check", type=click.Choice(["diff", "lock"]))
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def hook(check: str, arguments: tuple[str, ...]) -> None:
    """Run a check for pre-commit.

    CHECK is diff or lock. ARGUMENTS are schemas, and any options of that command.
    """
    start = os.environ.get("PRE_COMMIT_FROM_REF")
    ref = f"{start}..." if start else "HEAD"
    command, flags = (
        (diff, ["--against", ref]) if check == "diff" else (lock, ["--check"])
    )
    arguments = tuple(each for each in arguments if not each.endswith(REFERENCES))
    named = {Path(each) for each in arguments if each.endswith(SCHEMA_SUFFIXES)}
    commit = commit_at(ref, Path("any"))
    # A stand-in for the schemas, since pre-commit may name none.
    with command.make_context(check, [*flags, *arguments, "any"]):
        how = loading()
    affected, faults = _affected(commit, named, how.include_folders)
    if check == "lock":
        locks = (path.with_suffix(".lock") for path in sorted(named | affected))
        faults += [
            f"{path}: git does not track it; `git add` it"
            for path in commit.untracked(locks)
        ]
    for fault in faults:
        tell(fault)
    if named or affected:
        words = [*flags, *arguments, *map(str, sorted(affected - named))]
        command.main(words, f"opwire-schema {check}", standalone_mode=False)
    sys.exit(bool(faults))


def _affected(
    commit: Commit, named: set[Path], include_folders: tuple[Path, ...]
) -> tuple[set[Path], list[str]]:
    """The locked schemas changed since `commit`, and a fault for each deleted one."""
    from .._language import load_schema
    from .._model.schema import Loading
    from .._review.lock.file import BANNER
    from .._review.lock.state import former_path

    changed, affected, lost = commit.changed(), set(), set()
    how = Loading(include_folders)

    def read(path: Path) -> bytes:
        sources.append(path.resolve())
        return read_bytes(path)

    for lock_file in commit.holding(BANNER.splitlines()[0], "*.lock"):
        beside = map(lock_file.with_suffix, SCHEMA_SUFFIXES)
        for schema in (path for path in beside if commit.find(path) is not None):
            sources = [lock_file]
            try:
                load_schema(schema, read, how)
            except UserError:  # what it imports is unknown, so let the check report it
                sources += (path.resolve() for path in named)
            if not schema.exists():
                lost.add(schema)
            elif any(path.is_relative_to(each) for path in sources for each in changed):
                affected.add(Path(os.path.relpath(schema)))
    for path in (
        each for each in {*named, *changed} if each.suffix in SCHEMA_SUFFIXES and lost
    ):
        with suppress(UserError):
            if (former := former_path(commit, load_schema(path, how=how))) in lost:
                lost.remove(former)  # it has moved
                affected.add(Path(os.path.relpath(path)))
    advice = "if no stored file needs it, skip this hook once: see pre-commit's SKIP"
    return affected, [
        f"{os.path.relpath(path)}: this schema was deleted; {advice}"
        for path in sorted(lost)
    ]
