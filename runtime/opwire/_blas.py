"""Hold BLAS to one thread, since its sums follow the way that it splits the work."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any


class _BlasPin:
    """The setting is the process's own, so the last holder to leave restores it."""

    def __init__(self) -> None:
        from threadpoolctl import ThreadpoolController

        self._libraries: Any = ThreadpoolController().select(user_api="blas")
        self._lock = threading.Lock()
        self._holders = 0
        self._restore = ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._restore.enter_context(self._libraries.limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._restore.close()


_make_pin, _making_pin = cache(_BlasPin), threading.Lock()


def blas_pin() -> _BlasPin:
    with _making_pin:
        return _make_pin()
