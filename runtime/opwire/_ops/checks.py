"""The conditions that shape rules have in common. The planner adds the node's name."""

import numpy as np

from opwire._errors import DTypeMismatch, InvalidGraph, ShapeMismatch
from opwire._spec import TensorSpec


def same_dtype(*specs: TensorSpec) -> str:
    if len({spec.dtype for spec in specs}) > 1:
        found = " and ".join(spec.dtype for spec in specs)
        raise DTypeMismatch(f"the operands are {found}, expected one type")
    return specs[0].dtype


def floats(*specs: TensorSpec) -> str:
    if not (dtype := same_dtype(*specs)).startswith("float"):
        raise DTypeMismatch(f"expected floats, found {dtype}", actual=dtype)
    return dtype


def indices(name: str, spec: TensorSpec) -> None:
    if not spec.dtype.startswith("int"):
        raise DTypeMismatch(f"{name} is {spec}, expected integers", actual=spec.dtype)


def require(holds: bool, name: str, spec: TensorSpec, wanted: str) -> None:
    if not holds:
        raise ShapeMismatch(
            f"{name} is {spec}, expected {wanted}", expected=wanted, actual=spec.shape
        )


def positive(op: object, *attributes: str) -> None:
    for name in attributes:
        if not (value := getattr(op, name)) > 0:
            raise InvalidGraph(f"{name} is {value}, expected more than 0", actual=value)


def broadcast(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return a if a == b else np.broadcast_shapes(a, b)
    except ValueError:
        raise ShapeMismatch(
            f"shapes {list(a)} and {list(b)} do not broadcast"
        ) from None
