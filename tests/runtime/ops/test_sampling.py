"""Sample, against the distributions that its methods define."""

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.graphs import graph, run_op

CHANCES = np.array([0.15, 0.5, 0.05, 0.3])
LOGITS = np.tile(np.log(CHANCES).astype("f4"), (20_000, 1))


@pytest.mark.parametrize(
    ("method", "weights"),
    [
        (ir.Temperature(1), CHANCES),
        (ir.Temperature(0.5), CHANCES**2),
        (ir.Temperature(0), [0, 1, 0, 0]),
        (ir.TopK(2, 2), CHANCES**0.5 * [0, 1, 0, 1]),
        (ir.TopK(9, 1), CHANCES),
        (ir.TopP(0.9, 1), CHANCES * [0, 1, 0, 1]),
        (ir.TopP(0.1, 1), [0, 1, 0, 0]),
        (ir.TopP(0.9, 0.5), [0, 1, 0, 0]),  # squared, the first two sum to 0.93
        (ir.TopP(1, 1), CHANCES),
        (ir.MinP(0.2, 1), CHANCES * [1, 1, 0, 1]),
        (ir.MinP(0.2, 0.5), CHANCES**2 * [0, 1, 0, 1]),
    ],
    ids=lambda value: repr(value) if hasattr(value, "TAG") else "",
)
def test_draws_follow_the_distribution(method, weights):
    counts = np.bincount(run_op(ir.Sample(method), LOGITS, seed=1), minlength=4)
    chances = np.divide(weights, sum(weights))
    deviation = np.sqrt(len(LOGITS) * chances * (1 - chances))
    assert (np.abs(counts - len(LOGITS) * chances) <= 4 * deviation).all()


def test_a_seed_repeats_the_sequence_of_runs():
    def session(seed):
        return opwire.Session(
            graph((ir.Sample(ir.Temperature(1)), "x", "y")), seed=seed
        )

    def draw(source):
        return source.run({"x": LOGITS[:50]})["y"].tolist()

    first, second = session(7), session(7)
    runs = [draw(first), draw(first)]
    assert runs == [draw(second), draw(second)]
    assert runs[1] != runs[0] != draw(session(8))
    first.reset()
    assert draw(first) == runs[0]


def test_a_masked_logit_is_never_drawn_and_nan_is_refused():
    op = ir.Sample(ir.Temperature(5))
    logits = np.tile(np.array([-np.inf, 0, -np.inf], "f4"), (500, 1))
    assert set(run_op(op, logits).tolist()) == {1}
    with pytest.raises(opwire.InvalidInput, match="largest logit is nan"):
        run_op(op, np.array([0, np.nan], "f4"))
