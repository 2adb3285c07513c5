"""`opwire run`."""

import sys
from pathlib import Path

import click

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("path", metavar="MODEL", type=_PATH)
@click.option("-p", "--prompt", required=True, help="The text to continue.")
@click.option(
    "--chat", is_flag=True, help="Ask the prompt through the model's chat template."
)
@click.option("-n", "--max-tokens", default=128, help="Stop after this many tokens.")
@click.option("--temperature", default=0.0, help="0 always takes the likeliest token.")
@click.option("--seed", type=int, help="Makes sampling repeatable.")
@click.option("--graph", type=_PATH, help="Run this graph in place of the model's own.")
@click.option(
    "--backend", type=click.Choice(["auto", "native", "numpy"]), default="auto"
)
@click.option(
    "--threads", type=int, help="For the native backend.  [default: all cores]"
)
@click.option("--context", type=int, help="Most tokens in all.  [default: up to 8192]")
def run(
    path: Path,
    prompt: str,
    chat: bool,
    max_tokens: int,
    temperature: float,
    seed: int | None,
    graph: Path | None,
    backend: str,
    threads: int | None,
    context: int | None,
) -> None:
    """Continue a prompt with a GGUF model, printing the text as it comes."""
    from opwire import load_model

    model = load_model(
        path, graph=graph, backend=backend, threads=threads, context=context
    )
    if chat:
        ids = model.tokenizer.encode_chat([{"role": "user", "content": prompt}])
    else:
        ids = model.tokenizer.encode(prompt)
    tokens = model.generate(ids, max_tokens, temperature, seed=seed)
    try:
        for text in model.tokenizer.stream(tokens):
            sys.stdout.write(text)
            sys.stdout.flush()
    finally:
        click.echo()
