"""Take a model's file apart into a graph and the weights that it reads."""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import opwire_graph as ir
from opwire._base.errors import (
    TRY_LLAMA_CPP,
    ShapeMismatch,
    UnknownValue,
    Unsupported,
    listing,
)
from opwire._families.dot_model_config import tensors_with_head
from opwire._families.weights import Weights, WeightsFor, read_weights
from opwire._formats.dot_model import DotModel
from opwire._formats.metadata import Contents, Metadata
from opwire._formats.model_file import ModelFile
from opwire._models.decoder import LOGITS, build_graph
from opwire._models.text.dot_model_vocabulary import tokenizer_keys
from opwire._plan.caches import POSITIONS, TOKEN_IDS
from opwire._plan.contract import Contract
from opwire._plan.wiring import wire
from opwire._program.program import Program
from opwire._run.executor import DEFAULT_CONTEXT
from opwire._run.unpacking import weight_spec
from opwire._tensors.spec import TensorSpec
from opwire._tensors.tensor import Tensor


@dataclass(frozen=True, slots=True)
class Parts:
    file: ModelFile
    graph: ir.Graph
    weights_for: WeightsFor  # by the text's length, which matters only to LongRoPE
    context: int  # that the model declares
    text_keys: Callable[[], Contents]  # the tokenizer's, which may be slow to read
    added: Mapping[str, Tensor] = field(default_factory=dict)  # weights not in the file


def assemble(
    file: ModelFile, graph: ir.Graph | None, added: Mapping[str, Tensor] | None = None
) -> Parts:
    """The parts for running `graph`, or with None the family's own.

    `added` weights join those of the file, or replace them.
    """
    added = added or {}
    if isinstance(file, DotModel):
        parts = _assemble_dot_model(file, graph, added)
    else:
        weights = read_weights(file)
        graph = _fitting(weights, graph, added)
        keys = Metadata(file, f"{weights.config.family.name}.")
        context = keys.count("context_length")
        parts = Parts(file, graph, weights.for_length, context, lambda: file)
    return _with_added(parts, added) if added else parts


def as_program(parts: Parts) -> Program:
    """A program of T tokens, or of one where the graph's shapes allow no more."""
    stored = parts.weights_for(1).items()
    weights = {n: weight_spec(t) for n, t in stored if n not in parts.added}
    wiring = wire(parts.graph, {*weights, *parts.added})

    def of_length(tokens: int | str) -> Program:
        inputs = dict.fromkeys(wiring.inputs, TensorSpec([tokens], "int64"))
        name = parts.file.path.stem
        empty = Program(name, inputs, {}, Contract(), weights, parts.added, wiring)
        return empty.with_graph(parts.graph, outputs=[LOGITS])

    try:
        of_length(2)  # a symbol alone leaves some checks for a run
        return of_length("T")
    except ShapeMismatch:
        return of_length(1)


def _with_added(parts: Parts, added: Mapping[str, Tensor]) -> Parts:
    read = {name for node in parts.graph.nodes for name in node.inputs}
    if unread := [name for name in added if name not in read]:
        raise UnknownValue(
            f"the graph reads no weight {listing(unread)}",
            actual=unread,
            remediation="graphs use Hugging Face's names, as `opwire inspect` shows",
        )
    # The runner knows each set of weights by its identity.
    sets = map(parts.weights_for, (1, sys.maxsize))
    joined = {id(weights): {**weights, **added} for weights in sets}
    return replace(
        parts, weights_for=lambda n: joined[id(parts.weights_for(n))], added=added
    )


def _assemble_dot_model(
    file: DotModel, graph: ir.Graph | None, added: Mapping[str, Tensor]
) -> Parts:
    context = Metadata(file).count(
        "architecture.max_position_embeddings", DEFAULT_CONTEXT
    )
    text_keys = cache(lambda: tokenizer_keys(file))
    tensors = tensors_with_head(file)
    if graph is not None and not _missing(graph, {*tensors, *added}):
        return Parts(file, graph, lambda _: tensors, context, text_keys)  # no config
    weights = read_weights(file)
    graph = _fitting(weights, graph, added)
    return Parts(file, graph, weights.for_length, context, text_keys)


def _fitting(
    weights: Weights, graph: ir.Graph | None, added: Iterable[str]
) -> ir.Graph:
    """`graph`, or the family's, once it is known to agree with the weights."""
    if graph is None:
        graph = build_graph(weights.config)
        _refuse_unread(weights.keys, graph, weights.short, weights.config.rope.sources)
    if missing := _missing(graph, {*weights.short, *added}):
        names = [*dict.fromkeys(map(weights.stored_name, missing))]
        raise UnknownValue(
            f"{weights.keys.path}: the graph reads {listing(names)}, which the file "
            "lacks",
            expected=names,
            remediation="check that the graph and the weights are of one model",
        )
    return graph


def _missing(graph: ir.Graph, weights: Iterable[str]) -> list[str]:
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
