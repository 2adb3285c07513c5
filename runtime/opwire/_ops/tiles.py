"""Work on large arrays a tile at a time.

A formula's temporaries then stay in the processor's cache, and have a bound that the
planner can promise.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from opwire._ops.registry import Scratch
from opwire._tensors.spec import Array, Shape, TensorSpec

TILE = 1 << 14  # elements


def tiles(shape: Shape, whole: int = 0) -> Iterator[tuple[Any, ...]]:
    """Indices that cover `shape`, and never cut its last `whole` axes."""
    axis = len(shape) - whole
    while axis and math.prod(shape[axis - 1 :]) <= TILE:
        axis -= 1
    if axis == 0 or 0 in shape:
        yield (...,)
        return
    step = max(1, TILE // math.prod(shape[axis:]))
    for lead in np.ndindex(shape[: axis - 1]):
        for start in range(0, shape[axis - 1], step):
            yield *lead, slice(start, start + step)


def tile_size(shape: Shape, whole: int = 0) -> int:
    """The most elements in one of `tiles(shape, whole)`."""
    unit = math.prod(shape[len(shape) - whole :])
    return min(math.prod(shape), max(unit, TILE - TILE % max(unit, 1)))


def fill(out: Array, formula: Callable[..., Array], *operands: Array) -> None:
    """`out[...] = formula(*operands)`, for a formula that treats each element alone."""
    if out.size <= TILE:
        out[...] = formula(*operands)
        return
    spread = [np.broadcast_to(operand, out.shape) for operand in operands]
    for tile in tiles(out.shape):
        out[tile] = formula(*[operand[tile] for operand in spread])


def per_element(nbytes: int) -> Scratch:
    """The scratch of a kernel that needs so many bytes for each element of a tile."""

    def scratch(op: object, *operands: TensorSpec, out: TensorSpec) -> int:
        return nbytes * min(out.size, TILE)

    return scratch
