"""Build a program one op at a time, so a mistake fails at the call that makes it."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

import opwire_graph as ir
from opwire._base.errors import (
    ContractViolation,
    ErrorContext,
    ShapeMismatch,
    UnknownValue,
)
from opwire._ops.checks import floats, ranked
from opwire._ops.linear import product
from opwire._ops.registry import is_stateful
from opwire._ops.shapes import BORROWED, REST, reshaped
from opwire._plan.caches import ANY_ROWS, Window, token_count
from opwire._plan.contract import Contract
from opwire._plan.packages import adopt, op_key
from opwire._plan.shapes import result_specs
from opwire._plan.wiring import Step, Wiring, check_count
from opwire._program.program import Program, check_declared
from opwire._tensors.arrays import as_array, converted
from opwire._tensors.spec import Shape, TensorSpec, as_shape
from opwire._tensors.symbolic import Dim
from opwire._tensors.tensor import Tensor, from_array
from opwire_graph.methods import OpMethods

_NAME = attrgetter("name")
_NUMBERS = (int, float, np.number)


@dataclass(slots=True, eq=False)
class Value:
    """An input, a weight or a result. Operators add nodes to its builder."""

    name: str
    spec: TensorSpec
    _builder: "Builder" = field(repr=False)

    __array_ufunc__ = None  # so that NumPy's scalars leave the operators to us

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @property
    def dtype(self) -> str:
        return self.spec.dtype

    def __add__(self, other: "Value | float") -> "Value":
        return self._builder.add(self, self._as_value(other))

    def __sub__(self, other: "Value | float") -> "Value":
        return self._builder.sub(self, self._as_value(other))

    def __mul__(self, other: "Value | float") -> "Value":
        return self._builder.mul(self, self._as_value(other))

    def __truediv__(self, other: "Value | float") -> "Value":
        return self._builder.div(self, self._as_value(other))

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> "Value":
        return self._builder.sub(self._as_value(other), self)

    def __rtruediv__(self, other: float) -> "Value":
        return self._builder.div(self._as_value(other), self)

    def __matmul__(self, other: "Value") -> "Value":
        return self._builder._product(self, other)

    def _as_value(self, other: "Value | float") -> "Value":
        if isinstance(other, _NUMBERS):
            return self._builder._number(other, self.dtype)
        return other


Operand: TypeAlias = Value | str  # a value, or its name


class Builder(OpMethods[Operand, Value]):
    """Has a method for every op of the schema. A call that fails adds no node."""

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
        steps = [_renaming(step, renamed) for step in steps] if renamed else steps
        return Program(
            self.name,
            dict(self._inputs),
            {name: _as(value.spec, "output") for name, value in self._outputs.items()},
            self.contract,
            dict(self._weights),
            dict(self._constants),
            Wiring(tuple(steps), tuple(self._inputs), tuple(self._outputs)),
        )

    def apply(self, op: object, *operands: Operand, name: str | None = None) -> Any:
        """Add a node of any op, also one of your own. Gives its result, or a tuple."""
        results = self._node(op, operands, name)
        return results[0] if len(results) == 1 else results

    subtract, multiply, divide = OpMethods.sub, OpMethods.mul, OpMethods.div

    def scale(self, x: Operand, factor: float, *, name: str | None = None) -> Value:
        """Floats times a number."""
        name = name or "scale"
        if isinstance(factor, bool) or not isinstance(factor, _NUMBERS):
            problem = f"factor is {factor!r}, expected a number"
            raise ContractViolation(problem, graph=self.name, node=name, actual=factor)
        with ErrorContext(self.name, name):
            dtype = floats(self._value(x).spec)
        return self.mul(x, self._number(factor, dtype), name=name)

    def transpose(
        self, x: Operand, perm: Iterable[Any] | None = None, *, name: str | None = None
    ) -> Value:
        """Axis i of the result is axis perm[i] of x. By default, all are reversed."""
        axes = range(len(self._value(x).shape))
        perm = axes[::-1] if perm is None else _sequence(perm)
        if not all(type(axis) is not bool and axis in axes for axis in perm):
            raise ShapeMismatch(
                f"the axes are {list(perm)}, expected a permutation of {list(axes)}",
                graph=self.name,
                node=name or "transpose",
                expected=list(axes),
                actual=list(perm),
            )
        return super().transpose(x, perm, name=name)

    def reshape(
        self, x: Operand, shape: Iterable[Any], *, name: str | None = None
    ) -> Value:
        """`shape` has numbers, symbols, dimensions of values, and at most one -1."""
        x, name = self._value(x), name or "reshape"
        with ErrorContext(self.name, name):
            given = [n if n == REST else as_shape([n])[0] for n in _sequence(shape)]
            target = reshaped(x.spec, given).shape
            symbolic = [n for n in target if type(n) is not int]
            if not symbolic or (len(symbolic) == 1 and 0 not in target):
                fixed = [n if type(n) is int else REST for n in target]
                return super().reshape(x, fixed, name=name)
            sources = {n: found for n in symbolic if (found := self._find_axis(n, x))}
            if sum(n not in sources for n in symbolic) > 1:
                raise ShapeMismatch(
                    f"more than one dimension of {list(target)} is no value's own",
                    remediation="reshape in two steps",
                )
        likes, axes = zip(*[sources[n] for n in symbolic if n in sources], strict=True)
        marked = [
            n if type(n) is int else BORROWED if n in sources else REST for n in target
        ]
        return self.reshape_like(x, *likes, shape=marked, axes=axes, name=name)

    def _find_axis(self, length: Dim, x: Value) -> tuple[Value, int] | None:
        """Find a value with an axis of that length, preferably one that is live."""
        inputs = map(self._values.__getitem__, self._inputs)
        for values in inputs, [x], reversed(self._values.values()):
            for value in values:
                if length in value.shape:
                    return value, value.shape.index(length)
        return None

    def _product(self, a: Value, b: Operand) -> Value:
        """The ordinary product: Matmul, with a view of b the other way round."""
        b = self._value(b)
        with ErrorContext(self.name, "matmul"):
            ranked("b", b.spec, 1)
            *stack, inner, width = b.shape if len(b.shape) > 1 else (*b.shape, 1)
            if a.shape[-1:] != (inner,):
                raise ShapeMismatch(
                    f"the inner dimensions of {a.spec} @ {b.spec} differ",
                    expected=a.shape[-1:],
                    actual=(inner,),
                )
            product(a.spec, TensorSpec((*stack, width, inner), b.dtype), "b")
        if len(b.shape) == 1:
            column = self.matmul(a, self.reshape(b, (1, inner)))
            return self.reshape(column, a.shape[:-1])
        rank = len(stack)
        return self.matmul(a, self.transpose(b, (*range(rank), rank + 1, rank)))

    def _number(self, number: ArrayLike, dtype: str) -> Value:
        with ErrorContext(self.name):
            array = converted("the number", number, dtype)
        if (key := (dtype, array.tobytes())) not in self._numbers:
            self._numbers[key] = self.constant(self._fresh("number"), array)
        return self._numbers[key]

    def _node(
        self, op: Any, operands: Sequence[Operand | None], name: str | None
    ) -> tuple[Value, ...]:
        base = _snake_case(type(op).__name__) if name is None else _checked_name(name)
        with ErrorContext(self.name, base):
            op = adopt(op)
            while operands and operands[-1] is None:
                operands = operands[:-1]
            values = [*map(self._value, operands)]
            specs = self._result_specs(op, [value.spec for value in values])
        results = tuple([self._define(self._fresh(base), spec) for spec in specs])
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
            if found := self._values.get(operand) or self._outputs.get(operand):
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
        """`base`, or else `base_2`, `base_3` and so on."""
        name = base
        while name in self._values or name in self._outputs:
            self._suffixes[base] = suffix = self._suffixes.get(base, 1) + 1
            name = f"{base}_{suffix}"
        return name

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


def _renaming(step: Step, renamed: dict[str, str]) -> Step:
    if renamed.keys().isdisjoint(step.inputs + step.outputs):
        return step
    reads = tuple(renamed.get(name, name) for name in step.inputs)
    writes = tuple(renamed.get(name, name) for name in step.outputs)
    return Step(step.index, step.op, reads, writes)


def _as(spec: TensorSpec, role: str) -> TensorSpec:
    """`spec` with another role, since a rule may return an operand's own spec."""
    return spec if spec.role == role else TensorSpec(spec.shape, spec.dtype, role=role)


def _sequence(items: Iterable[Any]) -> tuple[Any, ...]:
    if isinstance(items, str) or not np.iterable(items):
        raise ShapeMismatch(f"expected a sequence, found {items!r}", actual=items)
    return tuple(items)


def _checked_name(name: object) -> str:
    with suppress(UnicodeError):
        if isinstance(name, str) and name.encode():
            return name
    raise ContractViolation(f"the name is {name!r}, expected some text", actual=name)
