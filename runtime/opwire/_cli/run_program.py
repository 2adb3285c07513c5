"""`opwire run` for a program or a bare graph: arrays in, arrays out."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click
from click.core import ParameterSource

from _opwire_common.signals import tidy_if_terminated
from _opwire_common.text import printable
from opwire._base.files import map_file, refuse_overwriting, replacing
from opwire._cli.debugging import debugging
from opwire._cli.options import PATH
from opwire._cli.reporting import asking_for, echo_json, named
from opwire._onnx import data_files, is_onnx

if TYPE_CHECKING:
    from opwire._program.session import Session
    from opwire._tensors.spec import Array

_F = TypeVar("_F", bound=Callable[..., Any])
_GENERAL_OPTIONS = ("source", "max_memory", "ops", "profile", "rounds", "style")
_SESSION_OPTIONS = (
    "backend",
    "threads",
    "seed",
    "context",
    "cache_type",
    "check_finite",
)


class Files(NamedTuple):
    inputs: tuple[str, ...]
    output: Path | None
    weights: Path | None

    def input_paths(self) -> dict[str, Path]:
        texts = named(self.inputs, "--input")
        return {name: Path(text) for name, text in texts.items()}


input_option = click.option(
    "--input",
    "inputs",
    metavar="NAME=FILE",
    multiple=True,
    help="An input of a program, from a .npy file. Give one for each.",
)
weights_option = click.option(
    "--weights", type=PATH, help="A program's weights: a GGUF or safetensors file."
)


def program_options(command: _F) -> _F:
    """Add an option for each field of `Files`."""
    output = click.option(
        "-o",
        "--output",
        type=PATH,
        help="The file for a program's results: .npz, or .npy if there is one.",
    )
    return input_option(output(weights_option(command)))


def is_for_arrays(source: str, files: Files) -> bool:
    if any(files) or is_onnx(Path(source)):
        return True
    from opwire._formats.model_file import is_model

    if not Path(source).is_file() or is_model(data := map_file(Path(source))):
        return False
    from opwire._program.file import is_program  # which a model need not wait for

    return is_program(data)


def open_program(
    source: str, files: Files, options: Mapping[str, Any]
) -> tuple["Session", dict[str, "Array"]]:
    """A session with those of the `options` that are for one, and its inputs."""
    from opwire._formats.npy import load_array
    from opwire._inspect.subject import open_subject
    from opwire._program.session import Session

    subject = open_subject(source)
    settings: dict[str, Any] = {"context": subject.context}
    settings |= {k: options[k] for k in _SESSION_OPTIONS if options.get(k) is not None}
    settings["contract"] = subject.contract_within(options.get("max_memory"))
    settings["weights"] = files.weights or subject.weights
    arrays = {name: load_array(path) for name, path in files.input_paths().items()}
    return Session(subject.program or subject.graph, **settings), arrays


def run_program(source: str, files: Files, options: Mapping[str, Any]) -> None:
    """The run's record goes to standard output."""
    from opwire._formats.npy import save_array, save_arrays
    from opwire._tensors.spec import TensorSpec

    refuse_text_options()
    if (output := files.output) is None:
        raise click.UsageError("name a file for the results, with -o FILE.npz")
    read = filter(None, (Path(source), *files.input_paths().values(), files.weights))
    refuse_overwriting(output, read, "a file that the run reads")
    if output.exists():
        refuse_overwriting(output, data_files(Path(source)), "a part of the model")

    with tidy_if_terminated(), replacing(output) as scratch, asking_for("FILE.npy"):
        session, arrays = open_program(source, files, options)
        with debugging(session, options["profile"]) as times:
            results, record = session.run_recorded(arrays, digests=True)
        if output.suffix.lower() != ".npy":
            save_arrays(scratch, results)
        elif len(results) == 1:
            save_array(scratch, *results.values())
        else:
            raise click.UsageError(
                f"a .npy file holds one array, and there are {len(results)} results; "
                "use -o FILE.npz"
            )
    for name, array in results.items():
        spec = TensorSpec(array.shape, array.dtype)
        click.echo(printable(f"wrote {name}, {spec}, to {output}"), err=True)
    echo_json(record.to_dict() | ({"profile": times.to_dict()} if times else {}))


def refuse_text_options() -> None:
    context = click.get_current_context()
    allowed = (*_GENERAL_OPTIONS, *Files._fields, *_SESSION_OPTIONS)
    for option in context.command.params:
        name = option.name or ""
        is_given = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if is_given and name not in allowed:
            raise click.UsageError(
                f"{option.opts[-1]} is for text, not for a program; --input, -o and "
                "--weights are for arrays, and text goes to standard output"
            )
