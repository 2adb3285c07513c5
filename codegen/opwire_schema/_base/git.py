"""Read files as they were in a git commit."""

import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .problems import UserError

_SUBMODULE = b"160000 "  # the mode of its entry in a tree
# git sets these for a hook, where they would point a submodule's git at the outer one.
_LOCAL_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
# These would change what our patterns match, or how a patch is printed.
_USER_VARIABLES = re.compile(r"GIT_(\w+_PATHSPECS|DIFF_OPTS)")


@dataclass(frozen=True, slots=True)
class Commit:
    top: Path  # of the working tree
    ref: str
    store: Path | None = None  # the repository of a submodule that is not checked out

    def find(self, path: Path) -> bytes | None:
        """The content of a file, or None where the commit has no such file."""
        if not (inside := self.relative(path)):
            return None
        name = f"{self.ref}:{inside.as_posix()}\n"
        found = self._git("cat-file", "--batch", "--follow-symlinks", text=name)
        header, _, content = found.partition(b"\n")
        words = header.split()
        if len(words) == 3 and words[1] == b"blob":
            return content[:-1]
        submodule = self._submodule_of(inside)
        return submodule.find(self.top / inside) if submodule else None

    def exists(self) -> bool:
        """Whether there is such a commit, as there is no HEAD before the first."""
        return _is_known(self.top, self.ref)

    def relative(self, path: Path) -> Path | None:
        """A path from the top of the working tree, or None if it lies outside."""
        place = path.parent.resolve() / path.name
        return place.relative_to(self.top) if place.is_relative_to(self.top) else None

    def git_path(self, name: str) -> Path:
        """The path of a file of this name in git's own folder."""
        found = run_git(self.top, "rev-parse", "--git-path", name).stdout
        return self.top / os.fsdecode(found.rstrip(b"\n"))

    def files(self) -> list[Path]:
        return self._listed("ls-tree", "-rz", "--name-only", self.ref)

    def changed(self) -> list[Path]:
        """The files and submodules in which the working tree differs from it."""
        flags = "-z", "--name-only", "--no-renames", "--ignore-submodules=none"
        return self._listed("diff", *flags, self.ref, "--")

    def holding(self, text: str, pattern: str) -> list[Path]:
        """The commit's files that match a pattern and hold a text."""
        flags = "--no-color", "--no-recurse-submodules", "-zlFe"
        return self._listed("grep", *flags, text, self.ref, "--", pattern)

    def ignores(self, path: Path) -> bool:
        place = str(path.parent.resolve() / path.name)
        return run_git(self.top, "check-ignore", "-q", "--", place).returncode == 0

    def untracked(self, paths: Iterable[Path]) -> list[Path]:
        """The `paths` that exist, and that git neither tracks nor ignores."""
        others = self._git("ls-files", "-z", "--others", "--exclude-standard")
        found = {self.top / os.fsdecode(name) for name in others.split(b"\0")}
        return [path for path in paths if path.resolve() in found]

    def _listed(self, *arguments: str) -> list[Path]:
        listing = self._git(*arguments) if self.exists() else b""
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
        return run_git(self.store or self.top, *arguments, text=text).stdout


@dataclass(frozen=True, slots=True)
class Merge:
    sides: dict[str, Commit]  # by the names that a user knows them by
    base: Commit | None
    is_committed: bool = True
    is_pick: bool = False  # whether one commit is applied, without its ancestors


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
        base = run_git(top, "merge-base", "--end-of-options", other, "HEAD").stdout
        if not base:
            raise UserError(f"{other} and HEAD share no commit; fetch more history")
        return Commit(top, base.decode().strip())
    # Before the first commit, HEAD holds nothing.
    if ref != "HEAD" and not _is_known(top, ref):
        raise UserError(f"git knows no commit {ref!r}; check the name, or fetch it")
    return Commit(top, ref)


def head_for(path: Path) -> Commit | None:
    """HEAD, if `path` lies in a repository. It may have no commit yet."""
    top = _top(path)
    return Commit(top, "HEAD") if top else None


def merge_at(head: Commit) -> Merge | None:
    """The merge, squash or pick that is in progress, or else the merge that HEAD is."""
    top = head.top
    if not head.exists():
        return None
    folder = head.git_path("MERGE_HEAD").parent

    def commits_in(name: str, pattern: str = r"(?m)^[0-9a-f]{40,}$") -> list[str]:
        file = folder / name
        text = file.read_text("ascii", "replace") if file.is_file() else ""
        return [each for each in re.findall(pattern, text) if _is_known(top, each)]

    squashed = commits_in("SQUASH_MSG", r"\A.*\n\ncommit ([0-9a-f]{40,})")
    if others := commits_in("MERGE_HEAD") or squashed:
        sides = _by_name(top, ["HEAD", *others])
        return Merge(sides, _merge_base(top, ["HEAD", *others]), is_committed=False)
    # git may leave REBASE_HEAD behind when the rebase is over.
    is_rebasing = any(folder.glob("rebase-*/"))
    for picked in (
        commits_in("CHERRY_PICK_HEAD") + commits_in("REBASE_HEAD") * is_rebasing
    ):
        sides, parent = _by_name(top, ["HEAD", picked]), Commit(top, f"{picked}^")
        base = parent if parent.exists() else None
        return Merge(sides, base, is_committed=False, is_pick=True)
    return merge_of(top, run_git(top, "rev-parse", "HEAD^@").stdout.decode().split())


def merge_of(top: Path, parents: Sequence[str]) -> Merge | None:
    """The merge of a commit's parents, if it has several and their fork is here."""
    base = _merge_base(top, parents) if len(parents) > 1 else None
    return Merge(_by_name(top, parents), base) if base else None


def _merge_base(top: Path, commits: Sequence[str]) -> Commit | None:
    base = run_git(top, "merge-base", "--octopus", *commits).stdout.decode().strip()
    return Commit(top, base) if base else None


def _by_name(top: Path, commits: Sequence[str]) -> dict[str, Commit]:
    return {_name_of(top, commit): Commit(top, commit) for commit in commits}


def _name_of(top: Path, commit: str) -> str:
    found = run_git(
        top, "name-rev", "--name-only", "--always", "--no-undefined", commit
    )
    return found.stdout.decode(errors="replace").strip()


def _superproject(top: Path) -> Path | None:
    found = run_git(top, "rev-parse", "--show-superproject-working-tree").stdout
    return Path(os.fsdecode(found.rstrip(b"\n"))) if found else None


def _is_known(top: Path, ref: str) -> bool:
    found = run_git(
        top, "rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{}}"
    )
    return found.returncode == 0


def _top(path: Path) -> Path | None:
    # Not left to git: were it missing or to refuse, the lock would silently not bind.
    folder = path.parent.resolve()
    return next((p for p in (folder, *folder.parents) if (p / ".git").exists()), None)


def run_git(
    top: Path, *arguments: str, text: str = ""
) -> subprocess.CompletedProcess[bytes]:
    """Run git. Its status 1 is an answer, "no"; anything higher is a failure."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=top,
            env={
                name: value
                for name, value in os.environ.items()
                if name not in _LOCAL_VARIABLES and not _USER_VARIABLES.fullmatch(name)
            },
            input=os.fsencode(text),
            capture_output=True,
        )
    except OSError as error:
        message = f"{top} is a git repository, but git does not run: {error.strerror}"
        raise UserError(message) from None
    if done.returncode > 1:
        raise UserError(f"{top}: git: {done.stderr.decode(errors='replace').strip()}")
    return done
