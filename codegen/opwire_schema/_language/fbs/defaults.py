"""Evaluate the default of a .fbs field, and spell it in the schema language."""

import math
import operator
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import reduce

from ..._model.types import F32
from ..reading import Reading
from ..tree import Items, Node, Scalar
from .binding import quoted_values
from .names import Names
from .syntax import Definition, Entry, Namespace
from .tokens import Token, whole_number
from .vocabulary import FUNCTIONS

_FUNCTION_DECIMALS = 12  # flatc rounds each function's result to so many
_MIDPOINT_BITS = 25  # significant ones, of a number halfway between two f32s
_F32_OVERFLOW = 2.0**128 - 2.0**103  # the least number that rounds to infinity
_QUALIFIED = re.compile(r"(?:\s*+[a-zA-Z_]\w*+(?:\.\w++)++)++\s*")


class Defaults:
    def __init__(self, reading: Reading, names: Names) -> None:
        self._reading, self._names = reading, names

    def read(
        self,
        field: Entry,
        type_: str,
        held: Definition | None,
        namespace: Namespace,
        owner: str,
    ) -> Node | None:
        """Read a field's default. `held` is the definition that its type names."""
        token = field.value
        assert token
        is_vector = type_ == "bytes" or type_.startswith("list<")
        if field.functions and (held or type_ not in ("f32", "f64")):
            message = f"{field.functions[0]} is for a float or a double"
            self._reading.report(field.functions[0].at, owner, message)
            return None
        if is_vector and token.kind == "mark":
            is_bytes = type_ == "bytes"
            return Scalar(token.at, "", False) if is_bytes else Items(token.at, ())
        if type_ == "string" and token.kind == "string":
            is_none = token.text == "0"  # which is how flatc records "no default"
            return None if is_none else Scalar(token.at, token.text, plain=False)
        if is_vector or type_ == "string" or (held and held.kind != "enum"):
            self._reading.report(token.at, owner, f"{token} cannot be its default")
            return None
        if held:
            return _enum_default(token, held)
        if type_.startswith(("i", "u")) and _QUALIFIED.fullmatch(token.text):
            return _plain(token, self._named_number(token, namespace, owner))
        return _plain(token, _scalar(field, token.text.strip(), type_))

    def _named_number(self, token: Token, namespace: Namespace, owner: str) -> int:
        """The number that an integer's default gives as the values of enums."""
        number = 0
        for name, value in quoted_values(token):
            if not (enum := self._names.find(name, namespace, owner)):
                continue
            if value not in (numbers := numbers_of(enum)):
                self._reading.report(token.at, owner, f"{name} has no value {value!r}")
            number |= numbers.get(value, 0)
        return number


def numbers_of(definition: Definition) -> dict[str, int]:
    """The number of each value of an enum, or member of a union, by name."""
    numbers = {"NONE": 0} if definition.kind == "union" else {}
    number = len(numbers) - 1
    for entry in definition.entries if definition.kind in ("enum", "union") else ():
        number = (whole_number(entry.value.text) or 0) if entry.value else number + 1
        is_bit = "bit_flags" in definition.attributes and 0 <= number < 64
        numbers[entry.name.text] = 1 << number if is_bit else number
    return numbers


def is_zero(default: Node, held: Definition | None) -> bool:
    numbers = numbers_of(held) if held else {"false": 0}
    parts = default.items if isinstance(default, Items) else [default]
    return all(
        isinstance(part, Scalar)
        and not str(numbers.get(part.text, part.text)).strip("0.")
        for part in parts
    )


def _plain(token: Token, value: object) -> Scalar:
    return Scalar(token.at, str(value), plain=True)


def _enum_default(token: Token, enum: Definition) -> Node:
    words = [
        (
            word.rpartition(".")[2]
            if (number := whole_number(word)) is None
            else str(number)
        )
        for word in token.text.split()
    ]
    if "bit_flags" not in enum.attributes:
        if len(words) == 1:
            return _plain(token, words[0])
        if words and (numbers := numbers_of(enum)).keys() >= set(words):
            return _plain(token, reduce(operator.or_, (numbers[w] for w in words)))
    return Items(token.at, tuple(_plain(token, word) for word in words))


def _scalar(field: Entry, text: str, type_: str) -> object:
    """What is no number stays as it is, for the loader to report."""
    number = {"true": 1, "false": 0}.get(text, whole_number(text))
    if type_ == "bool":
        return text if number is None else str(bool(number)).lower()
    if type_.startswith("f") and text not in ("true", "false"):
        with suppress(ValueError, ArithmeticError):
            is_hex = "x" in text.lower()
            value = _from_hex(text) if is_hex else float(text)
            for function in reversed(field.functions):
                text = _applied(FUNCTIONS[function.text], value)
                value, is_hex = float(text), False
            if type_ == "f32" and math.isfinite(value):
                return _within_f32(value if is_hex else _rounded_once(text))
            return value
    return text if number is None else number


def _from_hex(text: str) -> float:
    try:
        return float.fromhex(text)
    except OverflowError:
        return -math.inf if text.startswith("-") else math.inf


def _within_f32(value: float) -> float:
    """The value, or an infinity where it is too large, as C's `strtof` gives."""
    return math.copysign(math.inf, value) if abs(value) >= _F32_OVERFLOW else value


def _applied(function: Callable[[float], float], argument: float) -> str:
    try:
        return f"{function(argument):.{_FUNCTION_DECIMALS}f}"
    except ValueError:  # outside its domain
        return "nan"


def _rounded_once(text: str) -> float:
    """A double that rounds to the f32 nearest to a decimal number.

    The nearest double will not do where it lies exactly between two f32s.
    """
    value = float(text)
    may_be_midpoint = math.ldexp(math.frexp(value)[0], _MIDPOINT_BITS).is_integer()
    if not value or not may_be_midpoint or Decimal(text) == Decimal(value):
        return value
    toward = math.inf if Decimal(text) > Decimal(value) else -math.inf
    beyond = math.nextafter(value, toward)
    is_same = F32.pack(_within_f32(beyond)) == F32.pack(_within_f32(value))
    return value if is_same else beyond
