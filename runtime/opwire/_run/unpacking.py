"""Dequantize stored weights for NumPy, and predict the memory that takes."""

import math

import numpy as np

from opwire._ops.tiles import TILE, tile_size
from opwire._tensors.dtypes import DTYPES
from opwire._tensors.spec import Array, TensorSpec
from opwire._tensors.tensor import (
    STORED_DTYPES,
    Tensor,
    release_pages,
    stored_rows,
    stored_values,
    take_rows,
    values_dtype,
)

_DEQUANTIZING_BYTES = 32  # for each value of a tile, by the most involved block type


def stored_dtype(tensor: Tensor) -> str | None:
    """The dtype of a tensor as it is stored, or None for one that NumPy lacks."""
    return STORED_DTYPES.get(tensor.type)


def weight_spec(tensor: Tensor) -> TensorSpec:
    """Stored floats are float32 to a graph, however they are quantized."""
    dtype = stored_dtype(tensor) or "float32"
    return TensorSpec(tensor.shape, "float32" if "float" in dtype else dtype)


def unpacking_bytes(tensor: Tensor, dtype: str) -> tuple[int, int]:
    """The bytes that `unpack` keeps, and those that it needs temporarily."""
    kept = math.prod(tensor.shape) * DTYPES[dtype].itemsize
    if values_dtype(tensor):
        stored = stored_values(tensor)
        is_usable = stored.flags.aligned and stored.flags.c_contiguous
        return 0 if is_usable and stored.dtype == dtype else kept, 0
    if not dtype.startswith("float"):
        return kept, 0
    return kept, _DEQUANTIZING_BYTES * tile_size(tensor.shape or (1,), whole=1)


def unpack(tensor: Tensor, dtype: str) -> Array:
    """Contiguous rows of `dtype`: the stored bytes themselves, where they will do."""
    if values_dtype(tensor):
        stored = stored_values(tensor)
        if (values := np.require(stored, dtype, ["A", "C"])) is not stored:
            release_pages(tensor)
        return values
    if not dtype.startswith("float"):
        return np.asarray(stored_rows(tensor).view(STORED_DTYPES[tensor.type]), dtype)
    *lead, length = tensor.shape or (1,)
    rows = np.empty((math.prod(lead), length), dtype)
    step = max(1, TILE // max(1, length))
    for start in range(0, len(rows), step):
        stop = min(start + step, len(rows))
        rows[start:stop] = take_rows(tensor, np.arange(start, stop))
    return rows
