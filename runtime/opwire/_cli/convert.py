"""`opwire convert`."""

from pathlib import Path

import click
from click.core import ParameterSource

import opwire
from _opwire_common.signals import tidy_if_terminated
from opwire._base.files import as_path, refuse_overwriting
from opwire._cli.options import PATH
from opwire._cli.reporting import named_lengths
from opwire._onnx import data_files, is_onnx


@click.command()
@click.argument("source", metavar="MODEL")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=PATH,
    required=True,
    help="The GGUF file or the program to write.",
)
@click.option(
    "--type",
    "tensor_type",
    type=click.Choice(["q8_0", "f16", "bf16", "f32"], case_sensitive=False),
    default="q8_0",
    help="How the matrices are stored.",
)
@click.option(
    "--dim",
    "dims",
    metavar="NAME=N",
    multiple=True,
    help="Fix a symbolic dimension of an ONNX model.",
)
@tidy_if_terminated()
def convert(source: str, output: Path, tensor_type: str, dims: tuple[str, ...]) -> None:
    """Convert a Llama or Mistral model, or an ONNX file.

    MODEL is a Hugging Face name or a folder with config.json and safetensors, which
    becomes GGUF; or a file whose name ends in .onnx, which becomes a program.

    \b
    opwire convert HuggingFaceTB/SmolLM2-135M-Instruct -o smol.gguf
    opwire convert model.onnx -o model.opw
    """
    if is_onnx(path := as_path(source)) and not path.is_dir():
        _import(path, output, named_lengths(dims))
    elif dims:
        raise click.UsageError("--dim is for an ONNX file")
    else:
        opwire.convert(source, output, tensor_type)
    click.echo(f"wrote {output} ({output.stat().st_size / 1e6:,.1f} MB)", err=True)


def _import(source: Path, output: Path, dims: dict[str, int]) -> None:
    given = click.get_current_context().get_parameter_source("tensor_type")
    if given is ParameterSource.COMMANDLINE:
        raise click.UsageError("--type is for GGUF; a program keeps the file's types")
    if output.suffix.lower() in (".onnx", ".gguf", ".model"):
        raise click.UsageError(f"{output} would be a program, so end its name in .opw")
    if output.exists():
        parts = source, *data_files(source)
        refuse_overwriting(output, parts, "the model being converted, or a part of it")
    opwire.from_onnx(source, dims=dims).save(output)
