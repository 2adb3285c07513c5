"""Turn an ONNX model into a program."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from opwire._base.arguments import whole_number
from opwire._base.errors import (
    ErrorContext,
    InvalidGraph,
    InvalidInput,
    OpwireError,
    ShapeMismatch,
    UnknownValue,
    Unsupported,
    listing,
)
from opwire._base.extras import extra
from opwire._base.files import as_path
from opwire._base.limits import ONNX_ATTEMPTS
from opwire._program.program import Program
from opwire._program.value import Value
from opwire._tensors.spec import Array, TensorSpec
from opwire._tensors.symbolic import Dim, bind

with extra("onnx", "reading an ONNX model"):
    import onnx

    from opwire._onnx.branches import Guesses
    from opwire._onnx.graph import Graph
    from opwire._onnx.nodes import OLDEST_OPSET, Nodes, Scope, opsets_of
    from opwire._onnx.reading import dtype_of, read_model, read_weights
    from opwire._onnx.traversal import all_nodes, defined_in, subgraphs

# What exporters call any dimension that they know nothing of.
_PLACEHOLDERS = ("", "?", "*", "-1", "none", "null", "unk", "unknown", "dynamic")
_ADVICE = {
    "older than": f"convert it to opset {OLDEST_OPSET} with onnx.version_converter",
    "only a run can tell": "make the inputs that fix shapes initializers",
    "Loop": "export it with its loops unrolled, or one step of them",
    "training mode": "export it for inference",
    "com.microsoft.": "take the model from before onnxruntime optimized it",
}


def import_model(
    model: "str | os.PathLike[str] | onnx.ModelProto", dims: Mapping[str, int] | None
) -> Program:
    path, apart = None, dict[int, memoryview]()
    if not isinstance(model, onnx.ModelProto):
        model = read_model(path := as_path(model), apart)
    name = (path.stem if path else model.graph.name) or "model"
    name = name.encode(errors="replace").decode() if isinstance(name, str) else "model"
    with ErrorContext(name):
        _check_model(model)
        refused: dict[str, None] = {}
        arrays = read_weights(model.graph, path, refused, apart)
        inputs, symbols = _inputs(model.graph, arrays, refused)
        inputs = _bound(inputs, _checked_dims(dims or {}, symbols))
        guesses, errors = Guesses(), list[OpwireError]()
        while True:
            graph = Graph(name, _names(model.graph))
            nodes = Nodes(graph, model, path, guesses)
            guesses.restart()
            try:
                named, outputs = _convert(graph, nodes, model, inputs, arrays, refused)
            except (ShapeMismatch, InvalidGraph, Unsupported) as error:
                if not _implied(graph.equalities):
                    errors.append(error)
                    if len(errors) == ONNX_ATTEMPTS or not guesses.revise():
                        raise errors[0] from errors[0].__cause__
                    graph.discard()
                    continue
            if not (same := _implied(graph.equalities)):
                break
            inputs = _bound(inputs, same)
            graph.discard()
        del model  # frees any weights that are not mapped, before `finish` copies some
        del nodes, errors
        program = graph.finish(named, outputs)
        graph.discard()
        return program


def external_paths(path: Path) -> set[Path]:
    graph = read_model(path).graph
    nodes = [*all_nodes(graph.node)]
    graphs = [graph, *(inner for node in nodes for inner in subgraphs(node))]
    tensors = [
        *(tensor for each in graphs for tensor in each.initializer),
        *(attribute.t for node in nodes for attribute in node.attribute),
    ]
    entries = [entry for tensor in tensors for entry in tensor.external_data]
    names = {str(entry.value) for entry in entries if entry.key == "location"}
    return {path.parent / name for name in names if "\0" not in name}


def _advice(missing: Sequence[str], symbols: Collection[str]) -> str:
    text = " ".join(missing)
    ways = [way for words, way in _ADVICE.items() if words in text]
    if symbols and "symbolic" in text:
        fix = "fix some with `from_onnx(dims=...)` or `opwire convert --dim`"
        ways.insert(0, f"the symbols are {listing(sorted(symbols))}: {fix}")
    if not ways or any(" " not in item and "Loop" not in item for item in missing):
        ways.append(
            "cut out the part that can be imported with onnx.utils.extract_model, or "
            "run the model with onnxruntime"
        )
    return "; ".join(ways)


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
        *(t for n in all_nodes(nodes) for t in (n.op_type, n.domain, *n.input)),
    ]
    if any(isinstance(text, bytes) for text in texts):  # as protobuf gives it then
        raise InvalidGraph("a name in the model is not UTF-8")


def _names(graph: onnx.GraphProto) -> set[str]:
    return defined_in(graph) | {each.name for each in graph.output}


def _inputs(
    graph: onnx.GraphProto, weights: Mapping[str, object], refused: dict[str, None]
) -> tuple[dict[str, TensorSpec | None], dict[str, str]]:
    """The inputs' specs, and our symbol for each of the file's named dimensions."""
    declared = [each for each in graph.input if each.name not in weights]
    named = [n.dim_param for each in declared for n in each.type.tensor_type.shape.dim]
    named = [n for n in map(str, named) if n.strip("?").lower() not in _PLACEHOLDERS]
    symbols: dict[str, str] = {n: n for n in named if n.isidentifier()}

    def length(dim: onnx.TensorShapeProto.Dimension, place: str) -> int | str:
        if dim.HasField("dim_value") and dim.dim_value >= 0:
            return int(dim.dim_value)
        text: str = dim.dim_param if dim.dim_param in named else place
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
            axes = enumerate(tensor.shape.dim)
            shape = [length(n, f"{each.name}[{axis}]") for axis, n in axes]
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


def _implied(equalities: Iterable[tuple[Dim, Dim]]) -> dict[str, Dim]:
    """The inputs' dimensions that must equal another, or a number."""
    same: dict[Any, Any] = {}
    for pair in equalities:
        sides: list[Any] = [bind(n, same) for n in pair]
        for dropped, kept in sides, sides[::-1]:
            is_plain = type(kept) is int or str(kept).isidentifier()
            if is_plain and str(dropped).isidentifier() and dropped != kept:
                same = {name: bind(n, {dropped: kept}) for name, n in same.items()}
                same[dropped] = kept
                break
    return same


def _convert(
    graph: Graph,
    nodes: Nodes,
    model: onnx.ModelProto,
    inputs: Mapping[str, TensorSpec | None],
    arrays: Mapping[str, Array | None],
    refused: dict[str, None],
) -> tuple[dict[str, Value], list[str]]:
    """Every value by the file's name for it, and the names of the outputs."""
    scope = Scope({n: graph.input(n, s) if s else None for n, s in inputs.items()})
    scope |= {n: None if x is None else graph.stored(x) for n, x in arrays.items()}
    nodes.convert(model.graph.node, scope, opsets_of(model))
    if missing := [*(nodes.refused | refused)]:
        symbols = {n for spec in inputs.values() if spec for n in spec.symbols}
        raise Unsupported(
            f"cannot import {'; '.join(missing)}",
            actual=missing,
            remediation=_advice(missing, symbols),
        )
    outputs = list(dict.fromkeys(each.name for each in model.graph.output))
    named = {name: x for name, x in scope.items() if name and x is not None}
    if unknown := [name for name in outputs if name not in named]:
        raise UnknownValue(f"no node produces the output {listing(unknown)}")
    return named, outputs
