"""Put a model together from a file."""

import os
from collections.abc import Mapping
from pathlib import Path

import opwire_graph as ir
from opwire._errors import FileError, UnknownValue, Unsupported, listing
from opwire._executor import DEFAULT_CONTEXT, Executor
from opwire._files import map_file
from opwire._models import llama
from opwire._models.binder import bind_weights
from opwire._models.model import Model
from opwire._plan.caches import POSITIONS, TOKEN_IDS
from opwire._weights.gguf import GGUFFile, open_gguf
from opwire._weights.metadata import Metadata
from opwire._weights.tensor import Tensor


def load_model(
    path: str | os.PathLike[str],
    *,
    graph: ir.Graph | str | os.PathLike[str] | None = None,
    backend: str = "auto",
    threads: int | None = None,
    context: int | None = None,
) -> Model:
    """Open a GGUF model, to run its family's graph or the `graph` that is given.

    `context` is the most tokens that a prompt and its continuation may have together.
    It defaults to the model's own, or 8192 if that is less.
    """
    file = open_gguf(path)
    family = Metadata(file).string("general.architecture")
    if family != "llama":
        raise Unsupported(
            f"{file.path}: the architecture is {family!r}, and opwire runs 'llama'",
            actual=family,
        )
    config = llama.read_config(file)
    weights = bind_weights(file, config)
    if graph is None:
        graph = llama.build_graph(config)
        _refuse_unread(file, graph, weights)
    elif isinstance(graph, str | os.PathLike):
        graph = _read_graph(Path(graph))
    if context is None:
        context = min(config.context, DEFAULT_CONTEXT)
    executor = Executor(graph, weights, backend, threads, context)
    if missing := [
        n for n in executor.wiring.inputs if n not in (TOKEN_IDS, POSITIONS)
    ]:
        raise UnknownValue(
            f"{file.path}: the graph reads {listing(missing)}, which the file lacks",
            remediation="check that the graph and the weights are of one model",
        )
    return Model(file, graph, executor)


def _read_graph(path: Path) -> ir.Graph:
    try:
        return ir.deserialize(map_file(path)[:])
    except ir.DecodeError as error:
        raise FileError(f"{path}: not a valid graph: {error}") from error


def _refuse_unread(
    file: GGUFFile, graph: ir.Graph, weights: Mapping[str, Tensor]
) -> None:
    read = {name for node in graph.nodes for name in node.inputs}
    if unread := [tensor.name for name, tensor in weights.items() if name not in read]:
        raise Unsupported(
            f"{file.path}: the family's graph has no use for {listing(unread)}, so it "
            "would give wrong results",
            actual=unread,
        )
