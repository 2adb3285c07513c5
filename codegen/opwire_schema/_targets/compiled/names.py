"""Spell a schema's names in a language's case, clear of keywords and of each other."""

import re
from collections.abc import Callable, Collection, Iterable

from ..._model.schema import Enum, Record, Schema, Union, records_of

_WORD = re.compile(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9a-z]*|[0-9][0-9a-z]*")


def camel_case(name: str) -> str:
    """A name that is in this case already keeps its capitals, as `AdaLN` does."""
    if re.fullmatch(r"[A-Z](?=.*[a-z])[A-Za-z0-9]*", name):
        return name
    words = "".join(word.capitalize() for word in _WORD.findall(name))
    return words if words[:1].isalpha() else f"X{words}"


def snake_case(name: str) -> str:
    words = "_".join(
        filter(
            None, re.split(r"_|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", name)
        )
    )
    return words.lower() if words[:1].isalpha() else f"x{words.lower()}"


def spell(
    names: Iterable[str], case: Callable[[str], str], reserved: Collection[str] = ()
) -> dict[str, str]:
    """A name that is taken gains a `_`, or a number. Unchanged ones go first."""
    spelled, taken = {}, {*reserved}
    for name in sorted(names, key=lambda name: (case(name) != name, name)):
        found, serial = case(name), 1
        while found in taken:
            found, serial = f"{case(name)}{serial if serial > 1 else '_'}", serial + 1
        taken.add(found)
        spelled[name] = found
    return spelled


class Names:
    """Of the schema's own types and of those that it imports, all in one namespace."""

    def __init__(
        self, schema: Schema, reserved_types: Collection[str], keywords: Collection[str]
    ) -> None:
        declared = [*schema.types, *schema.aliases]
        for each in schema.types.values():
            declared += [v.name for v in records_of(each) if isinstance(each, Union)]
        self.types = spell(declared, camel_case, reserved_types)
        self.functions = spell(declared, snake_case)
        self._keywords = keywords

    def fields(self, record: Record) -> dict[str, str]:
        return spell((f.name for f in record.fields), snake_case, self._keywords)

    def members(self, enum: Enum) -> dict[str, str]:
        return spell((member.name for member in enum.members), camel_case, ["Self"])
