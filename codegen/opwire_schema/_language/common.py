"""Read the keys that types, variants, fields and enum values have in common."""

from collections.abc import Mapping
from typing import TypedDict

from .._base.problems import Location
from .._model.bindings import LANGUAGES, Binding
from .._model.numbers import U64
from .bindings import read_bindings
from .reading import Reading
from .tree import Items, Node, Scalar

NAMING = ("doc", "was", *LANGUAGES)
LIFETIME = ("since", "until", "deprecated")  # not for types


class Common(TypedDict):
    name: str
    at: Location
    doc: str
    was: tuple[str, ...]
    deprecated: str | None
    since: int | None
    until: int | None
    bindings: tuple[Binding, ...]


def read_common(
    reading: Reading, key: Scalar, keys: Mapping[str, Node], owner: str
) -> Common:
    since, until = (
        reading.integer(keys[word], owner, "version", U64) if word in keys else None
        for word in ("since", "until")
    )
    if since is not None and until is not None and since > until:
        message = f"no version is both since {since} and until {until}; swap them"
        reading.report(keys["until"].at, owner, message)
    reason = reading.text(keys.get("deprecated"), owner, "the reason, as text")
    was = keys.get("was")
    earlier = was.items if isinstance(was, Items) else [was]
    return {
        "name": key.text,
        "at": key.at,
        "doc": (reading.text(keys.get("doc"), owner) or "").strip(),
        "was": tuple(filter(None, (reading.name(each, owner) for each in earlier))),
        "deprecated": reason and reason.strip(),
        "since": since,
        "until": until,
        "bindings": read_bindings(reading, keys, owner),
    }
