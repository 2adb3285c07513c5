"""The sampler against the definitions, worked out one token at a time."""

import math
import random
from collections import Counter

import numpy as np
import pytest

import opwire
from opwire._models.sampling import make_sampler


def chances(logits, temperature, top_k, top_p, min_p):
    order = sorted(range(len(logits)), key=lambda token: -logits[token])
    weight = {t: math.exp((logits[t] - max(logits)) / temperature) for t in order}
    order = order[: top_k or None]
    total, running, kept = sum(weight[t] for t in order), 0, []
    for token in order:
        running += weight[token] / total
        if (not kept or top_p == 1 or running <= top_p) and weight[token] >= min_p:
            kept.append(token)
    return {token: weight[token] / sum(weight[t] for t in kept) for token in kept}


@pytest.mark.parametrize("seed", range(12))
def test_draws_follow_the_definitions(seed):
    rng, count = random.Random(seed), 1000
    logits = [rng.gauss(0, 3) for _ in range(rng.choice([5, 256, 700]))]
    settings = (
        rng.choice([0.5, 1, 2]),
        rng.choice([0, 0, 3, 40, 9999]),
        rng.choice([1, 1, 0.5, 0.9]),
        rng.choice([0, 0, 0.1]),
    )
    wanted = chances(logits, *settings)
    sample, array = make_sampler(*settings, seed), np.float32(logits)
    drawn = Counter(sample(array) for _ in range(count))
    assert drawn.keys() <= wanted.keys()
    for token, chance in wanted.items():
        spread = math.sqrt(count * chance * (1 - chance))
        assert abs(drawn[token] - count * chance) < 4 * spread + 3


@pytest.mark.parametrize(
    "settings", [(0, 0, 1, 0), (1e-30, 0, 1, 0), (9, 1, 1, 0), (9, 0, 0, 0)]
)
def test_the_extremes_are_greedy(settings):
    sample = make_sampler(*settings, seed=None)
    assert {sample(np.float32([1, -np.inf, 3e9, 2])) for _ in range(20)} == {2}


def test_a_tie_goes_to_the_earlier_token():
    sample = make_sampler(1, 2, 1, 0, seed=0)
    assert {sample(np.float32([0, 5, 5, 5])) for _ in range(50)} == {1, 2}


@pytest.mark.parametrize("top_k", [0, 1])
def test_logits_that_are_not_numbers(top_k):
    with pytest.raises(opwire.InvalidInput, match="a logit of nan"):
        make_sampler(1, top_k, 1, 0, seed=0)(np.float32([1, np.nan]))
