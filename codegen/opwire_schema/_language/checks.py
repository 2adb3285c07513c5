"""The rules that span several declarations."""

from collections.abc import Collection, Iterable, Iterator

from .._base.limits import EMPTY_PARTS
from .._base.problems import suggest
from .._model.schema import Declared, Enum, Field, Record, Schema, Union, records_of
from .._model.types import (
    PRIMITIVES,
    Float,
    Integer,
    List,
    Map,
    Named,
    Optional,
    Primitive,
    Type,
    Until,
    mandatory,
    parts_of_type,
)
from .reading import Reading


def check(schema: Schema, reading: Reading, incomplete: Collection[str]) -> None:
    _check_class_names(schema, reading)
    finite = _finite_types(schema)
    _check_empty(schema, reading, finite)
    _check_cycles(schema, reading, finite)
    for at, owner, type_ in schema.written_types():
        for fault in _type_faults(schema, type_, incomplete):
            reading.report(at, owner, fault)
    for enum in schema.own_types():
        if isinstance(enum, Enum):
            _check_openness(enum, reading)
    for union in schema.types.values():
        if isinstance(union, Union) and union.slots and union.name not in incomplete:
            _check_slots(union, reading)


def _check_class_names(schema: Schema, reading: Reading) -> None:
    """Types and the variants of all unions, imported or not, share one namespace."""
    first: dict[str, tuple[Declared, str]] = {}
    for source in (*schema.imports, schema):
        classes: list[tuple[Declared, str]] = [
            (a, "a type") for a in source.own_aliases()
        ]
        for own in source.own_types():
            classes.append((own, "a type"))
            if isinstance(own, Union):
                for each in own.variants:
                    if each.is_shared and any(
                        each.name in s.types for s in source.imports
                    ):
                        message = "its type is imported, so give it a name of its own"
                        reading.report(each.at, each.name, message)
                variants = (v for v in own.variants if not v.is_shared)
                classes += [(v, f"a variant of {own.name}") for v in variants]
                if own.unknown:
                    classes.append((own.unknown, f"the `unknown` of {own.name}"))
        for declared, role in sorted(classes, key=lambda entry: entry[0].at):
            other, other_role = first.setdefault(declared.name, (declared, role))
            is_here = other.at.file == declared.at.file
            elsewhere = "" if is_here else f" of {other.at.file}"
            # A repeat within one mapping is already reported.
            if elsewhere or role != other_role:
                message = (
                    f"repeated name: it is also {other_role}, on line {other.at.line}"
                    f"{elsewhere}; each type and variant becomes a class, so rename one"
                )
                reading.report(declared.at, declared.name, message)


def _check_openness(enum: Enum, reading: Reading) -> None:
    if enum.is_open and enum.fallback:
        message = "it keeps unlisted numbers; remove its 'fallback'"
        reading.report(enum.at, enum.name, message)
    if enum.is_flags and enum.width.is_signed:
        message = f"flags are unsigned; write u{enum.width.bits}"
        reading.report(enum.at, enum.name, message)
    for member in enum.members if enum.is_flags else ():
        if member.value.bit_count() != 1:
            message = f"a flag is one bit, such as 1, 2 or 4, and not {member.value}"
            reading.report(member.at, f"{enum.name}.{member.name}", message)


def _check_slots(union: Union, reading: Reading) -> None:
    slots = {slot.name: slot for slot in union.slots}
    for variant in union.variants:
        for field in variant.fields:
            owner = f"{variant.name}.{field.name}"
            if field.name not in slots:
                hint = suggest(field.name, slots, "add it under 'slots'")
                reading.report(field.at, owner, f"{union.name} has no such slot{hint}")
            elif field.type != (wanted := slots[field.name].type):
                message = f"its slot in {union.name} is {wanted}, not {field.type}"
                reading.report(field.at, owner, message)


def _type_faults(
    schema: Schema, whole: Type, incomplete: Collection[str]
) -> Iterator[str]:
    holder = None
    for type_ in parts_of_type(whole):
        # An enum with an `absent` value can hold "none", which its type must show.
        if schema.absent_enum(type_) and not isinstance(holder, Optional):
            yield f"{type_} has an 'absent' value, so write optional<{type_}>"
        match holder := type_:
            case Optional(item, is_rest, has_flag=False) if schema.absent_enum(item):
                how = "rest" if is_rest else "if"
                yield f"{item} stores 'none' as its 'absent' value; remove '{how}'"
            case Map(key) if str(key) not in incomplete and not _is_key(schema, key):
                yield (
                    f"a map's key is an integer, a bool, a string, bytes or an enum, "
                    f"not {key}; write a list of records, each with a key and a value"
                )
            case Integer() | Float() if (
                str(type_) in schema.types and str(type_) not in PRIMITIVES
            ):
                yield f"it is a {type_}, and a declared type has that name; rename that"
            case List(item, Until(end)) if str(item) not in incomplete:
                yield from _terminator_faults(schema, item, end)


def _is_key(schema: Schema, key: Type) -> bool:
    if isinstance(key, Named):
        return isinstance(schema.types.get(key.name), Enum)
    return isinstance(key, Primitive) and not isinstance(key, Float)


def _terminator_faults(schema: Schema, item: Type, end: str) -> Iterator[str]:
    union = schema.types.get(item.name) if isinstance(item, Named) else None
    if not isinstance(union, Union):
        yield f"'until' names a variant of the items, and {item} is not a union"
        return
    variants = {variant.name: variant for variant in union.variants}
    if end not in variants:
        yield f"{item} has no variant {end!r}{suggest(end, variants, 'add it')}"
    elif variants[end].stored_fields() or variants[end].is_versioned:
        yield f"{end} closes the list, so it can have no fields, `since` or `until`"


def _finite_types(schema: Schema) -> list[str]:
    """The records and unions that have a value that ends, inner ones first."""
    names = {name for name, d in schema.types.items() if not isinstance(d, Enum)}
    # A record can end once each of its fields can, and a union once any variant can.
    waiting: dict[str, list[tuple[str, set[str]]]] = {name: [] for name in names}
    ending = []
    for name in names:
        for record in records_of(schema.types[name]):
            needs = {str(mandatory(field.type)) for field in record.fields} & names
            for needed in needs:
                waiting[needed].append((name, needs))
            if not needs:
                ending.append(name)
        if not records_of(schema.types[name]):
            ending.append(name)
    for name in ending:  # which grows meanwhile
        for holder, needs in waiting.pop(name, ()):
            needs.remove(name)
            if not needs:
                ending.append(holder)
    return list(dict.fromkeys(ending))


def _check_cycles(schema: Schema, reading: Reading, finite: Iterable[str]) -> None:
    """Report the cycles that make types endless, and not the types that hold them."""
    endless = {name for name, d in schema.types.items() if not isinstance(d, Enum)}
    endless.difference_update(finite)
    seen: set[str] = set()
    for name in sorted(endless, key=lambda name: schema.types[name].at):
        trail: dict[str, tuple[str, Field]] = {}
        while name not in seen:
            seen.add(name)
            record = records_of(schema.types[name])[0]
            field = next(f for f in record.fields if str(mandatory(f.type)) in endless)
            trail[name] = f"{record.name}.{field.name}", field
            name = str(mandatory(field.type))
        if name in trail:
            steps = [step for step, _ in trail.values()][list(trail).index(name) :]
            message = (
                f"must contain itself ({' -> '.join(steps)} -> {name}), so no value "
                "could end; put an optional<...> or a list<...> on the way"
            )
            reading.report(trail[name][1].at, name, message)


def _check_empty(schema: Schema, reading: Reading, inner_first: Iterable[str]) -> None:
    """Refuse huge records of no bytes, since no file's size bounds reading them."""
    parts: dict[str, int] = {}
    for name in inner_first:
        record = schema.types[name]
        if (
            isinstance(record, Record)
            and not record.hidden
            and all(str(f.type) in parts for f in record.fields)
        ):
            parts[name] = sum(1 + parts[str(field.type)] for field in record.fields)
            if parts[name] > EMPTY_PARTS:
                message = f"it holds no data, in more than {EMPTY_PARTS:,} records"
                reading.stop(record.at, name, message)
