"""The memory of a session: its arena, its caches and its weights as arrays."""

import ctypes
import mmap
import tracemalloc
import weakref
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from opwire._base.errors import ResourceLimitExceeded, ShapeMismatch
from opwire._base.forks import cached_property
from opwire._base.pickles import public
from opwire._plan.plan import Plan
from opwire._run.unpacking import unpack, unpacking_bytes
from opwire._tensors.dtypes import DTYPES
from opwire._tensors.spec import Array, TensorSpec
from opwire._tensors.tensor import Tensor


def allocate(nbytes: int, purpose: str, *, huge_pages: bool = False) -> Array:
    """Zeroed, page-aligned bytes, which cost nothing until they are written."""
    private = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
    try:
        block = mmap.mmap(-1, max(nbytes, 1), **private)
    except (OSError, OverflowError):
        raise ResourceLimitExceeded(
            f"cannot allocate {nbytes:,} bytes for {purpose}",
            actual=nbytes,
            remediation="use smaller inputs or a shorter context",
        ) from None
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):  # only advice
            block.madvise(mmap.MADV_HUGEPAGE if huge_pages else mmap.MADV_NOHUGEPAGE)
    array = np.frombuffer(block, np.uint8, nbytes)
    if tracemalloc.is_tracing():
        _trace(block, array)
    return array


def _trace(block: mmap.mmap, array: Array) -> None:
    """Show a mapping to tracemalloc, as NumPy shows its own allocations."""
    domain = ctypes.c_uint(np.lib.tracemalloc_domain)
    address = ctypes.c_size_t(array.ctypes.data)
    ctypes.pythonapi.PyTraceMalloc_Track(domain, address, ctypes.c_size_t(len(block)))
    weakref.finalize(block, ctypes.pythonapi.PyTraceMalloc_Untrack, domain, address)


@public
class Caches:
    """The rows that a graph keeps for one sequence. A copy takes only those in use."""

    def __init__(self) -> None:
        self.rows = 0
        self.blocks: dict[str, tuple[TensorSpec, Array]] = {}

    def __getstate__(self) -> object:
        return self.rows, {
            name: (spec, block[: spec.nbytes // spec.shape[0] * self.rows].tobytes())
            for name, (spec, block) in self.blocks.items()
        }

    def __setstate__(self, state: tuple[int, dict[str, Any]]) -> None:
        self.rows, self.blocks = state[0], {}
        for name, (spec, data) in state[1].items():
            self.block(name, spec)[: len(data)] = np.frombuffer(data, np.uint8)

    def block(self, name: str, whole: TensorSpec) -> Array:
        if name not in self.blocks:
            self.blocks[name] = whole, allocate(whole.nbytes, f"the cache {name!r}")
        held, block = self.blocks[name]
        if held != whole:
            raise ShapeMismatch(
                f"the cache {name!r} is {held}, but this run needs {whole}",
                remediation="use another session for rows of another width",
            )
        return block


class Memory:
    """A session's memory. Its plans share one arena, since only one runs at a time."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights = weights
        self.arena = allocate(0, "the arena")
        self.caches = Caches()
        self.unpacking_bytes = cache(unpacking_bytes)  # which every plan asks again
        self._constants: dict[str, Array] = {}
        self._unpacked: dict[tuple[Tensor, str], Array] = {}

    @cached_property
    def generator(self) -> "np.random.Generator":
        """What random ops draw from."""
        return np.random.default_rng()

    def seed(self, *numbers: int) -> None:
        self.generator.bit_generator.state = np.random.PCG64(numbers).state

    def resize_arena(self, nbytes: int) -> None:
        """Start a new arena. The old one goes first, once no array refers to it."""
        self.arena = allocate(0, "the arena")
        self.arena = allocate(nbytes, "the arena")

    def release_weights(self) -> None:
        """Free the constants and the dequantized weights."""
        self._constants.clear()
        self._unpacked.clear()

    def array(self, plan: Plan, name: str) -> Array:
        """The value `name` where it lives. A weight is dequantized on first use."""
        spec, buffer = plan.specs[name], plan.buffers[name]
        offset = 0
        if buffer.kind == "weight":
            block = self._weight(buffer.owner, spec.dtype)
        elif buffer.kind == "cache":
            block = self._cache(plan, buffer.owner)
        elif buffer.kind == "constant":
            block = self._constant(buffer.owner, spec.nbytes)
        else:
            block, offset = self.arena, plan.offsets[buffer]
        if (order := plan.orders.get(name)) is None:
            return np.ndarray(spec.shape, DTYPES[spec.dtype], block, offset)
        stored = [spec.shape[order.index(axis)] for axis in range(len(order))]
        return np.ndarray(stored, DTYPES[spec.dtype], block, offset).transpose(order)

    def _weight(self, name: str, dtype: str) -> Array:
        key = self.weights[name], dtype
        if key not in self._unpacked:
            self._unpacked[key] = unpack(*key)
        return self._unpacked[key]

    def _constant(self, name: str, nbytes: int) -> Array:
        if name not in self._constants:
            self._constants[name] = np.empty(nbytes, np.uint8)
        return self._constants[name]

    def _cache(self, plan: Plan, name: str) -> Array:
        spec = plan.specs[name]
        whole = TensorSpec((plan.window.context, spec.shape[1]), spec.dtype)
        return self.caches.block(name, whole)
