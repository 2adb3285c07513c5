"""The builder's methods that rearrange and index, with NumPy's conventions."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import opwire_graph as ir
from opwire._base.arguments import is_whole
from opwire._base.errors import ErrorContext, InvalidInput, ShapeMismatch
from opwire._ops.checks import at_least, ranked
from opwire._ops.linear import product
from opwire._ops.shapes import BORROWED, REST, reshaped
from opwire._program.methods import Methods, sequence
from opwire._program.value import Operand, Value
from opwire._tensors.spec import Shape, TensorSpec, as_shape
from opwire._tensors.symbolic import Dim, least, minimum


class Run(NamedTuple):
    """Evenly spaced positions along an axis."""

    start: Dim
    step: int
    length: Dim


class Shaping(Methods):
    def transpose(
        self, x: Operand, perm: Iterable[Any] | None = None, *, name: str | None = None
    ) -> Value:
        """Axis i of the result is axis perm[i] of x. By default, all are reversed."""
        order = range(self._value(x).ndim)[::-1] if perm is None else perm
        return super().transpose(
            x, self._order(x, order, name or "transpose"), name=name
        )

    def permute(
        self, x: Operand, dims: Iterable[Any], *, name: str | None = None
    ) -> Value:
        """Reorders axes, as `transpose` does."""
        return super().permute(x, self._order(x, dims, name or "permute"), name=name)

    def swapaxes(self, x: Operand, a: int, b: int, *, name: str | None = None) -> Value:
        order = list(range(self._value(x).ndim))
        a, b = (self._axis(x, axis, name or "swapaxes") for axis in (a, b))
        order[a], order[b] = b, a
        return self.transpose(x, order, name=name)

    def concat(self, *x: Operand, axis: Any = 0, name: str | None = None) -> Value:
        """Joins its operands along an axis."""
        axis = self._axis(x[0], axis, name or "concat") if x else axis
        return super().concat(*x, axis=axis, name=name)

    def split(
        self, x: Operand, axis: Any, sizes: Iterable[Any], *, name: str | None = None
    ) -> tuple[Value, ...]:
        """Cuts an axis into parts of the given sizes."""
        return super().split(x, self._axis(x, axis, name or "split"), sizes, name=name)

    def chunk(
        self, x: Operand, axis: Any, chunks: Any, *, name: str | None = None
    ) -> tuple[Value, ...]:
        """Cuts an axis into equal parts; its length must divide."""
        return super().chunk(x, self._axis(x, axis, name or "chunk"), chunks, name=name)

    def reshape(
        self, x: Operand, shape: Iterable[Any], *, name: str | None = None
    ) -> Value:
        """Reshape x. `shape` has numbers, symbols, dimensions, and at most one -1."""
        x, name = self._value(x), name or "reshape"
        with ErrorContext(self.name, name):
            given = [n if n == REST else as_shape([n])[0] for n in sequence(shape)]
            target = reshaped(x.spec, given, proven=True).shape
        return self._reshape(x, target, name)

    def _reshape(self, x: Value, target: Shape, name: str) -> Value:
        """One length that follows from the others is stored as -1."""
        symbolic = [n for n in target if type(n) is not int]
        has_rest = 0 not in target and math.prod(target) == x.spec.size
        if len(symbolic) <= has_rest:
            fixed = [n if type(n) is int else REST for n in target]
            return super().reshape(x, fixed, name=name)
        sources = {n: self._find_axis(n) for n in symbolic if str(n).isidentifier()}
        formulas = [n for n in symbolic if not sources.get(n)]
        if len(formulas) > has_rest:  # an empty value lends them
            like = self.broadcast_to(self._number(False, "bool"), (*formulas, 0))
            sources |= {n: (like, axis) for axis, n in enumerate(formulas)}
        likes, axes = zip(*filter(None, map(sources.get, symbolic)), strict=True)
        marked = [
            n if type(n) is int else BORROWED if sources.get(n) else REST
            for n in target
        ]
        return self.reshape_like(x, *likes, shape=marked, axes=axes, name=name)

    def broadcast_to(
        self, x: Operand | float, shape: Iterable[Any], *, name: str | None = None
    ) -> Value:
        """Repeats x, or a number, to fill a shape, which may have symbols."""
        with ErrorContext(self.name, name or "broadcast"):
            likes, lengths = self._lengths(as_shape(shape))
        return self.broadcast(*self._alike(x), *likes, shape=lengths, name=name)

    def arange(self, stop: Dim, *, name: str | None = None) -> Value:
        """0 to `stop` - 1, as int64. `stop` may be symbolic."""
        with ErrorContext(self.name, name or "arange"):
            [stop] = as_shape([stop])
        if type(stop) is int:
            ones = self.broadcast_to(1, [stop])
            return self.sub(self.cumsum(ones, 0), ones, name=name)
        likes, [length] = self._lengths([stop])
        return self.iota(*likes, length=length, name=name)

    def pad(
        self,
        x: Operand,
        widths: Any,
        mode: str = "constant",
        value: Operand | float | None = None,
        *,
        name: str | None = None,
    ) -> Value:
        """Pad as np.pad does, by one width, one pair, or a pair for each axis."""
        x, modes = self._value(x), {each.name.lower(): each for each in ir.PadMode}
        with ErrorContext(self.name, name or "pad"):
            if mode not in modes:
                raise InvalidInput(f"mode is {mode!r}, expected one of {[*modes]}")
            try:
                before, after = np.broadcast_to(widths, (x.ndim, 2)).T.tolist()
            except ValueError:
                problem = (
                    f"widths is {widths!r}, expected a pair for each axis of {x.spec}"
                )
                raise ShapeMismatch(problem) from None
        operands = (x,) if value is None else tuple(self._alike(x, value))
        return self._node(ir.PadAxes(before, after, modes[mode]), operands, name)[0]

    def _require(self, a: Dim, b: Dim, reason: str) -> None:
        """Have a run refuse the shapes at which `a` and `b` differ."""
        likes, lengths = self._lengths([a, b])
        self._node(ir.Require(lengths[0], lengths[1], reason), tuple(likes), None)

    def _order(self, x: Operand, order: Iterable[Any], name: str) -> list[int]:
        order, rank = sequence(order), self._value(x).ndim
        if not all(type(n) is not bool and n in range(-rank, rank) for n in order):
            axes = list(range(rank))
            raise ShapeMismatch(
                f"the axes are {list(order)}, expected a permutation of {axes}",
                graph=self.name,
                node=name,
                expected=axes,
                actual=list(order),
            )
        return [axis % rank for axis in order]

    def _product(self, a: Value, b: Operand) -> Value:
        """The ordinary product: Matmul, with a view of b the other way round."""
        b = self._value(b)
        with ErrorContext(self.name, "matmul"):
            ranked("b", b.spec, 1)
            *stack, inner, width = b.shape if b.ndim > 1 else (*b.shape, 1)
            if a.shape[-1:] != (inner,):
                raise ShapeMismatch(
                    f"the inner dimensions of {a.spec} @ {b.spec} differ",
                    expected=a.shape[-1:],
                    actual=(inner,),
                )
            product(a.spec, TensorSpec((*stack, width, inner), b.dtype), "b")
        if b.ndim == 1:
            column = self.matmul(a, self.reshape(b, (1, inner)))
            return self.reshape(column, a.shape[:-1])
        return self.matmul(a, self.swapaxes(b, -1, -2))

    def _slice(self, x: Value, runs: Sequence[Run]) -> Value:
        if all(run == (0, 1, n) for run, n in zip(runs, x.shape, strict=True)):
            return x
        starts, steps, shape = zip(*runs, strict=True)
        likes, lengths = self._lengths(starts + shape)
        op = ir.StridedSlice(lengths[: x.ndim], steps, lengths[x.ndim :])
        return self._node(op, (x, *likes), None)[0]

    def _index(self, x: Value, key: object) -> Value:
        """`x[key]`: integers, slices, None and `...`; or one value among whole axes."""
        with ErrorContext(self.name, "index"):
            items = _spelled_out(key, x)
            if values := [i for i, item in enumerate(items) if isinstance(item, Value)]:
                if items.count(slice(None)) != len(items) - 1:
                    raise InvalidInput(
                        "a value as an index goes only with `:` and `...`",
                        remediation="index in two steps",
                    )
                return self.gather(x, items[values[0]], values[0])
            runs, shape = list[Run](), list[Dim]()
            for item in items:
                if item is None:
                    shape.append(1)
                elif isinstance(item, slice):
                    runs.append(self._run(item, x.shape[len(runs)]))
                    shape.append(runs[-1].length)
                else:
                    runs.append(Run(self._from_front(item, x.shape[len(runs)]), 1, 1))
        part = self._slice(x, runs)
        return part if part.shape == tuple(shape) else self.reshape(part, shape)

    def _from_front(self, position: Any, length: Dim) -> Dim:
        is_name = isinstance(position, str)
        if not (is_name or bool(is_whole(position))):
            wanted = "an integer, a slice or a value"
            raise InvalidInput(
                f"an index is {position!r:.80}, expected {wanted}",
                remediation="make a list into a value with `constant`",
            )
        position = as_shape([position])[0] if is_name else int(position)
        if least(-position, 1) <= 0:
            return position
        if least(-position, 0) <= 0:  # -0 would count from the front
            reason = f"the index {position} must be negative"
            self._require(minimum(-position, 1), 1, reason)
        return position + length

    def _run(self, part: slice, length: Dim) -> Run:
        """The positions that a slice takes from an axis.

        Where symbols decide whether a bound lies in the axis, it is taken to, and the
        op checks that later.
        """
        step = 1 if part.step is None else part.step
        if not is_whole(step) or not (step := int(step)):
            raise InvalidInput(f"a step is {step!r}, expected an integer other than 0")
        low, high = (0, length) if step > 0 else (-1, length - 1)

        def placed(bound: Any, default: Dim) -> Dim:
            position = default if bound is None else self._from_front(bound, length)
            position = position if at_least(high, position) else high
            return position if at_least(position, low) else low

        start = placed(part.start, low if step > 0 else high)
        stop = placed(part.stop, high if step > 0 else low)
        distance = stop - start if step > 0 else start - stop
        distance = distance if at_least(distance, 0) else 0
        return Run(start, step, (distance + abs(step) - 1) // abs(step))


def _spelled_out(key: object, x: Value) -> list[Any]:
    """The items of an index, with `:` for each axis that it leaves out."""
    items = list(key) if isinstance(key, tuple) else [key]
    if not any(item is ... for item in items):
        items.append(...)
    rest = x.ndim + 1 - sum(item is not None for item in items)
    if rest < 0 or sum(item is ... for item in items) > 1:
        raise ShapeMismatch(f"{x.spec} has too few axes for the index {key!r:.80}")
    at = [item is ... for item in items].index(True)
    return [*items[:at], *[slice(None)] * rest, *items[at + 1 :]]
