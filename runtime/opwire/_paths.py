"""Check the paths that callers give, before anything is read or written."""

import errno
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from opwire._errors import FileError, InvalidInput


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
