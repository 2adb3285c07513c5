"""Changes to the fields of a record or variant, other than to their types."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..._data.notation import to_line
from ..._data.paths import differences
from ..._data.translation import Translation, map_orders
from ..._model.matching import successors
from ..._model.schema import Field, Member, Record, Schema, fields_of
from ..._model.types import Float, Optional, innermost
from ..._model.versions import spell_versions
from ..._wires import wire_of
from ..._wires.interface import Effect, Pairing
from ..._wires.layout import Part
from ..changes import ARRIVE, Change, Route, Severity, Site
from .stored import Scope


def site_of(pairing: Pairing, record: Record | Member, route: Route) -> Site:
    """Where to report a field of the new `record`. `route` leads to the old one."""
    before, after = pairing.old, pairing.new
    shown = after or before
    assert shown
    is_visible = before and before.filler is None and not before.field.is_hidden
    return Site(
        f"{record.name}.{shown.field.name}",
        after.field.at if after else record.at,
        (*route, before.field.name if before and is_visible else ARRIVE),
        before.offset if before else None,
        after.offset if after else None,
    )


def field_changes(
    scope: Scope, pairing: Pairing, was: Sequence[Part], site: Site
) -> Iterator[Change]:
    """The changes to one field. `was` is the old record's layout."""
    old, new, before, after = scope.old, scope.new, pairing.old, pairing.new
    if before and after:
        yield from _paired_changes(old, new, before, after, pairing.by_name, site)
        if pairing.has_moved:
            there = next((p for p in was if _is_same_place(p, after)), before)
            fate = f"; stored files would read {there.field.name} into it"
            what = f"moved from {before.place} to {after.place}"
            if before.place == after.place:
                what = f"changed places with other fields, around {after.place}"
            yield site.change("field-moved", what + fate * (there is not before))
    elif after:
        effect = wire_of(new).adding(after)
        if _is_never_present(after, scope):
            effect = Effect(False, "; its condition is false in every stored file")
        is_unasked = after.field.may_be_left_out or after.field.is_hidden
        harmless = Severity.safe if is_unasked else Severity.source
        what = f"({after.field.type}) was added at {after.place}{effect.note}"
        if not after.step:
            what = f"({after.field.type}) was added to {spell_versions(after.field)}"
            what += "; other files read as its default" * (not after.field.is_hidden)
            harmless = Severity.safe
        rule = effect.rule or "field-added"
        yield site.change(rule, what, None if effect.is_break else harmless)
    elif before:
        effect = wire_of(new).removing(before)
        what = f"({before.field.type}) was removed from {before.place}{effect.note}"
        if not before.step:
            what = f"({before.field.type}) was removed; no file that is read stores it"
        rule = effect.rule or "field-removed"
        harmless = Severity.safe if before.field.is_hidden else Severity.source
        yield site.change(rule, what, None if effect.is_break else harmless)


def _is_never_present(part: Part, scope: Scope) -> bool:
    field = part.field
    if any(part.around) or (field.default and field.default.value is not None):
        return False
    condition = field.expressions().get("if")
    return condition is not None and scope.agree(0, condition, as_truth=True)


def is_reordered(old: Record | Member, new: Record | Member) -> bool:
    """Whether the constructor takes the fields that stay in another order."""
    found = successors(fields_of(old), fields_of(new))
    kept = dict.fromkeys(found[f.name].name for f in fields_of(old) if f.name in found)
    return list(kept) != [field.name for field in fields_of(new) if field.name in kept]


def _is_same_place(one: Part, other: Part) -> bool:
    return one.place == other.place or any(slot in one.slots for slot in other.slots)


def _paired_changes(
    old: Schema, new: Schema, before: Part, after: Part, by_name: bool, site: Site
) -> Iterator[Change]:
    name = before.field.name
    if before.field.is_hidden or (
        after.field.is_hidden and (by_name or not after.field.is_derived)
    ):
        return  # see `role_changes`
    if before.filler is not None or after.filler is not None:
        yield from _slot_changes(before, after, site)
    elif not by_name:
        what = f"takes the place of {name} at {after.place}, and would read its bytes"
        yield site.change("field-replaced", what)
    else:
        if name != after.field.name:
            yield site.change("field-renamed", f"was renamed from {name}")
        yield from _default_changes(old, new, before, after.field, site)


def _slot_changes(before: Part, after: Part, site: Site) -> Iterator[Change]:
    if before.filler is None:
        what = f"is now an unused slot, so must hold {after.filler} at {after.place}"
        yield site.change("slot-changed", what)
    elif after.filler is None:
        default = after.field.default
        is_same = default and _is_same(after.field, before.filler, default.value)
        what = f"now uses its slot at {after.place}, where files hold {before.filler}"
        yield site.change("slot-changed", what, Severity.safe if is_same else None)
    elif not _is_same(after.field, before.filler, after.filler):
        what = f"is an unused slot, whose {before.filler} became {after.filler}"
        yield site.change("slot-changed", what)


def _default_changes(
    old: Schema, new: Schema, stored: Part, after: Field, site: Site
) -> Iterator[Change]:
    before = stored.field
    was, now = (
        to_line(f.default.value) if f.default else "none" for f in (before, after)
    )
    if not before.default:
        if after.default:
            yield site.change("default-added", f"now has the default {now}")
        return
    types = before.type, after.type
    meant = Translation(old, new, before.default.value, types)
    # The same words can mean something else, as where two members have swapped names.
    may_differ = was != now or not meant.mismatches
    if (
        not after.default
        or (may_differ and not _is_same(after, meant.value, after.default.value))
        or map_orders(new, after.type, meant.value)
        != map_orders(new, after.type, after.default.value)
    ):
        what = f"changed its default from {was} to {now}"
        if not stored.if_absent:
            yield site.change("default-changed", what, Severity.source)
        elif isinstance(before.type, Optional) == isinstance(after.type, Optional):
            yield site.change(
                "default-changed", f"{what}; stored files may leave it out"
            )
    elif after.is_explicit and not before.is_explicit:
        yield site.change("default-changed", "is now explicit", Severity.source)


def _is_same(field: Field, one: object, other: object) -> bool:
    """Whether a field would hold the same after being given either value."""

    def round_alike(a: object, b: object) -> bool:
        core = innermost(field.type)
        if not (
            isinstance(a, float) and isinstance(b, float) and isinstance(core, Float)
        ):
            return False
        with suppress(OverflowError):
            return core.pack(a) == core.pack(b)
        return False

    return all(round_alike(a, b) for _, a, b in differences(one, other))
