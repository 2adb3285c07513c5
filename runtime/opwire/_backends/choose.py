"""Choose a backend by name."""

from opwire._backends import Backend
from opwire._backends.numpy import NumPyBackend
from opwire._errors import BackendUnavailable
from opwire._memory import Memory

NAMES = ("auto", "native", "numpy")


def make_backend(name: str, memory: Memory, threads: int | None) -> Backend:
    if name not in NAMES:
        raise BackendUnavailable(
            f"there is no backend {name!r}",
            expected=NAMES,
            actual=name,
            remediation=f"use one of {', '.join(NAMES)}",
        )
    if name == "native":
        raise BackendUnavailable("the native backend is not built")
    return NumPyBackend(memory)
