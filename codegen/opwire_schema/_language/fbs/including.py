"""Read a .fbs file and all that it includes, each of them once."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from _opwire_common.text import is_binary

from ..._base.limits import SCHEMA_BYTES, SCHEMA_FILES, check_size
from ..._base.problems import Location, SourceError, UserError
from ..._base.text import decode_text, read_bytes
from ..._model.schema import Schema
from .syntax import Entry, File, parse_file
from .tokens import Token, fail

FBS = ".fbs"


class Sources:
    """The file at `path`, and those that it includes."""

    def __init__(
        self,
        path: Path,
        content: bytes,
        read: Callable[[Path], bytes],
        folders: Sequence[Path],
    ) -> None:
        self._read = read
        # Without -I, flatc looks beside the file that it was given.
        self._folders = *folders, path.parent
        self._first: dict[object, Path] = {}  # by real path, and by name and content
        self._includes: dict[Path, list[Path]] = {}
        self.paths = {path.resolve(): path}  # with the copies that were passed over
        self.files: dict[Path, File] = {}  # in flatc's order: each after its includes
        self._add(path, content)
        self.main = self.files[path]

    def nearest_first(self) -> list[File]:
        """The main file, then those that it includes, then theirs."""
        paths = [*self.files][-1:]
        for path in paths:  # which grows meanwhile
            paths += (each for each in self._includes[path] if each not in paths)
        return [self.files[path] for path in paths]

    def _add(self, path: Path, content: bytes) -> Path:
        """Return the path that it goes by: to flatc, a copy is the same file."""
        keys = path.resolve(), (path.name, content)
        if first := next(filter(None, map(self._first.get, keys)), None):
            return first
        self._first |= dict.fromkeys(keys, path)
        file, included = _parse(path, content), {}
        for include in file.includes:
            found, content = self._find(include, [path.parent, *self._folders])
            self.paths.setdefault(found.resolve(), found)
            if len(self.paths) > SCHEMA_FILES:
                limit = f"a schema and its includes may be {SCHEMA_FILES} files"
                fail(include.at, f"{limit}, and this is one more; join some")
            included[found] = content
        self._includes[path] = [self._add(*each) for each in included.items()]
        self.files[path] = file
        return path

    def _find(self, include: Token, folders: Sequence[Path]) -> tuple[Path, bytes]:
        if "\0" in include.text:
            fail(include.at, "no file can have this name: it has a NUL")
        # UTF-8 in any locale, and Windows' separator on any system.
        name = os.fsdecode(include.text.encode()).replace("\\", "/")
        for folder in folders:
            path = _shortened(folder / name)
            with suppress(UserError):
                return path, self._read(path)
        tried = " or ".join(map(str, dict.fromkeys(folders)))
        advice = "name its folder with -I DIR"
        return fail(include.at, f"cannot read {include} in {tried}; {advice}")


def entries_of(schema: Schema) -> dict[Location, Entry]:
    """The fields and members of a schema's .fbs files as written, by their places."""
    files = (
        f for each in (schema, *schema.imports) for f in (each.file, *each.includes)
    )
    paths = (path for path in map(Path, files) if path.suffix.lower() == FBS)
    parsed = (_parse(path, read_bytes(path)) for path in paths)
    definitions = (each for file in parsed for each in file.definitions)
    return {entry.name.at: entry for each in definitions for entry in each.entries}


def _shortened(path: Path) -> Path:
    """Take out each `..`, unless one follows a link and so leads elsewhere."""
    short = Path(os.path.normpath(path))
    with suppress(ValueError):  # a name that no file can have, which reading reports
        if os.path.realpath(short.parent) != os.path.realpath(path.parent):
            return path
    return short


def _parse(path: Path, content: bytes) -> File:
    check_size(len(content), SCHEMA_BYTES, path, "a schema")
    try:
        # A comment may be in any encoding. Elsewhere, a stray byte is a bad token.
        return parse_file(decode_text(content, str(path), "surrogateescape"), str(path))
    except SourceError:
        if b"\0" in content and is_binary(content):
            order = "not a schema; check the order of the arguments"
            raise UserError(f"{path}: is a binary file, {order}") from None
        raise
