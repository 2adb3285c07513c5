"""A plan: the steps of one run, with every shape and address settled."""

from collections.abc import Mapping
from dataclasses import dataclass

from opwire._plan.arena import place
from opwire._plan.caches import Window
from opwire._plan.liveness import Buffer, assign_buffers
from opwire._plan.shapes import infer
from opwire._plan.wiring import Step, Wiring
from opwire._spec import TensorSpec


@dataclass(frozen=True, slots=True, eq=False)
class Plan:
    steps: tuple[Step, ...]
    specs: Mapping[str, TensorSpec]
    buffers: Mapping[str, Buffer]
    offsets: Mapping[Buffer, int]  # of inputs and results; the others live elsewhere
    arena_bytes: int
    window: Window


def make_plan(
    wiring: Wiring,
    inputs: Mapping[str, TensorSpec],
    weights: Mapping[str, TensorSpec],
    outputs: tuple[str, ...],
    window: Window,
) -> Plan:
    steps = wiring.needed_for(outputs)
    specs = infer(steps, {**weights, **inputs}, window)
    buffers = assign_buffers(steps, specs, inputs, outputs)
    distinct = dict.fromkeys(buffers.values())
    offsets, size = place(b for b in distinct if b.kind in ("input", "result"))
    return Plan(steps, specs, buffers, offsets, size, window)
