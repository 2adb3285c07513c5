"""Dequantize stored weights for NumPy, and predict the memory that takes."""

import math

import numpy as np

from opwire._ops.tiles import TILE, tile_size
from opwire._tensors.dtypes import DTYPES
from opwire._tensors.spec import Array, TensorSpec
from opwire._tensors.tensor import (
    STORED_DTYPES,
    Tensor,
    is_stored_as_read,
    stored_rows,
    take_rows,
)

_DEQUANTIZING_BYTES = 32  # for each value of a tile, by the most involved block type


def stored_dtype(tensor: Tensor) -> str | None:
    """None for a type that NumPy lacks."""
    return STORED_DTYPES.get(tensor.type)


def weight_spec(tensor: Tensor) -> TensorSpec:
    """Stored floats are float32 to a graph, however they are quantized."""
    dtype = stored_dtype(tensor) or "float32"
    return TensorSpec(tensor.shape, "float32" if "float" in dtype else dtype)


def _is_plain(tensor: Tensor) -> bool:
    """Whether its stored bytes are a NumPy array, which converts with no temporary."""
    return stored_dtype(tensor) is not None and is_stored_as_read(tensor)


def unpacking_bytes(tensor: Tensor, dtype: str) -> tuple[int, int]:
    """The bytes that `unpack` keeps, and those that it needs temporarily."""
    kept = math.prod(tensor.shape) * DTYPES[dtype].itemsize
    if _is_plain(tensor):
        stored = stored_rows(tensor).view(STORED_DTYPES[tensor.type])
        return 0 if stored.dtype == dtype and stored.flags.aligned else kept, 0
    if not dtype.startswith("float"):
        return kept, 0
    return kept, _DEQUANTIZING_BYTES * tile_size(tensor.shape or (1,), whole=1)


def unpack(tensor: Tensor, dtype: str) -> Array:
    """Contiguous rows of `dtype`: the stored bytes themselves, where they will do."""
    if _is_plain(tensor) or not dtype.startswith("float"):
        stored = stored_rows(tensor).view(STORED_DTYPES[tensor.type])
        return np.require(stored, dtype, ["A", "C"])
    *lead, length = tensor.shape or (1,)
    rows = np.empty((math.prod(lead), length), dtype)
    step = max(1, TILE // max(1, length))
    for start in range(0, len(rows), step):
        stop = min(start + step, len(rows))
        rows[start:stop] = take_rows(tensor, np.arange(start, stop))
    return rows
