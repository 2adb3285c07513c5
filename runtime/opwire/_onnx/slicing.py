"""Convert Slice and Pad, whose bounds and widths may be formulas."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from opwire._base.errors import InvalidGraph
from opwire._onnx.graph import Graph
from opwire._onnx.registry import converts
from opwire._ops.checks import with_length
from opwire._program.shaping import Run
from opwire._program.value import Value
from opwire._tensors.symbolic import Dim, Symbolic, bind, is_less, maximum, minimum

_LENGTH = Symbolic("length")
_ENDLESS = 2**48  # longer than any axis
_INT32_ENDS = (2**31 - 1, 2**31)  # with which exporters also mean "to the end"


def part(b: Graph, x: Value, runs: Mapping[int, Run]) -> Value:
    return b._slice(x, [runs.get(i, Run(0, 1, n)) for i, n in enumerate(x.shape)])


@converts("Slice")
def _slice(
    b: Graph, x: Value, starts: Any, ends: Any, axes: Any = None, steps: Any = None
) -> Value:
    starts, ends = b.dims(starts, "bounds"), b.dims(ends, "bounds")
    axes = range(len(starts)) if axes is None else b.numbers(axes, "axes")
    steps = [1] * len(starts) if steps is None else b.numbers(steps, "steps")
    if 0 in steps:
        raise InvalidGraph("a step is 0")
    runs = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        axis = b._axis(x, axis, "slice")
        runs[axis] = _run(start, end, step, x.shape[axis])
    return part(b, x, runs)


def _run(start: Dim, end: Dim, step: int, length: Dim) -> Run:
    """Clamped as ONNX says, except that an empty run may start anywhere."""
    if type(start) is int and type(end) is int and length != _LENGTH:
        # Simplified on its own, the result mostly has the old formula only once.
        run = _run(start, end, step, _LENGTH)
        return Run(*[bind(n, {_LENGTH: length}) for n in run])
    start, end = _from_front(start, length), _from_front(end, length)
    if step > 0:
        limits = [end - start, end, length - start, length]
        start = maximum(start, 0)
    else:
        start = maximum(start, 0)
        limits = [start - end, start + 1, length - 1 - end, length]
        start = minimum(start, length - 1)
    distance = maximum(reduce(minimum, limits), 0)
    return Run(start, step, (distance + abs(step) - 1) // abs(step))


def _from_front(bound: Dim, length: Dim) -> Dim:
    if type(bound) is int and (abs(bound) >= _ENDLESS or abs(bound) in _INT32_ENDS):
        return length if bound > 0 else -1
    return bound + length * is_less(bound, 0)


@converts("Pad")
def _pad(
    b: Graph,
    x: Value,
    pads: Any,
    value: Any = None,
    axes: Any = None,
    mode: str = "constant",
) -> Value:
    pads = b.dims(pads, "pads")
    axes = range(x.ndim) if axes is None else b.numbers(axes, "axes")
    widths: list[Sequence[Dim]] = [(0, 0)] * x.ndim
    for axis, *ends in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        widths[b._axis(x, axis, "pad")] = ends
    if isinstance(value, Value):
        number = b.fixed(value)
        value = None if number is not None and not number.any() else value.reshape(())
    elif value == 0:  # an attribute, before opset 11
        value = None
    shape = tuple(n + sum(ends) for n, ends in zip(x.shape, widths, strict=True))
    cuts = [[maximum(-n, 0) for n in ends] for ends in widths]
    widths = [[maximum(n, 0) for n in ends] for ends in widths]
    if mode != "constant":
        return b.fitted(padded(b, cropped(b, x, cuts), widths, mode), shape)
    # A cut may reach into the other end's padding.
    runs = [Run(cut[0], 1, n) for cut, n in zip(cuts, shape, strict=True)]
    return b._slice(padded(b, x, widths, mode, value), runs)


def cropped(b: Graph, x: Value, widths: Sequence[Sequence[Dim]]) -> Value:
    """x, less so many elements at the two ends of each of its last axes."""
    cuts = enumerate(widths, x.ndim - len(widths))
    return part(b, x, {i: Run(cut[0], 1, x.shape[i] - sum(cut)) for i, cut in cuts})


def padded(
    b: Graph,
    x: Value,
    widths: Sequence[Sequence[Dim]],
    mode: str = "constant",
    value: Value | float | None = None,
) -> Value:
    """Pad x as the builder does, but by widths that may be formulas."""
    are_fixed = [all(type(n) is int for n in ends) for ends in widths]
    fixed = [ends if ok else (0, 0) for ends, ok in zip(widths, are_fixed, strict=True)]
    x = b.pad(x, fixed, mode, value) if np.any(fixed) else x
    for axis in [axis for axis, ok in enumerate(are_fixed) if not ok]:
        if mode != "constant":
            x = b.gather(x, _sources(b, x.shape[axis], *widths[axis], mode=mode), axis)
            continue
        filler = b._alike(x, 0 if value is None else value)[1]
        before, after = (
            [b.broadcast_to(filler, with_length(x.shape, axis, n))] if n != 0 else []
            for n in widths[axis]
        )
        x = b.concat(*before, x, *after, axis=axis)
    return x


def _sources(b: Graph, length: Dim, *ends: Dim, mode: str) -> Value:
    """For each position along a padded axis, the one that it repeats."""
    periods = {"edge": length - 1, "wrap": length, "reflect": 2 * length - 2}
    period = periods[mode] if mode == "edge" else maximum(periods[mode], 1)
    first, limit = (b.shape_of([n])[0] for n in (ends[0], period))
    at = b.arange(length + sum(ends)) - first
    if mode == "edge":
        return b.minimum(b.maximum(at, 0), limit)
    return at % limit if mode == "wrap" else b.minimum(at % limit, -at % limit)
