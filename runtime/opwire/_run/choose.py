"""Choose a backend by name."""

from importlib.util import find_spec

from opwire._base.errors import BackendUnavailable
from opwire._run.backend import Backend
from opwire._run.memory import Memory
from opwire._run.numpy import NumPyBackend

NAMES = ("auto", "native", "numpy")


def make_backend(name: str, memory: Memory, threads: int | None) -> Backend:
    if name not in NAMES:
        raise BackendUnavailable(
            f"there is no backend {name!r}",
            expected=NAMES,
            actual=name,
            remediation=f"use one of {', '.join(NAMES)}",
        )
    if name == "numpy":
        return NumPyBackend(memory)
    if find_spec("opwire._run.csrc.engine"):
        from opwire._run.native.backend import NativeBackend

        return NativeBackend(memory, threads)
    if name == "auto":
        return NumPyBackend(memory)
    raise BackendUnavailable(
        "the native backend was not built when opwire was installed",
        remediation="install a C compiler and reinstall, or use the backend 'numpy'",
    )
