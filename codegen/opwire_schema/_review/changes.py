"""A change between two schemas, and the rules that name its kinds."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from .._base.problems import Location


class Severity(IntEnum):
    safe = 0  # old files and old code keep working
    source = 1  # old files read the same; old code breaks
    wire = 2  # some old files no longer decode
    silent = 3  # some old files still decode, to something else


class Rule(NamedTuple):
    worst: Severity  # a change stays `silent` only once a witness shows it
    advice: str  # the safe way to the same effect


_NONE = "no action is needed"
_CODE = "update the code that uses it"
_NEW_CASE = (
    "put the new layout in a new variant with an unused tag, "
    "or rewrite stored files with `opwire-schema migrate`"
)
_NEW_STRUCT = "keep the struct, and add a field that holds a new one"
_MIGRATE = "keep it, or rewrite stored files with `opwire-schema migrate`"
_RETIRE = "keep it and stop writing it; once no file has it, list it under `reserved`"
_KEEP_NUMBER = "keep the number; code refers to the name, so nothing needs another"
_REUSE = "for a rename, add `was: OLD_NAME`; for anything else, take an unused number"
_READERS = "update readers before writers"

RULES = {
    "tag-added": Rule(Severity.safe, _READERS),
    "tag-renamed": Rule(Severity.source, _CODE),
    "tag-removed": Rule(Severity.wire, _RETIRE),
    "tag-unlisted": Rule(Severity.silent, "keep it and stop writing it"),
    "tag-changed": Rule(Severity.silent, _KEEP_NUMBER),
    "tag-swapped": Rule(Severity.silent, _KEEP_NUMBER),
    "tag-reused": Rule(Severity.silent, _REUSE),
    "tag-type-changed": Rule(Severity.silent, _MIGRATE),
    "value-added": Rule(Severity.safe, _READERS),
    "value-renamed": Rule(Severity.source, _CODE),
    "value-removed": Rule(Severity.wire, _RETIRE),
    "value-unlisted": Rule(Severity.silent, "keep it and stop writing it"),
    "value-changed": Rule(Severity.silent, _KEEP_NUMBER),
    "value-swapped": Rule(Severity.silent, _KEEP_NUMBER),
    "value-reused": Rule(Severity.silent, _REUSE),
    "value-type-changed": Rule(Severity.silent, _MIGRATE),
    "size-changed": Rule(Severity.silent, _MIGRATE),
    "unknown-added": Rule(Severity.safe, _NONE),
    "unknown-renamed": Rule(Severity.source, _CODE),
    "unknown-removed": Rule(Severity.wire, _MIGRATE),
    "open-changed": Rule(Severity.wire, _MIGRATE),
    "flags-changed": Rule(Severity.silent, _MIGRATE),
    "absent-changed": Rule(Severity.silent, "give 'none' a number of its own"),
    "fallback-added": Rule(Severity.safe, _NONE),
    "fallback-changed": Rule(Severity.source, "check the code that reads leniently"),
    "operands-changed": Rule(Severity.source, "check the code that builds or runs it"),
    "field-added": Rule(Severity.silent, _NEW_CASE),
    "field-required": Rule(Severity.wire, "make it optional, or give it a default"),
    "field-removed": Rule(Severity.silent, "keep the field, and ignore its value"),
    "field-renamed": Rule(Severity.source, _CODE),
    "field-replaced": Rule(
        Severity.silent, f"for a rename, add `was: OLD_NAME`; or else {_NEW_CASE}"
    ),
    "field-moved": Rule(Severity.silent, "keep the order; code can name its arguments"),
    "fields-reordered": Rule(Severity.source, "pass the arguments by name"),
    "slot-changed": Rule(Severity.silent, _NEW_CASE),
    "width-changed": Rule(Severity.silent, _NEW_CASE),
    "sign-changed": Rule(Severity.silent, _NEW_CASE),
    "encoding-changed": Rule(Severity.silent, _NEW_CASE),
    "align-changed": Rule(Severity.silent, _NEW_CASE),
    "length-changed": Rule(Severity.silent, _NEW_CASE),
    "condition-changed": Rule(Severity.silent, _NEW_CASE),
    "tag-source-changed": Rule(Severity.silent, _NEW_CASE),
    "expression-respelled": Rule(Severity.safe, _NONE),
    "constant-changed": Rule(Severity.silent, _MIGRATE),
    "checksum-changed": Rule(Severity.wire, _MIGRATE),
    "field-shown": Rule(Severity.source, _CODE),
    "field-hidden": Rule(Severity.source, _CODE),
    "takes-changed": Rule(Severity.silent, _MIGRATE),
    "container-changed": Rule(Severity.silent, _NEW_CASE),
    "type-changed": Rule(Severity.silent, _NEW_CASE),
    "versions-changed": Rule(
        Severity.silent, "keep each version as it was; make the change in a new one"
    ),
    "struct-changed": Rule(Severity.silent, _NEW_STRUCT),
    "struct-resized": Rule(Severity.silent, _NEW_STRUCT),
    "struct-realigned": Rule(Severity.wire, _NEW_STRUCT),
    "vector-realigned": Rule(
        Severity.source, "keep it while any reader counts on the old alignment"
    ),
    "key-changed": Rule(
        Severity.wire, "sort stored files with `opwire-schema migrate`"
    ),
    "key-removed": Rule(Severity.source, "keep it while any reader searches by it"),
    "nested-changed": Rule(Severity.source, "keep it while the bytes hold that table"),
    "reference-added": Rule(Severity.safe, _NONE),
    "reference-removed": Rule(Severity.source, "keep it while any code edits files"),
    "reference-changed": Rule(
        Severity.silent, "keep it, and add a field that refers to the other list"
    ),
    "default-added": Rule(Severity.safe, _NONE),
    "default-changed": Rule(Severity.silent, _MIGRATE),
    "type-added": Rule(Severity.safe, _NONE),
    "type-removed": Rule(Severity.source, _CODE),
    "type-renamed": Rule(Severity.source, _CODE),
    "type-moved": Rule(Severity.source, "import it from its new package"),
    "kind-changed": Rule(Severity.silent, _MIGRATE),
    "root-changed": Rule(Severity.silent, "give the new root a schema of its own"),
    "root-added": Rule(Severity.safe, _NONE),
    "root-removed": Rule(Severity.wire, "keep it among the `roots`"),
    "spelling-changed": Rule(Severity.source, _CODE),
    "binding-changed": Rule(Severity.source, _CODE),
    "package-renamed": Rule(Severity.source, _CODE),
    "wire-changed": Rule(Severity.silent, _MIGRATE),
    "magic-changed": Rule(Severity.silent, _MIGRATE),
    "magic-revived": Rule(Severity.silent, "keep demanding the magic"),
    "prefix-changed": Rule(Severity.silent, _MIGRATE),
    "overlong-changed": Rule(Severity.wire, _MIGRATE),
    "version-raised": Rule(Severity.safe, _READERS),
    "version-changed": Rule(Severity.silent, _MIGRATE),
    "version-retired": Rule(Severity.wire, _MIGRATE),
    "history-missing": Rule(
        Severity.silent, "run `git fetch --unshallow`, or clone with `fetch-depth: 0`"
    ),
    "version-revived": Rule(
        Severity.silent, "keep `oldest`; a `version` without it reads from version 0"
    ),
}

# The fields and cases, by name, that lead from the root to a place in the old schema.
Route: TypeAlias = tuple[str, ...]
ARRIVE = ""  # as the last step: reach the next record, union or enum, and stop there
UNLISTED = "(unlisted)"  # as the last step: a number that an open enum has no name for
UNSORTED = "(unsorted)"  # as the last step: a list of two items, in falling order
ROOT = "(root)"  # as the first step, before the old and new name of a further root
KEY = "(key)"  # a step into a map's key, in place of its value
NESTED = "(nested)"  # a step into a nested FlatBuffer; its old and new table follow


@dataclass(frozen=True, slots=True)
class Witness:
    """A file of the old schema, its JSON form, and how the new schema reads it."""

    data: bytes
    old: object
    new: object
    error: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    rule: str
    severity: Severity
    path: str
    at: Location  # in the new schema
    message: str
    route: Route = ()
    old_offset: int | None = None
    new_offset: int | None = None
    version: int | None = None  # of the old files that it bears on, if not the newest
    remedy: str | None = None  # in place of its rule's advice
    witness: Witness | None = None
    accepted: str | None = None  # the reason that the lock gives

    @property
    def is_break(self) -> bool:
        return self.severity >= Severity.wire

    @property
    def is_removal(self) -> bool:
        return self.rule in ("tag-removed", "value-removed")

    @property
    def is_reuse(self) -> bool:
        """Whether an undeclared new name takes an old place: always `silent`."""
        return self.rule in ("tag-reused", "value-reused", "field-replaced")

    @property
    def is_provable(self) -> bool:
        """Whether this is a break of files whose layout is known."""
        unknown = "version-revived", "magic-revived", "history-missing"
        return self.is_break and self.rule not in unknown

    @property
    def advice(self) -> str:
        rule = RULES[self.rule]
        if self.is_break or self.severity == rule.worst:
            return self.remedy or rule.advice
        if self.rule == "default-changed":
            return "give the old value where code left it out"
        return _CODE if self.severity == Severity.source else _NONE


@dataclass(frozen=True, slots=True)
class Site:
    """A place that both schemas have, at which changes are noted."""

    path: str
    at: Location
    route: Route
    old_offset: int | None = None
    new_offset: int | None = None

    def change(self, rule: str, what: str, severity: Severity | None = None) -> Change:
        """A change here. `what` continues a sentence that starts with the path."""
        return Change(
            rule=rule,
            severity=RULES[rule].worst if severity is None else severity,
            path=self.path,
            at=self.at,
            message=f"{self.path} {what}",
            route=self.route,
            old_offset=self.old_offset,
            new_offset=self.new_offset,
        )
