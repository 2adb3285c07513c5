"""A program: a graph with its inputs, outputs, weights, constants and contract."""

import hashlib
import math
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

import opwire_graph as ir
import opwire_program as stored
from opwire._base.errors import (
    ContractViolation,
    ErrorContext,
    FileError,
    InvalidGraph,
    InvalidInput,
    OpwireError,
    ShapeMismatch,
    UnknownValue,
    Unsupported,
    listing,
)
from opwire._base.files import MappedFile, as_path
from opwire._base.forks import cached_property
from opwire._base.pickles import public
from opwire._ops.own import from_custom
from opwire._plan.caches import ANY_ROWS, Window, cached_names, token_count
from opwire._plan.contract import Contract
from opwire._plan.packages import graph_of, graph_packages, portable_graph, runnable_ops
from opwire._plan.shapes import infer, infer_known
from opwire._plan.wiring import Step, Wiring, wire
from opwire._program.binding import Weights, as_tensors, bind_declared, require_weights
from opwire._program.cutting import Cut
from opwire._program.file import read_file, write_file
from opwire._program.operands import NEW
from opwire._tensors.encodings import ENCODINGS
from opwire._tensors.gguf_types import TYPE_BY_NAME
from opwire._tensors.spec import TensorSpec
from opwire._tensors.tensor import (
    STORED_DTYPES,
    Tensor,
    from_map,
    stored_shape,
    tensor_sha256,
)

_TENSOR_TYPES = {dtype: kind for kind, dtype in STORED_DTYPES.items()}
_BLOCK_TYPES = {
    k: t for k, t in (TYPE_BY_NAME | ENCODINGS).items() if k not in STORED_DTYPES
}


@public
@dataclass(frozen=True, eq=False)
class Program:
    """A graph with its interface, from `Builder.build` or `load_program`."""

    __match_args__ = ("graph",)  # what `walk` and `rewrite` descend into

    name: str
    inputs: Mapping[str, TensorSpec]
    outputs: Mapping[str, TensorSpec]
    contract: Contract
    weights: Mapping[str, TensorSpec] = field(repr=False)  # which are not saved
    constants: Mapping[str, Tensor] = field(repr=False)
    _wiring: Wiring = field(repr=False)
    _stored: ir.Graph | None = field(default=None, repr=False)  # with its ids and hints
    _bound: Mapping[str, Tensor] = field(default_factory=dict, repr=False)  # weights

    @cached_property
    def graph(self) -> ir.Graph:
        """The bare graph. Ops of your own are in your package's classes."""
        steps = self._wiring.steps
        return self._stored or graph_of(
            [ir.Node(step.index, step.op, step.inputs, step.outputs) for step in steps]
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the program and its constants, whole or not at all."""
        write_file(as_path(path), *_encode(self))

    def with_graph(
        self,
        graph: ir.Graph,
        *,
        constants: Mapping[str, ArrayLike | Tensor] | None = None,
        outputs: Iterable[str] | None = None,
    ) -> "Program":
        """This program with another graph, which is checked as `build` would.

        `constants` adds or replaces constants, also in place of inputs and weights.
        The constants and weights that the graph no longer reads are dropped.
        """
        with ErrorContext(self.name):
            given = as_tensors("constants", constants)
            inputs = {n: s for n, s in self.inputs.items() if n not in given}
            weights = {n: s for n, s in self.weights.items() if n not in given}
            names = self._wiring.outputs if outputs is None else _names(outputs)
            return _checked(
                replace(
                    self,
                    inputs=inputs,
                    weights=weights,
                    constants={**self.constants, **given},
                ),
                graph,
                names,
            )

    def extract(
        self, inputs: Iterable[str] = (), outputs: Iterable[str] | None = None
    ) -> "Program":
        """The part that computes `outputs` from `inputs`, which may be any values.

        It keeps the constants and weights that it reads, and those of this program's
        inputs whose elements it still needs.
        """
        with ErrorContext(self.name):
            names = self._wiring.outputs if outputs is None else _names(outputs)
            cut = Cut(self._wiring, value_specs(self), _names(inputs), names)
            return with_steps(self, cut.steps, inputs=cut.inputs, outputs=names)

    def __replace__(self, /, graph: ir.Graph) -> "Program":
        return self.with_graph(graph)


def _names(given: Iterable[str]) -> tuple[str, ...]:
    names = [given] if isinstance(given, str) or not np.iterable(given) else [*given]
    if not all(isinstance(name, str) for name in names):
        raise InvalidInput(f"expected a list of names, found {given!r:.80}")
    return tuple(dict.fromkeys(names))


def _checked(unchecked: Program, graph: ir.Graph, outputs: tuple[str, ...]) -> Program:
    """Check `graph` on a program's declarations, and drop those it does not read."""
    if not outputs:
        raise UnknownValue("there is no output")
    ops = runnable_ops(graph)
    read = {*outputs, *(name for node in graph.nodes for name in node.inputs)}
    program = replace(
        unchecked,
        weights={n: s for n, s in unchecked.weights.items() if n in read},
        constants={n: t for n, t in unchecked.constants.items() if n in read},
        _bound={
            n: t
            for n, t in unchecked._bound.items()
            if n in read and n in unchecked.weights
        },
    )
    fixed = {**program.weights, **constant_specs(program)}
    wiring, specs = _check_graph(graph, outputs, dict(program.inputs), fixed)
    for step in wiring.steps:
        if isinstance(step.op, ir.Custom):
            from_custom(step.op)  # raises why it was not found
    return replace(
        program, outputs=specs, _wiring=wiring, _stored=_with_ops(graph, ops)
    )


def with_steps(
    program: Program,
    steps: Iterable[Step],
    *,
    constants: Mapping[str, Tensor] | None = None,
    inputs: Mapping[str, TensorSpec] | None = None,
    outputs: tuple[str, ...] | None = None,
) -> Program:
    """`with_graph` for a pass. A step with the index NEW has no node of its own yet."""
    old = portable_graph(program._stored).nodes if program._stored else ()
    ids = count(
        max((node.id for node in old), default=len(program._wiring.steps) - 1) + 1
    )
    nodes = []
    for step in steps:
        if step.index == NEW or not old:
            place, hint = next(ids) % 2**32 if step.index == NEW else step.index, None
        else:
            place, hint = old[step.index].id, old[step.index].backend_hint
        nodes.append(ir.Node(place, step.op, step.inputs, step.outputs, hint))
    inputs = program.inputs if inputs is None else inputs
    tensors = {**program.constants, **(constants or {})}
    unchecked = replace(
        program,
        inputs=inputs,
        weights={n: spec for n, spec in program.weights.items() if n not in inputs},
        constants={n: tensor for n, tensor in tensors.items() if n not in inputs},
    )
    return _checked(
        unchecked,
        graph_of(nodes),
        program._wiring.outputs if outputs is None else outputs,
    )


def value_specs(program: Program) -> dict[str, TensorSpec]:
    """The spec of every value, with the program's symbols."""
    if not isinstance(program, Program):
        raise InvalidInput(f"expected a Program, found {type(program).__name__}")
    steps = program._wiring.steps
    tokens = token_count(program.inputs) if cached_names(steps) else 0
    given = {**program.inputs, **program.weights, **constant_specs(program)}
    return infer(steps, given, Window(tokens, ANY_ROWS))


def _with_ops(graph: ir.Graph, ops: Iterable[ir.Op]) -> ir.Graph:
    """The graph with users' ops in their own classes, in place of Custom."""
    pairs = list(zip(graph.nodes, ops, strict=True))
    if not any(isinstance(node.op, ir.Custom) for node, _ in pairs):
        return graph
    return graph_of([replace(node, op=op) for node, op in pairs])


def constant_specs(program: Program) -> dict[str, TensorSpec]:
    """The constants' specs. A quantized one is float32 to the graph."""
    return {
        name: TensorSpec(t.shape, STORED_DTYPES.get(t.type, "float32"), role="constant")
        for name, t in program.constants.items()
    }


def program_sha256(program: Program | ir.Graph) -> str:
    """The digest of a graph's bytes, and of a program's interface and constants."""
    graph = program.graph if isinstance(program, Program) else program
    digest = hashlib.sha256(_graph_bytes(graph))
    if isinstance(program, Program):
        specs = {**program.inputs, **program.weights, **constant_specs(program)}
        lines = [f"{name!a} {spec}" for name, spec in specs.items()]
        digest.update("\n".join([*lines, ascii([*program.outputs])]).encode())
        for tensor in program.constants.values():
            digest.update(tensor_sha256(tensor))
    return digest.hexdigest()


def _graph_bytes(graph: ir.Graph) -> bytes:
    for package in graph_packages():
        with suppress(package.EncodeError):
            return bytes(package.serialize(graph))
    with suppress(ir.EncodeError, Unsupported):
        return ir.serialize(portable_graph(graph))
    return repr(graph).encode()  # it has no bytes, for a node that never runs


def check_declared(name: str, spec: TensorSpec, *, symbolic: bool) -> None:
    """Require numbers as dimensions, or plain names too where `symbolic`."""
    if not isinstance(spec, TensorSpec):
        raise ContractViolation(
            f"the spec of {name!r} is {type(spec).__name__}, expected a TensorSpec"
        )
    for length in spec.shape:
        if isinstance(length, str) and not (symbolic and length.isidentifier()):
            wanted = "numbers and plain names" if symbolic else "numbers only"
            raise ShapeMismatch(f"{name!r} is {spec}, expected {wanted}", actual=length)


def _encode(program: Program) -> tuple[bytes, list[Tensor]]:
    """The header's bytes, and a tensor for each of its blobs."""
    indices: dict[bytes, int] = {}
    blobs: list[stored.Blob] = []
    constants, tensors = [], []
    for name, spec in constant_specs(program).items():
        tensor = program.constants[name]
        if (digest := tensor_sha256(tensor)) not in indices:
            indices[digest] = len(blobs)
            blobs.append(stored.Blob(tensor.nbytes, digest))
            tensors.append(tensor)
        declaration = _declaration(name, spec)
        if tensor.type not in STORED_DTYPES:
            declaration = replace(declaration, dtype=tensor.type)
        constants.append(stored.Constant(declaration, indices[digest]))
    header = stored.Header(
        length=0,
        sha256=bytes(32),
        name=program.name,
        max_memory_bytes=program.contract.max_memory_bytes,
        deterministic=program.contract.deterministic,
        inputs=[_declaration(*item) for item in program.inputs.items()],
        outputs=list(program.outputs),
        weights=[_declaration(*item) for item in program.weights.items()],
        constants=constants,
        blobs=blobs,
        graph=portable_graph(program.graph),
    )
    try:
        data = stored.serialize(header)
    except stored.EncodeError as error:
        raise Unsupported(
            f"the program does not fit the file format: {error}", graph=program.name
        ) from None
    return data, tensors


def _declaration(name: str, spec: TensorSpec) -> stored.Declaration:
    shape = [
        stored.Symbol(str(n)) if isinstance(n, str) else stored.Fixed(n)
        for n in spec.shape
    ]
    return stored.Declaration(name, spec.dtype, shape, spec.role)


def load_program(path: str | os.PathLike[str], *, weights: Weights = None) -> Program:
    """Map a saved program, and check all of it.

    `weights` is a GGUF or safetensors file, or a mapping, that has all those which the
    program declares. They may also be left for `Session`. Ops of your own must have
    been given to `define_op`, and be declared as they were when it was saved.
    """
    program = read_program(path := as_path(path))
    for step in program._wiring.steps:
        if isinstance(step.op, ir.Custom):
            with ErrorContext(program.name, f"{path}: {step}"):
                from_custom(step.op)  # raises why it was not found
    if weights is None:
        return program
    bound = bind_declared(weights, program.weights)
    require_weights(program.weights, bound)
    return replace(program, _bound=bound)


def read_program(path: Path) -> Program:
    """`load_program`, but its ops may lack definitions, and so its outputs specs."""
    header, data, offsets = read_file(path)
    try:
        return _decode(header, data, offsets)
    except OpwireError as error:
        raise FileError(f"{path}: not a valid program: {error}") from error


def _decode(header: stored.Header, data: MappedFile, offsets: list[int]) -> Program:
    declarations = [
        replace(each, dtype="float32") if each.dtype in _BLOCK_TYPES else each
        for each in (constant.declaration for constant in header.constants)
    ]
    seen: set[str] = set()
    for declaration in (*header.inputs, *header.weights, *declarations):
        if declaration.name in seen:
            raise InvalidGraph(f"{declaration.name!r} is declared twice")
        seen.add(declaration.name)

    constants = {}
    specs = _specs(declarations, symbolic=False)
    for (name, spec), constant in zip(specs.items(), header.constants, strict=True):
        blobs = header.blobs[constant.blob : constant.blob + 1]
        lengths = [blob.length for blob in blobs]
        kind = _TENSOR_TYPES.get(dtype := constant.declaration.dtype, dtype)
        if lengths != [_stored_bytes(spec, kind)]:
            raise InvalidGraph(f"the constant {name!r} is {spec}, unlike its blob")
        offset = offsets[constant.blob]
        constants[name] = from_map(name, spec.shape, kind, data, offset)
    inputs = _specs(header.inputs, symbolic=True)
    weights = _specs(header.weights, symbolic=False)
    wiring, outputs = _check_graph(
        header.graph, header.outputs, inputs, weights | specs
    )
    return Program(
        header.name,
        inputs,
        outputs,
        Contract(header.max_memory_bytes, header.deterministic),
        weights,
        constants,
        wiring,
        _with_ops(header.graph, (step.op for step in wiring.steps)),
    )


def _stored_bytes(spec: TensorSpec, kind: str) -> int | None:
    """A constant's size, or None for an unknown type or rows of partial blocks."""
    if kind in STORED_DTYPES:
        return int(spec.nbytes)
    if (
        kind not in _BLOCK_TYPES
        or math.prod(spec.shape[-1:]) % _BLOCK_TYPES[kind].block_values
    ):
        return None
    return math.prod(stored_shape(spec.shape, kind))


def _specs(
    declarations: Iterable[stored.Declaration], *, symbolic: bool
) -> dict[str, TensorSpec]:
    specs = {}
    for each in declarations:
        shape = [
            n.name if isinstance(n, stored.Symbol) else n.length for n in each.shape
        ]
        specs[each.name] = TensorSpec(shape, each.dtype, role=each.role)
        check_declared(each.name, specs[each.name], symbolic=symbolic)
    return specs


def _check_graph(
    graph: ir.Graph,
    outputs: Iterable[str],
    inputs: dict[str, TensorSpec],
    fixed: dict[str, TensorSpec],
) -> tuple[Wiring, dict[str, TensorSpec]]:
    """Check a graph as the builder would, and infer its outputs' specs."""
    given, outputs = inputs | fixed, tuple(dict.fromkeys(outputs))
    wiring = wire(graph, given)
    wiring.check_given(given, wiring.inputs)
    tokens = token_count(inputs) if cached_names(wiring.steps) else 0
    specs = infer_known(wiring.steps, given, Window(tokens, ANY_ROWS))
    defined = {*given, *(name for step in wiring.steps for name in step.outputs)}
    if unknown := [name for name in outputs if name not in defined]:
        raise UnknownValue(f"no node produces the output {listing(unknown)}")
    return Wiring(wiring.steps, tuple(inputs), outputs), {
        name: replace(specs[name], role="output") for name in outputs if name in specs
    }
