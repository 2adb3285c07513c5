"""Spell a packed layout in Python: its reader, its writer and the engine's table."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from ..._model.nesting import depths
from ..._model.schema import Enum, Record, Schema, Union, Variant, cases_of, number_of
from ..._model.types import U32, Bool, Bytes, Float, Integer, Named, Number, String
from ..._wires import layout_of
from ..._wires.layout import Items, Maybe, Part, Sentinel, Stored, Unused, core_of
from . import literals
from .names import Names
from .scope import OutsideScope

# Values nest by plain calls up to this many levels, and beyond it by yielding steps.
_SHALLOW = 64


@dataclass(frozen=True, slots=True)
class Step:
    """One statement of a record's reader, and one of its writer."""

    read: str
    write: str


@dataclass(frozen=True, slots=True)
class RecordCodec:
    name: str
    key: str  # its name in the schema, as a literal
    tag: int | None
    is_deep: bool
    steps: list[Step]
    runs: dict[str, list[str]]  # the fields of each, by its name
    entries: list[str]  # in the engine's table


@dataclass(frozen=True, slots=True)
class ChoiceCodec:
    name: str
    key: str
    width: Integer
    fallback: int | None
    absent: int | None
    variants: list[RecordCodec]
    members: dict[int, str]


def describe_packed(schema: Schema, names: Names) -> dict[str, object]:
    codecs, declared = _Codecs(schema, names), schema.own_types()
    root = codecs.layout.root
    return {
        "records": [codecs.record(d) for d in declared if isinstance(d, Record)],
        "unions": [codecs.choice(d) for d in declared if isinstance(d, Union)],
        "enums": [codecs.choice(d) for d in declared if isinstance(d, Enum)],
        "magic": schema.magic and repr(schema.magic.value),
        "version": schema.version,
        "number": _number,
        "decode_root": codecs.function(root, "r"),
        "encode_root": codecs.function(root, "w"),
        "root_entry": _entry(root),
        "is_deep": codecs.is_deep(root),
    }


class _Codecs:
    """In its methods, `side` is the variable at hand: "r" reads, and "w" writes."""

    def __init__(self, schema: Schema, names: Names) -> None:
        self.layout = layout_of(schema)
        self._schema, self._names = schema, names
        self._scope = OutsideScope(schema, names)
        self._shallow = {name for name, n in depths(schema).items() if n <= _SHALLOW}

    def is_deep(self, stored: Stored) -> bool:
        core = core_of(stored)
        return isinstance(core, Named) and core.name not in self._shallow

    def choice(self, choice: Union | Enum) -> ChoiceCodec:
        cases = cases_of(choice)
        absent = number_of(choice, choice.absent) if isinstance(choice, Enum) else None
        return ChoiceCodec(
            name=self._names.classes[choice.name],
            key=literals.string(choice.name),
            width=choice.width,
            fallback=number_of(choice, choice.fallback),
            absent=absent,
            variants=[self.record(v) for v in cases.values() if isinstance(v, Variant)],
            members={
                n: (
                    "None"
                    if n == absent
                    else self._scope.value(Named(choice.name), m.name)
                )
                for n, m in cases.items()
                if not isinstance(m, Variant)
            },
        )

    def record(self, record: Record) -> RecordCodec:
        name, parts = self._names.classes[record.name], self.layout.parts_of(record)
        attributes = self._names.fields(record)
        steps, runs = [], dict[str, list[str]]()
        for group in _runs(parts):
            values = ", ".join(f"value.{attributes.get(p.field.name)}" for p in group)
            if len(group) == 1:
                steps.append(self._step(group[0], values))
                continue
            run = f"run{len(runs) + 1 if runs else ''}_of_{name}"
            runs[run] = [f"({_key(p)}, {_number(p.stored)})" for p in group]
            read = f"{values} = r.numbers(_tables.{run})"
            steps.append(Step(read, f"w.numbers(_tables.{run}, {values})"))
        return RecordCodec(
            name=name,
            key=literals.string(record.name),
            tag=record.tag if isinstance(record, Variant) else None,
            is_deep=any(self.is_deep(part.stored) for part in parts),
            steps=steps,
            runs=runs,
            entries=[
                f"{literals.string(attributes.get(key, f'({key})'))}: {_entry(stored)}"
                for key, stored in ((p.field.name, p.stored) for p in parts)
            ],
        )

    def _step(self, part: Part, value: str) -> Step:
        stored, key = part.stored, _key(part)
        if isinstance(stored, Unused):
            filler = literals.number(stored.filler, "_accept")
            arguments = f"{_number(stored.type)}, {filler}, {key}"
            return Step(f"r.unused({arguments})", f"w.number({arguments})")
        if self.is_deep(stored):
            read, write = (f"yield {key}, {self.function(stored, s)}" for s in "rw")
            return Step(f"{value} = {read}", f"{write}, {value}")
        read, write = self._call(stored, "r", key), self._call(stored, "w", value, key)
        return Step(f"{value} = {read}", write)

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
            case String(prefix) | Bytes(prefix):
                method = "string" if isinstance(stored, String) else "blob"
                return call(method, prefix=_unless_default(prefix))
            case Named(name) if isinstance(self._schema.types[name], Record):
                return call("field", self.function(stored, side))
            case Named(name) | Sentinel(name):
                none = _none(stored.depth) if isinstance(stored, Sentinel) else ""
                arguments = ", ".join([side, *given, *[f"none={none}"] * bool(none)])
                return f"{self.function(Named(name), side)}({arguments})"
            case Maybe(item, depth):
                return call("optional", self.function(item, side), none=_none(depth))
            case Items(item, length, empty):
                count, each = _unless_default(length), self.function(item, side)
                if isinstance(item, Number):
                    return call("vector", _number(item), count=count)
                if item == String() and not count:
                    return call("strings")
                if self.is_deep(item):
                    return call("deep_items", each, count=count, empty=empty)
                if empty and side == "r":
                    return call("repeated", each, count=count)
                return call("items", each, count=count, empty=empty)
        return call("number", _number(stored))


def _runs(parts: tuple[Part, ...]) -> Iterator[list[Part]]:
    """Adjacent numbers of one byte order together, and every other part alone."""

    def run_of(part: Part) -> str | Part:
        stored = part.stored
        return stored.encoding.order if isinstance(stored, Integer | Float) else part

    return (list(group) for _, group in groupby(parts, run_of))


def _entry(stored: Stored) -> str:
    """A type in the engine's table. An engine declines a name that it does not know."""
    match stored:
        case Unused(number, filler):
            parts = ['"unused"', _entry(number), literals.number(filler, "_accept")]
        case Sentinel(name, 0):
            return literals.string(name)
        case Sentinel(name, depth):
            parts = ['"absent"', literals.string(name), _none(depth)]
        case Maybe(item, depth):
            parts = ['"optional"', _entry(item), _none(depth)]
        case Items(item, int(length), empty):
            parts = ['"array"', _entry(item), str(length), '"empty"' * empty]
        case Items(item, count, empty):
            kind = "list" if count == U32 else f"list<{count}>"
            parts = [literals.string(kind), _entry(item), '"empty"' * empty]
        case _:
            return literals.string(str(stored))
    return literals.tuple_of([*filter(None, parts)])


def _key(part: Part) -> str:
    return literals.string(part.field.name)


def _number(number: object) -> str:
    return f"n.{str(number).upper()}"


def _unless_default(count: Integer | int) -> str:
    return str(count) if isinstance(count, int) else _number(count) * (count != U32)


def _none(depth: int) -> str:
    return f"_values.NestedNone({depth})" if depth else ""
