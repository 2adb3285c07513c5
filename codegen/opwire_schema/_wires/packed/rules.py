"""What edits do to files of the packed wire."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ..._model.dependencies import Use
from ..._model.expressions import variables
from ..._model.matching import successors
from ..._model.numbers import Mapped, mapped
from ..._model.schema import Choice, Schema, Union
from ..._model.types import Integer, Rest
from ..interface import Effect, Pairing
from ..layout import Part
from ..steps import Blob, Call, Frame, Maybe, Repeat, Step, Text


def adding(part: Part) -> Effect:
    if part.size == 0:
        return Effect(False)
    # Files have zeros or nothing there. A field that this displaces is a change too.
    field, default = part.field, part.field.default
    match None if field.pad_before or field.pad_after else part.step:
        case _ if part.blank_number is not None:
            is_blank = part.is_blank_default
        case Maybe(presence=Rest()):
            is_blank = not default or default.value is None
        case Repeat(count=Rest()) | Text(Rest()) | Blob(Rest()):
            is_blank = not default or default.value in ([], {}, "")
        case _:
            return Effect(True, "; stored files have no bytes for it")
    return Effect(
        not is_blank, "; stored files would not read as its default" * (not is_blank)
    )


def removing(part: Part) -> Effect:
    is_zero = part.is_blank_default and part.field.constant is not None
    takes_bytes = part.size != 0 and not is_zero
    return Effect(takes_bytes, "; stored files still hold it" * takes_bytes)


def may_become_optional(part: Part) -> bool:
    return False  # it gains a flag


def may_change_kind(old: Choice, new: Choice) -> bool:
    # Both start with their number.
    return not any(
        isinstance(each, Union) and (each.size or each.bits) for each in (old, new)
    )


def may_change_magic(new: Schema) -> bool:
    return False


def align(old: Sequence[Part], new: Sequence[Part]) -> list[Pairing]:
    derived = [
        {p.field.name: p.step for p in side if p.field.is_derived}
        for side in (old, new)
    ]
    rescaled = {
        n for n, step in derived[0].items() if _is_rescaled(step, derived[1].get(n))
    }
    if rescaled or len(derived[0]) != len(derived[1]):
        shared = {p.field.name for p in old} & {p.field.name for p in new} - rescaled
        old, new = [*_with_prefixes(old, shared)], [*_with_prefixes(new, shared)]
    new_parts = {part.field.name: part for part in new}
    by_name = {
        name: field.name
        for name, field in successors(
            (part.field for part in old), (part.field for part in new)
        ).items()
    }
    gaps = _gaps(new, set(by_name.values()))
    by_place = {
        name: gaps[at] for at, name in _gaps(old, by_name).items() if at in gaps
    }
    paired = by_name | by_place

    # A field that takes no bytes can stand anywhere.
    names = [p.field.name for p in old if p.size != 0 and p.field.name in paired]
    old_order = [paired[name] for name in names]
    new_order = [name for name in new_parts if name in old_order]
    moved = {a for a, b in zip(old_order, new_order, strict=True) if a != b}
    moved |= {
        paired[part.field.name]
        for part in old
        if part.field.bits and part.field.name in paired
        if (bits := new_parts[paired[part.field.name]].field.bits)
        if bits.start != part.field.bits.start
    }

    pairings = []
    for part in old:
        name = paired.get(part.field.name, "")
        is_named = part.field.name in by_name
        pairings.append(
            Pairing(part, new_parts.pop(name, None), is_named, name in moved)
        )
    return [*pairings, *(Pairing(None, part) for part in new_parts.values())]


def _is_rescaled(old: Step | None, new: Step | None) -> bool:
    """Whether one is the other with a `unit` or `plus`."""
    if not isinstance(old, Integer) or not isinstance(new, Integer):
        return False
    return old != new and (old.stored == new or new.stored == old)


def _with_prefixes(parts: Sequence[Part], kept: Collection[str]) -> Iterator[Part]:
    """Make a derived field, just before the one field that uses it, that one's prefix.

    The fields named in `kept` stay as they are.
    """
    uses: dict[str, list[Use]] = {}
    for field in (part.field for part in parts):
        for key, expression in field.expressions().items():
            for variable in {*variables(expression)}:
                uses.setdefault(variable.name, []).append(Use(variable, field, key))
    pending = list(parts)
    while pending:
        part = pending.pop(0)
        field = part.field
        match uses.get(field.name), pending, part.step:
            case [use], [user, *_], Integer() as number if use.field is user.field:
                is_padded = field.pad_before or field.pad_after or user.field.pad_before
                may_join = field.is_derived and not (is_padded or part.word)
                may_join = may_join and field.name not in kept
                if may_join and (step := _prefixed(user, use, number)):
                    pending[0] = replace(user, step=step)
                    continue
        yield part


def _prefixed(user: Part, use: Use, prefix: Integer) -> Step | None:
    """The step with `prefix` in place of the expression, if it starts with that."""
    unit, term = use.line or (0, 0)
    if (unit, term) != (1, 0):
        if unit < 1 or term % unit or isinstance(prefix.encoding, Mapped):
            return None
        prefix = mapped(prefix, unit, -term // unit)
    match user.step, use.key:
        case Repeat() as items, "count":
            return replace(items, count=prefix)
        case (Text() | Blob()) as run, "count":
            return replace(run, length=prefix)
        case Frame(item), "size":
            return Frame(item, prefix)
        case Call(name), "tag" if prefix == user.own_tag:
            return Call(name)
    return None


def _gaps(parts: Sequence[Part], kept: Collection[str]) -> dict[tuple[int, int], str]:
    """The other names, by how many kept ones, and then others, come before each."""
    gaps = {}
    passed = since = 0
    for part in parts:
        if part.field.name in kept:
            passed, since = passed + 1, 0
        elif part.step:
            gaps[passed, since] = part.field.name
            since += 1
    return gaps
