"""Changes to what a schema says of the whole file: package, wire, magic and version."""

from collections.abc import Iterator

from .._model import Schema
from .changes import Change, Severity, Site


def head_changes(old: Schema, new: Schema) -> Iterator[Change]:
    if old.package != new.package:
        site = Site("package", new.package_at, ())
        what = f"was renamed from {old.package} to {new.package}"
        yield site.change("package-renamed", what)

    if old.wire != new.wire:
        what = f"changed from {old.wire} to {new.wire}"
        yield Site("wire", new.root_at, ()).change("wire-changed", what)
    else:
        yield from _magic_changes(old, new)
        yield from _version_changes(old, new)


def _magic_changes(old: Schema, new: Schema) -> Iterator[Change]:
    before, after = (
        f"{s.magic.value!r}{' (optional)' * s.magic.is_optional}" if s.magic else "none"
        for s in (old, new)
    )
    if before == after:
        return
    # A FlatBuffer's identifier moves nothing else, so it counts only where demanded.
    is_flat = new.wire == "flatbuffers"
    is_harmless = is_flat and (not new.magic or new.magic.is_optional)
    offset = 4 * is_flat
    site = Site("magic", new.magic.at if new.magic else new.root_at, (), offset, offset)
    what = f"changed from {before} to {after}"
    yield site.change("magic-changed", what, Severity.safe if is_harmless else None)


def _version_changes(old: Schema, new: Schema) -> Iterator[Change]:
    offsets = (len(s.magic.value) if s.magic else 0 for s in (old, new))
    before, after = old.version, new.version
    site = Site("version", after.at if after else new.root_at, (), *offsets)
    if not before or not after:
        if before or after:
            yield site.change(
                "version-changed", f"was {'added' if after else 'removed'}"
            )
        return

    if before.width != after.width:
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
        yield site.change("version-retired", f"below {after.oldest} is no longer read")
