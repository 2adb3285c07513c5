"""`opwire bench`."""

from collections.abc import Callable, Iterator
from itertools import islice
from statistics import median
from time import perf_counter

import click

from opwire._cli.options import POSITIVE, backend_option, threads_option
from opwire._cli.reporting import echo_json, format_option


@click.command()
@click.argument("source", metavar="MODEL")
@click.option(
    "-p", "--prompt-tokens", type=POSITIVE, default=512, help="The prompt's length."
)
@click.option(
    "-n", "--max-tokens", type=POSITIVE, default=64, help="How many to decode."
)
@click.option("--rounds", type=POSITIVE, default=5, help="A figure is their median.")
@backend_option
@threads_option
@format_option()
def bench(
    source: str,
    prompt_tokens: int,
    max_tokens: int,
    rounds: int,
    backend: str,
    threads: int | None,
    style: str,
) -> None:
    """Measure a model's speed, in tokens a second.

    MODEL is a GGUF or .model file. The prompt and the decoding each start from an empty
    cache, after a round to warm up. Sampling and Python are included.
    """
    from opwire._models.load import load_model

    context = max(prompt_tokens, max_tokens + 1)
    model = load_model(source, backend=backend, threads=threads, context=context)
    vocabulary = model.logits([0]).shape[1]
    prompt = [index % vocabulary for index in range(prompt_tokens)]

    def reading() -> float:
        return prompt_tokens / _seconds(model.generate(prompt, 1, ignore_eos=True))

    def decoding() -> float:
        tokens = model.generate([0], max_tokens + 1, ignore_eos=True)
        next(tokens)
        return max_tokens / _seconds(tokens)

    def rate(measure: Callable[[], float]) -> float:
        return median(islice((measure() for _ in range(rounds + 1)), 1, None))

    parts = {
        "prompt": {"tokens": prompt_tokens, "tokens_per_second": rate(reading)},
        "decode": {"tokens": max_tokens, "tokens_per_second": rate(decoding)},
    }
    if style == "json":
        echo_json({"backend": model.backend, "rounds": rounds, **parts})
        return
    click.echo(f"backend {model.backend}")
    for name, part in parts.items():
        count, speed = part.values()
        click.echo(f"{name:7} {count:5} tokens {speed:9.1f} a second")


def _seconds(tokens: Iterator[int]) -> float:
    start = perf_counter()
    for _ in tokens:
        pass
    return perf_counter() - start
