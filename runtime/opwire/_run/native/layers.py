"""The native forms of float32 layers: chains, pools, norms, attention and copies."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np

import opwire_graph as ir
from opwire._ops.indexing import sliced
from opwire._ops.pooling import general_pool, pool_axes
from opwire._ops.staging import Order
from opwire._ops.windows import Axis
from opwire._plan.chains import Chain, Link, is_activation, suits_c, suits_windows
from opwire._plan.layouts import RESHAPES, channels_last
from opwire._plan.packages import op_key
from opwire._plan.wiring import Step
from opwire._run.native import packing
from opwire._run.native.assembler import Assembler
from opwire._run.native.forms import Argument, Derived, Form, copy, pad

_Curve: TypeAlias = tuple[str, float, float]

_LINK_BYTES = 1200  # of Python's objects
_STRAIGHT: _Curve = "none", 0, 0
_CURVES: dict[object, str] = {
    ir.Silu(): "silu",
    ir.Gelu(approximate=True): "gelu_tanh",
    ir.Gelu(approximate=False): "gelu_erf",
    ir.Sigmoid(): "sigmoid",
    ir.Unary(ir.UnaryFunction.HardSigmoid): "hard_sigmoid",
    ir.Unary(ir.UnaryFunction.HardSwish): "hard_swish",
}
# With less, transforming the pixels or reading four times the weights costs more than
# Winograd's method saves.
_WINOGRAD_CHANNELS, _WINOGRAD_SIDE = 16, 10


def lower_layer(form: Form, step: Step) -> Argument | None:
    """A function that adds the step to a program, if it has a form here."""
    rule, specs = _RULES.get(type(step.op)), form.plan.specs
    values = step.inputs[: 1 if type(step.op) in _HAVE_LIKES else None] + step.outputs
    if rule is None or not all(suits_c(specs[name]) for name in values):
        return None
    return rule(form, step.op, *step.inputs, *step.outputs)


def _step(kind: str, *arguments: object) -> Argument:
    return lambda a: a.add(kind, *_resolved(a, arguments))


def _resolved(a: Assembler, arguments: Sequence[Any]) -> tuple[object, ...]:
    return tuple(each(a) if callable(each) else each for each in arguments)


def _epilogue(
    out: Argument,
    channels: int,
    terms: Argument | None = None,
    signs: str = "",
    residual: Argument | None = None,
    curve: _Curve = _STRAIGHT,
) -> Argument:
    return lambda a: _resolved(a, (out, channels, terms, signs, residual, *curve))


def _curve(op: ir.Op) -> _Curve:
    match op:
        case ir.Relu():
            return "clamp", 0, math.inf
        case ir.Clamp(low, high):
            low, high = -math.inf if low is None else low, (
                math.inf if high is None else high
            )
            return "clamp", low, high
        case ir.LeakyRelu(slope):
            return "leaky", slope, 0
    return _CURVES[op], 0, 0


def _chain(form: Form, chain: Chain, *names: str) -> Argument:
    (_, op, (x, *weights)), *links = chain.links
    out = names[-1]
    form.kept += _LINK_BYTES * len(chain.links)
    if isinstance(op, ir.BatchNorm):
        order = channels_last(len(form.shape(out)))
        ending = _ending(form, [Link("affine", op, (*weights,)), *links], out, order)
        return _step("pointwise", form.dense(x, order), ending)
    w, *bias = weights
    links = [*(Link("affine", ir.Add(), (name,)) for name in bias), *links]
    if not isinstance(op, ir.Matmul):
        order = channels_last(len(form.shape(out)))
        return _convolution(form, chain, x, w, _ending(form, links, out, order))
    *lead, depth = form.shape(x)
    axes = _axes([math.prod(lead)], [Axis(1)])
    arguments = form.dense(x), depth, 1, *axes, _filters(form, w, 1)
    return _step("convolution", *arguments, _ending(form, links, out, None))


def _ending(form: Form, links: Sequence[Link], out: str, order: Order) -> Argument:
    """The epilogue that does the work of `links`."""
    channels = form.shape(out)[1 if order else -1]
    parts: dict[str, Any] = {}
    if affine := [link for link in links if link.role == "affine"]:
        ops = [link.op for link in affine]
        signs = parts["signs"] = "".join(map(packing.affine_signs, ops))

        def fill(*arrays: Any) -> None:
            packing.affine_terms(ops, arrays[:-1], arrays[-1].reshape(-1, channels))

        sources = tuple(name for link in affine for name in link.operands)
        terms = Derived(len(signs) * channels, sources, fill, 12 * channels)
        parts["terms"] = form.derive((channels, *map(op_key, ops)), terms)
    for role, op, operands in links:
        if role == "residual":
            parts["residual"] = form.dense(operands[0], order)
        elif role == "activation":
            parts["curve"] = _curve(op)
    return _epilogue(form.dense(out, order), channels, **parts)


def _axes(
    lengths: Sequence[int], axes: Sequence[Axis], counted: Sequence[Any] = ()
) -> list[tuple[int, ...]]:
    """As the C side takes them. A line is an image that is one pixel high."""
    sides = zip(lengths, axes, counted or [(0, 0)] * len(axes), strict=True)
    fields = [
        (n, a.positions(n), a.kernel, a.stride, a.dilation, a.before, *ends)
        for n, a, ends in sides
    ]
    return [(1, 1, 1, 1, 1, 0, 0, 0), *fields][-2:]


def _filters(form: Form, w: str, groups: int) -> Argument:
    filters, *rest = form.shape(w)
    count = groups * packing.padded_filters(filters // groups) * math.prod(rest)
    fill = partial(packing.pack_filters, groups, form.machine.span())
    return form.derive(("filters", groups), Derived(count, (w,), fill))


def _convolution(
    form: Form, chain: Chain, x: str, w: str, ending: Argument
) -> Argument:
    (_, channels, *lengths), (filters, *_) = form.shape(x), form.shape(w)
    axes, groups = chain.window(form.shape(x), form.shape(w))
    order = channels_last(2 + len(axes))
    if groups == channels == filters:
        taps = Derived(math.prod(form.shape(w)), (w,), packing.pack_depthwise)
        arguments = *_axes(lengths, axes), "weighted", form.derive("depthwise", taps)
        return _step("windows", form.dense(x, order), *arguments, ending)

    sides = list(map(Axis.positions, axes, lengths))
    if (
        [(a.kernel, a.stride, a.dilation) for a in axes] == [(3, 1, 1)] * 2
        and groups == 1
        and all(n % 8 == 0 and n >= _WINOGRAD_CHANNELS for n in (channels, filters))
        and min(sides) >= _WINOGRAD_SIDE
    ):
        patches = form.shape(x)[0] * math.prod(-(n // -4) for n in sides)
        form.scratch = form.machine.winograd_scratch(patches, channels)
        count = packing.padded_filters(filters) * packing.POINTS * channels
        fill = partial(packing.pack_points, form.machine.span())
        held = packing.points_bytes(channels)
        gains = Derived(channels, (w,), packing.channel_gains, held)
        image = form.dense(x, order), channels, 1, *_axes(lengths, axes)
        direct = *image, _filters(form, w, 1), ending
        return _step(
            "winograd",
            lambda a: _resolved(a, direct),
            form.derive("points", Derived(count, (w,), fill, held)),
            form.derive("gains", gains),
        )

    padded = form.dense(
        x, order, [(0, 0), (0, 0), *((a.before, a.after) for a in axes)]
    )
    lengths = list(map(Axis.padded, axes, lengths))
    bare = _axes(lengths, [axis._replace(before=0, after=0) for axis in axes])
    packed = _filters(form, w, groups)
    form.kept += 8 * math.prod(axis.kernel for axis in axes)  # where each tap lies
    return _step("convolution", padded, channels, groups, *bare, packed, ending)


def _windows(
    form: Form, x: str, axes: Sequence[Axis], join: str, out: Argument, *counted: Any
) -> Argument | None:
    _, channels, *lengths = form.shape(x)
    if not suits_windows(form.plan.specs[x], axes):
        return None
    image = form.dense(x, channels_last(2 + len(axes)))
    ending = _epilogue(out, channels)
    return _step("windows", image, *_axes(lengths, axes, counted), join, None, ending)


def _pool(form: Form, op: ir.Pool | ir.PoolNd, x: str, out: str) -> Argument | None:
    op, order = general_pool(op), channels_last(len(form.shape(x)))
    if not form.has_order(out, order):
        return None
    counted = [*zip(op.before, op.after, strict=True)] * op.counts_padding
    join = "max" if op.mode is ir.PoolMode.Max else "mean"
    return _windows(form, x, pool_axes(op), join, form.dense(out, order), *counted)


def _global_pool(form: Form, op: ir.Reduce, x: str, out: str) -> Argument | None:
    rank = len(form.shape(x))
    is_spatial = sorted(axis % rank for axis in op.axes) == [*range(2, rank)]
    if op.function.name not in ("Max", "Mean") or not (is_spatial and op.axes):
        return None
    if not form.has_order(x, channels_last(rank)):
        return None
    axes = list(map(Axis, form.shape(x)[2:]))
    return _windows(form, x, axes, op.function.name.lower(), form.dense(out))


def _row_length(size: int) -> int:
    """A divisor, by which an elementwise step is shared out."""
    return size if size <= 8192 else max(math.gcd(size, 4096), math.gcd(size, 7560))


def _activation(form: Form, op: ir.Op, x: str, out: str) -> Argument | None:
    if not is_activation(op):
        return None
    order, size = form.plan.orders.get(out), form.plan.specs[out].size
    ending = _epilogue(form.dense(out, order), _row_length(size), curve=_curve(op))
    return _step("pointwise", form.dense(x, order), ending)


def _arithmetic(form: Form, op: ir.Op, x: str, y: str, out: str) -> Argument | None:
    """On an image, with another, a number, or a value for each channel."""
    shape, commutes = form.shape(out), isinstance(op, ir.Add | ir.Mul)
    x, y = (y, x) if commutes and form.shape(x) != shape else (x, y)
    order = channels_last(len(shape))
    if len(shape) < 3 or form.shape(x) != shape or not form.has_order(out, order):
        return None
    other = ((1,) * len(shape) + form.shape(y))[-len(shape) :]
    if form.shape(y) == shape or math.prod(other) == 1:
        second = form.dense(y, order if form.shape(y) == shape else None)
        arguments = form.dense(out, order), _row_length(math.prod(shape))
        name = type(op).__name__.lower()
        return _step("binary", form.dense(x, order), second, *arguments, name)
    if not commutes or other[1:] != (shape[1], *[1] * (len(shape) - 2)):
        return None
    terms = form.dense(y), packing.affine_signs(op)
    ending = _epilogue(form.dense(out, order), shape[1], *terms)
    return _step("pointwise", form.dense(x, order), ending)


def _layer_norm(form: Form, op: ir.LayerNorm, x: str, *rest: str) -> Argument:
    gain, *bias, out = map(form.dense, rest)
    arguments = form.shape(x)[-1], gain, bias[0] if bias else None, op.eps
    return _step("layer_norm", form.dense(x), out, *arguments)


def _softmax(form: Form, op: ir.Softmax, x: str, out: str) -> Argument | None:
    width, *later = form.shape(x)[op.dim :]
    if math.prod(later) > 1:
        return None
    return _step("softmax", form.dense(x), form.dense(out), width)


def _response_norm(
    form: Form, op: ir.LocalResponseNorm, x: str, out: str
) -> Argument | None:
    order = channels_last(len(form.shape(x)))
    if not form.has_order(out, order) or op.size >= 1 << 31:
        return None
    arguments = form.shape(x)[1], op.size, op.alpha, op.beta, op.bias
    return _step(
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
    return _step("scaled_attention", *arrays, op.scale, op.zeroes_nan)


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
    if op.mode is not ir.PadMode.Constant:
        return None
    widths = list(zip(op.before, op.after, strict=True))
    form.count_copies(1, widths)
    return lambda a: pad(a, a[x], a[value[0]] if value else None, widths, a[out])


_HAVE_LIKES = (ir.ReshapeLike, ir.StridedSlice, ir.Broadcast)
_RULES: dict[type, Callable[..., Argument | None]] = {
    Chain: _chain,
    ir.Reduce: _global_pool,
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
    **dict.fromkeys(
        [ir.Relu, ir.Clamp, ir.LeakyRelu, *map(type, _CURVES)], _activation
    ),
}
