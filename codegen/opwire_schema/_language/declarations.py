"""Read records, unions and enums, each on its own."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TypedDict

from .._base.limits import CASES, FIELDS
from .._base.problems import Location
from .._model.schema import (
    Declaration,
    Enum,
    Field,
    Member,
    Record,
    Slot,
    Union,
    Variant,
)
from .._model.types import INTEGERS, NUMBERS, U16
from .._wires.interface import Wire
from .expressions import read_signature, read_type
from .reading import Reading
from .tree import Items, Node, Pairs, Scalar

_COMMON = ("doc", "was")


class _Common(TypedDict):
    name: str
    at: Location
    doc: str
    was: tuple[str, ...]


class Declarations:
    """Reads the entries under `types`, keeping as much of a faulty one as it can."""

    def __init__(self, reading: Reading, declared: Collection[str], wire: Wire) -> None:
        self.reading = reading
        self.wire = wire
        self.declared = declared
        # A default can be read only once all types are: by (record, field) till then.
        self.defaults: dict[tuple[str, str], Node] = {}
        # Types and variants that lost a part to a fault, and so cannot be judged whole.
        self.incomplete: set[str] = set()

    def read(self, key: Scalar, node: Node) -> Declaration | None:
        before = len(self.reading.problems)
        given = {k.text for k, _ in node.pairs} if isinstance(node, Pairs) else set()
        declaration: Declaration | None = None
        if given & {"union", "variants"}:
            declaration = self.union(key, node)
        elif given & {"enum", "values"}:
            declaration = self.enum(key, node)
        elif isinstance(node, Pairs):
            keys = self.reading.keys(node, key.text, ["fields"], _COMMON)
            fields = self.fields(keys.get("fields"), key.text)
            declaration = Record(**self.common(key, keys, key.text), fields=fields)
        else:
            wanted = "a mapping with 'fields', 'union' or 'enum'"
            self.reading.expected(node, key.text, wanted)
        if len(self.reading.problems) > before:
            self.incomplete.add(key.text)
        return declaration

    def common(self, key: Scalar, keys: dict[str, Node], owner: str) -> _Common:
        doc = self.reading.text(keys.get("doc"), owner) or ""
        node = keys.get("was")
        names = node.items if isinstance(node, Items) else [node]
        was = tuple(filter(None, (self.reading.name(each, owner) for each in names)))
        return {"name": key.text, "at": key.at, "doc": doc.strip(), "was": was}

    def named(
        self, node: Node | None, owner: str, noun: str
    ) -> Iterator[tuple[Scalar, Node]]:
        pairs = self.reading.pairs(node, owner, noun)
        most = FIELDS if noun in ("field", "slot") else CASES
        if len(pairs) > most:
            message = f"it has more than {most:,} {noun}s, which is the limit"
            self.reading.stop(pairs[most][0].at, owner, message)
        for key, value in pairs:
            self.reading.name(key, owner)
            yield key, value

    def fields(self, node: Node | None, record: str) -> tuple[Field, ...]:
        reading, fields = self.reading, []
        for key, value in self.named(node, record, "field"):
            owner = f"{record}.{key.text}"
            optional = ["default", "slot", "explicit", *_COMMON]
            keys = reading.short_or_long(value, owner, "type", optional)
            common = self.common(key, keys, owner)
            slot = None
            if "slot" in keys:
                slot = reading.integer(keys["slot"], owner, "slot", U16)
            is_explicit = reading.flag(keys.get("explicit"), owner, "'explicit'")
            if "type" in keys and (
                type_ := read_type(reading, keys["type"], owner, self.declared)
            ):
                fields.append(
                    Field(**common, type=type_, slot=slot, is_explicit=is_explicit)
                )
                if "default" in keys:
                    self.defaults[record, key.text] = keys["default"]
        return tuple(fields)

    def enum(self, key: Scalar, node: Node) -> Enum:
        reading, name = self.reading, key.text
        optional = ["fallback", "absent", "reserved", *_COMMON]
        keys = reading.keys(node, name, ["enum", "values"], optional)
        numbers = _Numbering(reading, name, "value", keys.get("enum"), keys)
        entries = list(self.named(keys.get("values"), name, "value"))
        members = []
        for member, value in entries:
            owner = f"{name}.{member.text}"
            parts = self.reading.short_or_long(value, owner, "value", _COMMON)
            common = self.common(member, parts, owner)
            number = numbers.take(parts.get("value"), owner, member.text)
            members.append(Member(**common, value=number))
        names = [member.name for member in members]
        absent = reading.choice(keys.get("absent"), name, "value", names)
        is_listed = isinstance(keys.get("values"), Items)  # which is reported already
        if "values" in keys and not is_listed and not set(names) - {absent}:
            reading.report(keys["values"].at, name, "an enum needs at least one value")
        return Enum(
            **self.common(key, keys, name),
            width=numbers.width,
            members=tuple(sorted(members, key=lambda member: member.value)),
            reserved=numbers.reserved,
            fallback=reading.choice(keys.get("fallback"), name, "fallback", names),
            absent=absent,
        )

    def union(self, key: Scalar, node: Node) -> Union:
        reading, name = self.reading, key.text
        optional = ["reserved", "slots", "fallback", *_COMMON]
        keys = reading.keys(node, name, ["union", "variants"], optional)
        tags = _Numbering(reading, name, "tag", keys.get("union"), keys)
        slots = self.slots(keys.get("slots"), name)
        variants = [
            _with_slot_renames(self.variant(variant, value, tags), slots)
            for variant, value in self.named(keys.get("variants"), name, "variant")
        ]
        if (
            "variants" in keys
            and not variants
            and not isinstance(keys["variants"], Items)
        ):
            message = "a union needs at least one variant"
            reading.report(keys["variants"].at, name, message)
        names = [variant.name for variant in variants]
        union = Union(
            **self.common(key, keys, name),
            width=tags.width,
            variants=tuple(sorted(variants, key=lambda variant: variant.tag)),
            reserved=tags.reserved,
            slots=slots,
            fallback=reading.choice(keys.get("fallback"), name, "fallback", names),
        )
        if union.fallback and (fault := self.wire.check_fallback(union)):
            reading.report(keys["fallback"].at, name, fault)
        return union

    def variant(self, key: Scalar, node: Node, tags: "_Numbering") -> Variant:
        reading, name = self.reading, key.text
        optional = ["fields", "group", "operands", "results", *_COMMON]
        keys = self.reading.short_or_long(node, name, "tag", optional)
        operands = read_signature(reading, keys.get("operands"), name)
        results = read_signature(reading, keys.get("results"), name)
        return Variant(
            **self.common(key, keys, name),
            tag=tags.take(keys.get("tag"), name, name),
            fields=self.fields(keys.get("fields"), name),
            group=reading.text(keys.get("group"), name),
            operands=operands,
            results=results or (operands and (("result",),)),
        )

    def slots(self, node: Node | None, union: str) -> tuple[Slot, ...]:
        reading = self.reading
        slots = []
        for key, value in self.named(node, union, "slot"):
            owner = f"{union}.{key.text}"
            keys = reading.keys(value, owner, ["type", "unused"], _COMMON)
            common = self.common(key, keys, owner)
            if name := reading.choice(keys.get("type"), owner, "slot type", NUMBERS):
                type_, unused = NUMBERS[name], None
                if "unused" in keys:
                    unused = reading.number(keys["unused"], owner, "value", type_)
                unused = 0 if unused is None else unused
                slots.append(Slot(**common, type=type_, unused=unused))
        return tuple(slots)


def _with_slot_renames(variant: Variant, slots: tuple[Slot, ...]) -> Variant:
    """A slot's `was` holds for every field that names the slot."""
    was = {slot.name: slot.was for slot in slots}
    fields = (replace(f, was=f.was or was.get(f.name, ())) for f in variant.fields)
    return replace(variant, fields=tuple(fields))


class _Numbering:
    """The tags of one union, or the values of one enum."""

    def __init__(
        self,
        reading: Reading,
        owner: str,
        noun: str,
        width: Node | None,
        keys: dict[str, Node],
    ) -> None:
        self.reading = reading
        self.noun = noun
        self.owner = owner
        if width and not isinstance(width, Scalar):
            reading.expected(width, owner, f"the type of its {noun}s, such as u8")
            width = None
        name = reading.choice(width, owner, "integer type", INTEGERS)
        self.width = INTEGERS[name or "i64"]
        numbers = (
            reading.integer(item, owner, f"reserved {noun}", self.width)
            for item in reading.items(keys.get("reserved"), owner)
        )
        self.reserved = frozenset(n for n in numbers if n is not None)
        self.taken: dict[int, tuple[str, Location]] = {}

    def take(self, node: Node | None, owner: str, name: str) -> int:
        """Give `name` the number at `node`. After a fault, the result is a stand-in."""
        if node is None:
            return 0
        whose = f", the type of {self.owner}'s {self.noun}s"
        number = self.reading.integer(node, owner, self.noun, self.width, whose)
        if number is None:
            return 0
        if number in self.reserved:
            fault = f"{self.noun} {number} is reserved"
        elif number in self.taken:
            holder, at = self.taken[number]
            fault = f"repeated {self.noun} {number}: {holder} has it on line {at.line}"
        else:
            self.taken[number] = name, node.at
            return number
        self.reading.report(node.at, owner, f"{fault}; choose one that is not in use")
        return number
