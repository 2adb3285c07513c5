"""Put a model together from a file."""

import os

import opwire_graph as ir
from opwire._executor import DEFAULT_CONTEXT
from opwire._models.model import Model
from opwire._models.parts import read_parts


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
    parts = read_parts(path, graph)
    if context is None:
        context = min(parts.context, DEFAULT_CONTEXT)
    return Model(parts, backend, threads, context)
