import os

import pytest

import guarded_memory


@pytest.fixture(autouse=True)
def engine():
    reason = "the native backend was not built; install a C compiler and run make again"
    return pytest.importorskip("opwire._run.csrc.engine", reason=reason)


@pytest.fixture(params=["avx2", "portable"])
def isa(request, engine, monkeypatch):
    if request.param not in engine.instruction_sets():
        pytest.skip(f"this processor has no {request.param}")
    monkeypatch.setenv("OPWIRE_ISA", request.param)
    return request.param


@pytest.fixture(autouse=True)
def guarded_buffers(monkeypatch):
    if os.environ.get("OPWIRE_SANITIZED"):
        guarded_memory.install(monkeypatch.setattr)
