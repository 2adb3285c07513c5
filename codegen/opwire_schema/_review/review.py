"""Review an edit: between two schemas, or since a git commit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._base.git import commit_at
from .._base.problems import SourceError, UserError
from .._data.codec import Codec
from .._language import load_schema
from .._model.schema import Schema
from .changes import Change, Severity
from .corpus import Verdict, judge_corpus
from .lock.history import history_of
from .lock.state import Lock, former_path, with_lock_names
from .rules.bindings import binding_changes
from .rules.comparison import Comparison
from .witnesses.search import prove

_BROKEN = "wire", "silent"


@dataclass(frozen=True, slots=True)
class Review:
    changes: list[Change] = field(default_factory=list)
    corpus: list[Verdict] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __add__(self, other: "Review") -> "Review":
        # Schemas that import the same file each find its changes.
        known = {(c.at, c.message, c.severity, c.accepted) for c in self.changes}
        more = [
            c
            for c in other.changes
            if (c.at, c.message, c.severity, c.accepted) not in known
        ]
        return Review(
            self.changes + more, self.corpus + other.corpus, self.notes + other.notes
        )

    def reaches(self, severity: Severity) -> bool:
        """Whether an unaccepted change, or the fate of a stored file, is so severe."""
        found = [c.severity for c in self.changes if c.accepted is None]
        found += [Severity[v.status] for v in self.corpus if v.status in _BROKEN]
        return any(each >= severity for each in found)


def review_pair(old: Schema, new: Schema, corpus: Sequence[Path] = ()) -> Review:
    """Review the edit between two schemas that come from `with_lock_names`."""
    codecs = Codec(old), Codec(new)
    changes = [*prove(Comparison(old, new).changes, *codecs)]
    changes += [*binding_changes(old, new, changes)]
    changes.sort(key=lambda change: change.at)
    return Review(changes, judge_corpus(corpus, *codecs))


def review_since(ref: str, schema: Schema, corpus: Sequence[Path] = ()) -> Review:
    path = Path(schema.file)
    commit = commit_at(ref, path)
    new = with_lock_names(with_lock_names(schema), commit)
    former = former_path(commit, new)
    if commit.find(former) is None:
        review = Review(notes=[f"{path} is not in {ref}, so all of it is new"])
    else:
        try:
            old = load_schema(former, commit.read, schema.loading.historic())
        except SourceError as error:
            raise UserError(f"{path} is not valid as {ref} has it:\n{error}") from None
        review = review_pair(with_lock_names(old, commit), new, corpus)

    lock = Lock.at(commit, new)
    changes = _with_older_breaks(review.changes, lock, new)
    for earlier in history_of([commit], new).locks:
        if earlier.text != lock.text:
            settled = {each.change for each in lock.accepted_since(earlier)}
            restored = earlier.restoring(new)
            changes = _with_older_breaks(changes, earlier, restored, settled)
    accepted = _still_accepted(Lock.beside(new), lock, new)
    changes = [
        (
            replace(change, accepted=accepted.get(change.path))
            if change.is_break
            else change
        )
        for change in changes
    ]
    return replace(review, changes=changes)


def _still_accepted(lock: Lock, earlier: Lock, schema: Schema) -> dict[str, str]:
    """The reasons accepted since `earlier`, by path, but for paths broken again."""
    reasons = {each.path: each.reason for each in lock.accepted_since(earlier)}
    for change, _ in lock.breaks_in(lock.compared_with(schema)) if reasons else ():
        if not change.is_removal:
            reasons.pop(change.path, None)
    return reasons


def _with_older_breaks(
    changes: list[Change], lock: Lock, schema: Schema, settled: Collection[str] = ()
) -> list[Change]:
    """Add what only the lock knows, such as a tag retired before the commit."""
    known = {change.path for change in changes if change.is_break}
    comparisons = lock.compared_with(schema)
    breaks = lock.breaks_in(comparisons)
    older = []
    for comparison in comparisons:
        found = [
            replace(change, message=f"{change.message} (by the lock)")
            for change, source in breaks
            if source is comparison
            and not change.is_removal
            and change.path not in known
            and change.message not in settled
        ]
        older += prove(found, Codec(comparison.old), Codec(schema))
    paths = {change.path for change in older}
    kept = [change for change in changes if change.path not in paths]
    return sorted([*kept, *older], key=lambda change: change.at)
