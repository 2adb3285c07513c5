"""Infer the spec of every value, so that a faulty graph fails before anything runs."""

from collections.abc import Iterable, Mapping, Sequence

import opwire_graph as ir
from opwire._base.errors import InvalidGraph, OpwireError
from opwire._ops import definition_of
from opwire._plan.caches import Window
from opwire._plan.packages import op_key
from opwire._plan.wiring import Step
from opwire._tensors.spec import TensorSpec


def result_specs(
    op: ir.Op, operands: Sequence[TensorSpec], window: Window
) -> tuple[TensorSpec, ...]:
    definition = definition_of(op)
    if definition.stateful:
        rows = window.context if window.past is None else window.past + window.tokens
        results = definition.rule(op, *operands, tokens=window.tokens, rows=rows)
    else:
        results = definition.rule(op, *operands)
    return (results,) if isinstance(results, TensorSpec) else results


def infer(
    steps: Iterable[Step], given: Mapping[str, TensorSpec], window: Window
) -> dict[str, TensorSpec]:
    """The specs of the `given` inputs and weights, and of all that `steps` produce."""
    specs = dict(given)
    known: dict[object, tuple[TensorSpec, ...]] = {}  # most steps repeat an earlier one
    alike: dict[object, TensorSpec] = {}  # so that equal specs have one id
    for step in steps:
        operands = [*map(specs.__getitem__, step.inputs)]
        key = op_key(step.op), *map(id, operands)
        try:
            if not (results := known.get(key)):
                results = known[key] = tuple(
                    alike.setdefault((spec.shape, spec.dtype, spec.role), spec)
                    for spec in result_specs(step.op, operands, window)
                )
            if len(results) != len(step.outputs):
                raise InvalidGraph(
                    f"names {len(step.outputs)} results, but makes {len(results)}",
                    expected=len(results),
                    actual=len(step.outputs),
                )
        except OpwireError as error:
            error.node = str(step)
            raise
        specs.update(zip(step.outputs, results, strict=True))
    return specs


def infer_known(
    steps: Iterable[Step], given: Mapping[str, TensorSpec], window: Window
) -> dict[str, TensorSpec]:
    """`infer`, less all that follows from a user's op that is not registered."""
    unknown: set[str] = set()
    known = []
    for step in steps:
        if isinstance(step.op, ir.Custom) or not unknown.isdisjoint(step.inputs):
            unknown.update(step.outputs)
        else:
            known.append(step)
    return infer(known, given, window)
