"""Write several files, all or none."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from mmap import mmap
from pathlib import Path
from typing import TypeAlias

from _opwire_common.files import TemporaryFile
from _opwire_common.signals import uninterrupted

from .problems import UserError

Content: TypeAlias = bytes | mmap | Iterable[bytes | memoryview]  # whole, or in pieces


def pieces_of(content: Content) -> Iterable[bytes | memoryview]:
    return [memoryview(content)] if isinstance(content, bytes | mmap) else content


def write_files(
    contents: Mapping[Path, Content],
    undo: Mapping[Path, Content] = {},
    records: Mapping[Path, Content] = {},
) -> None:
    """Write every file beside its place, and only then move them all into place.

    `undo` has the old content of the user's own files. They get it back should a move
    fail, and are never left to another owner. `records` reach the disk before any
    other file is moved.
    """
    temporaries: dict[Path, TemporaryFile] = {}
    moved: list[Path] = []
    replaced: dict[Path, bytes | None] = {}  # the records as they were
    with uninterrupted(), ExitStack() as stack:
        try:
            for path, content in {**records, **contents}.items():
                Path(os.path.realpath(path)).parent.mkdir(parents=True, exist_ok=True)
                temporaries[path] = temporary = stack.enter_context(TemporaryFile(path))
                with temporary.path.open("wb") as file:
                    file.writelines(pieces_of(content))
                temporary.sync(must_keep_owner=path in undo)
            for path, temporary in temporaries.items():
                if path in records:
                    replaced[path] = path.read_bytes() if path.exists() else None
                temporary.commit()
                if path in records:
                    _sync_folder(path.parent)
                else:
                    moved.append(path)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", "no file can have this name here")
            with suppress(UserError):
                write_files({each: undo[each] for each in moved if each in undo})
                moved = [each for each in moved if each not in undo]
            with suppress(UserError, OSError):
                _restore({} if moved else replaced)
            state = f"only {', '.join(map(str, moved))}" if moved else "no file was"
            message = f"{path}: cannot write it: {reason}; {state} changed"
            raise UserError(message) from None


def _restore(contents: Mapping[Path, bytes | None]) -> None:
    for path, content in contents.items():
        if content is None:
            path.unlink()
        else:
            write_files({path: content})


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows cannot, nor can some network file systems
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
