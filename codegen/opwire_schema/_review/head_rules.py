"""Changes to what a schema says of the whole file: package, magic and version."""

from collections.abc import Iterator

from .._model import Schema
from .changes import Change, Site


def head_changes(old: Schema, new: Schema) -> Iterator[Change]:
    if old.package != new.package:
        site = Site("package", new.package_at, ())
        what = f"was renamed from {old.package} to {new.package}"
        yield site.change("package-renamed", what)

    before, after = (repr(s.magic.value) if s.magic else "none" for s in (old, new))
    if before != after:
        site = Site("magic", new.magic.at if new.magic else new.root_at, (), 0, 0)
        yield site.change("magic-changed", f"changed from {before} to {after}")
    yield from _version_changes(old, new)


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
