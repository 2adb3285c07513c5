"""Write several files, all or none."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from mmap import mmap
from pathlib import Path
from typing import TypeAlias

from _opwire_common.files import Draft
from _opwire_common.signals import uninterrupted

from .problems import UserError

Content: TypeAlias = bytes | mmap | Iterable[bytes | memoryview]  # whole, or in pieces


def pieces_of(content: Content) -> Iterable[bytes | memoryview]:
    return [memoryview(content)] if isinstance(content, bytes | mmap) else content


def write_files(
    contents: Mapping[Path, Content], undo: Mapping[Path, Content] = {}
) -> None:
    """Write every file beside its place, and only then move them all into place.

    Should a move fail, the files that were moved get back their content in `undo`.
    """
    drafts: dict[Path, Draft] = {}
    moved: list[Path] = []
    with uninterrupted(), ExitStack() as stack:
        try:
            for path, content in contents.items():
                Path(os.path.realpath(path)).parent.mkdir(parents=True, exist_ok=True)
                drafts[path] = draft = stack.enter_context(Draft(path))
                with draft.path.open("wb") as file:
                    file.writelines(pieces_of(content))
                draft.sync()
            for path, draft in drafts.items():
                draft.commit()
                moved.append(path)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", "no file can have this name here")
            with suppress(UserError):
                write_files({each: undo[each] for each in moved if each in undo})
                moved = [each for each in moved if each not in undo]
            state = f"only {', '.join(map(str, moved))}" if moved else "no file was"
            message = f"{path}: cannot write it: {reason}; {state} changed"
            raise UserError(message) from None
