"""Limit BLAS to one thread, since its rounding depends on the thread count."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from opwire._base.forks import Guard


class _BlasPin:
    """The limit is process-wide, so only the last holder restores the old one."""

    def __init__(self) -> None:
        from threadpoolctl import ThreadpoolController

        self._libraries: Any = ThreadpoolController().select(user_api="blas")
        self._guard = Guard()
        self._holders = 0
        self._restore = ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._guard.lock:
            if not self._holders:
                self._restore.enter_context(self._libraries.limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._guard.lock:
                self._holders -= 1
                if not self._holders:
                    self._restore.close()


_make_pin, _making_pin = cache(_BlasPin), Guard()


def blas_pin() -> _BlasPin:
    with _making_pin.lock:
        return _make_pin()
