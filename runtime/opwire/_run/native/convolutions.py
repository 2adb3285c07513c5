"""The native forms of float32 chains: convolutions, products and BatchNorm."""

import math
from functools import partial

import opwire_graph as ir
from opwire._ops.windows import Axis
from opwire._plan.chains import Chain, Link
from opwire._plan.layouts import channels_last
from opwire._run.native import packing
from opwire._run.native.arguments import ending_of, engine_step, together, window_axes
from opwire._run.native.forms import Argument, Derived, Form

# With less, transforming the pixels or reading four times the weights costs more than
# Winograd's method saves.
_WINOGRAD_CHANNELS, _WINOGRAD_SIDE = 16, 10


def float_chain(form: Form, chain: Chain, out: str) -> Argument:
    (_, op, (x, *weights)), *links = chain.links
    if isinstance(op, ir.BatchNorm):
        order = channels_last(len(form.shape(out)))
        ending = ending_of(form, [Link("affine", op, (*weights,)), *links], out, order)
        return engine_step("pointwise", form.dense(x, order), ending)
    w, *bias = weights
    links = [*(Link("affine", ir.Add(), (name,)) for name in bias), *links]
    if not isinstance(op, ir.Matmul):
        order = channels_last(len(form.shape(out)))
        return _convolution(form, chain, x, w, ending_of(form, links, out, order))
    *lead, depth = form.shape(x)
    axes = window_axes([math.prod(lead)], [Axis(1)])
    arguments = form.dense(x), depth, 1, *axes, _filters(form, w, 1)
    return engine_step("convolution", *arguments, ending_of(form, links, out, None))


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
        arguments = (
            *window_axes(lengths, axes),
            "weighted",
            form.derive("depthwise", taps),
        )
        return engine_step("windows", form.dense(x, order), *arguments, ending)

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
        image = form.dense(x, order), channels, 1, *window_axes(lengths, axes)
        direct = *image, _filters(form, w, 1), ending
        return engine_step(
            "winograd",
            together(*direct),
            form.derive("points", Derived(count, (w,), fill, held)),
            form.derive("gains", gains),
        )

    padded = form.dense(
        x, order, [(0, 0), (0, 0), *((a.before, a.after) for a in axes)]
    )
    lengths = list(map(Axis.padded, axes, lengths))
    bare = window_axes(lengths, [axis._replace(before=0, after=0) for axis in axes])
    packed = _filters(form, w, groups)
    form.kept += 8 * math.prod(axis.kernel for axis in axes)  # where each tap lies
    return engine_step("convolution", padded, channels, groups, *bare, packed, ending)
