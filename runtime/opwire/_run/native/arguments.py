"""The arguments that several layers' steps take: epilogues, terms and windows."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import opwire_graph as ir
from opwire._ops.staging import Order
from opwire._ops.windows import Axis
from opwire._plan.chains import Link
from opwire._plan.packages import op_key
from opwire._run.native import packing
from opwire._run.native.assembler import Assembler
from opwire._run.native.forms import Argument, Derived, Form

Curve: TypeAlias = tuple[str, float, float]  # an activation, as the C side takes it

STRAIGHT: Curve = "none", 0, 0
CURVES: dict[object, str] = {
    ir.Silu(): "silu",
    ir.Gelu(approximate=True): "gelu_tanh",
    ir.Gelu(approximate=False): "gelu_erf",
    ir.Sigmoid(): "sigmoid",
    ir.Unary(ir.UnaryFunction.Sqrt): "sqrt",
    ir.Tanh(): "tanh",
    ir.Unary(ir.UnaryFunction.HardSigmoid): "hard_sigmoid",
    ir.Unary(ir.UnaryFunction.HardSwish): "hard_swish",
}


def engine_step(kind: str, *arguments: object) -> Argument:
    return lambda a: a.add(kind, *resolved(a, arguments))


def together(*arguments: object) -> Argument:
    """One argument that is a tuple of these."""
    return lambda a: resolved(a, arguments)


def resolved(a: Assembler, arguments: Sequence[Any]) -> tuple[object, ...]:
    return tuple([each(a) if callable(each) else each for each in arguments])


def epilogue(
    out: Argument,
    channels: int,
    terms: Argument | None = None,
    signs: str = "",
    residual: Argument | None = None,
    curve: Curve = STRAIGHT,
) -> Argument:
    return together(out, channels, terms, signs, residual, *curve)


def curve_of(op: ir.Op) -> Curve:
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
    return CURVES[op], 0, 0


def terms_of(
    form: Form, links: Sequence[Link], channels: int
) -> tuple[Argument | None, str]:
    """The terms that do the work of the affine links, and their signs."""
    if not (affine := [link for link in links if link.role == "affine"]):
        return None, ""
    ops = [link.op for link in affine]
    signs = "".join(map(packing.affine_signs, ops))

    def fill(*arrays: Any) -> None:
        packing.affine_terms(ops, arrays[:-1], arrays[-1].reshape(-1, channels))

    sources = tuple(name for link in affine for name in link.operands)
    terms = Derived(len(signs) * channels, sources, fill, 12 * channels)
    return form.derive((channels, *map(op_key, ops)), terms), signs


def ending_of(form: Form, links: Sequence[Link], out: str, order: Order) -> Argument:
    """The epilogue that does the work of `links`."""
    channels, residual, curve = form.shape(out)[1 if order else -1], None, STRAIGHT
    for role, op, operands in links:
        if role == "residual":
            residual = form.dense(operands[0], order)
        elif role == "activation":
            curve = curve_of(op)
    terms = terms_of(form, links, channels)
    return epilogue(form.dense(out, order), channels, *terms, residual, curve)


def window_axes(
    lengths: Sequence[int], axes: Sequence[Axis], counted: Sequence[Any] = ()
) -> list[tuple[int, ...]]:
    """A window's two axes, as the C side takes them. A line is one pixel high."""
    sides = zip(lengths, axes, counted or [(0, 0)] * len(axes), strict=True)
    fields = [
        (n, a.positions(n), a.kernel, a.stride, a.dilation, a.before, *ends)
        for n, a, ends in sides
    ]
    return [(1, 1, 1, 1, 1, 0, 0, 0), *fields][-2:]


def row_length(size: int) -> int:
    """A divisor of the size, by which an elementwise step is shared out."""
    return size if size <= 8192 else max(math.gcd(size, 4096), math.gcd(size, 7560))
