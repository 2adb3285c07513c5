"""Work out every type and codec step of a schema, for the templates to lay out."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Protocol

from ..._base.problems import UserError
from ..._model.numbers import Fixed
from ..._model.schema import (
    PRESENT,
    Declared,
    Enum,
    Field,
    Record,
    Schema,
    Union,
    Variant,
    records_of,
)
from ..._model.types import Float, Integer, Named, Number, innermost
from ..._model.versions import spell_versions
from ..._wires import layout_of
from ..._wires.layout import Bits, Count, Part, Unused
from .names import Names, snake_case, spell
from .shapes import Shape, Shapes, number_codec, size_codec

_VARIABLES = "r", "w", "value", "word"  # of the templates' functions


class Language(Protocol):
    """How a language spells types and values. `scope` goes before a declared type."""

    RESERVED_TYPES: Collection[str]
    KEYWORDS: Collection[str]

    def type(self, shape: Shape, names: Names, scope: str) -> str: ...

    def integer(self, value: int, number: Integer) -> str: ...

    def scalar(self, shape: Shape, value: Any) -> str:
        """A number, a bool, a string or bytes."""

    def holding(self, shape: Shape, items: list[str], type_: str) -> str:
        """A list, a map, an array, a box, or an optional of one item or none."""

    def pair(self, key: str, item: str) -> str: ...

    def instance(
        self, union: str | None, name: str, fields: dict[str, str], scope: str
    ) -> str:
        """A record, or a variant of a union."""


@dataclass(frozen=True, slots=True)
class Step:
    """One stored field. A count and an unused slot have no `attribute`."""

    field: Field
    codec: str
    variable: str
    attribute: str = ""
    shape: Shape | None = None
    counted: "Step | None" = None  # the first field that has this count
    bits: Bits | None = None
    default: str = ""  # for the versions that lack it
    has_floats: bool = False  # which `==` does not compare by their bits


@dataclass(frozen=True, slots=True)
class Body:
    """A record or a variant."""

    record: Record
    name: str
    function: str
    steps: list[Step]  # in the order of the wire
    attributes: list[Step]  # in the order of the schema
    word: str = ""  # the codec of the number that its bit fields share
    tag: str = ""


@dataclass(frozen=True, slots=True)
class Choice:
    declared: Union | Enum
    name: str
    codec: str  # of its tag or value
    variants: list[Body]
    members: list[tuple[Declared, str, str]]  # with the name, or "" for none, and value
    size: str = ""
    unknown: Body | None = None


class Plan:
    def __init__(self, schema: Schema, language: Language, target: str) -> None:
        if schema.wire != "packed":
            raise UserError(
                f"{schema.file}: --target {target} serves the packed wire; for this "
                "schema, run `opwire-schema export`, and give the .fbs file to flatc"
            )
        self.schema, self._language, self._layout = schema, language, layout_of(schema)
        self.names = names = Names(schema, language.RESERVED_TYPES, language.KEYWORDS)
        self._shapes = shapes = Shapes(
            schema,
            lambda u, v: language.instance(names.types[u], names.types[v], {}, "t::"),
        )
        self.root, self.max_depth = shapes.of(self._layout.root), shapes.max_depth()
        self.types = {
            name: (
                self._body(each, name)
                if isinstance(each, Record)
                else self._choice(each)
            )
            for name, each in schema.types.items()
        }
        self.inner_first = [self.types[name] for name in shapes.order]
        self.aliases = [
            (alias, shapes.of(layout_of(replace(schema, root=alias.type)).root))
            for alias in schema.aliases.values()
        ]

    def type(self, shape: Shape, scope: str = "") -> str:
        return self._language.type(shape, self.names, scope)

    def value(self, shape: Shape, data: Any, scope: str = "t::") -> str:
        """An expression for a value that is given in the JSON form."""
        language = self._language
        match shape.kind, shape.inner:
            case "named", _:
                return self._declared_value(shape.name, data, scope)
            case "optional", [item]:
                is_double = item.kind == "optional" and isinstance(data, dict)
                held = data[PRESENT] if is_double and [*data] == [PRESENT] else data
                items = [] if data is None else [self.value(item, held, scope)]
            case "map", [key, item]:
                items = [
                    language.pair(self.value(key, k, scope), self.value(item, v, scope))
                    for k, v in (data.items() if isinstance(data, dict) else data)
                ]
            case kind, [item]:
                items = [
                    self.value(item, each, scope)
                    for each in ([data] if kind == "box" else data)
                ]
            case _:
                return language.scalar(shape, data)
        return language.holding(shape, items, self.type(shape, scope))

    def _declared_value(self, name: str, data: Any, scope: str) -> str:
        owner, types = self.schema.types[name], self.names.types
        if isinstance(owner, Enum):
            return f"{scope}{types[name]}::{self.names.members(owner)[data]}"
        record, union = owner, None
        if isinstance(record, Union):
            [(case, data)] = data.items() if isinstance(data, dict) else [(data, {})]
            record, union = (
                next(r for r in records_of(record) if r.name == case),
                types[name],
            )
        stored = {
            part.field.name: part.stored for part in self._layout.parts_of(record)
        }
        attributes = self.names.fields(record)
        fields = {
            attributes[f.name]: self.value(
                self._shapes.of(stored[f.name], name), data[f.name], scope
            )
            for f in record.fields
        }
        return self._language.instance(union, types[record.name], fields, scope)

    def _choice(self, choice: Union | Enum) -> Choice:
        name, codec = self.names.types[choice.name], number_codec(choice.width)
        if isinstance(choice, Enum):
            spelled = self.names.members(choice) | {choice.absent or "": ""}
            members = [
                (
                    each,
                    spelled[each.name],
                    self._language.integer(each.value, choice.width),
                )
                for each in choice.members
            ]
            return Choice(choice, name, codec, [], [*members])
        variants = [
            replace(
                self._body(v, choice.name),
                tag=self._language.integer(v.tag, choice.width),
            )
            for v in choice.variants
        ]
        size = size_codec(choice.size) if choice.size else ""
        unknown = self._body(choice.unknown, choice.name) if choice.unknown else None
        return Choice(choice, name, codec, variants, [], size, unknown)

    def _body(self, record: Record | Variant, owner: str) -> Body:
        parts, attributes = self._layout.parts_of(record), self.names.fields(record)
        reserved = [*_VARIABLES, *self._language.KEYWORDS]
        variables = spell((part.field.name for part in parts), snake_case, reserved)
        steps = {
            p.field.name: self._step(p, owner, attributes, variables) for p in parts
        }
        for part in parts:
            if isinstance(part.stored, Count):
                first = steps[part.stored.counted[0]]
                steps[part.field.name] = replace(steps[part.field.name], counted=first)
        return Body(
            record,
            self.names.types[record.name],
            self.names.functions[record.name],
            [*steps.values()],
            [steps[field.name] for field in record.fields],
            number_codec(record.bits) if record.bits else "",
        )

    def _step(
        self,
        part: Part,
        owner: str,
        attributes: dict[str, str],
        variables: dict[str, str],
    ) -> Step:
        field, stored = part.field, part.stored
        step = Step(field, "", variables[field.name])
        if isinstance(stored, Unused):
            number, filler = _as_integer(stored.type, stored.filler)
            held = self._language.integer(filler, number)
            codec = f"Unused({number_codec(number)}, {held})"
        elif isinstance(stored, Count):
            codec = f"Count({number_codec(stored.type)})"
        else:
            shape = self._shapes.of(stored, owner, variables.__getitem__)
            codec, bits = shape.codec, stored if isinstance(stored, Bits) else None
            step = replace(
                step, attribute=attributes[field.name], shape=shape, bits=bits
            )
            if field.is_versioned and field.default:
                default = self.value(shape, field.default.value)
                step = replace(
                    step, default=default, has_floats=self._has_floats(field)
                )
        return replace(
            step,
            codec=f"Aligned({codec}, {field.align})" if field.align != 1 else codec,
        )

    def _has_floats(self, field: Field) -> bool:
        core = innermost(field.type)
        is_record = isinstance(core, Named) and records_of(self.schema.types[core.name])
        return bool(is_record) or isinstance(core, Float)


def _as_integer(number: Number, value: float) -> tuple[Integer, int]:
    """A float's bits, which is how an unused slot is compared."""
    if isinstance(number, Integer):
        return number, int(value)
    same_bytes = Integer(
        number.bits, False, Fixed(number.bits // 8, number.encoding.order)
    )
    return same_bytes, same_bytes.unpack(number.pack(value))


def condition(declared: Declared, side: str) -> str:
    """Whether the version of `side`, a reader or writer, stores it; or nothing."""
    ends = ("since", declared.since), ("until", declared.until)
    return " && ".join(f"{side}.{word}({n})" for word, n in ends if n is not None)


def notes(declared: Declared) -> list[str]:
    """The paragraphs of its doc comment."""
    found = declared.doc.split("\n\n")
    if declared.is_versioned:
        found.append(f"Stored in {spell_versions(declared)}.")
    return [*filter(None, found)]


def shortest(value: Any, number: Float) -> float:
    """The float with the fewest digits that is stored as `value` is, and is exact."""
    stored = number.unpack(number.pack(float(value)))
    single = Float(max(32, number.bits), Fixed(max(4, number.bits // 8)))
    tries = (float(f"{stored:.{digits}g}") for digits in range(1, 18))
    close = (each for each in tries if abs(each) < 3.4028235e38 or single.bits == 64)
    return next(
        (each for each in close if single.pack(each) == single.pack(stored)), stored
    )
