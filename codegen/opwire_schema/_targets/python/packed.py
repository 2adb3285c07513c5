"""Spell a packed layout in Python: its reader and its writer."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from ..._model.expressions import Variable
from ..._model.nesting import deep_types
from ..._model.schema import (
    Enum,
    Field,
    Record,
    Schema,
    Size,
    Union,
    Variant,
    cases_of,
    number_of,
)
from ..._model.types import (
    U32,
    Bool,
    Bytes,
    Counted,
    Float,
    Integer,
    Length,
    Named,
    Number,
    String,
    Until,
)
from ..._model.versions import distinct_versions
from ..._wires import layout_of
from ..._wires.layout import (
    Bits,
    Count,
    Frame,
    Items,
    Maybe,
    Pair,
    Part,
    Sentinel,
    Stored,
    Unused,
    core_of,
)
from . import literals
from .classes import accepting
from .names import Names
from .packed_table import entry, field_entries, none_at, size_entry
from .scope import OutsideScope


@dataclass(frozen=True, slots=True)
class Step:
    """One statement of a record's reader, and one of its writer."""

    read: str
    write: str


@dataclass(frozen=True, slots=True)
class Block:
    """Steps that run where the file's version is in a range, or else always."""

    steps: list[Step]
    versions: Step | None = None  # the condition
    otherwise: Step | None = None


@dataclass(frozen=True, slots=True)
class RecordCodec:
    name: str
    key: str  # its name in the schema, as a literal
    tag: int | None
    is_deep: bool
    entries: list[str]  # in the engine's table
    attributes: str
    blocks: list[Block] = field(default_factory=list)
    # For each group of fields that is packed at once: its class and arguments, by name.
    groups: dict[str, tuple[str, list[str]]] = field(default_factory=dict)
    defaults: dict[str, str] = field(default_factory=dict)  # of versioned attributes


@dataclass(frozen=True, slots=True)
class ChoiceCodec:
    name: str
    key: str
    width: Integer
    fallback: int | None
    absent: int | None
    variants: list[RecordCodec]
    members: dict[int, str]
    versions: dict[int, tuple[int, int | None]]
    size: Size | None
    unknown: tuple[str, str] | None  # its key and its class


def describe_packed(schema: Schema, names: Names) -> dict[str, object]:
    codecs, declared = _Codecs(schema, names), schema.own_types()
    root = codecs.layout.root
    return {
        "records": [codecs.record(d) for d in declared if isinstance(d, Record)],
        "unions": [codecs.choice(d) for d in declared if isinstance(d, Union)],
        "enums": [codecs.choice(d) for d in declared if isinstance(d, Enum)],
        "magic": schema.magic and repr(schema.magic.value),
        "version": schema.version,
        "layouts": distinct_versions(schema),
        "overlong": schema.overlong,
        "number": _number,
        "size": _size,
        "size_entry": size_entry,
        "decode_root": codecs.function(root, "r"),
        "encode_root": codecs.function(root, "w"),
        "root_entry": entry(root, OutsideScope(schema, names)),
    }


class _Codecs:
    """In its methods, `side` is the variable at hand: "r" reads, and "w" writes."""

    def __init__(self, schema: Schema, names: Names) -> None:
        self.layout = layout_of(schema)
        self._schema, self._names = schema, names
        self._scope = OutsideScope(schema, names)
        self._deep = deep_types(schema)  # these nest by yielding steps, not by calls

    def is_deep(self, stored: Stored) -> bool:
        core = core_of(stored)
        return isinstance(core, Named) and core.name in self._deep

    def choice(self, choice: Union | Enum) -> ChoiceCodec:
        cases = cases_of(choice)
        absent = number_of(choice, choice.absent) if isinstance(choice, Enum) else None
        unknown = choice.unknown if isinstance(choice, Union) else None
        return ChoiceCodec(
            name=self._names.classes[choice.name],
            key=literals.string(choice.name),
            width=choice.width,
            fallback=number_of(choice, choice.fallback),
            absent=absent,
            variants=[
                self.record(v, choice) for v in cases.values() if isinstance(v, Variant)
            ],
            members={
                n: (
                    "None"
                    if n == absent
                    else self._scope.value(Named(choice.name), m.name)
                )
                for n, m in cases.items()
                if not isinstance(m, Variant)
            },
            versions={
                n: (case.since or 0, case.until)
                for n, case in cases.items()
                if case.is_versioned
            },
            size=choice.size if isinstance(choice, Union) else None,
            unknown=(
                (literals.string(unknown.name), self._scope.declared(unknown.name))
                if unknown
                else None
            ),
        )

    def record(self, record: Record, union: Union | Enum | None = None) -> RecordCodec:
        parts, attributes = self.layout.parts_of(record), self._names.fields(record)
        codec = RecordCodec(
            name=self._names.classes[record.name],
            key=literals.string(record.name),
            tag=record.tag if isinstance(record, Variant) else None,
            is_deep=(union or record).name in self._deep
            and any(self.is_deep(part.stored) for part in parts),
            attributes=", ".join(f"{name}_" for name in attributes.values()),
            entries=[*field_entries(record, parts, self._scope)],
        )
        for group in _groups(parts):
            if len(group) == 1 and not record.bits:
                codec.blocks.append(self._block(codec, group[0], attributes))
                continue
            if record.bits:
                method, name = "bits", f"bits_of_{codec.name}"
                fields = [f'({_key(p)}, "{p.field.type}")' for p in group]
                codec.groups[name] = "layout.Bits", [_number(record.bits), *fields]
            else:
                serial = len(codec.groups) + 1 if codec.groups else ""
                method, name = "numbers", f"run{serial}_of_{codec.name}"
                fields = [f"({_key(p)}, {_number(p.stored)})" for p in group]
                codec.groups[name] = "n.Run", fields
            values = ", ".join(f"value.{attributes[p.field.name]}" for p in group)
            targets = ", ".join(f"{attributes[p.field.name]}_" for p in group)
            targets = targets if len(group) > 1 else f"[{targets}]"
            read = f"{targets} = r.{method}(_tables.{name})"
            write = f"w.{method}(_tables.{name}, {values})"
            codec.blocks.append(Block([Step(read, write)]))
        return codec

    def _block(self, codec: RecordCodec, part: Part, names: dict[str, str]) -> Block:
        field, key = part.field, _key(part)
        steps = [self._step(part, names, codec.is_deep)]
        if field.align != 1:
            steps.append(
                Step(f"r.align({field.align}, {key})", f"w.align({field.align})")
            )
        if not field.is_versioned:
            return Block(steps)
        versions = Step(_in_versions(field, "r"), _in_versions(field, "w"))
        if not field.default:  # a count
            return Block(steps, versions)
        attribute, type_ = literals.string(names[field.name]), field.value_type
        given = self._scope.value(type_, field.default.value)
        codec.defaults[attribute] = accepting(type_, given, self._scope)
        value = f"value.{names[field.name]}"
        default = f"_tables.defaults_of_{codec.name}[{attribute}]"
        otherwise = Step(
            f"{names[field.name]}_ = {default}", f"w.omit({value}, {default}, {key})"
        )
        return Block(steps, versions, otherwise)

    def _step(self, part: Part, attributes: dict[str, str], yields: bool) -> Step:
        stored, key = part.stored, _key(part)
        if isinstance(stored, Unused):
            filler = literals.number(stored.filler, "_accept")
            arguments = f"{_number(stored.type)}, {filler}, {key}"
            return Step(f"r.unused({arguments})", f"w.number({arguments})")
        if isinstance(stored, Count):
            count, kind = self._length(Counted(Variable(part.field.name))), _number(
                stored.type
            )
            first = stored.counted[0]
            measured = f"value.{attributes[first]}, {literals.string(first)}"
            read, write = f"r.length({kind}, {key})", f"w.count({kind}, {measured})"
            return Step(f"{count} = {read}", f"{count} = {write}")
        value, local = (
            f"value.{attributes[part.field.name]}",
            f"{attributes[part.field.name]}_",
        )
        if self.is_deep(stored) and not yields:
            read, write = (
                f"{s}.descend({key}, {self.function(stored, s)}" for s in "rw"
            )
            return Step(f"{local} = {read})", f"{write}, {value})")
        if self.is_deep(stored):
            read, write = (f"yield {key}, {self.function(stored, s)}" for s in "rw")
            return Step(f"{local} = {read}", f"{write}, {value}")
        read, write = self._call(stored, "r", key), self._call(stored, "w", value, key)
        return Step(f"{local} = {read}", write)

    def function(self, stored: Stored, side: str) -> str:
        """A function that reads or writes a whole value: an item, or the root."""
        match stored:
            case Named(name) | Sentinel(name, 0):
                verb = "decode" if side == "r" else "encode"
                if name not in self._names.imported:
                    return f"{verb}_{self._names.classes[name]}"
                module, python = self._names.imported[name]
                inner = "_deserializer" if side == "r" else "_serializer"
                return f"{module}.{inner}.{verb}_{python}"
        if side == "r":
            return f"lambda r: {self._call(stored, side)}"
        return f"lambda w, item: {self._call(stored, side, 'item')}"

    def _call(self, stored: Stored, side: str, *given: str) -> str:
        """`given` has the value, if it is written, and then any key."""

        def call(method: str, *first: str, **options: object) -> str:
            named = (f"{key}={value}" for key, value in options.items() if value)
            return f"{side}.{method}({', '.join([*first, *given, *named])})"

        match stored:
            case Bool():
                return call("boolean")
            case String(length) | Bytes(length):
                method = "string" if isinstance(stored, String) else "blob"
                return call(method, length=self._length(length))
            case Named(name) if isinstance(self._schema.types[name], Record):
                return call("field", self.function(stored, side))
            case Named(name) | Sentinel(name):
                none = none_at(stored.depth) if isinstance(stored, Sentinel) else ""
                arguments = ", ".join([side, *given, *[f"none={none}"] * bool(none)])
                return f"{self.function(Named(name), side)}({arguments})"
            case Maybe(item, depth, rest):
                each = self.function(item, side)
                return call("optional", each, none=none_at(depth), rest=rest)
            case Frame(item, size):
                return call("sized", self.function(item, side), _size(size))
            case Items(Pair(key, item), count):
                method = "deep_mapping" if self.is_deep(item) else "mapping"
                both = self.function(key, side), self.function(item, side)
                return call(method, *both, length=self._length(count))
            case Items(item, count, empty):
                spelled, each = self._length(count), self.function(item, side)
                is_plain = isinstance(count, int | Counted) or _suits_struct(count)
                if _suits_struct(item) and is_plain:
                    return call("vector", _number(item), length=spelled)
                if item == String() and not spelled:
                    return call("strings")
                if self.is_deep(item):
                    return call("deep_items", each, length=spelled, empty=empty)
                if empty and side == "r":
                    return call("repeated", each, length=spelled)
                return call("items", each, length=spelled, empty=empty)
        return call("number", _number(stored))

    def _length(self, length: Length | int) -> str:
        """Nothing for the default."""
        match length:
            case int():
                return str(length)
            case Integer():
                return _number(length) * (length != U32)
            case Counted(Variable(name)):
                return f"count_{name}"
            case Until(variant):
                return self._scope.declared(variant)
        return literals.string(str(length))


def _groups(parts: tuple[Part, ...]) -> Iterator[list[Part]]:
    """Bit fields together, adjacent numbers of one byte order too, the rest alone."""

    def group_of(part: Part) -> object:
        stored, is_plain = part.stored, part.field.align == 1
        if _suits_struct(stored) and is_plain and not part.field.is_versioned:
            return str(stored).endswith("be")
        return Bits if isinstance(stored, Bits) else part

    return (list(group) for _, group in groupby(parts, group_of))


def _suits_struct(stored: object) -> bool:
    """Whether Python's `struct` has a code for it."""
    if isinstance(stored, Float):
        return not stored.is_bfloat
    return isinstance(stored, Number) and 0 < stored.encoding.size <= 8


def _in_versions(field: Field, side: str) -> str:
    if field.until is None:
        return f"{side}.version >= {field.since}"
    return f"{field.since} <= " * bool(field.since) + f"{side}.version <= {field.until}"


def _key(part: Part) -> str:
    return literals.string(part.field.name)


def _number(number: object) -> str:
    return f"n.{str(number).upper()}"


def _size(size: Size) -> str:
    scale = f", unit={size.unit}" * (size.unit != 1) + f", plus={size.plus}" * bool(
        size.plus
    )
    return f"layout.Size({_number(size.type)}{scale})"
