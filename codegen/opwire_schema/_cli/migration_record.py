"""The record that makes `migrate` safe to repeat, and to resume after a kill.

A file's bytes may read under both schemas, so they cannot show that it is migrated.
Before any file is replaced, a hidden file in its folder gets the digests of its old
and its new bytes, each with the layout that they are in.
"""

import hashlib
import json
import os
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from .._base.files import Content, pieces_of
from .._base.problems import UserError
from .._base.text import read_bytes
from .._model.schema import Schema
from .._review.lock.file import write_lock
from .._review.lock.names import with_each_changed

RECORD_NAME = ".opwire-migrated"
AGAIN = "if it is a file of the old schema, name it and give --again"


@dataclass(frozen=True, slots=True)
class _Entry:
    """The last migration of one file."""

    old_layout: str
    new_layout: str
    old_digest: str
    new_digest: str
    started: int  # in nanoseconds, as a file's times are


class _Folder:
    """The record of one folder, and what it holds of the migration from `layout`."""

    def __init__(self, path: Path, layout: str) -> None:
        self.path, self.stored = path, _read(path)
        try:
            entries = json.loads(self.stored or "{}").items()
            self.entries = {name: _Entry(**entry) for name, entry in entries}
            ours = {n: e for n, e in self.entries.items() if e.old_layout == layout}
            self.results = {entry.new_digest: name for name, entry in ours.items()}
            self.started = min((int(e.started) for e in ours.values()), default=None)
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise UserError(
                f"{path}: this record of migrated files is damaged; restore it, or "
                "delete it and name only files that are not migrated yet"
            ) from None


class MigrationRecord:
    """What the folders' records say of files, for one pair of schemas."""

    def __init__(self, old: Schema, new: Schema) -> None:
        self._old, self._new = _layout_digest(old), _layout_digest(new)
        self._started = time.time_ns()
        self._folders: dict[Path, _Folder] = {}
        self._noted: set[Path] = set()

    @property
    def is_needed(self) -> bool:
        """Between two schemas of one layout, a second migration changes nothing."""
        return self._old != self._new

    def is_done(self, file: Path, content: Content) -> bool:
        """Whether the file holds what a migration to the new schema wrote there."""
        folder, name = self._place(file)
        if not (entry := folder.entries.get(name)):
            return False
        digest = _digest(content)
        if digest != entry.new_digest:
            return (digest, self._new) == (entry.old_digest, entry.old_layout)
        if entry.old_layout == self._old and entry.new_layout != self._new:
            raise UserError(
                f"{file}: it was migrated from this OLD already, to another NEW; "
                "give that one as OLD"
            )
        return entry.new_layout == self._new

    def doubt(self, file: Path, content: Content, is_named: bool) -> str | None:
        """Why a file that is not done may be in the new layout all the same."""
        folder, name = self._place(file)
        if folder.started is None:
            return None
        digest, status = _digest(content), file.stat()
        if (entry := folder.entries.get(name)) and entry.old_layout == self._old:
            if digest == entry.old_digest:
                return None
            return f"it has changed since it was migrated; {AGAIN}"
        if entry and digest == entry.new_digest:
            return None
        twin = folder.results.get(digest)
        if twin and status.st_ctime_ns >= folder.entries[twin].started:
            return f"it has the bytes of the migrated {twin}; {AGAIN}"
        if not is_named and status.st_mtime_ns >= folder.started:
            return f"it was written after its folder was migrated; {AGAIN}"
        return None

    def note(self, file: Path, old: Content, new: Content) -> None:
        folder, name = self._place(file)
        digests = _digest(old), _digest(new)
        folder.entries[name] = _Entry(self._old, self._new, *digests, self._started)
        self._noted.add(folder.path)

    def contents(self) -> dict[Path, bytes]:
        """The records to write, before any of the files."""
        contents = {}
        for path in sorted(self._noted):
            folder = self._folders[path]
            if _read(path) != folder.stored:
                problem = "another `migrate` is at work in this folder"
                raise UserError(f"{path}: {problem}; run this again when it has ended")
            entries = {name: asdict(each) for name, each in folder.entries.items()}
            contents[path] = json.dumps(entries, indent=1, sort_keys=True).encode()
        return contents

    def _place(self, file: Path) -> tuple[_Folder, str]:
        real = Path(os.path.realpath(file))
        if (path := real.with_name(RECORD_NAME)) not in self._folders:
            self._folders[path] = _Folder(path, self._old)
        return self._folders[path], real.name


def _read(path: Path) -> bytes | None:
    return read_bytes(path) if path.exists() else None


def _digest(content: Content) -> str:
    digest = hashlib.sha256()
    for piece in pieces_of(content):
        digest.update(piece)
    return digest.hexdigest()


def _layout_digest(schema: Schema) -> str:
    """A digest that comments, docs and the state of the lock leave as it is."""
    plain = with_each_changed(schema, lambda _, each: replace(each, remembered=()))
    lines = write_lock(plain, ()).splitlines()
    return _digest(each.encode() for each in lines if not each.startswith("#"))[:16]
