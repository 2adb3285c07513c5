"""A plan: the steps of one run, with every shape and address settled."""

from collections.abc import Collection, Mapping
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import NamedTuple

from opwire._plan.arena import place
from opwire._plan.caches import Window
from opwire._plan.liveness import Buffer, share_buffers
from opwire._plan.rewrites import fold, fuse
from opwire._plan.shapes import infer
from opwire._plan.wiring import Step, Wiring
from opwire._spec import TensorSpec


class Usage(NamedTuple):
    """The bytes that make up a run's peak."""

    inputs: int  # the caller's arrays
    arena: int
    scratch: int
    caches: int
    outputs: int  # the copies that are returned
    weights: int  # dequantized, repacked or folded
    bookkeeping: int  # Python's objects


@dataclass(frozen=True, slots=True, eq=False)
class Plan:
    """While a symbol is unbound, some sizes are None and nothing has an offset."""

    folded: tuple[Step, ...]  # run once, before the first run
    steps: tuple[Step, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    specs: Mapping[str, TensorSpec]
    buffers: Mapping[str, Buffer]
    views: AbstractSet[str]  # results that take no work
    orders: Mapping[str, tuple[int, ...]]  # where a strided view's axes lie in memory
    offsets: Mapping[Buffer, int]  # of inputs and results; the others live elsewhere
    arena_bytes: int | None
    window: Window
    usage: Usage | None = None  # which depends on the backend

    @property
    def peak_memory_bytes(self) -> int | None:
        return sum(self.usage) if self.usage else None

    def is_view(self, step: Step) -> bool:
        return step.outputs[0] in self.views

    def buffers_of(self, *kinds: str) -> list[Buffer]:
        return [b for b in dict.fromkeys(self.buffers.values()) if b.kind in kinds]


def make_plan(
    wiring: Wiring,
    inputs: Mapping[str, TensorSpec],
    weights: Mapping[str, TensorSpec],
    outputs: tuple[str, ...],
    window: Window,
    fusions: Collection[type] | None,
) -> Plan:
    """`fusions` are the fused ops to make. With None, nothing is rewritten at all."""
    steps = wiring.steps if fusions is None else wiring.needed_for(outputs)
    specs = infer(steps, {**weights, **inputs}, window)
    folded: tuple[Step, ...] = ()
    if fusions is not None:
        folded, steps = fold(steps, weights)
        steps = fuse(steps, specs, outputs, fusions)
    sharing = share_buffers(folded + steps, len(folded), specs, inputs, outputs)
    distinct = dict.fromkeys(sharing.buffers.values())
    offsets: dict[Buffer, int] = {}
    size = None
    if all(buffer.nbytes is not None for buffer in distinct):
        offsets, size = place([b for b in distinct if b.kind in ("input", "result")])
    return Plan(
        folded,
        steps,
        tuple(inputs),
        outputs,
        specs,
        sharing.buffers,
        sharing.views,
        sharing.orders,
        offsets,
        size,
        window,
    )
