"""Write files whole or not at all."""

import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ._problems import UserError


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write every file beside its place, and only then move them all into place."""
    staged: dict[Path, Path] = {}  # each draft's place
    moved: list[str] = []
    path = None
    with uninterrupted():
        try:
            for path, content in contents.items():
                if path.exists() and not path.is_file():  # a folder or a device
                    raise OSError(0, "it is not a regular file")
                place = Path(os.path.realpath(path)) if path.is_symlink() else path
                place.parent.mkdir(parents=True, exist_ok=True)
                draft = place.with_name(f".opwire-{os.urandom(6).hex()}.part")
                with draft.open("xb") as file:
                    staged[draft] = place
                    with suppress(FileNotFoundError):
                        draft.chmod(place.stat().st_mode)
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
            for draft, path in staged.items():
                draft.replace(path)
                moved.append(str(path))
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", "no file can have this name here")
            state = f"only {', '.join(moved)}" if moved else "no file was"
            message = f"{path}: cannot write it: {reason}; {state} changed"
            raise UserError(message) from None
        finally:
            for draft in staged:
                draft.unlink(missing_ok=True)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and requests to end until the block is done, where POSIX can."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    endings = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    before = signal.pthread_sigmask(signal.SIG_BLOCK, endings)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
