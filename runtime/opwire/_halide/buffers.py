"""Embedded buffers to and from NumPy. Halide's dimension 0 is NumPy's last axis."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

import opwire_halide as hl
from opwire._base.errors import InvalidInput
from opwire._halide.types import as_dtype, as_type, item_size


def from_numpy(name: str, array: ArrayLike, mins: Sequence[int] = ()) -> hl.Buffer:
    """An array as a buffer. `mins` has each dimension's start, in Halide's order."""
    array = np.asarray(array)
    type_, extents = as_type(array.dtype), array.shape[::-1]
    if len(mins) not in (0, array.ndim):
        problem = f"buffer {name!r} has {array.ndim} dimensions, and {len(mins)} mins"
        raise InvalidInput(problem)
    dims = [
        hl.BufferDimension(mins[n] if len(mins) else 0, extent, math.prod(extents[:n]))
        for n, extent in enumerate(extents)
    ]
    data = array.astype(as_dtype(type_), copy=False).tobytes()
    return hl.Buffer(
        defined=True, name=name, type=type_, dimensions=len(dims), dims=dims, data=data
    )


def to_numpy(buffer: hl.Buffer) -> NDArray[np.generic]:
    """A read-only view of the data. Index 0 of an axis is its dimension's `min`."""
    if fault := buffer_fault(buffer):
        raise InvalidInput(f"buffer {buffer.name!r}: {fault}")
    # The data is dense, and the strides say only which dimension lies inside which.
    dims = buffer.dims
    outermost_first = sorted(range(len(dims)), key=lambda n: dims[n].stride)[::-1]
    stored = np.frombuffer(buffer.data, as_dtype(buffer.type))
    try:
        stored = stored.reshape([dims[n].extent for n in outermost_first])
    except ValueError as error:  # too many axes, or a vast one beside an empty one
        raise InvalidInput(f"buffer {buffer.name!r}: {error}") from None
    return stored.transpose(np.argsort(outermost_first)[::-1])


def buffer_fault(buffer: hl.Buffer) -> str | None:
    extents = [dim.extent for dim in buffer.dims]
    if buffer.dimensions != len(extents):
        return f"`dimensions` is {buffer.dimensions}, but `dims` has {len(extents)}"
    if min(extents, default=0) < 0:
        return f"an extent is {min(extents)}"
    size = item_size(buffer.type) * (0 not in extents)
    for extent in extents:  # not all the way, which could be a million digits
        size = min(size * extent, 2**63)
    if size != len(buffer.data):
        return (
            f"its extents call for {size:,} bytes, but `data` has {len(buffer.data):,}"
        )
    return None
