"""Bring generated files up to date, touching only what the generator owns."""

import codecs
import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from _opwire_common.signals import uninterrupted

from .files import write_files
from .problems import UserError
from .text import read_bytes

_FOREIGN = (
    "opwire-schema did not write this, so will not replace it; "
    "move it away, or write somewhere else"
)


@dataclass(frozen=True, slots=True)
class Update:
    """The present and the wanted text of a stale file. None stands for no file."""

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


def plan_file(path: Path, text: str, banner: str) -> list[Update]:
    """The update that gives a file this `text`. A file without `banner` is refused."""
    old = _generated_text(path, banner)
    if old is None and _is_there(path):
        raise UserError(f"{path}: {_FOREIGN}")
    return [] if old == text else [Update(path, old, text)]


def plan_updates(
    folder: Path, files: Mapping[str, str], banner: str, owns_folder: bool
) -> list[Update]:
    """The updates that give `folder` these `files`. Only ours have the `banner`."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder}: this is a file, where the package's folder belongs")
    patterns = {Path(name).with_stem("*") for name in files if owns_folder}
    present = (path for pattern in patterns for path in folder.glob(str(pattern)))
    names = sorted({*files, *(p.relative_to(folder).as_posix() for p in present)})
    updates, foreign = [], []
    for name in names:
        path = folder / name
        old = _generated_text(path, banner)
        if old is None and name in files and _is_there(path):
            foreign.append(path)
        elif old != files.get(name):
            updates.append(Update(path, old, files.get(name)))
    if foreign:
        raise UserError("\n".join(f"{path}: {_FOREIGN}" for path in foreign))
    return updates


@uninterrupted()
def apply_updates(updates: Sequence[Update]) -> None:
    write_files({u.path: u.new.encode() for u in updates if u.new is not None})
    for update in updates:
        if update.new is None:
            try:
                update.path.unlink()
            except OSError as error:
                message = f"{update.path}: cannot remove it: {error.strerror}"
                raise UserError(message) from None


def _is_there(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _generated_text(path: Path, banner: str) -> str | None:
    if path.is_symlink() or not path.is_file():
        return None
    content = read_bytes(path)
    if not re.match(
        rb"(# |// )?" + re.escape(banner.encode()),
        content.removeprefix(codecs.BOM_UTF8),
    ):
        return None
    # git may check files out with CRLF, which is no drift.
    return content.decode(errors="replace").replace("\r\n", "\n")
