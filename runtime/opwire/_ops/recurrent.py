"""Recurrent layers: RNN, GRU and LSTM, as ONNX defines them.

With D directions, G gates and H units, x is [T, B, I], w is [D, G*H, I], r is
[D, G*H, H], and each state is [D, B, H]. The bias is [D, 2*G*H], that of w and then
that of r; an LSTM's may go on with 3*H peephole weights. y is [T, B, D, H].
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

import opwire_graph as ir
from opwire._base.errors import InvalidInput
from opwire._ops.checks import attribute, floats, indices, require, shaped
from opwire._ops.elementwise import sigmoid
from opwire._ops.registry import define
from opwire._tensors.spec import Array, TensorSpec

_C, _F = ir.RecurrentCell, ir.GateFunction
_Activation: TypeAlias = Callable[[Array], Array]


class Cell(NamedTuple):
    gates: int
    states: int
    activations: tuple[ir.GateFunction, ...]  # the usual ones


CELLS = {
    _C.Rnn: Cell(1, 1, (_F.Tanh,)),
    **dict.fromkeys([_C.Gru, _C.GruResetAfter], Cell(3, 1, (_F.Sigmoid, _F.Tanh))),
    **dict.fromkeys(
        [_C.Lstm, _C.LstmCoupled], Cell(4, 2, (_F.Sigmoid, _F.Tanh, _F.Tanh))
    ),
}
_FORMULAS: dict[ir.GateFunction, Callable[..., Array]] = {
    _F.Sigmoid: lambda a, b, x: sigmoid(x),
    _F.Tanh: lambda a, b, x: np.tanh(x),
    _F.Relu: lambda a, b, x: np.maximum(x, 0),
    _F.Affine: lambda a, b, x: a * x + b,
    _F.LeakyRelu: lambda a, b, x: np.where(x < 0, a * x, x),
    _F.ThresholdedRelu: lambda a, b, x: np.where(x <= a, 0, x),
    _F.ScaledTanh: lambda a, b, x: a * np.tanh(b * x),
    _F.HardSigmoid: lambda a, b, x: np.clip(a * x + b, 0, 1),
    _F.Elu: lambda a, b, x: np.where(x < 0, a * np.expm1(x), x),
    _F.Softsign: lambda a, b, x: x / (1 + np.abs(x)),
    _F.Softplus: lambda a, b, x: np.logaddexp(x, 0),
}
_STEP_ARRAYS = {1: 2.5, 3: 8.5, 4: 10.5}  # of [B, H] in a step, by the number of gates


def _rule(
    op: ir.Recurrent,
    x: TensorSpec,
    w: TensorSpec,
    r: TensorSpec,
    bias: TensorSpec,
    *rest: TensorSpec,
) -> tuple[TensorSpec, ...]:
    gates, count, usual = CELLS[op.cell]
    states, lengths = rest[:count], rest[count:]
    valid = len(states) == count and len(lengths) <= 1
    attribute(valid, "the number of states", len(rest), f"{count}, and maybe lengths")
    dtype = floats(x, w, r, bias, *states)
    require(len(x.shape) == 3, "x", x, "[T, B, I]")
    valid = len(r.shape) == 3 and r.shape[0] in ((1,) if op.reverse else (1, 2))
    require(valid, "r", r, "[D, G*H, H], with two directions at most, or one reversed")
    (time, batch, width), (directions, _, units) = x.shape, r.shape
    shaped("r", r, (directions, gates * units, units))
    shaped("w", w, (directions, gates * units, width))
    if not (count == 2 and bias.shape == (directions, 11 * units)):
        shaped("bias", bias, (directions, 2 * gates * units))
    for state in states:
        shaped("a state", state, (directions, batch, units))
    for each in lengths:
        indices("lengths", each)
        shaped("lengths", each, (batch,))
    given, wanted = len(op.activations), directions * len(usual)
    attribute(given in (0, wanted), "the number of activations", given, str(wanted))
    attribute(op.clip is None or op.clip > 0, "clip", op.clip, "more than 0")
    return TensorSpec((time, batch, directions, units), dtype), *states


def _scratch(op: ir.Recurrent, *operands: object, out: Sequence[TensorSpec]) -> int:
    """In a small cell, clipping and an activation's temporary add to the peak."""
    (_, batch, units), gates = out[1].shape, CELLS[op.cell].gates
    is_compound = any(f.function not in (_F.Tanh, _F.Relu) for f in op.activations)
    more = (gates < 4 and bool(op.clip)) + (gates == 1 and is_compound)
    return int(4 * int(batch * units) * (_STEP_ARRAYS[gates] + more))


def _activations(op: ir.Recurrent, direction: int) -> list[_Activation]:
    usual = CELLS[op.cell].activations
    own = op.activations[direction * len(usual) :][: len(usual)]
    return [
        partial(_FORMULAS[each.function], each.alpha, each.beta)
        for each in own or map(ir.GateActivation, usual)
    ]


def _step(
    op: ir.Recurrent,
    activations: Sequence[_Activation],
    weights: Sequence[Array],
    x: Array,
    states: Sequence[Array],
) -> Sequence[Array]:
    """The states after one element of each sequence."""

    def gate(index: int, total: Array) -> Array:
        limit = op.clip
        return activations[index](total.clip(-limit, limit) if limit else total)

    (w, r, bias), h = weights, states[0]
    rows, units = r.shape
    r_bias, peepholes = bias[rows : 2 * rows], bias[2 * rows :].reshape(-1, units)
    sums = x @ w.T
    sums += bias[:rows]
    early = 2 * units if op.cell in (_C.Gru, _C.GruResetAfter) else rows
    sums[:, :early] += h @ r[:early].T
    sums[:, :early] += r_bias[:early]
    parts = np.split(sums, rows // units, 1)
    if op.cell is _C.Rnn:
        return [gate(0, sums)]
    if early < rows:
        update, reset = gate(0, parts[0]), gate(0, parts[1])
        if op.cell is _C.Gru:
            parts[2] += (reset * h) @ r[early:].T + r_bias[early:]
        else:
            parts[2] += reset * (h @ r[early:].T + r_bias[early:])
        return [(1 - update) * gate(1, parts[2]) + update * h]
    (admit, emit, keep, new), c = parts, states[1]
    if len(peepholes):
        admit += peepholes[0] * c
        keep += peepholes[2] * c
    admit = gate(0, admit)
    keep = 1 - admit if op.cell is _C.LstmCoupled else gate(0, keep)
    c = keep * c + admit * gate(1, new)
    if len(peepholes):
        emit += peepholes[1] * c
    return gate(0, emit) * activations[2](c), c


def check_lengths(lengths: Array, most: int) -> None:
    for n in lengths.min(), lengths.max():
        if not 0 <= n <= most:
            raise InvalidInput(f"a sequence's length is {n}, expected 0 to {most}")


@define(ir.Recurrent, rule=_rule, scratch=_scratch)
def _recurrent(
    op: ir.Recurrent, x: Array, *operands: Array, out: Sequence[Array]
) -> None:
    """Past a sequence's length, y is 0 and its states stay as they are."""
    y, *finals = out
    weights, initials = operands[:3], operands[3 : 3 + len(finals)]
    lengths = operands[-1] if len(operands) > 3 + len(finals) else None
    if lengths is not None:
        check_lengths(lengths, len(x))
    for final, initial in zip(finals, initials, strict=True):
        final[...] = initial
    y[...] = 0
    for direction in range(y.shape[2]):
        own = _activations(op, direction), [each[direction] for each in weights]
        states = [final[direction] for final in finals]
        for time in range(len(x))[:: -1 if op.reverse or direction else 1]:
            goes_on = True if lengths is None else (time < lengths)[:, None]
            news = _step(op, *own, x[time], states)
            for state, new in zip(states, news, strict=True):
                np.copyto(state, new, where=goes_on)
            np.copyto(y[time, :, direction], states[0], where=goes_on)
            del news, new
