"""How each stored value lies in memory, and the expression of the codec that fills it.

Both languages' support code has the same codecs, so `List(Str(U32), U8)` serves both.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from ..._model.nesting import deep_types
from ..._model.numbers import Varint
from ..._model.schema import Enum, Schema, Size, records_of
from ..._model.types import (
    Bool,
    Bytes,
    Counted,
    Float,
    Integer,
    Length,
    Named,
    Nul,
    Number,
    Optional,
    String,
    Until,
)
from ..._wires.layout import Bits, Frame, Items, Maybe, Pair, Sentinel, Stored

_MOST_INLINE = 32  # scalars in an array; a larger one goes on the heap
_MOST_LEVELS = 500
_STACK_SCALARS = 20_000  # that all the levels of a recursion may hold together

Kind = Literal[
    "number",
    "bool",
    "string",
    "bytes",
    "list",
    "array",
    "map",
    "optional",
    "box",
    "named",
]


@dataclass(frozen=True, slots=True)
class Shape:
    kind: Kind
    codec: str
    inner: tuple[Shape, ...] = ()  # the item, after a map's key
    number: Number | None = None
    length: int = 0  # of an array
    name: str = ""  # of a declared type

    @property
    def core(self) -> Shape:
        return self.inner[-1].core if self.inner else self


def number_codec(number: Number) -> str:
    if isinstance(number.encoding, Varint):
        form = {"varu": "VarU", "vari": "VarI", "zigzag": "Zigzag"}[
            number.encoding.form
        ]
        return f"{form}{number.bits}"
    return str(number).capitalize().replace("be", "Be")


def size_codec(size: Size) -> str:
    return f"Size({number_codec(size.type)}, {size.unit}, {size.plus})"


def storage_bits(number: Number) -> int:
    """Of the machine type that holds it. An f16 is held as an f32."""
    least = 32 if isinstance(number, Float) else 8
    return max(least, 1 << (number.bits - 1).bit_length())


class Shapes:
    """`order` has each type after those that it holds inline.

    `terminator` spells a list's closing variant, and `count` the variable of a count.
    """

    def __init__(self, schema: Schema, terminator: Callable[[str, str], str]) -> None:
        self._schema, self._terminator = schema, terminator
        self._deep = deep_types(schema)
        self._held = {name: [*self._held_inline(name)] for name in schema.types}
        self._reach: dict[str, set[str]] = {}
        self.order = self._inner_first()

    def of(
        self, stored: Stored, owner: str = "", count: Callable[[str], str] = str
    ) -> Shape:
        """`owner` is the type that holds it inline, if any."""

        def length(length: Length | int) -> str:
            if isinstance(length, Integer):
                return number_codec(length)
            if isinstance(length, Counted):
                return f"Exactly({count(length.field)})"
            return f"Exactly({length})" if isinstance(length, int) else "Rest"

        match stored:
            case Integer() | Float():
                return Shape("number", number_codec(stored), number=stored)
            case Bits(Integer() as number):
                return Shape("number", "", number=number)
            case Bool() | Bits():
                return Shape("bool", "Bool")
            case String(Nul()):
                return Shape("string", "CStr")
            case String(given):
                return Shape("string", f"Str({length(given)})")
            case Bytes(given):
                return Shape("bytes", f"Bytes({length(given)})")
            case Frame(item, size):
                shape = self.of(item, owner)
                return replace(
                    shape, codec=f"Framed({shape.codec}, {size_codec(size)})"
                )
            case Maybe(item, is_rest=is_rest):
                return _around(
                    "optional", "Trailing" if is_rest else "Opt", self.of(item, owner)
                )
            case Sentinel(name):
                return Shape("optional", "Own", (Shape("named", "", name=name),))
            case Items(Pair(key, item), given):
                pair = self.of(key), self.of(item)
                return Shape(
                    "map",
                    f"Map({pair[0].codec}, {pair[1].codec}, {length(given)})",
                    pair,
                )
            case Items(Named(name) as item, Until(variant)):
                return _around(
                    "list", "Until", self.of(item), self._terminator(name, variant)
                )
            case Items(item, given, is_empty):
                shape = self.of(item)
                if (
                    isinstance(given, int)
                    and 0 < given * self._scalars(shape) <= _MOST_INLINE
                ):
                    return replace(_around("array", "Array", shape), length=given)
                return _around(
                    "list", "Units" if is_empty else "List", shape, length(given)
                )
        assert isinstance(stored, Named)
        shape = Shape(
            "named",
            "Nested(Own)" if stored.name in self._deep else "Own",
            name=stored.name,
        )
        return (
            _around("box", "Boxed", shape)
            if self._is_boxed(owner, stored.name)
            else shape
        )

    def max_depth(self) -> int:
        """The levels of recursion that a thread's stack of 2 MiB has room for."""
        sizes: dict[str, int] = {}
        for name in self.order:
            records = records_of(self._schema.types[name])
            held = (sizes.get(each, 0) for each in self._held[name])
            widest = max((len(record.fields) for record in records), default=0)
            sizes[name] = 2 * widest + sum(held) // max(1, len(records))
        # An unoptimized writer also keeps two pointers for each field of every variant.
        loads = (
            sizes[name]
            + sum(len(r.fields) for r in records_of(self._schema.types[name])) // 4
            for name in self._deep
        )
        return max(1, min(_MOST_LEVELS, _STACK_SCALARS // max([1, *loads])))

    def _scalars(self, shape: Shape) -> int:
        """How many it holds, if it holds nothing else."""
        if shape.kind == "array":
            return shape.length * self._scalars(shape.inner[0])
        return shape.kind in ("number", "bool") or isinstance(
            self._schema.types.get(shape.name), Enum
        )

    def _held_inline(self, name: str) -> Iterator[str]:
        for record in records_of(self._schema.types[name]):
            for type_ in (field.value_type for field in record.fields):
                while isinstance(type_, Optional):
                    type_ = type_.item
                if isinstance(type_, Named):
                    yield type_.name

    def _is_boxed(self, owner: str, held: str) -> bool:
        """Whether `held` leads back to its owner, which would then have no size."""
        if owner not in self._deep or held not in self._deep:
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
            inline = (h for h in self._held[name] if not self._is_boxed(name, h))
            if waiting := sorted({h for h in inline if h not in order}, reverse=True):
                pending += waiting
            else:
                order[pending.pop()] = None
        return [*order]


def _around(kind: Kind, codec: str, item: Shape, *more: str) -> Shape:
    return Shape(kind, f"{codec}({', '.join([item.codec, *more])})", (item,))
