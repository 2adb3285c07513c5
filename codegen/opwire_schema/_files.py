"""Write files whole or not at all."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ._problems import UserError


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write every file beside its place, and only then move them all into place."""
    staged: dict[Path, Path] = {}  # each draft's place
    path = None
    try:
        for path, content in contents.items():
            if path.exists() and not path.is_file():  # such as a folder or a device
                raise UserError(f"{path}: cannot write it: it is not a regular file")
            if path.is_symlink():
                path = Path(os.path.realpath(path))
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
            with draft.open("xb") as file:
                staged[draft] = path
                file.write(content)
            with suppress(FileNotFoundError):
                draft.chmod(path.stat().st_mode)
        for draft, path in staged.items():
            draft.replace(path)
    except OSError as error:
        raise UserError(f"{path}: cannot write it: {error.strerror}") from None
    finally:
        for draft in staged:
            draft.unlink(missing_ok=True)
