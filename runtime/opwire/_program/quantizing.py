"""`quantize`: store a program's matrices in fewer bits."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

import opwire_graph as ir
from opwire._base.errors import InvalidInput
from opwire._plan.wiring import Step
from opwire._program.builder import renaming
from opwire._program.operands import NEW, unused_name
from opwire._program.program import Program, value_specs, with_steps
from opwire._program.tracing import is_last_swap
from opwire._tensors.blocks import ENCODERS
from opwire._tensors.gguf_types import TYPE_BY_NAME
from opwire._tensors.spec import Array
from opwire._tensors.tensor import Tensor, stored_shape

TYPES = ("q8_0", "q4_0", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "f16", "bf16", "f32")

_CHUNK_VALUES = 1 << 18  # encoded at a time
_LEAST_PEAK = 1e-3  # of a matrix; below it, float16 scales lose their digits
# The first operand of each op that is a matrix of weights. Any later ones are too.
_MATRICES_FROM: dict[type, int] = {
    ir.Matmul: 1,
    ir.TokenEmbed: 1,
    ir.PosEmbed: 1,
    ir.FusedSwiGlu: 1,
    ir.FusedNormMatmul: 2,
}


def quantize(program: Program, type: str = "q8_0") -> Program:
    """Store the constant float32 matrices of products and embeddings as a GGUF `type`.

    A matrix stays as it is if its rows are not whole blocks, if another op reads it, or
    if all its values are too small for the type.
    """
    specs = value_specs(program)
    if not isinstance(type, str) or type.lower() not in TYPES:
        raise InvalidInput(f"type is {type!r}, expected one of {', '.join(TYPES)}")
    if (kind := type.upper()) == "F32":
        return program
    uses = defaultdict[str, set[bool | None]](
        set, {n: {False} for n in program.outputs}
    )
    for step in program._wiring.steps:
        for index, name in enumerate(step.inputs):
            uses[name].add(_is_matrix(step, index))

    def qualifies(name: str, source: str) -> bool:
        tensor, shape = program.constants.get(source), specs[name].shape
        if not (tensor and tensor.type == "F32" and len(shape) == 2 and 0 not in shape):
            return False
        if uses[name] != {True} or shape[1] % TYPE_BY_NAME[kind].block_values:
            return False
        matrix = tensor.to_numpy()
        return kind == "BF16" or not 0 < max(matrix.max(), -matrix.min()) < _LEAST_PEAK

    # `x @ w` reads a transposition of w, whose rows are the ones to put in blocks.
    steps, renamed, constants = [], dict[str, str](), dict[str, Tensor]()
    for step in program._wiring.steps:
        is_transpose = is_last_swap(step.op)
        if is_transpose and qualifies(step.outputs[0], source := step.inputs[0]):
            name = renamed[step.outputs[0]] = unused_name(f"{source}.T", specs)
            if name not in constants:
                matrix = program.constants[source].to_numpy()
                constants[name] = _encoded(name, matrix.T, kind)
            uses[source].discard(None)
        else:
            steps.append(renaming(step, renamed))
            if is_transpose:
                uses[step.inputs[0]].add(False)
    for name, tensor in program.constants.items():
        if qualifies(name, name):
            constants[name] = _encoded(name, tensor.to_numpy(), kind)
    if kind == "F16":  # a constant that NumPy has a type for keeps that type
        halves = {name: unused_name(f"{name}.f16", specs) for name in constants}
        cast = ir.Cast(ir.ScalarType.Float32)
        casts = [Step(NEW, cast, (half,), (name,)) for name, half in halves.items()]
        steps = casts + steps
        constants = {halves[name]: tensor for name, tensor in constants.items()}
        others = {n: t for n, t in program.constants.items() if n not in halves}
        program = replace(program, constants=others)
    return with_steps(program, steps, constants=constants)


def _is_matrix(step: Step, index: int) -> bool | None:
    """Whether this operand is a matrix of weights. None for one that is transposed."""
    if is_last_swap(step.op):
        return None
    if isinstance(step.op, ir.Gather):
        return index == 0 and step.op.axis in (0, -2)
    if isinstance(step.op, ir.SwiGlu | ir.GeGlu):
        return len(step.inputs) == 4 and index > 0
    return index >= _MATRICES_FROM.get(type(step.op), len(step.inputs))


def _encoded(name: str, matrix: Array, kind: str) -> Tensor:
    """Encode a matrix, or refuse values beyond the type's float16 scales."""
    rows = np.empty(stored_shape(matrix.shape, kind), np.uint8)
    block, count = TYPE_BY_NAME[kind].block_values, 1 + _CHUNK_VALUES // matrix.shape[1]
    encode = ENCODERS.get(kind.lower(), lambda x: x.astype("<f2").view(np.uint8))
    for start in range(0, len(rows), count):
        values, part = (
            np.array(matrix[start : start + count], order="C"),
            rows[start : start + count],
        )
        with np.errstate(all="ignore"):
            part[...] = encode(values.reshape(-1, block)).reshape(part.shape)
            stored = Tensor(name, values.shape, kind, part).to_numpy()
            error, peak = np.abs(stored - values).max(), np.abs(values).max()
        if kind != "BF16" and not error <= max(peak / 2, 1):
            raise InvalidInput(
                f"the constant {name!r} reaches {peak:g}, which {kind} cannot hold",
                remediation="use bf16, or leave the program as it is",
            )
    rows.flags.writeable = False
    return Tensor(name, matrix.shape, kind, rows)
