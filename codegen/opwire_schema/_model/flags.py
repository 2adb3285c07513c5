"""The JSON form of flags: a list of names, then a number for any other bits."""

from collections.abc import Iterable

from .schema import Enum


def flags_form(enum: Enum, number: int) -> list[str | int]:
    members = [member for member in enum.members if member.value & number]
    rest = number & ~sum(member.value for member in members)
    return [*(member.name for member in members), *filter(None, [rest])]


def number_in(enum: Enum, form: Iterable[object]) -> int:
    values: dict[object, int] = {member.name: member.value for member in enum.members}
    number = 0
    for each in form:
        number |= each if isinstance(each, int) else values.get(each, 0)
    return number
