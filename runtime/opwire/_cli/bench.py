"""`opwire bench`."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

import click

from opwire._base.files import as_path
from opwire._cli.debugging import profile_option
from opwire._cli.options import (
    PATH,
    POSITIVE,
    backend_option,
    cache_type_option,
    threads_option,
)
from opwire._cli.own_ops import ops_option
from opwire._cli.reporting import asking_for, echo_json, format_option
from opwire._cli.run_program import (
    Files,
    input_option,
    is_for_arrays,
    open_program,
    refuse_text_options,
    weights_option,
)

if TYPE_CHECKING:
    from opwire import Model, Profile, Session


@click.command()
@click.argument("source", metavar="MODEL|PROGRAM")
@click.option(
    "-p", "--prompt-tokens", type=POSITIVE, default=512, help="The prompt's length."
)
@click.option(
    "-n", "--max-tokens", type=POSITIVE, default=64, help="How many to decode."
)
@click.option("--rounds", type=POSITIVE, default=5, help="A figure is their median.")
@click.option(
    "--graph", metavar="FILE", type=PATH, help="Run this in place of the model's own."
)
@cache_type_option
@input_option
@weights_option
@ops_option
@backend_option
@threads_option
@profile_option
@format_option()
def bench(
    source: str,
    inputs: tuple[str, ...],
    weights: Path | None,
    rounds: int,
    style: str,
    **options: Any,
) -> None:
    """Measure the speed of a model or a program.

    MODEL is a GGUF or .model file. The prompt and the decoding each start from an empty
    cache, after a round to warm up. Sampling and Python are included.
    PROGRAM is a saved program, an ONNX file or a bare graph, and takes --input.
    """
    as_path(source)  # refuses one that cannot be looked up
    if is_for_arrays(source, files := Files(inputs, None, weights)):
        _bench_program(source, files, rounds, style, options)
    else:
        _bench_model(source, rounds, style, **options)


def _bench_program(
    source: str, files: Files, rounds: int, style: str, options: Mapping[str, Any]
) -> None:
    refuse_text_options()
    session, arrays = open_program(source, files, options)

    def running() -> float:
        session.reset()
        start = perf_counter()
        session.run(arrays)
        return perf_counter() - start

    with asking_for("FILE.npy"):
        seconds = _median(running, rounds)
    times = _profiled(session, running, rounds) if options["profile"] else None
    if style == "json":
        report = {"backend": session.backend, "rounds": rounds, "seconds": seconds}
        echo_json(report | ({"profile": times.to_dict()} if times else {}))
    else:
        click.echo(f"backend {session.backend}\nrun {1000 * seconds:.3f} ms")
        click.echo(f"\n{times}\n" if times else "", nl=False)


def _bench_model(
    source: str,
    rounds: int,
    style: str,
    prompt_tokens: int,
    max_tokens: int,
    profile: bool,
    **options: Any,
) -> None:
    from opwire._models.load import load_model

    context = max(prompt_tokens, max_tokens + 1)
    model = load_model(source, context=context, **options)
    vocabulary = model.logits([0]).shape[1]
    prompt = [index % vocabulary for index in range(prompt_tokens)]

    def reading() -> float:
        return prompt_tokens / _seconds(model.generate(prompt, 1, ignore_eos=True))

    def decoding() -> float:
        tokens = model.generate([0], max_tokens + 1, ignore_eos=True)
        next(tokens)
        return max_tokens / _seconds(tokens)

    report: dict[str, Any] = {"backend": model.backend, "rounds": rounds}
    lines = [f"backend {model.backend}"]
    parts = ("prompt", prompt_tokens, reading), ("decode", max_tokens, decoding)
    for name, count, measure in parts:
        speed = _median(measure, rounds)
        report[name] = {"tokens": count, "tokens_per_second": speed}
        lines.append(f"{name:7} {count:5} tokens {speed:9.1f} a second")
        if profile:
            times = _profiled(model, measure, rounds)
            report[name]["profile"] = times.to_dict()
            lines.append(f"\n{times}\n")
    if style == "json":
        echo_json(report)
    else:
        click.echo("\n".join(lines))


def _profiled(
    subject: "Model | Session", measure: Callable[[], float], rounds: int
) -> "Profile":
    """Profile in separate rounds, so that the other figures are not affected."""
    with subject.profile() as times:
        for _ in range(rounds):
            measure()
    return times


def _median(measure: Callable[[], float], rounds: int) -> float:
    from statistics import median

    measure()  # to warm up
    return median(measure() for _ in range(rounds))


def _seconds(tokens: Iterator[int]) -> float:
    start = perf_counter()
    for _ in tokens:
        pass
    return perf_counter() - start
