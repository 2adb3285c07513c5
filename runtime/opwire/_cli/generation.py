"""How `opwire run` and `opwire chat` load a model and continue a text."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from opwire._base.errors import InvalidInput
from opwire._base.text import typed
from opwire._cli.debugging import debugging_options
from opwire._cli.options import (
    PATH,
    POSITIVE,
    backend_option,
    cache_type_option,
    max_memory_option,
    threads_option,
)
from opwire._cli.own_ops import ops_option
from opwire._cli.reporting import named
from opwire._cli.terminal import note

if TYPE_CHECKING:
    from opwire._models.model import Model

_F = TypeVar("_F", bound=Callable[..., Any])
_SHARE = click.FloatRange(0, 1)
_OPTIONS: list[Callable[[Any], Any]] = [
    click.option(
        "--temperature",
        type=click.FloatRange(min=0),
        help="0 takes the likeliest token.  [default: 0, or 1 with a filter below]",
    ),
    click.option(
        "--top-k",
        type=click.IntRange(min=0),
        default=0,
        help="Keep so many of the likeliest tokens; 0 keeps all.",
    ),
    click.option(
        "--top-p", type=_SHARE, default=1.0, help="Keep the likeliest, up to this sum."
    ),
    click.option(
        "--min-p",
        type=_SHARE,
        default=0.0,
        help="Keep those with this share of the top probability.",
    ),
    click.option(
        "--seed", type=click.IntRange(min=0), help="Makes sampling repeatable."
    ),
    click.option(
        "--repetition-penalty",
        default=1.0,
        help="Divides the logits of the tokens in the text so far.",
    ),
    click.option(
        "--presence-penalty",
        default=0.0,
        help="Is taken from the logits of the tokens in the reply.",
    ),
    click.option(
        "--frequency-penalty", default=0.0, help="The same, for each time they occur."
    ),
    click.option(
        "--stop",
        "stops",
        metavar="TEXT",
        type=typed,
        multiple=True,
        help="Stop before this text. May be repeated.",
    ),
    click.option(
        "--stop-token",
        "stop_ids",
        metavar="ID",
        type=int,
        multiple=True,
        help="Stop at this token. May be repeated.",
    ),
    click.option(
        "--ignore-eos", is_flag=True, help="Go on past the model's end tokens."
    ),
    click.option(
        "--speculate",
        is_flag=True,
        help="The same text, sooner where it repeats the prompt.",
    ),
    click.option(
        "--template-var",
        "variables",
        metavar="NAME=VALUE",
        type=typed,
        multiple=True,
        help="For the chat template, as in enable_thinking=false. JSON, or else text.",
    ),
    click.option(
        "--context",
        type=POSITIVE,
        help="Most tokens in all.  [default: the model's, up to 8192]",
    ),
    cache_type_option,
    max_memory_option,
    click.option(
        "--graph",
        metavar="FILE",
        type=PATH,
        help="Run this graph in place of the model's own.",
    ),
    ops_option,
    backend_option,
    threads_option,
    debugging_options,
]


def generation_options(command: _F) -> _F:
    """Add an option for each field of `Settings` but `max_tokens`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass(frozen=True, slots=True)
class Settings:
    max_tokens: int
    temperature: float | None
    top_k: int
    top_p: float
    min_p: float
    seed: int | None
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float
    stops: tuple[str, ...]
    stop_ids: tuple[int, ...]
    ignore_eos: bool
    speculate: bool
    variables: tuple[str, ...]
    context: int | None
    cache_type: str
    max_memory: int | None
    graph: Path | None
    backend: str
    threads: int | None
    check_finite: bool
    profile: bool

    def __post_init__(self) -> None:
        if "" in self.stops:
            raise InvalidInput("--stop is empty, and would end the text at once")

    def load(self, source: str) -> "Model":
        from opwire._models.load import load_model

        model = load_model(
            source,
            graph=self.graph,
            backend=self.backend,
            threads=self.threads,
            context=self.context,
            max_memory_bytes=self.max_memory,
            cache_type=self.cache_type,
            check_finite=self.check_finite,
        )
        if (self.backend, model.backend) == ("auto", "numpy"):  # pip hides that warning
            note(
                "this runs on NumPy, slowly; install a C compiler and reinstall opwire"
            )
        if model.context > (own := model.declared_context):
            note(f"--context is beyond the model's {own}, past which it is unreliable")
        return model

    def chat_ids(self, model: "Model", messages: list[dict[str, str]]) -> list[int]:
        given = named(self.variables, "--template-var")
        variables = {name: _json_or_text(text) for name, text in given.items()}
        return model.tokenizer._chat_ids(
            messages, None, False, False, model.context, variables
        )

    def continuation(self, model: "Model", ids: list[int]) -> Iterator[str]:
        """The text that follows `ids`, as it comes. A full context ends it."""
        stream = model.stream(
            ids,
            self.max_tokens,
            self.temperature,
            self.ignore_eos,
            top_k=self.top_k,
            top_p=self.top_p,
            min_p=self.min_p,
            seed=self.seed,
            repetition_penalty=self.repetition_penalty,
            presence_penalty=self.presence_penalty,
            frequency_penalty=self.frequency_penalty,
            stop=self.stops,
            stop_ids=self.stop_ids,
            reuse_cache=True,
            speculate=self.speculate,
        )

        def noting_the_end() -> Iterator[str]:
            yield from stream
            reply = stream.result()
            if reply.finish_reason == "length" and len(reply.ids) < self.max_tokens:
                note(f"\nthe context of {model.context} tokens is full; see --context")

        return noting_the_end()


def _json_or_text(text: str) -> object:
    try:
        return json.loads({"True": "true", "False": "false"}.get(text, text))
    except (ValueError, RecursionError):
        return text
