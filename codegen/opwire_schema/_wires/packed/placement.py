"""Check the types that can be stored only in certain places."""

from collections.abc import Iterator

from ..._model.dependencies import source_among, uses_in
from ..._model.numbers import BitField
from ..._model.schema import (
    Enum,
    Field,
    Record,
    Schema,
    Union,
    Variant,
    cases_of,
    records_of,
)
from ..._model.types import (
    Integer,
    List,
    Map,
    Named,
    Sized,
    Type,
    parts_of_type,
    present,
)
from ..interface import Finding
from .program import held_derived


def check_placement(schema: Schema) -> Iterator[Finding]:
    for at, path, whole in (
        (schema.root_at, "root", schema.root),
        *((schema.root_at, "roots", Named(name)) for name in schema.roots),
    ):
        yield from ((at, path, fault) for fault in _faults(schema, whole, None, None))
    for record in schema.records():
        if isinstance(record, Variant) and record.holds:
            faults = _faults(schema, record.holds, None, None)
            yield from ((record.at, record.name, fault) for fault in faults)
            continue
        for field in record.stored_fields():
            faults = _faults(schema, field.type, record, field)
            yield from ((field.at, f"{record.name}.{field.name}", f) for f in faults)
    for each in schema.own_types():
        size = each.size.type if isinstance(each, Union) and each.size else None
        if _is_bit_field(size):
            yield each.at, each.name, _outside_word(size)
    if schema.version and _is_bit_field(schema.version.width):
        yield schema.version.at, "version", _outside_word(schema.version.width)
    yield from ((schema.root_at, "roots", fault) for fault in _root_faults(schema))


def _is_bit_field(number: object) -> bool:
    return isinstance(number, Integer) and number.stored.encoding == BitField()


def _outside_word(type_: object) -> str:
    return f"{type_} is a bit field; put it among the first of a record with `bits`"


def _faults(
    schema: Schema, whole: Type, record: Record | None, field: Field | None
) -> Iterator[str]:
    if field and field.bits:
        return
    has_tag, outer = bool(field and field.tag is not None), list[Type]()
    for type_ in parts_of_type(whole):
        held, numbers = schema.named(type_), [type_, getattr(type_, "length", None)]
        if isinstance(held, Union):
            yield from _union_faults(held, outer)
            numbers += [] if has_tag or held.bits else [held.width]
        elif isinstance(held, Enum):
            numbers.append(held.width)
        elif held:
            yield from _derived_faults(held, record, field)
        if any(map(_is_bit_field, numbers)):
            yield _outside_word(type_)
        outer.append(type_)


def _derived_faults(
    held: Record, record: Record | None, field: Field | None
) -> Iterator[str]:
    """Report the derived fields of a held record that its holder does not give."""
    for derived in held_derived(held):
        path = f"{field.name if field else ''}.{derived.name}"
        uses = [u for u in uses_in(record) if u.variable.name == path] if record else []
        if not source_among(uses):
            remedy = "hold the record in the schema that declares it"
            yield f"nothing here gives the derived {held.name}.{derived.name}; {remedy}"


def _union_faults(union: Union, outer: list[Type]) -> Iterator[str]:
    """Why a union cannot lie inside the `outer` types, the innermost last."""
    if union.unknown and not union.size and not (outer and type(outer[-1]) is Sized):
        reason = "which says how many bytes follow an unknown tag"
        yield f"{union.name}'s `unknown` needs `size`, {reason}"
    if any(variant.takes != 1 for variant in union.variants):
        around = [each for each in outer if isinstance(each, List | Map)][-1:]
        if around and (around[0] is not outer[-1] or isinstance(around[0], Map)):
            yield f"`takes` counts only in a list<{union.name}>, not in {around[0]}"


def _root_faults(schema: Schema) -> Iterator[str]:
    """Report further roots that share a class, or that depend on the version."""
    main = schema.named(present(schema.root))
    owners = {record.name: main.name for record in records_of(main)} if main else {}
    for name in schema.roots:
        classes = [record.name for record in records_of(schema.types[name])]
        if taken := next((each for each in classes if each in owners), None):
            yield f"a {taken} is stored as the root {owners[taken]}; remove {name}"
        owners |= dict.fromkeys(classes, name)
    reached = dict(zip(schema.roots, schema.roots, strict=True))
    for name in (pending := [*reached]):  # which grows meanwhile
        held = schema.types[name]
        fields = [f for record in records_of(held) for f in record.stored_fields()]
        cases = () if isinstance(held, Record) else cases_of(held).values()
        if found := next((d for d in (*cases, *fields) if d.is_versioned), None):
            remedy = f"remove `since` and `until` from {found.name}, in {name}"
            yield f"{reached[name]} is stored with no version; {remedy}"
        for type_ in (each for field in fields for each in parts_of_type(field.type)):
            if (inner := schema.named(type_)) and inner.name not in reached:
                reached[inner.name] = reached[name]
                pending.append(inner.name)
