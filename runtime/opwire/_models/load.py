"""Put a model together from a file."""

import opwire_graph as ir
from opwire._formats.hub import locate
from opwire._formats.model_file import open_model_file
from opwire._models.graphs import Added, Location, chosen_graph
from opwire._models.model import Model
from opwire._models.parts import assemble
from opwire._program.binding import as_tensors


def load_model(
    path: Location,
    *,
    graph: ir.Graph | Location | None = None,
    weights: Added = None,
    backend: str = "auto",
    threads: int | None = None,
    context: int | None = None,
    max_memory_bytes: int | None = None,
    cache_type: str = "float32",
    check_finite: bool = False,
) -> Model:
    """Open a GGUF or `.model` file, by its path or as OWNER/REPO/FILE on the hub.

    It runs `graph`, or else the graph embedded in the file, or else its family's.
    `weights` are arrays by name, which join those of the file or replace them.
    `context` is the most tokens that a prompt and its continuation may have together.
    It defaults to the model's own, or 8192 if that is less. A model whose plan needs
    more than `max_memory_bytes`, with its caches full, is refused. A `cache_type` of
    "float16" halves the caches. `check_finite` is as for a `Session`.
    """
    file = open_model_file(locate(path))
    parts = assemble(file, chosen_graph(file, graph), as_tensors("weights", weights))
    return Model(
        parts, backend, threads, context, max_memory_bytes, cache_type, check_finite
    )
