"""Read a .fbs file and all that it includes, each of them once."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from _opwire_common.text import is_binary

from ..._base.limits import SCHEMA_BYTES, SCHEMA_FILES, check_size
from ..._base.problems import UserError
from ..._base.text import decode_text
from .syntax import File, parse_file
from .tokens import Token, fail


def read_files(
    path: Path, content: bytes, read: Callable[[Path], bytes], folders: Sequence[Path]
) -> dict[Path, File]:
    """The file at `path` comes first."""
    if is_binary(content):
        order = "not a schema; check the order of the arguments"
        raise UserError(f"{path}: is a binary file, {order}")
    files, seen, pending = {}, {path.resolve()}, [(path, content)]
    for here, content in pending:  # which grows meanwhile
        check_size(len(content), SCHEMA_BYTES, here, "a schema")
        files[here] = parse_file(decode_text(content, str(here)), str(here))
        for include in files[here].includes:
            # Without -I, flatc looks beside the file that it was given.
            found = _find(include, [here.parent, *folders, path.parent], read)
            if found[0].resolve() not in seen:
                seen.add(found[0].resolve())
                pending.append(found)
            if len(pending) > SCHEMA_FILES:
                limit = f"a schema and its includes may be {SCHEMA_FILES} files"
                fail(include.at, f"{limit}, and this is one more; join some")
    return files


def _find(
    include: Token, folders: Sequence[Path], read: Callable[[Path], bytes]
) -> tuple[Path, bytes]:
    if "\0" in include.text:
        fail(include.at, "no file can have this name: it has a NUL")
    name = os.fsdecode(include.text.encode())  # UTF-8 in any locale
    for folder in folders:
        path = Path(os.path.normpath(folder / name))
        with suppress(UserError):
            return path, read(path)
    tried = " or ".join(map(str, dict.fromkeys(folders)))
    return fail(
        include.at, f"cannot read {include} in {tried}; name its folder with -I DIR"
    )
