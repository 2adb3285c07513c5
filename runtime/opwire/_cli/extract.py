"""`opwire extract`."""

from pathlib import Path

import click

from _opwire_common.signals import tidy_if_terminated
from opwire._base.files import replacing
from opwire._cli.options import PATH
from opwire._cli.terminal import show


@click.command()
@click.argument("source", metavar="MODEL")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=PATH,
    help="The file to write.  [default: hex on standard output]",
)
@click.option("--hex", "as_hex", is_flag=True, help="Write the file as a line of hex.")
@tidy_if_terminated()
def extract(source: str, output: Path | None, as_hex: bool) -> None:
    """Take the graph out of a model.

    MODEL is a GGUF or .model file. Where it embeds no graph, its family's is built.
    """
    import opwire_graph as ir
    from opwire._base.files import refuse_overwriting
    from opwire._formats.hub import locate
    from opwire._formats.model_file import files_of, open_model_file
    from opwire._models.graphs import graph_of

    file = open_model_file(locate(source))
    graph = graph_of(file)
    data = ir.serialize(graph)
    if output is None:
        show(f"{ir.hex_encode(data)}\n")
        return
    refuse_overwriting(output, files_of(file), "the model")
    with replacing(output) as scratch:
        scratch.write_bytes(f"{ir.hex_encode(data)}\n".encode() if as_hex else data)
    click.echo(f"wrote {output} ({len(graph.nodes)} nodes)", err=True)
