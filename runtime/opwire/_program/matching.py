"""Match a traced pattern against a program, backwards from one value."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import opwire_graph as ir
from opwire._ops.lengths import evaluate
from opwire._ops.shapes import axis_order
from opwire._plan.wiring import Step
from opwire._program.operands import data_count, with_lengths
from opwire._program.tracing import Body, Pattern, is_last_swap
from opwire._tensors.tensor import Tensor

_SAME_AS: dict[type, type] = {ir.Permute: ir.Transpose, ir.ReshapeLike: ir.Reshape}
_COMMUTATIVE = {
    ir.Add(),
    ir.Mul(),
    *(
        ir.Binary(ir.BinaryFunction[n])
        for n in ("Min", "Max", "Equal", "And", "Or", "Xor")
    ),
}

# The pairs of a pattern's value and a program's that are left, as a linked list.
_Pending: TypeAlias = "tuple[str, str, _Pending] | None"


class Match(NamedTuple):
    values: dict[str, str]  # the program's name for each of the pattern's
    transposed: set[str]  # the parameters that stand for their value's transposition


def matches(
    pattern: Pattern, program: Body, root: str, *, exact: bool
) -> Iterator[Match]:
    """Yield the matches. Unless `exact`, only the wiring and the ops' classes count."""
    choices: list[tuple[_Pending, Match]] = [
        ((pattern.root, root, None), Match({}, set()))
    ]
    while choices:
        pending, match = choices.pop()
        while pending:
            ours, theirs, pending = pending
            if ours in match.values:
                if match.values[ours] != theirs or ours in match.transposed:
                    break
                continue
            match.values[ours] = theirs
            if not (step := pattern.body.makers.get(ours)):
                tensor = pattern.body.constants.get(ours)
                if tensor and not _is_equal(
                    tensor, program.constants.get(theirs), exact
                ):
                    break
                continue
            other = program.makers.get(theirs)
            if is_last_swap(step.op) and not (other and is_last_swap(other.op)):
                # Importers transpose a constant in advance.
                [inner] = step.inputs
                if inner not in pattern.parameters or theirs not in program.constants:
                    break
                if inner in match.values or len(program.specs[theirs].shape) < 2:
                    break
                match.values[inner] = theirs
                match.transposed.add(inner)
                continue
            if not other or _key(step, pattern.body, exact) != _key(
                other, program, exact
            ):
                break
            if step.outputs.index(ours) != other.outputs.index(theirs):
                break
            results = zip(step.outputs, other.outputs, strict=True)
            if any(match.values.setdefault(a, b) != b for a, b in results):
                break
            operands = _data(other)
            if len({*operands}) == 2 and step.op in _COMMUTATIVE:
                copy = Match(match.values.copy(), match.transposed.copy())
                choices.append((_pushed(step, operands[::-1], pending), copy))
            pending = _pushed(step, operands, pending)
        else:
            yield match


def op_class(op: ir.Op) -> type:
    return _SAME_AS.get(type(op), type(op))


def _data(step: Step) -> tuple[str, ...]:
    return step.inputs[: data_count(step.op, len(step.inputs))]


def _pushed(step: Step, operands: tuple[str, ...], pending: _Pending) -> _Pending:
    for ours, theirs in zip(_data(step), operands, strict=True):
        pending = ours, theirs, pending
    return pending


def _key(step: Step, body: Body, exact: bool) -> object:
    """A key that is equal for steps that compute the same, however they spell it."""
    op, count = step.op, len(_data(step))
    outline = op_class(op), count, len(step.outputs)
    if not exact:
        return outline
    specs = [body.specs[name] for name in step.inputs]
    fields: dict[str, Any] = with_lengths(op, lambda n: evaluate(n, specs[count:]))
    if isinstance(op, ir.Transpose | ir.Permute):
        fields = {"order": axis_order(op)}
    elif isinstance(op, ir.Reshape | ir.ReshapeLike):
        fields = {}
    elif isinstance(op, ir.BatchNorm):
        del fields["momentum"]
    elif isinstance(op, ir.Op) and (rank := len(specs[0].shape)):
        fields |= {
            key: fields[key] % rank
            for key in fields.keys() & {"axis", "dim"}
            if not isinstance(op, ir.SinusoidalEmbed)
        }
        if isinstance(op, ir.Reduce):
            fields["axes"] = {axis % rank for axis in op.axes}
    return outline, fields, [body.specs[name] for name in step.outputs]


def _is_equal(ours: Tensor, theirs: Tensor | None, exact: bool) -> bool:
    """Whether constants agree, up to a float's last digit and a number's rank."""
    if theirs is None or not exact:
        return theirs is not None
    if ours.shape != theirs.shape and (ours.shape or set(theirs.shape) != {1}):
        return False
    a, b = ours.to_numpy(), theirs.to_numpy()
    if a.dtype.kind != "f":
        return bool((a == b).all())
    return np.allclose(a, b, rtol=2e-7, atol=0, equal_nan=True)
