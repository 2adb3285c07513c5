"""Symbolic dimensions: names, and arithmetic on them.

A shape rule is written once, for integers. Given symbols, the same code works out
"batch*seq" or "(h + 1)//2", and two dimensions are equal when their canonical texts
are, so an equality that holds is proven for every binding.
"""

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import combinations
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

import opwire_graph as ir
from opwire._base.errors import ResourceLimitExceeded, ShapeMismatch
from opwire._base.limits import FORMULA_CHARACTERS, FORMULA_NESTING
from opwire._base.pickles import public

# An int, or a Symbolic, which stands in for one. Code on bound shapes sees only ints.
Dim: TypeAlias = int | Any

# A polynomial: each product of factors, sorted, with its coefficient.
_Terms: TypeAlias = Mapping[tuple[str, ...], int]

# A dimension, a float, or a Real.
Float: TypeAlias = Any

_MOST_CASES = 6  # minima in one formula, each of which doubles the work of a proof
_EXACT_FLOAT32 = 1 << 24  # every whole number up to it is a float32
_REAL_FUNCTIONS: dict[ir.RealFunction, Callable[[Any, Any], Any]] = {
    ir.RealFunction.Add: operator.add,
    ir.RealFunction.Mul: operator.mul,
    ir.RealFunction.Div: operator.truediv,
    ir.RealFunction.Min: np.minimum,
    ir.RealFunction.Pow: operator.pow,
}


class _Quotient(NamedTuple):
    """A division that leaves a remainder, which becomes a factor of its own."""

    dividend: Dim
    divisor: Dim
    nesting: int  # of divisions, this one included


class _Minimum(NamedTuple):
    """The lesser of two where either may be, which is likewise a factor."""

    a: Dim
    b: Dim
    nesting: int


@dataclass(frozen=True, slots=True)
class Real:
    """Floating-point arithmetic on dimensions, kept as written since it rounds."""

    function: ir.RealFunction
    a: Float
    b: Float
    single: bool  # float32, or else float64
    text: str
    nesting: int

    def __str__(self) -> str:
        return self.text


@public
class Symbolic(str):
    """A polynomial in named dimensions. It is a str, so it equals its text."""

    _terms: _Terms
    _quotient: _Quotient | None = None
    _minimum: _Minimum | None = None
    _floored: Real | None = None

    def __new__(cls, text: str, terms: _Terms | None = None) -> Self:
        _check_size(len(text))
        self = super().__new__(cls, text)
        self._terms = terms or {}  # none for a lone factor
        return self

    @property
    def symbols(self) -> frozenset[str]:
        return frozenset(_names(self))

    def __add__(self, other: Dim) -> Dim:  # type: ignore[override]
        if type(other) is str:  # text, which a name may be joined to
            return str(self) + other
        total = Counter(_terms(self))
        total.update(_terms(other))
        return _polynomial(total)

    def __mul__(self, other: Dim) -> Dim:  # type: ignore[override]
        ours, theirs = _terms(self), _terms(other)
        _check_size(len(self) * len(theirs) + len(str(other)) * len(ours))
        total: Counter[tuple[str, ...]] = Counter()
        for left, a in ours.items():
            for right, b in theirs.items():
                total[tuple(sorted(left + right))] += a * b
        return _polynomial(total)

    def __radd__(self, other: Dim) -> Dim:
        return other + str(self) if type(other) is str else self + other

    __rmul__ = __mul__  # type: ignore[assignment]

    def __sub__(self, other: Dim) -> Dim:
        return self + other * -1

    def __rsub__(self, other: Dim) -> Dim:
        return self * -1 + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _divide(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _divide(other, self)

    def __neg__(self) -> Dim:
        return self * -1


def bind(dim: Dim, dims: Mapping[str, int]) -> Dim:
    """`dim` with numbers in place of the names that `dims` has."""
    if not isinstance(dim, Symbolic):
        return dim
    if dim._quotient:
        if (divisor := bind(dim._quotient.divisor, dims)) == 0:
            raise ShapeMismatch(f"the dimension {dim} divides by zero")
        return bind(dim._quotient.dividend, dims) // divisor
    if dim._minimum:
        return minimum(bind(dim._minimum.a, dims), bind(dim._minimum.b, dims))
    if dim._floored:
        return floor(_bind_real(dim._floored, dims))
    if not dim._terms:
        return dims.get(dim, dim)
    return sum(
        math.prod((bind(factor, dims) for factor in product), start=coefficient)
        for product, coefficient in dim._terms.items()
    )


def _bind_real(value: Float, dims: Mapping[str, int]) -> Float:
    if not isinstance(value, Real):
        return bind(value, dims) if isinstance(value, Symbolic) else value
    a, b = _bind_real(value.a, dims), _bind_real(value.b, dims)
    return real(value.function, a, b, value.single)


def minimum(a: Dim, b: Dim) -> Dim:
    if type(a) is int and type(b) is int:
        return min(a, b)
    for low, high in (a, b), (b, a):
        if least(high - low, 0) >= 0:
            return low
    sides = [*_sides(a), *_sides(b)]
    for m, n in combinations(sides, 2) if 2 < len(sides) <= _MOST_CASES else ():
        for low, high in (m, n), (n, m):
            if least(high - low, 0) >= 0:
                sides.remove(high)
                return reduce(minimum, sides)
    a, b = sorted((a, b), key=str)
    lesser = Symbolic(f"min({a}, {b})")
    lesser._minimum = _Minimum(a, b, 1 + max(_nesting(a), _nesting(b)))
    _check_size(len(lesser), lesser._minimum.nesting)
    return lesser


def _sides(dim: Dim) -> list[Dim]:
    """Formulas whose minimum is `dim`, as 1 + a and 1 + b for 1 + min(a, b)."""
    for factor, count in _lone_calls(dim):
        if factor._minimum and count > 0 and str(dim).count("min(") <= _MOST_CASES:
            rest = dim - count * factor
            return [s for n in factor._minimum[:2] for s in _sides(rest + count * n)]
    return [dim]


def maximum(a: Dim, b: Dim) -> Dim:
    return -minimum(-a, -b)


def is_less(a: Dim, b: Dim) -> Dim:
    """1 where a < b, and 0 elsewhere."""
    return minimum(1, maximum(0, b - a))


def is_equal(a: Dim, b: Dim) -> Dim:
    """1 where a = b, and 0 elsewhere."""
    return 1 - is_less(a, b) - is_less(b, a)


def chosen(condition: Dim, a: Dim, b: Dim) -> Dim:
    """`a` where the condition is 1, and `b` where it is 0."""
    return b + condition * (a - b)


def least(dim: Dim, symbols_from: int) -> float:
    """A lower bound, given one for every symbol. -inf where none is evident."""
    return _least(dim, symbols_from) if isinstance(dim, Symbolic) else int(dim)


@lru_cache(maxsize=512)
def _least(dim: Symbolic, symbols_from: int) -> float:
    calls = _lone_calls(dim)
    bound = -math.inf
    if calls and (len(_terms(dim)) == 1 or dim.count("(") <= 2 * _MOST_CASES):
        factor, count = max(calls, key=_urgency)
        bound = _least_by_parts(dim - count * factor, count, factor, symbols_from)
        if len(_terms(dim)) == 1:
            return bound
    by_terms: float = 0
    for product, count in _terms(dim).items():
        ends: list[float] = [count]
        for factor in product:
            span = _span(factor, symbols_from)
            ends = [m and n and m * n for m in (min(ends), max(ends)) for n in span]
        by_terms += min(ends)
    return max(bound, by_terms)


def _urgency(term: tuple[Symbolic, int]) -> tuple[bool, int]:
    """A minimum that is added splits a proof into cases, so it is taken apart first."""
    call, count = term
    return bool(call._minimum) and count > 0, _nesting(call)


def _least_by_parts(rest: Dim, count: int, call: Symbolic, symbols_from: int) -> float:
    """A lower bound of `rest + count * call`, by what the call is made of."""
    if call._minimum:
        cases = [least(rest + count * n, symbols_from) for n in call._minimum[:2]]
        return min(cases) if count > 0 else max(cases)
    assert call._quotient
    dividend, divisor, _ = call._quotient
    nearest = dividend - (divisor - 1 if count > 0 else 0)
    multiple = least(rest * divisor + count * nearest, symbols_from)
    return -(-multiple // divisor) if multiple > -math.inf else multiple


def _lone_calls(dim: Dim) -> list[tuple[Any, int]]:
    """The terms that are a minimum, or a quotient by a number, with coefficients."""
    terms: Any = _terms(dim).items()
    lone = [(product[0], count) for product, count in terms if len(product) == 1]
    return [(f, count) for f, count in lone if f._minimum or _fixed_divisor(f)]


def _fixed_divisor(factor: Symbolic) -> int:
    """The positive number that a quotient divides by, or else 0."""
    divisor = factor._quotient.divisor if factor._quotient else 0
    return divisor if type(divisor) is int and divisor > 0 else 0


def _span(factor: Any, symbols_from: int) -> tuple[float, float]:
    """A lower and an upper bound of one factor."""
    if factor._minimum or _fixed_divisor(factor):
        return least(factor, symbols_from), -least(-factor, symbols_from)
    if not (factor._quotient or factor._floored):
        return symbols_from, math.inf
    sign = _sign(factor._floored) if factor._floored else 0
    if factor._quotient:
        sign = _sign(factor._quotient.dividend) * _sign(factor._quotient.divisor)
    return 0 if sign > 0 else -math.inf, 0 if sign < 0 else math.inf


def _sign(value: Float) -> int:
    """1 if it is never negative, -1 if it is never positive, and otherwise 0."""
    if isinstance(value, Symbolic):
        return 1 if least(value, 0) >= 0 else -(least(-value, 0) >= 0)
    if not isinstance(value, Real):
        return 1 if value >= 0 else -1
    a, b = _sign(value.a), _sign(value.b)
    if value.function in (ir.RealFunction.Mul, ir.RealFunction.Div):
        return a * b
    if value.function is ir.RealFunction.Pow:
        return max(a, 0)
    return a if a == b else 0


def real(function: ir.RealFunction, a: Float, b: Float, single: bool) -> Float:
    """One step of floating-point arithmetic. A whole result is a dimension."""
    if not (isinstance(a, Symbolic | Real) or isinstance(b, Symbolic | Real)):
        kind = np.float32 if single else np.float64
        with np.errstate(all="ignore"):
            return float(_REAL_FUNCTIONS[function](kind(a), kind(b)))
    text = f"{function.name.lower()}{32 if single else 64}({a}, {b})"
    nesting = 1 + max(_nesting(a), _nesting(b))
    _check_size(len(text), nesting)
    result = Real(function, a, b, single, text, nesting)
    if fraction := _fraction(result, rounded=True):
        dividend, divisor = fraction
        if (whole := dividend // divisor) * divisor == dividend:
            return whole
    return result


def _fraction(value: Float, rounded: bool = False) -> tuple[Dim, Dim] | None:
    """`value` as a quotient, if floats hold it exactly, as they do halves of lengths.

    With `rounded`, also the quotient of two such, whose rounding passes no integer.
    """
    if isinstance(value, float):
        times, over = value.as_integer_ratio() if math.isfinite(value) else (0, 0)
        is_short = abs(times) <= (_EXACT_FLOAT32 if over == 1 else 15)
        return (times, over) if is_short and 0 < over <= _EXACT_FLOAT32 else None
    if not isinstance(value, Real):
        return value, 1
    if not ((left := _fraction(value.a)) and (right := _fraction(value.b))):
        return None
    (a, m), (b, n) = left, right
    match value.function:
        case ir.RealFunction.Add:
            return a * n + b * m, m * n
        case ir.RealFunction.Mul:
            return a * b, m * n
        case ir.RealFunction.Min:
            return minimum(a * n, b * m), m * n
        case ir.RealFunction.Div if b != 0:
            is_halving = type(b) is int and b > 0 and b.bit_count() == 1
            return (a * n, b * m) if rounded or is_halving else None
    return None


def floor(value: Float) -> Dim:
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ShapeMismatch(f"a length would be {value}")
        return math.floor(value)
    if not isinstance(value, Real):
        return value
    if fraction := _fraction(value, rounded=True):
        return fraction[0] // fraction[1]
    whole = Symbolic(f"floor({value})")
    whole._floored = value
    return whole


def ceil(value: Float) -> Dim:
    if isinstance(value, Real) and (fraction := _fraction(value, rounded=True)):
        dividend, divisor = fraction
        if _sign(divisor) > 0:
            return (dividend + divisor - 1) // divisor
    return -floor(real(ir.RealFunction.Mul, value, -1.0, single=False))


def scaled(length: Dim, factor: float) -> Dim:
    """The floor of a product in float32, in which 10 * 0.7 is 7."""
    if fraction := _fraction(factor):
        return length * fraction[0] // fraction[1]
    return floor(real(ir.RealFunction.Mul, length, factor, single=True))


def as_length(dim: Dim, named: Callable[[str], ir.Length]) -> ir.Length:
    """`dim` as a node stores it. `named` gives the length for each plain name."""

    def joined(function: ir.LengthFunction, parts: Any) -> ir.Length:
        trees = (n if isinstance(n, ir.Length) else as_length(n, named) for n in parts)
        return reduce(lambda a, b: ir.DerivedLength(function, a, b), trees)

    def as_real(value: Float) -> ir.Real:
        if isinstance(value, Real):
            sides = as_real(value.a), as_real(value.b)
            return ir.DerivedReal(value.function, *sides, value.single)
        if isinstance(value, float):
            return ir.FixedReal(value)
        return ir.LengthReal(as_length(value, named))

    if not isinstance(dim, Symbolic):
        return ir.FixedLength(dim)
    if dim._quotient:
        return joined(ir.LengthFunction.FloorDiv, dim._quotient[:2])
    if dim._minimum:
        return joined(ir.LengthFunction.Min, dim._minimum[:2])
    if dim._floored:
        return ir.FlooredLength(as_real(dim._floored))
    if not dim._terms:
        return named(dim)
    terms = [
        joined(ir.LengthFunction.Mul, each if each and count == 1 else (count, *each))
        for each, count in dim._terms.items()
    ]
    return joined(ir.LengthFunction.Add, terms)


def _names(value: Float) -> Iterator[str]:
    parts: Any = ()
    if isinstance(value, Real):
        parts = value.a, value.b
    elif isinstance(value, Symbolic):
        if call := value._quotient or value._minimum:
            parts = call[:2]
        elif value._floored or value._terms:
            parts = [value._floored, *(f for product in value._terms for f in product)]
        else:
            yield str(value)
    for part in parts:
        yield from _names(part)


def _check_size(characters: int, nesting: int = 0) -> None:
    if characters > FORMULA_CHARACTERS or nesting > FORMULA_NESTING:
        raise ResourceLimitExceeded(
            f"a shape's formula has more than {FORMULA_CHARACTERS:,} characters, or "
            f"divisions more than {FORMULA_NESTING} deep",
            remediation="give the inputs numbers in place of some symbols",
        )


def _nesting(value: Float) -> int:
    if isinstance(value, Real):
        return value.nesting
    factors: Any = (f for product in _terms(value) for f in product)
    calls = (f._quotient or f._minimum or f._floored for f in factors)
    return max((call.nesting for call in calls if call), default=0)


def _terms(dim: Dim) -> _Terms:
    if isinstance(dim, Symbolic):
        return dim._terms or {(dim,): 1}
    return {(): dim}


def _polynomial(terms: _Terms) -> Dim:
    ordered = sorted(terms.items(), key=lambda term: (-len(term[0]), term[0]))
    terms = {product: coefficient for product, coefficient in ordered if coefficient}
    match list(terms.items()):
        case []:
            return 0
        case [((), number)]:
            return number
        case [((factor,), 1)]:
            return factor
    text = " + ".join(
        "*".join(product if product and count == 1 else (str(count), *product))
        for product, count in terms.items()
    )
    return Symbolic(text.replace("+ -", "- "), terms)


def _divide(dividend: Dim, divisor: Dim) -> Dim:
    if (exact := _exact_quotient(dividend, divisor)) is not None:
        return exact
    if type(divisor) is int and divisor < 0:
        return -dividend // -divisor
    quotient = Symbolic(f"({_grouped(dividend)}//{_grouped(divisor)})")
    nesting = 1 + max(_nesting(dividend), _nesting(divisor))
    _check_size(len(quotient), nesting)
    quotient._quotient = _Quotient(dividend, divisor, nesting)
    return quotient


def _exact_quotient(dividend: Dim, divisor: Dim) -> Dim | None:
    """Long division of polynomials. None if it leaves a remainder."""
    factors, number = next(iter(_terms(divisor).items()))  # the leading term
    quotient: Dim = 0
    while dividend != 0:
        product, count = next(iter(_terms(dividend).items()))
        if count % number or Counter(factors) - Counter(product):
            return None
        rest = Counter(product) - Counter(factors)
        term = _polynomial({tuple(rest.elements()): count // number})
        quotient, dividend = quotient + term, dividend - term * divisor
    return quotient


def _grouped(dim: Dim) -> str:
    return f"({dim})" if isinstance(dim, Symbolic) and dim._terms else str(dim)
