"""The builder that exporters use, whose ops become ONNX nodes as they are added.

An exporter is `function(b, op, *operands)`, registered by `exports`, and returns the
op's results. It may spell the op in others, with any method of the builder, or add
ONNX nodes with `b.onnx`. It raises `Unsupported` for a case that has no ONNX form.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

import opwire_graph as ir
from opwire._base.errors import ContractViolation, Unsupported
from opwire._ops import definition_of
from opwire._plan.packages import adopt
from opwire._program.builder import Builder
from opwire._program.value import Operand, Value
from opwire._tensors.dtypes import BLOCKS
from opwire._tensors.spec import Array, Shape, TensorSpec

Exporter: TypeAlias = Callable[..., Any]
_E = TypeVar("_E", bound=Exporter)

EXPORTERS: dict[type, Exporter] = {}

# Other ops that compute float16 in float32 are exported between casts.
_STAY_FLOAT16 = (ir.Matmul, ir.Conv, ir.Conv1d, ir.Conv2d, ir.Conv3d)


def exports(*ops: type) -> Callable[[_E], _E]:
    def register(exporter: _E) -> _E:
        EXPORTERS.update(dict.fromkeys(ops, exporter))
        return exporter

    return register


@dataclass(slots=True)
class Node:
    """An ONNX node, or with a `refusal` the place of an op that has no such form."""

    op_type: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]
    domain: str = ""
    refusal: str | None = None
    remark: str = ""  # ends its name, which a runtime's errors show


class Subgraph(NamedTuple):
    """The body of a Loop or an If. It may read any value from around it."""

    inputs: list[Value]
    nodes: list[Node]
    outputs: list[Value]


def flattened(nodes: Iterable[Node]) -> Iterator[Node]:
    """The nodes, and those of their subgraphs."""
    pending = list(nodes)[::-1]
    while pending:
        yield (node := pending.pop())
        for value in node.attributes.values():
            pending += value.nodes[::-1] if isinstance(value, Subgraph) else []


class Writer(Builder):
    """A Builder that collects ONNX nodes, and can add any by `onnx`."""

    def __init__(self, name: str, reserved: Collection[str]) -> None:
        super().__init__(name)
        self.nodes: list[Node] = []
        self.arrays: dict[str, Callable[[], Array]] = {}  # read only when written
        self.sources: dict[Value, tuple[ir.Op, list[Value]]] = {}
        self.shared: dict[object, Value] = {}  # values that several ops may reuse
        self.results: Sequence[TensorSpec] = ()  # of the op being exported
        self.checks: list[Value] = []  # the results of Require
        self._small: dict[object, Value] = {}
        self._reserved = reserved
        self._ops: list[object] = []  # the builder knows them by id, so they must live

    def onnx(
        self,
        op_type: str,
        *inputs: Value | ArrayLike | None,
        spec: TensorSpec | Sequence[TensorSpec] | None = None,
        domain: str = "",
        **attributes: Any,
    ) -> Any:
        """Add an ONNX node. Gives its result, or a tuple of several.

        `spec` describes the results, and defaults to those of the op being exported.
        An input may be an array, or None for one that is left out.
        """
        specs = [spec] if isinstance(spec, TensorSpec) else spec or self.results
        results = tuple(self._define(self._fresh(op_type.lower()), s) for s in specs)
        names = [
            "" if x is None else (x if isinstance(x, Value) else self.array(x)).name
            for x in inputs
        ]
        outputs = [value.name for value in results]
        self.nodes.append(Node(op_type, names, outputs, attributes, domain))
        return results[0] if len(results) == 1 else results

    def array(self, values: ArrayLike, dtype: str | None = None) -> Value:
        """An initializer. Small equal ones are shared."""
        array = np.array(values, dtype)
        key = array.shape, array.dtype, array.tobytes() if array.size < 64 else object()
        if key not in self._small:
            name, spec = self._fresh("constant"), TensorSpec(array.shape, array.dtype)
            self._small[key] = self.initializer(name, spec, lambda: array)
        return self._small[key]

    def constant(self, name: str, value: ArrayLike) -> Value:
        array = np.asarray(value)
        is_python = array.dtype == np.float64 and not isinstance(value, np.ndarray)
        return self.array(array, "float32" if is_python else None)

    def initializer(
        self, name: str, spec: TensorSpec, read: Callable[[], Array]
    ) -> Value:
        self.arrays[name] = read
        return self._define(name, spec)

    def arange(self, stop: Any, *, name: str | None = None) -> Value:
        spec = TensorSpec([stop], "int64")
        result: Value = self.onnx("Range", *map(self.scalar, (0, stop, 1)), spec=spec)
        return result

    def view(self, x: Value, shape: Shape) -> Value:
        """`x` in another shape, whose size a run checks where symbols leave it open."""
        if tuple(shape) == x.shape:
            return x
        spec = TensorSpec(shape, x.dtype)
        fixed = [n if type(n) is int else -1 for n in shape]
        is_fixed = -1 not in fixed or (fixed.count(-1) == 1 and 0 not in fixed)
        lengths = self.vector(fixed if is_fixed else shape)
        zero = None if is_fixed and 0 not in fixed else 1
        result: Value = self.onnx("Reshape", x, lengths, spec=spec, allowzero=zero)
        return result

    def vector(self, dims: Sequence[Any]) -> Value:
        """Numbers and symbolic dimensions, as a vector of int64."""
        if all(type(n) is int for n in dims):
            return self.array(dims, "int64")
        likes, lengths = self._lengths(dims)
        return self.lengths(*likes, values=lengths)

    def scalar(self, dim: Any) -> Value:
        return (
            self.array(dim, "int64")
            if type(dim) is int
            else self.view(self.vector([dim]), ())
        )

    @contextmanager
    def subgraph(self, *specs: TensorSpec) -> Iterator[Subgraph]:
        """Collect the nodes of the block. It appends its results to `outputs`."""
        outer = self.nodes, self.shared
        self.nodes, self.shared = [], self.shared.copy()
        inputs = [self._define(self._fresh("argument"), spec) for spec in specs]
        try:
            yield (body := Subgraph(inputs, self.nodes, []))
            body.outputs[:] = [
                self.onnx("Identity", y, spec=y.spec) for y in body.outputs
            ]
        finally:
            self.nodes, self.shared = outer

    def _number(self, number: ArrayLike, dtype: str) -> Value:
        with np.errstate(over="ignore"):
            return self.array(np.asarray(number).astype(dtype))

    def _node(
        self, op: Any, operands: Sequence[Operand | None], name: str | None
    ) -> tuple[Value, ...]:
        self._ops.append(op := adopt(op))
        values = [self._value(x) for x in operands if x is not None]
        outer, specs = self.results, self._result_specs(op, [x.spec for x in values])
        try:
            self.results = specs
            results = self._exported(op, values, specs)
        except Unsupported as error:
            results = tuple(self._define(self._fresh("refused"), s) for s in specs)
            reads, writes = ([x.name for x in each] for each in (values, results))
            refusal = f"{type(op).__name__}, {error.args[0]}"
            self.nodes.append(Node("", reads, writes, {}, refusal=refusal))
        finally:
            self.results = outer
        self.sources.setdefault(results[0], (op, values))
        return results

    def _exported(
        self, op: ir.Op, operands: list[Value], specs: Sequence[TensorSpec]
    ) -> tuple[Value, ...]:
        definition = definition_of(op)
        if definition.stateful:
            raise Unsupported("which keeps state between runs")
        if not (exporter := definition.onnx or EXPORTERS.get(type(op))):
            raise Unsupported("which needs an `onnx` function in its define_op")
        blocks = [x.dtype for x in operands if x.dtype in BLOCKS]
        if blocks and not isinstance(op, ir.Dequantize):
            raise Unsupported(f"on {blocks[0]} blocks")
        is_widened = definition.kernel and not definition.keeps_float16
        is_widened = is_widened and not isinstance(op, _STAY_FLOAT16)
        if is_widened and any(x.dtype == "float16" for x in operands):
            wide = [
                x.astype("float32") if x.dtype == "float16" else x for x in operands
            ]
            pairs = zip(self._node(op, wide, None), specs, strict=True)
            return tuple(
                y if y.dtype == s.dtype else y.astype(s.dtype) for y, s in pairs
            )
        given = exporter(self, op, *operands)
        results = tuple(given) if isinstance(given, tuple | list) else (given,)
        if [getattr(y, "spec", None) for y in results] != list(specs):
            found = ", ".join(str(getattr(y, "spec", y)) for y in results)
            raise ContractViolation(
                f"the ONNX form gives {found}, expected {', '.join(map(str, specs))}"
            )
        return results
