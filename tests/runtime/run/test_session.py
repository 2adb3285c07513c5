"""Bare graphs in a session: planning, caches and errors."""

import random

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.graphs import graph


@pytest.mark.parametrize("seed", range(40))
def test_the_arena_gives_the_results_of_plain_numpy(seed, backend):
    rng, data = random.Random(seed), np.random.default_rng(seed)
    x, gain, w = (data.normal(size=s).astype("f4") for s in [(3, 8), (8,), (8, 8)])
    values, nodes = {"x": x}, []
    for index in range(25):
        a, b = (rng.choice(list(values)[-6:]) for _ in "ab")
        p, q = values[a], values[b]
        normed = p / np.sqrt((p * p).mean(-1, keepdims=True) + 0.5) * gain
        op, operands, value = rng.choice(
            [
                (ir.Add(), f"{a} {b}", p + q),
                (ir.Sub(), f"{a} {b}", p - q),
                (ir.Mul(), f"{a} gain", p * gain),
                (ir.Silu(), a, p * (1 + np.tanh(p / 2)) / 2),
                (ir.Reshape([-1, 8]), a, p),
                (ir.Matmul(), f"{a} w", p @ w.T),
                (ir.RmsNorm(0.5), f"{a} gain", normed),
            ]
        )
        values[f"v{index}"] = value
        nodes.append((op, operands, f"v{index}"))
    weights = {"gain": gain, "w": w}
    session = opwire.Session(graph(*nodes), weights=weights, backend=backend)
    results = session.run({"x": x})
    session.run({"x": -x})  # must not overwrite what was returned
    assert results
    for name, result in results.items():
        scale = max(np.abs(value).max() for value in values.values())
        np.testing.assert_allclose(result, values[name], rtol=1e-4, atol=1e-5 * scale)


def test_a_cache_grows_until_it_is_full_or_reset():
    nodes = (ir.TokenEmbed(), "input_ids table", "x"), (ir.KvCache(), "x x", "k v")
    table = np.arange(8, dtype=np.float32).reshape(4, 2)
    session = opwire.Session(graph(*nodes), weights={"table": table}, context=3)
    session.run({"input_ids": [3, 1]})
    with pytest.raises(opwire.ResourceLimitExceeded, match="4 tokens do not fit"):
        session.run({"input_ids": [0, 0]})
    with pytest.raises(opwire.InvalidInput, match=r"TokenEmbed.*id 4 is not in 0 to 3"):
        session.run({"input_ids": [4]})
    assert session.run({"input_ids": [2]})["k"].tolist() == [[6, 7], [2, 3], [4, 5]]
    session.reset()
    assert session.run({"input_ids": [0]})["v"].tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (
            [(ir.Add(), "x", "y")],
            "nodes[0] (Add -> 'y'): has 1 operand, expected (a, b)",
        ),
        ([(ir.Silu(), "x", "y")] * 2, "'y' is already defined, by nodes[0]"),
        ([(ir.Silu(), "y", "z"), (ir.Silu(), "x", "y")], "reads 'y' before nodes[1]"),
        ([(ir.Add(), "x other", "y")], "missing inputs: 'other'"),
        (
            [(ir.Reshape([4]), "x", "y")],
            "x is float32[2, 3], expected as many elements",
        ),
        ([(ir.Sdpa(0, 1, 3, True), "x x x", "y")], "num_heads is 0"),
        ([(ir.Reshape("6"), "x", "y")], "nodes[0].op: shape"),
    ],
)
def test_a_faulty_graph_is_named_before_it_runs(nodes, message):
    with pytest.raises(opwire.OpwireError) as caught:
        opwire.Session(graph(*nodes)).run({"x": np.ones((2, 3), np.float32)})
    assert message in str(caught.value)


def test_more_causal_queries_than_cached_keys(backend):
    nodes = graph(
        (ir.TokenEmbed(), "input_ids table", "x"),
        (ir.KvCache(), "x x", "k v"),
        (ir.Sdpa(1, 1, 2, causal=True), "q k v", "y"),
    )
    session = opwire.Session(nodes, weights={"table": [[1.0, 2.0]]}, backend=backend)
    with pytest.raises(opwire.ShapeMismatch, match=r"nodes\[2\].*2 tokens so far"):
        session.run({"input_ids": [0, 0], "q": np.ones((3, 2), "f4")})


def test_arguments_of_the_wrong_kind():
    session = opwire.Session(graph((ir.Relu(), "x", "y")))
    for call, message in [
        (lambda: session.run([1.0]), "the inputs are list, expected a mapping"),
        (lambda: session.run({"x": [1.0]}, 5), "outputs is 5, expected names"),
        (lambda: session.run({"x": [1.0]}, [["y"]]), "expected names"),
        (lambda: session.analyze([8]), "the dims are list, expected a mapping"),
        (lambda: session.analyze(inputs=5), "the inputs are int, expected a mapping"),
    ]:
        with pytest.raises(opwire.InvalidInput, match=message):
            call()
