"""Symbolic dimensions: names, and arithmetic on them.

A shape rule is written once, for integers. Given symbols, the same code works out
"batch*seq" or "(h + 1)//2", and two dimensions are equal when their canonical texts
are, so an equality that holds is proven for every binding.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, Literal, NamedTuple, Self, TypeAlias, TypeVar

from opwire._base.errors import ResourceLimitExceeded, ShapeMismatch
from opwire._base.limits import FORMULA_CHARACTERS, FORMULA_NESTING

# An int, or a Symbolic, which stands in for one. Code on bound shapes sees only ints.
Dim: TypeAlias = int | Any

# A polynomial: each product of factors, sorted, with its coefficient.
_Terms: TypeAlias = Mapping[tuple[str, ...], int]


_T = TypeVar("_T")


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


class Symbolic(str):
    """A polynomial in named dimensions. It is a str, so it equals its text."""

    _terms: _Terms
    _quotient: _Quotient | None = None
    _minimum: _Minimum | None = None

    def __new__(cls, text: str, terms: _Terms | None = None) -> Self:
        _check_size(len(text))
        self = super().__new__(cls, text)
        self._terms = terms or {}  # none for a lone factor
        return self

    @property
    def symbols(self) -> frozenset[str]:
        call = self._quotient or self._minimum
        if not self._terms and not call:
            return frozenset([str(self)])
        factors = [f for product in self._terms for f in product]
        parts = call[:2] if call else factors
        return frozenset().union(*(p.symbols for p in parts if isinstance(p, Symbolic)))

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
    if not dim._terms:
        return dims.get(dim, dim)
    return sum(
        math.prod((bind(factor, dims) for factor in product), start=coefficient)
        for product, coefficient in dim._terms.items()
    )


def minimum(a: Dim, b: Dim) -> Dim:
    for low, high in (a, b), (b, a):
        if least(high - low, 0) >= 0:
            return low
    a, b = sorted((a, b), key=str)
    lesser = Symbolic(f"min({a}, {b})")
    lesser._minimum = _Minimum(a, b, 1 + max(_nesting(a), _nesting(b)))
    _check_size(len(lesser), lesser._minimum.nesting)
    return lesser


def least(dim: Dim, symbols_from: int) -> float:
    """A lower bound, given one for every symbol. -inf where none is evident."""
    if not isinstance(dim, Symbolic):
        return int(dim)
    if dim._minimum:
        return min(least(side, symbols_from) for side in dim._minimum[:2])
    if dim._quotient:
        dividend, divisor = (least(side, symbols_from) for side in dim._quotient[:2])
        if type(dim._quotient.divisor) is int and divisor > 0 and dividend > -math.inf:
            return dividend // divisor
        return 0 if min(dividend, divisor) >= 0 else -math.inf
    if not dim._terms:
        return symbols_from
    total: float = 0
    for product, coefficient in dim._terms.items():
        factors = [least(factor, symbols_from) for factor in product]
        if factors and (coefficient < 0 or (len(factors) > 1 and min(factors) < 0)):
            return -math.inf
        total += coefficient * math.prod(factors)
    return total


def rebuilt(
    dim: Dim,
    leaf: Callable[[int | str], _T],
    join: Callable[[Literal["Add", "Mul", "FloorDiv", "Min"], _T, _T], _T],
) -> _T:
    """`dim` as a tree, whose leaves are made from numbers and plain names."""
    if not isinstance(dim, Symbolic):
        return leaf(dim)
    if call := dim._quotient or dim._minimum:
        a, b = (rebuilt(side, leaf, join) for side in call[:2])
        return join("FloorDiv" if dim._quotient else "Min", a, b)
    if not dim._terms:
        return leaf(dim)
    terms = []
    for product, count in dim._terms.items():
        factors = product if product and count == 1 else (count, *product)
        trees = [rebuilt(factor, leaf, join) for factor in factors]
        terms.append(reduce(lambda a, b: join("Mul", a, b), trees))
    return reduce(lambda a, b: join("Add", a, b), terms)


def _check_size(characters: int, nesting: int = 0) -> None:
    if characters > FORMULA_CHARACTERS or nesting > FORMULA_NESTING:
        raise ResourceLimitExceeded(
            f"a shape's formula has more than {FORMULA_CHARACTERS:,} characters, or "
            f"divisions more than {FORMULA_NESTING} deep",
            remediation="give the inputs numbers in place of some symbols",
        )


def _nesting(dim: Dim) -> int:
    factors = (f for product in _terms(dim) for f in product)
    calls = (f._quotient or f._minimum for f in factors if isinstance(f, Symbolic))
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
    """Exact where the divisor is one product that divides every term."""
    if dividend == divisor:
        return 1
    (factors, number), *others = _terms(divisor).items()
    exact = {}
    for product, coefficient in _terms(dividend).items():
        if others or coefficient % number or Counter(factors) - Counter(product):
            quotient = Symbolic(f"({_grouped(dividend)}//{_grouped(divisor)})")
            nesting = 1 + max(_nesting(dividend), _nesting(divisor))
            _check_size(len(quotient), nesting)
            quotient._quotient = _Quotient(dividend, divisor, nesting)
            return quotient
        rest = Counter(product) - Counter(factors)
        exact[tuple(rest.elements())] = coefficient // number
    return _polynomial(exact)


def _grouped(dim: Dim) -> str:
    return f"({dim})" if isinstance(dim, Symbolic) and dim._terms else str(dim)
