"""Read files as they were in a git commit."""

import os
import re
import subprocess
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from .problems import UserError

_SUBMODULE = b"160000 "  # the mode of its entry in a tree
# git sets these for a hook, where they would point a submodule's git at the outer one.
_LOCAL_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


@dataclass(frozen=True, slots=True)
class Commit:
    top: Path  # of the working tree
    ref: str
    store: Path | None = None  # the repository of a submodule that is not checked out

    def find(self, path: Path) -> bytes | None:
        """The content of a file, or None where the commit has no such file."""
        place = path.parent.resolve() / path.name
        if not place.is_relative_to(self.top):
            return None
        inside = place.relative_to(self.top)
        name = f"{self.ref}:{inside.as_posix()}\n"
        found = self._git("cat-file", "--batch", "--follow-symlinks", text=name)
        header, _, content = found.partition(b"\n")
        words = header.split()
        if len(words) == 3 and words[1] == b"blob":
            return content[:-1]
        submodule = self._submodule_of(inside)
        return submodule.find(place) if submodule else None

    def gone(self, suffixes: Collection[str]) -> list[Path]:
        """The commit's files of those kinds that the working tree no longer has."""
        paths = self._listed("ls-tree", "-rz", "--name-only", self.ref)
        return [p for p in paths if p.suffix in suffixes and not p.exists()]

    def changed(self) -> list[Path]:
        """The files and submodules in which the working tree differs from it."""
        return self._listed("diff", "-z", "--name-only", "--no-renames", self.ref, "--")

    def holding(self, text: str, pattern: str) -> list[Path]:
        """Its files that match a pattern and hold a text."""
        return self._listed("grep", "-zlFe", text, self.ref, "--", pattern)

    def untracked(self, paths: Iterable[Path]) -> list[Path]:
        """Those that exist, and that git neither tracks nor ignores."""
        others = self._git("ls-files", "-z", "--others", "--exclude-standard")
        found = {self.top / os.fsdecode(name) for name in others.split(b"\0")}
        return [path for path in paths if path.resolve() in found]

    def _listed(self, *arguments: str) -> list[Path]:
        listing = self._git(*arguments) if _is_known(self.top, self.ref) else b""
        names = map(os.fsdecode, filter(None, listing.split(b"\0")))
        return [self.top / name.removeprefix(f"{self.ref}:") for name in names]

    def read(self, path: Path) -> bytes:
        content = self.find(path)
        if content is None:
            raise UserError(f"{path}: {self.ref} has no such file")
        return content

    def _submodule_of(self, inside: Path) -> "Commit | None":
        """The commit that this one pins for the submodule that holds a path."""
        if len(inside.parts) < 2 or not _is_known(self.store or self.top, self.ref):
            return None
        for folder in inside.parents[:-1]:
            entry = self._git("ls-tree", "-z", self.ref, "--", folder.as_posix())
            if not entry.startswith(_SUBMODULE):
                continue
            top, pinned = self.top / folder, entry.split()[2].decode()
            stored = self._git(
                "rev-parse", "--git-path", f"modules/{folder.as_posix()}"
            )
            store = (self.store or self.top) / os.fsdecode(stored.rstrip(b"\n"))
            store = top if (top / ".git").exists() else store
            if not store.is_dir() or not _is_known(store, pinned):
                raise UserError(
                    f"{self.ref} pins the submodule {folder} at {pinned[:12]}, which "
                    f"is not here; run `git submodule update --init`, or fetch there"
                )
            return Commit(top, pinned, store)
        return None

    def _git(self, *arguments: str, text: str = "") -> bytes:
        return _git(self.store or self.top, *arguments, text=text).stdout


@dataclass(frozen=True, slots=True)
class Merge:
    sides: dict[str, Commit]  # by the names that a user knows them by
    base: Commit | None
    is_committed: bool


def commit_at(ref: str, path: Path) -> Commit:
    """The commit that `ref` names in the repository of `path`.

    As in `git diff`, `main...` is the commit at which this branch left main. For a path
    in a submodule, `ref` is the outer repository's where the command is run from there.
    """
    top = _top(path)
    if top is None:
        raise UserError(f"{path}: not in a git repository; compare two files instead")
    outer, here = top, Path.cwd()
    while not here.is_relative_to(outer) and (found := _superproject(outer)):
        outer = found
    top = outer if here.is_relative_to(outer) else top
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


def merge_at(head: Commit) -> Merge | None:
    """The merge that is in progress, or else the one that HEAD is."""
    top = head.top
    if not _is_known(top, "HEAD"):
        return None
    answer = _git(top, "rev-parse", "--git-path", "MERGE_HEAD", "HEAD^@").stdout
    file, *commits = os.fsdecode(answer).splitlines()
    is_committed = not (top / file).exists()
    if not is_committed:
        commits = ["HEAD", *(top / file).read_text("ascii").split()]
    if len(commits) < 2:
        return None
    base = _git(top, "merge-base", "--octopus", *commits).stdout.decode().strip()
    if is_committed and not base:  # a shallow clone, which cannot tell who changed what
        return None
    sides = {_name_of(top, commit): Commit(top, commit) for commit in commits}
    return Merge(sides, Commit(top, base) if base else None, is_committed)


def _name_of(top: Path, commit: str) -> str:
    found = _git(top, "name-rev", "--name-only", "--always", "--no-undefined", commit)
    return found.stdout.decode(errors="replace").strip()


def _superproject(top: Path) -> Path | None:
    found = _git(top, "rev-parse", "--show-superproject-working-tree").stdout
    return Path(os.fsdecode(found.rstrip(b"\n"))) if found else None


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
            env={k: v for k, v in os.environ.items() if k not in _LOCAL_VARIABLES},
            input=os.fsencode(text),
            capture_output=True,
        )
    except OSError as error:
        message = f"{top} is a git repository, but git does not run: {error.strerror}"
        raise UserError(message) from None
    if done.returncode > 1:
        raise UserError(f"{top}: git: {done.stderr.decode(errors='replace').strip()}")
    return done
