"""Write several files, all or none."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from _opwire_common.files import Draft
from _opwire_common.signals import uninterrupted

from .problems import UserError


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write every file beside its place, and only then move them all into place."""
    drafts: dict[Path, Draft] = {}
    moved: list[str] = []
    with uninterrupted(), ExitStack() as stack:
        try:
            for path, content in contents.items():
                Path(os.path.realpath(path)).parent.mkdir(parents=True, exist_ok=True)
                drafts[path] = draft = stack.enter_context(Draft(path))
                draft.path.write_bytes(content)
                draft.sync()
            for path, draft in drafts.items():
                draft.commit()
                moved.append(str(path))
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", "no file can have this name here")
            state = f"only {', '.join(moved)}" if moved else "no file was"
            message = f"{path}: cannot write it: {reason}; {state} changed"
            raise UserError(message) from None
