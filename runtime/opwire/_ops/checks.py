"""The conditions that shape rules have in common. The planner adds the node's name.

Equalities must be proven, symbols or not. Bounds and divisibility wait for numbers:
rules run again on every binding.
"""

import math
from itertools import zip_longest

from opwire._base.errors import DTypeMismatch, InvalidGraph, ShapeMismatch
from opwire._tensors.dtypes import FLOATS, INTEGERS
from opwire._tensors.spec import Shape, TensorSpec, shape_text
from opwire._tensors.symbolic import Dim


def same_dtype(first: TensorSpec, *others: TensorSpec | None) -> str:
    for other in others:
        if other and other.dtype != first.dtype:
            raise DTypeMismatch(
                f"the operands are {first.dtype} and {other.dtype}, expected one type",
                expected=first.dtype,
                actual=other.dtype,
            )
    return first.dtype


def floats(first: TensorSpec, *others: TensorSpec | None) -> str:
    return one_of(FLOATS, same_dtype(first, *others))


def numbers(first: TensorSpec, *others: TensorSpec | None) -> str:
    return one_of(FLOATS + INTEGERS, same_dtype(first, *others))


def one_of(allowed: tuple[str, ...], dtype: str) -> str:
    if dtype not in allowed:
        raise DTypeMismatch(
            f"expected {' or '.join(allowed)}, found {dtype}",
            expected=allowed,
            actual=dtype,
        )
    return dtype


def indices(name: str, spec: TensorSpec) -> None:
    if spec.dtype not in INTEGERS:
        raise DTypeMismatch(
            f"{name} is {spec}, expected int32 or int64",
            expected=INTEGERS,
            actual=spec.dtype,
        )


def mismatch(name: str, spec: TensorSpec, wanted: str) -> ShapeMismatch:
    return ShapeMismatch(
        f"{name} is {spec}, expected {wanted}", expected=wanted, actual=spec.shape
    )


def require(holds: bool, name: str, spec: TensorSpec, wanted: str) -> None:
    if not holds:
        raise mismatch(name, spec, wanted)


def shaped(name: str, spec: TensorSpec | None, shape: Shape) -> None:
    """Require an optional operand to have exactly this shape."""
    if spec and spec.shape != shape:
        raise mismatch(name, spec, shape_text(shape))


def one_each(op: object, count: int, *attributes: str) -> None:
    """Require these lists to have an item for each of `count` axes."""
    for name in attributes:
        found = len(getattr(op, name))
        attribute(found == count, f"the length of {name}", found, str(count))


def with_length(shape: Shape, axis: int, length: Dim) -> Shape:
    axis %= len(shape)
    return *shape[:axis], length, *shape[axis + 1 :]


def ranked(name: str, spec: TensorSpec, least: int) -> None:
    if len(spec.shape) < least:
        raise mismatch(name, spec, f"rank {least} or more")


def axis_of(x: TensorSpec, axis: int) -> int:
    """`axis` counted from the front."""
    if not -len(x.shape) <= axis < len(x.shape):
        raise mismatch("x", x, f"a rank that has an axis {axis}")
    return axis % len(x.shape)


def attribute(holds: bool, name: str, value: object, wanted: str) -> None:
    if not holds:
        raise InvalidGraph(
            f"{name} is {value}, expected {wanted}", expected=wanted, actual=value
        )


def positive(op: object, *attributes: str) -> None:
    for name in attributes:
        value = getattr(op, name)
        items = value if isinstance(value, tuple) else (value,)
        attribute(all(0 < n < math.inf for n in items), name, value, "more than 0")


def at_least(length: Dim, least: Dim) -> bool:
    margin = length - least
    return type(margin) is not int or margin >= 0


def divides(part: Dim, whole: Dim) -> bool:
    if type(part) is int and type(whole) is int:
        return whole % part == 0 if part else whole == 0
    return True


def broadcast(a: Shape, *others: Shape) -> Shape:
    """Broadcast as NumPy does. A symbol broadcasts only with itself or 1."""
    for b in others:
        if a[len(a) - len(b) :] == b:
            continue
        pairs = list(zip_longest(reversed(a), reversed(b), fillvalue=1))
        if any(m != n and m != 1 and n != 1 for m, n in pairs):
            raise ShapeMismatch(
                f"shapes {shape_text(a)} and {shape_text(b)} do not broadcast",
                expected=a,
                actual=b,
            )
        a = tuple([n if m == 1 else m for m, n in reversed(pairs)])
    return a


def spreads(name: str, spec: TensorSpec, shape: Shape) -> None:
    """Require an operand to broadcast to exactly `shape`."""
    if broadcast(shape, spec.shape) != shape:
        raise mismatch(name, spec, f"a shape that broadcasts to {shape_text(shape)}")
