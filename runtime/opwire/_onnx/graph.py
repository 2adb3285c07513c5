"""The builder that converters use, which folds, shares and simplifies as it goes."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

import opwire_graph as ir
from opwire._base.errors import ShapeMismatch, Unsupported
from opwire._onnx.folding import Folder, settled
from opwire._onnx.mapping import as_tensor
from opwire._onnx.matching import matched_shapes
from opwire._onnx.patterns import Source, simplified
from opwire._ops.shapes import reshaped
from opwire._plan.wiring import Step, Wiring
from opwire._program.builder import Builder
from opwire._program.program import Program
from opwire._program.value import Operand, Value
from opwire._tensors.spec import Array, Shape, TensorSpec, shape_text
from opwire._tensors.symbolic import Dim, Real, least


class Graph(Builder):
    """The importer's builder. Lengths stay formulas, whose equality a run checks."""

    opset: int  # of the node being converted
    wanted: int  # how many of its results are named
    node: str  # its label

    def __init__(self, name: str, reserved: Collection[str]):
        super().__init__(name)
        self.equalities: list[tuple[Dim, Dim]] = []  # that every run needs
        self._reserved = reserved  # the file's own names
        self._folder = Folder()
        self._condition: Dim = 1  # 0 at the shapes for which this branch does not run
        self._arrays: dict[Value, Array] = {}  # of the values that are known already
        self._sources: dict[Value, Source] = {}
        self._unrounded: dict[Value, Value] = {}  # float16 results, as computed
        self._ops: dict[ir.Op, ir.Op] = {}  # planning knows like steps by their op's id
        self._made: dict[object, tuple[Value, ...]] = {}

    def stored(self, array: Array) -> Value:
        """A constant that the file holds."""
        self._folder.allow_for(array)
        return self.array(array)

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
        """A value's elements, if they depend on neither data nor symbols."""
        array = self._arrays.get(value)
        return None if array is None or array.dtype == object else array

    def known(self, value: Value) -> Array | None:
        """A value's elements, which may be formulas, if they do not depend on data."""
        return self._arrays.get(value)

    def known_as(self, value: Value, equal: Value) -> Value:
        """`value`, with the formulas of an `equal` one; or that, if it is constant."""
        if self.fixed(equal) is not None:
            return equal
        if equal in self._arrays:
            self._arrays[value] = self._arrays[equal]
        return value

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
        if any(isinstance(n, str | Real) for n in self.dims(given, what)):
            raise Unsupported(f"{what} that the symbolic dimensions decide")
        return self.dims(given, what)

    def widened(self, x: Value) -> Value:
        """float16 as float32, in which it is computed."""
        return self.astype(x, "float32") if x.dtype == "float16" else x

    def narrowed(self, x: Value) -> Value:
        """A result whose type is float16. Later ops take it unrounded."""
        half = self.astype(x, "float16")
        if x.dtype == "float32":
            half = replace(half)  # an explicit Cast of x stays another value
            self._unrounded[half] = x
            if (array := self._arrays.get(self._values[half.name])) is not None:
                self._arrays[half] = array
        return half

    def astype(self, x: Operand, dtype: DTypeLike, *, name: str | None = None) -> Value:
        if dtype == "float32":
            x = self._unrounded.get(self._value(x), x)
        return super().astype(x, dtype, name=name)

    def equate(self, a: Dim, b: Dim, reason: str, need: str = "") -> None:
        """Have a run check that two lengths are equal, unless that is evident.

        Its error has the formulas, or `need` in their place.
        """
        if least(a - b, 0) >= 0 and least(b - a, 0) >= 0:
            return
        if least(a - b, 1) > 0 or least(b - a, 1) > 0:
            raise ShapeMismatch(f"{reason}, which needs {a} = {b}")
        if self._condition == 1:
            self.equalities.append((a, b))
        reason = f"{self.node} needs {need or f'{a} = {b}'}"
        self._require(self._condition * a, self._condition * b, reason)

    def fitted(self, x: Value, shape: Shape) -> Value:
        """x, with other formulas for its lengths."""
        if x.shape == shape or x.ndim != len(shape):
            return x
        for old, new in zip(x.shape, shape, strict=True):
            self.equate(old, new, f"{x.spec} must have the shape {shape_text(shape)}")
        return self._reshape(x, shape, "reshape")

    def reshape(
        self, x: Operand, shape: Iterable[Any], *, name: str | None = None
    ) -> Value:
        x = self._value(x)
        target = reshaped(x.spec, list(shape), proven=False).shape
        if target == x.shape:
            return x
        reason = f"{x.spec} must fill the shape {shape_text(target)}"
        self.equate(x.spec.size, math.prod(target), reason)
        return self._reshape(x, target, name or "reshape")

    @contextmanager
    def in_branch(self, condition: Dim) -> Iterator[None]:
        """Add a branch's nodes. No later node shares one, or it would always run."""
        outer, made = self._condition, self._made
        self._condition, self._made = outer * condition, made.copy()
        try:
            yield
        finally:
            self._condition, self._made = outer, made

    def finish(self, named: Mapping[str, Value], outputs: Sequence[str]) -> Program:
        """Build the program that the outputs need, with the file's names for values."""
        names = {name: name for name in self._inputs}
        for name in *outputs, *named:
            names.setdefault(named[name].name, name)
        # The checks go first, since they explain a misfit better than the ops can.
        steps = sorted(self._steps, key=lambda step: type(step.op) is not ir.Require)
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
            name: as_tensor(name, array)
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

    def discard(self) -> None:
        """Free its arrays now. Its values refer back to it, which would keep them."""
        self._arrays.clear()

    def _number(self, number: ArrayLike, dtype: str) -> Value:
        with np.errstate(over="ignore"):
            return self.array(np.asarray(number).astype(dtype))

    def _node(
        self, op: Any, operands: Sequence[Operand | None], name: str | None
    ) -> tuple[Value, ...]:
        while operands and operands[-1] is None:
            operands = operands[:-1]
        op, values = self._ops.setdefault(op, op), tuple(map(self._value, operands))
        if (op, values) not in self._made:
            self._made[op, values] = self._new_node(op, values, name)
        return self._made[op, values]

    def _new_node(
        self, op: ir.Op, operands: tuple[Value, ...], name: str | None
    ) -> tuple[Value, ...]:
        if shapes := matched_shapes(op, [x.shape for x in operands]):
            operands = tuple(map(self.fitted, operands, shapes))
        results = super()._node(op, operands, name)
        self._sources[results[0]] = Source(op, operands)
        if not all(value in self._arrays for value in operands):
            simpler = simplified(self, results[0]) if len(results) == 1 else None
            return results if simpler is None else (simpler,)
        known = [self._arrays[value] for value in operands]
        specs = [value.spec for value in results]
        if not (arrays := self._folder.evaluate(op, known, specs)):
            return results
        pairs = list(zip(results, arrays, strict=True))
        self._arrays.update(pair for pair in pairs if pair[1].dtype == object)
        return tuple(v if x.dtype == object else self.array(x) for v, x in pairs)
