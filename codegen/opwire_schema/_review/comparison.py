"""Walk two schemas side by side from their roots, and collect what changed.

This much is static, and errs on one side only: what it passes is harmless to every
stored file. What it calls a break is then put to the proof, in `witnesses`.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from .._model.matching import case_successors, successors
from .._model.schema import Declaration, Member, Record, Schema, cases_of
from .._model.types import Float, Integer, Named
from .._wires import layout_of, wire_of
from .._wires.layout import Items, Maybe, Part, Sentinel, Stored, Unused
from .case_rules import choice_changes
from .changes import ARRIVE, Change, Route, Severity, Site
from .field_rules import field_changes, is_reordered, site_of
from .head_rules import head_changes


class Comparison:
    """`changes` in the order of the schema, and what each old type is now `called`.

    `stand_ins` pairs an old type with another that now reads it, in some field. Where
    the other cannot read it, `causes` has the reasons, by the field's path.
    """

    def __init__(self, old: Schema, new: Schema) -> None:
        self.old, self.new = old, new
        self.layouts = layout_of(old), layout_of(new)
        self._wire = wire_of(new)
        found = successors(old.types.values(), new.types.values())
        self.called = {name: declaration.name for name, declaration in found.items()}
        self.stand_ins: list[tuple[str, str]] = []
        self.causes: dict[str, list[Change]] = {}

        walk = _Walk()
        changes = list(head_changes(*self.layouts))
        if old.wire == new.wire:  # or else no two layouts compare
            changes += [*self._root(walk), *self._drain(walk)]
            for name in sorted(self.called):
                walk.visit(name, self.called[name], ())
        unread = {name for name, _, _ in walk.pending}
        aside = list(self._drain(walk))
        # Old types that no stored file is read through, if any has another layout now.
        self.adrift = unread if any(change.is_break for change in aside) else set()
        changes += map(_in_no_file, aside)
        changes += self._names()
        self.changes = sorted(changes, key=lambda change: change.at)

    def _root(self, walk: "_Walk") -> Iterator[Change]:
        site = Site("root", self.new.root_at, ())
        before, after = (layout.root for layout in self.layouts)
        what = f"changed from {self.old.root} to {self.new.root}"
        for change in self._types(walk, before, after, site, what):
            yield replace(change, rule="root-changed")

    def _names(self) -> Iterator[Change]:
        for name, before in self.old.types.items():
            if name not in self.called:
                site = Site(name, self.new.root_at, ())
                yield site.change("type-removed", "was removed")
                continue
            after = self.new.types[self.called[name]]
            site = Site(after.name, after.at, ())
            if name != after.name:
                yield site.change("type-renamed", f"was renamed from {name}")
            if _home(self.old, before) != _home(self.new, after):
                what = f"moved to {_home(self.new, after) or self.new.package}"
                yield site.change("type-moved", what)
        for name in sorted(self.new.types.keys() - self.called.values()):
            yield Site(name, self.new.types[name].at, ()).change(
                "type-added", "was added"
            )

    def _drain(self, walk: "_Walk") -> Iterator[Change]:
        while walk.pending:
            before, after, route = walk.pending.popleft()
            old, new = self.old.types[before], self.new.types[after]
            yield from self._declarations(walk, old, new, route)

    def _declarations(
        self, walk: "_Walk", old: Declaration, new: Declaration, route: Route
    ) -> Iterator[Change]:
        site = Site(new.name, new.at, (*route, ARRIVE))
        kinds = f"changed from {_kind(old)} to {_kind(new)}"
        if isinstance(old, Record) and isinstance(new, Record):
            yield from self._records(walk, old, new, route)
        elif isinstance(old, Record) or isinstance(new, Record):
            yield site.change("kind-changed", kinds)
        else:
            if type(old) is not type(new):
                severity = (
                    Severity.source if self._wire.may_change_kind(old, new) else None
                )
                yield site.change("kind-changed", kinds, severity)
            yield from choice_changes(old, new, route)
            found = case_successors(old, new)
            for case in cases_of(old).values():
                if after := found.get(case.name):
                    inside = (*route, case.name)
                    yield from self._records(walk, case, after, inside)

    def _records(
        self, walk: "_Walk", old: Record | Member, new: Record | Member, route: Route
    ) -> Iterator[Change]:
        was = self.layouts[0].parts_of(old)
        pairings = self._wire.align(was, self.layouts[1].parts_of(new))
        for pairing in pairings:
            site = site_of(pairing, new, route)
            yield from field_changes(self.old, self.new, pairing, was, site)
            if (before := pairing.old) and (after := pairing.new):
                yield from self._parts(walk, before, after, site)
        if is_reordered(old, new) and not any(p.has_moved for p in pairings):
            site = Site(new.name, new.at, route)
            yield site.change("fields-reordered", "takes its fields in another order")

    def _parts(
        self, walk: "_Walk", old: Part, new: Part, site: Site
    ) -> Iterator[Change]:
        where = f" at {old.place}" + f" (now {new.place})" * (new.place != old.place)
        before: Stored
        after: Stored
        before, after = (
            part.stored.type if isinstance(part.stored, Unused) else part.stored
            for part in (old, new)
        )
        if isinstance(after, Maybe) and self._wire.may_become_optional(old):
            what = f"became optional{where}, which reads the same"
            yield site.change("container-changed", what, Severity.source)
            after = after.item
        what = f"changed from {old.field.type} to {new.field.type}{where}"
        yield from self._types(walk, before, after, site, what)

    def _types(
        self, walk: "_Walk", before: Stored, after: Stored, site: Site, what: str
    ) -> Iterator[Change]:
        harmless = site.change(
            "type-changed", f"{what}, which reads the same", Severity.source
        )
        while isinstance(before, Items | Maybe) and _is_alike(before, after):
            assert isinstance(after, Items | Maybe)
            if isinstance(before, Items) and before.count == 0:
                yield from [harmless] * (before != after)
                return
            before, after = before.item, after.item

        if not isinstance(before, Named | Sentinel) or not isinstance(
            after, Named | Sentinel
        ):
            if before != after:
                has_lost_flag = {type(before), type(after)} == {Maybe, Sentinel}
                what += ", since an `absent` value has no flag" * has_lost_flag
                yield site.change(_rule_for(before, after), what)
        elif walk.takes_any_pair or self._continues(before.name, after.name):
            walk.visit(before.name, after.name, site.route)
            if type(before) is not type(after):  # an optional with no flag
                yield harmless
        elif causes := self._breaks_between(before.name, after.name, site.route):
            self.causes[site.path] = causes
            cause = max(causes, key=lambda change: change.severity)
            change = site.change("type-changed", f"{what}: {cause.message}")
            yield replace(change, route=cause.route)
        else:
            yield harmless

    def _continues(self, old: str, new: str) -> bool:
        """A name that is gone, met in the place of one that is new, was renamed."""
        if old not in self.called and new not in self.called.values():
            self.called[old] = new
        return self.called.get(old) == new

    def _breaks_between(self, old: str, new: str, route: Route) -> list[Change]:
        """Why one type cannot stand in for another, if it cannot."""
        walk = _Walk(takes_any_pair=True)
        walk.visit(old, new, route)
        breaks = [change for change in self._drain(walk) if change.is_break]
        if not breaks:
            self.stand_ins += sorted(walk.seen)
        return breaks


class _Walk:
    """Pairs of types to compare, each once, by the shortest route that leads to it."""

    def __init__(self, takes_any_pair: bool = False) -> None:
        self.takes_any_pair = takes_any_pair
        self.pending: deque[tuple[str, str, Route]] = deque()
        self.seen: set[tuple[str, str]] = set()

    def visit(self, old: str, new: str, route: Route) -> None:
        if (old, new) not in self.seen:
            self.seen.add((old, new))
            self.pending.append((old, new, route))


def _in_no_file(change: Change) -> Change:
    if not change.is_break:
        return change
    message = f"{change.message.partition(';')[0]}; no stored file is read through it"
    return replace(change, severity=Severity.source, message=message)


def _home(schema: Schema, declaration: Declaration) -> str | None:
    """The imported package that has a type, or None for the schema's own."""
    files = {other.file: other.package for other in schema.imports}
    return files.get(declaration.at.file)


def _kind(declaration: Declaration) -> str:
    return type(declaration).__name__.lower()


def _is_alike(old: Items | Maybe, new: Stored) -> bool:
    """Whether two containers differ in their items at most."""
    if isinstance(old, Items):
        return isinstance(new, Items) and old.count == new.count
    return isinstance(new, Maybe)


def _rule_for(old: Stored, new: Stored) -> str:
    match old, new:
        case (Integer(a), Integer(b)) | (Float(a), Float(b)) if a != b:
            return "width-changed"
        case Integer(), Integer() if old.is_signed != new.is_signed:
            return "sign-changed"
        case Items(count=int()), Items(count=int()):
            return "length-changed"
        case (Items() | Maybe(), _) | (_, Items() | Maybe()):
            return "container-changed"
    return "type-changed"
