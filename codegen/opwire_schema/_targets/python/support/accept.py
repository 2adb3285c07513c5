"""Bring a constructor's arguments into the form that decoding gives.

What has no such form passes through unchanged, for the encoder to refuse with its path.
"""

from collections.abc import Callable, Iterable, Mapping, Set
from numbers import Integral, Real
from typing import Any, Protocol, SupportsFloat, SupportsIndex, TypeAlias

from .numbers import BF16, F16, F32
from .values import FrozenMap

INF = float("inf")
NAN = float("nan")
DEFAULT: Any = object()  # stands for a default that is built when it is needed


class _NumPyBool(Protocol):
    def item(self) -> bool: ...


Int: TypeAlias = SupportsIndex
Float: TypeAlias = SupportsFloat
Bool: TypeAlias = bool | _NumPyBool
Bytes: TypeAlias = bytes | bytearray | memoryview


def _plain(value: Any) -> Any:
    """A NumPy scalar or array as Python's own numbers and lists."""
    tolist = getattr(value, "tolist", None)
    return tolist() if callable(tolist) else value


def _is_number(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def integer(value: Any) -> Any:
    if type(value) is int:
        return value
    value = _plain(value)
    return int(value) if _is_number(value, Integral) else value


def f64(value: Any) -> Any:
    if type(value) is float:
        return value
    value = _plain(value)
    try:
        return float(value) if _is_number(value, Real) else value
    except OverflowError:
        return value


def _rounding(layout: Any) -> Callable[[Any], Any]:
    def rounded(value: Any) -> Any:
        if type(value := f64(value)) is not float:
            return value
        try:
            return layout.unpack(layout.pack(value))[0]
        except OverflowError:
            return value

    return rounded


f16 = _rounding(F16.layout)
bf16 = _rounding(BF16.layout)
f32 = _rounding(F32.layout)


def boolean(value: Any) -> Any:
    return value if type(value) is bool else _plain(value)


def string(value: Any) -> Any:
    if type(value) is str or not isinstance(value, str):
        return value
    return str.__str__(value)  # the text itself, whatever a subclass prints


def blob(value: Any) -> Any:
    return bytes(value) if isinstance(value, bytes | bytearray | memoryview) else value


def items(value: Any, item: Callable[[Any], Any] | None = None, depth: int = 1) -> Any:
    """Tuples, `depth` levels of them, with `item` applied to what is innermost."""
    if type(value) is not tuple and type(value) is not list:
        value = _plain(value)
        if not isinstance(value, Iterable) or isinstance(value, str | Mapping | Set):
            return value
    if depth > 1:  # an empty tuple is done, and a few bytes can hold a million of them
        done = ()
        return tuple([x if x is done else items(x, item, depth - 1) for x in value])
    return tuple(map(item, value) if item else value)


def mapping(
    value: Any, key: Callable[[Any], Any] | None, item: Callable[[Any], Any] | None
) -> Any:
    """A FrozenMap, from a mapping or from pairs with no key repeated."""
    pairs = tuple(value.items()) if isinstance(value, Mapping) else items(value)
    try:
        found = {key(k) if key else k: item(v) if item else v for k, v in pairs}
    except (TypeError, ValueError):
        return value
    return (
        FrozenMap(found) if type(pairs) is tuple and len(found) == len(pairs) else value
    )
