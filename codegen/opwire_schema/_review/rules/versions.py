"""Changes to the versions that store a field or a case, and `since` as a remedy."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ..._model.schema import Declared, Schema
from ..._model.versions import distinct_versions, spell_versions
from ..changes import Change, Severity, Site

_ADD = "give it a `default` and `since: {next}`"
_KEEP = "keep it, with `until: {last}`"
_KEEP_FIELD = "keep it, with a `default` and `until: {last}`"
_REPLACE = (
    "keep the old field with `until: {last}`, add a new one with `since: {next}`, "
    "give each a `default`"
)
_REMEDIES = {
    "field-added": _ADD,
    "field-removed": _KEEP_FIELD,
    **dict.fromkeys(("tag-removed", "tag-unlisted", "value-removed"), _KEEP),
    **dict.fromkeys(("field-replaced", "type-changed", "container-changed"), _REPLACE),
    **dict.fromkeys(("width-changed", "sign-changed", "length-changed"), _REPLACE),
    **dict.fromkeys(
        ("encoding-changed", "align-changed", "condition-changed"), _REPLACE
    ),
}


class Versions(NamedTuple):
    """Files of version `old`, as the new layout of version `new` reads them."""

    old: int
    new: int
    newest: int  # of the new schema


def versions_to_compare(old: Schema, new: Schema) -> list[Versions]:
    """Each layout that both schemas read, or else the newest of each."""
    before, after = (each.version.value if each.version else 0 for each in (old, new))
    shared = distinct_versions(old, new) if old.version and new.version else []
    return [Versions(n, n, after) for n in shared] or [Versions(before, after, after)]


def lifetime_changes(
    before: Declared, after: Declared, at: Versions, site: Site, breaks: bool
) -> Iterator[Change]:
    """The change of `since` or `until`, which `breaks` files of this version or not."""
    was, now = spell_versions(before), spell_versions(after)
    if was != now or breaks:
        is_dropped = before.is_in(at.newest) and not after.is_in(at.newest)
        harmless = Severity.source if is_dropped else Severity.safe
        what = f"is stored in {now}" + f", no longer in {was}" * (was != now)
        if breaks:
            have = "hold" if before.is_in(at.old) else "lack"
            what += f"; files of version {at.old} {have} it"
        yield site.change("versions-changed", what, None if breaks else harmless)


def with_remedy(change: Change, old: Schema, new: Schema) -> Change:
    """Add the advice to use `since` or `until`, where that would avoid the break."""
    if not (old.version and change.is_break and change.rule in _REMEDIES):
        return change
    last = old.version.value
    remedy = _REMEDIES[change.rule].format(last=last, next=last + 1)
    if not new.version or new.version.value <= last:
        remedy += f", and raise `version` to {last + 1}"
    return replace(change, remedy=remedy)
