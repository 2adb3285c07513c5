"""The executor's backends, which turn a plan into something to call."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from opwire._plan.plan import Plan
from opwire._plan.wiring import Step

# Runs some steps of a plan, given the number of rows that the caches hold.
Task: TypeAlias = Callable[[int], object]


class Lowered(NamedTuple):
    """A backend's own steps, with their needs beside the arena. NumPy has the rest."""

    # Allocates that, and returns tasks that, called in order, run `plan.steps`.
    compile: Callable[[], Sequence[Task]]
    steps: Collection[Step] = ()
    arrays: Collection[str] = ()  # the operands that they take from `Memory.array`
    scratch_bytes: int = 0
    weight_bytes: Mapping[object, int] = {}  # of each copy, which plans share


class Backend(Protocol):
    """Works in one session's Memory."""

    name: str
    version: str
    fusions: Collection[type]  # the fused ops that rewrites may make

    def lower(self, plan: Plan) -> Lowered:
        """How it would run `plan`. Nothing is allocated or read to find out."""

    def release_scratch(self) -> None:
        """Called only once no compiled plan is left, as is `release_weights`."""

    def release_weights(self) -> None:
        """Let go of its copies of weights."""
