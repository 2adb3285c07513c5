"""The element types of values, by name."""

from typing import Any

import numpy as np

FLOATS = ("float32", "float16")
INTEGERS = ("int32", "int64")

# The types that NumPy lacks, with the values and the bytes in one block. An element of
# such a tensor is a whole block, and its array's one field is named after the type.
BLOCKS = {
    "bf16": (1, 2),
    "q8_0": (32, 34),
    "q4_0": (32, 18),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "ternary": (4, 1),
    "u32": (1, 4),
    "u16": (1, 2),
    "q4": (32, 18),
    "q8": (32, 34),
}

_PLAIN = (*FLOATS, *INTEGERS, "float64", "int16", "int8", "uint8", "bool")

DTYPES: dict[str, np.dtype[Any]] = {name: np.dtype(name) for name in _PLAIN} | {
    name: np.dtype([(name, "u1", (size,))]) for name, (_, size) in BLOCKS.items()
}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
