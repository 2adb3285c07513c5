"""Read `rust:` and `cpp:`. Their text ends up in code, so each has a small grammar."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from .._base.limits import TYPE_NESTING
from .._model.bindings import ARRAY, LANGUAGES, TUPLE, Binding, Language, RustType
from .._model.schema import (
    Alias,
    Declared,
    Enum,
    Field,
    Member,
    Record,
    Schema,
    Union,
    Variant,
    classes_of,
)
from .._model.types import Type
from .reading import Reading
from .tree import Items, Node, Pairs

_ReadType: TypeAlias = Callable[[Node, str], Type | None]

_KEYS: dict[Language, tuple[str, ...]] = {
    "rust": ("name", "views", "type", "types", "derive", "attributes", "unstored"),
    "cpp": ("name", "views"),
}
_ALLOWED: dict[type, tuple[str, ...]] = {
    Schema: ("name", "views", "types", "derive", "attributes"),
    Record: ("name", "derive", "attributes", "unstored"),
    Union: ("name", "derive", "attributes"),
    Enum: ("name", "derive", "attributes"),
    Variant: ("name", "attributes", "unstored"),
    Member: ("name", "attributes"),
    Field: ("name", "views", "type", "attributes"),
    Alias: ("name",),
}
_LONGEST = 1_000  # characters of a type or an attribute
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_PATH = rf"(?:::)?{_NAME}(?:::{_NAME})*"
_LITERAL = r'"[ !#-\[\]-~]*"|[0-9]+'
# Paths and literals, between brackets, commas and `=`. It can start no comment.
_ATTRIBUTE = re.compile(rf"{_PATH}(?: *[(),=] *(?:{_PATH}|{_LITERAL})?)*+")


def read_bindings(
    reading: Reading,
    keys: Mapping[str, Node],
    owner: str,
    read_type: _ReadType | None = None,
) -> tuple[Binding, ...]:
    """Read the bindings among `keys`. Only the top of a schema has `read_type`."""
    return tuple(
        _binding(reading, keys[language], language, owner or language, read_type)
        for language in LANGUAGES
        if language in keys
    )


def check_bindings(schema: Schema, reading: Reading) -> None:
    """Report each key that stands on a kind of declaration that has no use for it."""
    for owner, holder in _holders(schema):
        allowed = _ALLOWED[type(holder)]
        for each in holder.bindings:
            known = _KEYS[each.language]
            here = ", ".join(key for key in known if key in allowed) or "none"
            for key in known:
                if (
                    each.at
                    and key not in allowed
                    and getattr(each, key) not in (None, ())
                ):
                    noun = type(holder).__name__.lower()
                    message = f"{key!r} is not for this {noun}; its keys are {here}"
                    reading.report(each.at, owner or each.language, message)


def _holders(schema: Schema) -> Iterator[tuple[str, Schema | Declared]]:
    yield "", schema
    yield from ((alias.name, alias) for alias in schema.own_aliases())
    for each in schema.own_types():
        if isinstance(each, Union | Enum):
            yield each.name, each
        if isinstance(each, Enum):
            yield from ((f"{each.name}.{m.name}", m) for m in each.members)
        for record in classes_of(each):
            yield record.name, record
            yield from ((f"{record.name}.{f.name}", f) for f in record.fields)


def _binding(
    reading: Reading,
    node: Node,
    language: Language,
    owner: str,
    read_type: _ReadType | None,
) -> Binding:
    def matching(node: Node, fits: Callable[[str], object], wanted: str) -> str | None:
        text = reading.text(node, owner, wanted)
        if text is None or (len(text) <= _LONGEST and fits(text)):
            return text
        reading.expected(node, owner, wanted)
        return None

    def name(node: Node) -> str | None:
        wanted = "a name of ASCII letters, digits and '_'"
        return matching(node, re.compile(_NAME).fullmatch, wanted)

    def rust_type(node: Node) -> RustType | None:
        wanted = 'a Rust type, such as usize, Vec<usize> or "(usize, usize)"'
        text = matching(node, _parse_type, wanted)
        return _parse_type(text) if text else None

    def listed(key: str, fits: Callable[[str], object], wanted: str) -> tuple[str, ...]:
        given = keys.get(key)
        items = given.items if isinstance(given, Items) else filter(None, [given])
        return tuple(filter(None, (matching(item, fits, wanted) for item in items)))

    known = [key for key in _KEYS[language] if read_type or key != "types"]
    is_short = not isinstance(node, Pairs)
    keys = {"name": node} if is_short else reading.keys(node, owner, (), known)
    types = (
        (read_type and read_type(key, owner), rust_type(value))
        for key, value in reading.pairs(keys.get("types"), owner, "type")
    )
    unstored = (
        (name(key), rust_type(value))
        for key, value in reading.pairs(keys.get("unstored"), owner, "field")
    )
    views = keys.get("views")
    return Binding(
        language=language,
        at=node.at,
        name=name(keys["name"]) if "name" in keys else None,
        views=reading.flag(views, owner, "'views'") if views else None,
        type=rust_type(keys["type"]) if "type" in keys else None,
        types=tuple((key, value) for key, value in types if key and value),
        derive=listed("derive", re.compile(_PATH).fullmatch, "the path of a derive"),
        attributes=listed(
            "attributes", _is_attribute, "an attribute without #[], such as repr(C)"
        ),
        unstored=tuple((key, value) for key, value in unstored if key and value),
    )


def _is_attribute(text: str) -> bool:
    depth = 0
    for mark in re.findall(r"[(),]", re.sub(_LITERAL, "", text)):
        depth += (mark == "(") - (mark == ")")
        if depth < 0 or (mark == "," and not depth):
            return False
    return not depth and bool(_ATTRIBUTE.fullmatch(text))


def _parse_type(text: str) -> RustType | None:
    """Parse a path with its type arguments, a tuple or an array."""
    tokens = ["", *reversed(re.findall(rf"{_PATH}|[0-9]+|\S", text))]

    def take(mark: str) -> bool:
        return tokens[-1] == mark and bool(tokens.pop())

    def word(pattern: str) -> str:
        if not re.fullmatch(pattern, tokens[-1]):
            raise ValueError
        return tokens.pop()

    def until(end: str, depth: int) -> tuple[RustType, ...]:
        found = [one(depth)]
        while take(",") and tokens[-1] != end:
            found.append(one(depth))
        word(re.escape(end))
        return tuple(found)

    def one(depth: int) -> RustType:
        if depth > TYPE_NESTING:
            raise ValueError
        if take("("):
            return RustType(TUPLE, until(")", depth + 1))
        if take("["):
            item, _, length, _ = one(depth + 1), word(";"), word("[0-9]+"), word("]")
            return RustType(ARRAY, (item, RustType(length)))
        return RustType(word(_PATH), until(">", depth + 1) if take("<") else ())

    try:
        found = one(0)
    except ValueError:
        return None
    return None if tokens[-1] else found
