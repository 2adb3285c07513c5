"""Turn an ONNX model into a program."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from opwire._base.arguments import whole_number
from opwire._base.errors import (
    ErrorContext,
    InvalidGraph,
    InvalidInput,
    ShapeMismatch,
    UnknownValue,
    Unsupported,
    listing,
)
from opwire._base.extras import extra
from opwire._base.files import as_path
from opwire._program.program import Program
from opwire._program.value import Value
from opwire._tensors.spec import Array, TensorSpec

with extra("onnx", "reading an ONNX model"):
    import onnx

    from opwire._onnx.graph import Clamping, Graph
    from opwire._onnx.nodes import OLDEST_OPSET, Nodes, Scope, opsets_of
    from opwire._onnx.reading import dtype_of, read_model, read_tensor


def import_model(
    model: "str | os.PathLike[str] | onnx.ModelProto", dims: Mapping[str, int] | None
) -> Program:
    path = None
    if not isinstance(model, onnx.ModelProto):
        model = read_model(path := as_path(model))
    name = (path.stem if path else model.graph.name) or "model"
    name = name.encode(errors="replace").decode() if isinstance(name, str) else "model"
    with ErrorContext(name):
        _check_model(model)
        refused: dict[str, None] = {}
        arrays = _initializers(model.graph, path, refused)
        inputs, symbols = _inputs(model.graph, arrays, refused)
        inputs = _bound(inputs, _checked_dims(dims or {}, symbols))
        clampings = list(Clamping)
        while True:
            graph = Graph(name, _names(model.graph), clampings[0])
            try:
                named, outputs = _convert(graph, model, path, inputs, arrays, refused)
                break
            except ShapeMismatch as error:
                left = {n for spec in inputs.values() if spec for n in spec.symbols}
                if same := _implied(error, left):
                    inputs = _bound(inputs, same)
                elif left and len(clampings) > 1:
                    del clampings[0]
                else:
                    error.remediation = _fix(left) or error.remediation
                    raise
        del model  # frees its weights before `finish` copies those it transposes
        return graph.finish(named, outputs)


def external_paths(path: Path) -> set[Path]:
    graph = read_model(path).graph
    tensors = [
        *graph.initializer,
        *(a.t for node in graph.node for a in node.attribute),
    ]
    entries = [entry for tensor in tensors for entry in tensor.external_data]
    names = {str(entry.value) for entry in entries if entry.key == "location"}
    return {path.parent / name for name in names if "\0" not in name}


def _fix(symbols: set[str]) -> str | None:
    advice = "fix some with `from_onnx(dims=...)` or `opwire convert --dim`"
    return f"the symbols are {listing(sorted(symbols))}: {advice}" if symbols else None


def _check_model(model: onnx.ModelProto) -> None:
    graph, newest = model.graph, onnx.defs.onnx_opset_version()
    if (opset := opsets_of(model).get("", 0)) > newest:
        raise Unsupported(
            f"the model has opset {opset}, and the onnx package knows up to {newest}",
            remediation="upgrade that package",
        )
    if not graph.output:
        raise InvalidGraph("the model has no output")
    if graph.sparse_initializer:
        raise Unsupported("the model has sparse weights", remediation="make them dense")
    nodes = [*graph.node, *(node for each in model.functions for node in each.node)]
    texts = [
        *_names(graph),
        *(t for n in nodes for t in (n.op_type, n.domain, *n.input)),
    ]
    if any(isinstance(text, bytes) for text in texts):  # as protobuf gives it then
        raise InvalidGraph("a name in the model is not UTF-8")


def _names(graph: onnx.GraphProto) -> set[str]:
    declared = {each.name for each in (*graph.input, *graph.initializer, *graph.output)}
    return declared | {name for node in graph.node for name in node.output}


def _initializers(
    graph: onnx.GraphProto, path: Path | None, refused: dict[str, None]
) -> dict[str, Array | None]:
    arrays: dict[str, Array | None] = {}
    read = {name for node in graph.node for name in node.input}
    read.update(each.name for each in graph.output)
    for tensor in graph.initializer:
        arrays[tensor.name] = None
        try:
            if tensor.name in read:
                arrays[tensor.name] = read_tensor(tensor, path)
        except Unsupported as error:
            refused[f"a weight with {error.args[0]}"] = None
    return arrays


def _inputs(
    graph: onnx.GraphProto, weights: Mapping[str, object], refused: dict[str, None]
) -> tuple[dict[str, TensorSpec | None], dict[str, str]]:
    """The inputs' specs, and our symbol for each of the file's named dimensions."""
    declared = [each for each in graph.input if each.name not in weights]
    named = [n.dim_param for each in declared for n in each.type.tensor_type.shape.dim]
    symbols = {n: n for n in named if isinstance(n, str) and n.isidentifier()}

    def symbol(text: str) -> str:
        if text not in symbols:
            word = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")
            word = word if word.isidentifier() else f"n_{word}"
            while word in symbols.values():
                word += "_"
            symbols[text] = word
        return symbols[text]

    specs: dict[str, TensorSpec | None] = {}
    for each in declared:
        tensor, specs[each.name] = each.type.tensor_type, None
        try:
            if (kind := each.type.WhichOneof("value")) != "tensor_type":
                raise Unsupported(f"the type {str(kind).removesuffix('_type')}")
            dtype = dtype_of(tensor.elem_type)
            if not tensor.HasField("shape"):
                raise Unsupported("no declared rank")
            shape = [
                (
                    n.dim_value
                    if n.HasField("dim_value") and n.dim_value >= 0
                    else symbol(str(n.dim_param.strip("?") or f"{each.name}[{axis}]"))
                )
                for axis, n in enumerate(tensor.shape.dim)
            ]
            specs[each.name] = TensorSpec(shape, dtype, role="input")
        except Unsupported as error:
            refused[f"the input {each.name!r} with {error.args[0]}"] = None
    return specs, symbols


def _checked_dims(dims: Mapping[str, int], symbols: dict[str, str]) -> dict[str, int]:
    if not isinstance(dims, Mapping):
        raise InvalidInput(f"dims is {type(dims).__name__}, expected a mapping by name")
    known = symbols | {symbol: symbol for symbol in symbols.values()}
    if unknown := [name for name in dims if name not in known]:
        raise UnknownValue(
            f"no input has the dimension {listing(unknown)}",
            remediation=f"the symbols are {listing([*symbols.values()])}",
        )
    return {known[name]: whole_number(name, n, least=0) for name, n in dims.items()}


def _bound(
    inputs: Mapping[str, TensorSpec | None], dims: Mapping[str, int]
) -> dict[str, TensorSpec | None]:
    return {name: spec and spec.bind(dims) for name, spec in inputs.items()}


def _implied(error: ShapeMismatch, symbols: set[str]) -> dict[str, int]:
    """An input's dimension that must equal another, or a number, for shapes to fit."""
    if isinstance(error.expected, tuple) and isinstance(error.actual, tuple):
        for pair in zip(error.expected[::-1], error.actual[::-1], strict=False):
            for kept, dropped in pair, pair[::-1]:
                is_plain = kept in symbols or (type(kept) is int and kept != 1)
                if is_plain and dropped in symbols and dropped != kept:
                    return {dropped: kept}
    return {}


def _convert(
    graph: Graph,
    model: onnx.ModelProto,
    path: Path | None,
    inputs: Mapping[str, TensorSpec | None],
    arrays: Mapping[str, Array | None],
    refused: dict[str, None],
) -> tuple[dict[str, Value], list[str]]:
    """Every value by the file's name for it, and the names of the outputs."""
    scope: Scope = {n: graph.input(n, s) if s else None for n, s in inputs.items()}
    scope |= {name: None if x is None else graph.array(x) for name, x in arrays.items()}
    nodes = Nodes(graph, model, path)
    nodes.convert(model.graph.node, scope, opsets_of(model))
    if missing := [*nodes.refused, *refused]:
        symbols = {n for spec in inputs.values() if spec for n in spec.symbols}
        advice = _fix(symbols) if any("symbolic" in m for m in missing) else None
        raise Unsupported(
            f"cannot import {'; '.join(missing)}",
            actual=missing,
            remediation=advice
            or f"export it with static control flow and shapes, at opset {OLDEST_OPSET}"
            " or later, or run it with onnxruntime",
        )
    outputs = list(dict.fromkeys(each.name for each in model.graph.output))
    named = {name: x for name, x in scope.items() if name and x is not None}
    if unknown := [name for name in outputs if name not in named]:
        raise UnknownValue(f"no node produces the output {listing(unknown)}")
    return named, outputs
