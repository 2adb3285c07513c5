"""Halide's types: their names, their NumPy counterparts, and those of expressions."""

from collections.abc import Container
from dataclasses import replace
from typing import TypeAlias, TypeGuard, get_args

import numpy as np
from numpy.typing import DTypeLike

import opwire_halide as hl
from opwire._base.errors import Unsupported
from opwire._base.trees import walk

TypeLike: TypeAlias = hl.Type | DTypeLike

INT32 = hl.Type(hl.TypeCode.Int, 32, 1)
BOOL = hl.Type(hl.TypeCode.UInt, 1, 1)
_HANDLE = hl.Type(hl.TypeCode.Handle, 64, 1)

_EXPRESSIONS = get_args(hl.Expr)
ARITHMETIC = hl.Add, hl.Sub, hl.Mul, hl.Div, hl.Mod, hl.Min, hl.Max
COMPARISONS = hl.EQ, hl.NE, hl.LT, hl.LE, hl.GT, hl.GE
LOGIC = hl.And, hl.Or, hl.Not

_BITS: dict[hl.TypeCode, Container[int]] = {
    hl.TypeCode.Int: range(1, 65),
    hl.TypeCode.UInt: range(1, 65),
    hl.TypeCode.Float: (16, 32, 64),
    hl.TypeCode.BFloat: (16,),
    hl.TypeCode.Handle: (64,),
}
_CODES = {"i": hl.TypeCode.Int, "u": hl.TypeCode.UInt, "f": hl.TypeCode.Float}
_NUMPY_NAMES = {np.dtype(letter).name for letter in "?bhiqBHIQefd"}


def is_expr(value: object) -> TypeGuard[hl.Expr]:
    return isinstance(value, _EXPRESSIONS)


def type_name(type_: hl.Type) -> str:
    """A type's name as Halide prints it: `uint8`, `float32x4`, `bool`."""
    is_bool = (type_.code, type_.bits) == (BOOL.code, BOOL.bits)
    name = "bool" if is_bool else f"{type_.code.name.lower()}{type_.bits}"
    return name if type_.lanes == 1 else f"{name}x{type_.lanes}"


def is_valid(type_: hl.Type) -> bool:
    return type_.bits in _BITS[type_.code] and 1 <= type_.lanes < 2**16


def item_size(type_: hl.Type) -> int:
    return (type_.bits + 7) // 8


def as_type(given: TypeLike) -> hl.Type:
    if isinstance(given, hl.Type):
        return given
    try:
        dtype = np.dtype(given)
    except (TypeError, ValueError):
        dtype = np.dtype(object)
    if dtype.kind == "b":
        return BOOL
    if given is None or dtype.kind not in _CODES or dtype.itemsize > 8:
        advice = "use bool, int8 to int64, uint8 to uint64, or float16 to float64"
        raise Unsupported(f"Halide has no type {given}", remediation=advice)
    return hl.Type(_CODES[dtype.kind], 8 * dtype.itemsize, 1)


def as_dtype(type_: hl.Type) -> np.dtype[np.generic]:
    name = type_name(type_)
    if name not in _NUMPY_NAMES:
        raise Unsupported(f"NumPy has no type {name}")
    return np.dtype(name).newbyteorder("<")


class Types:
    """The type of each expression in a value. An undefined one has None."""

    def __init__(self, value: object) -> None:
        # Kept, so that their ids stay theirs.
        self._nodes = list(walk(value, _EXPRESSIONS))
        self._types: dict[int, hl.Type | None] = {}
        for node in reversed(self._nodes):
            self._types[id(node)] = self._infer(node)

    def of(self, expr: hl.Expr) -> hl.Type | None:
        return self._types.get(id(expr))

    def _infer(self, expr: hl.Expr) -> hl.Type | None:
        if isinstance(expr, ARITHMETIC + LOGIC):
            return self.of(expr.a)
        if isinstance(expr, COMPARISONS):
            operand = self.of(expr.a)
            return operand and replace(BOOL, lanes=operand.lanes)
        match expr:
            case hl.StringImm():
                return _HANDLE
            case hl.Select(true_value=inner) | hl.Let(body=inner):
                return self.of(inner)
            case hl.Ramp(base=inner) | hl.Broadcast(value=inner):
                item = self.of(inner)
                is_sound = item and is_valid(item)  # or the product would have no end
                factor = expr.lanes if is_sound else 1
                return item and replace(item, lanes=item.lanes * factor)
            case hl.VectorReduce(value=inner):
                item = self.of(inner)
                return item and replace(item, lanes=expr.lanes)
            case hl.Shuffle(vectors=vectors):
                item = self.of(vectors[0]) if vectors else None
                return item and replace(item, lanes=len(expr.indices))
        return getattr(expr, "type", None)
