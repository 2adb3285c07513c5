"""The native form of a recurrent layer: one product of all its inputs, then a loop."""

from functools import partial

import numpy as np

import opwire_graph as ir
from opwire._ops.recurrent import CELLS, check_lengths
from opwire._ops.windows import Axis
from opwire._plan.chains import MOST_VALUES, suits_c
from opwire._run.native import packing
from opwire._run.native.arguments import (
    STRAIGHT,
    Curve,
    curve_of,
    engine_step,
    epilogue,
    resolved,
    window_axes,
)
from opwire._run.native.assembler import Assembler
from opwire._run.native.forms import Argument, Derived, Form
from opwire._tensors.spec import Array

_GATE_OPS: dict[ir.GateFunction, ir.Op] = {
    ir.GateFunction.Sigmoid: ir.Sigmoid(),
    ir.GateFunction.Tanh: ir.Tanh(),
    ir.GateFunction.Relu: ir.Relu(),
}
_KEPT_BYTES = 6000  # of Python's objects, for two steps with their many arrays


def _curves(op: ir.Recurrent) -> list[Curve] | None:
    """The three activations, if they have kernels and both directions share them."""
    usual = CELLS[op.cell].activations
    functions = tuple(each.function for each in op.activations) or usual
    first = functions[: len(usual)]
    if functions[-len(usual) :] != first or not _GATE_OPS.keys() >= set(first):
        return None
    return [*(curve_of(_GATE_OPS[each]) for each in first), STRAIGHT, STRAIGHT][:3]


def recurrent(
    form: Form, op: ir.Recurrent, x: str, w: str, r: str, bias: str, *rest: str
) -> Argument | None:
    gates, count, _ = CELLS[op.cell]
    firsts, lengths, (y, *lasts) = (
        rest[:count],
        rest[count : -count - 1],
        rest[-count - 1 :],
    )
    (times, batch, width), (directions, _, units) = form.shape(x), form.shape(r)
    channels, span = directions * gates * units, form.machine.span()
    is_plain = op.clip is None and form.shape(bias)[1] == 2 * gates * units
    fits = suits_c(form.plan.specs[r]) and times * batch * channels <= MOST_VALUES
    kinds = {form.plan.buffers[name].kind for name in (w, r, bias)}
    if not (is_plain and fits and kinds <= {"weight", "constant"}):
        return None
    if not (curves := _curves(op)) or w in form.plan.orders or r in form.plan.orders:
        return None

    def packed(name: str, groups: int, depth: int) -> Argument:
        size = groups * packing.padded_filters(channels // groups) * depth
        fill = partial(_pack, groups, span)
        return form.derive(("gates", groups), Derived(size, (name,), fill))

    late = units if op.cell is ir.RecurrentCell.GruResetAfter else 0
    biases = form.derive(
        ("biases", late), Derived(2 * channels, (bias,), partial(_split_biases, late))
    )
    inputs = form.room((times, batch, channels), "float32")
    ending = epilogue(inputs, channels, lambda a: biases(a)[:channels], "+")
    image = form.dense(x), width, 1, *window_axes([times * batch], [Axis(1)])
    multiply = engine_step("convolution", *image, packed(w, 1, width), ending)
    states = [form.dense(name) for i in (0, -1) for name in (firsts[i], lasts[i])]
    arguments = (
        *(op.cell.name, op.reverse, directions, units, tuple(curves), inputs),
        packed(r, directions * gates, units),
        lambda a: biases(a)[channels:],
        form.dense(y),
        *states,
        form.dense(lengths[0]) if lengths else None,
    )
    form.scratch = form.machine.recurrent_scratch(directions * batch * units)
    form.kept += _KEPT_BYTES

    def add(a: Assembler) -> None:
        multiply(a)
        index = a.add("recurrent", *resolved(a, arguments))
        for name in lengths:
            a.may_stop(index, partial(check_lengths, a[name], times))

    return add


def _pack(groups: int, span: int, w: Array, packed: Array) -> None:
    packing.pack_filters(groups, span, w.reshape(-1, w.shape[-1]), packed)


def _split_biases(late: int, bias: Array, out: Array) -> None:
    """The biases of the inputs' product, then the `late` ones that a reset scales."""
    of_input, of_state = np.split(bias, 2, 1)
    early, after = out.reshape(2, *of_input.shape)
    count = early.shape[1] - late
    early[...] = of_input
    early[:, :count] += of_state[:, :count]
    after[:, count:] = of_state[:, count:]
