"""Check how a bare graph's nodes are joined, and find its inputs and outputs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import opwire_graph as ir
from opwire._base.errors import InvalidGraph, UnknownValue, listing
from opwire._base.pickles import public
from opwire._ops.registry import is_stateful
from opwire._plan.packages import runnable_ops


@public
@dataclass(slots=True, eq=False)  # never changed, but a frozen one is slow to make
class Step:
    """A node, with its place in the graph for messages."""

    index: int
    op: ir.Op
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    @property
    def op_name(self) -> str:
        return getattr(self.op, "FUSED_NAME", type(self.op).__name__)

    def __str__(self) -> str:
        results = ", ".join(map(repr, self.outputs))
        return f"nodes[{self.index}] ({self.op_name} -> {results})"


@public
@dataclass(frozen=True, slots=True)
class Wiring:
    steps: tuple[Step, ...]
    inputs: tuple[str, ...]  # the names that nothing produces and no weight has
    outputs: tuple[str, ...]  # the names that nothing reads

    def needed_for(self, outputs: Iterable[str]) -> tuple[Step, ...]:
        """The steps that lead to `outputs`, to a cache, or to a check of shapes."""
        wanted = set(outputs)
        kept = []
        for step in reversed(self.steps):
            is_read = not wanted.isdisjoint(step.outputs)
            if is_read or is_stateful(step.op) or type(step.op) is ir.Require:
                kept.append(step)
                wanted.update(step.inputs)
        return tuple(reversed(kept))

    def check_given(self, given: Collection[str], wanted: Collection[str]) -> None:
        """Raise if a `wanted` input is missing, and name a node that reads it."""
        if missing := [name for name in wanted if name not in given]:
            readers = (str(step) for step in self.steps if missing[0] in step.inputs)
            raise UnknownValue(
                f"missing inputs: {listing(missing, most=20)}",
                node=next(readers, None),
                expected=list(wanted),
                actual=list(given),
                remediation="no node or weight defines them, so they must be given",
            )


def wire(graph: ir.Graph, weights: Collection[str]) -> Wiring:
    ops = runnable_ops(graph)
    steps = tuple(
        Step(index, ops[index], node.inputs, node.outputs)
        for index, node in enumerate(graph.nodes)
    )

    producers: dict[str, Step] = {}
    for step in steps:
        check_count("operand", step.op.OPERANDS, len(step.inputs), step)
        check_count("result", step.op.RESULTS, len(step.outputs), step)
        for name in step.outputs:
            if name in producers or name in weights:
                other = producers.get(name, "a weight")
                raise InvalidGraph(
                    f"{name!r} is already defined, by {other}",
                    node=str(step),
                    remediation="give each value its own name",
                )
            producers[name] = step

    read = dict.fromkeys([name for step in steps for name in step.inputs])
    for step in steps:
        for name in step.inputs:
            if name in producers and producers[name].index >= step.index:
                _refuse_cycles(steps, producers)
                raise InvalidGraph(
                    f"reads {name!r} before {producers[name]} produces it",
                    node=str(step),
                    remediation="put each node after those that it reads",
                )
    return Wiring(
        steps,
        inputs=tuple(n for n in read if n not in producers and n not in weights),
        outputs=tuple(name for name in producers if name not in read),
    )


def _refuse_cycles(steps: Sequence[Step], producers: Mapping[str, Step]) -> None:
    sources = {
        step.index: [producers[name].index for name in step.inputs if name in producers]
        for step in steps
    }
    try:
        TopologicalSorter(sources).prepare()
    except CycleError as error:
        cycle = [str(steps[index]) for index in error.args[1]]
        shown = cycle if len(cycle) <= 8 else [*cycle[:6], "...", cycle[-1]]
        raise InvalidGraph(
            f"is in a cycle: {' feeds '.join(shown)}",
            node=cycle[0],
            actual=cycle[:-1],
            remediation="no node may depend on its own result",
        ) from None


def check_count(
    noun: str, forms: tuple[tuple[str, ...], ...], count: int, step: Step | None = None
) -> None:
    for form in forms:
        if count >= len(form) - 1 if "..." in form else count == len(form):
            return
    wanted = " or ".join(f"({', '.join(form)})" for form in forms)
    raise InvalidGraph(
        f"has {count} {noun}{'s' * (count != 1)}, expected {wanted}",
        node=str(step) if step else None,
        expected=wanted,
        actual=count,
    )
