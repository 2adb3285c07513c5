"""The builder that converters use, which folds, shares and simplifies as it goes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import opwire_graph as ir
from opwire._base.errors import Unsupported
from opwire._onnx.folding import evaluate, settled
from opwire._onnx.patterns import Source, simplified
from opwire._plan.wiring import Step, Wiring
from opwire._program.builder import Builder
from opwire._program.program import Program
from opwire._program.shaping import Run
from opwire._program.value import Operand, Value
from opwire._tensors.spec import Array, TensorSpec
from opwire._tensors.symbolic import Dim
from opwire._tensors.tensor import from_array

_MATCHING = (ir.Add, ir.Sub, ir.Mul, ir.Div, ir.Binary, ir.Where, ir.Concat)


class Clamping(Enum):
    """Which bounds of a Slice are clamped where symbols decide if they lie in the axis.

    A run checks the others. Clamped lengths are exact, but hard to prove equal.
    """

    ALL = auto()
    NUMBERS = auto()
    NONE = auto()
    NONE_AND_EQUAL = auto()  # a run also checks that unlike formulas have one value


class Graph(Builder):
    opset: int  # of the node being converted
    wanted: int  # how many of its results are named

    def __init__(self, name: str, reserved: Collection[str], clamping: Clamping):
        super().__init__(name)
        self.clamping = clamping
        self._reserved = reserved  # the file's own names
        self._arrays: dict[Value, Array] = {}  # of the values that are known already
        self._sources: dict[Value, Source] = {}
        self._ops: dict[ir.Op, ir.Op] = {}  # planning knows like steps by their op's id
        self._made: dict[object, tuple[Value, ...]] = {}

    def array(self, values: ArrayLike, dtype: str | None = None) -> Value:
        """A constant, with no copy. Equal numbers are one value."""
        array = np.asarray(values, dtype)
        key = array.shape, array.dtype, array.size == 1 and array.tobytes()
        if array.size == 1 and key in self._made:
            return self._made[key][0]
        spec = TensorSpec(array.shape, array.dtype, role="constant")
        value = self._define(self._fresh("constant"), spec)
        self._arrays[value], self._made[key] = array, (value,)
        return value

    def shape_of(self, dims: Sequence[Dim]) -> Value:
        if (array := settled(dims, "int64")).dtype != object:
            return self.array(array)
        likes, lengths = self._lengths(dims)
        value = self.lengths(*likes, values=lengths)
        self._arrays[value] = array
        return value

    def fixed(self, value: Value) -> Array | None:
        """Its elements, if they depend on neither data nor symbols."""
        array = self._arrays.get(value)
        return None if array is None or array.dtype == object else array

    def source(self, value: Value) -> Source | None:
        return self._sources.get(value)

    def dims(self, given: Value | Sequence[int], what: str) -> list[Dim]:
        """An operand or an attribute that fixes a shape."""
        if not isinstance(given, Value):
            return list(np.ravel(given).tolist())
        if given not in self._arrays:
            raise Unsupported(f"{what} that only a run can tell")
        return self._arrays[given].ravel().tolist()

    def numbers(self, given: Value | Sequence[int], what: str) -> list[Any]:
        if any(isinstance(n, str) for n in self.dims(given, what)):
            raise Unsupported(f"{what} that the symbolic dimensions decide")
        return self.dims(given, what)

    def finish(self, named: Mapping[str, Value], outputs: Sequence[str]) -> Program:
        """Only what the outputs need, under the file's names where it has them."""
        names = {name: name for name in self._inputs}
        for name in *outputs, *named:
            names.setdefault(named[name].name, name)
        steps = self._steps.copy()
        for name in outputs:
            if names[(value := named[name]).name] != name:
                identity = ir.Permute(range(value.ndim))
                steps.append(Step(0, identity, (value.name,), (name,)))

        def renamed(values: Sequence[str]) -> tuple[str, ...]:
            return tuple(names.get(name, name) for name in values)

        steps = [Step(0, s.op, renamed(s.inputs), renamed(s.outputs)) for s in steps]
        needed = Wiring(tuple(steps), (), ()).needed_for(outputs)
        read = {*outputs, *(name for step in needed for name in step.inputs)}
        constants = {
            name: from_array(name, array)
            for value, array in self._arrays.items()
            if array.dtype != object
            and (name := names.get(value.name, value.name)) in read
        }
        numbered = tuple(replace(step, index=n) for n, step in enumerate(needed))
        return Program(
            self.name,
            self._inputs,
            {name: replace(named[name].spec, role="output") for name in outputs},
            self.contract,
            {},
            constants,
            Wiring(numbered, tuple(self._inputs), tuple(outputs)),
        )

    def _number(self, number: ArrayLike, dtype: str) -> Value:
        with np.errstate(over="ignore"):
            return self.array(np.asarray(number).astype(dtype))

    def _fresh(self, base: str) -> str:
        while (name := super()._fresh(base)) in self._reserved:
            base += "_"
        return name

    def _node(
        self, op: Any, operands: Sequence[Operand | None], name: str | None
    ) -> tuple[Value, ...]:
        while operands and operands[-1] is None:
            operands = operands[:-1]
        op, values = self._ops.setdefault(op, op), tuple(map(self._value, operands))
        if (op, values) not in self._made:
            self._made[op, values] = self._new_node(op, values, name)
        return self._made[op, values]

    def _equated(self, op: ir.Op, operands: tuple[Value, ...]) -> tuple[Value, ...]:
        """With one length for each axis, as where h meets 2*(h//2) in a U-Net.

        A slice of n elements from n - m exists in an axis of m only where n = m.
        """
        joined = op.axis - operands[0].ndim if isinstance(op, ir.Concat) else None

        def run(axis: int, length: Dim) -> Run:
            lengths = [x.shape[axis] for x in operands if x.ndim >= -axis]
            others = [n for n in lengths if n != 1]
            if axis == joined or length == 1 or all(type(n) is int for n in others):
                return Run(0, 1, length)
            simplest = min(others, key=lambda n: (isinstance(n, str), len(str(n))))
            return Run(simplest - length, 1, simplest)

        return tuple(
            self._slice(x, [*map(run, range(-x.ndim, 0), x.shape)]) for x in operands
        )

    def _new_node(
        self, op: ir.Op, operands: tuple[Value, ...], name: str | None
    ) -> tuple[Value, ...]:
        if self.clamping is Clamping.NONE_AND_EQUAL and isinstance(op, _MATCHING):
            operands = self._equated(op, operands)
        results = super()._node(op, operands, name)
        self._sources[results[0]] = Source(op, operands)
        if not all(value in self._arrays for value in operands):
            simpler = simplified(self, results[0]) if len(results) == 1 else None
            return results if simpler is None else (simpler,)
        known = [self._arrays[value] for value in operands]
        if not (arrays := evaluate(op, known, [value.spec for value in results])):
            return results
        pairs = list(zip(results, arrays, strict=True))
        self._arrays.update(pair for pair in pairs if pair[1].dtype == object)
        return tuple(v if x.dtype == object else self.array(x) for v, x in pairs)
