"""`opwire embed`."""

from pathlib import Path

import click

from _opwire_common.signals import tidy_if_terminated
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
@ops_option
@tidy_if_terminated()
def embed(source: str, graph: Path, output: Path) -> None:
    """Put a graph into a copy of a model.

    MODEL is a GGUF or .model file, in which all else stays as it was.
    GRAPH is a graph's bytes or their hex, or another model to take it from.
    """
    from opwire import embed_graph

    for path in embed_graph(source, graph, output):
        click.echo(f"wrote {path}", err=True)
