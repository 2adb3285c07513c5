"""Limit the size of what is read, and write files whole or not at all."""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

MIB = 1 << 20


def check_size(
    size: int, most: int, subject: str, error: Callable[[str, str], Exception]
) -> None:
    """`error` makes the caller's own exception from a problem and its remedy."""
    if size > most:
        problem = f"{subject} is larger than the limit of {most // MIB} MiB"
        raise error(problem, "check that this is the right file")


class Draft:
    """A new file beside `target`, which is deleted on exit unless it was committed.

    Write to `path`, then `sync`, then `commit`. Each step may raise OSError, and
    creation raises FileExistsError for a target that is not a regular file.
    """

    def __init__(self, target: Path) -> None:
        if target.exists() and not target.is_file():
            kind = "a folder" if target.is_dir() else "not a regular file"
            raise FileExistsError(errno.EEXIST, f"it is {kind}")
        self._target = Path(os.path.realpath(target))  # write through a link
        self.path = self._target.with_name(f".opwire-{os.urandom(6).hex()}.part")

    def __enter__(self) -> Self:
        # A private file's draft is private from the start.
        mode = (self._mode() | 0o600) if self._target.exists() else 0o666
        self.path.touch(mode, exist_ok=False)
        return self

    def __exit__(self, *_: object) -> None:
        self.path.unlink(missing_ok=True)

    def sync(self) -> None:
        """Flush the draft to the disk, and give it the target's permissions."""
        with self.path.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            self.path.chmod(self._mode())

    def commit(self) -> None:
        self.path.replace(self._target)

    def _mode(self) -> int:
        return stat.S_IMODE(self._target.stat().st_mode)
