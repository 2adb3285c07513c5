"""From a model's file to its parts: a graph, and the weights that it reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache

import opwire_graph as ir
from opwire._base.errors import TRY_LLAMA_CPP, UnknownValue, Unsupported, listing
from opwire._formats.dot_model import DotModel
from opwire._formats.metadata import Contents, Metadata
from opwire._formats.model_file import ModelFile
from opwire._formats.names import EMBEDDING, HEAD, gguf_name
from opwire._formats.sizes import stack_of
from opwire._models.binder import bind_weights
from opwire._models.config import Config, read_config
from opwire._models.constants import PAIRED, derive_constants
from opwire._models.decoder import build_graph
from opwire._models.dot_model_config import decoder_keys, tensors_with_head
from opwire._models.text.dot_model_vocabulary import tokenizer_keys
from opwire._plan.caches import POSITIONS, TOKEN_IDS
from opwire._run.executor import DEFAULT_CONTEXT
from opwire._tensors.tensor import Tensor, from_array

WeightsFor = Callable[[int], Mapping[str, Tensor]]


@dataclass(frozen=True, slots=True)
class Parts:
    graph: ir.Graph
    weights_for: WeightsFor  # a text of so many tokens, which only LongRoPE minds
    context: int  # that the model declares
    text_keys: Callable[[], Contents]  # the tokenizer's, which may be slow to read


def assemble(file: ModelFile, graph: ir.Graph | None) -> Parts:
    """The parts for running `graph`, or with None the family's own."""
    if isinstance(file, DotModel):
        return _assemble_dot_model(file, graph)
    config = read_config(file)
    family = config.family
    weights = bind_weights(file, config)
    if EMBEDDING in weights:
        weights.setdefault(HEAD, weights[EMBEDDING])  # no key marks a tied head

    def stored_name(name: str) -> str:
        name = gguf_name(name, family.name) or gguf_name(name) or name
        return stack_of(name) if family.stacked else name

    graph, weights_for = _complete(file, config, weights, graph, stored_name)
    context = Metadata(file, f"{family.name}.").count("context_length")
    return Parts(graph, weights_for, context, lambda: file)


def _assemble_dot_model(file: DotModel, graph: ir.Graph | None) -> Parts:
    context = Metadata(file).count(
        "architecture.max_position_embeddings", DEFAULT_CONTEXT
    )
    text_keys = cache(lambda: tokenizer_keys(file))
    tensors = tensors_with_head(file)
    if graph is not None and not _missing(graph, tensors):  # the config has no say
        return Parts(graph, lambda _: tensors, context, text_keys)

    as_gguf = decoder_keys(file)
    config = read_config(as_gguf)
    config = replace(config, family=replace(config.family, paired_rows=False))
    weights = bind_weights(as_gguf, config)
    return Parts(*_complete(as_gguf, config, weights, graph, str), context, text_keys)


def _complete(
    file: Contents,
    config: Config,
    weights: dict[str, Tensor],
    graph: ir.Graph | None,
    stored_name: Callable[[str], str],
) -> tuple[ir.Graph, WeightsFor]:
    """Add the constants and a graph, and check that graph and weights agree."""

    def with_constants(long: bool) -> dict[str, Tensor]:
        constants = derive_constants(config, long=long)
        return weights | {name: from_array(name, x) for name, x in constants.items()}

    rope = config.rope
    short = with_constants(long=False)
    long = with_constants(long=True) if rope.long else short
    if graph is None:
        graph = build_graph(config)
        _refuse_unread(file, graph, weights, rope.sources)
    if missing := _missing(graph, short):
        names = [*dict.fromkeys(stored_name(n.removesuffix(PAIRED)) for n in missing)]
        raise UnknownValue(
            f"{file.path}: the graph reads {listing(names)}, which the file lacks",
            expected=names,
            remediation="check that the graph and the weights are of one model",
        )
    return graph, lambda tokens: long if tokens > rope.trained else short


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
