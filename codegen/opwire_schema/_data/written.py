"""Read a value that a person or a program wrote as JSON or YAML.

The schema says what each scalar is, so it does not matter whether a number is quoted.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, repeat
from typing import Any, NamedTuple

from .._base.limits import YAML_VALUE_NESTING
from .._base.problems import Location, Problem, SourceError, UserError
from .._language.tree import Items, Node, Pairs, Scalar, join_surrogates, parse_tree
from .._model.schema import PRESENT, Enum, Record, Schema, Union, records_of
from .._model.types import (
    Array,
    Bool,
    Integer,
    List,
    Map,
    Named,
    Number,
    Optional,
    Primitive,
    Type,
    unsized,
)
from .flatc import Dialect, has_dialect, with_words_quoted
from .json_text import as_plain_json, parse_json
from .notation import plain_meaning
from .outline import BRIEF
from .unknown import ROOT_KEY, SPARE_MARK

_IS_BRIEF = "it is from `decode --brief`, which leaves data out; decode without that"
_JSON_PROBLEMS = {
    "expecting value": "expected a value",
    "extra data": "expected the end of the file",
}


class _Pair(NamedTuple):
    """An entry of a map that is written as a list."""

    key: Type
    item: Type


# What a part should be: a type, the fields of a variant, or None where nothing fits.
_Wanted = Type | Record | _Pair | None


def from_text(text: str, file: str, schema: Schema) -> tuple[Any, bool]:
    """The JSON form, and whether `decode` marked it as lacking spare bytes.

    What does not fit the schema is left for `from_dict` to name.
    """
    if not text.strip():
        raise UserError(f"{file}: it is empty; expected JSON or YAML")
    dialect = Dialect(schema) if has_dialect(schema) else None
    root = _parse(text, file, bool(dialect))
    top = _entries(root) if isinstance(root, Pairs) else root
    if isinstance(top, dict) and next(iter(top), None) == BRIEF:
        raise UserError(f"{file}: {_IS_BRIEF}")
    is_padded = schema.overlong and isinstance(top, dict) and SPARE_MARK in top
    if is_padded:
        del top[SPARE_MARK]
        root = top[ROOT_KEY] if top.keys() == {ROOT_KEY} else top
    try:
        return _form_of(root, schema, dialect), is_padded
    except ValueError as error:
        raise UserError(f"{file}: {error}") from None


def _form_of(parsed: Any, schema: Schema, dialect: Dialect | None) -> Any:
    holder = [parsed]
    shapes = _Shapes(schema)
    pending: list[tuple[Any, Any, _Wanted]] = [(holder, 0, unsized(schema.root))]
    while pending:
        container, key, wanted = pending.pop()
        part = container[key]
        if isinstance(part, Scalar | str):
            container[key] = shapes.scalar(part, wanted)
        elif isinstance(part, Items | list):
            container[key] = items = (
                list(part.items) if isinstance(part, Items) else part
            )
            wanteds = zip(range(len(items)), _items(_present(wanted)), strict=False)
            pending += [(items, index, item) for index, item in wanteds]
        elif isinstance(part, Pairs | dict):
            container[key] = entries = (
                _entries(part) if isinstance(part, Pairs) else part
            )
            known, inner = shapes.entries(wanted), _present(wanted)
            if dialect and isinstance(record := schema.named(inner) or inner, Record):
                dialect.respell(record, entries, lambda p, d: _form_of(p, d.schema, d))
            other = inner.item if isinstance(inner, Map) else None
            if other and len(entries) != 1:  # among other keys, "?" is one like them
                known = {}
            pending += [(entries, name, known.get(name, other)) for name in entries]
        if isinstance(container[key], float):
            container[key] = _whole(container[key], _present(wanted))
    return holder[0]


def _parse(text: str, file: str, may_be_flatc: bool) -> Any:
    """The values of JSON, or else the tree of YAML."""
    try:
        return parse_json(text, file)
    except json.JSONDecodeError as error:
        if may_be_flatc and as_plain_json(text).lstrip().startswith("{"):
            with suppress(ValueError):
                return parse_json(with_words_quoted(text), file)
        if file.lower().endswith(".json"):
            at = Location(file, error.lineno, error.colno)
            raise SourceError([Problem(at, _json_problem(error))]) from None
    except ValueError:  # JSON is YAML too, whose tree has the place of the fault
        text = as_plain_json(text)
    tree = parse_tree(text, file, YAML_VALUE_NESTING)
    if isinstance(tree, Scalar) and tree.plain and not tree.text:
        raise UserError(f"{file}: it holds only comments; expected JSON or YAML")
    return tree


def _json_problem(error: json.JSONDecodeError) -> str:
    problem = error.msg.lower().removesuffix(" at").removesuffix(" starting")
    problem = _JSON_PROBLEMS.get(problem, problem).replace("expecting", "expected")
    found = error.doc[error.pos : error.pos + 1]
    return f"not valid JSON: {problem}, found {repr(found) if found else 'the end'}"


def _entries(mapping: Pairs) -> dict[str, Node]:
    entries = {}
    for key, node in mapping.pairs:
        if (name := join_surrogates(key.text)) in entries:
            message = f"repeated key {name!r}; remove one"
            raise SourceError([Problem(key.at, message)])
        entries[name] = node
    return entries


def _items(wanted: _Wanted) -> Iterator[_Wanted]:
    if isinstance(wanted, _Pair):
        return chain(wanted, repeat(None))
    if isinstance(wanted, Map):
        return repeat(_Pair(wanted.key, wanted.item))
    if isinstance(wanted, Named):  # flags
        return repeat(wanted)
    return repeat(wanted.item if isinstance(wanted, List | Array) else None)


def _present(wanted: _Wanted) -> _Wanted:
    while isinstance(wanted, Optional):
        wanted = wanted.item
    return wanted


class _Shapes:
    """What a schema wants in each place."""

    def __init__(self, schema: Schema) -> None:
        self._types = schema.types
        self._entries: dict[str, dict[str, _Wanted]] = {
            record.name: {field.name: field.value_type for field in record.fields}
            for each in (*schema.imports, schema)
            for record in each.records()
        }
        for union in schema.types.values():
            if isinstance(union, Union):
                self._entries[union.name] = {v.name: v for v in records_of(union)}

    def entries(self, wanted: _Wanted) -> dict[str, _Wanted]:
        inner = _present(wanted)
        known = (
            self._entries.get(inner.name, {})
            if isinstance(inner, Named | Record)
            else {}
        )
        if isinstance(wanted, Optional) and isinstance(wanted.item, Optional):
            return known | {PRESENT: wanted.item}
        return known

    def scalar(self, part: Scalar | str, wanted: _Wanted) -> object:
        text = part if isinstance(part, str) else join_surrogates(part.text)
        inner = _present(wanted)
        if isinstance(inner, Number | Bool):
            is_bare = isinstance(part, Scalar) and part.plain
            meaning = plain_meaning(text.strip())
            return text if meaning is None and not is_bare else meaning
        if isinstance(part, str) or not part.plain:
            return text
        enum = self._types.get(str(inner))
        if isinstance(enum, Enum) and enum.is_open and not text.isidentifier():
            return plain_meaning(text)
        is_text = isinstance(inner, Primitive) or (
            isinstance(inner, Named)
            and isinstance(self._types[inner.name], Enum | Union)
        )
        return text if is_text and not part.is_null else plain_meaning(text)


def _whole(number: float, wanted: _Wanted) -> float:
    """Tools that know only doubles write 64 as 64.0. Past 2**53 they lose digits."""
    is_exact = number.is_integer() and abs(number) < 2**53
    return int(number) if is_exact and isinstance(wanted, Integer) else number
