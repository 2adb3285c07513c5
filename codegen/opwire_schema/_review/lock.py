"""Hold a schema to the lock beside it, and work out the lock's next state.

What binds is the lock in git's HEAD. Outside git it is the lock as `opwire-schema lock`
last left it, of which a file that has moved on since keeps a copy in a comment.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from .._base.git import Commit, head_for, merging_into
from .._base.problems import SourceError, UserError, suggest
from .._base.text import decode_text, read_bytes
from .._base.updates import Update
from .._data.codec import Codec
from .._language import load_schema
from .._model.schema import Schema
from .changes import Change
from .comparison import Comparison
from .freed_names import with_names_freed
from .lock_file import (
    BANNER,
    Acceptance,
    read_acceptances,
    read_layouts,
    read_retired,
    write_lock,
)
from .retirement import Retirement
from .witnesses import prove

_DRAFT = (
    "\n# A draft: it binds once it is committed to git, or after `opwire-schema lock`."
    "\n# Until then, only what follows binds.\n"
)


def lock_path(schema: Schema) -> Path:
    return Path(schema.file).with_suffix(".lock")


def former_path(commit: Commit, schema: Schema) -> Path:
    """Where a commit has the schema. One that has moved is known by its package."""
    path = Path(schema.file)
    if commit.find(path) is None:
        for gone in commit.gone({path.suffix, ".yaml", ".yml"}):
            with suppress(UserError):
                if load_schema(gone, commit.read).package == schema.package:
                    return gone
    return path


@dataclass(frozen=True, slots=True)
class Lock:
    """One state of a lock. An empty text is no lock."""

    text: str
    file: str

    @classmethod
    def of(cls, content: bytes | None, file: str) -> "Lock":
        """Editors add and remove white space at the ends of lines and of the file."""
        lines = decode_text(content or b"", file).strip().split("\n")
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

    def compared_with(self, schema: Schema) -> Comparison:
        if not self.text.strip():
            return Comparison(schema, schema)
        try:
            locked = read_layouts(self.text, self.file, schema.package)
        except SourceError as error:
            advice = "the lock is damaged; put back an earlier one, and commit it"
            raise UserError(f"{error}\n{self.file}: {advice}") from None
        return with_names_freed(Comparison(locked, schema), read_retired(self.text))

    def reuses_by(self, schema: Schema) -> list[Change]:
        """Where the schema has taken a number that this lock has retired."""
        if not (retired := {p.partition(".")[2] for p in read_retired(self.text)}):
            return []
        changes = self.compared_with(schema).changes
        return [c for c in changes if c.is_reuse and c.route[-1] in retired]

    def acceptances(self) -> Counter[Acceptance]:
        return Counter(read_acceptances(self.text, self.file))

    def accepted_since(self, earlier: "Lock") -> list[Acceptance]:
        """An acceptance is for one break, and does not excuse the next one there."""
        return list(self.acceptances() - earlier.acceptances())


@dataclass(frozen=True, slots=True)
class Outcome:
    refused: list[Change]
    updates: list[Update]
    is_in_git: bool


def update_lock(
    schema: Schema, accept: Collection[str], reason: str, *, seal: bool = False
) -> Outcome:
    """With `seal`, the new state also binds outside git."""
    path, current = lock_path(schema), Lock.beside(schema)
    entries, is_draft, quoted = current.text.partition(_DRAFT)
    if head := head_for(path):
        binding = Lock.at(head, schema)
    else:
        unquoted = re.sub(r"(?m)^#\| ?", "", quoted)
        binding = replace(current, text=unquoted if is_draft else entries)

    merging = merging_into(head) if head else None
    theirs = Lock.at(merging, schema) if merging else Lock("", "")

    comparison = binding.compared_with(schema)
    breaks = [change for change in comparison.changes if change.is_break]
    known = {c.message for c in breaks} | {a.change for a in binding.acceptances()}
    reuses = [c for c in theirs.reuses_by(schema) if c.message not in known]
    reasons = {each.change: each.reason for each in current.accepted_since(binding)}
    for given in accept:
        reasons |= {
            change.message: reason for change in _named_by(given, breaks + reuses)
        }
    accepted = [
        Acceptance(change.path, change.message, reasons[change.message])
        for change in breaks + reuses
        if change.message in reasons
    ]
    # A removed tag stays in the lock, where it is its reuse that will be refused.
    for lock, found in ((binding, breaks), (theirs, reuses)):
        if refused := [c for c in found if not (c.message in reasons or c.is_removal)]:
            codecs = Codec(lock.compared_with(schema).old), Codec(schema)
            return Outcome(prove(refused, *codecs), [], head is not None)

    ours = Retirement(comparison)
    both = Retirement(theirs.compared_with(ours.schema)) if merging else ours
    kept = (Counter(accepted) + binding.acceptances()) | theirs.acceptances()
    text = write_lock(both.schema, ours.retired | both.retired, [*kept.elements()])
    if not head and not seal and text != binding.text:
        lines = binding.text.splitlines()
        text += _DRAFT + "".join(f"#| {line}".rstrip() + "\n" for line in lines)
    is_fresh = text == (entries if head else current.text)
    update = Update(path, current.text if path.exists() else None, text)
    return Outcome([], [] if is_fresh else [update], head is not None)


def _named_by(given: str, breaks: Sequence[Change]) -> list[Change]:
    """`Rope` and `Op.Rope` each name both `Op.Rope` and `Rope.base`.

    The latter may also be spelled out, as `Op.Rope.base`.
    """
    found = [
        change
        for change in breaks
        if change.path == given
        or change.path.endswith(f".{given}")
        or given.endswith(f".{change.path}")
        or change.path.startswith(f"{given.rpartition('.')[2]}.")
    ]
    if not found:
        paths = [change.path for change in breaks if not change.is_removal]
        otherwise = f"it finds them at {', '.join(paths)}" if paths else "leave it out"
        hint = suggest(given, [change.path for change in breaks], otherwise)
        raise UserError(f"--accept {given}: the lock finds no break there{hint}")
    return found
