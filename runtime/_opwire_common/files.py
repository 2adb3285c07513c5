"""Limit the size of what is read, and write files whole or not at all."""

import errno
import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

MIB = 1 << 20


def check_size(
    size: int, most: int, subject: str, error: Callable[[str, str], Exception]
) -> None:
    """Refuse a size above `most`. `error` takes the problem and its remedy."""
    if size > most:
        problem = f"{subject} is larger than the limit of {most // MIB} MiB"
        raise error(problem, "check that this is the right file")


class TemporaryFile:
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
        # The copy of a private file is private from the start.
        mode = (self._mode() | 0o600) if self._target.exists() else 0o666
        self.path.touch(mode, exist_ok=False)
        return self

    def __exit__(self, *_: object) -> None:
        self.path.unlink(missing_ok=True)

    def sync(self, must_keep_owner: bool = False) -> None:
        """Flush the file to the disk, with the target's owner and permissions.

        Only root can give a file away. Others get it, unless `must_keep_owner` is set.
        """
        with self.path.open("rb+") as file:
            if self._target.exists():
                self._take_owner(must_keep_owner)
                shutil.copystat(self._target, self.path)  # access lists too
                os.utime(self.path)
            os.fsync(file.fileno())

    def commit(self) -> None:
        self.path.replace(self._target)

    def _take_owner(self, must_keep_owner: bool) -> None:
        wanted, own = self._target.stat(), self.path.stat()
        if (wanted.st_uid, wanted.st_gid) == (own.st_uid, own.st_gid):
            return
        try:
            os.chown(self.path, wanted.st_uid, wanted.st_gid)
        except OSError as error:
            if must_keep_owner:
                problem = "its owner or group would change; run this as its owner"
                raise OSError(error.errno, problem) from None
            with suppress(OSError):  # any member of a group may give a file to it
                os.chown(self.path, -1, wanted.st_gid)

    def _mode(self) -> int:
        return stat.S_IMODE(self._target.stat().st_mode)
