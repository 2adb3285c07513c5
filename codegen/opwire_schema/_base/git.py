"""Read files as they were in a git commit."""

import os
import re
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from .problems import UserError


@dataclass(frozen=True, slots=True)
class Commit:
    top: Path  # of the working tree
    ref: str

    def find(self, path: Path) -> bytes | None:
        """The content of a file, or None where the commit has no such file."""
        place = path.parent.resolve() / path.name
        if not place.is_relative_to(self.top):
            return None
        name = f"{self.ref}:{place.relative_to(self.top).as_posix()}\n"
        found = _git(self.top, "cat-file", "--batch", "--follow-symlinks", text=name)
        header, _, content = found.stdout.partition(b"\n")
        words = header.split()
        return content[:-1] if len(words) == 3 and words[1] == b"blob" else None

    def gone(self, suffixes: Collection[str]) -> list[Path]:
        """The commit's files of those kinds that the working tree no longer has."""
        if not _is_known(self.top, self.ref):
            return []
        listing = _git(self.top, "ls-tree", "-rz", "--name-only", self.ref).stdout
        paths = (self.top / os.fsdecode(name) for name in listing.split(b"\0") if name)
        return [p for p in paths if p.suffix in suffixes and not p.exists()]

    def read(self, path: Path) -> bytes:
        content = self.find(path)
        if content is None:
            raise UserError(f"{path}: {self.ref} has no such file")
        return content


def commit_at(ref: str, path: Path) -> Commit:
    """The commit that `ref` names in the repository of `path`.

    As in `git diff`, `main...` is the commit at which this branch left main.
    """
    top = _top(path)
    if top is None:
        raise UserError(f"{path}: not in a git repository; compare two files instead")
    if fork := re.fullmatch(r"(.+?)\.\.\.(HEAD)?", ref):
        other = commit_at(fork[1], path).ref
        base = _git(top, "merge-base", "--end-of-options", other, "HEAD").stdout
        if not base:
            raise UserError(f"{other} and HEAD share no commit; fetch more history")
        return Commit(top, base.decode().strip())
    # Before the first commit, HEAD holds nothing.
    if ref != "HEAD" and not _is_known(top, ref):
        raise UserError(f"git knows no commit {ref!r}; check the name, or fetch it")
    return Commit(top, ref)


def head_for(path: Path) -> Commit | None:
    """HEAD, if `path` is a file that git could hold. It may have no commit yet."""
    top = _top(path)
    if top is None:
        return None
    place = str(path.parent.resolve() / path.name)
    is_ignored = _git(top, "check-ignore", "-q", "--", place).returncode == 0
    return None if is_ignored else Commit(top, "HEAD")


def merging_into(head: Commit) -> Commit | None:
    """The other side of a merge that is not committed yet."""
    return Commit(head.top, "MERGE_HEAD") if _is_known(head.top, "MERGE_HEAD") else None


def _is_known(top: Path, ref: str) -> bool:
    found = _git(top, "rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{}}")
    return found.returncode == 0


def _top(path: Path) -> Path | None:
    # Not left to git: were it missing or to refuse, the lock would silently not bind.
    folder = path.parent.resolve()
    return next((p for p in (folder, *folder.parents) if (p / ".git").exists()), None)


def _git(
    top: Path, *arguments: str, text: str = ""
) -> subprocess.CompletedProcess[bytes]:
    """Run git. Its status 1 is an answer, "no"; anything higher is a failure."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=top,
            input=os.fsencode(text),
            capture_output=True,
        )
    except OSError as error:
        message = f"{top} is a git repository, but git does not run: {error.strerror}"
        raise UserError(message) from None
    if done.returncode > 1:
        raise UserError(f"{top}: git: {done.stderr.decode(errors='replace').strip()}")
    return done
