"""SdpaSliding against its definition, one query at a time."""

import numpy as np
import pytest

import opwire
import opwire_graph as ir


def run(op, **operands):
    graph = ir.Graph([ir.Node(0, op, ["q", "k", "v"], ["y"])])
    return opwire.Session(graph, backend="numpy").run(operands)["y"]


@pytest.mark.parametrize("seed", range(10))
def test_random_sizes(seed):
    rng = np.random.default_rng(seed)
    window, queries, past = (int(n) for n in rng.integers([1, 1, 0], 9))
    q = rng.standard_normal((2, 4, queries, 6), np.float32)
    k, v = rng.standard_normal((2, 2, 2, past + queries, 6), np.float32)
    wanted = np.empty_like(q)
    for b, h, i in np.ndindex(q.shape[:3]):
        seen = b, h // 2, slice(max(past + i + 1 - window, 0), past + i + 1)
        weights = np.exp(k[seen] @ q[b, h, i] / 6**0.5)
        wanted[b, h, i] = weights @ v[seen] / weights.sum()
    found = run(ir.SdpaSliding(4, 2, 6, window), q=q, k=k, v=v)
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-5)


def test_an_empty_window():
    x = np.ones((1, 2), np.float32)
    with pytest.raises(opwire.InvalidGraph, match="window is 0"):
        run(ir.SdpaSliding(1, 1, 2, window=0), q=x, k=x, v=x)
