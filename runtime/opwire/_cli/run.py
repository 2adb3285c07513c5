"""`opwire run`."""

from pathlib import Path
from typing import Any

import click

from opwire._base.errors import InvalidInput
from opwire._base.files import as_path
from opwire._base.text import typed
from opwire._cli.debugging import debugging
from opwire._cli.generation import Settings, generation_options
from opwire._cli.run_program import (
    Files,
    is_for_arrays,
    program_options,
    run_program,
)
from opwire._cli.terminal import is_typed, piped_text, show


@click.command(context_settings={"allow_extra_args": True})
@click.argument("source", metavar="MODEL|PROGRAM")
@click.option(
    "-p",
    "--prompt",
    metavar="TEXT",
    type=typed,
    help="The text to continue.  [default: standard input]",
)
@click.option(
    "--chat", is_flag=True, help="Ask the prompt through the model's chat template."
)
@click.option(
    "--system", metavar="TEXT", type=typed, help="The system message; implies --chat."
)
@click.option(
    "-n",
    "--max-tokens",
    type=click.IntRange(min=0),
    default=128,
    help="Stop after this many tokens.",
)
@generation_options
@program_options
def run(
    source: str, prompt: str | None, chat: bool, system: str | None, **options: Any
) -> None:
    """Continue a prompt, or run a program on arrays.

    MODEL is a GGUF or .model file, or OWNER/REPO/FILE on the Hugging Face hub.
    PROGRAM is a saved program, an ONNX file or a bare graph, and takes --input and -o.

    \b
    opwire run smol.gguf -p "The capital of France is"
    opwire run mlp.opw --input x=x.npy -o out.npz
    """
    if extra := click.get_current_context().args:
        raise click.UsageError(
            f"unexpected argument {extra[0]!r}; a prompt goes in quotes after -p, and "
            "an array after --input NAME="
        )
    files = Files(options.pop("inputs"), options.pop("output"), options.pop("weights"))
    as_path(source)  # refuses one that cannot be looked up
    if (
        files.weights
        and prompt
        and not (files.inputs or files.output or options["graph"])
    ):
        source, options["graph"] = str(files.weights), Path(source)
    elif is_for_arrays(source, files):
        run_program(source, files, options)
        return
    settings = Settings(**options)
    if prompt is None and is_typed():
        raise click.UsageError("give a prompt with -p, or on standard input")
    model = settings.load(source)
    if prompt is None or prompt == "-":
        prompt = piped_text()
        if not prompt:
            raise InvalidInput("standard input is empty", remediation="give a prompt")
    if chat or system is not None:
        opening = [] if system is None else [{"role": "system", "content": system}]
        asked = [*opening, {"role": "user", "content": prompt}]
        ids = settings.chat_ids(model, asked)
    elif settings.variables:
        raise click.UsageError("--template-var is for the chat template; add --chat")
    else:
        ids = model.tokenizer.encode(prompt, max_ids=model.context)
    if prompt and not ids:
        raise InvalidInput("the model's vocabulary can spell no part of the prompt")
    pieces = settings.continuation(model, ids)
    with debugging(model, settings.profile):
        try:
            for text in pieces:
                show(text)
        finally:
            show("\n")
