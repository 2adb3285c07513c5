"""Run a pattern's or a replacement's function, to see which steps it adds."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

import opwire_graph as ir
from opwire._base.errors import InvalidInput, OpwireError
from opwire._ops.shapes import axis_order
from opwire._plan.wiring import Step
from opwire._program.builder import Builder
from opwire._program.value import Operand, Value
from opwire._tensors.spec import TensorSpec
from opwire._tensors.tensor import Tensor

Function = Callable[..., Any]


class Body(NamedTuple):
    """Steps, with what is known of each value that they read or write."""

    makers: Mapping[str, Step]
    specs: Mapping[str, TensorSpec]
    constants: Mapping[str, Tensor]


class Pattern(NamedTuple):
    body: Body
    parameters: list[str]
    results: list[str]
    root: str  # the result that is computed last


class Tracer(Builder):
    """A builder whose values start as `specs`, among them the program's `inputs`."""

    def __init__(
        self, name: str, inputs: Iterable[str], specs: Mapping[str, TensorSpec]
    ) -> None:
        super().__init__(name)
        for each, spec in specs.items():
            self._define(each, spec)
        self._inputs = {each: specs[each] for each in inputs}

    def constant(self, name: str, value: ArrayLike) -> Value:
        """Add a constant under a fresh name, since the call recurs for each match."""
        return super().constant(self._fresh(name), value)

    def call(self, function: Function, operands: Sequence[Value]) -> list[Value] | None:
        if (given := function(self, *operands)) is None:
            return None
        return [
            *map(self._value, given if isinstance(given, tuple | list) else [given])
        ]


class Replacer(Tracer):
    """The tracer of replacements, in which a transposition undoes an earlier one."""

    transposed: dict[Value, Value]

    def _node(
        self, op: Any, operands: Sequence[Operand | None], name: Any
    ) -> tuple[Value, ...]:
        if is_last_swap(op) and (x := self._value(operands[0])) in self.transposed:
            return (self.transposed[x],)
        return super()._node(op, operands, name)


class _Sketcher(Tracer):
    """Traces on made-up specs, so it goes on where a rule refuses them."""

    def _result_specs(self, op: ir.Op, operands: list[TensorSpec]) -> list[TensorSpec]:
        try:
            return super()._result_specs(op, operands)
        except OpwireError:
            sizes = getattr(op, "sizes", op.RESULTS[0])
            return operands[:1] * getattr(op, "chunks", len(sizes))


def is_last_swap(op: object) -> bool:
    """Whether this transposes the last two axes, as `a @ b` does to b."""
    if not isinstance(op, ir.Transpose | ir.Permute):
        return False
    rank = len(order := axis_order(op))
    return order == (*range(rank - 2), rank - 1, rank - 2)


def parameter_count(function: Function, what: str) -> int:
    """How many values the function takes after the builder."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise InvalidInput(f"the {what} is {function!r:.60}, not a function") from None
    required = [
        p for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL
    ]
    return len(required) - 1


def trace(
    function: Function,
    specs: Sequence[TensorSpec],
    inputs: Mapping[str, TensorSpec],
    *,
    sketch: bool = False,
) -> Pattern:
    """The pattern for parameters of these specs, in a program with these inputs."""
    b = (_Sketcher if sketch else Tracer)("pattern", inputs, inputs)
    parameters = [b._define(b._fresh("parameter"), spec) for spec in specs]
    results = [value.name for value in b.call(function, parameters) or ()]
    makers = {name: step for step in b._steps for name in step.outputs}
    if not results or not all(name in makers for name in results):
        raise InvalidInput("the pattern must return the results of ops")
    root = max(results, key=lambda name: makers[name].index)
    reached = {root}
    for step in reversed(b._steps):
        if not reached.isdisjoint(step.outputs):
            reached.update(step.inputs, step.outputs)
    if not reached.issuperset([*results, *(value.name for value in parameters)]):
        raise InvalidInput(
            "the pattern's last result must depend on each of its parameters and on "
            "its other results"
        )
    body = Body(makers, {name: x.spec for name, x in b._values.items()}, b._constants)
    return Pattern(body, [value.name for value in parameters], results, root)
