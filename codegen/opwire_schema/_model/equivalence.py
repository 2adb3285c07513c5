"""Prove that two expressions agree for every value of their variables."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TypeAlias

from .expressions import (
    BOUNDS,
    Absolute,
    Binary,
    Expression,
    Variable,
    evaluate,
    variables,
)

Domains: TypeAlias = Mapping[Variable, Sequence[int]]  # each in ascending order
# The coefficient of each product. A factor is a variable or a normalized operation.
_Polynomial: TypeAlias = Counter[tuple[Hashable, ...]]

_MOST_TRIALS = 70_000
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


def are_equivalent(
    old: Expression, new: Expression, domains: Domains, as_truth: bool = False
) -> bool:
    """Whether `new` gives what `old` does, wherever that does not fail.

    With `as_truth`, only zero or not counts. False means that no proof was found.
    """
    if as_truth:
        old, new = Binary("!=", old, 0), Binary("!=", new, 0)
    names = [*dict.fromkeys([*variables(old), *variables(new)])]
    if old == new or not all(name in domains for name in names):
        return old == new
    if _normal(old) == _normal(new) and _magnitude(new, domains) < BOUNDS.stop:
        return True
    samples = [_representatives(name, domains[name], (old, new)) for name in names]
    if math.prod(len(each[: _MOST_TRIALS + 1]) for each in samples) > _MOST_TRIALS:
        return False
    trials = (dict(zip(names, t, strict=True)) for t in itertools.product(*samples))
    return all(_result(old, each) in (None, _result(new, each)) for each in trials)


def _result(expression: Expression, values: Mapping[Variable, int]) -> int | None:
    try:
        return evaluate(expression, values)
    except ArithmeticError:
        return None


def _representatives(
    variable: Variable, domain: Sequence[int], expressions: Sequence[Expression]
) -> Sequence[int]:
    """Values that stand for the whole domain, given what is done with the variable."""
    if not isinstance(domain, range):
        return domain
    uses = [use for each in expressions for use in _uses(variable, each)]
    if all(kind == "compared" for kind, _ in uses):
        places = ((number - domain.start) // domain.step for _, number in uses)
        near = {
            domain.start + (at + n) * domain.step for at in places for n in (-1, 0, 1)
        }
        return [each for each in {*near, domain[0], domain[-1]} if each in domain]
    if all(kind == "masked" and mask >= 0 for kind, mask in uses):
        bits = {1 << n for _, m in uses for n in range(m.bit_length()) if m >> n & 1}
        bits = {bit for bit in bits if domain.start < 0 or bit < domain.stop}
        if len(bits) <= 16:
            return [*map(sum, itertools.product(*((0, bit) for bit in bits)))]
    return domain


def _uses(variable: Variable, expression: Expression) -> Iterator[tuple[str, int]]:
    """Each occurrence: compared with a number, masked by one, or used otherwise."""
    match expression:
        case Binary("&", int(mask), other) | Binary("&", other, int(mask)) if (
            other == variable
        ):
            yield "masked", mask
        case Binary("&", Binary(">>", other, int(shift)), int(mask)) if (
            other == variable and 0 <= shift < 128
        ):
            yield "masked", mask << shift
        case Binary(symbol, int(number), other) | Binary(
            symbol, other, int(number)
        ) if (other == variable and symbol in _COMPARISONS):
            yield "compared", number
        case Binary("!=", Binary("and" | "or", left, right), 0):
            for side in left, right:
                yield from _uses(variable, Binary("!=", side, 0))
        case Binary(_, left, right):
            yield from _uses(variable, left)
            yield from _uses(variable, right)
        case Absolute(operand):
            yield from _uses(variable, operand)
        case _ if expression == variable:
            yield "other", 0


def _magnitude(expression: Expression, domains: Domains) -> int:
    """A bound on the absolute value of every intermediate result."""
    if isinstance(expression, int):
        return abs(expression)
    if isinstance(expression, Variable):
        return max(-domains[expression][0], domains[expression][-1])
    if isinstance(expression, Absolute):
        return _magnitude(expression.operand, domains)
    a, b = (max(_magnitude(e, domains), 1) for e in (expression.left, expression.right))
    bounds = {"+": a + b, "-": a + b, "*": a * b, "<<": a << min(b, 128)}
    return bounds.get(expression.operator, 2 * max(a, b))


def _normal(expression: Expression) -> Hashable:
    """A product that cancels out stays if it has an operation, which may fail."""
    return frozenset(
        (factors, n)
        for factors, n in _polynomial(expression).items()
        if n or not all(isinstance(factor, Variable) for factor in factors)
    )


def _polynomial(expression: Expression) -> _Polynomial:
    result: _Polynomial = Counter()
    match expression:
        case int():
            result[()] = expression
        case Binary("+" | "-" as sign, left, right):
            result = _polynomial(left)
            (result.update if sign == "+" else result.subtract)(_polynomial(right))
        case Binary("<<", left, int(shift)) if 0 <= shift < 128:
            return _polynomial(Binary("*", left, 1 << shift))
        case Binary("*", left, right):
            a, b = _polynomial(left), _polynomial(right)
            if len(a) * len(b) > 1000:
                return Counter({(expression,): 1})
            for (x, m), (y, n) in itertools.product(a.items(), b.items()):
                result[tuple(sorted(x + y, key=hash))] += m * n
        case _:
            result[(_factor(expression),)] = 1
    return result


def _factor(expression: Expression) -> Hashable:
    match expression:
        case Absolute(operand):
            return "abs", frozenset(map(_normal, (operand, Binary("-", 0, operand))))
        case Binary(">>", left, int(shift)) if 0 <= shift < 128:
            return _factor(Binary("//", left, 1 << shift))
        case Binary("%", left, int(modulus)) if (
            modulus > 0 and modulus.bit_count() == 1
        ):
            return _factor(Binary("&", left, modulus - 1))
        case Binary("!=", Binary(symbol) as test, 0) if symbol in _COMPARISONS:
            return _factor(test)
        case Binary("==" | "!=" as symbol, left, right):
            return symbol, _factor(Absolute(Binary("-", left, right)))
        case Binary("<" | "<=" as symbol, left, right):
            return "<", _normal(
                Binary("-", Binary("-", left, right), int(symbol == "<="))
            )
        case Binary(">" | ">=" as symbol, left, right):
            return _factor(Binary("<" if symbol == ">" else "<=", right, left))
        case Binary("&" | "|" as symbol, left, right):
            return symbol, frozenset(map(_normal, (left, right)))
        case Binary(symbol, left, right):
            return symbol, _normal(left), _normal(right)
    return expression
