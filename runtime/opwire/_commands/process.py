"""How the process prints and ends, whatever its locale and its streams."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from opwire._errors import OpwireError

_SIGNALLED = 128  # a shell reports this plus the signal's number
_SCHEMA_COMMANDS = (
    "decode encode explain generate json-schema lock migrate reference shipped"
)


class Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        _prepare_streams()
        try:
            return super().main(*args, **options)
        except OpwireError as error:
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
        if args[0] in _SCHEMA_COMMANDS.split() and not ctx.resilient_parsing:
            ctx.fail(f"{args[0]} belongs to the other command: opwire-schema {args[0]}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(_SIGNALLED + signal.SIGINT)


@contextmanager
def tidy_if_terminated() -> Iterator[None]:
    """Unwind on a request to end, as on Ctrl-C, so that no half-written file stays."""
    endings = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP")
        and signal.getsignal(number) == signal.SIG_DFL  # `nohup` has it ignored
    ]
    with suppress(ValueError):  # only the main thread has a say
        for number in endings:
            signal.signal(number, lambda number, _: sys.exit(_SIGNALLED + number))
    try:
        yield
    finally:
        with suppress(ValueError):
            for number in endings:
                signal.signal(number, signal.SIG_DFL)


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
        click.echo(f"opwire: {message}", err=True)
    except OSError:
        with suppress(OSError):
            sys.stderr.close()
