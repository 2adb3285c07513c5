"""The record that makes `migrate` safe to repeat, and to resume after a kill.

A file's bytes may read under both schemas, so they cannot show that it is migrated.
Before any file is replaced, a hidden file in its folder gets the digests of its old
and its new bytes, each with the layout that they are in. Earlier migrations stay in it.
"""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

from .._base.files import Content, pieces_of
from .._base.problems import UserError
from .._base.text import read_bytes
from .._data.codec import Codec
from .._model.schema import Schema
from .._review.corpus import Judge, judge_for
from .._review.lock.file import read_layouts, write_lock
from .._review.lock.names import with_each_changed
from .._wires.interface import Data

RECORD_NAME = ".opwire-migrated"
AGAIN = "if it is a file of the old schema, name it and give --again"


@dataclass(frozen=True, slots=True)
class _Step:
    """One migration of one file. A layout is known by the digest of its lock."""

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
            record = json.loads(self.stored or '{"files": {}, "layouts": {}}')
            self.steps = {
                name: [_Step(**step) for step in steps]
                for name, steps in record["files"].items()
            }
            steps = [(name, s) for name, each in self.steps.items() for s in each]
            self.layouts = {
                each: str(record["layouts"][each])
                for _, step in steps
                for each in (step.old_layout, step.new_layout)
            }
            ours = [(n, s, int(s.started)) for n, s in steps if s.old_layout == layout]
            self.results = {step.new_digest: (name, at) for name, step, at in ours}
            self.started = min((at for _, _, at in ours), default=None)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise UserError(
                f"{path}: this record of migrated files is damaged; restore it, or "
                "delete it and name only files that are not migrated yet"
            ) from None


class MigrationRecord:
    """What the folders' records say of files, for one pair of schemas.

    A file may have moved within one of `trees`, so all the records there speak for it.
    """

    def __init__(self, old: Codec, new: Codec, trees: Iterable[Path]) -> None:
        texts = _layout_text(old.schema), _layout_text(new.schema)
        self._old, self._new = (_digest(text.encode())[:16] for text in texts)
        self._layouts = dict(zip((self._old, self._new), texts, strict=True))
        self._codecs = {self._old: old, self._new: new}
        self._judge = cache(self._new_judge)
        self._started = time.time_ns()
        self._folders: dict[Path, _Folder] = {}
        self._noted: set[Path] = set()
        self._trees = {
            tree: [*map(self._folder, sorted(tree.rglob(RECORD_NAME)))]
            for tree in map(Path.resolve, trees)
        }

    @property
    def is_needed(self) -> bool:
        """Between two schemas of one layout, a second migration changes nothing."""
        return self._old != self._new

    def is_done(self, file: Path, content: Data, data: Data, stays: bool) -> bool:
        """Whether the record shows the file to be migrated.

        `data` is its `content`, unless that is hex. A file that `stays` in its place
        is done also if later migrations have taken it further.
        """
        layout = self._layout_of(file, content)
        if layout in (None, self._old, self._new):
            return layout == self._new
        assert layout
        # Either schema may have been edited since, so its digest does not tell.
        if self._keeps(layout, self._new, data) and not (
            self._keeps(self._old, self._new, data)
        ):
            return True
        if self._keeps(layout, self._old, data):
            return False
        past = ((step.old_layout, step.new_layout) for step in self._steps(file))
        if stays and (self._old, self._new) in past:
            return True
        raise UserError(
            f"{file}: it was migrated already, to another NEW, whose files this OLD "
            f"does not read the same; give that one as OLD, or {AGAIN}"
        )

    def doubt(
        self, file: Path, content: Data, data: Data, is_named: bool
    ) -> str | None:
        """Why a file that is not done may be in a later layout all the same."""
        if steps := self._steps(file):
            last = steps[-1].new_layout
            if last == self._old or self._layout_of(file, content):
                return None
            if any(step.old_layout == self._old for step in steps) or (
                self._judge(last, self._old)("", data, False).status == "silent"
            ):
                return f"it has changed since it was migrated; {AGAIN}"
        own = self._place(file)[0]
        trees = (self._trees.get(parent, ()) for parent in own.path.parents)
        folders = [own, *(folder for tree in trees for folder in tree)]
        starts = [each.started for each in folders if each.started is not None]
        if not starts:
            return None
        digest, status = _digest(content), file.stat()
        for twin, started in filter(None, (f.results.get(digest) for f in folders)):
            if status.st_ctime_ns >= started:
                return f"it has the bytes of the migrated {twin}; {AGAIN}"
        if not is_named and status.st_mtime_ns >= min(starts):
            return f"it was written after its folder was migrated; {AGAIN}"
        return None

    def note(self, file: Path, old: Content, new: Content) -> None:
        folder, name = self._place(file)
        step = _Step(self._old, self._new, _digest(old), _digest(new), self._started)
        others = (s for s in self._steps(file) if s.old_layout != self._old)
        folder.steps[name] = [*others, step]
        self._noted.add(folder.path)

    def contents(self) -> dict[Path, bytes]:
        """The records to write, before any of the files."""
        contents = {}
        for path in sorted(self._noted):
            folder = self._folders[path]
            if _read(path) != folder.stored:
                problem = "another `migrate` is at work in this folder"
                raise UserError(f"{path}: {problem}; run this again when it has ended")
            record = {
                "files": {n: [*map(asdict, each)] for n, each in folder.steps.items()},
                "layouts": folder.layouts
                | {each: self._layouts[each] for each in (self._old, self._new)},
            }
            contents[path] = json.dumps(record, indent=1, sort_keys=True).encode()
        return contents

    def _layout_of(self, file: Path, content: Content) -> str | None:
        """The layout that the file was in when it last had this content."""
        steps = self._steps(file)
        layouts = {
            digest: layout
            for s in steps
            for digest, layout in (
                (s.old_digest, s.old_layout),
                (s.new_digest, s.new_layout),
            )
        }
        return layouts.get(_digest(content)) if steps else None

    def _keeps(self, before: str, after: str, data: Data) -> bool:
        """Whether data of one layout means the same in another."""
        return self._judge(before, after)("", data, False).status == "safe"

    def _new_judge(self, before: str, after: str) -> Judge:
        if before not in self._codecs:
            package = self._codecs[self._old].schema.package
            layouts = read_layouts(self._layouts[before], RECORD_NAME, package)
            self._codecs[before] = Codec(layouts[0])
        return judge_for(self._codecs[before], self._codecs[after])

    def _steps(self, file: Path) -> list[_Step]:
        folder, name = self._place(file)
        return folder.steps.get(name, [])

    def _place(self, file: Path) -> tuple[_Folder, str]:
        real = Path(os.path.realpath(file))
        return self._folder(real.with_name(RECORD_NAME)), real.name

    def _folder(self, path: Path) -> _Folder:
        if path not in self._folders:
            self._folders[path] = _Folder(path, self._old)
            self._layouts = self._folders[path].layouts | self._layouts
        return self._folders[path]


def _read(path: Path) -> bytes | None:
    return read_bytes(path) if path.exists() else None


def _digest(content: Content) -> str:
    digest = hashlib.sha256()
    for piece in pieces_of(content):
        digest.update(piece)
    return digest.hexdigest()


def _layout_text(schema: Schema) -> str:
    """A lock that comments, docs and the state of the lock leave as it is."""
    plain = with_each_changed(schema, lambda _, each: replace(each, remembered=()))
    lines = write_lock(plain, ()).splitlines(keepends=True)
    return "".join(each for each in lines if not each.startswith("#"))
