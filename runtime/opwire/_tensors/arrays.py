"""Convert a caller's inputs to arrays, and bind symbols from their shapes."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from opwire._base.errors import DTypeMismatch, ShapeMismatch
from opwire._tensors.dtypes import DTYPE_NAMES, DTYPES
from opwire._tensors.spec import Array, TensorSpec, shape_text


def _read(name: str, value: ArrayLike) -> Array:
    try:
        return np.asarray(value)
    except ValueError:
        raise ShapeMismatch(f"{name!r} has rows of different lengths") from None


def as_array(name: str, value: ArrayLike) -> Array:
    """A value as an array. Python's floats become float32; arrays keep their dtype."""
    array = _read(name, value)
    if array.dtype == np.float64 and not isinstance(value, np.ndarray):
        return converted(name, array, "float32")
    if array.dtype == np.float64 or array.dtype not in DTYPE_NAMES:
        raise DTypeMismatch(
            f"{name!r} is {array.dtype}, expected float32, float16, int32 or int64",
            actual=str(array.dtype),
            remediation="convert it with `astype`",
        )
    return array


def converted(name: str, value: ArrayLike, dtype: str) -> Array:
    """`value` as `dtype`. Floats are rounded, but integers must convert exactly."""
    array, wanted = _read(name, value), DTYPES[dtype]
    if array.dtype == wanted:
        return array
    kinds = {"f": "fiu", "i": "iu", "u": "iu"}.get(wanted.kind, "")
    if array.dtype.kind not in kinds and array.size:
        is_huge = array.dtype == object and all(type(n) is int for n in array.flat)
        found = "integers beyond 64 bits" if is_huge else array.dtype
        raise DTypeMismatch(
            f"{name!r} holds {found}, expected {dtype}",
            expected=dtype,
            actual=str(found),
        )
    if wanted.kind in "iu" and array.size:
        limits = np.iinfo(wanted)
        for extreme in int(array.min()), int(array.max()):
            if not limits.min <= extreme <= limits.max:
                raise DTypeMismatch(
                    f"{name!r} holds {extreme}, which overflows {dtype}",
                    expected=(limits.min, limits.max),
                    actual=extreme,
                )
    with np.errstate(over="ignore"):
        return array.astype(wanted)


def bind_inputs(
    declared: Mapping[str, TensorSpec], given: Mapping[str, ArrayLike]
) -> tuple[dict[str, Array], dict[str, int]]:
    """The inputs in their declared types and shapes, and the symbols that they bind."""
    arrays, dims, flat = {}, dict[str, int](), []
    for name, value in given.items():
        spec = declared[name]
        arrays[name] = array = converted(name, value, spec.dtype)
        if array.ndim == 1 != len(spec.shape) and isinstance(value, list | tuple):
            flat.append(name)
        else:
            _bind_shape(name, spec, array.shape, dims)
    while flat:  # each may bind the symbol that lets the next one be read
        name = min(flat, key=lambda name: len(declared[name].symbols - dims.keys()))
        flat.remove(name)
        shape = _unflattened(name, declared[name].bind(dims), arrays[name].size)
        _bind_shape(name, declared[name], shape, dims)
        arrays[name] = arrays[name].reshape(shape)
    return arrays, dims


def _bind_shape(
    name: str, spec: TensorSpec, shape: tuple[int, ...], dims: dict[str, int]
) -> None:
    valid = len(shape) == len(spec.shape)
    for wanted, length in zip(spec.shape, shape, strict=False):
        valid &= length == (
            dims.setdefault(str(wanted), length) if isinstance(wanted, str) else wanted
        )
    if not valid:
        known = [
            f"{symbol} = {dims[symbol]}" for symbol in sorted(spec.symbols & {*dims})
        ]
        raise ShapeMismatch(
            f"{name!r} is {shape_text(shape)}, expected {shape_text(spec.shape)}"
            + (f" with {' and '.join(known)}" if known else ""),
            expected=spec.shape,
            actual=shape,
        )


def _unflattened(name: str, spec: TensorSpec, size: int) -> tuple[int, ...]:
    """The one shape that `spec` allows for so many elements."""
    unknown = [length for length in spec.shape if isinstance(length, str)]
    known = math.prod(length for length in spec.shape if not isinstance(length, str))
    if len(spec.symbols) > 1 or (unknown and not known):
        problem = f"which does not settle {shape_text(spec.shape)}"
    else:
        root = round((size / known) ** (1 / len(unknown))) if unknown else 0
        shape = spec.bind(dict.fromkeys(unknown, root)).shape
        if math.prod(shape) == size:
            return shape
        problem = f"which does not fill {shape_text(spec.shape)}"
    raise ShapeMismatch(
        f"{name!r} is a flat list of {size}, {problem}",
        expected=spec.shape,
        actual=size,
        remediation="give nested lists or an array",
    )
