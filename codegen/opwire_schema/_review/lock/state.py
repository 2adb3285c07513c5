"""One state of a lock: the file beside a schema, or what a commit has there."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, reduce
from pathlib import Path

from ..._base.git import Commit
from ..._base.history import deletions
from ..._base.problems import SourceError, UserError
from ..._base.text import decode_text, read_bytes
from ..._language import FBS, load_schema
from ..._model.schema import Schema
from ..changes import Change
from ..rules.comparison import Comparison
from ..rules.head import magic_revivals
from .file import BANNER, Acceptance, read_acceptances, read_layouts
from .names import with_names_freed, with_names_remembered, with_names_restored

_DRAFT = "\n# A draft: "  # starts a comment that ends some locks of the first release
_MOVE_COMMITS = 100  # that may lie between the two halves of a move


def lock_path(schema: Schema) -> Path:
    return Path(schema.file).with_suffix(".lock")


def former_path(commit: Commit, schema: Schema) -> Path:
    """Where a commit has the schema, which may have moved since."""
    path = Path(schema.file)
    if commit.find(path) is not None:
        return path
    return moved_from(commit, schema) or path


def moved_from(
    commit: Commit, schema: Schema, kept: Collection[Path] | None = None
) -> Path | None:
    """The file of a commit that became the schema, if any did.

    It is none of those that are `kept`, which by default are the working tree's.
    """
    suffixes, scores = (Path(schema.file).suffix, ".yaml", ".yml", FBS), {}
    for file in (each for each in commit.files() if each.suffix in suffixes):
        if not (file.exists() if kept is None else file in kept):
            with suppress(UserError):
                old = load_schema(file, commit.read, schema.loading.historic())
                lock = Lock.of(commit.find(file.with_suffix(".lock")), str(file))
                if likeness := _likeness(old, schema, lock.text):
                    scores[file] = likeness
    return max(scores, key=scores.__getitem__, default=None)


def deleted_as(commit: Commit, schema: Schema) -> Path | None:
    """The path from which a recent commit deleted the schema, if any did.

    That may be one half of a move. It takes two signs of likeness, since no commit
    ties the two paths together.
    """
    for parent, path in deletions(commit, "*.lock", _MOVE_COMMITS):
        if BANNER.splitlines()[0].encode() not in (content := parent.read(path)):
            continue  # such as a package manager's
        for file in map(path.with_suffix, (".yaml", ".yml", FBS)):
            with suppress(UserError):
                old = load_schema(file, parent.read, schema.loading.historic())
                lock = Lock.of(content, str(path))
                if sum(_likeness(old, schema, lock.text)[:3]) >= 2:
                    return file
    return None


def _likeness(old: Schema, new: Schema, old_lock: str) -> tuple[float, ...]:
    """How surely `new` is `old` under another file name. Empty if it is not.

    The package tells, unless that was renamed too, as it is with a .fbs file.
    """
    before, after = (
        {name for name, each in schema.types.items() if each.at.file == schema.file}
        for schema in (old, new)
    )
    kept = len(before & after) / max(len(before), 1)
    path = lock_path(new)
    has_lock = path.is_file() and Lock.of(read_bytes(path), str(path)).text == old_lock
    signs = old.package == new.package, bool(old_lock) and has_lock, kept >= 0.5
    return (*signs, kept) if any(signs) else ()


def with_lock_names(schema: Schema, commit: Commit | None = None) -> Schema:
    """The schema with the earlier names in its lock, if it has a readable one."""
    with suppress(UserError):
        lock = Lock.at(commit, schema) if commit else Lock.beside(schema)
        return lock.remembering(schema)
    return schema


@dataclass(frozen=True, slots=True)
class Lock:
    """The text of a lock, which is empty where there is none, and its name."""

    text: str
    file: str

    @classmethod
    def of(cls, content: bytes | None, file: str) -> "Lock":
        """Read a lock, whatever white space an editor has left at the lines' ends."""
        text = decode_text(content or b"", file).partition(_DRAFT)[0]
        lines = text.strip().split("\n")
        return cls("".join(f"{line.rstrip()}\n" for line in lines).lstrip(), file)

    @classmethod
    def at(cls, commit: Commit, schema: Schema) -> "Lock":
        path = former_path(commit, schema).with_suffix(".lock")
        return cls.of(commit.find(path), f"{commit.ref}:{path}")

    @classmethod
    def beside(cls, schema: Schema) -> "Lock":
        path = lock_path(schema)
        lock = cls.of(read_bytes(path) if path.exists() else None, str(path))
        if lock.text.strip() and BANNER.splitlines()[0] not in lock.text:
            problem = "the schema's lock belongs here, but this is some other file"
            raise UserError(f"{path}: {problem}; move it, or rename the schema")
        return lock

    def layouts(self, package: str) -> Sequence[Schema]:
        return _layouts(self, package)

    def restoring(self, schema: Schema) -> Schema:
        """The schema, with each rename of this lock's that it takes back declared."""
        return reduce(with_names_restored, self.layouts(schema.package), schema)

    def remembering(self, schema: Schema, *, is_draft: bool = False) -> Schema:
        if "was:" in self.text:  # most locks have no rename, and need not be parsed
            for locked in _layouts(self, schema.package):
                schema = with_names_remembered(schema, locked, is_draft=is_draft)
        return schema

    def compared_with(self, schema: Schema) -> list[Comparison]:
        """One comparison for each layout that the text holds."""
        layouts = _layouts(self, schema.package)
        return [with_names_freed(Comparison(locked, schema)) for locked in layouts]

    def breaks_in(
        self, comparisons: Sequence[Comparison]
    ) -> list[tuple[Change, Comparison]]:
        """The breaks and removals that this lock's comparisons show."""
        accepted = self.acceptances()
        # git's merge may keep the lines from both before and after an accepted break.
        settled = {each.change for each in accepted if len(comparisons) > 1}
        found: dict[str, tuple[Change, Comparison]] = {}
        for comparison in comparisons:
            changes = [c for c in comparison.changes if c.is_break or c.is_removal]
            if any(each.path == "magic" for each in accepted):
                changes += magic_revivals(comparison.old, comparison.new)
            for change in changes:
                if change.message not in settled:
                    found.setdefault(change.message, (change, comparison))
        return list(found.values())

    def acceptances(self) -> Counter[Acceptance]:
        return Counter(read_acceptances(self.text, self.file))

    def accepted_since(self, earlier: "Lock") -> list[Acceptance]:
        """The acceptances that `earlier` lacks. One may repeat, for a later break."""
        return list(self.acceptances() - earlier.acceptances())


@lru_cache(maxsize=64)
def _layouts(lock: Lock, package: str) -> Sequence[Schema]:
    try:
        return read_layouts(lock.text, lock.file, package) if lock.text.strip() else ()
    except SourceError as error:
        advice = "the lock is damaged; put back an earlier one, and commit it"
        raise UserError(f"{error}\n{lock.file}: {advice}") from None
