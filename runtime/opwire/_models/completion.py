"""A reply as text: its pieces as they come, and all that is known once it ends."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import update_wrapper
from typing import Any, Literal, ParamSpec

from opwire._base.errors import InvalidInput
from opwire._base.pickles import public
from opwire._models.generation import Tokens
from opwire._models.sampling import log_probability
from opwire._models.text.stops import until
from opwire._models.text.tokenizer import Tokenizer

_P = ParamSpec("_P")


@public
@dataclass(frozen=True, slots=True)
class Completion:
    """A whole reply. `ids` has the tokens of a stop string, but no end token."""

    text: str
    ids: list[int]
    logprobs: list[float]  # of each id, under the model's own logits
    finish_reason: Literal["stop", "length"]
    prompt_tokens: int


@public
class Stream(Iterator[str]):
    """The pieces of a reply's text. `Model.stream` makes one."""

    def __init__(
        self,
        tokens: Tokens,
        tokenizer: Tokenizer,
        stops: Collection[str],
        most: int,
        prompt_tokens: int,
    ) -> None:
        self._pieces = _reply(tokens, tokenizer, stops, most, prompt_tokens)
        self._result: Completion | None = None

    def __next__(self) -> str:
        piece = next(self._pieces)
        if isinstance(piece, str):
            return piece
        self._result = piece
        raise StopIteration

    def result(self) -> Completion:
        """The whole reply. Whatever has not been read yet is generated first."""
        for _ in self:
            pass
        if self._result is None:
            raise InvalidInput("the stream ended in an error, and has no result")
        return self._result


def at_once(stream: Callable[_P, Stream]) -> Callable[_P, Completion]:
    def complete(*arguments: _P.args, **options: _P.kwargs) -> Completion:
        """Generate as `stream` does, and return the whole reply once it has ended."""
        return stream(*arguments, **options).result()

    complete.__qualname__ = "Model.complete"
    return update_wrapper(complete, stream, assigned=())  # lends its signature


def _reply(
    tokens: Tokens,
    tokenizer: Tokenizer,
    stops: Collection[str],
    most: int,
    prompt_tokens: int,
) -> Iterator[str | Completion]:
    """Yield each piece of text, and then the Completion."""
    ids: list[int] = []
    logprobs: list[float] = []
    is_cut_short = False

    def recorded() -> Iterator[int]:
        nonlocal is_cut_short
        for token, logits in tokens:
            ids.append(token)
            logprobs.append(log_probability(logits, token))
            yield token
        is_cut_short = len(ids) == most  # not reached after a stop string

    pieces = []
    for piece in until(tokenizer.stream(recorded()), stops):
        pieces.append(piece)
        yield piece
    tokens.close()  # returns its caches, also after a stop string
    text = "".join(pieces)
    yield Completion(
        text, ids, logprobs, "length" if is_cut_short else "stop", prompt_tokens
    )


def checked_stops(stop: Any) -> list[str]:
    stops = list(stop) if isinstance(stop, list | tuple | set | frozenset) else [stop]
    if stop is not None and not all(isinstance(s, str) and s for s in stops):
        raise InvalidInput(
            f"stop is {stop!r:.80}, expected one or more strings that are not empty",
            remediation="token ids go in stop_ids",
        )
    return [] if stop is None else stops
