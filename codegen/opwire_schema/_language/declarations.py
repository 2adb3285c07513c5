"""Read records, unions and enums, each on its own."""

from collections.abc import Iterator
from dataclasses import replace

from .._base.limits import CASES, FIELDS
from .._base.problems import Location
from .._model.numbers import U32, U64, U128, BitField
from .._model.schema import (
    Alias,
    Declaration,
    Enum,
    Field,
    Member,
    Record,
    Size,
    Slot,
    Union,
    Variant,
)
from .._model.types import U8, U16, Bytes, Integer, Rest, Type
from .._wires.interface import Wire
from .common import LIFETIME, NAMING, Common, read_common
from .fields import FieldReader
from .integers import ENCODINGS, number_or_text
from .operands import read_signature
from .reading import Reading
from .tree import Items, Node, Pairs, Scalar
from .type_reader import TypeReader


class Declarations:
    """Reads the entries under `types`, keeping as much of a faulty one as it can."""

    def __init__(self, reading: Reading, types: TypeReader, wire: Wire) -> None:
        self.reading = reading
        self.wire = wire
        self.types = types
        self.field_reader = FieldReader(reading, types)
        self.defaults = self.field_reader.defaults
        # Types and variants that lost a part to a fault, and so cannot be judged whole.
        self.incomplete: set[str] = set()
        self.by_text: set[str] = set()  # the unions and enums with a number as text

    def read(self, key: Scalar, node: Node) -> Declaration | None:
        before = len(self.reading.problems)
        given = {k.text for k, _ in node.pairs} if isinstance(node, Pairs) else set()
        declaration: Declaration | None = None
        if given & {"union", "variants"}:
            declaration = self.union(key, node)
        elif given & {"enum", "values"}:
            declaration = self.enum(key, node)
        elif isinstance(node, Pairs):
            declaration = self.record(key, node)
        else:
            wanted = "a mapping with 'fields', 'union', 'enum', 'alias' or 'int'"
            self.reading.expected(node, key.text, wanted)
        if len(self.reading.problems) > before:
            self.incomplete.add(key.text)
        return declaration

    def common(self, key: Scalar, keys: dict[str, Node], owner: str) -> Common:
        return read_common(self.reading, key, keys, owner)

    def record(self, key: Scalar, node: Node) -> Record:
        reading, name = self.reading, key.text
        optional = ["bits", "bit_order", "struct", "align", *NAMING]
        keys = reading.keys(node, name, ["fields"], optional)
        fields, bits = self.fields(keys, name)
        return Record(
            **self.common(key, keys, name),
            fields=fields,
            bits=bits,
            is_msb_first=self.is_msb_first(keys, name),
            is_struct=reading.flag(keys.get("struct"), name, "'struct'"),
            align=self.field_reader.alignment(keys.get("align"), name),
        )

    def alias(self, key: Scalar, node: Node) -> Alias | None:
        if node is self.types.alias_nodes[key.text]:
            keys = self.reading.keys(node, key.text, ["int"], (*ENCODINGS, *NAMING))
        else:
            keys = self.reading.keys(node, key.text, ["alias"], NAMING)
        type_ = self.types.alias(key.text)
        return Alias(**self.common(key, keys, key.text), type=type_) if type_ else None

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

    def fields(
        self, keys: dict[str, Node], record: str, has_word: bool = False
    ) -> tuple[tuple[Field, ...], Integer | None]:
        """A record's fields, and the number that they share if they are bit fields."""
        bits = None
        if "bits" in keys:
            bits = self.types.integer(keys["bits"], record, "u64")
        entries = self.named(keys.get("fields"), record, "field")
        return self.field_reader.read(entries, record, has_word or bool(bits)), bits

    def is_msb_first(self, keys: dict[str, Node], owner: str) -> bool:
        node = keys.get("bit_order")
        if node and "bits" not in keys:
            self.reading.report(node.at, owner, "`bit_order` needs `bits` beside it")
        return self.reading.choice(node, owner, "bit order", ("lsb", "msb")) == "msb"

    def enum(self, key: Scalar, node: Node) -> Enum:
        reading, name = self.reading, key.text
        optional = ["fallback", "absent", "reserved", "open", "flags", *NAMING]
        keys = reading.keys(node, name, ["enum", "values"], optional)
        numbers = _Numbering(self, name, "value", keys.get("enum"), keys)
        entries = list(self.named(keys.get("values"), name, "value"))
        members, taken = [], {member.text for member, _ in entries}
        for member, value in entries:
            owner = f"{name}.{member.text}"
            words = "also", *NAMING, *LIFETIME
            parts = reading.short_or_long(value, owner, "value", words)
            common = self.common(member, parts, owner)
            number = numbers.take(parts.get("value"), owner, member.text)
            also = self.further_names(parts.get("also"), owner, taken)
            members.append(Member(**common, value=number, also=also))
        names = [member.name for member in members]
        absent = reading.choice(keys.get("absent"), name, "value", names)
        is_listed = isinstance(keys.get("values"), Items)  # which is reported already
        if "values" in keys and not is_listed and not set(names) - {absent}:
            reading.report(keys["values"].at, name, "an enum needs at least one value")
        is_flags = reading.flag(keys.get("flags"), name, "'flags'")
        return Enum(
            **self.common(key, keys, name),
            width=numbers.width,
            members=tuple(sorted(members, key=lambda member: member.value)),
            reserved=numbers.reserved,
            fallback=reading.choice(keys.get("fallback"), name, "fallback", names),
            absent=absent,
            is_open=reading.flag(keys.get("open"), name, "'open'") or is_flags,
            is_flags=is_flags,
        )

    def further_names(
        self, node: Node | None, owner: str, taken: set[str]
    ) -> tuple[str, ...]:
        """Read an enum value's `also`, and add its names to those `taken`."""
        names = []
        for item in node.items if isinstance(node, Items) else [node] if node else []:
            if (name := self.reading.name(item, owner)) in taken:
                message = f"repeated value {name!r}; rename or remove one"
                self.reading.report(item.at, owner, message)
            elif name:
                taken.add(name)
                names.append(name)
        return tuple(names)

    def union(self, key: Scalar, node: Node) -> Union:
        reading, name = self.reading, key.text
        optional = ["reserved", "slots", "fallback", "size", "unknown", "open", *NAMING]
        optional += ["bits", "bit_order"]
        keys = reading.keys(node, name, ["union", "variants"], optional)
        bits = self.types.integer(keys["bits"], name, "u64") if "bits" in keys else None
        tags = _Numbering(self, name, "tag", keys.get("union"), keys)
        slots = self.slots(keys.get("slots"), name)
        variants = [
            _with_slot_renames(self.variant(variant, value, tags, bool(bits)), slots)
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
            bits=bits,
            is_msb_first=self.is_msb_first(keys, name),
            fallback=reading.choice(keys.get("fallback"), name, "fallback", names),
            size=self.size(keys.get("size"), name),
            unknown=self.unknown(keys.get("unknown"), name, tags.width),
            is_open=reading.flag(keys.get("open"), name, "'open'"),
        )
        if union.fallback and (fault := self.wire.check_fallback(union)):
            reading.report(keys["fallback"].at, name, fault)
        return union

    def size(self, node: Node | None, union: str) -> Size | None:
        if node is None:
            return None
        reading = self.reading
        keys = reading.short_or_long(node, union, "type", ["unit", "plus"])
        type_ = self.types.integer(keys.get("type"), union, "u32")
        unit, plus = (
            reading.integer(keys[word], union, word, U16) if word in keys else None
            for word in ("unit", "plus")
        )
        if (unit or plus) and (type_.stored is not type_):
            reading.expected(
                keys["type"], union, "a type with no `unit` or `plus` of its own"
            )
        if unit == 0:
            reading.expected(keys["unit"], union, "a unit of 1 or more bytes")
        if plus and plus not in type_.bounds:
            reading.expected(keys["plus"], union, f"a number that {type_} can hold")
        return Size(type_, unit or 1, plus or 0)

    def unknown(self, node: Node | None, union: str, tag: Integer) -> Record | None:
        if not node or not (name := self.reading.name(node, union)):
            return None
        if tag.stored.encoding == BitField():  # which a record cannot hold by itself
            whole = next(
                each for each in (U8, U16, U32, U64, U128) if each.bits >= tag.bits
            )
            tag = replace(whole, is_signed=tag.is_signed)
        fields = (
            Field(name="tag", at=node.at, type=tag),
            Field(name="payload", at=node.at, type=Bytes(Rest())),
        )
        doc = f"A variant of {union} that the schema does not list, as it was stored."
        return Record(name=name, at=node.at, doc=doc, fields=fields)

    def variant(
        self, key: Scalar, node: Node, tags: "_Numbering", has_word: bool
    ) -> Variant:
        reading, name = self.reading, key.text
        optional = [
            "fields",
            "type",
            "bits",
            "bit_order",
            "takes",
            "group",
            "operands",
            "results",
            *NAMING,
            *LIFETIME,
        ]
        keys = self.reading.short_or_long(node, name, "tag", optional)
        operands = read_signature(reading, keys.get("operands"), name)
        results = read_signature(reading, keys.get("results"), name)
        fields, bits = self.fields(keys, name, has_word)
        takes = (
            reading.integer(keys["takes"], name, "count", U8) if "takes" in keys else 1
        )
        if takes == 0:
            reading.expected(keys["takes"], name, "a count of 1 or more")
        return Variant(
            **self.common(key, keys, name),
            tag=tags.take(keys.get("tag"), name, name),
            fields=fields,
            bits=bits,
            is_msb_first=self.is_msb_first(keys, name),
            takes=takes or 1,
            group=reading.text(keys.get("group"), name),
            operands=operands,
            results=results or (operands and (("result",),)),
            holds=self.held(keys, name, has_word),
        )

    def held(self, keys: dict[str, Node], variant: str, has_word: bool) -> Type | None:
        if "type" not in keys:
            return None
        if "fields" in keys:
            message = "it has the fields of its 'type'; remove that, or 'fields'"
            self.reading.report(keys["fields"].at, variant, message)
        odd = self.types.odd_width(keys["type"]) if has_word else None
        return odd or self.types.read(keys["type"], variant)

    def slots(self, node: Node | None, union: str) -> tuple[Slot, ...]:
        reading = self.reading
        slots = []
        for key, value in self.named(node, union, "slot"):
            owner = f"{union}.{key.text}"
            keys = reading.keys(value, owner, ["type", "unused"], ["doc", "was"])
            common = self.common(key, keys, owner)
            numbers = self.types.numbers
            if name := reading.choice(keys.get("type"), owner, "slot type", numbers):
                type_, unused = numbers[name], None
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
        declarations: Declarations,
        owner: str,
        noun: str,
        width: Node | None,
        keys: dict[str, Node],
    ) -> None:
        self.reading = reading = declarations.reading
        self.noun = noun
        self.owner = owner
        if width and not isinstance(width, Scalar):
            reading.expected(width, owner, f"the type of its {noun}s, such as u8")
            width = None
        types, self.by_text = declarations.types, declarations.by_text
        self.width = types.odd_width(width) or types.integer(width, owner, "i64")
        numbers = (
            number_or_text(reading, item, owner, f"reserved {noun}", self.width)
            for item in reading.items(keys.get("reserved"), owner)
        )
        self.reserved = frozenset(n for n in numbers if n is not None)
        self.taken: dict[int, tuple[str, Location]] = {}

    def take(self, node: Node | None, owner: str, name: str) -> int:
        """Give `name` the number at `node`. After a fault, the result is a stand-in."""
        if node is None:
            return 0
        whose = f", the type of {self.owner}'s {self.noun}s"
        number = number_or_text(self.reading, node, owner, self.noun, self.width, whose)
        if isinstance(node, Scalar) and node.text[:1].isalpha():
            self.by_text.add(self.owner)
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
