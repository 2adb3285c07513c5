"""The executor's backends, which turn a plan into something to call."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from opwire._plan.plan import Plan
from opwire._plan.wiring import Step

# Runs some steps of a plan, given the number of rows that the caches hold.
Task: TypeAlias = Callable[[int], object]


class Footprint(NamedTuple):
    """What a backend's own steps need beside the arena. NumPy runs all other steps."""

    steps: Collection[Step] = ()
    arrays: Collection[str] = ()  # the operands that they take from `Memory.array`
    scratch_bytes: int = 0
    repacked_bytes: int = 0


class Backend(Protocol):
    """Works in one session's Memory."""

    name: str
    version: str
    fusions: Collection[type]  # the fused ops that rewrites may make

    def footprint(self, plan: Plan) -> Footprint:
        """What `compile` would allocate. Nothing is allocated or read to find out."""

    def compile(self, plan: Plan) -> Sequence[Task]:
        """Tasks that, called in order, run `plan.steps`."""
