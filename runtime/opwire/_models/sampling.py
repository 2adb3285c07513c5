"""Choose the next token from its logits."""

from collections.abc import Callable

import numpy as np

from opwire._arguments import real_number, whole_number
from opwire._errors import InvalidInput
from opwire._spec import Array


def make_sampler(temperature: float, seed: int | None) -> Callable[[Array], int]:
    temperature = real_number("temperature", temperature, least=0)
    if seed is not None:
        seed = whole_number("seed", seed, least=0)
    if temperature == 0:
        return _likeliest
    generator = np.random.default_rng(seed)

    def sample(logits: Array) -> int:
        gaps = logits.astype(np.float64) - logits[_likeliest(logits)]
        with np.errstate(over="ignore"):
            running = np.exp(gaps / temperature).cumsum()
        return int(running.searchsorted(generator.random() * running[-1], "right"))

    return sample


def _likeliest(logits: Array) -> int:
    token = int(logits.argmax())  # NaN counts as the largest
    if not np.isfinite(logits[token]):
        raise InvalidInput(
            f"the model gave a logit of {logits[token]}",
            remediation="its weights may be damaged; download or convert it again",
        )
    return token
