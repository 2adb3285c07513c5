"""Convert RNN, GRU and LSTM."""

from collections.abc import Iterator, Sequence
from functools import partial

import opwire_graph as ir
from opwire._onnx.graph import Graph
from opwire._onnx.registry import CONVERTERS
from opwire._ops.checks import ranked, with_length
from opwire._ops.recurrent import CELLS
from opwire._program.value import Value

_C, _F = ir.RecurrentCell, ir.GateFunction
# The defaults of alpha and beta, for the functions that take them.
PARAMETERS: dict[ir.GateFunction, tuple[float, ...]] = {
    _F.Affine: (1, 0),
    _F.LeakyRelu: (0.01,),
    _F.ThresholdedRelu: (1,),
    _F.ScaledTanh: (1, 1),
    _F.HardSigmoid: (0.2, 0.5),
    _F.Elu: (1,),
}
_FUNCTIONS = {function.name.lower(): function for function in _F}


def _activations(
    names: Sequence[str], *parameters: Sequence[float]
) -> Iterator[ir.GateActivation]:
    """Pair activations with alphas and betas; only those that have one take one."""
    lists = [iter(each) for each in parameters]
    for name in names:
        function = _FUNCTIONS[name.lower()]
        yield ir.GateActivation(
            function, *map(next, lists, PARAMETERS.get(function, ()))
        )


def _recurrent(
    cell: ir.RecurrentCell,
    b: Graph,
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    hidden: Value | None = None,
    memory: Value | None = None,
    peepholes: Value | None = None,
    /,
    direction: str = "forward",
    hidden_size: int = 0,
    layout: int = 0,
    clip: float | None = None,
    activations: Sequence[str] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    linear_before_reset: int = 0,
    input_forget: int = 0,
) -> Sequence[Value]:
    cell = _C.GruResetAfter if linear_before_reset else cell
    cell = _C.LstmCoupled if input_forget else cell
    directions = {"forward": 1, "reverse": 1, "bidirectional": 2}[direction]
    _, count, usual = CELLS[cell]

    def by_time(value: Value) -> Value:
        return b.swapaxes(value, 0, 1) if layout else value

    ranked("x", x.spec, 3)
    x = b.fitted(by_time(x), with_length(by_time(x).shape, -1, w.shape[-1]))
    zero, shape = b.array(0, x.dtype), (directions, x.shape[1], r.shape[-1])
    states = [
        b.fitted(by_time(state), shape) if state else b.broadcast_to(zero, shape)
        for state in (hidden, memory)[:count]
    ]
    bias = bias or b.broadcast_to(zero, (directions, 2 * w.shape[1]))
    bias = b.concat(bias, peepholes, axis=1) if peepholes else bias
    own = [*_activations(activations, activation_alpha, activation_beta)]
    own = own[: directions * len(usual)]  # RNN's default has two for any direction
    if own == [*map(ir.GateActivation, usual)] * directions:
        own = []
    op = ir.Recurrent(cell, direction == "reverse", own, clip)
    lengths = lengths and b.fitted(lengths, x.shape[1:2])
    y, *states = b._node(op, (x, w, r, bias, *states, lengths), None)
    if lengths:  # onnxruntime gives an empty sequence no state
        states = [b.where(lengths[:, None] > 0, state, 0) for state in states]
    return b.swapaxes(y, *((0, 1) if layout else (1, 2))), *map(by_time, states)


CONVERTERS.update(
    RNN=partial(_recurrent, _C.Rnn),
    GRU=partial(_recurrent, _C.Gru),
    LSTM=partial(_recurrent, _C.Lstm),
)
