"""Find the steps that only one side of a Branch needs, so that a run can skip them.

A graph has no nested parts. What belongs to a side follows from who reads each value.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple, TypeAlias

import opwire_graph as ir
from opwire._base.errors import ErrorContext
from opwire._ops.control import sides
from opwire._ops.lengths import evaluate
from opwire._ops.registry import is_stateful
from opwire._plan.caches import Window
from opwire._plan.shapes import infer
from opwire._plan.wiring import Step, Wiring
from opwire._tensors.spec import TensorSpec


class Side(NamedTuple):
    branch: Step  # whose last operand is the condition
    holds: bool


# The sides that a step lies in, from the outermost. It runs if all of them are taken.
Guard: TypeAlias = tuple[Side, ...]


def settle_by_shapes(
    wiring: Wiring, given: Mapping[str, TensorSpec], window: Window
) -> Wiring:
    """Make each Branch that shapes decide read only its taken side.

    The other side is then never planned, so it need not suit those shapes.
    """
    steps = list(wiring.steps)
    for place, step in enumerate(steps):
        if isinstance(op := step.op, ir.Branch) and op.when is not None:
            first, second, likes = sides(op, step.inputs)
            specs = given
            if not all(name in given for name in likes):
                specs = infer(wiring.needed_for(likes), given, window)
            with ErrorContext(None, str(step)):
                when = evaluate(op.when, [specs[name] for name in likes])
            if when in (0, 1):
                taken = first if when else second
                steps[place] = replace(step, inputs=(*taken, *taken, *likes))
                wiring = replace(wiring, steps=tuple(steps))
    return wiring


def schedule(
    steps: Sequence[Step], outputs: Collection[str]
) -> tuple[tuple[Step, ...], dict[Step, Guard]]:
    """The steps with both sides of each Branch just before it, and their guards.

    One side follows the other, so the two share their memory.
    """
    if not any(type(step.op) is ir.Branch for step in steps):
        return tuple(steps), {}
    guards = _guards(steps, outputs)
    within = defaultdict(list)
    for step in steps:
        within[guards[step]].append(step)
    ordered, pending = [], within[()][::-1]
    while pending:
        guard = guards[step := pending[-1]]
        keys = [(*guard, Side(step, holds)) for holds in (True, False)]
        if inner := [each for key in keys for each in within.pop(key, ())]:
            pending += inner[::-1]
        else:
            ordered.append(pending.pop())
    return tuple(ordered), {step: guard for step, guard in guards.items() if guard}


def _guards(steps: Sequence[Step], outputs: Collection[str]) -> dict[Step, Guard]:
    needs: dict[str, Guard] = dict.fromkeys(outputs, ())
    guards = {}
    for step in reversed(steps):
        readers = [needs[name] for name in step.outputs if name in needs]
        guard = guards[step] = () if is_stateful(step.op) else _common(readers)
        uses = [(name, guard) for name in step.inputs]
        if isinstance(step.op, ir.Branch) and step.op.when is None:
            first, second, rest = sides(step.op, step.inputs)
            uses = [(name, guard) for name in rest]
            uses += [(name, (*guard, Side(step, True))) for name in first]
            uses += [(name, (*guard, Side(step, False))) for name in second]
        for name, use in uses:
            needs[name] = _common([use, needs.get(name, use)])
    return guards


def _common(guards: Sequence[Guard]) -> Guard:
    levels = takewhile(lambda level: len(set(level)) == 1, zip(*guards, strict=False))
    return tuple(level[0] for level in levels)
