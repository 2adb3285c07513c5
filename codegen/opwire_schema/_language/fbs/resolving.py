"""Say what .fbs files declare as a tree of the schema language, for its loader.

Each node keeps its place in the .fbs file, so the loader's messages point there.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from ..._base.limits import NAMESPACE_NESTING
from ..._base.problems import Location, SourceError, suggest
from ..._model.schema import Loading
from ..reading import Reading
from ..tree import Items, Node, Pairs, Scalar
from .including import read_files
from .names import Names, package_of
from .syntax import Attributes, Definition, Entry, File
from .tokens import Token
from .vocabulary import ATTRIBUTES, NESTED_ALIGNMENT, TYPES, UNSUPPORTED

_WHOLE = re.compile(r"[-+]?(?:(0[xX][0-9a-fA-F]{1,64})|[0-9]{1,64})")

# A mapping's values. Text and True stand where the mapping does; None is left out.
_Keys: TypeAlias = dict[str, Node | str | bool | None]


def fbs_tree(
    path: Path, content: bytes, read: Callable[[Path], bytes], how: Loading
) -> tuple[Pairs, tuple[str, ...]]:
    """The tree, and the files that `path` includes."""
    files = read_files(path, content, read, how.include_folders)
    main, start = files[path], Location(str(path), 1, 1)
    root = main.root
    if how.root_type:
        root = Token("name", how.root_type, start), main.namespace
    resolver = _Resolver([*files.values()], root[1] if root else main.namespace)
    reading, names = resolver.reading, resolver.names

    keys: _Keys = {"package": package_of(path), "doc": main.doc or None}
    keys["wire"] = "flatbuffers"
    if identifier := main.identifier:
        keys["magic"] = _magic(identifier)
    keys["size_prefixed"] = how.is_size_prefixed
    keys["root"] = "null"
    if root and (found := names.find(*root, "root_type")):
        keys["root"] = _word(root[0], names.of(found))
    keys["types"] = _named(start, map(resolver.definition, names.definitions.values()))
    if reading.problems:
        raise SourceError(reading.problems)
    return _mapping(start, keys), tuple(map(str, files))[1:]


def _word(token: Token, text: object) -> Scalar:
    return Scalar(token.at, str(text), plain=True)


def _mapping(at: Location, keys: _Keys) -> Pairs:
    def node(value: Node | str | bool) -> Node:
        if isinstance(value, str | bool):
            return Scalar(at, "true" if value is True else str(value), plain=True)
        return value

    given = ((k, v) for k, v in keys.items() if v is not None and v is not False)
    return Pairs(at, tuple((Scalar(at, k, plain=True), node(v)) for k, v in given))


def _named(at: Location, entries: Iterable[tuple[Scalar, _Keys]]) -> Pairs:
    """An entry with one key is written in short, as its value alone."""
    pairs = []
    for name, keys in entries:
        node = _mapping(name.at, keys)
        is_short = len(node.pairs) == 1 and isinstance(node.pairs[0][1], Scalar)
        pairs.append((name, node.pairs[0][1] if is_short else node))
    return Pairs(at, tuple(pairs))


def _magic(identifier: Token) -> Node:
    raw = identifier.text.encode()
    if raw.isalnum() and not raw.startswith(b"0x"):
        return Scalar(identifier.at, identifier.text, plain=False)
    return _mapping(identifier.at, {"hex": Scalar(identifier.at, raw.hex(), False)})


def _whole(text: str) -> int | None:
    """Unlike in C, a leading zero does not make a number octal."""
    match = _WHOLE.fullmatch(text)
    return int(text, 16 if match[1] else 10) if match else None


class _Resolver:
    def __init__(self, files: list[File], home: tuple[str, ...]) -> None:
        self.reading = Reading()
        definitions = [each for file in files for each in file.definitions]
        for each in definitions:
            if len(each.namespace) > NAMESPACE_NESTING:
                message = f"its namespace has more than {NAMESPACE_NESTING} levels"
                self.reading.stop(each.name.at, each.name.text, message)
        self.names = Names(self.reading, definitions, home)
        self.attributes = ATTRIBUTES.union(*(file.attributes for file in files))

    def definition(self, each: Definition) -> tuple[Scalar, _Keys]:
        name = self.names.of(each)
        keys = self.common(each.name, each.attributes, name) | {"deprecated": None}
        if each.kind == "enum":
            keys |= self.enum(each, name)
        elif each.kind == "union":
            keys |= self.union(each, name)
        else:
            keys |= self.record(each, name)
        return _word(each.name, name), keys

    def common(self, name: Token, attributes: Attributes, owner: str) -> _Keys:
        for word, (token, _) in attributes.items():
            if word in UNSUPPORTED:
                message = f"{token} is not supported: references here have 32 bits"
                self.reading.report(token.at, owner, message)
            elif word not in self.attributes:
                declare = f'declare it first: attribute "{word}";'
                hint = suggest(word, sorted(self.attributes), declare)
                self.reading.report(token.at, owner, f"unknown attribute {token}{hint}")
        keys: _Keys = {"doc": name.doc or None}
        if was := self.value(attributes, "was", owner):
            earlier = (_word(was, each) for each in was.text.replace(",", " ").split())
            keys["was"] = Items(was.at, tuple(earlier))
        if "deprecated" in attributes:
            reason = attributes["deprecated"][1]
            keys["deprecated"] = reason.text if reason else "no longer in use"
        return keys

    def value(self, attributes: Attributes, word: str, owner: str) -> Token | None:
        name, value = attributes.get(word, (None, None))
        if name and not value:
            self.reading.report(name.at, owner, f"{word} needs a value: ({word}: ...)")
        return value

    def number(self, token: Token | None, owner: str) -> Scalar | None:
        if token and (number := _whole(token.text)) is not None:
            return _word(token, number)
        if token:
            self.reading.report(
                token.at, owner, f"expected a whole number, found {token}"
            )
        return None

    def numbered(self, each: Definition, first: int) -> Iterator[tuple[Entry, Scalar]]:
        """A value without a number has the one after its predecessor's."""
        for entry in each.entries:
            given = self.number(entry.value, each.name.text)
            yield entry, (number := given or _word(entry.name, first))
            first = int(number.text) + 1

    def enum(self, enum: Definition, name: str) -> _Keys:
        assert enum.base
        width, is_flags = TYPES.get(enum.base.text, ""), "bit_flags" in enum.attributes
        if not width.startswith(("i", "u")):
            message = f"expected an integer type, such as ubyte, found {enum.base}"
            self.reading.report(enum.base.at, name, message)
            return {}
        values = []
        for entry, number in self.numbered(enum, 0):
            owner = f"{name}.{entry.name.text}"
            if is_flags and int(number.text) not in range(int(width[1:])):
                message = f"{enum.base.text} has no bit {number.text}"
                self.reading.report(number.at, owner, message)
            elif is_flags:
                number = Scalar(number.at, str(1 << int(number.text)), plain=True)
            keys = {"value": number, **self.common(entry.name, entry.attributes, owner)}
            values.append((_word(entry.name, entry.name.text), keys))
        none: _Keys = {"value": "1" if is_flags else "0"}  # as flatc fills an empty one
        return {
            "enum": _word(enum.base, f"u{width[1:]}" if is_flags else width),
            "flags" if is_flags else "open": True,
            "values": _named(
                enum.name.at, values or [(_word(enum.name, "NONE"), none)]
            ),
        }

    def union(self, union: Definition, name: str) -> _Keys:
        if union.base and TYPES.get(union.base.text) != "u8":
            message = f"a tag of type {union.base.text} is not supported, only ubyte"
            self.reading.report(union.base.at, name, message)
        variants, aliases = [], set()
        for entry, tag in self.numbered(union, 1):
            assert entry.type
            alias, held, found = entry.name.text, "string", None
            owner = f"{name}.{alias}"
            if alias in aliases:
                self.reading.report(
                    entry.name.at, owner, "repeated member; give it an alias"
                )
            aliases.add(alias)
            if entry.type.name.text != "string":
                if entry.type.name.text in TYPES:
                    message = "a member is a table, a struct or a string; put it in one"
                    self.reading.report(entry.type.name.at, owner, message)
                    continue
                if not (
                    found := self.names.find(entry.type.name, union.namespace, owner)
                ):
                    continue
                held = self.names.of(found)
            is_own = found and (entry.type.name is entry.name or alias == held)
            variant = held if is_own else self.names.take(alias, f"{name}_{alias}")
            keys: _Keys = {"tag": tag, "type": _word(entry.type.name, held)}
            keys |= self.common(entry.name, entry.attributes, owner)
            variants.append((_word(entry.name, variant), keys))
        return {
            "union": "u8",
            "open": True,
            "variants": _named(union.name.at, variants),
        }

    def record(self, record: Definition, name: str) -> _Keys:
        is_struct = record.kind == "struct"
        fields = [
            (_word(entry.name, entry.name.text), self.field(record, entry, name))
            for entry in record.entries
        ]
        if not is_struct:
            self.check_ids(record, name, [keys for _, keys in fields])
        align = (
            self.value(record.attributes, "force_align", name) if is_struct else None
        )
        return {
            "struct": is_struct,
            "align": self.number(align, name),
            "fields": _named(record.name.at, fields),
        }

    def check_ids(self, table: Definition, name: str, fields: list[_Keys]) -> None:
        slots = [keys.get("slot") for keys in fields]
        if not any(slots) or not all(fields):
            return
        taken = {-1}
        for entry, slot in zip(table.entries, slots, strict=True):
            if not isinstance(slot, Scalar):
                message = (
                    "it has no id, and other fields do; give one to all or to none"
                )
                self.reading.report(entry.name.at, f"{name}.{entry.name.text}", message)
                return
            assert entry.type
            held = self.names.lookup(entry.type.name.text, table.namespace)
            has_tag = bool(held and held.kind == "union")
            taken |= {int(slot.text), int(slot.text) - has_tag}
        if (gap := min(n + 1 for n in taken if n + 1 not in taken)) < max(taken):
            message = f"no field has id {gap}; keep a removed one as (deprecated)"
            self.reading.report(table.name.at, name, message)

    def field(self, record: Definition, field: Entry, record_name: str) -> _Keys:
        assert field.type
        owner, attributes = f"{record_name}.{field.name.text}", field.attributes
        name, is_list, length = field.type
        item, found = TYPES.get(name.text), None
        if not item:
            if not (found := self.names.find(name, record.namespace, owner)):
                return {}
            item = self.names.of(found)
        is_scalar = not is_list and (
            found.kind == "enum" if found else item != "string"
        )

        type_ = item
        if length:
            count = self.number(length, owner)
            type_ = f"array<{item}; {count and count.text}>"
        elif is_list:
            type_ = "bytes" if item == "u8" else f"list<{item}>"
        if is_scalar and "required" in attributes:
            message = "a scalar cannot be required: an absent one reads as its default"
            self.reading.report(attributes["required"][0].at, owner, message)

        given, default = field.value, None
        is_null = bool(given and given[:2] == ("name", "null"))
        if given and not is_null:
            default = self.default(given, type_, found, owner)
        if record.kind == "struct":
            is_zero = given and (given.text == "false" or not given.text.strip("0."))
            default, is_optional = None if is_zero else default, is_null
        else:
            is_demanded = bool({"required", "key"} & attributes.keys())
            is_demanded &= "deprecated" not in attributes  # so writers leave it out
            is_optional = is_null or not (is_scalar or is_demanded or default or length)

        is_table = record.kind == "table"
        align: Node | str | None = None
        if is_list and not length:
            nested = (
                str(n) for word, n in NESTED_ALIGNMENT.items() if word in attributes
            )
            align = self.number(self.value(attributes, "force_align", owner), owner)
            align = align or next(nested, None)
        slot = self.value(attributes, "id", owner) if is_table else None
        return {
            "type": _word(name, f"optional<{type_}>" if is_optional else type_),
            "default": default,
            "slot": self.number(slot, owner),
            "align": align,
            "key": "key" in attributes and "deprecated" not in attributes,
            **self.common(field.name, attributes, owner),
        }

    def default(
        self, token: Token, type_: str, found: Definition | None, owner: str
    ) -> Node | None:
        is_vector = type_ == "bytes" or type_.startswith("list<")
        if is_vector and token.kind == "mark":
            return (
                Scalar(token.at, "", False) if type_ == "bytes" else Items(token.at, ())
            )
        if type_ == "string" and token.kind == "string":
            return Scalar(token.at, token.text, plain=False)
        if is_vector or type_ == "string" or (found and found.kind != "enum"):
            self.reading.report(token.at, owner, f"{token} cannot be its default")
            return None
        if found:
            words = [
                _word(token, word.rpartition(".")[2] if n is None else n)
                for word in token.text.split()
                for n in [_whole(word)]
            ]
            is_flags = "bit_flags" in found.attributes
            return (
                words[0]
                if len(words) == 1 and not is_flags
                else Items(token.at, (*words,))
            )
        return _word(token, _scalar(token.text.strip(), type_))


def _scalar(text: str, type_: str) -> object:
    """In the spelling of the schema language. Its loader reports what is no number."""
    number = {"true": 1, "false": 0}.get(text, _whole(text))
    if type_ == "bool":
        return text if number is None else str(bool(number)).lower()
    if type_.startswith("f") and text not in ("true", "false"):
        with suppress(ValueError, OverflowError):
            value = float.fromhex(text) if "x" in text.lower() else float(text)
            return value if math.isfinite(value) or text[-1].isalpha() else text
    return text if number is None else number
