"""Changes to where FlatBuffers puts things: structs, alignment and sorted vectors."""

from collections.abc import Iterator
from dataclasses import replace

from ..._model.matching import successors
from ..._wires.layout import Part, Shape
from ..changes import UNSORTED, Change, Severity, Site


def struct_changes(old: Shape, new: Shape, site: Site) -> Iterator[Change]:
    if new.align > old.align:
        what = (
            f"must now start at a multiple of {new.align}, not {old.align}; "
            "stored files may have it elsewhere"
        )
        yield site.change("struct-realigned", what)
    elif new.align < old.align:
        what = f"is aligned to {new.align} bytes; old readers demand {old.align}"
        yield site.change("struct-realigned", what, Severity.source)


def vector_changes(old: Part, new: Part, site: Site) -> Iterator[Change]:
    was, now = old.field.align, new.field.align
    if now > was:
        what = f"is now aligned to {now} bytes, which stored files may not be"
        yield site.change("vector-realigned", what, Severity.safe)
    elif now < was:
        yield site.change("vector-realigned", f"is no longer aligned to {was} bytes")

    two_items = replace(site, route=(*site.route, UNSORTED))
    if old.stride and new.stride and old.stride != new.stride:
        what = (
            f"now has a struct every {new.stride} bytes, not every {old.stride}; all "
            "but the first would be read from the wrong place"
        )
        yield two_items.change("struct-resized", what)
    if new.key and not (old.key and successors([old.key], [new.key])):
        what = f"must now be sorted by {new.key.name}; stored files may not be"
        yield two_items.change("key-changed", what)
    elif old.key and not new.key:
        yield site.change("key-removed", f"is no longer sorted by {old.key.name}")
