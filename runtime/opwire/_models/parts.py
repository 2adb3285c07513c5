"""From a model's file to its parts: a graph, and the weights that it reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import opwire_graph as ir
from opwire._base.errors import TRY_LLAMA_CPP, UnknownValue, Unsupported, listing
from opwire._families.dot_model_config import tensors_with_head
from opwire._families.weights import Weights, WeightsFor, read_weights
from opwire._formats.dot_model import DotModel
from opwire._formats.metadata import Contents, Metadata
from opwire._formats.model_file import ModelFile
from opwire._models.decoder import build_graph
from opwire._models.text.dot_model_vocabulary import tokenizer_keys
from opwire._plan.caches import POSITIONS, TOKEN_IDS
from opwire._run.executor import DEFAULT_CONTEXT
from opwire._tensors.tensor import Tensor


@dataclass(frozen=True, slots=True)
class Parts:
    file: ModelFile
    graph: ir.Graph
    weights_for: WeightsFor  # a text of so many tokens, which only LongRoPE minds
    context: int  # that the model declares
    text_keys: Callable[[], Contents]  # the tokenizer's, which may be slow to read


def assemble(file: ModelFile, graph: ir.Graph | None) -> Parts:
    """The parts for running `graph`, or with None the family's own."""
    if isinstance(file, DotModel):
        return _assemble_dot_model(file, graph)
    weights = read_weights(file)
    graph = _fitting(weights, graph)
    context = Metadata(file, f"{weights.config.family.name}.").count("context_length")
    return Parts(file, graph, weights.for_length, context, lambda: file)


def _assemble_dot_model(file: DotModel, graph: ir.Graph | None) -> Parts:
    context = Metadata(file).count(
        "architecture.max_position_embeddings", DEFAULT_CONTEXT
    )
    text_keys = cache(lambda: tokenizer_keys(file))
    tensors = tensors_with_head(file)
    if graph is not None and not _missing(graph, tensors):  # the config has no say
        return Parts(file, graph, lambda _: tensors, context, text_keys)
    weights = read_weights(file)
    return Parts(file, _fitting(weights, graph), weights.for_length, context, text_keys)


def _fitting(weights: Weights, graph: ir.Graph | None) -> ir.Graph:
    """`graph`, or the family's, once it is known to agree with the weights."""
    if graph is None:
        graph = build_graph(weights.config)
        _refuse_unread(weights.keys, graph, weights.short, weights.config.rope.sources)
    if missing := _missing(graph, weights.short):
        names = [*dict.fromkeys(map(weights.stored_name, missing))]
        raise UnknownValue(
            f"{weights.keys.path}: the graph reads {listing(names)}, which the file "
            "lacks",
            expected=names,
            remediation="check that the graph and the weights are of one model",
        )
    return graph


def _missing(graph: ir.Graph, weights: Mapping[str, Tensor]) -> list[str]:
    known = {POSITIONS, TOKEN_IDS, *weights}
    known.update(name for node in graph.nodes for name in node.outputs)
    read = dict.fromkeys(name for node in graph.nodes for name in node.inputs)
    return [name for name in read if name not in known]


def _refuse_unread(
    file: Contents,
    graph: ir.Graph,
    weights: Mapping[str, Tensor],
    in_constants: tuple[str, ...],
) -> None:
    inputs = {name for node in graph.nodes for name in node.inputs}
    read = {weights[name].name for name in inputs & weights.keys()}
    read.update(file.tensors[name].name for name in in_constants)
    if unread := [t.name for t in file.tensors.values() if t.name not in read]:
        raise Unsupported(
            f"{file.path}: the family's graph has no use for {listing(unread)}, so it "
            "would give wrong results",
            actual=unread,
            remediation=TRY_LLAMA_CPP,
        )
