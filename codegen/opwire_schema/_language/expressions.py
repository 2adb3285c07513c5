"""The two small notations inside a schema: type expressions and operand lists."""

import re
from collections.abc import Collection
from dataclasses import replace

from .._base.limits import OPERAND_CHARACTERS, TYPE_NESTING
from .._base.problems import suggest
from .._model.schema import Signature
from .._model.types import PRIMITIVES, U32, Array, List, Named, Optional, Type
from .reading import Reading, is_name
from .tree import Items, Node, Scalar

_FORMS = {"list": "list<T>", "optional": "optional<T>", "array": "array<T; N>"}
_WRAPPED = re.compile(r"(\w+)\s*<(.*)>", re.S)
_OPERAND = re.compile(r"(.*?)(\?|\.\.\.|)", re.S)

# What people who come from other languages write for our primitives.
_ELSEWHERE = {
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (32, 64)},
    "boolean": "bool",
    "byte": "u8",
    "double": "f64",
    "float": "f32",
    "int": "i32",
    "str": "string",
}
# The same for their notations, with what to write here.
_NOTATIONS = (
    (r"([^ =]+) *= *([^ ].*)", r"write {type: \1, default: \2}"),
    (r"(\w+)\?", r"write optional<\1>"),
    (r"(?:char|bytes)[\[<](\d+)[]>]", r"write array<u8; \1>"),
    (r"(\w+)\[(\d+)]", r"write array<\1; \2>"),
    (r"(\w+)\[]", r"write list<\1>"),
    (r"(?i:map|dict)[\[<].*", "write a list of records, each with a key and a value"),
    (r"[^;]*; *[ui]\d+", "a list's count is always a u32"),
)


def read_type(
    reading: Reading, node: Node, owner: str, declared: Collection[str]
) -> Type | None:
    """Read a type such as `list<array<u32; 2>>`."""
    if not isinstance(node, Scalar) or not node.text.strip():
        reading.expected(node, owner, "a type, such as u32 or list<string>")
        return None
    if node.text.count("<") > TYPE_NESTING:
        message = f"the type nests more than {TYPE_NESTING} levels; name a part"
        reading.report(node.at, owner, message)
        return None

    def part(text: str, start: int) -> Scalar:
        """A piece of the expression, located where it stands on the line."""
        start += len(text) - len(text.lstrip())
        return replace(
            node, text=text.strip(), at=replace(node.at, column=node.at.column + start)
        )

    text = node.text.strip()
    if text in PRIMITIVES:
        return PRIMITIVES[text]
    if text in declared:
        return Named(text)
    wrapped = _WRAPPED.fullmatch(text)
    if not wrapped or wrapped[1] not in _FORMS:
        hint = _advise(wrapped[1] if wrapped else text, bool(wrapped), declared)
        for pattern, advice in _NOTATIONS:
            if found_form := re.fullmatch(pattern, text):
                hint = f"; {found_form.expand(advice)}"
                break
        reading.report(node.at, owner, f"unknown type {text!r}{hint}")
        return None

    inner, start = wrapped[2], wrapped.start(2)
    if wrapped[1] != "array":
        item = read_type(reading, part(inner, start), owner, declared)
        return item and (List(item) if wrapped[1] == "list" else Optional(item))

    inner, found, digits = inner.rpartition(";")
    if not found or ">" in digits:
        reading.report(node.at, owner, f"{text!r} has no length; write array<T; N>")
        return None
    item = read_type(reading, part(inner, start), owner, declared)
    count = part(digits, start + len(inner) + 1)
    length = reading.integer(count, owner, "array length", U32)
    return None if item is None or length is None else Array(item, length)


def _advise(word: str, is_wrapper: bool, declared: Collection[str]) -> str:
    forms = f"the forms are {', '.join(_FORMS.values())}"
    if is_wrapper:
        return suggest(word, _FORMS, forms)
    if word in _ELSEWHERE:
        return f"; did you mean {_ELSEWHERE[word]!r}?"
    if word in _FORMS or not is_name(word):
        return f"; {forms}"
    return suggest(word, [*PRIMITIVES, *declared], "declare it under 'types'")


def read_signature(reading: Reading, node: Node | None, owner: str) -> Signature | None:
    """Read `x, gain, bias?`, `x...` or `a, b | c`, and spell out every form."""
    if node is None:
        return None
    parts = node.items if isinstance(node, Items) else (node,)
    text = ",".join(reading.text(part, owner, "operand names") or "" for part in parts)
    if len(text) > OPERAND_CHARACTERS:
        reading.stop(
            node.at, owner, f"the list is over {OPERAND_CHARACTERS:,} characters"
        )
    forms: list[tuple[str, ...]] = []
    try:
        for alternative in text.split("|"):
            forms += _spell_out(alternative)
    except ValueError as error:
        reading.report(node.at, owner, str(error))
        return None
    return tuple(forms)


def _spell_out(alternative: str) -> list[tuple[str, ...]]:
    forms: list[tuple[str, ...]] = []
    names: tuple[str, ...] = ()
    for word in alternative.split(",") if alternative.strip() else ():
        match = _OPERAND.fullmatch(word.strip())
        assert match
        name, mark = match.groups()
        if not is_name(name):
            raise ValueError(f"{word.strip()!r} is not an operand; write a, b?, c...")
        if name in names:
            raise ValueError(f"repeated operand {name!r}")
        if "..." in names:
            raise ValueError(f"{name!r} follows an operand that repeats")
        if mark == "?":
            forms.append(names)
        elif forms:
            raise ValueError(f"{name!r} follows an optional operand; mark it with '?'")
        names += (name, "...") if mark == "..." else (name,)
    return [*forms, names]
