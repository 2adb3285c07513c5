"""Walk two schemas side by side from their roots, and collect what changed.

This much is static, and errs on one side only: what it passes is harmless to every
stored file. What it calls a break is then put to the proof, in `witnesses`.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..._model.matching import case_successors, successors
from ..._model.schema import (
    Case,
    Choice,
    Declaration,
    Field,
    Member,
    Record,
    Schema,
    Union,
    Variant,
    cases_of,
)
from ..._model.types import Integer, Named, String, parts_of_type
from ..._model.versions import versioned
from ..._wires import layout_of, wire_of
from ..._wires.layout import Part
from ..._wires.steps import Call, Lookup, Maybe, Repeat, Step
from ..changes import ARRIVE, KEY, NESTED, ROOT, Change, Route, Severity, Site
from .cases import choice_changes
from .dependent import padding_changes, role_changes, scope_of
from .fields import field_changes, is_reordered, site_of
from .head import head_changes
from .names import name_changes
from .placement import struct_changes, vector_changes
from .references import reference_changes
from .stored import (
    Scope,
    Wrapper,
    is_same_constant,
    rule_for,
    spelled,
    unframed,
    widens,
)
from .versions import Versions, lifetime_changes, versions_to_compare, with_remedy


class Comparison:
    """The changes between two schemas, in the order of the new one.

    `called` has the new name of each old type. `stand_ins` pairs an old type with
    another that now reads it, in some field. Where the other cannot read it, `causes`
    has the reasons, by the field's path.
    """

    def __init__(self, old: Schema, new: Schema) -> None:
        self.old, self.new = old, new
        self.layouts = layout_of(old), layout_of(new)
        self._wire = wire_of(new)
        found = successors(old.types.values(), new.types.values())
        self.called = {name: declaration.name for name, declaration in found.items()}
        self.stand_ins: list[tuple[str, str]] = []
        self.causes: dict[str, list[Change]] = {}

        # Old types that no stored file is read through, if any has another layout now.
        self.adrift: set[str] = set()

        changes = list(head_changes(*self.layouts))
        if old.wire == new.wire:  # or else no two layouts compare
            changes += _worst_of(map(self._in_version, versions_to_compare(old, new)))
        changes += name_changes(old, new, self.called)
        changes += reference_changes(old, new, self.called)
        self.changes = sorted(changes, key=lambda change: change.at)

    def _in_version(self, at: Versions) -> list[Change]:
        self._at, self._layouts = at, self.layouts
        if any(versioned(self.old)) or any(versioned(self.new)):
            self._layouts = layout_of(self.old, at.old), layout_of(self.new, at.new)
        walk = _Walk()
        changes = [*self._root(walk), *self._drain(walk)]
        changes += [*self._further_roots(walk), *self._drain(walk)]
        for name in sorted(self.called):
            walk.visit(name, self.called[name], ())
        unread = {name for name, _, _ in walk.pending}
        aside = list(self._drain(walk))
        if any(change.is_break for change in aside):
            self.adrift |= unread
        changes += map(_as_unreachable, aside)
        return [replace(change, version=at.old) for change in changes]

    def _root(self, walk: "_Walk") -> Iterator[Change]:
        site = Site("root", self.new.root_at, ())
        before, after = (layout.root for layout in self._layouts)
        what = f"changed from {self.old.root} to {self.new.root}"
        if not self.old.has_root:  # any type may be stored, and a route starts there
            for name in sorted(self.called):
                walk.visit(name, self.called[name], (name,))
            return
        if not self.new.has_root:
            yield site.change("root-changed", "was removed, so no file can be read")
            return
        scope = Scope(self.old, self.new)
        for change in self._types(walk, before, after, scope, site, what):
            yield replace(change, rule="root-changed")

    def _further_roots(self, walk: "_Walk") -> Iterator[Change]:
        site = Site("roots", self.new.root_at, ())
        kept = {self.called.get(name) for name in self.old.roots}
        for name in self.old.roots:
            if (now := self.called.get(name)) and now in self.new.roots:
                walk.visit(name, now, (ROOT, name, now))
            else:
                what = f"no longer has {name}, so its files cannot be read"
                yield replace(site, path=f"roots.{name}").change("root-removed", what)
        for name in (each for each in self.new.roots if each not in kept):
            yield replace(site, path=f"roots.{name}").change("root-added", "was added")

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
            yield from self._cases(walk, old, new, route)

    def _cases(
        self, walk: "_Walk", old: Choice, new: Choice, route: Route
    ) -> Iterator[Change]:
        at, cases = self._at, cases_of(old).values()
        lacking = {case.name for case in cases if not case.is_in(at.old)}
        for change in choice_changes(old, new, at, route):
            is_unstored = not lacking.isdisjoint(change.route[len(route) :])
            yield _as_unreachable(change) if is_unstored else self._with_remedy(change)
        found = case_successors(old, new)
        has_slots = isinstance(new, Union) and bool(new.slots)
        for case in cases:
            if (after := found.get(case.name)) and case.name not in lacking:
                inside = (*route, case.name)
                if (pair := _held(case, after)) is None:
                    yield from self._records(walk, case, after, inside, has_slots)
                    continue
                site = Site(f"{new.name}.{after.name}", after.at, inside)
                what = f"changed from {pair[0].name} to {pair[1].name}"
                scope = Scope(self.old, self.new)
                yield from self._types(walk, *pair, scope, site, what)

    def _with_remedy(self, change: Change) -> Change:
        return with_remedy(change, self.old, self.new)

    def _records(
        self,
        walk: "_Walk",
        old: Record | Member,
        new: Record | Member,
        route: Route,
        has_slots: bool = False,
    ) -> Iterator[Change]:
        site = Site(new.name, new.at, (*route, ARRIVE))
        if _form(old) != _form(new):
            what = f"changed from a {_form(old)} to a {_form(new)}"
            return iter([site.change("kind-changed", what)])
        was, now = self._layouts[0].parts_of(old), self._layouts[1].parts_of(new)
        pairings = self._wire.align(was, now)
        scope = scope_of(self.old, self.new, (old, new), pairings)
        changes: list[Change] = []
        if shape := self._layouts[0].structs.get(old.name):
            changes += struct_changes(shape, self._layouts[1].structs[new.name], site)
        for pairing in pairings:
            site = site_of(pairing, new, route)
            changes += field_changes(scope, pairing, was, site)
            if (before := pairing.old) and (after := pairing.new):
                changes += self._parts(walk, before, after, scope, site)
                is_hidden = before.field.is_hidden or after.field.is_hidden
                if is_hidden and before.step and after.step:
                    changes += role_changes(before, after, pairings, site)
        if is_reordered(old, new) and not any(p.has_moved for p in pairings):
            site = Site(new.name, new.at, route)
            changes.append(
                site.change("fields-reordered", "takes its fields in another order")
            )
        is_fixed = has_slots or any(part.word for part in (*was, *now))
        return iter(changes) if is_fixed else map(self._with_remedy, changes)

    def _parts(
        self, walk: "_Walk", old: Part, new: Part, scope: Scope, site: Site
    ) -> Iterator[Change]:
        before, after = old.step, new.step
        is_break = bool(before) != bool(after)
        if not old.field.is_derived or is_break:
            yield from lifetime_changes(old.field, new.field, self._at, site, is_break)
        if not before or not after:
            return
        yield from (padding := [*padding_changes(old, new, scope, site)])
        if old.slots or old.stride:
            yield from vector_changes(old, new, site)
        yield from self._nested(walk, old.field, new.field, site)
        where = f" at {old.place}" + f" (now {new.place})" * (new.place != old.place)
        if isinstance(after, Maybe) and self._wire.may_become_optional(old):
            what = f"became optional{where}, which reads the same"
            yield site.change("container-changed", what, Severity.source)
            after = after.item
        what = f"changed from {spelled(old)} to {spelled(new)}{where}"
        if is_same_constant(old, new):
            if before != after:
                what += ", which reads the same"
                yield site.change(rule_for(before, after), what, Severity.safe)
            return
        changes = [*self._types(walk, before, after, scope, site, what)]
        if not changes and not widens(old.word, new.word):
            changes = [site.change("encoding-changed", what)]
        what += ", which reads the same"
        if not changes and _without_names(old) != _without_names(new):
            changes = [site.change(rule_for(before, after), what, Severity.safe)]
        elif not (changes or padding) and scope.is_respelled(old.field, new.field):
            changes = [site.change("expression-respelled", what)]
        yield from changes

    def _nested(
        self, walk: "_Walk", old: Field, new: Field, site: Site
    ) -> Iterator[Change]:
        """Compare the tables of a nested FlatBuffer, as if the field held them."""
        before, after = old.nested, new.nested
        if before and not after:
            what = f"no longer holds a {before}, whose edits will now go unreviewed"
            yield site.change("nested-changed", what)
        elif after and not before:
            yield site.change("nested-changed", f"now holds a {after}", Severity.safe)
            # Its bytes may always have: a lock of the first release does not say.
            before = next((n for n, now in self.called.items() if now == after), None)
        table = self.old.types.get(before or "")
        if after and isinstance(table, Record) and not table.is_struct:
            inside = replace(site, route=(*site.route, NESTED, table.name, after))
            what = f"holds a {after} in place of a {table.name}"
            scope = Scope(self.old, self.new)
            pair = Call(table.name), Call(after)
            yield from self._types(walk, *pair, scope, inside, what)

    def _types(
        self,
        walk: "_Walk",
        before: Step,
        after: Step,
        scope: Scope,
        site: Site,
        what: str,
    ) -> Iterator[Change]:
        harmless = site.change(
            "type-changed", f"{what}, which reads the same", Severity.source
        )
        before, after = unframed(before, after)
        while isinstance(before, Wrapper) and scope.are_alike(before, after):
            assert isinstance(after, Wrapper)
            if isinstance(before, Repeat) and isinstance(after, Repeat):
                if before.count == 0:
                    yield from [harmless] * (before != after)
                    return
                yield from [harmless] * (before.is_array != after.is_array)
                if before.key and after.key:
                    keys = replace(site, route=(*site.route, KEY))
                    yield from self._types(
                        walk, before.key, after.key, scope, keys, what
                    )
            before, after = unframed(before.item, after.item)

        if not isinstance(before, Call | Lookup) or not isinstance(
            after, Call | Lookup
        ):
            if not scope.are_alike(before, after):
                has_flag = isinstance(before, Maybe) or isinstance(after, Maybe)
                has_lost_flag = has_flag and _has_none(before) != _has_none(after)
                what += ", since an `absent` value has no flag" * has_lost_flag
                yield site.change(rule_for(before, after), what)
        elif not scope.agree(getattr(before, "tag", None), getattr(after, "tag", None)):
            yield site.change("tag-source-changed", what)
        elif walk.takes_any_pair or self._continues(before.name, after.name):
            walk.visit(before.name, after.name, site.route)
            if _has_none(before) != _has_none(after):
                yield harmless
        elif causes := self._breaks_between(before.name, after.name, site.route):
            self.causes[site.path] = causes
            cause = max(causes, key=lambda change: change.severity)
            change = site.change("type-changed", f"{what}: {cause.message}")
            yield replace(change, route=cause.route)
        else:
            yield harmless

    def _continues(self, old: str, new: str) -> bool:
        """Whether `new` is the type `old`. A new name in place of a lost one counts."""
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


def _as_unreachable(change: Change) -> Change:
    if not change.is_break:
        return change
    message = f"{change.message.partition(';')[0]}; no stored file is read through it"
    return replace(change, severity=Severity.source, message=message)


def _worst_of(versions: Iterable[list[Change]]) -> list[Change]:
    """Keep each change once, from the version that it harms most."""
    found: dict[tuple[str, str], list[Change]] = {}
    for changes in versions:
        groups = defaultdict(list)
        for change in changes:
            groups[change.rule, change.path].append(change)
        for key, group in groups.items():
            found[key] = max(found.get(key, group), group, key=_severity)
    return [change for group in found.values() for change in group]


def _severity(changes: list[Change]) -> Severity:
    return max(change.severity for change in changes)


def _without_names(part: Part) -> list[object]:
    """The numbers in a field's type. The walk reports on the types that it names."""
    found = (getattr(each, "length", each) for each in parts_of_type(part.field.type))
    return [each for each in (*found, part.word) if isinstance(each, Integer)]


def _has_none(step: Step) -> bool:
    """Whether it is an optional enum, with a number of its own for none."""
    return isinstance(step, Lookup) and step.none_depth is not None


def _held(old: Case, new: Case) -> tuple[Call, Call] | None:
    """The records that two variants stand for, if both do."""
    match old, new:
        case Variant(holds=Named() as before), Variant(holds=Named() as after):
            return Call(before.name), Call(after.name)
    return None


def _form(record: Record | Member) -> str:
    if isinstance(record, Variant) and isinstance(record.holds, String):
        return "string"
    return "struct" if isinstance(record, Record) and record.is_struct else "table"


def _kind(declaration: Declaration) -> str:
    return type(declaration).__name__.lower()
