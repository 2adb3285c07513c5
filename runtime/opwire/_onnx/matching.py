"""Find one formula for the lengths that an op needs to be equal.

In a U-Net, h meets 2*(h//2), and a table cut to a sentence has min(512, n) rows. No
proof can make those equal, so the import assumes it, and has each run check it.
"""

from collections.abc import Sequence

import opwire_graph as ir
from opwire._tensors.spec import Shape
from opwire._tensors.symbolic import Dim, least

_BROADCASTING = (ir.Add, ir.Sub, ir.Mul, ir.Div, ir.Binary, ir.Where)


def matched_shapes(op: ir.Op, shapes: Sequence[Shape]) -> list[Shape] | None:
    """The shapes to give the operands. None if they are to stay as they are."""
    if all(type(n) is int for shape in shapes for n in shape):
        return None
    rank = max(map(len, shapes))
    if isinstance(op, _BROADCASTING):
        return matched(shapes, range(-rank, 0), broadcasts=True)
    if isinstance(op, ir.Concat) and rank == min(map(len, shapes)):
        others = [axis - rank for axis in range(rank) if axis != op.axis]
        return matched(shapes, others, broadcasts=False)
    if isinstance(op, ir.Matmul | ir.IntegerMatmul):
        stacks = matched(shapes[:2], range(-rank, -2), broadcasts=True)
        return [*matched(stacks, [-1], broadcasts=False), *shapes[2:]]
    return None


def matched(
    shapes: Sequence[Shape], axes: Sequence[int], *, broadcasts: bool
) -> list[Shape]:
    """The shapes with one length along each of `axes`, which count from the end."""
    results = [list(shape) for shape in shapes]
    for axis in axes:
        meeting = [shape for shape in results if len(shape) >= -axis]
        if broadcasts:
            meeting = [shape for shape in meeting if shape[axis] != 1]
        if len({shape[axis] for shape in meeting}) < 2:
            continue
        if broadcasts:  # the last of a sequence, x[-1:], has the length min(1, n)
            for shape in meeting:
                is_single = shape[axis] != 0 and least(-shape[axis], 0) >= -1
                shape[axis] = 1 if is_single else shape[axis]
            meeting = [shape for shape in meeting if shape[axis] != 1]
        by_merit = sorted(meeting, key=lambda shape: _complexity(shape[axis], shape))
        for shape in meeting:
            shape[axis] = by_merit[0][axis]
    return [tuple(shape) for shape in results]


def _complexity(length: Dim, shape: Sequence[Dim]) -> tuple[int, ...]:
    """A sort key for lengths: numbers first, then formulas of larger operands."""
    text = str(length)
    axes = len(shape) - shape.count(1)
    return isinstance(length, str), text.count("("), -axes, len(text)
