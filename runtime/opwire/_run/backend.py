"""The interface that each backend implements, to turn a plan into calls."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from opwire._plan.plan import Plan
from opwire._plan.wiring import Step

# Runs some steps of a plan, given the number of rows that the caches hold.
Task: TypeAlias = Callable[[int], object]


class Lowered(NamedTuple):
    """The steps that a backend runs, and their extra memory. NumPy runs the rest."""

    # Allocates that, and returns tasks that, called in order, run `plan.steps`.
    # Given True, it returns one for each step that is no view.
    compile: Callable[[bool], Sequence[Task]]
    steps: Collection[Step] = ()
    arrays: Collection[str] = ()  # the operands that they take from `Memory.array`
    scratch_bytes: int = 0  # kept from one run to the next
    weight_bytes: Mapping[object, int] = {}  # of each copy, which plans share
    passing_bytes: int = 0  # needed only while `compile` runs


class Backend(Protocol):
    """Works in one session's Memory."""

    name: str
    version: str
    fusions: Collection[type]  # the fused ops that rewrites may make
    # In a run of its own steps on so many tokens, each is computed as if alone.
    exact_tokens: int

    def lower(self, plan: Plan) -> Lowered:
        """Decide how to run `plan`, without allocating or reading anything."""

    def release_scratch(self) -> None:
        """Called only once no compiled task is left, as is `release_weights`."""

    def release_weights(self) -> None:
        """Free its copies of weights."""
