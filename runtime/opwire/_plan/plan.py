"""A plan: the steps of one run, with every shape and address settled."""

from collections.abc import Collection, Mapping
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, replace
from typing import NamedTuple

from opwire._base.errors import ContractViolation, ResourceLimitExceeded, listing
from opwire._base.pickles import public
from opwire._ops.own import has_unknown_scratch
from opwire._plan.arena import place
from opwire._plan.branches import Guard, schedule, settle_by_shapes
from opwire._plan.caches import Window
from opwire._plan.chains import Chain, make_chains
from opwire._plan.liveness import Buffer, share_buffers
from opwire._plan.packages import op_key
from opwire._plan.rewrites import fold, fuse
from opwire._plan.shapes import infer
from opwire._plan.wiring import Step, Wiring
from opwire._tensors.spec import TensorSpec

# Python's own objects, as tracemalloc finds them in a session that plans and runs.
_BASE_BYTES, _NODE_BYTES, _VALUE_BYTES = 48 << 10, 350, 400
_CALL_BYTES, _NATIVE_CALL_BYTES, _ARGUMENT_BYTES = 500, 2500, 300


@public
class Usage(NamedTuple):
    """The bytes that make up a run's peak."""

    inputs: int  # the caller's arrays
    arena: int
    scratch: int  # beyond the room that the outputs take afterwards
    caches: int
    outputs: int  # the copies that are returned
    weights: int  # dequantized, repacked or folded
    bookkeeping: int  # Python's objects


# Earlier releases pickled a plan as a list of these, without their names.
_LISTED_FIELDS = (
    "folded steps inputs outputs specs buffers views orders offsets arena_bytes window "
    "nodes native usage"
)


@public
@dataclass(frozen=True, eq=False)  # no slots, so that pickles name the fields
class Plan:
    """While a symbol is unbound, some sizes are None and nothing has an offset."""

    folded: tuple[Step, ...]  # run once, before the first run
    steps: tuple[Step, ...]
    working: tuple[Step, ...]  # those of the steps that are no views
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    specs: Mapping[str, TensorSpec]
    buffers: Mapping[str, Buffer]
    views: AbstractSet[str]  # results that take no work
    orders: Mapping[str, tuple[int, ...]]  # where axes lie in memory, unless row-major
    offsets: Mapping[Buffer, int]  # of inputs and results; the others live elsewhere
    arena_bytes: int | None
    window: Window
    nodes: int  # in the whole graph
    guards: Mapping[Step, Guard]  # of the steps that a Branch may skip
    # What depends on the backend.
    native: Collection[Step] = ()
    usage: Usage | None = None

    def __setstate__(self, state: dict[str, object] | list[object]) -> None:
        if isinstance(state, dict):
            vars(self).update(state)
            return
        vars(self).update(zip(_LISTED_FIELDS.split(), state, strict=True))
        working = tuple(step for step in self.steps if not self.is_view(step))
        vars(self).update(working=working, guards={})

    @property
    def unbound(self) -> list[str]:
        return sorted({n for name in self.inputs for n in self.specs[name].symbols})

    @property
    def unmeasured(self) -> list[Step]:
        """The steps of users' ops whose scratch the peak leaves out."""
        return [s for s in self.folded + self.steps if has_unknown_scratch(s.op)]

    @property
    def peak_memory_bytes(self) -> int | None:
        return sum(self.usage) if self.usage else None

    @property
    def bookkeeping_bytes(self) -> int | None:
        return self.usage.bookkeeping if self.usage else None

    def on_backend(
        self, native: Collection[Step], kept: int, passing: int, weights: int
    ) -> "Plan":
        """The plan with its usage, given a backend's scratch and copies of weights.

        `passing` scratch is freed before the outputs are copied, unlike that `kept`.
        """
        outputs = sum(self.specs[name].nbytes for name in self.outputs)
        rows = [self.specs[buffer.owner] for buffer in self.buffers_of("cache")]
        usage = Usage(
            inputs=sum(self.specs[name].nbytes for name in self.inputs),
            arena=self.arena_bytes or 0,
            scratch=kept + max(0, passing - outputs),
            caches=sum(s.nbytes // s.shape[0] for s in rows) * self.window.context,
            outputs=outputs,
            weights=weights,
            bookkeeping=self._bookkeeping(len(native)),
        )
        return replace(self, native=native, usage=usage)

    def _bookkeeping(self, native_calls: int) -> int:
        calls = [*(s for s in self.folded if not self.is_view(s)), *self.working]
        return (
            _BASE_BYTES
            + _NODE_BYTES * self.nodes
            + _VALUE_BYTES * len(self.specs)
            + _CALL_BYTES * (len(calls) - native_calls)
            + _NATIVE_CALL_BYTES * native_calls
            + _ARGUMENT_BYTES * sum(len(s.inputs) + len(s.outputs) for s in calls)
        )

    def check_limit(self, limit: int | None) -> None:
        """Raise if the plan exceeds the memory limit, or its peak is unknown."""
        if limit is None:
            return
        if self.usage is None:
            raise ContractViolation(
                f"the memory limit of {limit:,} bytes cannot be checked without a "
                f"number for {listing(self.unbound)}",
                expected="bound dimensions",
                actual=self.unbound,
                remediation="bind each symbol",
            )
        if (peak := sum(self.usage)) > limit:
            size, part = max(zip(self.usage, self.usage._fields, strict=True))
            advice = {"caches": ", or ask for a shorter context", "weights": ""}
            raise ResourceLimitExceeded(
                f"the run needs {peak:,} bytes ({size:,} for {part}), over the memory "
                f"limit of {limit:,}",
                expected=limit,
                actual=peak,
                remediation="raise it" + advice.get(part, ", or use smaller inputs"),
            )
        if steps := self.unmeasured:
            raise ContractViolation(
                f"the memory limit of {limit:,} bytes cannot be checked, since the op "
                "does not say what its kernel allocates",
                node=str(steps[0]),
                remediation="give define_op its `scratch`, which is 0 for none",
            )

    def is_all_native(self) -> bool:
        return all(step in self.native for step in self.working)

    def is_halved(self, name: str) -> bool:
        return name in self.window.halved

    def is_view(self, step: Step) -> bool:
        return step.outputs[0] in self.views

    def work_key(self, step: Step) -> object:
        """A key that is equal only for steps with the same op, specs and strides."""
        names = step.inputs + step.outputs
        specs = map(id, map(self.specs.__getitem__, names))
        return op_key(step.op), *specs, *map(self.orders.get, names)

    def buffers_of(self, *kinds: str) -> list[Buffer]:
        return [*{b: None for b in self.buffers.values() if b.kind in kinds}]


def make_plan(
    wiring: Wiring,
    inputs: Mapping[str, TensorSpec],
    weights: Mapping[str, TensorSpec],
    outputs: tuple[str, ...],
    window: Window,
    fusions: Collection[type] | None,
) -> Plan:
    """Plan a graph. `fusions` are the fused ops to make; None rewrites nothing."""
    given = {**weights, **inputs}
    settled = settle_by_shapes(wiring, given, window)
    is_whole = fusions is None and settled is wiring
    steps = wiring.steps if is_whole else settled.needed_for(outputs)
    specs = infer(steps, given, window)
    # Rules see the rows as they were computed. Only their storage is narrower.
    halved = {name for name in window.halved if specs[name].dtype == "float32"}
    specs |= {name: TensorSpec(specs[name].shape, "float16") for name in halved}
    window = replace(window, halved=halved)
    folded: tuple[Step, ...] = ()
    if fusions is not None:
        folded, steps = fold(steps, weights)
        if Chain in fusions:
            steps = make_chains(steps, specs, outputs, weights, folded)
        steps = fuse(steps, specs, outputs, fusions)
    steps, guards = schedule(steps, outputs)
    arranges = Chain in (fusions or ())  # its kernels want their channels last
    sharing = share_buffers(
        folded + steps, len(folded), specs, inputs, outputs, arranges
    )
    distinct = dict.fromkeys(sharing.buffers.values())
    offsets: dict[Buffer, int] = {}
    size = None
    if all(buffer.nbytes is not None for buffer in distinct):
        offsets, size = place([b for b in distinct if b.kind in ("input", "result")])
    return Plan(
        folded,
        steps,
        tuple([step for step in steps if step.outputs[0] not in sharing.views]),
        tuple(inputs),
        outputs,
        specs,
        sharing.buffers,
        sharing.views,
        sharing.orders,
        offsets,
        size,
        window,
        len(wiring.steps),
        guards,
    )
