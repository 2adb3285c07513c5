"""Changes to what the numbers in stored files refer to."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..._model.containment import Containment
from ..._model.matching import case_successors, successors
from ..._model.references import FieldName, Opaque, Reference, Target
from ..._model.schema import Schema, Union
from ..changes import Change, Site


def reference_changes(
    old: Schema, new: Schema, called: Mapping[str, str]
) -> Iterator[Change]:
    """`called` has what each old type has become."""
    if not old.references and not new.references:
        return
    renaming = _Renaming(old, new, called)
    added = {each.name: each for each in new.references}
    for before in old.references:
        if not (field := renaming.field(before.name)):  # other rules report that
            continue
        after = added.pop(field, None)
        site = Site(str(field), after.at if after else new.root_at, (*before.name,))
        if not after:
            yield site.change("reference-removed", f"is no longer {_meaning(before)}")
        elif _is_changed(renamed := renaming.entry(before), after):
            what = f"was {_meaning(renamed)}, and is now {_meaning(after)}"
            yield site.change("reference-changed", what)
    for each in added.values():
        site = Site(str(each.name), each.at, ())
        yield site.change("reference-added", f"is now {_meaning(each)}")


def _is_changed(before: Reference | Opaque, after: Reference | Opaque) -> bool:
    """Whether something that had a meaning now has another."""
    if isinstance(before, Opaque) and isinstance(after, Opaque):
        now = dict(after.holds)
        shared = [(root, now[text]) for text, root in before.holds if text in now]
        return any(before.by != after.by or (a and b and a != b) for a, b in shared)
    return _meaning(before) != _meaning(after)


def _meaning(entry: Reference | Opaque) -> str:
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


class _Renaming:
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

    def field(self, name: FieldName) -> FieldName | None:
        before = self._old.get(name.record)
        after = self._new.get(self._called.get(name.record, ""))
        if not before or not after:
            return None
        found = successors(before.fields, after.fields).get(name.field)
        return found and FieldName(after.name, found.name)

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
