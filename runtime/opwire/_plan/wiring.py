"""Check how a bare graph's nodes are joined, and find its inputs and outputs."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import opwire_graph as ir
from opwire._errors import InvalidGraph, OpwireError


@dataclass(frozen=True, slots=True)
class Step:
    """A node, with its place in the graph for messages."""

    index: int
    op: ir.Op
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def __str__(self) -> str:
        results = ", ".join(map(repr, self.outputs))
        return f"nodes[{self.index}] ({type(self.op).__name__} -> {results})"


@contextmanager
def blaming(step: Step) -> Iterator[None]:
    """Name `step` in the errors of the block."""
    try:
        yield
    except OpwireError as error:
        error.node = error.node or str(step)
        raise


@dataclass(frozen=True, slots=True)
class Wiring:
    steps: tuple[Step, ...]
    inputs: tuple[str, ...]  # the names that nothing produces and no weight has
    outputs: tuple[str, ...]  # the names that nothing reads

    def needed_for(self, outputs: Iterable[str]) -> tuple[Step, ...]:
        """The steps that lead to `outputs`, or to a cache."""
        wanted = set(outputs)
        kept = []
        for step in reversed(self.steps):
            if isinstance(step.op, ir.KvCache) or not wanted.isdisjoint(step.outputs):
                kept.append(step)
                wanted.update(step.inputs)
        return tuple(reversed(kept))


def wire(graph: ir.Graph, weights: Collection[str]) -> Wiring:
    if not isinstance(graph, ir.Graph):
        raise InvalidGraph(f"expected a Graph, found {type(graph).__name__}")
    try:
        ir.serialize(
            graph
        )  # constructors take anything, so the fields are checked here
    except ir.EncodeError as error:
        raise InvalidGraph(str(error)) from None
    steps = tuple(
        Step(index, node.op, node.inputs, node.outputs)
        for index, node in enumerate(graph.nodes)
    )

    producers: dict[str, Step] = {}
    for step in steps:
        _check_count(step, "operand", step.op.OPERANDS, len(step.inputs))
        _check_count(step, "result", step.op.RESULTS, len(step.outputs))
        for name in step.outputs:
            if name in producers or name in weights:
                other = producers.get(name, "a weight")
                raise InvalidGraph(
                    f"{name!r} is already defined, by {other}",
                    node=str(step),
                    remediation="give each value its own name",
                )
            producers[name] = step

    read = dict.fromkeys(name for step in steps for name in step.inputs)
    for step in steps:
        for name in step.inputs:
            if name in producers and producers[name].index >= step.index:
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


def _check_count(
    step: Step, noun: str, forms: tuple[tuple[str, ...], ...], count: int
) -> None:
    for form in forms:
        if count >= len(form) - 1 if "..." in form else count == len(form):
            return
    wanted = " or ".join(f"({', '.join(form)})" for form in forms)
    raise InvalidGraph(
        f"has {count} {noun}{'s' * (count != 1)}, expected {wanted}",
        node=str(step),
        expected=wanted,
        actual=count,
    )
