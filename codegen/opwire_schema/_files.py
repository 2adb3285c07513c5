"""Write files whole or not at all."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ._problems import UserError


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write every file beside its place, and only then move them all into place."""
    staged: dict[Path, Path] = {}
    path = None
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
            with draft.open("xb") as file:
                staged[path] = draft
                file.write(content)
            with suppress(FileNotFoundError):
                draft.chmod(path.stat().st_mode)
        for path, draft in staged.items():
            draft.replace(path)
    except OSError as error:
        raise UserError(f"{path}: cannot write it: {error.strerror}") from None
    finally:
        for draft in staged.values():
            draft.unlink(missing_ok=True)
