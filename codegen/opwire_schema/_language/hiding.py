"""Take out of the value the fields that a writer can compute."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import TypeAlias, TypeVar

from .._model.dependencies import Use, fields_along, source_among, uses_in
from .._model.schema import Field, Record, Schema, Variant, borrows
from .._model.types import Integer, innermost
from .constants import as_number
from .fields import FieldReader

_R = TypeVar("_R", bound=Record)
_Place: TypeAlias = tuple[str, str]  # a record, and a field or a dotted path in it


def with_hidden_fields(schema: Schema, reader: FieldReader) -> Schema:
    """Split each record's fields, and lend them to the variants that hold it."""
    sources = _sources(schema)

    def split(record: _R) -> _R:
        if borrows(record):
            return record
        fields = [
            _with_role(schema, reader, record, f, sources.get((record.name, f.name)))
            for f in record.fields
        ]
        return replace(
            record,
            fields=tuple(field for field in fields if not field.is_hidden),
            hidden=tuple(field for field in fields if field.is_hidden),
        )

    def borrowed(record: _R) -> _R:
        held = lending.named(record.holds) if isinstance(record, Variant) else None
        if not isinstance(held, Record):
            return record
        was = record.was or (held.was if held.name == record.name else ())
        record = replace(record, was=was, fields=held.fields, hidden=held.hidden)
        return replace(record, bits=held.bits, is_msb_first=held.is_msb_first)

    lending = schema.with_records(split)
    return lending.with_records(borrowed)


def _sources(schema: Schema) -> dict[_Place, Use]:
    """For each derived field, a use from which it is computed.

    A field that is reached by a dot is derived only if every holder of its record can
    compute it.
    """
    uses: dict[_Place, dict[_Place, list[Use]]] = defaultdict(lambda: defaultdict(list))
    types = [type_ for *_, type_ in schema.written_types()]
    types += [alias.type for alias in schema.aliases.values()]
    holders = Counter([*(str(innermost(each)) for each in types), *schema.roots])
    for declaration in schema.own_types():
        holders.update(str(v.holds) for v in getattr(declaration, "variants", ()))
    for record in (each for each in schema.records() if not borrows(each)):
        for use in uses_in(record):
            path = use.variable.name
            if len(trail := fields_along(schema, record, path)) > path.count("."):
                owner, field = trail[-1]
                uses[owner.name, field.name][record.name, path].append(use)
    found = {}
    for (name, field_name), by_holder in uses.items():
        sources = [*filter(None, map(source_among, by_holder.values()))]
        dots = {path.count(".") for _, path in by_holder}
        is_everywhere = dots == {1} and len(sources) == holders[name]
        is_everywhere &= not any(each.field.is_versioned for each in sources)
        if len(sources) == len(by_holder) and (dots == {0} or is_everywhere):
            found[name, field_name] = sources[0]
    return found


def _with_role(
    schema: Schema, reader: FieldReader, record: Record, field: Field, use: Use | None
) -> Field:
    has_default = (record.name, field.name) in reader.defaults
    number = as_number(schema, field)
    if (
        use
        and isinstance(number, Integer)
        and not (field.bits and use.field.is_versioned)
    ):
        _check_derived(reader, record, field, use)
        field = replace(field, since=use.field.since, until=use.field.until)
        return replace(field, type=number, is_derived=True)
    if field.is_hidden and has_default:
        message = "it is not in the value; remove its `default`"
        reader.report(record, field, "default", message)
    elif field.is_versioned and not (field.is_hidden or has_default):
        message = "some versions do not store it, so give it a `default`"
        reader.report(record, field, "", f"{message} for their files to read as")
    return field


def _versions(field: Field) -> tuple[int | None, int | None]:
    return field.since, field.until


def _check_derived(reader: FieldReader, record: Record, field: Field, use: Use) -> None:
    first, is_own = use.field, use.variable.name == field.name
    remedy = None
    if (record.name, field.name) in reader.defaults:
        remedy = "remove that one's `default`"
    elif field.is_versioned and _versions(field) != _versions(first):
        remedy = f"give that one the `since` and `until` of {first.name}, or none"
    if remedy:
        message = f"its {use.key}, {field.name}, is derived; {remedy}"
        reader.report(record, first if is_own else field, use.key, message)
    for variable, user, key in uses_in(record) if is_own else ():
        if variable == use.variable and _versions(user) != _versions(first):
            message = f"it shares its {key} with {first.name}"
            reader.report(record, user, key, f"{message}; give both the same versions")
