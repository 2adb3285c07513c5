"""`opwire embed`."""

from pathlib import Path

import click

from _opwire_common.signals import tidy_if_terminated
from opwire._base.files import refuse_overwriting
from opwire._cli.options import PATH
from opwire._cli.own_ops import ops_option


@click.command()
@click.argument("source", metavar="MODEL")
@click.argument("graph", type=PATH)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=PATH,
    required=True,
    help="The file to write, which may be MODEL itself.",
)
@click.option(
    "--weights", type=PATH, help="A safetensors file of further weights for the graph."
)
@ops_option
@tidy_if_terminated()
def embed(source: str, graph: Path, output: Path, weights: Path | None) -> None:
    """Put a graph into a copy of a model.

    MODEL is a GGUF or .model file, in which all else stays as it was.
    GRAPH is a graph's bytes or their hex, or another model to take it from.
    """
    from opwire import embed_graph
    from opwire._program.binding import all_in_file

    refuse_overwriting(output, filter(None, [weights]), "where the weights come from")
    added = all_in_file(weights) if weights else None
    for path in embed_graph(source, graph, output, weights=added):
        click.echo(f"wrote {path}", err=True)
