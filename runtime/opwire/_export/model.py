"""Turn a program into an ONNX model, and write that to a file."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from opwire._base.errors import ErrorContext, InvalidInput, Unsupported
from opwire._base.extras import extra
from opwire._base.files import replacing

# Importing a module registers its exporters.
from opwire._export import (  # noqa: F401
    arithmetic,
    attention,
    images,
    integers,
    layers,
    quantization,
    recurrent,
    shapes,
)
from opwire._export.control import after_checks, fill_branches
from opwire._export.writer import Node, Subgraph, Writer, flattened
from opwire._program.binding import Weights, bind_declared, require_weights
from opwire._program.program import Program, constant_specs
from opwire._program.value import Value
from opwire._tensors.dtypes import BLOCKS, DTYPES
from opwire._tensors.spec import Array, TensorSpec

with extra("onnx", "writing an ONNX model"):
    import onnx
    from onnx import helper, numpy_helper

OPSET, _IR_VERSION = 21, 10
LARGEST_INLINE = (1 << 31) - (1 << 26)  # bytes of weights, leaving room for the graph
_SMALLEST_EXTERNAL = 1024  # bytes; shape inference must see the small ones
_ALIGNMENT = 4096  # of external data, so that it can be mapped

_Store = Callable[[str, Array], onnx.TensorProto]


def export_model(program: Program, weights: Weights) -> onnx.ModelProto:
    return _Export(program, weights).model(_inline)


def save_model(program: Program, weights: Weights, path: Path, beside: Path) -> None:
    export, store = _Export(program, weights), _inline
    with ExitStack() as stack:  # neither file is replaced until both are written
        temporary = stack.enter_context(replacing(path))
        with ExitStack() as data:
            if export.weight_bytes > LARGEST_INLINE:
                file = stack.enter_context(replacing(beside)).open("wb")
                store = partial(_external, data.enter_context(file), beside.name)
            temporary.write_bytes(export.model(store).SerializeToString())


def _inline(name: str, array: Array) -> onnx.TensorProto:
    return numpy_helper.from_array(array, name)


def _external(
    file: BinaryIO, location: str, name: str, array: Array
) -> onnx.TensorProto:
    if array.nbytes < _SMALLEST_EXTERNAL:
        return _inline(name, array)
    file.write(bytes(-file.tell() % _ALIGNMENT))
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=kind)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    place = {"location": location, "offset": file.tell(), "length": array.nbytes}
    for key, value in place.items():
        tensor.external_data.add(key=key, value=str(value))
    file.write(array.ravel().view(np.uint8).data)
    return tensor


class _Export:
    """A program's ONNX nodes and initializers, of which none has been read yet."""

    def __init__(self, program: Program, weights: Weights) -> None:
        if not isinstance(program, Program):
            raise InvalidInput(f"expected a Program, found {type(program).__name__}")
        self._program = program
        with ErrorContext(program.name):
            self._writer, values = _written(program, weights)
        self._names = {name: name for name in self._writer._inputs}  # ours, by theirs
        for name in *program.outputs, *values:
            self._names.setdefault(values[name].name, name)
        for name in program.outputs:
            if self._names[(value := values[name]).name] != name:
                copy = self._writer.onnx("Identity", value, spec=value.spec)
                self._names[copy.name], values[name] = name, copy
        self._outputs = [values[name] for name in program.outputs]
        self._read = {value.name for value in self._outputs}
        nodes = _needed(self._writer.nodes, self._read)
        self._nodes = fill_branches(nodes, [value.name for value in self._outputs])
        self._refuse()

    @property
    def weight_bytes(self) -> int:
        names = self._read & self._writer.arrays.keys()
        return sum(self._writer._values[name].spec.nbytes for name in names)

    def model(self, store: _Store) -> onnx.ModelProto:
        writer = self._writer
        inputs = [writer._values[name] for name in writer._inputs]
        graph = self._graph(Subgraph(inputs, self._nodes, self._outputs))
        domains = dict.fromkeys(node.domain for node in flattened(self._nodes))
        versions = dict.fromkeys(domains, 1) | {"": OPSET}
        model = helper.make_model(
            graph,
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*item) for item in versions.items()],
            producer_name="opwire",
            producer_version=version("opwire"),
        )
        for name, read in writer.arrays.items():
            if name in self._read:
                model.graph.initializer.add().CopyFrom(store(self._name(name), read()))
        return model

    def _refuse(self) -> None:
        refused = [node.refusal for node in flattened(self._nodes) if node.refusal]
        refused += [
            f"the input {name!r}, which is in {spec.dtype} blocks"
            for name, spec in self._writer._inputs.items()
            if spec.dtype in BLOCKS
        ]
        if refused := [*dict.fromkeys(refused)]:
            raise Unsupported(
                f"cannot export {'; '.join(refused)}",
                graph=self._program.name,
                actual=refused,
            )

    def _name(self, name: str) -> str:
        return self._names.get(name, name)

    def _graph(self, graph: Subgraph) -> onnx.GraphProto:
        inputs, outputs = (
            [_value_info(self._name(value.name), value.spec) for value in values]
            for values in (graph.inputs, graph.outputs)
        )
        nodes = [self._node(node) for node in graph.nodes]
        return helper.make_graph(nodes, self._program.name, inputs, outputs)

    def _node(self, node: Node) -> onnx.NodeProto:
        attributes = {
            key: self._graph(value) if isinstance(value, Subgraph) else value
            for key, value in node.attributes.items()
        }
        inputs, outputs = ([*map(self._name, n)] for n in (node.inputs, node.outputs))
        name = f"{outputs[0]}: {node.remark}" if node.remark else outputs[0]
        domain = node.domain or None
        return helper.make_node(
            node.op_type, inputs, outputs, name, domain=domain, **attributes
        )


def _written(program: Program, weights: Weights) -> tuple[Writer, dict[str, Value]]:
    """The writer with every op added, and its value for each name of the program."""
    bound = {**program._bound, **bind_declared(weights, program.weights)}
    if weights is not None:
        require_weights(program.weights, bound)
    tensors = {**program.constants, **bound}
    specs = {**program.inputs, **program.weights, **constant_specs(program)}
    steps = program._wiring.needed_for(program.outputs)
    writer = Writer(
        program.name, {*specs, *(n for step in steps for n in step.outputs)}
    )
    values = {}
    for name, spec in specs.items():
        if name in tensors:
            read = partial(np.asarray, tensors[name], spec.dtype)
            values[name] = writer.initializer(name, spec, read)
        else:
            values[name] = writer.input(name, spec)
    for step in steps:
        with ErrorContext(program.name, str(step)):
            results = writer._node(step.op, [values[n] for n in step.inputs], None)
        values.update(zip(step.outputs, results, strict=True))
    if computed := [name for name in program.outputs if name not in specs]:
        values[computed[0]] = after_checks(writer, values[computed[0]])
    return writer, values


def _needed(nodes: Sequence[Node], read: set[str]) -> list[Node]:
    """The nodes that lead to the names in `read`, which gains all that they read."""
    kept = []
    for node in reversed(nodes):
        if not read.isdisjoint(node.outputs):
            kept.append(node)
            read.update(name for each in flattened([node]) for name in each.inputs)
    return kept[::-1]


def _value_info(name: str, spec: TensorSpec) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(DTYPES[spec.dtype])
    shape: list[Any] = [n if type(n) is int else str(n) for n in spec.shape]
    return helper.make_tensor_value_info(name, kind, shape)
