"""Skip the tasks in the side of a Branch that a run does not take."""

from collections.abc import Callable, Sequence

from opwire._plan.branches import Guard
from opwire._plan.plan import Plan
from opwire._run.backend import Task
from opwire._run.memory import Memory


def is_taken(plan: Plan, guard: Guard, memory: Memory) -> Callable[[], bool]:
    """A test for a run to make. An inner condition exists only if the outer holds."""
    checks = [(memory.array(plan, s.branch.inputs[-1]), s.holds) for s in guard]
    return lambda: all(condition.item() == holds for condition, holds in checks)


def guarded(
    plan: Plan, guard: Guard | None, memory: Memory, tasks: Sequence[Task]
) -> Sequence[Task]:
    if not guard:
        return tasks
    test = is_taken(plan, guard, memory)

    def run(past: int) -> None:
        for task in tasks if test() else ():
            task(past)

    return [run]
