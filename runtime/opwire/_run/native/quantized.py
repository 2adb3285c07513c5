"""The native forms of 8-bit layers: integer products, and changes to and from codes."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

import opwire_graph as ir
from opwire._ops.staging import Order
from opwire._ops.windows import Axis
from opwire._plan.chains import Chain, Link
from opwire._plan.layouts import channels_last
from opwire._run.native import packing
from opwire._run.native.arguments import (
    STRAIGHT,
    curve_of,
    engine_step,
    terms_of,
    together,
    window_axes,
)
from opwire._run.native.assembler import Assembler
from opwire._run.native.forms import Argument, Derived, Form
from opwire._tensors.spec import Array

_KEPT_BYTES = 4000  # of a step with its many arrays, as tracemalloc finds them
_MOST_WIDE = 0.2  # the share of wide lines at which products of bytes stop paying
_ROW = 256  # values, by which an elementwise step is cut where its size allows


def quantized_chain(form: Form, chain: Chain, out: str) -> Argument:
    (_, op, (x, *operands)), *links = chain.links
    shape = form.shape(out)
    form.kept += _KEPT_BYTES
    if isinstance(op, ir.IntegerConv):
        order = channels_last(len(shape))
        _, channels, *lengths = form.shape(x)
        axes, groups = chain.window(form.shape(x), form.shape(operands[0]))
        ending = _recoding(form, links, out, order, shape[1])
        return _product(
            form, x, order, channels, groups, lengths, axes, operands, ending
        )
    if isinstance(op, ir.IntegerMatmul):
        *lead, depth = form.shape(x)
        ending = _recoding(form, links, out, None, shape[-1])
        rows = [math.prod(lead)]
        return _product(form, x, None, depth, 1, rows, [Axis(1)], operands, ending)
    if isinstance(op, ir.QuantizeLinear):
        links, operands = [Link("quantize", op, (*operands,))], []
    return engine_step("recode", *_elementwise(form, (x, *operands), links, out))


def dynamic_quantize(
    form: Form, op: ir.DynamicQuantize, x: str, out: str, *grid: str
) -> Argument:
    form.kept += _KEPT_BYTES
    recode = _elementwise(form, (x,), [Link("quantize", op, grid)], out)
    return engine_step("dynamic_quantize", together(*recode), *map(form.dense, grid))


def _elementwise(
    form: Form, source: Sequence[str], links: Sequence[Link], out: str
) -> tuple[Argument, Argument]:
    order, size = form.plan.orders.get(out), form.plan.specs[out].size
    row = math.gcd(size, _ROW) if size % 16 == 0 else size
    return _values(form, order, *source), _recoding(form, links, out, order, row)


def _values(form: Form, order: Order, name: str, *grid: str) -> Argument:
    """An array, with its scale and zero if it holds codes."""
    dtype = form.plan.specs[name].dtype
    return together(dtype, form.dense(name, order), *map(form.dense, grid))


def _recoding(
    form: Form, links: Sequence[Link], out: str, order: Order, channels: int
) -> Argument:
    """The recoding that does the work of `links`."""
    operands = {link.role: link.operands for link in links}
    curves = [curve_of(link.op) for link in links if link.role == "activation"]
    rounding = [
        grid and together(form.plan.specs[grid[1]].dtype, None, *map(form.dense, grid))
        for grid in (operands.get("round"), operands.get("restore"))
    ]
    return together(
        _values(form, order, out, *operands.get("quantize", ())),
        channels,
        form.dense(operands["scale"][0]) if "scale" in operands else None,
        *terms_of(form, links, channels),
        *rounding,
        _values(form, order, *operands["residual"]) if "residual" in operands else None,
        *(curves[0] if curves else STRAIGHT),
    )


def _product(
    form: Form,
    x: str,
    order: Order,
    channels: int,
    groups: int,
    lengths: Sequence[int],
    axes: Sequence[Axis],
    operands: Sequence[str],
    ending: Argument,
) -> Argument:
    w, x_zero, w_zero, *bias = operands
    filters, each = form.shape(w)[0], math.prod(form.shape(w)[1:])
    if is_depthwise := 1 < groups == channels == filters:
        groups, depth, words = 1, each * channels, each
        fill = packing.pack_depthwise_codes
    else:
        depth, words = each, -(each // -4)
        fill = partial(packing.pack_codes, groups, form.machine.quantized_span())
    padded = groups * packing.padded_filters(filters // groups)
    held = 2 * (min(packing.STRIP, filters) + 1) * (each + 4) + 24 * filters
    weights = form.derive(
        ("codes", groups, is_depthwise),
        Derived(padded * words, (w, w_zero), fill, held),
    )
    facts = Derived(
        3 * padded,
        (w, w_zero, *bias),
        partial(packing.filter_sums, groups),
        held + packing.BUFFER_BYTES,
    )
    by_filter = form.derive(("sums", groups), facts)

    def row(index: int, a: Assembler) -> Array | None:
        values: Array = by_filter(a).view("int32").reshape(3, -1)[index]
        return values if index < 2 or (values.any() and not is_depthwise) else None

    images = form.plan.specs[x].size // (channels * math.prod(lengths))
    rows = images * math.prod(map(Axis.positions, axes, lengths))
    form.scratch = form.machine.integer_convolution_scratch(rows, depth)
    return engine_step(
        "integer_convolution",
        form.dense(x, order),
        form.plan.specs[x].dtype == "int8",
        form.dense(x_zero),
        *(channels, groups, is_depthwise, *window_axes(lengths, axes), weights),
        None if is_depthwise else _wide_lines(form, w, groups, padded * words, held),
        *[partial(row, index) for index in range(3)],
        ending,
    )


def _wide_lines(form: Form, w: str, groups: int, words: int, held: int) -> Argument:
    """Marks where `words` of packed weights are too wide for products of bytes."""
    count, fill = words // packing.STRIP, partial(packing.mark_wide_lines, groups)
    derived = Derived(-(count // -4), (w,), fill, held + packing.BUFFER_BYTES)
    marks = form.derive(("wide", groups), derived)

    def if_few(a: Assembler) -> Array | None:
        flags: Array = marks(a).view("uint8")[:count]
        return flags if np.count_nonzero(flags) <= _MOST_WIDE * count else None

    return if_few
