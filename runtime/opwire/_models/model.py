"""A decoder graph as a language model: ids in, logits or more ids out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

import opwire_graph as ir
from opwire._base.arguments import whole_number
from opwire._base.errors import InvalidInput, ResourceLimitExceeded
from opwire._base.forks import cached_property
from opwire._models.parts import Parts
from opwire._models.runner import Runner
from opwire._models.sampling import make_sampler
from opwire._models.text.tokenizer import Tokenizer, end_ids, load_tokenizer
from opwire._plan.contract import Contract
from opwire._plan.reports import Analysis
from opwire._run.executor import DEFAULT_CONTEXT, Executor
from opwire._tensors.spec import Array


class Model:
    """A language model. `load_model` makes one."""

    def __init__(
        self,
        parts: Parts,
        backend: str,
        threads: int | None = None,
        context: int | None = None,
        max_memory_bytes: int | None = None,
    ) -> None:
        if context is None:
            context = min(parts.context, DEFAULT_CONTEXT)
        make_executor = partial(
            Executor,
            parts.graph,
            backend=backend,
            threads=threads,
            context=context,
            contract=Contract(max_memory_bytes),
        )
        self._parts = parts
        self._runner = Runner(parts.weights_for, make_executor)

    @property
    def graph(self) -> ir.Graph:
        """The graph that runs."""
        return self._parts.graph

    @property
    def context(self) -> int:
        """The most tokens that the model can be given, its own among them."""
        return self._runner.executor.context

    @property
    def declared_context(self) -> int:
        """The context that the file gives, which `context` may be set beyond."""
        return self._parts.context

    @property
    def backend(self) -> str:
        return self._runner.executor.backend.name

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self._parts.text_keys())

    def plan(self, tokens: int = 1) -> Analysis:
        """The plan for a run of so many tokens."""
        tokens = whole_number("tokens", tokens, least=1)
        plan = self._runner.plan(tokens)
        return self._runner.executor.analysis(plan, None, {"tokens": tokens})

    def logits(self, ids: Sequence[int] | Array) -> Array:
        """The logits after each id, float32 [len(ids), vocab], from an empty cache."""
        return self._runner.all_logits(self._checked(ids))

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
            token = choose(self._runner.next_logits(history, reuse_cache))
            if token in stops:
                return
            history.append(token)
            yield token

    @cached_property
    def _end_ids(self) -> frozenset[int]:
        return end_ids(self._parts.text_keys())

    def _token_ids(self, ids: Iterable[int]) -> list[int]:
        if isinstance(ids, str | bytes) or not np.iterable(ids):
            raise InvalidInput(
                f"expected a list of token ids, found {type(ids).__name__}",
                remediation="model.tokenizer.encode makes one from text",
            )
        tokens = [whole_number("a token id", token, least=0) for token in ids]
        if (largest := max(tokens, default=0)) >= (vocab := self._runner.vocab):
            raise InvalidInput(f"token id {largest} is not in 0 to {vocab - 1}")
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
