"""The NumPy backend, which defines the results."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

import opwire_graph as ir
from opwire._backends import Footprint, Task
from opwire._errors import OpwireError, ResourceLimitExceeded
from opwire._memory import Memory
from opwire._ops import definition_of
from opwire._ops.registry import Call, Kernel
from opwire._ops.staging import as_out, scratch_bytes, staged
from opwire._plan.plan import Plan
from opwire._plan.rewrites import FUSIONS
from opwire._plan.wiring import Step
from opwire._spec import Array
from opwire._unpacking import unpacking_bytes
from opwire._weights.tensor import Tensor


class NumPyBackend:
    name = "numpy"
    version = np.__version__
    fusions: Collection[type] = tuple(FUSIONS)

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def footprint(self, plan: Plan) -> Footprint:
        return Footprint()

    def compile(self, plan: Plan) -> list[Task]:
        return [numpy_stretch(plan, plan.steps, self._memory)]


def numpy_bytes(
    plan: Plan, native: Footprint, weights: Mapping[str, Tensor]
) -> tuple[int, int]:
    """The scratch of the steps that are left to NumPy, and the dequantized weights."""
    scratch, read = 0, {*plan.outputs, *native.arrays}
    for step in plan.folded + plan.steps:
        if step in native.steps or not _has_work(plan, step):
            continue
        read.update(step.inputs)
        if isinstance(step.op, ir.KvCache):
            continue
        names = step.inputs + step.outputs
        values = [(plan.specs[name], plan.orders.get(name)) for name in names]
        needed = scratch_bytes(
            definition_of(step.op), step.op, values, len(step.inputs)
        )
        scratch = max(scratch, needed)
    unpacked = {
        (weights[plan.buffers[name].owner], plan.specs[name].dtype)
        for name in read
        if plan.buffers[name].kind == "weight"
    }
    costs = [unpacking_bytes(tensor, dtype) for tensor, dtype in unpacked]
    return max([scratch, *[cost[1] for cost in costs]]), sum(cost[0] for cost in costs)


def _has_work(plan: Plan, step: Step) -> bool:
    is_empty = all(0 in plan.specs[name].shape for name in step.outputs)
    return not (is_empty or plan.is_view(step))


@dataclass(slots=True)
class _Rows:
    """The rows of the caches that the current run appends."""

    start: int = 0
    end: int = 0


def numpy_task(plan: Plan, step: Step, memory: Memory) -> Task | None:
    """One step, with its arrays bound. A view has nothing to do."""
    return numpy_stretch(plan, [step], memory) if _has_work(plan, step) else None


def numpy_stretch(plan: Plan, steps: Iterable[Step], memory: Memory) -> Task:
    """Consecutive steps, as ready calls with nothing to decide between them."""
    rows, tokens = _Rows(), plan.window.tokens
    working = [step for step in steps if _has_work(plan, step)]
    calls = [_bind(plan, step, memory, rows) for step in working]

    def run(past: int) -> None:
        rows.start, rows.end = past, past + tokens
        try:
            for call in calls:
                call()
        except OpwireError as error:
            error.node = str(working[calls.index(call)])
            raise
        except MemoryError:
            raise ResourceLimitExceeded(
                "the machine has no memory left for the step's scratch",
                node=str(working[calls.index(call)]),
            ) from None

    return run


def _bind(plan: Plan, step: Step, memory: Memory, rows: _Rows) -> Call:
    names, count = step.inputs + step.outputs, len(step.inputs)
    arrays = [memory.array(plan, name) for name in names]
    if isinstance(step.op, ir.KvCache):
        return partial(_append, arrays[:count], arrays[count:], rows)

    definition = definition_of(step.op)
    assert definition.kernel, "a view has no work"
    kernel: Kernel = partial(definition.kernel, step.op)
    if definition.random:
        kernel = partial(kernel, generator=memory.generator)
    copies = [staged(definition, plan.specs[n], plan.orders.get(n)) for n in names]
    grows = [
        plan.window.past is None and plan.buffers[n].kind == "cache" for n in names
    ]
    if any(copies) or any(grows):
        dtypes = [copy.dtype if copy else None for copy in copies]

        def call() -> None:
            cut = [
                a[: rows.end] if g else a for a, g in zip(arrays, grows, strict=True)
            ]
            _call_on_copies(kernel, cut, dtypes, count)

        return call
    operands, out = arrays[:count], as_out(arrays[count:])
    direct = definition.direct and definition.direct(step.op, *operands, out=out)
    return direct or partial(kernel, *operands, out=out)


def _call_on_copies(
    kernel: Kernel, arrays: Sequence[Array], dtypes: Sequence[str | None], count: int
) -> None:
    """Each array that has a dtype is replaced by a contiguous copy of that type."""
    pairs = list(zip(arrays, dtypes, strict=True))
    operands = [a.astype(dtype, "C") if dtype else a for a, dtype in pairs[:count]]
    results = [np.empty(a.shape, dtype) if dtype else a for a, dtype in pairs[count:]]
    kernel(*operands, out=as_out(results))
    for array, result in zip(arrays[count:], results, strict=True):
        if result is not array:
            array[...] = result


def _append(new: Sequence[Array], caches: Sequence[Array], rows: _Rows) -> None:
    for values, cache in zip(new, caches, strict=True):
        cache[rows.start : rows.end].reshape(values.shape)[...] = values
