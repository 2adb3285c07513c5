"""Integer expressions over the earlier fields of a record."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias, assert_never

# Every intermediate result must lie in this range, so that all languages agree.
BOUNDS = range(-(1 << 127), 1 << 127)

Operator: TypeAlias = Literal[
    "+", "-", "*", "//", "%", "<<", ">>", "&", "|",
    "==", "!=", "<", "<=", ">", ">=", "and", "or",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Variable:
    """An earlier field by its dotted path, or with `is_length`, that field's length."""

    name: str
    is_length: bool = False

    def __str__(self) -> str:
        return f"len({self.name})" if self.is_length else self.name


@dataclass(frozen=True, slots=True)
class Binary:
    """An operator as in Python. A comparison gives 0 or 1."""

    operator: Operator
    left: Expression
    right: Expression

    def __str__(self) -> str:
        left, right = (
            f"({side})" if isinstance(side, Binary) else str(side)
            for side in (self.left, self.right)
        )
        return f"{left} {self.operator} {right}"


@dataclass(frozen=True, slots=True)
class Absolute:
    operand: Expression

    def __str__(self) -> str:
        return f"abs({self.operand})"


Expression: TypeAlias = int | Variable | Binary | Absolute

# The version of the file. No field can have this name.
VERSION = Variable("(version)")

_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def evaluate(expression: Expression, values: Mapping[Variable, int]) -> int:
    """Raises ZeroDivisionError, or OverflowError for a result outside BOUNDS or a
    shift by less than 0 or more than 127."""
    match expression:
        case int():
            return expression
        case Variable():
            return values[expression]
        case Absolute(operand):
            result = abs(evaluate(operand, values))
        case Binary("and", left, right):
            return evaluate(left, values) and evaluate(right, values)
        case Binary("or", left, right):
            return evaluate(left, values) or evaluate(right, values)
        case Binary(symbol, left, right):
            a, b = evaluate(left, values), evaluate(right, values)
            if symbol in ("<<", ">>") and not 0 <= b < 128:
                raise OverflowError(f"a shift by {b}")
            result = int(_OPERATIONS[symbol](a, b))
        case _:
            assert_never(expression)
    if result not in BOUNDS:
        raise OverflowError("a result of more than 128 bits")
    return result


def variables(expression: Expression) -> Iterator[Variable]:
    match expression:
        case Variable():
            yield expression
        case Absolute(operand):
            yield from variables(operand)
        case Binary(_, left, right):
            yield from variables(left)
            yield from variables(right)
        case int():
            pass
        case _:
            assert_never(expression)


def substituted(
    expression: Expression, change: Callable[[Variable], Expression]
) -> Expression:
    match expression:
        case int():
            return expression
        case Variable():
            return change(expression)
        case Absolute(operand):
            return Absolute(substituted(operand, change))
        case Binary(symbol, left, right):
            return Binary(symbol, substituted(left, change), substituted(right, change))
        case _:
            assert_never(expression)


def linear(expression: Expression) -> tuple[int, int] | None:
    """The factor and the term of `factor * x + term`, where it has that form.

    The expression has at most the one variable x.
    """
    if isinstance(expression, int | Variable):
        return (0, expression) if isinstance(expression, int) else (1, 0)
    if not isinstance(expression, Binary):
        return None
    match expression.operator, linear(expression.left), linear(expression.right):
        case "+", (a, b), (c, d):
            return a + c, b + d
        case "-", (a, b), (c, d):
            return a - c, b - d
        case ("*", (a, b), (0, scale)) | ("*", (0, scale), (a, b)):
            return a * scale, b * scale
        case "<<", (a, b), (0, shift) if 0 <= shift < 128:
            return a << shift, b << shift
    return None
