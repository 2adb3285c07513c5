"""The decoding loop."""

from collections.abc import Callable, Container, Generator, Sequence

from opwire._models.drafts import Drafter
from opwire._models.penalties import LogitsHook, adjusted
from opwire._models.runner import Runner
from opwire._tensors.spec import Array

Tokens = Generator[tuple[int, Array], None, None]


def decode(
    runner: Runner,
    text: list[int],
    count: int,
    choose: Callable[[Array], int],
    hooks: Sequence[LogitsHook],
    stops: Container[int],
    reuse_cache: bool,
    speculate: bool,
) -> Tokens:
    """Append up to `count` tokens to `text`. Each is yielded with its own logits.

    A draft never chooses a token. It only supplies the next logits, early, where the
    token that was chosen is the one that it guessed.
    """
    end, drafter = len(text) + count, Drafter(text)
    with runner.lend(reuse_cache) as cached:
        while len(text) < end:
            draft = drafter.draft(end - len(text) - 1) if speculate else []
            if draft and not runner.can_check(len(text), len(draft)):
                draft = []
            rows = runner.next_logits(text, reuse_cache, cached, draft=draft)
            for logits, guess in zip(rows, [*draft, None], strict=True):
                token = choose(adjusted(hooks, text, logits))
                if token in stops:
                    return
                text.append(token)
                yield token, logits
                if token != guess:
                    break
