"""Changes to what the numbers in stored files refer to."""

from collections.abc import Iterator, Mapping

from ..._model.reference_matching import Renaming, is_changed, meaning
from ..._model.schema import Schema
from ..changes import Change, Site


def reference_changes(
    old: Schema, new: Schema, called: Mapping[str, str]
) -> Iterator[Change]:
    """Changes to references. `called` has the new name of each old type."""
    if not old.references and not new.references:
        return
    renaming = Renaming(old, new, called)
    added = {each.name: each for each in new.references}
    for before in old.references:
        if not (field := renaming.field(before.name)):  # other rules report that
            continue
        after = added.pop(field, None)
        site = Site(str(field), after.at if after else new.root_at, (*before.name,))
        if not after:
            yield site.change("reference-removed", f"is no longer {meaning(before)}")
        elif is_changed(renamed := renaming.entry(before), after):
            what = f"was {meaning(renamed)}, and is now {meaning(after)}"
            yield site.change("reference-changed", what)
    for each in added.values():
        site = Site(str(each.name), each.at, ())
        yield site.change("reference-added", f"is now {meaning(each)}")
