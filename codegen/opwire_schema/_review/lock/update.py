"""Find the locks that bind a schema, and work out its next lock.

In git, those of the branch's history bind, and in a merge those of each side. Outside
git, the file beside the schema binds.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ..._base.git import Commit, head_for, merge_at
from ..._base.problems import UserError
from ..._base.updates import Update
from ..._language import load_schema
from ..._model.schema import Schema
from ..changes import Change
from .check import Binding, Check, merge_binding
from .history import history_of, is_settled
from .state import Lock, former_path, lock_path


@dataclass(frozen=True, slots=True)
class Outcome:
    refused: list[Change]
    updates: list[Update]
    is_in_git: bool
    clashes: list[str] = field(default_factory=list)  # between the sides of a merge


def update_lock(
    schema: Schema, accept: Collection[str], reason: str, *, is_dry_run: bool = False
) -> Outcome:
    """The lock's next text, or the breaks that it refuses.

    A dry run gives out no number, and so needs none of a shallow clone's history.
    """
    path, current = lock_path(schema), Lock.beside(schema)
    head = head_for(path)
    binding, is_in_git = Binding(current), False
    if head and head.ignores(path):  # which it may not always have done
        earlier = history_of([head], schema).locks
        binding = Binding(current, earlier=earlier)
    elif head:
        binding, is_in_git = _binding_in_git(head, schema, current), True
    check = Check(schema, binding, current)
    for given in accept:
        check.accept(given, reason)
    if refused := list(check.refusals(is_dry_run)):
        return Outcome(
            refused, [], is_in_git or bool(binding.earlier), list(check.clashes())
        )

    text = check.next_text()
    update = Update(path, current.text if path.exists() else None, text)
    return Outcome([], [] if text == current.text else [update], is_in_git)


def afresh_advice(schema: Schema, outcome: Outcome) -> str:
    """The end of a refusal, for someone who is still drafting the format."""
    advice = f"\nIf no file is stored yet, delete {lock_path(schema)} to start afresh."
    return "" if outcome.is_in_git else advice


def _binding_in_git(head: Commit, schema: Schema, current: Lock) -> Binding:
    last, merge = Lock.at(head, schema), merge_at(head)
    binding, tips = Binding(last), [head]
    if merge and not merge.is_committed:
        binding = merge_binding(merge, schema)
        tips = tips if merge.is_pick else list(merge.sides.values())
    elif merge:
        binding = _after_merge(merge_binding(merge, schema), head, last, schema)

    history = history_of(tips, schema)
    known = {lock.text for lock in (*binding.locks, last)}
    earlier = [lock for lock in history.locks if lock.text not in known]
    # git merges a patch into the file without saying whose it is, as in `stash pop`.
    with suppress(UserError):
        is_anonymous = not binding.sides and current.text not in known
        if is_anonymous and len(current.layouts(schema.package)) > 1:
            earlier.append(current)
    is_applying = not binding.sides and head.git_path("MERGE_MSG").exists()
    return replace(
        binding, earlier=earlier, is_shallow=history.is_shallow, is_applying=is_applying
    )


def _after_merge(binding: Binding, head: Commit, last: Lock, schema: Schema) -> Binding:
    """The locks that bind when HEAD is a merge: both sides, until it is checked."""
    if all(side.text == last.text for side in binding.sides.values()):
        return Binding(last)
    with suppress(UserError):
        merged = load_schema(
            former_path(head, schema), head.read, schema.loading.historic()
        )
        if is_settled(binding, last, merged):
            return Binding(last)
    with suppress(UserError):  # git's merge of two locks may not be a valid one
        last.layouts(schema.package)
        return replace(binding, last=last)
    return binding
