"""Check the plain arguments of public functions."""

import math
from numbers import Integral, Real
from typing import SupportsInt, TypeGuard

from opwire._base.errors import InvalidInput


def is_whole(value: object) -> TypeGuard[SupportsInt]:
    """Whether `value` is an integer, Python's or NumPy's, and not a bool."""
    return type(value) is not bool and isinstance(value, Integral)


def whole_number(name: str, value: object, least: int) -> int:
    if not is_whole(value) or int(value) < least:
        raise InvalidInput(f"{name} is {value!r}, expected an integer from {least} up")
    return int(value)


def real_number(
    name: str, value: object, least: float, most: float = math.inf
) -> float:
    try:
        number = float(value) if isinstance(value, Real) else math.nan
    except OverflowError:
        raise InvalidInput(f"{name} is too large for a float") from None
    if not (least <= number <= most and math.isfinite(number)):
        limit = "up" if most == math.inf else f"to {most}"
        raise InvalidInput(
            f"{name} is {value!r}, expected a number from {least} {limit}"
        )
    return number
