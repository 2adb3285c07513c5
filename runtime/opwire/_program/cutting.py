"""Find the steps between some values and others, for `Program.extract`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import opwire_graph as ir
from opwire._base.errors import UnknownValue, listing
from opwire._ops.lengths import evaluate
from opwire._ops.registry import is_stateful
from opwire._plan.caches import POSITIONS, TOKEN_IDS
from opwire._plan.wiring import Step, Wiring
from opwire._program.operands import NEW, data_count, unused_name, with_lengths
from opwire._tensors.spec import TensorSpec
from opwire._tensors.symbolic import Dim, as_length


class _Missing(Exception):
    """No value of the part has this symbol."""


class Cut:
    """The `steps` and `inputs` of a part of a graph.

    A step that takes a length from a value outside the part is made to take it from one
    inside. Only where none has that length does an input of the whole stay for it.
    """

    def __init__(
        self,
        wiring: Wiring,
        specs: Mapping[str, TensorSpec],
        inputs: Sequence[str],
        outputs: Sequence[str],
    ) -> None:
        if unknown := [name for name in (*inputs, *outputs) if name not in specs]:
            raise UnknownValue(f"there is no value {listing(unknown)}", actual=unknown)
        self._specs, self._cuts = dict(specs), set(inputs)
        read, kept = self._reached(wiring, outputs)
        while True:
            names = [
                *inputs,
                *(n for n in wiring.inputs if n in read and n not in inputs),
            ]
            try:
                self._build(names, kept)
                return
            except _Missing as missing:
                [symbol] = missing.args
                holders = [n for n in wiring.inputs if symbol in specs[n].shape]
                if not holders:
                    raise UnknownValue(f"no input has the dimension {symbol}") from None
                read.add(holders[0])

    def _reached(
        self, wiring: Wiring, outputs: Sequence[str]
    ) -> tuple[set[str], list[Step]]:
        """The values whose elements the outputs need, and the steps that make them."""
        read, kept = set(outputs), []
        for step in reversed(wiring.steps):
            needed = (name in read and name not in self._cuts for name in step.outputs)
            if any(needed) or isinstance(step.op, ir.Require):
                kept.append(step)
                read.update(step.inputs[: data_count(step.op, len(step.inputs))])
                if is_stateful(step.op):  # which counts its tokens by one of these
                    read.add(POSITIONS if POSITIONS in wiring.inputs else TOKEN_IDS)
        return read, kept[::-1]

    def _build(self, inputs: Sequence[str], steps: Sequence[Step]) -> None:
        self.steps: list[Step] = []
        self.inputs: dict[str, TensorSpec] = {}
        self._axes: dict[Dim, tuple[str, int]] = {}  # where each length can be found
        self._renamed: dict[str, str] = {}
        self._declare(inputs)
        for step in steps:
            try:
                self._add(step)
            except _Missing:
                if not isinstance(step.op, ir.Require):  # else it is about another part
                    raise

    def _declare(self, names: Sequence[str]) -> None:
        """Declare the inputs. Each formula in their shapes becomes a new symbol."""
        shapes = [(name, self._specs[name].shape) for name in names]
        symbols = {n: n for _, shape in shapes for n in shape if _is_plain(n)}
        for name, shape in shapes:
            self._note(name, [n if n in symbols else 0 for n in shape])
        for name, shape in sorted(shapes, key=lambda each: len(str(each[1]))):
            for n in shape:
                if n not in symbols:
                    word = re.sub(
                        r"\W+", "_", f"{name}_{shape.index(n)}", flags=re.ASCII
                    )
                    word = word if word.isidentifier() else f"n_{word}"
                    symbols[n] = unused_name(word, [*map(str, symbols.values())])
            if not all(map(_is_plain, shape)):
                self._equate(name)
        for name, shape in shapes:
            dtype = self._specs[name].dtype
            self.inputs[name] = TensorSpec(
                [symbols[n] for n in shape], dtype, role="input"
            )

    def _equate(self, name: str) -> None:
        """Give an input back the formulas that the other inputs' lengths settle.

        A slice of n elements from n - m exists in an axis of m only where n = m.
        """
        likes, starts, shape = [name], list[Any](), list[Any]()
        for axis, dim in enumerate(self._specs[name].shape):
            own = ir.AxisLength(0, axis)
            wanted: ir.Length = own
            with suppress(_Missing):
                wanted = own if _is_plain(dim) else self._length(dim, likes)
            minus = ir.DerivedLength(ir.LengthFunction.Mul, ir.FixedLength(-1), own)
            start = ir.DerivedLength(ir.LengthFunction.Add, wanted, minus)
            starts.append(ir.FixedLength(0) if wanted is own else start)
            shape.append(wanted)
        if len(likes) > 1:
            op = ir.StridedSlice(starts, [1] * len(shape), shape)
            spec = self._specs[name]
            self._renamed[name] = self._new(op, [name, *likes], f"{name}.checked", spec)
        self._note(self._renamed.get(name, name), self._specs[name].shape)

    def _add(self, step: Step) -> None:
        count, op = data_count(step.op, len(step.inputs)), step.op
        operands = [self._renamed.get(name, name) for name in step.inputs[:count]]
        specs, likes = [self._specs[name] for name in step.inputs[count:]], list[str]()
        if isinstance(op, ir.ReshapeLike):
            lent = [spec.shape[axis] for spec, axis in zip(specs, op.axes, strict=True)]
            places = [self._axes.get(dim) or self._stand_in(dim) for dim in lent]
            op = replace(op, axes=tuple(axis for _, axis in places))
            likes = [name for name, _ in places]
        elif specs:
            fields = with_lengths(op, lambda n: self._length(evaluate(n, specs), likes))
            op = type(op)(**fields)
            if not likes and len(op.OPERANDS) == 1:  # one is required all the same
                likes = operands[:1] or [*self.inputs][:1]
        results = [self._unused(n) if n in self._cuts else n for n in step.outputs]
        self.steps.append(Step(step.index, op, (*operands, *likes), tuple(results)))
        for old, new in zip(step.outputs, results, strict=True):
            self._note(new, self._specs[old].shape)

    def _length(self, dim: Dim, likes: list[str]) -> ir.Length:
        """`dim` in terms of the part's values, which are appended to `likes`."""
        symbols = sorted(getattr(dim, "symbols", ()))
        tree = as_length(dim, lambda name: ir.AxisLength(0, symbols.index(name)))
        by_symbol = [TensorSpec(symbols)]

        def moved(part: Any) -> Any:
            if isinstance(part, ir.Length):
                if place := self._axes.get(found := evaluate(part, by_symbol)):
                    likes.extend({place[0]} - {*likes})
                    return ir.AxisLength(likes.index(place[0]), place[1])
                if isinstance(part, ir.AxisLength):
                    raise _Missing(found)
            elif not isinstance(part, ir.Real):
                return part
            return type(part)(*[moved(getattr(part, n)) for n in part.__match_args__])

        length: ir.Length = moved(tree)
        return length

    def _stand_in(self, dim: Dim) -> tuple[str, int]:
        """A vector of that length, for a reshape to borrow it from."""
        op = ir.Iota(self._length(dim, likes := list[str]()))
        name = self._new(op, likes or [*self.inputs][:1], "length", TensorSpec([dim]))
        self._note(name, [dim])
        return name, 0

    def _new(self, op: ir.Op, operands: list[str], base: str, spec: TensorSpec) -> str:
        self._specs[name := self._unused(base)] = spec
        self.steps.append(Step(NEW, op, tuple(operands), (name,)))
        return name

    def _unused(self, base: str) -> str:
        return unused_name(base, self._specs)

    def _note(self, name: str, shape: Sequence[Dim]) -> None:
        for axis, dim in enumerate(shape):
            if type(dim) is not int:
                self._axes.setdefault(dim, (name, axis))


def _is_plain(dim: Dim) -> bool:
    return type(dim) is int or str(dim).isidentifier()
