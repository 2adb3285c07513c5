"""A decoder graph as a language model: ids in, logits or more ids out."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np

import opwire_graph as ir
from opwire._arguments import whole_number
from opwire._errors import InvalidInput, ResourceLimitExceeded, ShapeMismatch
from opwire._executor import DEFAULT_CONTEXT, Executor
from opwire._models.decoder import LOGITS
from opwire._models.parts import Parts
from opwire._models.sampling import make_sampler
from opwire._plan.caches import TOKEN_IDS
from opwire._plan.plan import Plan
from opwire._spec import Array, TensorSpec
from opwire._text.tokenizer import Tokenizer, load_tokenizer, stop_ids

_BATCH = 256  # tokens of a prompt in one run, which bounds the arena


class Model:
    """A language model. `load_model` makes one."""

    def __init__(
        self,
        parts: Parts,
        backend: str,
        threads: int | None = None,
        context: int | None = None,
    ) -> None:
        if context is None:
            context = min(parts.context, DEFAULT_CONTEXT)
        self._parts = parts
        self._make_executor = partial(
            Executor, parts.graph, backend=backend, threads=threads, context=context
        )
        self._weights = parts.weights_for(1)
        self._executor = self._make_executor(self._weights)
        self._lock = threading.Lock()
        self._cached: list[int] = []  # the tokens whose rows the caches hold
        self._serving: list[int] | None = None  # the text that ran last
        self._vocab = self.plan(tokens=1).specs[LOGITS].size

    @property
    def graph(self) -> ir.Graph:
        """The graph that runs."""
        return self._parts.graph

    @property
    def context(self) -> int:
        """The most tokens that the model can be given, its own among them."""
        return self._executor.context

    @property
    def backend(self) -> str:
        return self._executor.backend.name

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self._parts.text_keys())

    def plan(self, tokens: int = 1) -> Plan:
        """The plan for a run of so many tokens."""
        spec = TensorSpec((whole_number("tokens", tokens, least=1),), "int64")
        inputs = dict.fromkeys(self._executor.wiring.inputs, spec)
        return self._executor.plan(inputs, (LOGITS,))

    def logits(self, ids: Sequence[int] | Array) -> Array:
        """The logits after each id, float32 [len(ids), vocab], from an empty cache."""
        tokens = self._checked(ids)
        logits = np.empty((len(tokens), self._vocab), np.float32)
        with self._lock:
            self._prepare(tokens, reuse_cache=False)
            for part in self._batches(0, len(tokens)):
                logits[part] = self._run(tokens[part])
        return logits

    def generate(
        self,
        ids: Sequence[int] | Array,
        max_tokens: int = 32,
        temperature: float = 0.0,
        ignore_eos: bool = False,
        *,
        top_k: int = 0,
        top_p: float = 1.0,
        min_p: float = 0.0,
        seed: int | None = None,
        stop_ids: Iterable[int] = (),
        reuse_cache: bool = False,
    ) -> Iterator[int]:
        """Continue `ids` up to `max_tokens`, an end token or one of `stop_ids`.

        The token that stops it is not yielded. With `reuse_cache`, whatever start `ids`
        shares with the text that ran last is not computed again.
        """
        history = self._checked(ids)
        if not history:
            raise InvalidInput(
                "the prompt is empty, and there must be a token to continue"
            )
        return self._continue(
            history,
            whole_number("max_tokens", max_tokens, least=0),
            make_sampler(temperature, top_k, top_p, min_p, seed),
            {*self._token_ids(stop_ids), *(() if ignore_eos else self._end_ids)},
            reuse_cache,
        )

    def _continue(
        self,
        history: list[int],
        count: int,
        choose: Callable[[Array], int],
        stops: set[int],
        reuse_cache: bool,
    ) -> Iterator[int]:
        for _ in range(count):
            with self._lock:
                token = choose(self._next_logits(history, reuse_cache))
            if token in stops:
                return
            history.append(token)
            yield token

    def _next_logits(self, history: list[int], reuse_cache: bool) -> Array:
        self._prepare(history, reuse_cache)
        if not self._executor.has_caches:
            last: Array = self._run(history)[-1]
            return last
        # With no output asked for, only what fills the caches is computed.
        for part in self._batches(len(self._cached), len(history) - 1):
            self._executor.run({TOKEN_IDS: np.array(history[part])}, outputs=())
            self._cached += history[part]
        return self._run(history[-1:]).reshape(-1)

    def _run(self, ids: list[int]) -> Array:
        results = self._executor.run({TOKEN_IDS: np.array(ids)}, (LOGITS,))
        self._cached += ids
        return results[LOGITS].reshape(len(ids), self._vocab)

    def _prepare(self, text: list[int], reuse_cache: bool) -> None:
        """Leave nothing in the caches but a start of `text`, short of its end."""
        if (weights := self._parts.weights_for(len(text))) is not self._weights:
            # LongRoPE has changed its frequencies, so every cached key is stale.
            self._cached = []
            self._executor, self._weights = self._make_executor(weights), weights
        if self._serving is not text:  # a new prompt, or another call came between
            shared = _shared_length(self._cached, text[:-1]) if reuse_cache else 0
            del self._cached[shared:]
            self._executor.rewind(shared)
            self._serving = text

    def _batches(self, start: int, stop: int) -> Iterator[slice]:
        if not self._executor.has_caches:
            size = max(stop, 1)
        else:
            size = _BATCH if stop - start > 1 and self._takes_batches else 1
        return (slice(at, min(at + size, stop)) for at in range(start, stop, size))

    @cached_property
    def _takes_batches(self) -> bool:
        """False for a graph whose shapes only check for one token, as glia's do."""
        try:
            return self.plan(tokens=2).specs[LOGITS].size == 2 * self._vocab
        except ShapeMismatch:
            return False

    @cached_property
    def _end_ids(self) -> frozenset[int]:
        return stop_ids(self._parts.text_keys())

    def _token_ids(self, ids: Iterable[int]) -> list[int]:
        if isinstance(ids, str | bytes) or not np.iterable(ids):
            raise InvalidInput(
                f"expected a list of token ids, found {type(ids).__name__}",
                remediation="model.tokenizer.encode makes one from text",
            )
        tokens = [whole_number("a token id", token, least=0) for token in ids]
        if (largest := max(tokens, default=0)) >= self._vocab:
            raise InvalidInput(f"token id {largest} is not in 0 to {self._vocab - 1}")
        return tokens

    def _checked(self, ids: Iterable[int]) -> list[int]:
        tokens = self._token_ids(ids)
        if len(tokens) > (context := self.context):
            raise ResourceLimitExceeded(
                f"{len(tokens)} tokens do not fit a context of {context}",
                expected=context,
                actual=len(tokens),
                remediation="shorten the prompt, or ask for a longer context",
            )
        return tokens


def _shared_length(a: list[int], b: list[int]) -> int:
    differences = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differences, min(len(a), len(b)))
