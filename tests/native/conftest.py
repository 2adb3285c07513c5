import ctypes
import os
import weakref

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def engine():
    reason = "the native backend was not built; install a C compiler and run make again"
    return pytest.importorskip("opwire._native.engine", reason=reason)


@pytest.fixture(params=["avx2", "portable"])
def isa(request, engine, monkeypatch):
    if request.param not in engine.instruction_sets():
        pytest.skip(f"this processor has no {request.param}")
    monkeypatch.setenv("OPWIRE_ISA", request.param)
    return request.param


@pytest.fixture(autouse=True)
def guarded_buffers(monkeypatch):
    """The address sanitizer sees the ends of malloc's blocks, not of mapped ones."""
    if not os.environ.get("OPWIRE_SANITIZED"):
        return
    libc = ctypes.CDLL(None)

    def allocate(nbytes, purpose, **options):
        address = ctypes.c_void_p()
        libc.posix_memalign(ctypes.byref(address), 64, ctypes.c_size_t(max(nbytes, 1)))
        ctypes.memset(address, 0, nbytes)
        block = (ctypes.c_uint8 * nbytes).from_address(address.value)
        weakref.finalize(block, libc.free, address)
        return np.frombuffer(block, np.uint8)

    for module in "opwire._memory", "opwire._backends.native.backend":
        monkeypatch.setattr(f"{module}.allocate", allocate)
