"""What the commands that print reports share."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from opwire._base.errors import UnknownValue

_F = TypeVar("_F", bound=Callable[..., Any])


def format_option(*others: str) -> Callable[[_F], _F]:
    choices = click.Choice(["text", "json", *others])
    return click.option(
        "--format", "style", type=choices, default="text", help="How to print it."
    )


def echo_json(report: object) -> None:
    click.echo(json.dumps(report, indent=2))


def named(texts: Iterable[str], option: str) -> dict[str, str]:
    """The values of an option that is given as NAME=VALUE, any number of times."""
    values: dict[str, str] = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or name in values:
            problem = f"{name!r} is given twice" if equals else f"{text!r} has no '='"
            raise click.BadParameter(problem, param_hint=option)
        values[name] = value
    return values


def named_lengths(texts: Iterable[str]) -> dict[str, int]:
    """The values of --dim."""
    return {name: as_length(text) for name, text in named(texts, "--dim").items()}


def as_length(text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise click.BadParameter(f"{text!r} is not a length", param_hint="--dim")
    return int(text)


@contextmanager
def asking_for(form: str) -> Iterator[None]:
    """Have an error about a missing input name the option that gives it."""
    try:
        yield
    except UnknownValue as error:
        if error.args[0].startswith("missing inputs"):
            error.remediation = f"give each with --input NAME={form}"
            if "weight" in error.args[0]:
                error.remediation += (
                    "; for weights, use --weights or MODEL --graph FILE"
                )
        raise
