"""Run a plan a step at a time, to time each step or to check its results."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter

import numpy as np

from opwire._base.errors import NotFinite, listing
from opwire._ops.tiles import TILE
from opwire._plan.plan import Plan
from opwire._plan.wiring import Step
from opwire._run.backend import Task
from opwire._run.guards import is_taken
from opwire._run.memory import Memory
from opwire._run.profile import Profile
from opwire._tensors.spec import Array
from opwire._tensors.tensor import Tensor, take_rows


class Watch:
    """What the caller wants to know about each step."""

    def __init__(self, check_finite: bool) -> None:
        self._check_finite = check_finite
        self._profiles: list[Profile] = []

    @property
    def is_on(self) -> bool:
        return self._check_finite or bool(self._profiles)

    @contextmanager
    def profiling(self) -> Iterator[Profile]:
        self._profiles.append(profile := Profile())
        try:
            yield profile
        finally:
            self._profiles.remove(profile)

    def over(
        self, plan: Plan, steps: Sequence[Step], tasks: Iterable[Task], memory: Memory
    ) -> Task:
        """Join `tasks`, which are one for each of the `steps` but the views."""
        work = dict(zip((s for s in steps if not plan.is_view(s)), tasks, strict=True))

        def run(past: int) -> None:
            for step in steps:
                if not is_taken(plan, plan.guards.get(step, ()), memory)():
                    continue
                if task := work.get(step):
                    start = perf_counter()
                    task(past)
                    seconds = perf_counter() - start
                    backend = "native" if step in plan.native else "numpy"
                    for profile in self._profiles.copy():
                        profile._add(step, backend, seconds)
                if self._check_finite:
                    _check(plan, step, memory, past)

        return run


def _check(plan: Plan, step: Step, memory: Memory, past: int) -> None:
    for name in step.outputs:
        kind = plan.buffers[name].kind
        if kind == "weight" or (kind == "cache" and plan.is_view(step)):
            continue  # these views are long, and are seen by the steps that read them
        array = memory.array(plan, name)
        if kind == "cache":
            array = array[past : past + plan.window.tokens]
        if not _is_finite(array):
            raise _refusal(plan, step, memory, name, array)


def _is_finite(array: Array) -> bool:
    """Whether all elements are finite, by the extremes, which need no temporary."""
    if array.dtype.kind != "f" or not array.size:
        return True
    return math.isfinite(array.min()) and math.isfinite(array.max())


def _is_finite_weight(tensor: Tensor) -> bool:
    pieces = 1 + math.prod(tensor.shape) // TILE
    rows = np.array_split(np.arange(math.prod(tensor.shape[:-1])), pieces)
    return all(_is_finite(take_rows(tensor, some)) for some in rows)


def _refusal(
    plan: Plan, step: Step, memory: Memory, name: str, array: Array
) -> NotFinite:
    # Results have been checked already, and no step overwrites an input or a weight.
    sources = [
        buffer.owner
        for buffer in dict.fromkeys(map(plan.buffers.__getitem__, step.inputs))
        if (buffer.kind == "input" and not _is_finite(memory.array(plan, buffer.owner)))
        or (
            buffer.kind == "weight"
            and not _is_finite_weight(memory.weights[buffer.owner])
        )
    ]
    cause = "its operands are finite"
    if sources:
        cause = f"it reads NaN or infinity from {listing(sources)}"
    finite = np.isfinite(array)
    place = [int(index) for index in np.unravel_index(finite.argmin(), array.shape)]
    return NotFinite(
        f"{name!r} is not finite at {array.size - finite.sum()} of its {array.size} "
        f"values, first {array[tuple(place)]} at {place}; {cause}",
        node=str(step),
        actual=name,
    )
