"""The NumPy backend, which defines the results."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from opwire._base.errors import OpwireError
from opwire._ops import definition_of
from opwire._ops.registry import Call, Kernel
from opwire._ops.staging import as_out, scratch_bytes, staged
from opwire._plan.packages import op_key
from opwire._plan.plan import Plan
from opwire._plan.rewrites import FUSIONS
from opwire._plan.wiring import Step
from opwire._run.backend import Lowered, Task
from opwire._run.guards import guarded
from opwire._run.memory import Memory
from opwire._tensors.spec import Array
from opwire._tensors.tensor import Tensor

# NumPy may pass each of a ufunc's three arrays through a buffer, of 8 bytes an element.
_BUFFER_BYTES = 3 * 8


class NumPyBackend:
    name = "numpy"
    version = np.__version__
    fusions: Collection[type] = tuple(FUSIONS)
    exact_tokens = 1

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def lower(self, plan: Plan) -> Lowered:
        return Lowered(partial(numpy_tasks, plan, plan.steps, self._memory))

    def release_scratch(self) -> None:
        """Kernels keep none."""

    def release_weights(self) -> None:
        """Do nothing, since all the weights are in the session's Memory."""


def numpy_bytes(
    plan: Plan, native: Lowered, memory: Memory
) -> tuple[int, dict[tuple[Tensor, str], int]]:
    """The scratch of the steps that are left to NumPy, and the dequantized weights."""
    steps = [s for s in plan.folded + plan.working if s not in native.steps]
    steps = [step for step in steps if _has_work(plan, step)]
    read = {name for step in steps for name in step.inputs}
    read.update(plan.outputs, native.arrays)
    distinct = {plan.work_key(step): step for step in steps}.values()
    scratch = max((_scratch(plan, step) for step in distinct), default=0)
    unpacked = {
        (memory.weights[plan.buffers[name].owner], plan.specs[name].dtype)
        for name in read
        if plan.buffers[name].kind == "weight"
    }
    costs = {key: memory.unpacking_bytes(*key) for key in unpacked}
    scratch = max([scratch, *[passing for _, passing in costs.values()]])
    return scratch, {key: kept for key, (kept, _) in costs.items()}


def _scratch(plan: Plan, step: Step) -> int:
    values = [(plan.specs[n], plan.orders.get(n)) for n in step.inputs + step.outputs]
    held = scratch_bytes(definition_of(step.op), step.op, values, len(step.inputs))
    # A temporary, such as attention's scores, may have more elements than any value.
    longest = max(held, *[spec.size for spec, _ in values])
    return held + _BUFFER_BYTES * min(longest, np.getbufsize())


def _has_work(plan: Plan, step: Step) -> bool:
    for name in step.outputs:
        if 0 not in plan.specs[name].shape:
            return name not in plan.views
    return False


@dataclass(slots=True)
class _Rows:
    """How many rows the caches hold once the current run has appended its own."""

    end: int = 0


def numpy_tasks(
    plan: Plan, steps: Sequence[Step], memory: Memory, stepwise: bool
) -> list[Task]:
    """The tasks that run some steps on NumPy; see `Lowered.compile`."""
    working = (step for step in steps if not plan.is_view(step))
    runs = groupby(working, lambda step: (plan.guards.get(step), stepwise and step))
    return [
        task
        for (guard, _), run in runs
        for task in guarded(plan, guard, memory, [numpy_task(plan, run, memory)])
    ]


def numpy_task(plan: Plan, steps: Iterable[Step], memory: Memory) -> Task:
    """Bind consecutive steps to their arrays, as one task that calls each in turn."""
    binder, tokens = _Binder(plan, memory), plan.window.tokens
    working = [step for step in steps if _has_work(plan, step)]
    calls, rows = [binder.bind(step) for step in working], binder.rows

    def run(past: int) -> None:
        rows.end = past + tokens
        try:
            for call in calls:
                call()
        except OpwireError as error:
            error.node = str(working[calls.index(call)])
            raise

    return run


class _Binder:
    """Makes one array for each place in memory, and one direct call for each use.

    Fewer objects stay in the processor's cache, and NumPy need not check an operand for
    overlap when it is the result's own array.
    """

    def __init__(self, plan: Plan, memory: Memory) -> None:
        self.rows = _Rows()
        self._plan, self._memory = plan, memory
        self._arrays: dict[object, Array] = {}
        self._direct: dict[object, Call] = {}

    def bind(self, step: Step) -> Call:
        plan, rows, count = self._plan, self.rows, len(step.inputs)
        names = step.inputs + step.outputs
        arrays = [self._array(name) for name in names]
        if (key := (op_key(step.op), *map(id, arrays))) in self._direct:
            return self._direct[key]

        definition = definition_of(step.op)
        assert definition.kernel, "a view has no work"
        kernel: Kernel = partial(definition.kernel, step.op)
        if definition.random:
            kernel = partial(kernel, generator=self._memory.generator)
        copies = [staged(definition, plan.specs[n], plan.orders.get(n)) for n in names]
        is_open = plan.window.past is None
        grows = [is_open and plan.buffers[name].kind == "cache" for name in names]
        if any(copies) or any(grows):
            dtypes = [copy.dtype if copy else None for copy in copies]
            return partial(_call_staged, kernel, arrays, dtypes, grows, count, rows)
        operands, out = arrays[:count], as_out(arrays[count:])
        if definition.direct and (
            call := definition.direct(step.op, *operands, out=out)
        ):
            return self._direct.setdefault(key, call)
        return partial(kernel, *operands, out=out)

    def _array(self, name: str) -> Array:
        plan = self._plan
        buffer, spec = plan.buffers[name], plan.specs[name]
        place = plan.offsets.get(buffer, buffer)
        key = place, spec.shape, spec.dtype, plan.orders.get(name)
        if key not in self._arrays:
            self._arrays[key] = self._memory.array(plan, name)
        return self._arrays[key]


def _call_staged(
    kernel: Kernel,
    arrays: Sequence[Array],
    dtypes: Sequence[str | None],
    grows: Sequence[bool],
    count: int,
    rows: _Rows,
) -> None:
    """Cut caches to their rows so far, and copy each array that is given a dtype."""
    arrays = [a[: rows.end] if cut else a for a, cut in zip(arrays, grows, strict=True)]
    pairs = list(zip(arrays, dtypes, strict=True))
    operands = [a.astype(dtype, "C") if dtype else a for a, dtype in pairs[:count]]
    results = [np.empty(a.shape, dtype) if dtype else a for a, dtype in pairs[count:]]
    kernel(*operands, out=as_out(results))
    for array, result in zip(arrays[count:], results, strict=True):
        if result is not array:
            array[...] = result
