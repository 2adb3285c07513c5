"""Bring a package's folder up to date, touching only what the generator owns."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ._files import write_files
from ._problems import UserError
from ._python import is_generated
from ._text import read_bytes


@dataclass(frozen=True, slots=True)
class Update:
    """A file that is not as it should be. None stands for no file."""

    path: Path
    old: str | None
    new: str | None

    def diff(self) -> str:
        lines = difflib.unified_diff(
            (self.old or "").splitlines(),
            (self.new or "").splitlines(),
            "/dev/null" if self.old is None else str(self.path),
            "/dev/null" if self.new is None else str(self.path),
            lineterm="",
        )
        return "\n".join(lines) or f"{self.path} differs in how its lines end"


def plan_updates(folder: Path, files: Mapping[str, str]) -> list[Update]:
    """How `folder` differs from `files`. A file's first line shows its owner."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder}: this is a file, where the package's folder belongs")
    names = sorted({*files, *(path.name for path in folder.glob("*.py"))})
    updates, foreign = [], []
    for name in names:
        path = folder / name
        old = _generated_text(path)
        if old is None and name in files and (path.exists() or path.is_symlink()):
            foreign.append(path)
        elif old != files.get(name):
            updates.append(Update(path, old, files.get(name)))
    if foreign:
        problem = (
            "opwire-schema did not write this, so will not replace it; "
            "move it away, or generate into another folder"
        )
        raise UserError("\n".join(f"{path}: {problem}" for path in foreign))
    return updates


def apply_updates(updates: Sequence[Update]) -> None:
    write_files({u.path: u.new.encode() for u in updates if u.new is not None})
    for update in updates:
        if update.new is None:
            try:
                update.path.unlink()
            except OSError as error:
                message = f"{update.path}: cannot remove it: {error.strerror}"
                raise UserError(message) from None


def _generated_text(path: Path) -> str | None:
    if path.is_symlink() or not path.is_file():
        return None
    content = read_bytes(path)
    if not is_generated(content):
        return None
    # git may check files out with CRLF, which is no drift.
    return content.decode(errors="replace").replace("\r\n", "\n")
