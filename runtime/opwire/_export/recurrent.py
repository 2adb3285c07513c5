"""The exporter of recurrent layers."""

from typing import Any

import opwire_graph as ir
from opwire._export.writer import Writer, exports
from opwire._program.value import Value
from opwire._tensors.spec import TensorSpec

_C, _F = ir.RecurrentCell, ir.GateFunction
_CELLS: dict[ir.RecurrentCell, tuple[str, dict[str, Any]]] = {
    _C.Rnn: ("RNN", {}),
    _C.Gru: ("GRU", {}),
    _C.GruResetAfter: ("GRU", {"linear_before_reset": 1}),
    _C.Lstm: ("LSTM", {}),
    _C.LstmCoupled: ("LSTM", {"input_forget": 1}),
}
# ONNX lists an alpha or a beta only for the functions that have one.
_HAVE_BETA = {_F.Affine, _F.ScaledTanh, _F.HardSigmoid}
_HAVE_ALPHA = {*_HAVE_BETA, _F.LeakyRelu, _F.ThresholdedRelu, _F.Elu}


@exports(ir.Recurrent)
def _recurrent(
    b: Writer, op: ir.Recurrent, x: Value, w: Value, r: Value, bias: Value, *rest: Value
) -> list[Value]:
    spec, *state_specs = b.results
    time, batch, directions, units = spec.shape
    initials, given = rest[: len(state_specs)], rest[len(state_specs) :]
    lengths = given[0].astype("int32") if given else None
    peepholes = []
    if bias.shape[1] != 2 * r.shape[1]:
        bias, *peepholes = b.split(bias, 1, [2 * r.shape[1], 3 * units])
    name, options = _CELLS[op.cell]
    one_way, own = "reverse" if op.reverse else "forward", op.activations
    y, *finals = b.onnx(
        name,
        *(x, w, r, bias, lengths, *initials, *peepholes),
        spec=[TensorSpec((time, directions, batch, units)), *state_specs],
        hidden_size=units,
        direction="bidirectional" if directions == 2 else one_way,
        clip=op.clip,
        activations=[a.function.name for a in own] or None,
        activation_alpha=[a.alpha for a in own if a.function in _HAVE_ALPHA] or None,
        activation_beta=[a.beta for a in own if a.function in _HAVE_BETA] or None,
        **options,
    )
    if lengths is not None:  # onnxruntime zeroes the states of an empty sequence
        has_run = b.view(lengths, (batch, 1)) > 0
        pairs = zip(finals, initials, strict=True)
        finals = [b.where(has_run, final, initial) for final, initial in pairs]
    return [b.swapaxes(y, 1, 2), *finals]
