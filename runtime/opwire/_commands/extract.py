"""`opwire extract`."""

from pathlib import Path

import click

from opwire._errors import FileError
from opwire._files import replacing


@click.command()
@click.argument("source", metavar="MODEL")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="The file to write.  [default: hex on standard output]",
)
@click.option("--hex", "as_hex", is_flag=True, help="Write the file as a line of hex.")
def extract(source: str, output: Path | None, as_hex: bool) -> None:
    """Take the graph out of a GGUF or .model file, building it where there is none."""
    import opwire_graph as ir
    from opwire import extract_graph

    graph = extract_graph(source)
    data = ir.serialize(graph)
    if output is None:
        click.echo(ir.hex_encode(data))
        return
    if output.exists() and Path(source).exists() and output.samefile(source):
        raise FileError(f"{output}: is the model", remediation="name another file")
    with replacing(output) as scratch:
        scratch.write_bytes(f"{ir.hex_encode(data)}\n".encode() if as_hex else data)
    click.echo(f"wrote {output} ({len(graph.nodes)} nodes)", err=True)
