"""`opwire convert`."""

from pathlib import Path

import click

import opwire
from _opwire_common.signals import tidy_if_terminated
from opwire._base.files import as_path, refuse_overwriting
from opwire._cli.options import PATH
from opwire._cli.own_ops import ops_option
from opwire._cli.reporting import named_lengths
from opwire._export import data_path, save_onnx
from opwire._onnx import data_files, is_onnx

_TYPES = ["q8_0", "f16", "bf16", "f32", "q4_0", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k"]


@click.command()
@click.argument("source", metavar="MODEL")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=PATH,
    required=True,
    help="The GGUF file, the program or the .onnx file to write.",
)
@click.option(
    "--type",
    "tensor_type",
    type=click.Choice(_TYPES, case_sensitive=False),
    help="How the matrices are stored.  [default: q8_0 in GGUF, else as they are]",
)
@click.option(
    "--dim",
    "dims",
    metavar="NAME=N",
    multiple=True,
    help="Fix a symbolic dimension of an ONNX model.",
)
@click.option(
    "--weights", type=PATH, help="A program's weights, to store in the ONNX file."
)
@ops_option
@tidy_if_terminated()
def convert(
    source: str,
    output: Path,
    tensor_type: str | None,
    dims: tuple[str, ...],
    weights: Path | None,
) -> None:
    """Convert a Llama or Mistral model, an ONNX file or a program.

    MODEL is a Hugging Face name or a folder with config.json and safetensors, which
    becomes GGUF. Or it is a .onnx file or a program, which becomes ONNX if the
    output's name ends in .onnx, and otherwise a program.

    \b
    opwire convert HuggingFaceTB/SmolLM2-135M-Instruct -o smol.gguf
    opwire convert model.onnx -o model.opw --type q8_0
    opwire convert model.opw -o model.onnx
    """
    path = as_path(source)
    is_import = is_onnx(path) and not path.is_dir()
    if dims and not is_import:
        raise click.UsageError("--dim is for an ONNX file")
    if weights and not is_onnx(output):
        raise click.UsageError("--weights is for writing an ONNX file")
    if is_import or _is_program(path):
        _convert_program(path, output, tensor_type, named_lengths(dims), weights)
    else:
        opwire.convert(source, output, tensor_type or "q8_0")
    click.echo(f"wrote {output} ({output.stat().st_size / 1e6:,.1f} MB)", err=True)


def _is_program(path: Path) -> bool:
    from opwire._base.files import map_file
    from opwire._program.file import is_program

    if path.suffix.lower() == ".opw" and not path.is_dir():
        return True
    return path.is_file() and is_program(map_file(path))


def _convert_program(
    source: Path,
    output: Path,
    tensor_type: str | None,
    dims: dict[str, int],
    weights: Path | None,
) -> None:
    if output.suffix.lower() in (".gguf", ".model"):
        raise click.UsageError(f"{output} would be a program, so end its name in .opw")
    if tensor_type and is_onnx(output):
        raise click.UsageError("--type is not for ONNX, which has no such types")
    for target in output, *[data_path(output)] * is_onnx(output):
        if target.exists():
            parts = source, *data_files(source), *filter(None, [weights])
            refuse_overwriting(
                target, parts, "the model being converted, or a part of it"
            )
    if is_onnx(source):
        program = opwire.from_onnx(source, dims=dims)
    else:
        program = opwire.load_program(source)
    if is_onnx(output):
        save_onnx(program, output, weights)
    else:
        (opwire.quantize(program, tensor_type) if tensor_type else program).save(output)
