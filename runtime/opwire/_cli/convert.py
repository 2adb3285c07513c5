"""`opwire convert`."""

import warnings
from pathlib import Path

import click

import opwire
from _opwire_common.signals import tidy_if_terminated
from _opwire_common.text import printable
from opwire._cli.options import PATH


@click.command()
@click.argument("source", metavar="MODEL")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=PATH,
    required=True,
    help="The GGUF file to write.",
)
@click.option(
    "--type",
    "tensor_type",
    type=click.Choice(["q8_0", "f16", "bf16", "f32"], case_sensitive=False),
    default="q8_0",
    help="How the matrices are stored.",
)
@tidy_if_terminated()
def convert(source: str, output: Path, tensor_type: str) -> None:
    """Convert a Llama or Mistral model to GGUF.

    MODEL is a Hugging Face name, or a folder with config.json and safetensors.

    \b
    opwire convert HuggingFaceTB/SmolLM2-135M-Instruct -o smol.gguf
    """
    with warnings.catch_warnings(record=True) as caught:
        opwire.convert(source, output, tensor_type)
    for warning in caught:
        click.echo(printable(f"opwire: warning: {warning.message}"), err=True)
    click.echo(f"wrote {output} ({output.stat().st_size / 1e6:,.1f} MB)", err=True)
