"""Decide which values share a buffer, and for which steps each buffer is needed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import opwire_graph as ir
from opwire._ops import definition_of
from opwire._plan.wiring import Step
from opwire._spec import TensorSpec


@dataclass(slots=True, eq=False)
class Buffer:
    """Memory for a value, its views, and the results that overwrite it."""

    owner: str  # the first value in it
    kind: Literal["input", "weight", "cache", "result"]
    nbytes: int
    first: int  # inputs are step 0, and nodes count from 1
    last: int


def assign_buffers(
    steps: Sequence[Step],
    specs: Mapping[str, TensorSpec],
    inputs: Collection[str],
    outputs: Collection[str],
) -> dict[str, Buffer]:
    """The buffer of each value that `steps` use."""
    end = len(steps) + 1  # when the caller collects the outputs
    last_use = {n: time for time, step in enumerate(steps, 1) for n in step.inputs}
    last_use.update(dict.fromkeys(outputs, end))

    buffers = {n: Buffer(n, "input", specs[n].nbytes, 0, end) for n in inputs}
    for time, step in enumerate(steps, 1):
        for name in step.inputs:
            if name not in buffers:
                buffers[name] = Buffer(name, "weight", specs[name].nbytes, 0, end)
        for name in step.outputs:
            size = specs[name].nbytes
            if isinstance(step.op, ir.KvCache):
                buffer = Buffer(name, "cache", size, 0, end)
            elif definition_of(step.op).kernel is None:
                buffer = buffers[step.inputs[0]]
            else:
                reused = _overwritable(step, time, specs, buffers)
                buffer = reused or Buffer(name, "result", size, time, time)
            buffer.last = max(buffer.last, last_use.get(name, time))
            buffers[name] = buffer
    return buffers


def _overwritable(
    step: Step,
    time: int,
    specs: Mapping[str, TensorSpec],
    buffers: Mapping[str, Buffer],
) -> Buffer | None:
    """An operand's buffer that the step may write its result into."""
    candidates = step.inputs[: definition_of(step.op).in_place]
    operands = [buffers[name] for name in step.inputs]
    for name, buffer in zip(candidates, operands, strict=False):
        if (
            buffer.kind == "result"  # inputs, weights and caches outlive the run
            and buffer.last == time  # no later step or output needs it, or a view of it
            and specs[name] == specs[step.outputs[0]]
            and operands.count(buffer) == 1  # a view could read it in another order
        ):
            return buffer
    return None
