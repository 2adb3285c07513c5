"""What a program promises about its runs."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import Any

from opwire._errors import ContractViolation


@dataclass(frozen=True, slots=True)
class Contract:
    """`max_memory_bytes` bounds `peak_memory_bytes`, and is checked before any work.

    With `deterministic`, the same inputs give the same bits on every run, for one
    machine, backend and version.
    """

    max_memory_bytes: int | None = None
    deterministic: bool = False

    def __post_init__(self) -> None:
        limit: object = self.max_memory_bytes
        if type(limit) is not bool and isinstance(limit, Integral) and int(limit) >= 0:
            object.__setattr__(self, "max_memory_bytes", int(limit))
        elif limit is not None:
            raise ContractViolation(
                f"max_memory_bytes is {limit!r}, expected an integer from 0 up",
                actual=limit,
            )
        if not isinstance(self.deterministic, bool):
            raise ContractViolation(
                f"deterministic is {self.deterministic!r}, expected True or False",
                actual=self.deterministic,
            )


class _BlasPin:
    """Holds BLAS to one thread, since its sums follow the way that it splits the work.

    The setting is the whole process's, so it is restored when the last holder leaves.
    """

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
