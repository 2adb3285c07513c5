"""Feed text to a decoder graph in batches, knowing what its caches already hold."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from opwire._base.errors import ResourceLimitExceeded, ShapeMismatch
from opwire._base.forks import Guard, cached_property
from opwire._models.decoder import LOGITS
from opwire._models.parts import WeightsFor
from opwire._plan.caches import TOKEN_IDS
from opwire._plan.plan import Plan
from opwire._run.executor import Executor
from opwire._tensors.spec import Array, TensorSpec
from opwire._tensors.tensor import Tensor

_BATCH = 256  # tokens of a prompt in one run, which bounds the arena


class Runner:
    """Takes checked ids. Calls may come from any thread, and switch between texts."""

    def __init__(
        self,
        weights_for: WeightsFor,
        make_executor: Callable[[Mapping[str, Tensor]], Executor],
    ) -> None:
        self._weights_for, self._make_executor = weights_for, make_executor
        self._weights = weights_for(1)
        self.executor = make_executor(self._weights)
        self._guard = Guard()
        self._cached: list[int] = []  # the tokens whose rows the caches hold
        self._serving: list[int] | None = None  # the text that ran last

        step = self.plan(tokens=1)
        self.executor.check_limit(step)
        self.vocab = step.specs[LOGITS].size

    def plan(self, tokens: int) -> Plan:
        spec = TensorSpec((tokens,), "int64")
        inputs = dict.fromkeys(self.executor.wiring.inputs, spec)
        return self.executor.plan(inputs, (LOGITS,))

    def all_logits(self, text: list[int]) -> Array:
        logits = np.empty((len(text), self.vocab), np.float32)
        with self._guard.lock:
            self._prepare(text, reuse_cache=False)
            for part in self._batches(0, len(text)):
                logits[part] = self._run(text[part])
        return logits

    def next_logits(self, text: list[int], reuse_cache: bool) -> Array:
        """Given the same list again, grown by a token, this runs only that one."""
        with self._guard.lock:
            self._prepare(text, reuse_cache)
            if not self.executor.has_caches:
                return self._run(text)[-1:].reshape(-1)
            # With no output asked for, only what fills the caches is computed.
            for part in self._batches(len(self._cached), len(text) - 1):
                self.executor.run({TOKEN_IDS: np.array(text[part])}, outputs=())
                self._cached += text[part]
            return self._run(text[-1:]).reshape(-1)

    def _run(self, ids: list[int]) -> Array:
        results = self.executor.run({TOKEN_IDS: np.array(ids)}, (LOGITS,))
        if self.executor.has_caches:
            self._cached += ids
        return results[LOGITS].reshape(len(ids), self.vocab)

    def _prepare(self, text: list[int], reuse_cache: bool) -> None:
        """Rewind the caches to a proper prefix of `text`."""
        # Until this is through, no text may count on what the caches hold.
        served, self._serving = self._serving, None
        if (weights := self._weights_for(len(text))) is not self._weights:
            # LongRoPE has changed its frequencies, so every cached key is stale.
            self._cached = []
            self.executor, self._weights = self._make_executor(weights), weights
        if served is not text:  # a new prompt, or another call came between
            shared = _shared_length(self._cached, text[:-1]) if reuse_cache else 0
            del self._cached[shared:]
            self.executor.rewind(shared)
        self._serving = text

    def _batches(self, start: int, stop: int) -> Iterator[slice]:
        if not self.executor.has_caches:
            size = max(stop, 1)
        else:
            size = self._batch_size if stop - start > 1 else 1
        return (slice(at, min(at + size, stop)) for at in range(start, stop, size))

    @cached_property
    def _batch_size(self) -> int:
        size = min(_BATCH, self.executor.context)
        while size > 1 and not self._takes(size):
            size //= 2
        return size

    def _takes(self, tokens: int) -> bool:
        """Whether a batch of this size passes the shape checks and the memory limit."""
        try:
            plan = self.plan(tokens)
            self.executor.check_limit(plan)
        except (ShapeMismatch, ResourceLimitExceeded):
            return False
        return plan.specs[LOGITS].size == tokens * self.vocab


def _shared_length(a: list[int], b: list[int]) -> int:
    differences = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differences, min(len(a), len(b)))
