"""Show an ONNX model by its own nodes, for when it cannot be imported."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import onnx
from onnx import TensorProto, helper

import opwire_graph as ir
from opwire._base.errors import Unsupported
from opwire._onnx.nodes import label_of, opsets_of
from opwire._onnx.reading import read_model, read_tensor
from opwire._onnx.traversal import in_order
from opwire._tensors.spec import shape_text

_SHOWN_ELEMENTS = 8  # a larger tensor is shown by its digest


class Outline(NamedTuple):
    graph: ir.Graph  # of Custom ops, with the nodes of subgraphs before their own node
    parts: dict[str, dict[str, str]]  # all the rest: a text for each name


def outline(path: Path) -> Outline:
    model = read_model(path)
    graph, constants = model.graph, dict[str, str]()
    nodes = _nodes(graph, {}, "", constants, path)
    numbered = [ir.Node(index, *each) for index, each in enumerate(nodes)]
    functions = {f"{f.domain}.{f.name}": _digest(f) for f in model.functions}
    parts = {
        "opsets": {str(k) or "ai.onnx": str(n) for k, n in opsets_of(model).items()},
        "inputs": {
            str(x.name): _type(x) for x in graph.input if x.name not in constants
        },
        "outputs": {str(x.name): _type(x) for x in graph.output},
        "constants": constants,
        "functions": functions,
    }
    return Outline(ir.Graph(numbered), parts)


def _nodes(
    graph: onnx.GraphProto,
    outer: dict[str, str],
    prefix: str,
    constants: dict[str, str],
    path: Path,
) -> Iterator[tuple[ir.Op, list[str], list[str]]]:
    """A subgraph's names begin with `prefix`, since two subgraphs may share them."""
    own = [each.name for each in (*graph.input, *graph.initializer)]
    own += [name for node in graph.node for name in node.output]
    names = outer | {name: f"{prefix}{name}" for name in own}
    for tensor in graph.initializer:
        constants[names[tensor.name]] = _tensor(tensor, path)
    for node in in_order(graph.node):
        results = [names[name] for name in node.output if name]
        operands = [names.get(name, str(name)) for name in node.input]
        fields = {}
        for each in node.attribute:
            if each.type == each.GRAPH:
                within = f"{''.join(results[:1])}/{each.name}/"
                yield from _nodes(each.g, names, within, constants, path)
                operands += [f"{within}{x.name}" for x in each.g.output]
            else:
                fields[str(each.name)] = _plain(helper.get_attribute_value(each), path)
        attributes = json.dumps(fields, sort_keys=True)
        yield ir.Custom(label_of(node), "", attributes), operands, results


def _plain(value: Any, path: Path) -> Any:
    """An attribute's value in a form that JSON has."""
    if isinstance(value, list):
        return [_plain(item, path) for item in value]
    if isinstance(value, TensorProto):
        return _tensor(value, path)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if isinstance(value, int | float | None) else _digest(value)


def _tensor(tensor: TensorProto, path: Path) -> str:
    try:
        array = read_tensor(tensor, path)
    except Unsupported:
        return (
            f"{_element(tensor.data_type)}{shape_text(tensor.dims)} {_digest(tensor)}"
        )
    spec = f"{array.dtype}{shape_text(array.shape)}"
    if array.size <= _SHOWN_ELEMENTS:
        return f"{spec} {' '.join(map(str, array.flat))}"
    return f"{spec} sha256:{hashlib.sha256(array.data).hexdigest():.16}"


def _digest(message: Any) -> str:
    return f"sha256:{hashlib.sha256(message.SerializeToString()).hexdigest():.16}"


def _element(code: int) -> str:
    is_named = code in TensorProto.DataType.values()
    name = TensorProto.DataType.Name(code).lower() if is_named else str(code)
    return {"float": "float32", "double": "float64"}.get(name, name)


def _type(value: onnx.ValueInfoProto) -> str:
    if (kind := value.type.WhichOneof("value")) != "tensor_type":
        return str(kind or "unknown").removesuffix("_type")
    tensor = value.type.tensor_type
    lengths = [
        n.dim_value if n.HasField("dim_value") else n.dim_param or "?"
        for n in tensor.shape.dim
    ]
    shape = shape_text(lengths) if tensor.HasField("shape") else ""
    return _element(tensor.elem_type) + shape
