"""Choose the order in memory of each result's axes.

An order gives each axis its place, from 0 for the outermost. None is row-major.
"""

from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise

import opwire_graph as ir
from opwire._ops.integers import CODES
from opwire._ops.staging import Order
from opwire._plan.chains import RECODINGS, Chain, is_activation
from opwire._plan.wiring import Step
from opwire._tensors.spec import Shape, TensorSpec

RESHAPES = (ir.Reshape, ir.ReshapeLike)

_BY_PIXEL = (ir.Pool, ir.PoolNd, ir.LocalResponseNorm)
_ARITHMETIC = (ir.Add, ir.Sub, ir.Mul, ir.Div)
_ANY_ORDER = (*_ARITHMETIC, ir.Concat, ir.Split, ir.Chunk, ir.StridedSlice, ir.PadAxes)
_ON_CODES = (ir.DynamicQuantize, ir.Concat, *RESHAPES)  # that may give images of codes
_BY_TOKEN = (0, 2, 1, 3)  # the heads are next joined, which is then a view


def channels_last(rank: int) -> tuple[int, ...]:
    return (0, rank - 1, *range(1, rank - 1))


@lru_cache(maxsize=256)
def is_in_order(shape: Shape, order: Order, wanted: Order) -> bool:
    """Whether the two lay the elements out alike. An axis of 1 may lie anywhere."""
    return order == wanted or _moving(shape, order) == _moving(shape, wanted)


def _moving(shape: Shape, order: Order) -> list[int]:
    return [axis for axis in memory_axes(order, len(shape)) if shape[axis] != 1]


def memory_axes(order: Order, rank: int) -> list[int]:
    """The axes, from the outermost to the innermost."""
    return list(map(order.index, range(rank)) if order else range(rank))


@lru_cache(maxsize=256)
def reshaped_order(
    old: Shape, order: tuple[int, ...], new: Shape
) -> tuple[Order, bool]:
    """The order nearest to that of the operand, and whether the result is then a view.

    The axes of both fall into groups that hold the same elements. A view needs each
    group to be one run of memory.
    """
    if not all(type(n) is int and n for n in old + new):
        return None, False
    places = [p for p, length in zip(order, old, strict=True) if length != 1]
    ranks, lengths = map(sorted(places).index, places), iter(n for n in old if n != 1)
    groups: list[list[int]] = []  # for each new axis, the ranks of its group's old ones
    group, left = list[int](), 1
    for length in new:
        group = [] if left == 1 < length else group
        while left % length:
            left *= next(lengths)
            group.append(next(ranks))
        left //= length
        groups.append(group)
    is_view = all(b == a + 1 for group in groups for a, b in pairwise(group))
    by_place = sorted(range(len(new)), key=lambda axis: max(groups[axis], default=-1))
    return tuple(map(by_place.index, range(len(new)))), is_view


def native_order(
    step: Step, specs: Mapping[str, TensorSpec], orders: Mapping[str, tuple[int, ...]]
) -> Order:
    """A step's order of axes for the native backend, which puts channels last.

    `orders` has the operands that are images already, or views of one.
    """
    op: object = step.op
    spec = specs[step.outputs[0]]
    if not 3 <= len(spec.shape) <= 4:
        return None
    wanted = channels_last(len(spec.shape))
    if isinstance(op, Chain):
        op = op.links[0].op
        if not isinstance(op, RECODINGS):
            return None if type(op) in (ir.Matmul, ir.IntegerMatmul) else wanted
    elif spec.dtype != "float32" and not (
        spec.dtype in CODES and isinstance(op, _ON_CODES)
    ):
        return None
    if isinstance(op, ir.SdpaScaled):
        return _BY_TOKEN
    if isinstance(op, _BY_PIXEL):
        return wanted
    if not (ordered := list(orders)):
        return None
    if isinstance(op, RESHAPES) and step.inputs[0] in ordered:
        x = step.inputs[0]
        nearest = reshaped_order(specs[x].shape, orders[x], spec.shape)[0]
        return wanted if is_in_order(spec.shape, nearest, wanted) else None
    if isinstance(op, (*_ANY_ORDER, *RECODINGS, ir.DynamicQuantize)) or is_activation(
        op
    ):
        shape, order = specs[ordered[0]].shape, orders[ordered[0]]
        if len(shape) == len(spec.shape) and is_in_order(shape, order, wanted):
            return wanted
    return None
