"""From a model's file to its parts: a graph, and the weights that it reads."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import opwire_graph as ir
from opwire._errors import FileError, UnknownValue, Unsupported, listing
from opwire._files import map_file
from opwire._models.binder import bind_weights
from opwire._models.config import Config, read_config
from opwire._models.constants import PAIRED, derive_constants
from opwire._models.decoder import build_graph
from opwire._plan.caches import POSITIONS, TOKEN_IDS
from opwire._plan.wiring import wire
from opwire._weights.gguf import open_gguf
from opwire._weights.metadata import Contents, Metadata
from opwire._weights.names import gguf_name
from opwire._weights.tensor import Tensor, from_array


@dataclass(frozen=True, slots=True)
class Parts:
    file: Contents
    graph: ir.Graph
    weights_for: Callable[[int], Mapping[str, Tensor]]  # a text of so many tokens
    context: int  # that the model declares


def read_parts(
    path: str | os.PathLike[str], graph: ir.Graph | str | os.PathLike[str] | None
) -> Parts:
    file = open_gguf(path)
    config = read_config(file)
    weights = bind_weights(file, config)
    if embedding := weights.get("model.embed_tokens.weight"):
        weights.setdefault("lm_head.weight", embedding)  # no key marks a tied head
    short, long = (
        weights
        | {
            n: from_array(n, a)
            for n, a in derive_constants(config, long=is_long).items()
        }
        for is_long in (False, True)
    )
    rope = config.rope
    if graph is None:
        graph = build_graph(config)
        _refuse_unread(file, config, graph, short)
    elif isinstance(graph, str | os.PathLike):
        graph = _read_graph(Path(graph))
    if missing := [
        n for n in wire(graph, short).inputs if n not in (TOKEN_IDS, POSITIONS)
    ]:
        names = [
            gguf_name(n.removesuffix(PAIRED), config.family.name) or n for n in missing
        ]
        raise UnknownValue(
            f"{file.path}: the graph reads {listing(names)}, which the file lacks",
            remediation="check that the graph and the weights are of one model",
        )
    context = Metadata(file, f"{config.family.name}.").count("context_length")
    return Parts(
        file,
        graph,
        lambda n: long if rope.long and n > rope.trained else short,
        context,
    )


def _read_graph(path: Path) -> ir.Graph:
    try:
        return ir.deserialize(map_file(path)[:])
    except ir.DecodeError as error:
        raise FileError(f"{path}: not a valid graph: {error}") from error


def _refuse_unread(
    file: Contents, config: Config, graph: ir.Graph, weights: Mapping[str, Tensor]
) -> None:
    inputs = {name for node in graph.nodes for name in node.inputs}
    read = {weights[name].name for name in inputs & weights.keys()}
    read.update(config.rope.sources)
    if unread := [t.name for t in file.tensors.values() if t.name not in read]:
        raise Unsupported(
            f"{file.path}: the family's graph has no use for {listing(unread)}, so it "
            "would give wrong results",
            actual=unread,
        )
