"""Open a file that holds a graph: a program, a model, or the bare graph."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import opwire_graph as ir
from opwire._base.errors import FileError, InvalidInput, MissingDependency, OpwireError
from opwire._base.files import map_file
from opwire._formats.hub import locate
from opwire._formats.model_file import ModelFile, is_model, open_model_file
from opwire._models.graphs import chosen_graph, read_graph
from opwire._models.parts import Parts, assemble
from opwire._onnx import from_onnx, is_onnx
from opwire._plan.contract import Contract
from opwire._plan.packages import portable_graph
from opwire._program.file import is_program
from opwire._program.program import Program, read_program
from opwire._run.executor import DEFAULT_CONTEXT
from opwire._tensors.tensor import Tensor

_HALIDE_VERSION = b"\6\0\0\0" + b"18.0.1\0"  # as a FlatBuffers string


@dataclass(frozen=True, slots=True)
class Subject:
    kind: Literal["graph", "program", "model", "onnx"]
    graph: ir.Graph
    program: Program | None = None
    weights: Mapping[str, Tensor] = field(default_factory=dict)  # a model's
    context: int = DEFAULT_CONTEXT
    about: Mapping[str, str] = field(default_factory=dict)  # a model's file
    parts: Parts | None = None  # a model's
    outline: Mapping[str, dict[str, str]] = field(
        default_factory=dict
    )  # an ONNX file's

    def contract_within(self, limit: int | None) -> Contract:
        """The file's contract, with `limit`, if there is one, as the memory limit."""
        own = self.program.contract if self.program else Contract()
        return own if limit is None else replace(own, max_memory_bytes=limit)


def open_subject(
    source: str, graph: Path | None = None, *, any_type: bool = False
) -> Subject:
    """Open a file, detecting its kind by content. `graph` replaces a model's own."""
    path = locate(source)
    data = map_file(path)
    if graph and not is_model(data):
        raise InvalidInput(f"{path}: is not a model, so it takes no other graph")
    if _holds_onnx(path):
        program = from_onnx(path)
        return Subject("program", program.graph, program)
    if is_pipeline(path):
        problem = f"{path}: is a Halide pipeline, not a graph, a program or a model"
        raise InvalidInput(
            problem, remediation="`opwire inspect` shows it; Halide runs it"
        )
    if is_program(data):
        program = read_program(path)
        return Subject("program", portable_graph(program.graph), program)
    if is_model(data):
        file = open_model_file(path, any_type=any_type)
        parts = assemble(file, chosen_graph(file, graph))
        context = min(parts.context, DEFAULT_CONTEXT)
        about = _about(file, parts.context)
        weights = parts.weights_for(1)
        return Subject("model", parts.graph, None, weights, context, about, parts)
    return Subject("graph", read_graph(path))


def open_to_show(*paths: Path) -> list[Subject]:
    """Open files to look at, whether or not they can run.

    If one is an ONNX model that cannot be imported, every ONNX model among them is
    shown by its own nodes, so that they can be compared.
    """
    subjects, refusals = {}, {}
    for path in paths:
        try:
            subjects[path] = open_subject(str(path), any_type=True)
        except OpwireError as error:
            if isinstance(error, FileError | MissingDependency) or not _holds_onnx(
                path
            ):
                raise
            error.graph = None
            refusals[path] = {"not imported": str(error)}
    for path in filter(_holds_onnx, paths if refusals else ()):
        from opwire._onnx.outline import outline

        graph, parts = outline(path)
        about = refusals.get(path, {})
        subjects[path] = Subject("onnx", graph, about=about, outline=parts)
    return [subjects[path] for path in paths]


def _holds_onnx(path: Path) -> bool:
    with map_file(path) as data:
        return is_onnx(path) and not (is_program(data) or is_model(data))


def _about(file: ModelFile, context: int) -> dict[str, str]:
    family = file.metadata.get("general.architecture", file.metadata.get("model_type"))
    tensors = file.tensors.values()
    types = Counter(tensor.type for tensor in tensors).most_common()
    return {
        "architecture": family if isinstance(family, str) else "not given",
        "parameters": f"{sum(math.prod(tensor.shape) for tensor in tensors):,}",
        "tensors": ", ".join(f"{count} {kind}" for kind, count in types),
        "context": f"{context:,}",
    }


def is_pipeline(path: Path) -> bool:
    """Halide writes no identifier, so its files are known by their version, or name."""
    with map_file(path) as data:
        if is_model(data) or is_program(data):
            return False
        is_marked = data[4:8] == b"HLDE" or data.find(_HALIDE_VERSION) >= 0
    if not is_marked and path.suffix.lower() != ".hlpipe":
        return False
    try:  # a graph may hold those bytes too, as an id or a name
        read_graph(path)
    except FileError:
        return True
    return False
