"""Read type expressions, such as `list<array<u32; 2>, u8>`."""

import re
from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import replace

from .._base.limits import TYPE_NESTING
from .._base.problems import suggest
from .._model.numbers import BitField, numbers_by_name
from .._model.schema import Alias
from .._model.types import (
    PRIMITIVES,
    U8,
    U32,
    Array,
    Bool,
    Bytes,
    Exactly,
    Integer,
    Length,
    List,
    Map,
    Named,
    Optional,
    Primitive,
    Rest,
    Sized,
    String,
    Terminator,
    Type,
    Until,
)
from .integers import ENCODINGS, read_integer
from .reading import Reading, is_name
from .tree import Node, Pairs, Scalar

_FORMS = {
    "list": "list<T>",
    "optional": "optional<T>",
    "array": "array<T; N>",
    "map": "map<K, V>",
    "sized": "sized<T>",
}
# How many types each form takes, and the lengths that may follow besides an integer's.
_ARGUMENTS = {
    "string": (0, ("nul", "until BYTE", "rest")),
    "bytes": (0, ("nul", "until BYTE", "rest")),
    "list": (1, ("rest", "until VARIANT")),
    "map": (2, ("rest",)),
    "sized": (1, ()),
    "optional": (1, ("rest",)),
}
_WRAPPED = re.compile(r"(\w+)\s*<(.*)>", re.S)
_BIT_FIELD = re.compile(r"([ui])([1-9][0-9]{0,2})")
_TOO_DEEP = f"the type nests more than {TYPE_NESTING} levels; name a part"

# What people who come from other languages write for our primitives.
_ELSEWHERE = {
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    "bfloat16": "bf16",
    "boolean": "bool",
    "byte": "u8",
    "double": "f64",
    "float": "f32",
    "int": "i32",
    "str": "string",
    "varint": "varu64",
}
# The same for their notations, with what to write here.
_NOTATIONS = (
    (r"([^ =]+) *= *([^ ].*)", r"write {type: \1, default: \2}"),
    (r"(\w+)\?", r"write optional<\1>"),
    (r"char[\[<](\d+)[]>]", r"write string<\1>"),
    (r"bytes\[(\d+)]", r"write bytes<\1>"),
    (r"(\w+)\[(\d+)]", r"write array<\1; \2>"),
    (r"(\w+)\[]", r"write list<\1>"),
    (r"\w+<[^>]*", "close its <; inside { }, quote a type that holds a comma"),
    (r"(?i:map|dict)[\[<].*", "write map<K, V>"),
    (r"([^;]*); *([ui]\d+)", r"a length's type follows a comma: list<\1, \2>"),
    (r"[ui]([1-7]|9|1[0-5])", "a bit field belongs in a record with `bits`"),
)


class TypeReader:
    """Reads the types of one schema, under its `endian`, `length` and aliases."""

    def __init__(
        self,
        reading: Reading,
        head: Mapping[str, Node],
        declared: Collection[str],
        aliases: Mapping[str, Alias],
        alias_nodes: Mapping[str, Node],
    ) -> None:
        self._reading, self._declared = reading, declared
        endian = reading.choice(head.get("endian"), "", "endian", ("little", "big"))
        self.numbers = numbers_by_name("big" if endian == "big" else "little")
        self.aliases = aliases  # those of the imports
        # The schema's own aliases and named integers, read when first used.
        self.alias_nodes = alias_nodes
        self._aliased: dict[str, Type | None] = {}
        self._chain: list[str] = []
        self._set_length(U32)  # while a `length` that names a type is being read
        self._set_length(self.integer(head.get("length"), "length", "u32"))
        self.conventions = f"endian: {endian or 'little'}, length: {self.length}"

    def _set_length(self, length: Integer) -> None:
        self.length = length
        self._primitives: dict[str, Primitive] = {**self.numbers, "bool": Bool()}
        self._primitives |= {"string": String(length), "bytes": Bytes(length)}

    def integer(self, node: Node | None, owner: str, otherwise: str) -> Integer:
        """The type of a tag or a length. After a fault, the result is a stand-in."""
        if isinstance(node, Scalar) and (found := self._named_integer(node, owner)):
            return found
        usual = [f"{sign}{bits}" for sign in "ui" for bits in (8, 16, 32, 64)]
        self._reading.choice(node, owner, "integer type", [*usual, "varu32", "varu64"])
        stand_in = self.numbers[otherwise]
        assert isinstance(stand_in, Integer)
        return stand_in

    def odd_width(self, node: Node | None) -> Integer | None:
        """The integer of a bit field, such as `u3`, where no number has that name."""
        text = node.text if isinstance(node, Scalar) else ""
        found = _BIT_FIELD.fullmatch(text)
        if not found or text in self.numbers or text in self._declared:
            return None
        return Integer(int(found[2]), found[1] == "i", BitField())

    def _encoded(self, keys: Mapping[str, Node], owner: str) -> Integer:
        base = self.odd_width(keys["int"]) or self.integer(keys["int"], owner, "u32")
        return read_integer(self._reading, base, keys, owner, self.integer)

    def _inline_integer(
        self, node: Scalar, wrapped: re.Match[str], owner: str
    ) -> Integer:
        """Read `int<u8, plus 1, 251 u16>`, which is how a lock spells an integer."""
        base, *options = _split(node, wrapped[2], wrapped.start(2))
        pairs: list[tuple[Scalar, Node]] = [(replace(base, text="int"), base)]
        escapes: list[tuple[Scalar, Node]] = []
        for option in options:
            word, _, value = option.text.partition(" ")
            pair = replace(option, text=word), replace(
                option, text=value or "true", plain=True
            )
            (escapes if word.isdigit() else pairs).append(pair)
        if escapes:
            pairs.append((replace(base, text="escapes"), Pairs(node.at, (*escapes,))))
        keys = self._reading.keys(Pairs(node.at, (*pairs,)), owner, ["int"], ENCODINGS)
        return self._encoded(keys, owner)

    def alias(self, name: str) -> Type | None:
        node = self.alias_nodes[name]
        if name in self._chain:
            cycle = " -> ".join([*self._chain[self._chain.index(name) :], name])
            message = f"the alias leads back to itself ({cycle}); make one a record"
            self._reading.report(node.at, name, message)
        elif len(self._chain) > TYPE_NESTING:
            self._reading.stop(node.at, name, _TOO_DEEP)
        elif name not in self._aliased:
            self._chain.append(name)
            keys = {k.text: v for k, v in node.pairs} if isinstance(node, Pairs) else {}
            is_named = "int" in keys
            type_ = self._encoded(keys, name) if is_named else self.read(node, name)
            # An object of its own, by which `references` finds the fields that use it.
            is_aliased = isinstance(node, Scalar) and node.text in self.alias_nodes
            is_new = isinstance(type_, Integer) and not is_aliased
            self._aliased[name] = copy(type_) if is_new else type_
            self._chain.pop()
        return self._aliased.get(name)

    def read(self, node: Node, owner: str) -> Type | None:
        if not isinstance(node, Scalar) or not node.text.strip():
            self._reading.expected(node, owner, "a type, such as u32 or list<string>")
            return None
        if node.text.count("<") <= TYPE_NESTING:
            type_ = self._expression(node, owner)
            if not type_ or str(type_).count("<") <= TYPE_NESTING:
                return type_
        self._reading.report(node.at, owner, _TOO_DEEP)
        return None

    def _expression(self, node: Scalar, owner: str) -> Type | None:
        text = node.text.strip()
        if text in self.alias_nodes:
            return self.alias(text)
        if text in self.aliases:
            return self.aliases[text].type
        if text in self._declared and text not in PRIMITIVES:
            return Named(text)
        if text in self._primitives:
            return self._primitives[text]
        wrapped = _WRAPPED.fullmatch(text)
        if wrapped and wrapped[1] == "array":
            return self._array(node, wrapped, owner)
        if wrapped and wrapped[1] == "int":
            return self._inline_integer(node, wrapped, owner)
        if wrapped and wrapped[1] in _ARGUMENTS:
            return self._form(node, wrapped, owner)
        hint = self._advise(wrapped[1] if wrapped else text, bool(wrapped))
        for pattern, advice in _NOTATIONS:
            if found := re.fullmatch(pattern, text):
                hint = f"; {found.expand(advice)}"
                break
        self._reading.report(node.at, owner, f"unknown type {text!r}{hint}")
        return None

    def _array(self, node: Scalar, wrapped: re.Match[str], owner: str) -> Type | None:
        inner, found, digits = wrapped[2].rpartition(";")
        if not found or ">" in digits:
            message = f"{wrapped[0]!r} has no length; write array<T; N>"
            self._reading.report(node.at, owner, message)
            return None
        item = self.read(_piece(node, inner, wrapped.start(2)), owner)
        count = _piece(node, digits, wrapped.start(2) + len(inner) + 1)
        length = self._reading.integer(count, owner, "array length", U32)
        return None if item is None or length is None else Array(item, length)

    def _form(self, node: Scalar, wrapped: re.Match[str], owner: str) -> Type | None:
        form, pieces = wrapped[1], _split(node, wrapped[2], wrapped.start(2))
        count = _ARGUMENTS[form][0]
        if len(pieces) not in (count, count + 1):
            usage = _FORMS.get(form, form)
            message = f"{wrapped[0]!r} has the wrong number of parts; write {usage}"
            self._reading.report(node.at, owner, f"{message}, with any length last")
            return None
        types = [each for piece in pieces[:count] if (each := self.read(piece, owner))]
        if form == "optional" and pieces[1:] and pieces[1].text.startswith("-"):
            return self._nullable(types[0], pieces[1], owner) if types else None
        length: Length | None = self.length
        if pieces[count:]:
            length = self._given_length(pieces[count], owner, form)
        match form, types, length:
            case "string" | "bytes", _, length if length:
                return String(length) if form == "string" else Bytes(length)
            case "list", [item], length if length:
                return List(item, length)
            case "map", [key, item], length if length:
                return Map(key, item, length)
            case "sized", [item], Integer() as prefix:
                return Sized(item, prefix)
            case "optional", [item], _:
                return Optional(item, is_rest=length == Rest())
        return None

    def _nullable(self, item: Type, node: Scalar, owner: str) -> Type | None:
        prefix = None if isinstance(item, Sized) else getattr(item, "length", None)
        if not isinstance(prefix, Integer):
            message = f"{item} starts with no length that could be {node.text}"
            self._reading.report(node.at, owner, f"{message}; write optional<{item}>")
            return None
        null = self._reading.integer(
            node, owner, "length", prefix, f", the length of {item}"
        )
        return Optional(item, null_length=null) if null else None

    def _given_length(self, node: Scalar, owner: str, form: str) -> Length | None:
        words = _ARGUMENTS[form][1]
        match node.text.split():
            case ["rest" | "nul" as word] if word in words:
                return Rest() if word == "rest" else Terminator()
            case ["until", variant] if form == "list":
                return Until(variant)
            case ["until", digits] if form in ("string", "bytes"):
                given = _piece(node, digits, node.text.rindex(digits))
                byte = self._reading.integer(given, owner, "last byte", U8)
                return None if byte is None else Terminator(byte)
            case [digits] if digits[0].isdigit() and form in ("string", "bytes"):
                size = self._reading.integer(node, owner, "length", U32)
                return None if size is None else Exactly(size)
            case _ if form != "optional":
                if found := self._named_integer(node, owner):
                    return found
        options = ["an integer type"] * (form != "optional") + [*map(repr, words)]
        self._reading.expected(node, owner, f"{' or '.join(options)} in {form}<>")
        return None

    def _named_integer(self, node: Scalar, owner: str) -> Integer | None:
        is_alias = node.text in self.aliases or node.text in self.alias_nodes
        is_alias |= node.text.startswith("int<")
        found = self.read(node, owner) if is_alias else self.numbers.get(node.text)
        return found if isinstance(found, Integer) else None

    def _advise(self, word: str, is_wrapper: bool) -> str:
        forms = f"the forms are {', '.join(_FORMS.values())}"
        if is_wrapper:
            return suggest(word, _FORMS, forms)
        if word in _ELSEWHERE:
            return f"; did you mean {_ELSEWHERE[word]!r}?"
        if word in _FORMS or not is_name(word):
            return f"; {forms}"
        known = [*self._primitives, *self._declared, *self.aliases]
        return suggest(word, known, "declare it under 'types'")


def _piece(node: Scalar, text: str, start: int) -> Scalar:
    """A piece of an expression, located where it stands on the line."""
    column = node.at.column + start + len(text) - len(text.lstrip())
    return replace(node, text=text.strip(), at=replace(node.at, column=column))


def _split(node: Scalar, text: str, offset: int) -> list[Scalar]:
    """The pieces between the commas that are outside any `<>`."""
    pieces, depth, start = [], 0, 0
    for mark in re.finditer(r"[<>,]", text):
        depth += (mark[0] == "<") - (mark[0] == ">")
        if mark[0] == "," and not depth:
            pieces.append(_piece(node, text[start : mark.start()], offset + start))
            start = mark.end()
    return [*pieces, _piece(node, text[start:], offset + start)]
