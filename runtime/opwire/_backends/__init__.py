"""The executor's backends, which turn a plan into something to call."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

from opwire._plan.plan import Plan

# Runs some steps of a plan, given the number of rows that the caches hold.
Task: TypeAlias = Callable[[int], object]


class Backend(Protocol):
    """Works in one session's Memory."""

    name: str

    def compile(self, plan: Plan) -> Sequence[Task]:
        """Tasks that, called in order, run `plan` from its inputs to its outputs."""
