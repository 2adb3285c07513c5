"""A decoder graph as a language model: ids in, logits or more ids out."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

import opwire_graph as ir
from opwire._arguments import whole_number
from opwire._errors import InvalidInput, ResourceLimitExceeded, ShapeMismatch
from opwire._executor import Executor
from opwire._models.sampling import make_sampler
from opwire._plan.caches import TOKEN_IDS
from opwire._plan.plan import Plan
from opwire._spec import Array, TensorSpec
from opwire._text.tokenizer import Tokenizer, load_tokenizer, stop_ids
from opwire._weights.gguf import GGUFFile

_LOGITS = "logits"
_BATCH = 256  # tokens of a prompt in one run, which bounds the arena


class Model:
    """A language model. `load_model` makes one."""

    def __init__(self, file: GGUFFile, graph: ir.Graph, executor: Executor) -> None:
        self._file = file
        self._graph = graph
        self._executor = executor
        self._lock = threading.Lock()
        self._cached: list[int] | None = None  # the history that the caches serve
        self._vocab = self.plan(tokens=1).specs[_LOGITS].size

    @property
    def graph(self) -> ir.Graph:
        """The graph that runs."""
        return self._graph

    @property
    def backend(self) -> str:
        return self._executor.backend.name

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self._file)

    def plan(self, tokens: int = 1) -> Plan:
        """The plan for a run of so many tokens."""
        spec = TensorSpec((whole_number("tokens", tokens, least=1),), "int64")
        inputs = dict.fromkeys(self._executor.wiring.inputs, spec)
        return self._executor.plan(inputs, (_LOGITS,))

    def logits(self, ids: Sequence[int] | Array) -> Array:
        """The logits after each id, float32 [len(ids), vocab], from an empty cache."""
        tokens = self._checked(ids)
        logits = np.empty((len(tokens), self._vocab), np.float32)
        with self._lock:
            self._restart(tokens)
            for part in self._batches(len(tokens)):
                logits[part] = self._run(tokens[part])
        return logits

    def generate(
        self,
        ids: Sequence[int] | Array,
        max_tokens: int = 32,
        temperature: float = 0.0,
        ignore_eos: bool = False,
        *,
        seed: int | None = None,
    ) -> Iterator[int]:
        """Continue `ids` until an end token, which is not yielded, or `max_tokens`."""
        history = self._checked(ids)
        if not history:
            raise InvalidInput(
                "the prompt is empty, and there must be a token to continue"
            )
        return self._continue(
            history,
            whole_number("max_tokens", max_tokens, least=0),
            make_sampler(temperature, seed),
            frozenset() if ignore_eos else self._stop_ids,
        )

    def _continue(
        self,
        history: list[int],
        count: int,
        choose: Callable[[Array], int],
        stops: frozenset[int],
    ) -> Iterator[int]:
        for _ in range(count):
            with self._lock:
                token = choose(self._next_logits(history))
            if token in stops:
                return
            history.append(token)
            yield token

    def _next_logits(self, history: list[int]) -> Array:
        if not self._executor.has_caches:
            last: Array = self._run(history)[-1]
            return last
        if self._cached is not history:  # a new prompt, or another call came between
            self._restart(history)
            # With no output asked for, only what fills the caches is computed.
            for part in self._batches(len(history) - 1):
                self._executor.run({TOKEN_IDS: np.array(history[part])}, outputs=())
        return self._run(history[-1:]).reshape(-1)

    def _run(self, ids: list[int]) -> Array:
        results = self._executor.run({TOKEN_IDS: np.array(ids)}, (_LOGITS,))
        return results[_LOGITS].reshape(len(ids), self._vocab)

    def _restart(self, history: list[int]) -> None:
        self._executor.rewind()
        self._cached = history

    def _batches(self, count: int) -> Iterator[slice]:
        if not self._executor.has_caches:
            size = max(count, 1)
        else:
            size = _BATCH if count > 1 and self._takes_batches else 1
        return (slice(at, min(at + size, count)) for at in range(0, count, size))

    @cached_property
    def _takes_batches(self) -> bool:
        """False for a graph whose shapes only check for one token, as glia's do."""
        try:
            return self.plan(tokens=2).specs[_LOGITS].size == 2 * self._vocab
        except ShapeMismatch:
            return False

    @cached_property
    def _stop_ids(self) -> frozenset[int]:
        return stop_ids(self._file)

    def _checked(self, ids: Sequence[int] | Array) -> list[int]:
        if isinstance(ids, str | bytes) or not np.iterable(ids):
            raise InvalidInput(
                f"expected a list of token ids, found {type(ids).__name__}",
                remediation="model.tokenizer.encode makes one from text",
            )
        tokens = [whole_number("a token id", token, least=0) for token in ids]
        if (largest := max(tokens, default=0)) >= self._vocab:
            raise InvalidInput(f"token id {largest} is not in 0 to {self._vocab - 1}")
        if len(tokens) > (context := self._executor.context):
            raise ResourceLimitExceeded(
                f"{len(tokens)} tokens do not fit a context of {context}",
                expected=context,
                actual=len(tokens),
                remediation="shorten the prompt, or ask for a longer context",
            )
        return tokens
