"""The versions of a format, and what each of them stores."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from .schema import Declared, Record, Schema, cases_of, records_of

_R = TypeVar("_R", bound=Record)


def versioned(schema: Schema) -> Iterator[tuple[str, Declared]]:
    """Each field, variant and value that has `since` or `until`, with its path."""
    for each in schema.types.values():
        for case in () if isinstance(each, Record) else cases_of(each).values():
            if case.is_versioned:
                yield f"{each.name}.{case.name}", case
        for record in records_of(each):
            fields = (
                f for f in record.stored_fields() if f.is_versioned and not f.is_derived
            )
            yield from ((f"{record.name}.{field.name}", field) for field in fields)


def distinct_versions(schema: Schema, *others: Schema) -> list[int]:
    """One version for each layout that all the schemas read, newest first.

    A schema without a version has the one layout, as version 0.
    """
    schemas = schema, *others
    heads = [each.version for each in schemas if each.version]
    oldest = max((head.oldest for head in heads), default=0)
    newest = min((head.value for head in heads), default=0)
    lasts = {newest}
    for _, each in (entry for one in schemas for entry in versioned(one)):
        lasts |= {(each.since or 0) - 1, -1 if each.until is None else each.until}
    return sorted((last for last in lasts if oldest <= last <= newest), reverse=True)


def stored_in(schema: Schema, version: int) -> Schema:
    """The schema without the fields, variants and values that this version lacks."""

    if not any(versioned(schema)):
        return schema

    def with_fields(record: _R) -> _R:
        fields = (field for field in record.fields if field.is_in(version))
        hidden = (field for field in record.hidden if field.is_in(version))
        return replace(record, fields=tuple(fields), hidden=tuple(hidden))

    schema = schema.with_records(with_fields, imported=True)
    return schema.with_cases(lambda case: case.is_in(version))


def spell_versions(declared: Declared) -> str:
    """The versions that have it, in words: "versions 2 to 4", or "every version"."""
    since, until = declared.since, declared.until
    if until is None:
        return "every version" if since is None else f"version {since} and later"
    if since is None:
        return f"version {until} and earlier"
    return f"version {since}" if since == until else f"versions {since} to {until}"
