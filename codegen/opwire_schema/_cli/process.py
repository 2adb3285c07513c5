"""How the process prints and ends, whatever its locale and its streams."""

import io
import os
import sys
from contextlib import suppress
from typing import Any

import click

from .._escapes import printable
from .._problems import UserError

_INTERRUPTED = 130  # what a shell reports for Ctrl-C
_RUNTIME_COMMANDS = "bench chat convert embed extract inspect plan run"


class Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        _prepare_streams()
        try:
            return super().main(*args, **options)
        except UserError as error:
            problem = str(error)
        except MemoryError:
            problem = "out of memory; the input is too large for this process"
        except OSError as error:
            problem = f"{error.filename}: {error.strerror}"
            if not error.filename:  # files and standard input have their own reports
                problem = f"standard output: cannot write: {error.strerror}"
                with suppress(OSError):  # or Python would try again as it exits
                    sys.stdout.close()
        _complain(problem)
        sys.exit(2)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] in _RUNTIME_COMMANDS.split() and not ctx.resilient_parsing:
            ctx.fail(f"{args[0]} belongs to the other command: opwire {args[0]}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(_INTERRUPTED)


def _prepare_streams() -> None:
    """Only a terminal gets the locale's encoding, and any text must print in it."""
    if isinstance(out := sys.stdout, io.TextIOWrapper):
        if isinstance(out.buffer, io.FileIO):  # `python -u` ignores a short write
            raw = io.FileIO(out.fileno(), "w", closefd=False)
            out = sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), out.encoding)
        is_chosen = out.isatty() or os.environ.get("PYTHONIOENCODING")
        encoding = out.encoding if is_chosen else "utf-8"
        out.reconfigure(encoding=encoding, errors="backslashreplace")


def _complain(message: str) -> None:
    try:
        click.echo("\n".join(map(printable, message.split("\n"))), err=True)
    except OSError:
        with suppress(OSError):
            sys.stderr.close()
