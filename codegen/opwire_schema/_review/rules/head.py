"""Changes to what a schema says of the whole file: package, wire, magic and version."""

from collections.abc import Iterator
from dataclasses import replace

from ..._language import FBS
from ..._model.schema import Schema
from ..._wires import wire_of
from ..._wires.layout import Layout
from ..changes import Change, Severity, Site
from ..witnesses.varints import route_to_varint
from .stored import widens


def head_changes(before: Layout, after: Layout) -> Iterator[Change]:
    old, new = before.schema, after.schema
    # A .fbs file names its package, and two files to compare need two names.
    is_declared = not any(each.file.lower().endswith(FBS) for each in (old, new))
    if old.package != new.package and is_declared:
        site = Site("package", new.package_at, ())
        what = f"was renamed from {old.package} to {new.package}"
        yield site.change("package-renamed", what)

    if old.wire != new.wire:
        what = f"changed from {old.wire} to {new.wire}"
        yield Site("wire", new.root_at, ()).change("wire-changed", what)
    else:
        if old.is_size_prefixed != new.is_size_prefixed:
            what = f"was {'added' if new.is_size_prefixed else 'removed'}"
            yield Site("size_prefixed", new.root_at, ()).change("prefix-changed", what)
        yield from _magic_changes(old, new, after.magic_offset)
        yield from _version_changes(
            old, new, before.version_offset, after.version_offset
        )
        yield from _overlong_changes(old, new)


def _overlong_changes(old: Schema, new: Schema) -> Iterator[Change]:
    if old.overlong == new.overlong:
        return
    route = route_to_varint(old) if old.overlong else None
    what = "now reads" if new.overlong else "no longer reads"
    site = Site("overlong", new.root_at, route or ())
    severity = Severity.safe if route is None else None
    yield site.change("overlong-changed", f"{what} varints with spare bytes", severity)


def _magic_changes(old: Schema, new: Schema, offset: int) -> Iterator[Change]:
    before, after = (
        f"{s.magic.value!r}{' (optional)' * s.magic.is_optional}" if s.magic else "none"
        for s in (old, new)
    )
    if before == after:
        return
    is_harmless = wire_of(new).may_change_magic(new)
    site = Site("magic", new.magic.at if new.magic else new.root_at, (), offset, offset)
    what = f"changed from {before} to {after}"
    yield site.change("magic-changed", what, Severity.safe if is_harmless else None)


def _version_changes(old: Schema, new: Schema, *offsets: int) -> Iterator[Change]:
    before, after = old.version, new.version
    site = Site("version", after.at if after else new.root_at, (), *offsets)
    if not before or not after:
        if before or after:
            yield site.change(
                "version-changed", f"was {'added' if after else 'removed'}"
            )
        return

    if not widens(before.width, after.width):
        what = f"changed from {before.width} to {after.width}"
        yield site.change("version-changed", what)
    if after.value < before.value:
        what = (
            f"fell from {before.value} to {after.value}, so stored files look too new"
        )
        yield site.change("version-changed", what)
    elif after.value > before.value:
        what = f"rose from {before.value} to {after.value}; old readers will refuse it"
        yield site.change("version-raised", what)
    if after.oldest > before.oldest:
        change = site.change(
            "version-retired", f"below {after.oldest} is no longer read"
        )
        yield replace(change, version=before.oldest)
    elif after.oldest < before.oldest:
        what = (
            f"is read from {after.oldest} on, no longer from {before.oldest}; older "
            "files were refused, and would be read with a layout that they may not have"
        )
        yield site.change("version-revived", what)


def magic_revivals(old: Schema, new: Schema) -> Iterator[Change]:
    """The break where a magic that keeps older files out is no longer demanded."""
    was_demanded = old.magic and not old.magic.is_optional
    if was_demanded and old.wire == new.wire and wire_of(new).may_change_magic(new):
        site = Site("magic", new.magic.at if new.magic else new.root_at, ())
        what = (
            "is no longer demanded; files with an earlier magic were refused, and "
            "would be read with a layout that they may not have"
        )
        yield site.change("magic-revived", what)
