"""What the packed wire cannot store."""

from collections.abc import Iterator

from ..._model.schema import Schema, Union
from ..interface import Finding

_FOREIGN = "belongs to `wire: flatbuffers`; remove it, or choose that wire"


def check(schema: Schema) -> Iterator[Finding]:
    if schema.magic and schema.magic.is_optional:
        yield schema.magic.at, "magic", f"'optional' {_FOREIGN}"
    for record in schema.records():
        for field in record.fields:
            if field.slot is not None or field.is_explicit:
                key = "explicit" if field.is_explicit else "slot"
                yield field.at, f"{record.name}.{field.name}", f"{key!r} {_FOREIGN}"


def check_fallback(union: Union) -> str | None:
    if union.slots or not any(variant.fields for variant in union.variants):
        return None
    return (
        "a fallback needs 'slots': without them, nothing says how many bytes "
        "follow an unknown tag"
    )
