"""List how the commits of a git history have changed some files."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .git import Commit, run_git

_COMMIT_OR_FILE = re.compile(r"^(?:([0-9a-f]{40,})|diff --git .*)$", re.M)
_BLOBS = re.compile(r"^index ([0-9a-f]+)\.\.([0-9a-f]+)", re.M)


@dataclass(frozen=True, slots=True)
class Patch:
    """How a commit changed one file, against one parent.

    `old` and `new` are the ids of its content, or None where there was no file.
    """

    old: str | None
    new: str | None
    removed: frozenset[str]  # lines
    added: frozenset[str]


@dataclass(frozen=True, slots=True)
class Revision:
    commit: str
    parents: tuple[str, ...]
    patches: list[Patch]


def revisions(
    tips: Sequence[Commit], paths: Collection[Path], only_added: bool = False
) -> list[Revision]:
    """The commits that change, or add, any of `paths`, each after its ancestors.

    Only git's plumbing is used, since no setting of the user's changes its output.
    """
    top = tips[0].top
    refs = [tip.ref for tip in tips if tip.exists()]
    inside = (path for path in map(tips[0].relative, paths) if path)
    names = ["--", *(f":(literal){path.as_posix()}" for path in inside)]
    if not refs or len(names) == 1:
        return []
    walk = "--full-history", "--topo-order", "--reverse", "--end-of-options"
    commits = run_git(top, "rev-list", *walk, *refs, *names).stdout.decode()
    if not commits:
        return []
    listing = run_git(
        top, "rev-list", "--no-walk", "--parents", "--stdin", text=commits
    ).stdout
    parents = {c: tuple(p) for c, *p in map(str.split, listing.decode().splitlines())}
    found = {
        commit: Revision(commit, parents[commit], []) for commit in commits.split()
    }
    flags = ["--stdin", "--root", "-m", "-r", "-U0", "--text", "--full-index"]
    flags += ["--diff-filter=A"] * only_added
    output = run_git(top, "diff-tree", *flags, *names, text=commits).stdout
    for commit, patch in _patches(output.decode(errors="replace")):
        found[commit].patches.append(patch)
    return [each for each in found.values() if each.patches]


def deletions(tip: Commit, pattern: str, depth: int) -> Iterator[tuple[Commit, Path]]:
    """The matching files that the last `depth` commits delete, each with the parent."""
    walk = "--no-merges", f"--max-count={depth}", "--end-of-options", tip.ref, "--"
    commits = run_git(tip.top, "rev-list", *walk).stdout.decode()
    flags = "--stdin", "-r", "-z", "--name-only", "--diff-filter=D", "--", pattern
    output = run_git(tip.top, "diff-tree", *flags, text=commits).stdout
    known, parent = set(commits.split()), tip
    for word in map(os.fsdecode, filter(None, output.split(b"\0"))):
        if word in known:
            parent = Commit(tip.top, f"{word}^")
        else:
            yield parent, tip.top / word


def _patches(output: str) -> Iterator[tuple[str, Patch]]:
    _, *parts = _COMMIT_OR_FILE.split(output)
    commit = ""
    for heading, body in zip(parts[::2], parts[1::2], strict=True):
        commit = heading or commit
        header, _, hunks = body.partition("\n@@")
        if blobs := _BLOBS.search(header):
            old, new = (blob if blob.strip("0") else None for blob in blobs.groups())
            lines = [line.rstrip() for line in hunks.split("\n")]
            removed, added = (
                frozenset(line[1:] for line in lines if line[1:] and line[0] == sign)
                for sign in "-+"
            )
            yield commit, Patch(old, new, removed - added, added - removed)


def read_blob(top: Path, blob: str) -> bytes:
    return run_git(top, "cat-file", "blob", blob).stdout


def is_shallow_at(top: Path, revision: Revision) -> bool:
    """Whether the commit has parents that this clone lacks."""
    if revision.parents:
        return False
    content = run_git(top, "cat-file", "commit", revision.commit).stdout
    return b"\nparent " in content.partition(b"\n\n")[0]
