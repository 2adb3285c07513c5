"""The other native steps against the NumPy backend, which defines their results.

The fixture `on_numpy` fails any test in which a step unexpectedly misses C.
"""

import itertools

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.graphs import graph


def agree(nodes, runs, weights=None):
    """Check each run on both backends, and to the bit on any number of threads."""
    reference, *natives = (
        opwire.Session(
            graph(*nodes), weights=weights, backend=b, threads=t, context=600
        )
        for b, t in [("numpy", None), ("native", 1), ("native", 2), ("native", 5)]
    )
    for inputs in runs:
        first, *others = (session.run(inputs) for session in natives)
        for name, expected in reference.run(inputs).items():
            np.testing.assert_allclose(first[name], expected, rtol=2e-5, atol=2e-5)
            for other in others:
                assert other[name].tobytes() == first[name].tobytes()


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype("f4")


SHAPES = [(), (1,), (13,), (5, 1), (3, 5, 13), (1, 13), (5, 13), (3, 1, 13)]


def repeats(whole, part):
    """Whether broadcasting only lays copies of `part` end to end along `whole`."""
    shape = np.broadcast_shapes(whole.shape, part.shape)
    is_cyclic = np.array_equal(np.resize(part, shape), np.broadcast_to(part, shape))
    return whole.size == np.prod(shape) and is_cyclic


@pytest.mark.parametrize("op", [ir.Add(), ir.Sub(), ir.Mul(), ir.Div()], ids=repr)
def test_arithmetic_with_any_broadcast(isa, on_numpy, op):
    pairs = [*itertools.product(SHAPES, SHAPES), ((3, 9000), (9000,)), ((7, 3000), ())]
    runs = [{"a": normal(1, *a), "b": normal(2, *b)} for a, b in pairs]
    commutes, others = op in (ir.Add(), ir.Mul()), []
    for run in runs:
        if repeats(run["a"], run["b"]) or (commutes and repeats(run["b"], run["a"])):
            agree([(op, "a b", "y")], [run])
        else:
            others.append(run)
    on_numpy.add("y")
    agree([(op, "a b", "y")], others)


def test_small_products_of_two_inputs(isa):
    shapes = [((1, 1), 1), ((64,), 64), ((3, 13), 6), ((2, 3, 8), 7), ((1, 300), 3)]
    runs = [{"x": normal(1, *x), "w": normal(2, rows, x[-1])} for x, rows in shapes]
    agree([(ir.Matmul(), "x w", "y")], runs)


def test_activations_and_norms(isa):
    nodes = [
        (ir.Relu(), "x", "relu"),
        (ir.Silu(), "x", "silu"),
        (ir.Gelu(approximate=True), "x", "tanh"),
        (ir.Gelu(approximate=False), "x", "erf"),
        (ir.SwiGlu(), "x up", "swiglu"),
        (ir.GeGlu(), "x up", "geglu"),
        (ir.RmsNorm(1e-5), "x gain", "normed"),
    ]
    shapes = [(1, 1), (3, 7), (2, 64), (300, 83)]
    runs = [
        {"x": normal(1, *s) * spread, "up": normal(2, *s), "gain": normal(3, s[1])}
        for s in shapes
        for spread in (1, 100)
    ]
    agree(nodes, runs)
    extremes = np.float32([-3e38, 3e38, -88.5, np.inf, -np.inf, np.nan])
    agree(nodes[:4], [{"x": np.tile(extremes, 1000)}])


@pytest.mark.parametrize(("head_dim", "rope_dim"), [(2, 2), (64, 64), (22, 10)])
def test_rope(isa, head_dim, rope_dim):
    op = ir.Rope(head_dim, rope_dim, 1e4)
    nodes = (op, "x pos", "plain"), (op, "x pos divisors", "divided")
    runs = [
        {"x": normal(1, 6, head_dim), "pos": np.array(p)} for p in ([7], [0, 3, 90000])
    ]
    agree(nodes, runs, {"divisors": 1 + normal(2, head_dim // 2) ** 2})


@pytest.mark.parametrize("sizes", [(1, 1, 1), (9, 3, 64), (4, 4, 10), (2, 1, 72)])
@pytest.mark.parametrize("kind", ["causal", "full", 1, 5, 150])
def test_attention_over_a_growing_cache(isa, sizes, kind):
    heads, kv_heads, head_dim = sizes
    if isinstance(kind, int):
        op = ir.SdpaSliding(*sizes, window=kind)
    else:
        op = ir.Sdpa(*sizes, causal=kind == "causal")
    runs = [
        {
            "pos": np.arange(tokens),
            "q": 2 * normal(seed, tokens, heads * head_dim),
            "k": normal(seed + 100, tokens, kv_heads * head_dim),
            "v": normal(seed + 200, tokens, kv_heads * head_dim),
        }
        for seed, tokens in enumerate([1, 2, 17, 1, 5, 6, 270, 1, 33, 264])
    ]
    nodes = [
        (ir.Reshape([-1]), "pos", "counted"),
        (ir.KvCache(), "k v", "keys values"),
        (op, "q keys values", "cached"),
        (op, "q k v", "uncached"),
    ]
    agree(nodes, runs)


def test_numpy_runs_between_native_steps(isa, on_numpy):
    on_numpy.update("bde")  # Softmax, and the two that read a transposed view
    nodes = [
        (ir.Matmul(), "x w", "a"),
        (ir.Softmax(-1), "a", "b"),
        (ir.Transpose([1, 0]), "b", "c"),
        (ir.Matmul(), "c w", "d"),
        (ir.Silu(), "c", "e"),
        (ir.Add(), "d e", "y"),
    ]
    agree(nodes, [{"x": normal(1, 9, 9)}], {"w": normal(2, 9, 9)})
