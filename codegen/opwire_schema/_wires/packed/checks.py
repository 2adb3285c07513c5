"""What the packed wire cannot store, or could not read back unambiguously."""

from collections.abc import Iterator

from ..._model.schema import Enum, Record, Schema, Union, cases_of
from ..._model.types import Integer
from ..._model.versions import distinct_versions, versioned
from ..interface import Finding
from .extents import check_extents
from .foreign import flatbuffers_features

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
            yield from _check_bits(record, record.bits)
    for each in schema.own_types():
        if not isinstance(each, Record):
            yield from ((each.at, each.name, fault) for fault in _choice_faults(each))
    yield from _check_versions(schema)
    versions = distinct_versions(schema)
    yield from {found for v in versions for found in check_extents(schema, v)}


def check_fallback(union: Union) -> str | None:
    if union.unknown:
        return "`unknown` takes every other tag, so nothing is left for a fallback"
    if union.size:
        has_fields = any(v.fields for v in union.variants if v.name == union.fallback)
        return "a fallback skips the payload, so it can have no fields" * has_fields
    if union.slots or not any(variant.fields for variant in union.variants):
        return None
    return (
        "a fallback needs 'slots' or 'size': without them, nothing says how many bytes "
        "follow an unknown tag"
    )


def _check_bits(record: Record, word: Integer) -> Iterator[Finding]:
    used = sum(f.type.bits if isinstance(f.type, Integer) else 1 for f in record.fields)
    if word.is_signed:
        yield record.at, record.name, f"bit fields share an unsigned type, not {word}"
    elif used > word.bits:
        message = f"its fields take {used} bits, and {word} has {word.bits}; widen it"
        yield record.at, record.name, message
    elif not used:
        yield record.at, record.name, "`bits` needs at least one field"
    for field in record.fields:
        if field.is_versioned or field.align != 1:
            message = (
                "a bit field takes no `since`, `until` or `align`; unused bits are "
                "zero, so a new one can simply go last"
            )
            yield field.at, f"{record.name}.{field.name}", message


def _choice_faults(choice: Union | Enum) -> Iterator[str]:
    special = {choice.fallback, choice.absent if isinstance(choice, Enum) else None}
    for case in cases_of(choice).values():
        if case.name in special and case.is_versioned:
            yield f"every version needs {case.name}; remove its `since` and `until`"
    if not isinstance(choice, Union):
        return
    if choice.unknown and not choice.size:
        yield "`unknown` needs `size`, which says how many bytes follow an unknown tag"
    if choice.slots and choice.size:
        yield "with `slots` every payload has one size; remove `size` or `slots`"
    for variant in choice.variants if choice.slots else ():
        is_plain = all(
            not (f.is_versioned or f.counts or f.align != 1) for f in variant.fields
        )
        if variant.bits or not is_plain:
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
