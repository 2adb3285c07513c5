"""How the process prints and ends, whatever its locale and its streams."""

import io
import os
import signal
import sys
from contextlib import suppress
from typing import Any, ClassVar

import click

from .signals import SIGNALLED
from .text import printable

_SUBCOMMANDS = {
    "opwire": "bench chat convert diff embed extract inspect plan run",
    "opwire-schema": (
        "check compare decode diff encode explain export generate import json-schema"
        " lock migrate reference shipped vectors"
    ),
}


class Commands(click.Group):
    """A command that reports `error` without a traceback, and exits with status 2."""

    error: ClassVar[type[Exception]]
    prefix: ClassVar[str] = ""  # of an error's message

    def main(self, *args: Any, **options: Any) -> Any:
        _prepare_streams()
        try:
            return super().main(*args, **options)
        except self.error as error:
            problem = str(error)
        except MemoryError:
            problem = "out of memory; the input is too large for this process"
        except OSError as error:
            problem = f"{error.filename}: {error.strerror}"
            if not error.filename:  # files and standard input have their own reports
                problem = f"standard output: cannot write: {error.strerror}"
                with suppress(OSError):  # or Python would try again as it exits
                    sys.stdout.close()
        report("\n".join(map(printable, (self.prefix + problem).split("\n"))))
        sys.exit(2)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name = args[0]
        if name not in self.commands and not ctx.resilient_parsing:
            for other, names in _SUBCOMMANDS.items():
                if name in names.split():
                    ctx.fail(f"{name} belongs to the other command: {other} {name}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(SIGNALLED + signal.SIGINT)


def _prepare_streams() -> None:
    """Only a terminal gets the locale's encoding, and any text must print in it."""
    if sys.stderr is None:  # it was closed, which a progress bar does not expect
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", encoding="utf-8")
    if isinstance(out := sys.stdout, io.TextIOWrapper):
        if isinstance(out.buffer, io.FileIO):  # `python -u` ignores a short write
            raw = io.FileIO(out.fileno(), "w", closefd=False)
            out = sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), out.encoding)
        is_chosen = out.isatty() or os.environ.get("PYTHONIOENCODING")
        encoding = out.encoding if is_chosen else "utf-8"
        out.reconfigure(encoding=encoding, errors="backslashreplace")


def report(text: str) -> None:
    """Write to standard error. A failure there must not change the exit status."""
    try:
        click.echo(text, err=True)
    except (OSError, ValueError):
        with suppress(OSError):  # or Python would try again as it exits
            sys.stderr.close()
