"""Say what .fbs files declare as a tree of the schema language, for its loader.

Each node keeps its place in the .fbs file, so the loader's messages point there.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from ..._base.limits import NAMESPACE_NESTING
from ..._base.problems import Location, SourceError, suggest
from ..._model.schema import Loading
from ..reading import Reading
from ..tree import Items, Node, Pairs, Scalar
from .binding import Bindings
from .defaults import Defaults, is_zero
from .including import Sources
from .names import Names, package_of
from .syntax import Attributes, Definition, Entry, Root
from .tokens import Token, whole_number
from .vocabulary import (
    ATTRIBUTES,
    NESTED,
    NESTED_ALIGNMENT,
    TYPES,
    UNSUPPORTED,
    UNUSED,
    WAS,
    WIRE,
)

# A mapping's values. Text and True stand where the mapping does; None is left out.
_Keys: TypeAlias = dict[str, Node | str | bool | None]


def fbs_tree(
    path: Path, content: bytes, read: Callable[[Path], bytes], how: Loading
) -> tuple[Pairs, tuple[str, ...]]:
    """The tree, and the files that `path` includes."""
    sources = Sources(path, content, read, how.include_folders)
    main, start = sources.main, Location(str(path), 1, 1)
    root = main.root
    if how.root_type:
        root = Root(Token("name", how.root_type, start), main.namespace)
    resolver = _Resolver(sources, root, how)
    reading, names = resolver.reading, resolver.names

    keys: _Keys = {"package": package_of(path), "doc": main.doc or None}
    keys["wire"] = WIRE
    if identifier := main.identifier:
        keys["magic"] = _magic(identifier)
    keys["size_prefixed"] = how.is_size_prefixed
    keys["root"] = "null"
    if root and (found := names.find(*root, "root_type")):
        keys["root"] = _word(root.name, names.of(found))
    keys["types"] = _named(start, map(resolver.definition, names.definitions.values()))
    if reading.problems:
        raise SourceError(reading.problems)
    return _mapping(start, keys), tuple(map(str, sources.paths.values()))[1:]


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
    """A mapping of named entries. One with a single key is just that key's value."""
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


def _with_further_names(
    values: list[tuple[Scalar, _Keys]],
) -> list[tuple[Scalar, _Keys]]:
    """Fold each value of an enum into the first with its number.

    flatc refuses to give the lowest number a second name, so that stays a repeat.
    """
    groups: dict[int, list[tuple[Scalar, _Keys]]] = {}
    for name, keys in values:
        assert isinstance(keys["value"], Scalar)
        groups.setdefault(int(keys["value"].text), []).append((name, keys))
    folded, lowest = [], min(groups, default=0)
    for number, ((name, keys), *others) in groups.items():
        also = Items(name.at, tuple(other for other, _ in others))
        if others and number != lowest:
            folded.append((name, keys | {"also": also}))
        else:
            folded += [(name, keys), *others]
    return folded


class _Resolver:
    def __init__(self, sources: Sources, root: Root | None, how: Loading) -> None:
        self.reading, self.is_historic = Reading(), how.is_historic
        files = [*sources.files.values()]
        definitions = [d for file in sources.nearest_first() for d in file.definitions]
        for each in (statement for file in files for statement in file.statements):
            if len(each.namespace) > NAMESPACE_NESTING:
                message = f"its namespace has more than {NAMESPACE_NESTING} levels"
                self.reading.stop(each.name.at, each.name.text, message)
        self.bindings = Bindings(files, root if how.root_type else None)
        home = (root or sources.main).namespace
        self.names = Names(self.reading, definitions, self.bindings, home)
        self.defaults = Defaults(self.reading, self.names)
        self.ranks = {str(path): rank for rank, path in enumerate(sources.files)}
        # Where each attribute is first declared.
        self.declared = {t.text: t.at for f in files[::-1] for t in f.attributes[::-1]}

    def is_declared(self, attribute: Token) -> bool:
        if attribute.text in ATTRIBUTES or (attribute.text == WAS and self.is_historic):
            return True
        first, use = self.declared.get(attribute.text), attribute.at
        if first and attribute.text == WAS:  # which we advise, so flatc must take it
            return (self.ranks[first.file], first) < (self.ranks[use.file], use)
        return first is not None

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
            elif not self.is_declared(token):
                declare = f'declare it first: attribute "{word}";'
                known = {*ATTRIBUTES, *self.declared, WAS} if word != WAS else set()
                hint = suggest(word, sorted(known - {word}), declare)
                self.reading.report(token.at, owner, f"unknown attribute {token}{hint}")
        keys: _Keys = {"doc": name.doc or None}
        if was := self.value(attributes, WAS, owner):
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
        if token and (number := whole_number(token.text)) is not None:
            return _word(token, number)
        if token:
            self.reading.report(
                token.at, owner, f"expected a whole number, found {token}"
            )
        return None

    def numbered(self, each: Definition, first: int) -> Iterator[tuple[Entry, Scalar]]:
        """Number the entries. One without a number follows its predecessor."""
        for entry in each.entries:
            given = self.number(entry.value, each.name.text)
            yield entry, (number := given or _word(entry.name, first))
            first = int(number.text) + 1

    def width_of(self, enum: Definition) -> str:
        """An enum's integer type, which it may take from an earlier enum."""
        while enum.base and (other := self.bindings.of(enum.base)):
            enum = other
        return TYPES.get(enum.base.text, "") if enum.base else ""

    def enum(self, enum: Definition, name: str) -> _Keys:
        assert enum.base
        width, is_flags = self.width_of(enum), "bit_flags" in enum.attributes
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
        values = _with_further_names(values)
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
            fields = [
                field
                for field, entry in zip(fields, record.entries, strict=True)
                if not {UNUSED, "id"} <= entry.attributes.keys()
            ]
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
            held = self.names.lookup(entry.type.name, table.namespace)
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
        is_null = bool(given and given.text == "null")
        is_null &= is_scalar or bool(given and given.kind == "name")
        if given and not is_null:
            default = self.defaults.read(field, type_, found, record.namespace, owner)
        if record.kind == "struct":
            default = None if default and is_zero(default, found) else default
            is_optional = is_null
        else:
            is_demanded = "required" in attributes
            is_demanded |= "key" in attributes and (is_list or not found)
            is_demanded &= "deprecated" not in attributes  # so writers leave it out
            is_optional = is_null or not (is_scalar or is_demanded or default or length)

        is_table = record.kind == "table"
        align: Node | str | None = None
        if is_list and not length:
            nested = (
                str(n) for word, n in NESTED_ALIGNMENT.items() if word in attributes
            )
            align = self.number(self.value(attributes, "force_align", owner), owner)
            if not align or align.text == "0":  # which flatc's generators ignore
                align = next(nested, None)
        slot = self.value(attributes, "id", owner) if is_table else None
        return {
            "type": _word(name, f"optional<{type_}>" if is_optional else type_),
            "default": default,
            "slot": self.number(slot, owner),
            "align": align,
            "nested": self.nested(record, field, owner) if type_ == "bytes" else None,
            "key": "key" in attributes and "deprecated" not in attributes,
            **self.common(field.name, attributes, owner),
        }

    def nested(self, record: Definition, field: Entry, owner: str) -> Scalar | None:
        """The table that a field's `nested_flatbuffer` names."""
        if not (name := self.value(field.attributes, NESTED, owner)):
            return None
        if self.is_historic and not self.names.lookup(name, record.namespace):
            return None
        root = self.names.find(name, record.namespace, owner)
        return (
            _word(name, self.names.of(root)) if root and root.kind == "table" else None
        )
