"""The five encodings of a `.model` file: integers, with fixed-point scales."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_Q8 = np.dtype([("scale", "<i2"), ("values", "i1", 32)])
_Q4 = np.dtype([("scale", "<i2"), ("nibbles", "u1", 16)])
_TRITS = np.array([0, 1, -1, 0], np.float32)
_TRITS_OF_BYTE = _TRITS[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]


class Encoding(NamedTuple):
    block_values: int
    block_bytes: int
    decode: Callable[[NDArray[np.uint8]], NDArray[Any]]  # whole blocks, to their values


def _q8(data: NDArray[np.uint8]) -> NDArray[Any]:
    blocks = data.view(_Q8)
    return _scaled(blocks["values"], blocks["scale"], 127)


def _q4(data: NDArray[np.uint8]) -> NDArray[Any]:
    blocks = data.view(_Q4)
    values = np.concatenate([blocks["nibbles"] & 15, blocks["nibbles"] >> 4], axis=-1)
    return _scaled(values.view(np.int8) - 8, blocks["scale"], 8)


def _scaled(values: NDArray[Any], scales: NDArray[Any], largest: int) -> NDArray[Any]:
    """Scale each block, so that `largest` stands for its scale, in 256ths."""
    return np.asarray(values * (scales[..., None] / (256 * largest)))


ENCODINGS = {
    "u32": Encoding(1, 4, lambda data: data.view("<i4") / 65536),
    "u16": Encoding(1, 2, lambda data: data.view("<i2") / 256),
    "q8": Encoding(32, _Q8.itemsize, _q8),
    "q4": Encoding(32, _Q4.itemsize, _q4),
    "ternary": Encoding(4, 1, _TRITS_OF_BYTE.__getitem__),
}
