"""Public reports of a plan and of a run, with the basis of each claim."""

import hashlib
import platform
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from opwire._base.errors import ErrorContext, UnknownValue, listing, plain
from opwire._base.forks import cached_property
from opwire._base.pickles import public
from opwire._plan.arena import lower_bound
from opwire._plan.contract import Contract
from opwire._plan.liveness import last_uses
from opwire._plan.plan import Plan
from opwire._tensors.dtypes import DTYPE_NAMES
from opwire._tensors.spec import Array, TensorSpec

Basis: TypeAlias = Literal[
    "declared",
    "proven",
    "inferred",
    "estimated",
    "runtime_checked",
    "measured",
    "backend_reported",
]


Runs: TypeAlias = Literal["native", "numpy", "view", "folded"]
_ANALYSIS_KEYS = (
    *("graph_name", "backend", "peak_memory_bytes", "usage", "mapped_bytes"),
    *("lower_bound_bytes", "reused_buffers", "claims", "steps", "values"),
)


@public
class Claim(NamedTuple):
    name: str
    value: Any
    basis: Basis


class _HasClaims:
    claims: tuple[Claim, ...]

    def claim(self, name: str) -> Claim:
        by_name = {claim.name: claim for claim in self.claims}
        if name not in by_name:
            raise UnknownValue(
                f"there is no claim {name!r}",
                remediation=f"the claims are {listing(list(by_name), most=20)}",
            )
        return by_name[name]


def plan_claims(plan: Plan, contract: Contract) -> tuple[Claim, ...]:
    peak, limit = plan.peak_memory_bytes, contract.max_memory_bytes
    is_within = None if peak is None or limit is None else peak <= limit
    if is_within and plan.unmeasured:
        is_within = None
    outputs = {name: plan.specs[name] for name in plan.outputs}
    return (
        Claim("shapes_consistent", True, "proven"),
        Claim("output_spec", outputs, "proven"),
        Claim("unbound_dimensions", plan.unbound, "proven"),
        Claim("max_memory_bytes", limit, "declared"),
        Claim("deterministic", contract.deterministic, "declared"),
        Claim("peak_memory_bytes", peak, "estimated"),
        Claim("bookkeeping_bytes", plan.bookkeeping_bytes, "estimated"),
        Claim("within_memory_limit", is_within, "estimated"),
    )


class PlannedValue(NamedTuple):
    """A value in a plan. Inputs are step 0, and an unknown size is None."""

    spec: TensorSpec
    nbytes: int | None
    first_use: int
    last_use: int
    buffer: str  # named after a value in it
    kind: str  # the buffer's: input, result, weight, constant or cache
    offset: int | None  # in the arena


class PlannedStep(NamedTuple):
    node: int  # its place in the graph
    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    runs: Runs


@public
@dataclass(frozen=True, eq=False)
class Analysis(_HasClaims):
    """The plan for one binding of a graph's symbols. Sizes that need more are None."""

    graph_name: str | None
    backend: str
    claims: tuple[Claim, ...] = field(repr=False)
    peak_memory_bytes: int | None
    mapped_bytes: int  # weights as they are stored, which the peak leaves out
    _plan: Plan = field(repr=False)

    @property
    def usage(self) -> dict[str, int] | None:
        """The parts that add up to the peak."""
        return self._plan.usage._asdict() if self._plan.usage else None

    @property
    def arena_bytes(self) -> int | None:
        return self._plan.arena_bytes

    @property
    def lower_bound_bytes(self) -> int | None:
        """The most that is live in the arena at once, which no placement can beat."""
        if self.arena_bytes is None:
            return None
        return lower_bound(self._plan.buffers_of("input", "result"))

    @property
    def bookkeeping_bytes(self) -> int | None:
        return self._plan.bookkeeping_bytes

    @property
    def reused_buffers(self) -> int:
        """How many values are a view of another, or overwrite one."""
        return sum(name != value.buffer for name, value in self.values.items())

    @cached_property
    def steps(self) -> tuple[PlannedStep, ...]:
        """What runs, in order, after the rewrites."""
        plan, folded, steps = self._plan, set(self._plan.folded), []
        for step in plan.folded + plan.steps:
            runs: Runs = "native" if step in plan.native else "numpy"
            if plan.is_view(step):
                runs = "view"
            elif step in folded:
                runs = "folded"
            op = step.op_name
            steps.append(PlannedStep(step.index, op, step.inputs, step.outputs, runs))
        return tuple(steps)

    @cached_property
    def values(self) -> dict[str, PlannedValue]:
        plan, steps = self._plan, self._plan.folded + self._plan.steps
        firsts = {n: time for time, step in enumerate(steps, 1) for n in step.outputs}
        lasts = last_uses(steps, (*plan.inputs, *plan.outputs))
        return {
            name: PlannedValue(
                plan.specs[name],
                plan.specs[name].nbytes,
                firsts.get(name, 0),
                min(lasts.get(name) or firsts[name], len(steps)),
                buffer.owner,
                buffer.kind,
                plan.offsets.get(buffer),
            )
            for name, buffer in plan.buffers.items()
        }

    def check(self) -> None:
        """Raise if the contract's memory limit is exceeded, or cannot be checked."""
        with ErrorContext(self.graph_name):
            self._plan.check_limit(self.claim("max_memory_bytes").value)

    def to_dict(self) -> dict[str, Any]:
        """The analysis in a form that converts to JSON."""
        return {name: plain(getattr(self, name)) for name in _ANALYSIS_KEYS}


@public
@dataclass(frozen=True, eq=False)
class Record(_HasClaims):
    """The provenance of one run: its graph, backend, versions and digests."""

    graph_name: str | None
    graph_sha256: str
    backend: str
    backend_version: str
    opwire_version: str
    deterministic: bool
    peak_memory_bytes: int | None
    inputs_sha256: str | None
    output_sha256: str | None
    claims: tuple[Claim, ...] = field(repr=False)
    python_version: str = field(default_factory=platform.python_version)
    timestamp: str = field(default_factory=lambda: datetime.now(UTC).isoformat())

    def to_dict(self) -> dict[str, Any]:
        """The record in a form that converts to JSON."""
        return {each.name: plain(getattr(self, each.name)) for each in fields(self)}


def arrays_sha256(arrays: Mapping[str, Array]) -> str:
    """Hash arrays in order of name: a line `NAME DTYPE[SHAPE]`, then the bytes."""
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        spec = TensorSpec(array.shape, DTYPE_NAMES[array.dtype])
        digest.update(f"{name!a} {spec}\n".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
