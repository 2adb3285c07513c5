"""Check that a value fits its type, on its way to any wire or to the JSON form."""

from collections.abc import Mapping, Sequence
from reprlib import repr as brief
from typing import Any, TypeVar

from .cursor import Cursor
from .errors import EncodeError
from .values import NestedNone

T = TypeVar("T")


def wrong_type(at: Cursor, wanted: str, value: object) -> EncodeError:
    found = "None" if value is None else type(value).__name__
    if isinstance(value, str | bytes | float | int) and not is_huge(value):
        found += f" {brief(value)}"
    elif isinstance(value, type):
        found = f"the class {value.__name__}; make a value with {value.__name__}(...)"
    elif getattr(value, "__thawed__", False):
        found = f"a thawed {found}; freeze it first"
    elif found == wanted:
        found += f" of another package, {type(value).__module__}"
    return at.misfit(f"expected {wanted}, found {found}")


def is_huge(value: object) -> bool:
    return isinstance(value, int) and value.bit_length() > 256  # too long to print


def instance(at: Cursor, kind: type[T], value: object) -> T:
    if type(value) is not kind:
        raise wrong_type(at, kind.__name__, value)
    return value


def blob(at: Cursor, value: object) -> bytes | memoryview:
    """Bytes, or a view of some, as `deserialize` gives with `copy=False`."""
    try:
        if type(value) is memoryview and value.strides == (value.itemsize,) == (1,):
            return value
    except ValueError:
        raise at.misfit("the memoryview has been released") from None
    return instance(at, bytes, value)


def utf8(at: Cursor, value: object) -> bytes:
    try:
        return instance(at, str, value).encode()
    except UnicodeEncodeError as error:
        problem = (
            f"character {error.start} is a lone surrogate, which UTF-8 cannot hold"
        )
        raise at.misfit(problem) from None


def sequence(at: Cursor, value: object, length: int | None) -> Sequence[Any]:
    if not isinstance(value, tuple | list):
        raise wrong_type(at, "a list or tuple", value)
    items = tuple(value)  # so that the count holds, even if a list changes meanwhile
    if length is not None and len(items) != length:
        raise at.misfit(f"expected {length} items, found {len(items)}")
    return items


def pairs(at: Cursor, value: object) -> tuple[tuple[Any, Any], ...]:
    if not isinstance(value, Mapping):
        raise wrong_type(at, "a mapping, or pairs with no key repeated", value)
    return tuple(value.items())


def is_none(value: Any, none: Any) -> bool:
    """Whether a value is exactly `none`, which is None or a NestedNone."""
    if none is None or type(value) is not type(none):
        return value is none
    return type(value.depth) is int and value.depth == none.depth


def unwrap(at: Cursor, value: NestedNone) -> NestedNone | None:
    """What a NestedNone is to the optional one level further in."""
    if type(value.depth) is not int or value.depth < 1:
        raise wrong_type(at, "a depth of 1 or more", value.depth)
    return NestedNone(value.depth - 1) if value.depth > 1 else None
