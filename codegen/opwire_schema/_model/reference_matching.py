"""Find a schema's references in a later one, and tell whether they mean the same."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from .containment import Containment
from .matching import case_successors, successors
from .references import FieldName, Opaque, Reference, Target
from .schema import Schema, Union


def repointed(old: Schema, new: Schema) -> Iterator[tuple[Reference, Reference]]:
    """Each index that now leads elsewhere, before and after, in the new names."""
    types = successors(old.types.values(), new.types.values())
    renaming = Renaming(old, new, {name: now.name for name, now in types.items()})
    entries = {each.name: each for each in new.references}
    for each in old.references:
        field = renaming.field(each.name)
        before, after = renaming.entry(each), field and entries.get(field)
        if isinstance(each, Reference) and isinstance(after, Reference):
            assert isinstance(before, Reference)
            # A type may be renamed without `was`, and then its list is not found.
            is_found = all(renaming.has(target.list.record) for target in each.to)
            if is_changed(before if is_found else replace(before, to=after.to), after):
                yield before, after


def is_changed(before: Reference | Opaque, after: Reference | Opaque) -> bool:
    """Whether something that had a meaning now has another."""
    if isinstance(before, Opaque) and isinstance(after, Opaque):
        now = dict(after.holds)
        shared = [(root, now[text]) for text, root in before.holds if text in now]
        return any(before.by != after.by or (a and b and a != b) for a, b in shared)
    return meaning(before) != meaning(after)


def meaning(entry: Reference | Opaque) -> str:
    """What its numbers or bytes stand for, in words."""
    if isinstance(entry, Opaque):
        roots = ", ".join(f"{text}: {root}" for text, root in entry.holds if root)
        return (
            f"bytes that hold, by {'.'.join(entry.by)}, {roots}" if roots else "opaque"
        )
    notes = [
        f"via {entry.via}" * bool(entry.via),
        f"counted from {entry.first}" * bool(entry.first),
        f"with {entry.none} for none" * (entry.none is not None),
        "with literals" * entry.has_literals,
    ]
    lists = " and then ".join(map(str, entry.to))
    return ", ".join(filter(None, [f"an index into {lists}", *notes]))


class Renaming:
    """Says an old entry in the new schema's names."""

    def __init__(self, old: Schema, new: Schema, called: Mapping[str, str]) -> None:
        self._old, self._new = Containment(old).classes, Containment(new).classes
        self._called = dict(called)
        for name, now in called.items():
            before, after = old.types[name], new.types[now]
            if isinstance(before, Union) and isinstance(after, Union):
                cases = case_successors(before, after)
                self._called = {
                    n: case.name for n, case in cases.items()
                } | self._called

    def has(self, record: str) -> bool:
        return record in self._called

    def field(self, name: FieldName) -> FieldName | None:
        before = self._old.get(name.record)
        after = self._new.get(self._called.get(name.record, ""))
        if not before or not after:
            return None
        found = successors(before.fields, after.fields).get(name.field)
        return FieldName(after.name, found.name) if found else None

    def entry(self, entry: Reference | Opaque) -> Reference | Opaque:
        def record(name: str | None) -> str | None:
            return name and self._called.get(name, name)

        def target(each: Target) -> Target:
            return Target(self.field(each.list) or each.list, record(each.only))

        if isinstance(entry, Reference):
            via = entry.via and (self.field(entry.via) or entry.via)
            return replace(entry, to=tuple(map(target, entry.to)), via=via)
        first = (self.field(FieldName(entry.name.record, n)) for n in entry.by[:1])
        by = *(each.field for each in first if each), *entry.by[1:]
        return replace(
            entry, by=by, holds=tuple((t, record(r)) for t, r in entry.holds)
        )
