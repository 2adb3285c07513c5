"""Build a program one op at a time, so a mistake fails at the call that makes it."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, cycle
from operator import attrgetter
from typing import Any

from numpy.typing import ArrayLike

import opwire_graph as ir
from opwire._base.errors import (
    ContractViolation,
    ErrorContext,
    InvalidGraph,
    UnknownValue,
)
from opwire._base.pickles import public
from opwire._ops.registry import is_stateful
from opwire._plan.caches import ANY_ROWS, Window, token_count
from opwire._plan.contract import Contract
from opwire._plan.packages import adopt, op_key
from opwire._plan.shapes import result_specs
from opwire._plan.wiring import Step, Wiring, check_count
from opwire._program.arithmetic import Arithmetic
from opwire._program.layers import Layers
from opwire._program.program import Program, check_declared
from opwire._program.shaping import Shaping
from opwire._program.value import Operand, Value
from opwire._tensors.arrays import as_array, converted
from opwire._tensors.spec import TensorSpec
from opwire._tensors.symbolic import Dim
from opwire._tensors.tensor import Tensor, from_array

_NAME = attrgetter("name")


@public
class Builder(Arithmetic, Shaping, Layers):
    """Builds a program, with a method for each op. A call that fails adds no node."""

    _reserved: Collection[str] = ()  # names that `_fresh` must not give

    def __init__(self, name: str, contract: Contract | None = None) -> None:
        self.name = _checked_name(name)
        self.contract = Contract() if contract is None else contract
        if not isinstance(self.contract, Contract):
            raise ContractViolation(f"expected a Contract, found {contract!r}")
        self._values: dict[str, Value] = {}
        self._inputs: dict[str, TensorSpec] = {}
        self._weights: dict[str, TensorSpec] = {}
        self._constants: dict[str, Tensor] = {}
        self._numbers: dict[tuple[str, bytes], Value] = {}
        self._steps: list[Step] = []
        self._outputs: dict[str, Value] = {}
        self._suffixes: dict[str, int] = {}  # the latest for each name
        self._known: dict[object, list[TensorSpec]] = {}  # most nodes repeat another

    def input(self, name: str, spec: TensorSpec) -> Value:
        """A value that each run is given."""
        check_declared(self._unused(name), spec, symbolic=True)
        self._inputs[name] = spec
        return self._define(name, spec)

    def weight(self, name: str, spec: TensorSpec) -> Value:
        """A value that is bound by name when the program is loaded, and not saved."""
        check_declared(self._unused(name), spec, symbolic=False)
        self._weights[name] = spec
        return self._define(name, spec)

    def constant(self, name: str, value: ArrayLike) -> Value:
        """A copy of `value`, which is saved with the program."""
        array = as_array(self._unused(name), value).copy()
        self._constants[name] = from_array(name, array)
        return self._define(name, TensorSpec(array.shape, array.dtype, role="constant"))

    def output(self, value: Operand, name: str | None = None) -> None:
        """Have runs return `value`, under its own name or under `name`."""
        value = self._value(value)
        if name is None or name == value.name:
            if value.name in self._outputs:
                raise self._repeated(value.name)
            self._outputs[value.name] = value
        else:
            self._outputs[self._unused(name)] = value

    def build(self) -> Program:
        """The program so far. The builder can go on afterwards."""
        if not self._outputs:
            raise UnknownValue(
                "there is no output",
                graph=self.name,
                remediation="name one with `output(value)`",
            )
        # A result takes its output's name. What must keep its own gets a view.
        kept = {*self._inputs, *self._weights, *self._constants, *self._outputs}
        steps, renamed = self._steps.copy(), dict[str, str]()
        for name, value in self._outputs.items():
            if value.name not in kept and value.name not in renamed:
                renamed[value.name] = name
            elif value.name != name:
                identity = ir.Permute(range(len(value.shape)))
                steps.append(Step(len(steps), identity, (value.name,), (name,)))
        steps = [renaming(step, renamed) for step in steps] if renamed else steps
        return Program(
            self.name,
            dict(self._inputs),
            {name: _as(value.spec, "output") for name, value in self._outputs.items()},
            self.contract,
            dict(self._weights),
            dict(self._constants),
            Wiring(tuple(steps), tuple(self._inputs), tuple(self._outputs)),
        )

    def apply(
        self, op: object, *operands: Operand, name: str | Sequence[str] | None = None
    ) -> Any:
        """Add a node of any op, also one of your own. Gives its result, or a tuple.

        `name` may be a list, with a name for each result.
        """
        results = self._node(op, operands, name)
        return results[0] if len(results) == 1 else results

    def _find_axis(self, length: Dim) -> tuple[Value, int] | None:
        inputs = map(self._values.__getitem__, self._inputs)
        for value in chain(inputs, reversed(self._values.values())):
            if length in value.shape:
                return value, value.shape.index(length)
        return None

    def _number(self, number: ArrayLike, dtype: str) -> Value:
        with ErrorContext(self.name):
            array = converted("the number", number, dtype)
        if (key := (dtype, array.tobytes())) not in self._numbers:
            self._numbers[key] = self.constant(self._fresh("number"), array)
        return self._numbers[key]

    def _node(
        self, op: Any, operands: Sequence[Operand | None], name: Any
    ) -> tuple[Value, ...]:
        is_list = isinstance(name, list | tuple)
        default = _snake_case(type(op).__name__)
        names = [
            *map(
                _checked_name, name if is_list else [default if name is None else name]
            )
        ]
        with ErrorContext(self.name, ", ".join(names)):
            op = adopt(op)
            while operands and operands[-1] is None:
                operands = operands[:-1]
            values = [*map(self._value, operands)]
            specs = self._result_specs(op, [value.spec for value in values])
            if is_list and len(names) != len(specs):
                raise InvalidGraph(f"has {len(names)} names for {len(specs)} results")
        pairs = zip(cycle(names), specs)
        results = tuple([self._define(self._fresh(base), spec) for base, spec in pairs])
        reads, writes = tuple(map(_NAME, values)), tuple(map(_NAME, results))
        self._steps.append(Step(len(self._steps), op, reads, writes))
        return results

    def _result_specs(self, op: ir.Op, operands: list[TensorSpec]) -> list[TensorSpec]:
        key = op_key(op), *map(id, operands)
        if key not in self._known:
            check_count("operand", op.OPERANDS, len(operands))
            tokens = token_count(self._inputs) if is_stateful(op) else 0
            specs = result_specs(op, operands, Window(tokens, ANY_ROWS))
            self._known[key] = [_as(spec, "temporary") for spec in specs]
        return self._known[key]

    def _value(self, operand: object) -> Value:
        if isinstance(operand, Value) and operand._builder is self:
            return operand
        if isinstance(operand, str):
            found = self._values.get(operand, self._outputs.get(operand))
            if found is not None:
                return found
            problem, advice = f"there is no value {operand!r}", None
        elif isinstance(operand, Value):
            problem, advice = f"{operand.name!r} belongs to another builder", None
        else:
            problem = f"expected a value, found {type(operand).__name__}"
            advice = "`constant(name, array)` makes one"
        raise UnknownValue(problem, graph=self.name, remediation=advice)

    def _define(self, name: str, spec: TensorSpec) -> Value:
        value = self._values[name] = Value(name, spec, self)
        return value

    def _fresh(self, base: str) -> str:
        """An unused name: `base`, or else `base_2`, `base_3` and so on."""
        name = base
        while name in self._values or name in self._outputs:
            self._suffixes[base] = suffix = self._suffixes.get(base, 1) + 1
            name = f"{base}_{suffix}"
        return self._fresh(f"{base}_") if name in self._reserved else name

    def _unused(self, name: str) -> str:
        if _checked_name(name) in self._values or name in self._outputs:
            raise self._repeated(name)
        return name

    def _repeated(self, name: str) -> ContractViolation:
        return ContractViolation(
            f"the name {name!r} is taken",
            graph=self.name,
            actual=name,
            remediation="choose another",
        )


@cache
def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def renaming(step: Step, renamed: dict[str, str]) -> Step:
    if renamed.keys().isdisjoint(step.inputs + step.outputs):
        return step
    reads = tuple(renamed.get(name, name) for name in step.inputs)
    writes = tuple(renamed.get(name, name) for name in step.outputs)
    return Step(step.index, step.op, reads, writes)


def _as(spec: TensorSpec, role: str) -> TensorSpec:
    """`spec` with another role, since a rule may return an operand's own spec."""
    return spec if spec.role == role else TensorSpec(spec.shape, spec.dtype, role=role)


def _checked_name(name: object) -> str:
    with suppress(UnicodeError):
        if isinstance(name, str) and name.encode():
            return name
    raise ContractViolation(f"the name is {name!r}, expected some text", actual=name)
