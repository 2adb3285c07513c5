"""A decoder graph as a language model: ids or text in, logits, ids or text out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

import opwire_graph as ir
from opwire._base.arguments import whole_number
from opwire._base.errors import InvalidInput, ResourceLimitExceeded
from opwire._base.forks import cached_property
from opwire._base.pickles import public
from opwire._formats.metadata import Metadata
from opwire._models.completion import Stream, at_once, checked_stops
from opwire._models.generation import decode
from opwire._models.parts import Parts, as_program, assemble
from opwire._models.penalties import (
    LogitsHook,
    checking,
    penalizing,
    suppressing,
)
from opwire._models.reopening import Stamps, fingerprint, reopen, stamps_of
from opwire._models.runner import Runner
from opwire._models.sampling import make_sampler
from opwire._models.state import State
from opwire._models.text.tokenizer import Tokenizer, end_ids, load_tokenizer
from opwire._models.text.vocabulary import KEYS
from opwire._plan.contract import Contract
from opwire._plan.reports import Analysis
from opwire._program.program import Program
from opwire._run.executor import DEFAULT_CONTEXT, Executor, check_picklable
from opwire._run.profile import Profile
from opwire._tensors.spec import Array
from opwire._tensors.tensor import Tensor

Prompt: TypeAlias = str | Sequence[Mapping[str, Any]] | Sequence[int] | Array


@public
class Model:
    """A language model. `load_model` makes one."""

    def __init__(
        self,
        parts: Parts,
        backend: str,
        threads: int | None = None,
        context: int | None = None,
        max_memory_bytes: int | None = None,
        cache_type: str = "float32",
        check_finite: bool = False,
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
            cache_type=cache_type,
            check_finite=check_finite,
            copied_bytes=sum(
                t.nbytes for t in parts.added.values() if not t._mapped_at
            ),
        )
        self._parts, self._path = parts, parts.file.path.absolute()
        self._settings: tuple[Any, ...] = backend, threads, context, max_memory_bytes
        self._settings += cache_type, check_finite
        self._runner = Runner(parts.weights_for, make_executor)

    @property
    def graph(self) -> ir.Graph:
        """The graph that runs."""
        return self._parts.graph

    @cached_property
    def program(self) -> Program:
        """The graph as a program for passes, with the file's weights left unbound."""
        return as_program(self._parts)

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

    def profile(self) -> AbstractContextManager[Profile]:
        """Time each node of whatever the model computes inside a `with` block."""
        return self._runner.executor.watch.profiling()

    def logits(self, ids: Sequence[int] | Array) -> Array:
        """The logits after each id, float32 [len(ids), vocab], from an empty cache."""
        return self._runner.all_logits(self._checked(ids))

    def values(
        self, ids: Sequence[int] | Array, names: Iterable[str]
    ) -> dict[str, Array]:
        """Any of the graph's values by name, for `ids` from an empty cache."""
        wanted = (
            [names] if isinstance(names, str) or not np.iterable(names) else [*names]
        )
        if not all(isinstance(name, str) for name in wanted):
            raise InvalidInput(f"names is {names!r:.80}, expected a list of strings")
        return self._runner.values(self._prompt(ids), (*dict.fromkeys(wanted),))

    def start(self) -> State:
        """An empty text with a cache of its own, to `feed` ids to."""
        return State(self.start, self._runner, self._checked)

    def generate(
        self,
        ids: Sequence[int] | Array,
        max_tokens: int | None = 32,
        temperature: float | None = None,
        ignore_eos: bool = False,
        *,
        top_k: int = 0,
        top_p: float = 1.0,
        min_p: float = 0.0,
        seed: int | None = None,
        stop_ids: Iterable[int] = (),
        reuse_cache: bool = False,
        speculate: bool = False,
    ) -> Iterator[int]:
        """Continue `ids` up to `max_tokens`, an end token or one of `stop_ids`.

        The token that stops it is not yielded. With `reuse_cache`, whatever start `ids`
        shares with the text that ran last is not computed again. `speculate` gives the
        same tokens, and sooner where they repeat the text so far. The temperature
        defaults to 1 with a filter, and otherwise to 0.
        """
        text = self._prompt(ids)
        count = self.context - len(text) if max_tokens is None else max_tokens
        tokens = decode(
            self._runner,
            text,
            whole_number("max_tokens", count, least=0),
            make_sampler(temperature, top_k, top_p, min_p, seed),
            self._suppression,
            self._stops(stop_ids, ignore_eos),
            reuse_cache,
            speculate,
        )
        return (token for token, _ in tokens)

    def stream(
        self,
        prompt: Prompt,
        max_tokens: int | None = 256,
        temperature: float | None = None,
        ignore_eos: bool = False,
        *,
        top_k: int = 0,
        top_p: float = 1.0,
        min_p: float = 0.0,
        seed: int | None = None,
        repetition_penalty: float = 1.0,
        presence_penalty: float = 0.0,
        frequency_penalty: float = 0.0,
        logits_hook: LogitsHook | None = None,
        stop: str | Sequence[str] | None = None,
        stop_ids: Iterable[int] = (),
        tools: Sequence[Mapping[str, Any]] | None = None,
        template_variables: Mapping[str, Any] | None = None,
        special: bool | None = None,
        reuse_cache: bool = False,
        speculate: bool = False,
    ) -> Stream:
        """Continue a text or ids, or reply to messages, a piece of text at a time.

        A last message from the assistant is continued. A full context ends the reply.
        The temperature defaults to 1 with a filter, and otherwise to 0.
        """
        text = self._prompt(self._encoded(prompt, tools, template_variables, special))
        count = self.context - len(text)
        if max_tokens is not None:
            count = min(count, whole_number("max_tokens", max_tokens, least=0))
        penalties = repetition_penalty, presence_penalty, frequency_penalty
        tokens = decode(
            self._runner,
            text,
            count,
            make_sampler(temperature, top_k, top_p, min_p, seed),
            self._suppression
            + penalizing(len(text), *penalties)
            + checking(logits_hook),
            self._stops(stop_ids, ignore_eos),
            reuse_cache,
            speculate,
        )
        return Stream(tokens, self.tokenizer, checked_stops(stop), count, len(text))

    complete = at_once(stream)

    def __copy__(self) -> "Model":
        return Model(self._parts, *self._settings)

    def __deepcopy__(self, memo: object) -> "Model":
        return self.__copy__()

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle names the file, so that processes share its pages."""
        check_picklable(self._runner.executor.wiring)
        stamps = stamps_of(self._parts.file)
        reopen(self._path, self._digest, stamps)  # fail early
        state = self._path, self._digest, self.graph, self._settings, stamps
        return self._reopened, (*state, self._parts.added)

    @classmethod
    def _reopened(
        cls,
        path: Path,
        digest: str,
        graph: ir.Graph,
        settings: tuple[Any, ...],
        stamps: Stamps | None = None,
        added: Mapping[str, Tensor] | None = None,
    ) -> "Model":
        model = cls(assemble(reopen(path, digest, stamps), graph, added), *settings)
        if stamps is not None:
            vars(model)["_digest"] = digest
        return model

    @cached_property
    def _digest(self) -> str:
        return fingerprint(self._parts.file)

    def _encoded(
        self, prompt: Any, tools: Any, variables: Any, special: bool | None
    ) -> Any:
        if isinstance(prompt, Mapping):
            raise InvalidInput("the prompt is one message, expected a list of them")
        is_chat = isinstance(prompt, list | tuple) and any(
            isinstance(item, Mapping) for item in prompt
        )
        if not is_chat and (tools or variables):
            what = "tools" if tools else "template_variables"
            raise InvalidInput(f"{what} go with messages, and this prompt has none")
        if isinstance(prompt, str):
            special = special is None or special
            return self.tokenizer.encode(prompt, special=special, max_ids=self.context)
        if not is_chat:
            return prompt
        last = prompt[-1] if isinstance(prompt[-1], Mapping) else {}
        is_open = last.get("role") == "assistant" and not last.get("tool_calls")
        return self.tokenizer._chat_ids(
            prompt, tools, is_open, bool(special), self.context, variables or {}
        )

    def _stops(self, stop_ids: Iterable[int], ignore_eos: bool) -> set[int]:
        return {*self._token_ids(stop_ids), *(() if ignore_eos else self._end_ids)}

    @cached_property
    def _end_ids(self) -> frozenset[int]:
        return end_ids(self._parts.text_keys())

    @cached_property
    def _suppression(self) -> list[LogitsHook]:
        keys, vocab = Metadata(self._parts.file, KEYS), range(self._runner.vocab)
        return suppressing(
            [i for i in keys.integers("suppress_tokens", ()) if i in vocab]
        )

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

    def _prompt(self, ids: Iterable[int]) -> list[int]:
        if not (tokens := self._checked(ids)):
            raise InvalidInput(
                "the prompt is empty, and there must be a token to continue"
            )
        return tokens

    def _checked(self, ids: Iterable[int], after: int = 0) -> list[int]:
        tokens = self._token_ids(ids)
        if (length := after + len(tokens)) > (context := self.context):
            raise ResourceLimitExceeded(
                f"{length} tokens do not fit a context of {context}",
                expected=context,
                actual=length,
                remediation="shorten the prompt, or ask for a longer context",
            )
        return tokens


_unpickle = Model._reopened  # the name that stored pickles use
