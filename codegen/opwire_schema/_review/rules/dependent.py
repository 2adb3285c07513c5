"""Changes to fields that depend on others: their variables, padding and checks."""

from collections.abc import Iterator, Sequence
from itertools import starmap, zip_longest

from ..._model.dependencies import fields_along, uses_in
from ..._model.expressions import Expression, Variable
from ..._model.matching import successors
from ..._model.numbers import U64, Integer
from ..._model.schema import Enum, Field, Member, Record, Schema, cases_of
from ..._wires.interface import Pairing
from ..._wires.layout import Part
from ..._wires.steps import Entry, Padding
from ..changes import Change, Severity, Site
from .stored import Scope, is_same_constant


def scope_of(
    old: Schema,
    new: Schema,
    records: tuple[Record | Member, Record | Member],
    pairings: Sequence[Pairing],
) -> Scope:
    """Trace each variable of the new record to what an old file holds there."""
    before, after = records
    if not isinstance(before, Record) or not isinstance(after, Record):
        return Scope(old, new)
    origins: dict[Variable, Expression] = {}
    for variable in (use.variable for use in uses_in(after)):
        first, *inner = (field for _, field in fields_along(new, after, variable.name))
        pairing = next((p for p in pairings if p.new and p.new.field is first), None)
        if pairing and pairing.old:
            if path := _old_path(old, pairing.old.field, inner):
                origins[variable] = Variable(path, variable.is_length)
        elif pairing and pairing.new and pairing.new.blank_number is not None:
            origins[variable] = pairing.new.blank_number
    known = [use.variable for use in uses_in(before)]
    known += [each for each in origins.values() if isinstance(each, Variable)]
    return Scope(old, new, origins, {v: _domain(old, before, v) for v in known})


def _old_path(old: Schema, field: Field, inner: Sequence[Field]) -> str | None:
    """The old path of `field`, and on to the predecessors of the `inner` fields."""
    names = [field.name]
    for wanted in inner:
        held = old.named(field.type)
        fields = held.stored_fields() if isinstance(held, Record) else []
        found = successors(fields, [wanted])
        same = [each for each in fields if each.name in found] or [
            each
            for each in fields
            if each.is_derived and each.position == wanted.position
        ]
        if not same:
            return None
        names.append((field := same[0]).name)
    return ".".join(names)


def _domain(schema: Schema, record: Record, variable: Variable) -> Sequence[int]:
    field = fields_along(schema, record, variable.name)[-1][1]
    held = schema.named(field.type) or field.type
    if variable.is_length:
        return U64.bounds
    if isinstance(field.constant, int):
        return range(field.constant, field.constant + 1)
    if isinstance(held, Enum) and not (held.is_open or held.fallback):
        return sorted(cases_of(held))
    number = held.width if isinstance(held, Enum) else held
    return number.bounds if isinstance(number, Integer) else range(2)


def padding_changes(old: Part, new: Part, scope: Scope, site: Site) -> Iterator[Change]:
    """Changes to what is stored around a field. Any that has no rule is a break."""

    def is_same(a: Entry | None, b: Entry | None) -> bool:
        if isinstance(a, Padding) and isinstance(b, Padding):
            return a.fill == b.fill and scope.agree(a.multiple, b.multiple)
        return a == b

    for side, where, was, now in (
        (1, "is padded", old.field.pad_after, new.field.pad_after),
        (0, "follows padding", old.field.pad_before, new.field.pad_before),
    ):
        if not all(starmap(is_same, zip_longest(old.around[side], new.around[side]))):
            what = f"{where} to a multiple of {now or 1}, not {was or 1}"
            yield site.change("align-changed", what)


def role_changes(
    old: Part, new: Part, pairings: Sequence[Pairing], site: Site
) -> Iterator[Change]:
    """Changes to a field that is constant, derived or a checksum in either schema."""
    was, now = old.field, new.field
    called = {a.field.name: b.field.name for a, b, *_ in pairings if a and b}
    if now.constant is not None:
        if repr(was.constant) != repr(now.constant) and not is_same_constant(old, new):
            what = f"must now be {now.constant!r}; stored files hold {_held(was)}"
            yield site.change("constant-changed", what)
    elif now.checksum:
        if tuple(called.get(name) for name in was.checksum) != now.checksum:
            what = f"must now be {_held(now)}; stored files hold {_held(was)}"
            yield site.change("checksum-changed", what)
    elif not now.is_derived:
        what = f"is now in the value, and was {_held(was)}"
        yield site.change("field-shown", what, Severity.source)
    elif not was.is_hidden:
        what = "is now derived, and no longer in the value"
        yield site.change("field-hidden", what, Severity.source)


def _held(field: Field) -> str:
    if field.constant is not None:
        return repr(field.constant)
    if field.checksum:
        return f"the CRC-32 of {', '.join(field.checksum)}"
    return "a derived number" if field.is_derived else "any value"
