"""The address sanitizer sees the ends of malloc's blocks, not of mapped ones."""

import ctypes
import weakref

import numpy as np

from opwire._run import memory

_libc = ctypes.CDLL(None)
_mapped = memory.allocate
_MOST_BYTES = 1 << 27  # more than this is only asked for to be left untouched


def _allocate(nbytes, purpose, **options):
    if nbytes > _MOST_BYTES:
        return _mapped(nbytes, purpose, **options)
    address = ctypes.c_void_p()
    _libc.posix_memalign(ctypes.byref(address), 64, ctypes.c_size_t(max(nbytes, 1)))
    ctypes.memset(address, 0, nbytes)
    block = (ctypes.c_uint8 * nbytes).from_address(address.value)
    weakref.finalize(block, _libc.free, address)
    return np.frombuffer(block, np.uint8)


def install(patch):
    """`patch` is `setattr`, or pytest's form of it."""
    from opwire._run.native import backend

    for module in memory, backend:
        patch(module, "allocate", _allocate)
