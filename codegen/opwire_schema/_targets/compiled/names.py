"""Spell a schema's names in a language's case.

A spelling depends on its own declaration alone, so that no edit elsewhere can give it
another meaning. Two declarations with one spelling are therefore an error.
"""

import re
from collections.abc import Collection, Iterable, Iterator

from ..._base.problems import Location, Problem, SourceError
from ..._model.bindings import Binding, binding
from ..._model.schema import (
    Declared,
    Enum,
    Field,
    Member,
    Record,
    Schema,
    Union,
    classes_of,
    records_of,
)
from ..._model.types import Bool
from .language import Language

_LOWER = r"[^\WA-Z0-9_]"  # any letter but an ASCII capital
_WORD = re.compile(
    rf"[A-Z]+(?!{_LOWER})[0-9]*|(?:[A-Z]?{_LOWER}|_?[0-9])(?:{_LOWER}|[0-9])*"
)


def camel_case(name: str) -> str:
    """Keep an underscore where no capital could stand for it, as in `Q4_0` or `Q4_K`.

    A name that is in this case already keeps its capitals, as `AdaLN` does.
    """
    if re.fullmatch(r"[A-Z](?=.*[a-z])[A-Za-z0-9]*|[A-Z][0-9]*(_[A-Z]?[0-9]*)*", name):
        return name
    words = "".join(word.capitalize() for word in _WORD.findall(name))
    return words if words[:1].isalpha() else f"X{words}"


def snake_case(name: str) -> str:
    parts = re.split(r"_|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", name)
    words = "_".join(filter(None, parts)).lower()
    return words if words[:1].isalpha() else f"x{words}"


def spelled(declared: Declared, language: Language) -> str:
    """The name of a type, a variant, an enum's value or a field."""
    if chosen := binding(declared.bindings, language.KEY).name:
        return chosen
    name = (snake_case if isinstance(declared, Field) else camel_case)(declared.name)
    is_type = not isinstance(declared, Field | Member)
    is_taken = name in language.KEYWORDS or (
        is_type and name in language.RESERVED_TYPES
    )
    return name + "_" * is_taken


def package_name(schema: Schema, language: Language) -> str:
    """The name of a schema's crate or namespace."""
    name = language.package_case(schema.package)
    chosen = binding(schema.bindings, language.KEY).name
    return chosen or name + "_" * (name in language.RESERVED_PACKAGES)


def unused_name(wanted: str, taken: Collection[str]) -> str:
    """A name for a local variable or a private function, which no user's code sees."""
    while wanted in taken:
        wanted += "_"
    return wanted


def check_names(schema: Schema, language: Language) -> None:
    """Refuse names that collide, with each other or with the language's own."""
    problems = [*_package_problems(schema, language)]
    for owner, scope, reserved in _scopes(schema, language):
        first: dict[str, Declared] = {}
        for each in sorted(scope, key=lambda each: each.at):
            name = spelled(each, language)
            other = first.setdefault(name, each)
            if other is not each:
                fault = f"as is {owner}{other.name} ({other.at}); give the newer one"
            elif name in reserved or name in language.KEYWORDS:
                fault = "where that is taken; give it"
            else:
                continue
            problems.append(_problem(each.at, owner + each.name, name, fault, language))
    if problems:
        raise SourceError(problems)


def _package_problems(schema: Schema, language: Language) -> Iterator[Problem]:
    first: dict[str, Schema] = {}
    for each in (*schema.imports, schema):
        other = first.setdefault(name := package_name(each, language), each)
        if other is not each:
            fault = f"as is {other.package}; give one schema"
            yield _problem(each.package_at, each.package, name, fault, language)
        elif name in language.RESERVED_PACKAGES:
            fault = "where that is taken; give the schema"
            yield _problem(each.package_at, each.package, name, fault, language)


def _problem(
    at: Location, path: str, name: str, fault: str, language: Language
) -> Problem:
    remedy = f"another name there, with `{language.KEY}: {{name: ...}}`"
    return Problem(at, f"{path}: it is {name} in {language.TITLE}, {fault} {remedy}")


def _scopes(
    schema: Schema, language: Language
) -> Iterator[tuple[str, Iterable[Declared], Collection[str]]]:
    """The scopes whose names must differ: each one's path, names and reserved names."""
    types: list[Declared] = [*schema.types.values(), *schema.aliases.values()]
    for each in schema.types.values():
        if isinstance(each, Enum):
            members = [m for m in each.members if m.name != each.absent]
            yield f"{each.name}.", members, ()
        elif isinstance(each, Union) and language.NESTS_VARIANTS:
            yield f"{each.name}.", records_of(each), ()
        elif isinstance(each, Union):
            types += classes_of(each)
        for record in classes_of(each):
            yield f"{record.name}.", _all_fields(record, language), ()
    yield "", types, language.RESERVED_TYPES


def _all_fields(record: Record, language: Language) -> list[Field]:
    """A record's fields, with stand-ins for those that a language adds unstored."""
    own = binding(record.bindings, language.KEY)
    added = (
        Field(
            name=name,
            at=own.at or record.at,
            type=Bool(),
            bindings=(Binding(language=language.KEY, name=name),),
        )
        for name, _ in own.unstored
    )
    return [*record.fields, *added]
