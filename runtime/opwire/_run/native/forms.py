"""What a layer needs besides the plan's memory: copies, and packed weights."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import numpy as np

from opwire._ops.staging import Order
from opwire._plan.layouts import is_in_order, memory_axes
from opwire._plan.plan import Plan
from opwire._run.csrc import engine
from opwire._run.native.assembler import Assembler
from opwire._tensors.spec import Array

Widths: TypeAlias = Sequence[tuple[int, int]]  # of padding, for each axis
# Gives an argument of a step, after adding any steps that prepare it.
Argument: TypeAlias = Callable[[Assembler], object]

_ZERO = np.zeros((), np.float32)
_COPY_BYTES = 2200  # of a step with its views, as tracemalloc finds them
_SHORT_ROW = 8  # values, which are quicker to copy along another axis


class Derived(NamedTuple):
    """Floats or other 32-bit words that follow from constants, shared among plans."""

    floats: int
    sources: tuple[str, ...]
    fill: Callable[..., None]  # takes the sources' arrays, then the floats
    passing_bytes: int = 0

    @property
    def nbytes(self) -> int:
        return 4 * _in_lines(self.floats)


def _in_lines(floats: int) -> int:
    """Rounded up to whole cache lines."""
    return floats + -floats % 16


class Form:
    """Collects the needs of one step, while its rule describes the arguments."""

    def __init__(self, plan: Plan, machine: engine.Engine) -> None:
        self.plan, self.machine = plan, machine
        self.scratch = 0  # bytes of the engine's
        self.staging = 0  # floats, for copies that last until the step ends
        self.kept = 0  # bytes in the program, beyond those of one plain step
        self.derived: dict[object, Derived] = {}
        self.sources: set[str] = set()  # of those

    def shape(self, name: str) -> tuple[int, ...]:
        return self.plan.specs[name].shape

    def has_order(self, name: str, order: Order) -> bool:
        return is_in_order(self.shape(name), self.plan.orders.get(name), order)

    def dense(self, name: str, order: Order = None, widths: Widths = ()) -> Argument:
        """The value as one run of memory in that order: a copy, if it has to be."""
        if not (order or widths or name in self.plan.orders):
            return itemgetter(name)
        shape = self.shape(name)
        axes = memory_axes(order, len(shape))
        if self.has_order(name, order) and not any(map(any, widths)):
            return lambda a: a[name].transpose(axes)
        widths = widths or [(0, 0)] * len(shape)
        stored = [shape[axis] + sum(widths[axis]) for axis in axes]
        room = self.room(stored, self.plan.specs[name].dtype)
        self.count_copies(1, widths)

        def staged(a: Assembler) -> Array:
            pad(a, a[name], _ZERO, widths, room(a).transpose(order or axes))
            return room(a)

        return staged

    def room(self, shape: Sequence[int], dtype: str) -> Callable[[Assembler], Array]:
        """An array that lasts until the step ends."""
        start, nbytes = self.staging, math.prod(shape) * np.dtype(dtype).itemsize
        self.staging += _in_lines(-(nbytes // -4))
        return lambda a: np.ndarray(shape, dtype, a.staging, 4 * start)

    def count_copies(self, count: int, widths: Widths = ()) -> None:
        self.kept += _COPY_BYTES * (count + sum(n > 0 for pair in widths for n in pair))

    def derive(self, key: object, derived: Derived) -> Callable[[Assembler], Array]:
        key = key, *derived.sources
        self.derived[key] = derived
        self.sources.update(derived.sources)
        return lambda a: a.derived[key]


def pad(
    a: Assembler, x: Array, value: Array | None, widths: Widths, out: Array
) -> None:
    for axis, (before, after) in enumerate(widths):
        lead = [slice(None)] * axis
        if before or after:
            for edge in slice(before), slice(before + x.shape[axis], None):
                border = out[*lead, edge]
                copy(
                    a,
                    np.broadcast_to(_ZERO if value is None else value, border.shape),
                    border,
                )
            out = out[*lead, before : before + x.shape[axis]]
    copy(a, x, out)


def reflect(a: Assembler, x: Array, widths: Widths, out: Array) -> None:
    """Pad by mirroring x, which is longer than any of the widths."""
    inside = [slice(w[0], w[0] + n) for w, n in zip(widths, x.shape, strict=True)]
    copy(a, x, out[*inside])
    for axis, (before, after) in enumerate(widths):
        inside[axis], end = slice(None), before + x.shape[axis]
        line = np.moveaxis(out[*inside], axis, 0)
        copy(a, line[before + 1 :][:before][::-1], line[:before])
        copy(a, line[: end - 1][::-1][:after], line[end:])


def copy(a: Assembler, x: Array, out: Array) -> None:
    """Add `out[...] = x`, by the fewest and longest rows that their strides allow."""
    if not out.size:
        return
    x, out = x.squeeze(), out.squeeze()
    axes = sorted(range(out.ndim), key=lambda axis: -out.strides[axis])
    shape = [out.shape[axes[0]] if axes else 1]
    for outer, axis in pairwise(axes):
        length = out.shape[axis]
        if all(each.strides[outer] == length * each.strides[axis] for each in (x, out)):
            shape[-1] *= length
        else:
            shape.append(length)
    x, out = (each.transpose(axes).reshape(shape) for each in (x, out))
    if len(shape) > 1 and shape[-1] < min(_SHORT_ROW, shape[-2]):
        x, out = x.mT, out.mT
    a.add("copy", x, out, out.itemsize)
