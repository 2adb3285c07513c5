"""Keep signals from leaving files half written."""

import atexit
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

SIGNALLED = 128  # a shell reports this plus the signal's number


@contextmanager
def tidy_if_terminated() -> Iterator[None]:
    """Unwind on a request to end, as on Ctrl-C, so that no half-written file stays."""
    endings = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP")
        and signal.getsignal(number) == signal.SIG_DFL  # `nohup` has it ignored
    ]
    with suppress(ValueError):  # only the main thread may set handlers
        for number in endings:
            signal.signal(number, lambda number, _: sys.exit(SIGNALLED + number))
    try:
        yield
    finally:
        with suppress(ValueError):
            for number in endings:
                signal.signal(number, signal.SIG_DFL)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and requests to end until the block is done, where POSIX can."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    endings = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    before = signal.pthread_sigmask(signal.SIG_BLOCK, endings)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def to_completion() -> Iterator[None]:
    """Ignore Ctrl-C and requests to end, for the last step of a command.

    The exit status then says how that step went. Only the main thread can do this.
    """
    endings = [n for n in signal.Signals if n.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    before = {}
    with suppress(ValueError):
        for number in endings:
            before[number] = signal.signal(number, signal.SIG_IGN)
            atexit.register(signal.signal, number, signal.SIG_IGN)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
