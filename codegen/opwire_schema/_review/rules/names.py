"""Changes to the types that a package has, by name."""

from collections.abc import Iterator, Mapping

from ..._model.matching import successors
from ..._model.schema import Declared, Schema
from ..changes import Change, Site


def name_changes(
    old: Schema, new: Schema, called: Mapping[str, str]
) -> Iterator[Change]:
    """The types that were added, removed, renamed or moved; see `Comparison.called`."""
    olds: dict[str, Declared] = {**old.types, **old.aliases}
    news: dict[str, Declared] = {**new.types, **new.aliases}
    aliases = successors(old.aliases.values(), new.aliases.values())
    called = {**called, **{name: alias.name for name, alias in aliases.items()}}
    for name, before in olds.items():
        if name not in called:
            yield Site(name, new.root_at, ()).change("type-removed", "was removed")
            continue
        after = news[called[name]]
        site = Site(after.name, after.at, ())
        if name != after.name:
            yield site.change("type-renamed", f"was renamed from {name}")
        if _package_of(old, before) != _package_of(new, after):
            yield site.change(
                "type-moved", f"moved to {_package_of(new, after) or new.package}"
            )
    for name in sorted(news.keys() - called.values()):
        yield Site(name, news[name].at, ()).change("type-added", "was added")


def _package_of(schema: Schema, declared: Declared) -> str | None:
    """The imported package that has a type, or None for the schema's own."""
    files = {other.file: other.package for other in schema.imports}
    return files.get(declared.at.file)
