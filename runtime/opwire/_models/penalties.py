"""Change the logits before a token is chosen from them."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from opwire._base.arguments import real_number
from opwire._base.errors import InvalidInput
from opwire._tensors.spec import Array

# Takes the ids so far, the prompt's among them, and logits that it may change in place.
LogitsHook: TypeAlias = Callable[[list[int], Array], ArrayLike | None]

_MOST = 1e6  # far beyond any use, and far from overflow


def suppressing(tokens: Sequence[int]) -> list[LogitsHook]:
    banned = np.array(tokens, np.intp)

    def suppress(ids: list[int], logits: Array) -> None:
        logits[banned] = -np.inf

    return [suppress] if tokens else []


def penalizing(
    prompt_tokens: int, repetition: float, presence: float, frequency: float
) -> list[LogitsHook]:
    """Hooks for transformers' penalty on all the text, and OpenAI's on the reply."""
    repetition = real_number("repetition_penalty", repetition, 1 / _MOST, _MOST)
    presence = real_number("presence_penalty", presence, -_MOST, _MOST)
    frequency = real_number("frequency_penalty", frequency, -_MOST, _MOST)

    def scale(ids: list[int], logits: Array) -> None:
        seen = logits[tokens := np.array(ids)]
        logits[tokens] = np.where(seen > 0, seen / repetition, seen * repetition)

    def subtract(ids: list[int], logits: Array) -> None:
        reply = np.array(ids[prompt_tokens:], np.intp)
        tokens, counts = np.unique(reply, return_counts=True)
        logits[tokens] -= presence + frequency * counts

    hooks: list[LogitsHook] = [scale] if repetition != 1 else []
    return [*hooks, subtract] if presence or frequency else hooks


def checking(hook: LogitsHook | None) -> list[LogitsHook]:
    """The caller's hook, which gets its own list and must leave a token to choose."""
    if hook is None:
        return []
    if not callable(hook):
        raise InvalidInput(f"logits_hook is {hook!r:.80}, expected a function")

    def checked(ids: list[int], logits: Array) -> None:
        was_finite = np.isfinite(logits.max())
        if (result := hook(ids.copy(), logits)) is not None:
            given = np.asarray(result)
            if given.shape != logits.shape or given.dtype.kind not in "fiu":
                raise InvalidInput(
                    f"logits_hook returned {given.dtype} of shape {given.shape}, "
                    f"expected None or {len(logits)} numbers"
                )
            logits[:] = given
        if was_finite and not np.isfinite(top := logits.max()):
            raise InvalidInput(
                f"after logits_hook the largest logit is {top}",
                remediation="leave at least one finite, and none at +inf or NaN",
            )

    return [checked]


def adjusted(hooks: Sequence[LogitsHook], ids: list[int], logits: Array) -> Array:
    """The logits after the hooks, in a copy if there are any."""
    logits = logits.copy() if hooks else logits
    for hook in hooks:
        hook(ids, logits)
    return logits
