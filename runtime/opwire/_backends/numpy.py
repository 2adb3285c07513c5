"""The NumPy backend, which defines the results."""

import numpy as np

import opwire_graph as ir
from opwire._backends import Task
from opwire._memory import Memory
from opwire._ops import definition_of
from opwire._plan.plan import Plan
from opwire._plan.wiring import Step, blaming


class NumPyBackend:
    name = "numpy"

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def compile(self, plan: Plan) -> list[Task]:
        tasks = (numpy_task(plan, step, self._memory) for step in plan.steps)
        return [task for task in tasks if task]


def numpy_task(plan: Plan, step: Step, memory: Memory) -> Task | None:
    """One step, with its arrays bound. A view has nothing to do."""
    if isinstance(step.op, ir.KvCache):
        return _append_task(plan, step, memory)
    if (kernel := definition_of(step.op).kernel) is None:
        return None
    operands = [memory.array(plan, name) for name in step.inputs]
    results = tuple(memory.array(plan, name) for name in step.outputs)
    out = results[0] if len(results) == 1 else results
    growing = [
        plan.window.past is None and plan.buffers[n].kind == "cache"
        for n in step.inputs
    ]

    if not any(result.size for result in results):
        return None

    def run(past: int) -> None:
        rows = past + plan.window.tokens
        arrays = [
            a[:rows] if grows else a for a, grows in zip(operands, growing, strict=True)
        ]
        with blaming(step):
            if definition_of(step.op).random:
                kernel(step.op, *arrays, out=out, generator=np.random.default_rng())
            else:
                kernel(step.op, *arrays, out=out)

    return run


def _append_task(plan: Plan, step: Step, memory: Memory) -> Task:
    tokens = plan.window.tokens
    pairs = [
        (memory.array(plan, cache), memory.array(plan, rows).reshape(tokens, -1))
        for rows, cache in zip(step.inputs, step.outputs, strict=True)
    ]

    def run(past: int) -> None:
        for cache, rows in pairs:
            cache[past : past + tokens] = rows

    return run
