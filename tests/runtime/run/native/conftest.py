import os

import pytest

from helpers import guarded_memory


@pytest.fixture(autouse=True)
def engine():
    reason = "the native backend was not built; install a C compiler and run make again"
    return pytest.importorskip("opwire._run.csrc.engine", reason=reason)


@pytest.fixture(autouse=True)
def on_numpy(engine, monkeypatch):
    """The results that a test lets the native backend leave to NumPy: at first none."""
    from opwire._run.native import backend

    allowed, numpy_tasks = set(), backend.numpy_tasks

    def checked(plan, steps, memory, stepwise):
        assert [str(s) for s in steps if s.outputs[0] not in allowed] == [], "not in C"
        return numpy_tasks(plan, steps, memory, stepwise)

    monkeypatch.setattr(backend, "numpy_tasks", checked)
    return allowed


def instruction_sets():
    """This processor's, less avx512 where the others have all its kernels."""
    try:
        from opwire._run.csrc import engine
    except ImportError:
        return ["portable"]
    names = engine.instruction_sets()
    return [n for n in names if n != "avx512" or "avx512_vnni" not in names]


@pytest.fixture(params=instruction_sets())
def isa(request, monkeypatch):
    monkeypatch.setenv("OPWIRE_ISA", request.param)
    return request.param


@pytest.fixture(autouse=True)
def guarded_buffers(monkeypatch):
    if os.environ.get("OPWIRE_SANITIZED"):
        guarded_memory.install(monkeypatch.setattr)
