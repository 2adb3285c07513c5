"""The memory of a session: its arena, its caches and its weights as arrays."""

import mmap
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from opwire._errors import ResourceLimitExceeded, ShapeMismatch
from opwire._plan.plan import Plan
from opwire._spec import Array, TensorSpec
from opwire._weights.tensor import Tensor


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
    return np.frombuffer(block, np.uint8, nbytes)


class Memory:
    """All the plans of a session share one arena, since only one runs at a time."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights = weights
        self.arena = allocate(0, "the arena")
        self._caches: dict[str, tuple[TensorSpec, Array]] = {}
        self._unpacked: dict[Tensor, Array] = {}

    def grow_arena(self, plan: Plan) -> bool:
        """Make room for `plan`. If that took a new arena, earlier arrays are stale."""
        if plan.arena_bytes <= self.arena.nbytes:
            return False
        self.arena = allocate(plan.arena_bytes, "the arena")
        return True

    def array(self, plan: Plan, name: str) -> Array:
        """The value `name` where it lives. A weight is dequantized on first use."""
        spec, buffer = plan.specs[name], plan.buffers[name]
        if buffer.kind == "weight":
            tensor = self.weights[buffer.owner]
            if tensor not in self._unpacked:
                self._unpacked[tensor] = np.require(tensor.to_numpy(), None, "A")
            return self._unpacked[tensor].reshape(spec.shape)
        if buffer.kind == "cache":
            block = self._cache(plan, buffer.owner)
        else:
            block = self.arena[plan.offsets[buffer] :]
        return block[: spec.nbytes].view(spec.dtype).reshape(spec.shape)

    def _cache(self, plan: Plan, name: str) -> Array:
        spec = plan.specs[name]
        whole = TensorSpec((plan.window.context, spec.shape[1]), spec.dtype)
        if name not in self._caches:
            self._caches[name] = whole, allocate(whole.nbytes, f"the cache {name!r}")
        held, block = self._caches[name]
        if held != whole:
            raise ShapeMismatch(
                f"the cache {name!r} is {held}, but this run needs {whole}",
                remediation="use another session for rows of another width",
            )
        return block
