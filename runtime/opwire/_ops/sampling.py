"""Ops that choose an index: Argmax and Sample."""

import math
from typing import TYPE_CHECKING

import numpy as np

import opwire_graph as ir
from opwire._base.errors import InvalidInput
from opwire._ops.checks import (
    at_least,
    attribute,
    axis_of,
    floats,
    numbers,
    positive,
    require,
)
from opwire._ops.registry import define, definition_of
from opwire._ops.tiles import tile_size, tiles
from opwire._tensors.spec import Array, TensorSpec

if TYPE_CHECKING:
    from numpy.random import Generator


def _index_along(x: TensorSpec, axis: int) -> TensorSpec:
    axis = axis_of(x, axis)
    require(at_least(x.shape[axis], 1), "x", x, f"an axis {axis} that is not empty")
    return TensorSpec(x.shape[:axis] + x.shape[axis + 1 :], "int64")


def _argmax_rule(op: ir.Argmax, x: TensorSpec) -> TensorSpec:
    numbers(x)
    return _index_along(x, op.dim)


def _argmax_scratch(op: ir.Argmax, x: TensorSpec, *, out: TensorSpec) -> int:
    """NumPy copies a tile that is strided or read-only."""
    return x.nbytes // max(x.size, 1) * tile_size((out.size, x.shape[op.dim]), whole=1)


@define(ir.Argmax, rule=_argmax_rule, scratch=_argmax_scratch, keeps_float16=True)
def _argmax(op: ir.Argmax, x: Array, *, out: Array) -> None:
    x = np.moveaxis(x, op.dim, -1)
    for tile in tiles(x.shape, whole=1):
        x[tile].argmax(-1, out=out[tile])


def is_random(op: object) -> bool:
    if isinstance(op, ir.Sample):
        return not isinstance(op.method, ir.Greedy)
    return definition_of(op).random


def _sample_rule(op: ir.Sample, logits: TensorSpec) -> TensorSpec:
    floats(logits)
    method = op.method
    if not isinstance(method, ir.Greedy):
        attribute(0 <= method.temp < math.inf, "temp", method.temp, "0 or more")
    if isinstance(method, ir.TopK):
        positive(method, "k")
    if isinstance(method, ir.TopP | ir.MinP):
        attribute(0 <= method.p <= 1, "p", method.p, "0 to 1")
    return _index_along(logits, -1)


def _sample_scratch(op: ir.Sample, logits: TensorSpec, *, out: TensorSpec) -> int:
    """Bytes for each logit of a tile, and for each of its rows."""
    each = {ir.Greedy: 4, ir.TopK: 24, ir.TopP: 25}.get(type(op.method), 9)
    size = tile_size(logits.shape, whole=1)
    return each * size + 32 * (size // logits.shape[-1])


@define(ir.Sample, rule=_sample_rule, scratch=_sample_scratch, random=True)
def _sample(
    op: ir.Sample, logits: Array, *, out: Array, generator: "Generator"
) -> None:
    for tile in tiles(logits.shape, whole=1):
        out[tile] = _draw(op.method, logits[tile], generator)


def _draw(method: ir.SampleMethod, logits: Array, generator: "Generator") -> Array:
    if isinstance(method, ir.Greedy) or method.temp == 0:
        return np.asarray(logits.argmax(-1))
    largest = logits.max(-1, keepdims=True)
    if not np.isfinite(largest).all():
        found = largest[~np.isfinite(largest)][0]
        raise InvalidInput(f"a row's largest logit is {found}, expected a finite one")
    weights = np.subtract(logits, largest, dtype=np.float64)
    weights /= method.temp
    np.exp(weights, out=weights)  # the likeliest has 1

    if isinstance(method, ir.Temperature | ir.MinP):
        if isinstance(method, ir.MinP):
            weights[weights < method.p] = 0
        return _choose(weights, generator)
    np.negative(weights, out=weights)  # to sort the likeliest first, with no copy
    order = weights.argsort(-1, kind="stable")
    weights.sort(-1)
    np.negative(weights, out=weights)
    if isinstance(method, ir.TopK):
        weights[..., method.k :] = 0
    else:
        running = weights.cumsum(-1)
        weights[..., 1:][running[..., 1:] > method.p * running[..., -1:]] = 0
        del running
    return np.take_along_axis(order, _choose(weights, generator)[..., None], -1)[..., 0]


def _choose(weights: Array, generator: "Generator") -> Array:
    """An index for each row, with chances in proportion to its weights."""
    running = np.cumsum(weights, -1, out=weights)
    marks = generator.random((*weights.shape[:-1], 1)) * running[..., -1:]
    return np.asarray((running > marks).argmax(-1))
