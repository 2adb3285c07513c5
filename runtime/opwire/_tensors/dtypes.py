"""The element types of values, by name."""

from typing import Any

import numpy as np

from opwire._tensors.encodings import ENCODINGS
from opwire._tensors.gguf_types import TYPE_BY_NAME

FLOATS = ("float32", "float16")
INTEGERS = ("int32", "int64")
SCALARS = (*FLOATS, *INTEGERS, "int8", "uint8", "bool")
WIDE_FLOATS = (*FLOATS, "float64")  # for the ops that treat each element alone
WIDE_SCALARS = (*SCALARS, "float64")

_GGUF_TYPES = ("BF16", "Q8_0", "Q4_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K")
_LAYOUTS = {name.lower(): TYPE_BY_NAME[name] for name in _GGUF_TYPES} | ENCODINGS

# The types that NumPy lacks, with the values and the bytes in one block. An element of
# such a tensor is a whole block, and its array's one field is named after the type.
BLOCKS = {name: (t.block_values, t.block_bytes) for name, t in _LAYOUTS.items()}

_PLAIN = (*FLOATS, *INTEGERS, "float64", "int16", "int8", "uint8", "bool")

DTYPES: dict[str, np.dtype[Any]] = {name: np.dtype(name) for name in _PLAIN} | {
    name: np.dtype([(name, "u1", (size,))]) for name, (_, size) in BLOCKS.items()
}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
