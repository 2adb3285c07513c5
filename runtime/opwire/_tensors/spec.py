"""The type of a value in a graph: its shape and its element type."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from opwire._base.arguments import is_whole
from opwire._base.errors import (
    ContractViolation,
    DTypeMismatch,
    ResourceLimitExceeded,
    ShapeMismatch,
)
from opwire._base.limits import AXES, ELEMENT_BITS
from opwire._base.pickles import public
from opwire._tensors.dtypes import DTYPE_NAMES, DTYPES
from opwire._tensors.symbolic import Dim, Symbolic, bind

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[Dim, ...]

_SAFE_ELEMENTS = 2**54 - 1  # elements, in the strides that NumPy works out
_put = object.__setattr__


@public
@dataclass(frozen=True, slots=True, init=False)
class TensorSpec:
    """A row-major tensor. A dimension is a number, or a name such as "batch".

    `role` is a label for people, and takes no part in comparisons.
    """

    shape: Shape
    dtype: str
    layout: str
    role: str = field(compare=False)
    size: Dim = field(init=False, compare=False, repr=False)  # in elements
    # None while a symbol is unbound.
    nbytes: int | Any = field(init=False, compare=False, repr=False)

    def __init__(
        self,
        shape: Iterable[int | str],
        dtype: DTypeLike = "float32",
        layout: str = "row_major",
        role: str = "temporary",
    ) -> None:
        if layout != "row_major":
            raise ContractViolation(
                f"the layout is {layout!r}, expected 'row_major'",
                expected="row_major",
                actual=layout,
            )
        _put(self, "shape", as_shape(shape))
        _put(self, "dtype", _dtype_name(dtype))
        _put(self, "layout", layout)
        _put(self, "role", str(role))
        _put(self, "size", size := math.prod(self.shape))
        if type(size) is not int or not 0 < size <= _SAFE_ELEMENTS:
            _check_extent(self.shape)
        itemsize = DTYPES[self.dtype].itemsize
        _put(self, "nbytes", size * itemsize if type(size) is int else None)

    @property
    def symbols(self) -> frozenset[str]:
        """The names that the shape depends on."""
        named = [length for length in self.shape if isinstance(length, Symbolic)]
        return frozenset().union(*[length.symbols for length in named])

    def bind(self, dims: Mapping[str, int]) -> "TensorSpec":
        """The spec with numbers in place of the names that `dims` has."""
        shape = tuple([bind(length, dims) for length in self.shape])
        if shape == self.shape:
            return self
        return TensorSpec(shape, self.dtype, self.layout, self.role)

    def __str__(self) -> str:
        return f"{self.dtype}{shape_text(self.shape)}"


def _check_extent(shape: Shape) -> None:
    extent = math.prod(n or 1 for n in shape if type(n) is int)
    if extent >> ELEMENT_BITS:
        raise ResourceLimitExceeded(
            f"a shape has 2^{ELEMENT_BITS} elements or more, which no memory holds"
        )
    if 0 in shape and extent > _SAFE_ELEMENTS:
        raise ShapeMismatch(f"the empty shape {shape_text(shape)} is too large")


def shape_text(shape: Iterable[Dim]) -> str:
    return f"[{', '.join(map(str, shape))}]"


def as_shape(shape: Iterable[int | str]) -> Shape:
    if isinstance(shape, str | bytes) or not hasattr(shape, "__iter__"):
        raise ShapeMismatch(
            f"the shape is {shape!r}, expected a sequence of dimensions", actual=shape
        )
    dims = tuple([n if type(n) is int and n >= 0 else _as_dim(n) for n in shape])
    if len(dims) > AXES:
        raise ShapeMismatch(f"a shape has {len(dims)} axes, expected {AXES} at most")
    return dims


def _as_dim(length: object) -> Dim:
    if isinstance(length, Symbolic):
        return length
    if isinstance(length, str) and length.isidentifier():
        return Symbolic(length)
    if is_whole(length) and int(length) >= 0:
        return int(length)
    raise ShapeMismatch(
        f"a dimension is {length!r}, expected an integer from 0 up or a name such as "
        "'batch'",
        actual=length,
    )


def _dtype_name(dtype: DTypeLike) -> str:
    if type(dtype) is str and dtype in DTYPES:
        return dtype
    with suppress(KeyError, TypeError, ValueError):
        if not isinstance(dtype, str | None):
            return DTYPE_NAMES[np.dtype(dtype)]
    raise DTypeMismatch(
        f"there is no dtype {dtype!r}",
        expected=list(DTYPES),
        actual=str(dtype),
        remediation="use float32, float16, int32 or int64",
    )
