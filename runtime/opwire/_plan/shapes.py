"""Infer the spec of every value, so that a faulty graph fails before anything runs."""

from collections.abc import Iterable, Mapping

import opwire_graph as ir
from opwire._ops import definition_of
from opwire._plan.caches import Window, cache_rule
from opwire._plan.wiring import Step, blaming
from opwire._spec import TensorSpec


def infer(
    steps: Iterable[Step], given: Mapping[str, TensorSpec], window: Window
) -> dict[str, TensorSpec]:
    """The specs of the `given` inputs and weights, and of all that `steps` produce."""
    specs = dict(given)
    for step in steps:
        operands = [specs[name] for name in step.inputs]
        with blaming(step):
            results: TensorSpec | tuple[TensorSpec, ...]
            if isinstance(step.op, ir.KvCache):
                results = cache_rule(window, *operands)
            else:
                results = definition_of(step.op).rule(step.op, *operands)
        if isinstance(results, TensorSpec):
            results = (results,)
        specs.update(zip(step.outputs, results, strict=True))
    return specs
