"""Check paths, map files for reading, and write them whole or not at all."""

import errno
import json
import mmap
import os
import stat
import sys
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from _opwire_common.files import TemporaryFile
from opwire._base.errors import FileError, InvalidInput

_SAMPLED_PAGES = 64


def as_path(value: str | os.PathLike[str]) -> Path:
    """A path that the system can look up, whether or not it exists."""
    try:
        path = Path(os.fsdecode(value))
        path.stat()
    except (TypeError, ValueError):  # also a null byte or a lone surrogate
        raise InvalidInput(f"expected a path, found {value!r:.80}") from None
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR):
            raise FileError(f"{os.fspath(value)}: {error.strerror}") from error
    return path


def refuse_overwriting(output: Path, sources: Iterable[Path], what: str) -> None:
    for source in sources:
        with suppress(OSError):  # one of the two is not there
            if output.samefile(source):
                raise FileError(f"{output}: is {what}", remediation="name another file")


class _Stamp(NamedTuple):
    size: int
    modified_ns: int
    device: int
    inode: int
    changed_ns: int


class MappedFile(mmap.mmap):
    """A read-only map that notices when its file is written to."""

    path: Path
    stamp: _Stamp  # when it was mapped, or last found unchanged
    _sample: int
    _descriptor: int  # follows the file through a rename

    def __new__(cls, path: Path) -> "MappedFile":
        with path.open("rb") as file:
            stamp = _stamp(file.fileno())
            sample = _sample(file.fileno(), stamp.size)
            self = super().__new__(cls, file.fileno(), 0, access=mmap.ACCESS_READ)
            self.path, self.stamp, self._descriptor = path, stamp, os.dup(file.fileno())
        self._sample = sample
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        return self

    def check_unchanged(self) -> None:
        """Call before reading: a map shows new bytes, and a lost page raises SIGBUS."""
        if (stamp := _stamp(self._descriptor)) == self.stamp:
            return
        # A rename moves only the last time, but so does `cp -p` from a file as old.
        size, is_as_old = stamp.size, stamp[:-1] == self.stamp[:-1]
        if not is_as_old or _sample(self._descriptor, size) != self._sample:
            how = f"shrunk to {size} bytes" if size < len(self) else "been written to"
            raise FileError(
                f"{self.path}: the file has {how} since it was opened",
                remediation="open it again, and replace a file in use by a rename",
            )
        self.stamp = stamp


def _stamp(descriptor: int) -> _Stamp:
    s = os.fstat(descriptor)
    return _Stamp(s.st_size, s.st_mtime_ns, s.st_dev, s.st_ino, s.st_ctime_ns)


def _sample(descriptor: int, size: int) -> int:
    """A checksum of evenly spaced pages, which are read without being mapped in."""
    if sys.platform == "win32":  # which lets nothing copy over a mapped file
        return 0
    starts = range(0, size, max(mmap.PAGESIZE, size // _SAMPLED_PAGES))
    return zlib.crc32(b"".join(os.pread(descriptor, mmap.PAGESIZE, n) for n in starts))


def map_file(path: Path) -> MappedFile:
    """Map a regular file, read-only."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or device"
            raise FileError(f"{path}: is {kind}, expected a file")
        if status.st_size == 0:
            raise FileError(
                f"{path}: the file is empty", remediation="download or write it again"
            )
        return MappedFile(path)
    except OSError as error:
        raise unreadable(path, error) from error


def unreadable(path: Path, error: OSError) -> FileError:
    return FileError(f"{path}: cannot read: {error.strerror or error}")


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Report a parsing failure inside the block as a FileError about `path`."""
    try:
        yield
    except OSError as error:
        raise unreadable(path, error) from error
    except json.JSONDecodeError as error:
        raise FileError(
            f"{path}: malformed: {error}",
            remediation="remove any comment or spare comma, or download it again",
        ) from error
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        RecursionError,
    ) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else error
        raise FileError(
            f"{path}: malformed: {detail}", remediation="download it again"
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file to write, which becomes `path` if the block succeeds.

    A path that cannot be written fails on entry, before any work is done. An OSError
    from the block is reported as a failure to write `path`.
    """
    try:
        with TemporaryFile(path) as temporary:
            yield temporary.path
            temporary.sync()
            temporary.commit()
    except OSError as error:
        is_file = not isinstance(error, FileExistsError)
        advice = "nothing there was changed" if is_file else "name a file to write"
        problem = f"{path}: cannot write: {error.strerror or error}"
        raise FileError(problem, remediation=advice) from error
