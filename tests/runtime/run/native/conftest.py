import os
import platform

import pytest

from helpers import guarded_memory

ARM, IS_ARM = ["neon_dot", "neon"], platform.machine() in ("aarch64", "arm64")


@pytest.fixture(autouse=True)
def engine():
    reason = "the native backend was not built; install a C compiler and run make again"
    return pytest.importorskip("opwire._run.csrc.engine", reason=reason)


@pytest.fixture(autouse=True)
def on_numpy(engine, monkeypatch):
    """The results that a test lets the native backend leave to NumPy: at first none."""
    from opwire._run.native import backend

    allowed, numpy_task = set(), backend.numpy_task

    def checked(plan, steps, memory):
        steps = list(steps)
        assert [str(s) for s in steps if s.outputs[0] not in allowed] == [], "not in C"
        return numpy_task(plan, steps, memory)

    monkeypatch.setattr(backend, "numpy_task", checked)
    return allowed


@pytest.fixture(params=[*(ARM if IS_ARM else ["avx512", "avx2"]), "portable"])
def isa(request, engine, monkeypatch):
    if request.param not in engine.instruction_sets():
        pytest.skip(f"this processor has no {request.param}")
    monkeypatch.setenv("OPWIRE_ISA", request.param)
    return request.param


@pytest.fixture(autouse=True)
def guarded_buffers(monkeypatch):
    if os.environ.get("OPWIRE_SANITIZED"):
        guarded_memory.install(monkeypatch.setattr)
