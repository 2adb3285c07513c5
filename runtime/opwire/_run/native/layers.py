"""Which layers have a native form, and those of pools, norms, attention and copies."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

import opwire_graph as ir
from opwire._ops.indexing import sliced
from opwire._ops.integers import CODES
from opwire._ops.pooling import general_pool, pool_axes
from opwire._ops.windows import Axis
from opwire._plan.chains import (
    QUANTIZED_FIRSTS,
    Chain,
    is_activation,
    suits_c,
    suits_windows,
)
from opwire._plan.layouts import RESHAPES, channels_last, memory_axes
from opwire._plan.wiring import Step
from opwire._run.native import packing
from opwire._run.native.arguments import (
    CURVES,
    curve_of,
    engine_step,
    epilogue,
    row_length,
    window_axes,
)
from opwire._run.native.assembler import Assembler
from opwire._run.native.convolutions import float_chain
from opwire._run.native.forms import Argument, Form, copy, pad, reflect
from opwire._run.native.quantized import dynamic_quantize, quantized_chain
from opwire._run.native.recurrent import recurrent

_LINK_BYTES = 1200  # of Python's objects
# A pool is vectorized across its channels. With few, NumPy is faster on a large array.
_FEW_CHANNELS, _FEW_VALUES = 16, 1024


def lower_layer(form: Form, step: Step) -> Argument | None:
    """A function that adds the step to a program, if it has a form here."""
    kind: type = type(step.op)
    specs = form.plan.specs
    # A chain's values were checked as it was made.
    operands = step.inputs[: 1 if kind in _ONE_CHECKED else None]
    values = () if kind is Chain else (*operands, step.outputs[0])
    dtypes = ("float32", *CODES) if kind in _TAKE_CODES else ("float32",)
    if kind not in _RULES or not all(suits_c(specs[name], dtypes) for name in values):
        return None
    return _RULES[kind](form, step.op, *step.inputs, *step.outputs)


def _chain(form: Form, chain: Chain, *names: str) -> Argument:
    form.kept += _LINK_BYTES * len(chain.links)
    is_quantized = isinstance(chain.links[0].op, QUANTIZED_FIRSTS)
    return (quantized_chain if is_quantized else float_chain)(form, chain, names[-1])


def _windows(
    form: Form, x: str, axes: Sequence[Axis], join: str, out: Argument, *counted: Any
) -> Argument | None:
    _, channels, *lengths = form.shape(x)
    if not suits_windows(form.plan.specs[x], axes):
        return None
    image = form.dense(x, channels_last(2 + len(axes)))
    ending = epilogue(out, channels)
    return engine_step(
        "windows", image, *window_axes(lengths, axes, counted), join, None, ending
    )


def _pool(form: Form, op: ir.Pool | ir.PoolNd, x: str, out: str) -> Argument | None:
    op, order = general_pool(op), channels_last(len(form.shape(x)))
    if not form.has_order(out, order):
        return None
    counted = [*zip(op.before, op.after, strict=True)] * op.counts_padding
    join = "max" if op.mode is ir.PoolMode.Max else "mean"
    return _windows(form, x, pool_axes(op), join, form.dense(out, order), *counted)


def _reduce(form: Form, op: ir.Reduce, x: str, out: str) -> Argument | None:
    """A mean or a maximum over axes that lie together in memory is a pool."""
    shape, order = form.shape(x), form.plan.orders.get(x)
    joined = {axis % len(shape) for axis in op.axes}
    stored = [axis for axis in memory_axes(order, len(shape)) if shape[axis] > 1]
    places = [place for place, axis in enumerate(stored) if axis in joined] or [0]
    kept = [axis for axis in stored if axis not in joined]
    count = math.prod(shape[axis] for axis in joined)
    channels = math.prod(shape[axis] for axis in kept[places[0] :])
    is_pool = places[-1] - places[0] < len(places) and kept == sorted(kept)
    if op.function.name not in ("Max", "Mean") or not is_pool:
        return None
    if channels < _FEW_CHANNELS and not order and math.prod(shape) > _FEW_VALUES:
        return None
    axes, ending = window_axes([count], [Axis(count)]), epilogue(
        form.dense(out), channels
    )
    join = op.function.name.lower()
    return engine_step("windows", form.dense(x, order), *axes, join, None, ending)


def _activation(form: Form, op: ir.Op, x: str, out: str) -> Argument | None:
    if not is_activation(op):
        return None
    order, size = form.plan.orders.get(out), form.plan.specs[out].size
    ending = epilogue(form.dense(out, order), row_length(size), curve=curve_of(op))
    return engine_step("pointwise", form.dense(x, order), ending)


def _arithmetic(form: Form, op: ir.Op, x: str, y: str, out: str) -> Argument | None:
    """Lower arithmetic on an image and another, a number or a value per channel."""
    shape, commutes = form.shape(out), isinstance(op, ir.Add | ir.Mul)
    x, y = (y, x) if commutes and form.shape(x) != shape else (x, y)
    order = channels_last(len(shape))
    if len(shape) < 3 or form.shape(x) != shape or not form.has_order(out, order):
        return None
    other = ((1,) * len(shape) + form.shape(y))[-len(shape) :]
    if form.shape(y) == shape or math.prod(other) == 1:
        second = form.dense(y, order if form.shape(y) == shape else None)
        arguments = form.dense(out, order), row_length(math.prod(shape))
        name = type(op).__name__.lower()
        return engine_step("binary", form.dense(x, order), second, *arguments, name)
    if not commutes or other[1:] != (shape[1], *[1] * (len(shape) - 2)):
        return None
    terms = form.dense(y), packing.affine_signs(op)
    ending = epilogue(form.dense(out, order), shape[1], *terms)
    return engine_step("pointwise", form.dense(x, order), ending)


def _layer_norm(form: Form, op: ir.LayerNorm, x: str, *rest: str) -> Argument:
    gain, *bias, out = map(form.dense, rest)
    arguments = form.shape(x)[-1], gain, bias[0] if bias else None, op.eps
    return engine_step("layer_norm", form.dense(x), out, *arguments)


def _softmax(form: Form, op: ir.Softmax, x: str, out: str) -> Argument | None:
    width, *later = form.shape(x)[op.dim :]
    if math.prod(later) > 1:
        return None
    return engine_step("softmax", form.dense(x), form.dense(out), width)


def _response_norm(
    form: Form, op: ir.LocalResponseNorm, x: str, out: str
) -> Argument | None:
    order = channels_last(len(form.shape(x)))
    if not form.has_order(out, order) or op.size >= 1 << 31:
        return None
    arguments = form.shape(x)[1], op.size, op.alpha, op.beta, op.bias
    return engine_step(
        "response_norm", form.dense(x, order), form.dense(out, order), *arguments
    )


def _attention(
    form: Form, op: ir.SdpaScaled, q: str, k: str, v: str, *rest: str
) -> Argument | None:
    *masks, out = rest
    (*lead, width), (*_, keys, value_width) = form.shape(q), form.shape(v)
    if any(form.shape(mask)[-1:] != (keys,) for mask in masks):
        return None
    form.scratch = form.machine.scaled_attention_scratch(keys, width, value_width)
    has_rows = form.plan.orders.get(q, [3])[-1] == 3
    queries = (lambda a: a[q]) if has_rows else form.dense(q)
    rows: Any = form.dense(masks[0]) if masks else None
    mask = rows and (lambda a: np.broadcast_to(rows(a), (*lead, keys)))
    arrays = queries, lambda a: a[k], lambda a: a[v], mask, lambda a: a[out]
    return engine_step("scaled_attention", *arrays, op.scale, op.zeroes_nan)


def _pieces(a: Assembler, whole: str, axis: int, parts: Sequence[str]) -> Any:
    ends = accumulate(a[name].shape[axis] for name in parts[:-1])
    return zip(np.split(a[whole], list(ends), axis), a.arrays(parts), strict=True)


def _concat(op: ir.Concat, a: Assembler, *names: str) -> None:
    for place, part in _pieces(a, names[-1], op.axis, names[:-1]):
        copy(a, part, place)


def _split(op: ir.Split | ir.Chunk, a: Assembler, x: str, *parts: str) -> None:
    for place, part in _pieces(a, x, op.axis, parts):
        copy(a, place, part)


def _slice(op: ir.StridedSlice, a: Assembler, *names: str) -> None:
    x, *likes, out = a.arrays(names)
    copy(a, sliced(op, x, likes, out.shape), out)


def _reshape(op: ir.Op, a: Assembler, x: str, *rest: str) -> None:
    copy(a, a[x], a[rest[-1]].reshape(a[x].shape))


def _broadcast(op: ir.Broadcast, a: Assembler, x: str, *rest: str) -> None:
    copy(a, np.broadcast_to(a[x], a[rest[-1]].shape), a[rest[-1]])


def _copying(emit: Callable[..., None], form: Form, op: ir.Op, *names: str) -> Argument:
    form.count_copies(len(names) - 1)
    return lambda a: emit(op, a, *names)


def _pad(form: Form, op: ir.PadAxes, x: str, *rest: str) -> Argument | None:
    *value, out = rest
    widths = list(zip(op.before, op.after, strict=True))
    form.count_copies(1, widths)
    if op.mode is ir.PadMode.Constant:
        return lambda a: pad(a, a[x], a[value[0]] if value else None, widths, a[out])
    sides = zip(form.shape(x), widths, strict=True)
    if op.mode is ir.PadMode.Reflect and all(max(pair) < n for n, pair in sides):
        return lambda a: reflect(a, a[x], widths, a[out])
    return None


# Their other operands lend only their shapes, or may be integers.
_ONE_CHECKED = (ir.ReshapeLike, ir.StridedSlice, ir.Broadcast, ir.Recurrent)
_COPIES = (ir.Concat, ir.Split, ir.Chunk, ir.StridedSlice, ir.Broadcast, *RESHAPES)
_TAKE_CODES = (*_COPIES, ir.DynamicQuantize)
_RULES: dict[type, Callable[..., Argument | None]] = {
    Chain: _chain,
    ir.DynamicQuantize: dynamic_quantize,
    ir.Recurrent: recurrent,
    ir.Reduce: _reduce,
    ir.LayerNorm: _layer_norm,
    ir.Softmax: _softmax,
    ir.LocalResponseNorm: _response_norm,
    ir.SdpaScaled: _attention,
    ir.PadAxes: _pad,
    ir.Concat: partial(_copying, _concat),
    ir.StridedSlice: partial(_copying, _slice),
    ir.Broadcast: partial(_copying, _broadcast),
    **dict.fromkeys([ir.Split, ir.Chunk], partial(_copying, _split)),
    **dict.fromkeys(RESHAPES, partial(_copying, _reshape)),
    **dict.fromkeys([ir.Pool, ir.PoolNd], _pool),
    **dict.fromkeys([ir.Add, ir.Sub, ir.Mul, ir.Div], _arithmetic),
    **dict.fromkeys([ir.Relu, ir.Clamp, ir.LeakyRelu, *map(type, CURVES)], _activation),
}
