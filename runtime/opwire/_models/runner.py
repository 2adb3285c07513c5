"""Feed text to a decoder graph in batches, knowing what its caches already hold."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from opwire._base.errors import ResourceLimitExceeded, ShapeMismatch
from opwire._base.forks import Guard, cached_property
from opwire._families.weights import WeightsFor
from opwire._models.decoder import LOGITS
from opwire._plan.caches import TOKEN_IDS
from opwire._plan.plan import Plan, Usage
from opwire._run.executor import Executor
from opwire._run.memory import Caches
from opwire._tensors.spec import Array, TensorSpec
from opwire._tensors.tensor import Tensor

_BATCH = 256  # tokens of a prompt in one run, which bounds the arena
_PLANS_BOUND = 3  # to a stream's caches: a batch, the rest of its prompt, and a token


@dataclass(slots=True, eq=False)
class Cached:
    """One sequence's caches, and the ids whose rows they hold."""

    caches: Caches = field(default_factory=Caches)
    ids: list[int] = field(default_factory=list)
    weights: object = None  # that made the rows
    serving: list[int] | None = None  # the text that ran last

    def fork(self) -> "Cached":
        caches = copy.deepcopy(self.caches)
        return Cached(caches, self.ids[: caches.rows], self.weights)


class Runner:
    """Runs a decoder on checked ids. Calls may come from any thread, for any text.

    A text is a list that its owner only appends to, and is known by its identity.
    """

    def __init__(
        self,
        weights_for: WeightsFor,
        make_executor: Callable[[Mapping[str, Tensor]], Executor],
    ) -> None:
        self._weights_for, self._make_executor = weights_for, make_executor
        self._weights = weights_for(1)
        self.executor = make_executor(self._weights)
        self.guard = Guard()
        self._latest = Cached()  # of the call that ended last, for `reuse_cache`
        self._lent: list[Cached] = []  # to each call that is under way
        self._other: Executor | None = None  # for LongRoPE's other factors
        self._taken: dict[object, bool] = {}
        self._native: dict[int, bool] = {}
        self.vocab = self._checked_size(1, (LOGITS,))

    def plan(self, tokens: int, outputs: tuple[str, ...] = (LOGITS,)) -> Plan:
        return self.executor.plan(self._inputs(tokens), outputs)

    @contextmanager
    def lend(self, reuse_cache: bool = False) -> Iterator[Cached]:
        """Caches for one call: its own, unless the memory limit has no room."""
        with self.guard.lock:
            cached = self._latest
            if cached in self._lent and self._has_room(len({*self._lent})):
                cached = cached.fork() if reuse_cache else Cached()
            self._lent.append(cached)
        try:
            yield cached
        finally:  # takes no lock, since the collector may close a stream at any time
            self._lent.remove(cached)
            self._latest = next(iter(self._lent), cached)

    def all_logits(self, text: list[int]) -> Array:
        logits = np.empty((len(text), self.vocab), np.float32)
        with self.lend() as cached, self.guard.lock:
            self._prepare(cached, text, reuse_cache=False)
            for part in self._batches(0, len(text)):
                logits[part] = self._logits(cached, text[part])
        return logits

    def values(self, text: list[int], names: tuple[str, ...]) -> dict[str, Array]:
        """The named values. Those of several runs are joined on their first axis."""
        with self.lend() as cached, self.guard.lock:
            self._prepare(cached, text, reuse_cache=False)
            parts = [slice(None)]
            if not self._takes(len(text), names):
                parts = [*self._batches(0, len(text))]
            buffers = self.plan(len(text[parts[0]]), names).buffers
            runs = [self._run(cached, text[part], names) for part in parts]
        return {
            name: (
                np.concatenate([np.atleast_1d(run[name]) for run in runs])
                if len(runs) > 1 and buffers[name].kind in ("input", "result")
                else runs[-1][name]
            )
            for name in names
        }

    def next_logits(
        self,
        text: list[int],
        reuse_cache: bool,
        cached: Cached,
        draft: Sequence[int] = (),
    ) -> Array:
        """A row of logits after `text`, and one after each token of `draft`.

        Given the same list again, this runs only the tokens that it has gained.
        """
        with self.guard.lock:
            self._prepare(cached, text, reuse_cache)
            if not self.executor.has_caches:
                return self._logits(cached, text)[-1:]
            # With no output asked for, only what fills the caches is computed.
            for part in self._batches(len(cached.ids), len(text) - 1):
                self._run(cached, text[part], outputs=())
            return self._logits(cached, [text[-1], *draft])

    def can_check(self, length: int, draft: int) -> bool:
        """Whether a draft's logits would be those of single steps, to the bit."""
        end, executor = length + draft, self.executor
        return (
            executor.has_caches
            and draft < executor.backend.exact_tokens
            and end <= executor.context
            and self._weights_for(end) is self._weights_for(length)
            and self._is_native(1 + draft)
        )

    def _logits(self, cached: Cached, ids: list[int]) -> Array:
        return self._run(cached, ids, (LOGITS,))[LOGITS].reshape(len(ids), self.vocab)

    def _run(
        self, cached: Cached, ids: list[int], outputs: tuple[str, ...]
    ) -> dict[str, Array]:
        results = self.executor.run({TOKEN_IDS: np.array(ids)}, outputs)
        if self.executor.has_caches:
            cached.ids += ids
        return results

    def _prepare(self, cached: Cached, text: list[int], reuse_cache: bool) -> None:
        """Switch to these caches, and rewind them to a proper prefix of `text`."""
        # Until this is through, no text may count on what the caches hold.
        served, cached.serving = cached.serving, None
        if (weights := self._weights_for(len(text))) is not self._weights:
            self._switch_weights(weights)
        self.executor.reserve(self._spare_bytes(len({*self._lent}) - 1))
        if cached.weights is not weights:  # LongRoPE has changed its frequencies
            cached.ids, cached.weights = [], weights
        if served is not text and not reuse_cache:
            cached.ids.clear()
        del cached.ids[_shared_length(cached.ids, text[:-1]) :]
        self.executor.resume(cached.caches, len(cached.ids))
        cached.serving = text

    def _switch_weights(self, weights: Mapping[str, Tensor]) -> None:
        """Keep the old executor while other streams may need it and no limit is set."""
        executor = self._other or self._make_executor(weights)
        executor.watch = self.executor.watch
        is_kept = len(self._lent) > 1 and executor.contract.max_memory_bytes is None
        self._other = self.executor if is_kept else None
        self.executor, self._weights = executor, weights

    def _has_room(self, spares: int) -> bool:
        limit = self.executor.contract.max_memory_bytes
        return limit is None or sum(self._usage) + self._spare_bytes(spares) <= limit

    def _spare_bytes(self, spares: int) -> int:
        """What so many more streams take from a memory limit."""
        if spares < 1 or self.executor.contract.max_memory_bytes is None:
            return 0
        return spares * (self._usage.caches + _PLANS_BOUND * self._usage.bookkeeping)

    @cached_property
    def _usage(self) -> Usage:
        usage = self.plan(1).usage
        assert usage
        return usage

    def _batches(self, start: int, stop: int) -> Iterator[slice]:
        size = stop - start
        if self.executor.has_caches and size > 1:
            size = min(size, self._batch_size())
        size = max(size, 1)
        return (slice(at, min(at + size, stop)) for at in range(start, stop, size))

    def _batch_size(self) -> int:
        size = min(_BATCH, self.executor.context)
        while size > 1 and not self._takes(size):
            size //= 2
        return size

    def _takes(self, tokens: int, outputs: tuple[str, ...] = ()) -> bool:
        """Whether a batch of this size passes the shape checks and the memory limit."""
        if (key := (tokens, outputs, self.executor.reserved)) not in self._taken:
            try:
                size = self._checked_size(tokens, (*dict.fromkeys((*outputs, LOGITS)),))
                self._taken[key] = size == tokens * self.vocab
            except (ShapeMismatch, ResourceLimitExceeded):
                self._taken[key] = False
        return self._taken[key]

    def _is_native(self, tokens: int) -> bool:
        if tokens not in self._native:
            self._native[tokens] = (
                self._takes(tokens) and self.plan(tokens).is_all_native()
            )
        return self._native[tokens]

    def _checked_size(self, tokens: int, outputs: tuple[str, ...]) -> int:
        """The number of logits that such a batch gives."""
        if self.executor.contract.max_memory_bytes is not None:
            self.executor.check_limit(self.plan(tokens, outputs))
        return self.executor.specs(self._inputs(tokens), outputs)[LOGITS].size

    def _inputs(self, tokens: int) -> dict[str, TensorSpec]:
        spec = TensorSpec((tokens,), "int64")
        return dict.fromkeys(self.executor.wiring.inputs, spec)


def _shared_length(a: list[int], b: list[int]) -> int:
    if a[: len(b)] == b[: len(a)]:
        return min(len(a), len(b))
    return next(i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
