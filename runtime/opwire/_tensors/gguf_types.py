"""GGUF's tensor types: their numbers, names and block layouts."""

from typing import NamedTuple


class TensorType(NamedTuple):
    """A GGUF tensor type. A row is whole blocks, each of `block_values` values."""

    id: int
    name: str
    block_values: int
    block_bytes: int
    # The (offset, width) of each field of a block that a big-endian file reverses,
    # or None where no such layout is established.
    wide_fields: tuple[tuple[int, int], ...] | None = None


_TYPES = (
    TensorType(0, "F32", 1, 4, ((0, 4),)),
    TensorType(1, "F16", 1, 2, ((0, 2),)),
    TensorType(2, "Q4_0", 32, 18, ((0, 2),)),
    TensorType(3, "Q4_1", 32, 20),
    TensorType(6, "Q5_0", 32, 22),
    TensorType(7, "Q5_1", 32, 24),
    TensorType(8, "Q8_0", 32, 34, ((0, 2),)),
    TensorType(10, "Q2_K", 256, 84),
    TensorType(11, "Q3_K", 256, 110),
    TensorType(12, "Q4_K", 256, 144, ((0, 2), (2, 2))),
    TensorType(13, "Q5_K", 256, 176),
    TensorType(14, "Q6_K", 256, 210, ((208, 2),)),
    TensorType(15, "Q8_K", 256, 292),
    TensorType(16, "IQ2_XXS", 256, 66),
    TensorType(17, "IQ2_XS", 256, 74),
    TensorType(18, "IQ3_XXS", 256, 98),
    TensorType(19, "IQ1_S", 256, 50),
    TensorType(20, "IQ4_NL", 32, 18),
    TensorType(21, "IQ3_S", 256, 110),
    TensorType(22, "IQ2_S", 256, 82),
    TensorType(23, "IQ4_XS", 256, 136),
    TensorType(24, "I8", 1, 1, ()),
    TensorType(25, "I16", 1, 2, ((0, 2),)),
    TensorType(26, "I32", 1, 4, ((0, 4),)),
    TensorType(27, "I64", 1, 8, ((0, 8),)),
    TensorType(28, "F64", 1, 8, ((0, 8),)),
    TensorType(29, "IQ1_M", 256, 56),
    TensorType(30, "BF16", 1, 2, ((0, 2),)),
    TensorType(34, "TQ1_0", 256, 54),
    TensorType(35, "TQ2_0", 256, 66),
    TensorType(39, "MXFP4", 32, 17, ()),
    TensorType(40, "NVFP4", 64, 36, ()),
    TensorType(41, "Q1_0", 128, 18),
)

TYPE_BY_ID = {kind.id: kind for kind in _TYPES}
TYPE_BY_NAME = {kind.name: kind for kind in _TYPES}
