"""Choose the next token from its logits.

The temperature applies first, then top-k, top-p and min-p, each as in the `Sample` op.
A vocabulary is never sorted or summed cumulatively whole: either would cost a good part
of a small model's time per token.
"""

import math
from collections.abc import Callable

import numpy as np

from opwire._base.arguments import real_number, whole_number
from opwire._base.errors import InvalidInput
from opwire._tensors.spec import Array

_STRIDE = 256  # tokens in a group, for drawing first a group and then one of its own


def make_sampler(
    temperature: float | None, top_k: int, top_p: float, min_p: float, seed: int | None
) -> Callable[[Array], int]:
    """A function from logits to a token. A filter alone implies a temperature of 1."""
    top_k = whole_number("top_k", top_k, least=0)
    top_p = real_number("top_p", top_p, least=0, most=1)
    min_p = real_number("min_p", min_p, least=0, most=1)
    if temperature is None:
        temperature = float((top_k, top_p, min_p) != (0, 1, 0))
    temperature = real_number("temperature", temperature, least=0)
    if seed is not None:
        seed = whole_number("seed", seed, least=0)
    if temperature < np.finfo(np.float32).tiny:
        return _likeliest
    temperature = min(temperature, float(np.finfo(np.float32).max))
    generator = np.random.default_rng(seed)

    def weigh(logits: Array) -> Array:
        """Weights in proportion to the probabilities, with the likeliest at 1."""
        with np.errstate(over="ignore", under="ignore"):
            return np.asarray(
                np.exp((logits - logits[_likeliest(logits)]) / temperature)
            )

    def sample(logits: Array) -> int:
        kept = _top_k(logits, top_k) if 0 < top_k < len(logits) else None
        weights = weigh(logits if kept is None else logits[kept])
        if top_p < 1:
            nucleus = _top_p(weights, top_p)
            kept, weights = nucleus if kept is None else kept[nucleus], weights[nucleus]
        if min_p:
            weights *= weights >= min_p
        choice = _draw(weights, generator)
        return choice if kept is None else int(kept[choice])

    return sample


def log_probability(logits: Array, token: int) -> float:
    top = logits.max()
    with np.errstate(all="ignore"):
        shifted = logits - top
        return float(logits[token] - top - np.log(np.exp(shifted, out=shifted).sum()))


def _likeliest(logits: Array) -> int:
    token = int(logits.argmax())  # NaN counts as the largest
    if not math.isfinite(logits[token]):
        raise InvalidInput(
            f"the model gave a logit of {logits[token]}",
            remediation="its weights may be damaged; download or convert it again",
        )
    return token


def _top_k(logits: Array, k: int) -> Array:
    _likeliest(logits)  # a NaN would otherwise slip out of the comparison
    return _descending(logits, least=np.partition(logits, -k)[-k])[:k]


def _top_p(weights: Array, p: float) -> Array:
    total = float(weights.sum())
    # Those below this bound cannot together make up the share that is left out.
    order = _descending(weights, least=(1 - p) * total / len(weights) / 2)
    count = weights[order].cumsum(dtype=np.float64).searchsorted(p * total, "right")
    return order[: max(count, 1)]


def _descending(values: Array, least: float) -> Array:
    """The indices of the values from `least` up, by size and then by position."""
    places = np.flatnonzero(values >= least)
    return places[np.argsort(-values[places], kind="stable")]


def _draw(weights: Array, generator: "np.random.Generator") -> int:
    def pick(among: Array) -> int:
        running = among.cumsum(dtype=np.float64)
        return int(running.searchsorted(generator.random() * running[-1], "right"))

    groups = np.add.reduceat(weights, np.arange(0, len(weights), _STRIDE))
    start = pick(groups) * _STRIDE
    return start + pick(weights[start : start + _STRIDE])
