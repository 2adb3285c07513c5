"""What the packed wire cannot store, or could not read back unambiguously."""

from collections.abc import Iterator

from ..._model.schema import Enum, Record, Schema, Union, cases_of
from ..._model.versions import distinct_versions, versioned
from ..interface import Finding
from .extents import check_extents
from .foreign import flatbuffers_features
from .placement import check_placement

_FOREIGN = "belongs to `wire: flatbuffers`; remove it, or choose that wire"


def check(schema: Schema) -> Iterator[Finding]:
    yield from flatbuffers_features(schema)
    if schema.magic and schema.magic.is_optional:
        yield schema.magic.at, "magic", f"'optional' {_FOREIGN}"
    for record in schema.records():
        for field in record.stored_fields():
            if field.slot is not None or field.is_explicit:
                key = "explicit" if field.is_explicit else "slot"
                yield field.at, f"{record.name}.{field.name}", f"{key!r} {_FOREIGN}"
        if record.bits:
            yield from _check_bits(record)
    yield from check_placement(schema)
    for each in schema.own_types():
        if not isinstance(each, Record):
            yield from ((each.at, each.name, fault) for fault in _choice_faults(each))
    yield from _check_versions(schema)
    versions = distinct_versions(schema)
    yield from {found for v in versions for found in check_extents(schema, v)}


def check_fallback(union: Union) -> str | None:
    if union.unknown:
        return "`unknown` takes every other tag, so nothing is left for a fallback"
    if union.bits:
        return "a tag among `bits` has no fallback; remove it"
    if union.size:
        has_fields = any(
            v.fields or v.holds for v in union.variants if v.name == union.fallback
        )
        return "a fallback skips the payload, so it can have no fields" * has_fields
    if union.slots or not any(v.fields or v.holds for v in union.variants):
        return None
    return (
        "a fallback needs 'slots' or 'size': without them, nothing says how many bytes "
        "follow an unknown tag"
    )


def _check_bits(record: Record) -> Iterator[Finding]:
    for field in (field for field in record.stored_fields() if field.bits):
        if field.is_versioned or field.pad_before or field.pad_after:
            message = (
                "a bit field takes no `since`, `until`, `pad` or `align`; unused "
                "bits are zero, so a new one can simply go last"
            )
            yield field.at, f"{record.name}.{field.name}", message


def _choice_faults(choice: Union | Enum) -> Iterator[str]:
    special = {choice.fallback, choice.absent if isinstance(choice, Enum) else None}
    for case in cases_of(choice).values():
        if case.name in special and case.is_versioned:
            yield f"every version needs {case.name}; remove its `since` and `until`"
    if isinstance(choice, Enum):
        if choice.is_open and choice.absent:
            yield "it keeps unlisted numbers, so it can have no `absent` value"
        if choice.is_open and any(each.is_versioned for each in choice.members):
            yield "it keeps unlisted numbers, so its values need no `since` or `until`"
        return
    if choice.slots and choice.size:
        yield "with `slots` every payload has one size; remove `size` or `slots`"
    for variant in choice.variants if choice.slots else ():
        is_plain = not any(f.is_versioned or f.expressions() for f in variant.fields)
        if variant.bits or variant.hidden or variant.holds or not is_plain:
            yield f"the fields of {variant.name} are slots, so each is a plain number"


def _check_versions(schema: Schema) -> Iterator[Finding]:
    """Imported types count too: a file has the one version, that of its root."""
    head = schema.version.at if schema.version else schema.root_at
    for path, each in versioned(schema):
        at = each.at if each.at.file == schema.file else head
        if not schema.version:
            message = "`since` and `until` need a version in the file; add `version: N`"
            yield at, path, f"{message} at the top"
        elif (last := max(each.since or 0, each.until or 0)) > schema.version.value:
            message = (
                f"it names version {last}, and `version` is {schema.version.value}"
            )
            yield at, path, f"{message}; raise that"
