"""Limit the threads of BLAS, whose speed and rounding depend on their number.

NumPy's usual BLAS has one count for the whole process, and runs end in any order. So
the lowest limit among them holds, and the last one to end restores the count.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import get_ident
from typing import Any

from opwire._base.forks import Guard

_guard = Guard()
_counts: dict[object, list[int]] = {}  # a library's own count, then each limit on it


@contextmanager
def blas_limit(threads: int) -> Iterator[None]:
    with ExitStack() as stack:
        for library in _libraries():
            stack.enter_context(_limit(library, threads))
        yield


@cache
def _libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return [*ThreadpoolController().select(user_api="blas").lib_controllers]


@contextmanager
def _limit(library: Any, threads: int) -> Iterator[None]:
    kind = library.internal_api, getattr(library, "threading_layer", None)
    is_per_thread = kind[0] == "mkl" or kind == ("openblas", "openmp")
    key = library.filepath, is_per_thread and get_ident()
    with _guard.lock:
        counts = _counts.setdefault(key, [library.num_threads or 1])
        counts.append(threads)
        _set(library, min(counts))
    try:
        yield
    finally:
        with _guard.lock:
            del counts[counts.index(threads, 1)]
            _set(library, min(counts))
            if len(counts) == 1:
                del _counts[key]


def _set(library: Any, count: int) -> None:
    if count != library.num_threads:
        _release(library)
        library.set_num_threads(count)
        _release(library)


def _release(library: Any) -> None:
    """threadpoolctl obeys only the first thread that limits OpenBLAS, until this."""
    if library.internal_api == "openblas":
        library.clear_controlling_thread(force=True)
