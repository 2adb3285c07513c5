"""Build expressions with Python's operators, checking their types on the way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

import opwire_halide as hl
from opwire._base.errors import DTypeMismatch, InvalidInput
from opwire._halide.formulas import formula
from opwire._halide.types import (
    BOOL,
    COMPARISONS,
    INT32,
    LOGIC,
    TypeLike,
    Types,
    as_type,
    is_expr,
    type_name,
)

Operand: TypeAlias = "Term | hl.Expr | int | float | np.generic"

_FLOAT32 = hl.Type(hl.TypeCode.Float, 32, 1)
_FLOATS = hl.TypeCode.Float, hl.TypeCode.BFloat
_LONGEST = 60  # characters of a formula in a message


def _operator(node: Any, flipped: bool = False) -> Callable[[Term, Operand], Term]:
    def method(self: Term, other: Operand) -> Term:
        return _binary(node, other, self) if flipped else _binary(node, self, other)

    return method


class Term:
    """An expression, with its type and the functions, inputs and buffers that it uses.

    A Python number beside a term takes that term's type. Two terms must have the same.
    """

    __slots__ = ("_uses", "expr", "type")
    __array_ufunc__ = None  # so that a NumPy scalar on the left defers to this class

    def __init__(
        self, expr: hl.Expr, uses: Sequence[object] = (), type: hl.Type | None = None
    ) -> None:
        type = type or Types(expr).of(expr)
        if type is None:
            raise InvalidInput(f"{_brief(expr)} is not an expression with a value")
        self.expr = expr
        self.type = type
        self._uses = tuple(uses)

    __add__, __radd__ = _operator(hl.Add), _operator(hl.Add, flipped=True)
    __sub__, __rsub__ = _operator(hl.Sub), _operator(hl.Sub, flipped=True)
    __mul__, __rmul__ = _operator(hl.Mul), _operator(hl.Mul, flipped=True)
    __truediv__, __rtruediv__ = _operator(hl.Div), _operator(hl.Div, flipped=True)
    __mod__, __rmod__ = _operator(hl.Mod), _operator(hl.Mod, flipped=True)
    __and__, __rand__ = _operator(hl.And), _operator(hl.And, flipped=True)
    __or__, __ror__ = _operator(hl.Or), _operator(hl.Or, flipped=True)
    __lt__, __le__ = _operator(hl.LT), _operator(hl.LE)
    __gt__, __ge__ = _operator(hl.GT), _operator(hl.GE)
    __eq__, __ne__ = _operator(hl.EQ), _operator(hl.NE)  # type: ignore[assignment]

    def __neg__(self) -> Term:
        return _binary(hl.Sub, 0, self)

    def __invert__(self) -> Term:
        return Term(hl.Not(as_term(self, BOOL).expr), [self], BOOL)

    def __bool__(self) -> bool:
        raise InvalidInput(
            f"{_brief(self.expr)} has no value until the pipeline runs",
            remediation="use select, &, | and ~ in place of if, and, or and not",
        )

    def __repr__(self) -> str:
        return formula(self.expr)


def var(name: str) -> Term:
    """A coordinate, for the arguments of a function."""
    return Term(variable(name), type=INT32)


def param(name: str, type: TypeLike) -> Term:
    """A scalar input, which the caller binds."""
    type_ = as_type(type)
    declared = hl.ExternalParameter(type=type_, name=name)
    return Term(variable(name, type_, param_name=name), [declared], type_)


def cast(type: TypeLike, value: Operand) -> Term:
    type_ = as_type(type)
    term = _typed(value)
    if term is None:
        return as_term(value, type_)
    return (
        term if term.type == type_ else Term(hl.Cast(term.expr, type_), [term], type_)
    )


def minimum(a: Operand, b: Operand) -> Term:
    return _binary(hl.Min, a, b)


def maximum(a: Operand, b: Operand) -> Term:
    return _binary(hl.Max, a, b)


def clamp(value: Operand, low: Operand, high: Operand) -> Term:
    return maximum(minimum(value, high), low)


def select(condition: Operand, if_true: Operand, if_false: Operand) -> Term:
    test, (a, b) = as_term(condition, BOOL), _matched(if_true, if_false)
    return Term(hl.Select(test.expr, a.expr, b.expr), [test, a, b], a.type)


def variable(
    name: str, type_: hl.Type = INT32, param_name: str = "", image_name: str = ""
) -> hl.Variable:
    return hl.Variable(name, type_, param_name, image_name, hl.ReductionDomain())


def as_term(value: Operand, wanted: hl.Type | None = None) -> Term:
    """An operand as a Term. A number takes the `wanted` type; all else must have it."""
    term = _typed(value)
    if term is None:
        assert isinstance(value, int | float)
        plain = (
            BOOL if type(value) is bool else INT32 if type(value) is int else _FLOAT32
        )
        return _constant(value, wanted or plain)
    if wanted and term.type != wanted:
        found, name = type_name(term.type), type_name(wanted)
        raise DTypeMismatch(
            f"{_brief(term.expr)} is {found}, where {name} is needed",
            expected=name,
            actual=found,
            remediation=f"convert it with cast({name!r}, ...)",
        )
    return term


def _typed(value: Any) -> Term | None:
    """A value as a Term, or None for a Python number, which has no type yet."""
    if isinstance(value, np.generic):
        return _constant(value.item(), as_type(value.dtype))
    if isinstance(value, Term):
        return value
    if is_expr(value):
        return Term(value)
    if not isinstance(value, int | float):
        raise InvalidInput(f"expected a term or a number, found {type(value).__name__}")
    return None


def _constant(value: Any, type_: hl.Type) -> Term:
    bits, is_signed = type_.bits, type_.code == hl.TypeCode.Int
    low = -(1 << bits - 1) if is_signed else 0
    expr: hl.Expr
    if type_.code in _FLOATS and isinstance(value, Real):
        expr = hl.FloatImm(value, type_)
    elif isinstance(value, Integral) and low <= int(value) < low + (1 << bits):
        expr = (hl.IntImm if is_signed else hl.UIntImm)(int(value), type_)
    else:
        problem = f"{value!r} does not fit {type_name(type_)}"
        raise DTypeMismatch(problem, remediation="cast the other operand first")
    return Term(expr, type=type_)


def _matched(a: Operand, b: Operand) -> tuple[Term, Term]:
    types = [term.type for term in map(_typed, (a, b)) if term is not None]
    # Of two Python numbers, a float decides.
    wanted = types[0] if types else as_term(b if isinstance(b, float) else a).type
    return as_term(a, wanted), as_term(b, wanted)


def _binary(node: Any, a: Operand, b: Operand) -> Term:
    one, other = (
        (as_term(a, BOOL), as_term(b, BOOL)) if node in LOGIC else _matched(a, b)
    )
    type_ = BOOL if node in COMPARISONS else one.type
    return Term(node(one.expr, other.expr), [one, other], type_)


def _brief(expr: object) -> str:
    text = formula(expr)
    return f"`{text}`" if len(text) <= _LONGEST else f"`{text[:_LONGEST]}...`"
