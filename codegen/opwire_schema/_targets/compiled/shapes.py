"""How values lie in memory: the shape of each field, and the struct of each record."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, assert_never

from ..._base.problems import Location, Problem, SourceError
from ..._model.bindings import Binding, RustType, binding
from ..._model.nesting import deep_types
from ..._model.schema import (
    Declared,
    Enum,
    Field,
    Record,
    Schema,
    Union,
    Variant,
    records_of,
)
from ..._model.types import (
    Array,
    Bool,
    Bytes,
    Float,
    Integer,
    List,
    Map,
    Named,
    Number,
    Optional,
    Sized,
    String,
    Type,
)
from .language import Language
from .names import snake_case, spelled, unused_name

_MOST_INLINE = 32  # scalars in an array; a larger one goes on the heap
_MOST_LEVELS = 500
_STACK_SCALARS = 20_000  # that all the levels of a recursion may hold together
CODEC_LOCALS = "r", "w", "value", "tag", "start"  # of the templates' functions

Kind = Literal[
    "number", "bool", "string", "bytes", "list", "array", "map", "optional", "box",
    "named", "tuple", "foreign",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Shape:
    """A type in memory. A tuple or a foreign type converts to its one `inner` shape."""

    kind: Kind
    inner: tuple[Shape, ...] = ()  # the item, after a map's key
    number: Number | None = None
    length: int | None = None  # of the schema's array, also where that is a list
    declared: str = ""  # the schema's name of a named type
    name: str = ""  # the language's, also of a foreign type or a chosen integer
    borrows: bool = False  # a view, or a named type that holds one

    def parts(self) -> Iterator[Shape]:
        yield self
        for each in self.inner:
            yield from each.parts()


@dataclass(frozen=True, slots=True)
class Attribute:
    """A field of a value."""

    field: Field
    name: str
    local: str  # the variable that holds it in a codec
    shape: Shape


@dataclass(frozen=True, slots=True)
class Struct:
    """A record, or a variant of `union`."""

    record: Record
    name: str
    attributes: tuple[Attribute, ...]
    unstored: tuple[tuple[str, RustType], ...]
    union: str = ""
    shared: Shape | None = None  # the record that is itself this variant

    def attribute(self, name: str) -> Attribute:
        return next(each for each in self.attributes if each.field.name == name)


class Shapes:
    """The shape of every type in one language.

    `order` has each declared type after those that it holds, but for recursion.

    `choose` turns a shape into the type that the schema chose for it, or else raises a
    ValueError that says why it cannot.
    """

    def __init__(
        self,
        schema: Schema,
        language: Language,
        choose: Callable[[Shape, RustType], Shape] = lambda shape, _: shape,
    ) -> None:
        self.schema, self.language, self._choose = schema, language, choose
        self.deep = deep_types(schema)
        self._homes = {each.file: each for each in schema.imports}
        self._held = {name: [*self._held_inline(name)] for name in schema.types}
        self._reach: dict[str, set[str]] = {}
        self.structs: dict[str, list[Struct]] = {}
        self.borrowing: set[str] = set()
        self._build()
        if borrowing := self.holding(lambda shape: shape.borrows):
            self.borrowing = borrowing
            self._build()  # again, now that each named shape can know
        self.order = self._inner_first()
        self.with_floats = self.holding(lambda shape: isinstance(shape.number, Float))

    def home(self, declared: Declared) -> Schema:
        """The schema that declares it."""
        return self._homes.get(declared.at.file, self.schema)

    def binding(self, holder: Declared | Schema) -> Binding:
        return binding(holder.bindings, self.language.KEY)

    def name(self, type_: str) -> str:
        return spelled(self.schema.types[type_], self.language)

    def has_floats(self, shape: Shape) -> bool:
        """Whether it is a float, or a declared type that holds one."""
        return isinstance(shape.number, Float) or shape.declared in self.with_floats

    def struct(self, type_: str, variant: str = "") -> Struct:
        found = self.structs[type_]
        return next(s for s in found if s.record.name == (variant or type_))

    def of(self, type_: Type, home: Schema, at: Location) -> Shape:
        """The shape of a root or an alias."""
        return self._shape(type_, self.binding(home), "", at)

    def holding(
        self,
        is_part: Callable[[Shape], bool],
        is_whole: Callable[[Struct], bool] = lambda _: False,
    ) -> set[str]:
        """The declared types that hold such a shape or struct, at any depth."""
        holders: dict[str, set[str]] = {name: set() for name in self.structs}
        pending = []
        for name, structs in self.structs.items():
            parts = [p for s in structs for a in s.attributes for p in a.shape.parts()]
            pending += [name] * (
                any(map(is_part, parts)) or any(map(is_whole, structs))
            )
            for part in parts:
                holders.get(part.declared, set()).add(name)
        found = set(pending)
        while pending:
            pending += (new := holders[pending.pop()] - found)
            found |= new
        return found

    def max_depth(self) -> int:
        """The levels of recursion that a thread's stack of 2 MiB has room for."""
        sizes: dict[str, int] = {}
        loads = [1]
        for name in self.order:
            widths = [
                len(r.stored_fields()) for r in records_of(self.schema.types[name])
            ]
            held = sum(sizes.get(each, 0) for each in self._held[name])
            sizes[name] = 2 * max(widths, default=0) + held // max(1, len(widths))
            # An unoptimized writer also keeps two pointers for each variant's fields.
            loads += [sizes[name] + sum(widths) // 4] * (name in self.deep)
        return max(1, min(_MOST_LEVELS, _STACK_SCALARS // max(loads)))

    def _build(self) -> None:
        for name, each in self.schema.types.items():
            self.structs[name] = [
                self._struct(record, each if isinstance(each, Union) else None)
                for record in records_of(each)
            ]

    def _struct(self, record: Record, union: Union | None) -> Struct:
        language, shared = self.language, None
        source, owner = record, (union or record).name
        if isinstance(record, Variant) and record.is_shared:
            [source], owner = records_of(self.schema.types[record.name]), record.name
            shared = self.named(record.name)
        head = self.binding(self.home(source))
        if union and record is union.unknown:  # whose tag keeps the union's own type
            head = replace(head, types=())
        attributes, taken = [], {*CODEC_LOCALS, *language.KEYWORDS}
        for field in source.fields:
            own = self.binding(field)
            views = head.views if own.views is None else own.views
            rules = replace(head, views=views, types=() if own.type else head.types)
            shape = self._shape(field.value_type, rules, owner, field.at)
            shape = self._chosen(shape, own.type, own.at or field.at)
            taken.add(local := unused_name(snake_case(field.name), taken))
            attributes.append(Attribute(field, spelled(field, language), local, shape))
        return Struct(
            record,
            spelled(record if language.NESTS_VARIANTS else source, language),
            tuple(attributes),
            self.binding(source).unstored,
            spelled(union, language) if union else "",
            shared,
        )

    def _shape(self, type_: Type, rules: Binding, owner: str, at: Location) -> Shape:
        """The shape of a type. `owner` is any declared type that holds it inline."""
        if chosen := dict(rules.types).get(type_):
            plain = self._shape(type_, replace(rules, types=()), owner, at)
            return self._chosen(plain, chosen, rules.at or at)

        def inner(item: Type, owner: str = "") -> Shape:
            return self._shape(item, rules, owner, at)

        match type_:
            case Integer() | Float():
                return Shape("number", number=type_)
            case Bool():
                return Shape("bool")
            case String():
                return Shape("string", borrows=bool(rules.views))
            case Bytes():
                return Shape("bytes", borrows=bool(rules.views))
            case Sized(item):
                return inner(item, owner)
            case Optional(item):
                return Shape("optional", (inner(item, owner),))
            case List(item):
                return Shape("list", (inner(item),))
            case Map(key, item):
                return Shape("map", (inner(key), inner(item)))
            case Array(item, length):
                is_inline = 0 < self._scalars(type_) <= _MOST_INLINE
                kind: Kind = "array" if is_inline else "list"
                return Shape(kind, (inner(item),), length=length)
            case Named(name):
                shape = self.named(name)
                return Shape("box", (shape,)) if self._is_boxed(owner, name) else shape
            case _:
                assert_never(type_)

    def named(self, name: str) -> Shape:
        declared = self.schema.types[name]
        return Shape(
            "named",
            number=declared.width if isinstance(declared, Enum) else None,
            declared=name,
            name=self.name(name),
            borrows=name in self.borrowing,
        )

    def _chosen(self, shape: Shape, chosen: RustType | None, at: Location) -> Shape:
        try:
            return self._choose(shape, chosen) if chosen else shape
        except ValueError as error:
            raise SourceError([Problem(at, str(error))]) from None

    def _scalars(self, type_: Type) -> int:
        """How many scalars a type holds, if it holds nothing else."""
        if isinstance(type_, Array | Sized):
            count = type_.length if isinstance(type_, Array) else 1
            return count * self._scalars(type_.item)
        if isinstance(type_, Named):
            return isinstance(self.schema.types[type_.name], Enum)
        return isinstance(type_, Integer | Float | Bool)

    def _held_inline(self, name: str) -> Iterator[str]:
        for record in records_of(self.schema.types[name]):
            if isinstance(record, Variant) and record.is_shared:
                yield record.name
                continue
            for type_ in (field.value_type for field in record.fields):
                while isinstance(type_, Optional):
                    type_ = type_.item
                if isinstance(type_, Named):
                    yield type_.name

    def _is_boxed(self, owner: str, held: str) -> bool:
        """Whether `held` leads back to its owner, which would then have no size."""
        if owner not in self.deep or held not in self.deep:
            return False
        if held not in self._reach:
            reach, pending = self._reach.setdefault(held, {held}), [held]
            while pending:
                new = {*self._held[pending.pop()]} - reach
                reach |= new
                pending += new
        return owner in self._reach[held]

    def _inner_first(self) -> list[str]:
        order: dict[str, None] = {}
        pending = [*reversed(self._held)]
        while pending:
            name = pending[-1]
            inline = {h for h in self._held[name] if not self._is_boxed(name, h)}
            records = records_of(self.schema.types[name])
            inline |= {
                r.name for r in records if isinstance(r, Variant) and r.is_shared
            }
            shapes = (a.shape for s in self.structs[name] for a in s.attributes)
            named = {part.declared for each in shapes for part in each.parts()} - {""}
            needed = inline | (named - self.deep if name in self.deep else named)
            if waiting := sorted(needed - order.keys(), reverse=True):
                pending += waiting
            else:
                order[pending.pop()] = None
        return [*order]


def storage_bits(number: Number) -> int:
    """The width of the machine type that holds a number. An f16 is held as an f32."""
    least = 32 if isinstance(number, Float) else 8
    return max(least, 1 << (number.bits - 1).bit_length())
