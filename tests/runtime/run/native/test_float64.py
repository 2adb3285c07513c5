"""Both backends against float64, on inputs that are hard for fast kernels.

A result's error is measured by its own terms, never by the largest result.
"""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import opwire
import opwire_graph as ir


def run(make, x, backend="native"):
    """`make` gets the builder, a function that makes constants, and the input."""
    b, names = opwire.Builder("hard"), (f"w{n}" for n in itertools.count())
    value = b.input("x", opwire.TensorSpec(x.shape))
    b.output(make(b, lambda w: b.constant(next(names), np.float32(w)), value), "y")
    return opwire.Session(b.build(), backend=backend).run({"x": x})["y"]


def assert_within(found, expected, room):
    is_finite = np.isfinite(expected)
    np.testing.assert_array_equal(found[~is_finite], expected[~is_finite])
    with np.errstate(invalid="ignore"):
        excess = (abs(found - expected) - room)[is_finite]
    assert (excess <= 0).all(), f"{(~(excess <= 0)).sum()} values are too far off"


def hard_inputs(seed, *shape):
    """Each kind of trouble in turn, at places along the last two axes."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=shape)

    def some(share, shape=shape):
        return rng.random(shape) < share

    hole = np.ones(shape)
    hole[..., 3:9, 2:11] = 0
    kinds = [
        x,
        hole,
        x * 10.0 ** rng.uniform(-6, 6, shape[-2:]),
        x * 10.0 ** rng.uniform(-6, 6, (shape[-3], 1, 1)),
        x * 10.0 ** (np.arange(shape[-1]) % 24 - 12),
        x * some(0.1, shape[-2:]),
        x + 1.7e9,
        x * 1e30,
        np.where(some(0.02, shape[-2:]), -9999, x / 100),
        *[np.where(some(0.002), odd, x) for odd in (1e9, np.inf, -np.inf, np.nan)],
    ]
    return [kind.astype("f4") for kind in kinds]


def convolved(x, w, groups):
    padded = np.pad(x.astype("f8"), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = sliding_window_view(padded, (3, 3), (2, 3))
    formula = "bcyxij,fcij->bfyx" if groups == 1 else "bfyxij,fcij->bfyx"
    with np.errstate(invalid="ignore"):
        return np.einsum(formula, windows, w.astype("f8"))


def filters(kind, channels):
    rng = np.random.default_rng(0)
    w = rng.normal(size=(24, channels, 3, 3))
    return {
        "normal": w,
        "ones": np.ones_like(w),
        "uneven": w * 10.0 ** rng.uniform(-4, 4, (channels, 1, 1)),
        "pruned": w * (rng.random(w.shape) < 0.02),
    }[kind].astype("f4")


@pytest.mark.parametrize("kind", ["normal", "ones", "uneven", "pruned"])
@pytest.mark.parametrize("groups", [1, 24])
def test_a_convolution_errs_by_its_own_window(isa, kind, groups):
    w, x = filters(kind, 24 // groups), np.concat(hard_inputs(1, 1, 24, 13, 18))
    found = run(lambda b, c, x: b.conv2d(x, c(w), padding=1, groups=groups), x)
    # Where one channel has nearly all of a window, a small weight on it hides that.
    typical = abs(w) if kind == "pruned" else abs(w).mean((2, 3), keepdims=True) + 0 * w
    terms = convolved(abs(x), np.maximum(abs(w), typical), groups)
    assert_within(found, convolved(x, w, groups), 2e-5 * terms)


def test_a_channel_that_a_filter_ignores_hides_no_outlier_from_it(isa):
    w, x = filters("normal", 24), hard_inputs(1, 1, 24, 13, 18)[0]
    w[3, 0], x[0, 0], x[0, 1, 5, 5] = 0, 1e7, 1e7
    found = run(lambda b, c, x: b.conv2d(x, c(w), padding=1), x)
    assert_within(found, convolved(x, w, 1), 2e-5 * convolved(abs(x), abs(w), 1))


def test_a_product_errs_by_its_own_terms(isa):
    x = np.concat(hard_inputs(2, 2, 9, 70))
    w = np.random.default_rng(0).normal(size=(21, 70)).astype("f4")
    found, x = run(lambda b, c, x: b.matmul(x, c(w)), x), x.astype("f8")
    with np.errstate(invalid="ignore"):
        assert_within(found, x @ w.T, 1e-6 * abs(x) @ abs(w).T)


def layer_norm(x, axis=-1):
    centred = x - x.mean(axis, keepdims=True)
    return centred / np.sqrt((centred**2).mean(axis, keepdims=True) + 1e-5)


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


ROW_OPS = {
    "layer_norm": (
        lambda b, c, x: b.apply(ir.LayerNorm(1e-5), x, c(np.ones(x.shape[-1]))),
        layer_norm,
    ),
    "rms_norm": (
        lambda b, c, x: b.apply(ir.RmsNorm(1e-5), x, c(np.ones(x.shape[-1]))),
        lambda x: x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5),
    ),
    "softmax": (lambda b, c, x: b.softmax(x), softmax),
}


@pytest.mark.parametrize("name", ROW_OPS)
def test_rows_of_any_scale_and_length(isa, name):
    make, formula = ROW_OPS[name]
    stamps = 1.7e9 + 128 * (np.arange(77) % 5)
    short = np.concat([*np.concat(hard_inputs(3, 2, 9, 77)), [stamps]])
    long = np.resize([2.1, 2.3, 2.6], (1, 1 << 20))
    for x in short.astype("f4"), long.astype("f4"):
        with np.errstate(invalid="ignore"):
            expected = formula(x.astype("f8"))
        least = 1e-37 if name == "softmax" else 1e-6
        for backend in ["native", "numpy"][: 1 + (isa == "portable")]:
            assert_within(run(make, x, backend), expected, 1e-5 * abs(expected) + least)


def test_long_sums_in_c_do_not_drift(isa):
    x = np.resize(np.float32([201, 203, 209]), (1, 2, 600, 1000))
    mean = x.mean((2, 3), "f8")
    found = run(
        lambda b, c, x: b.conv2d(x, c(np.eye(2)[..., None, None])).mean((2, 3)), x
    )
    np.testing.assert_allclose(found, mean, 1e-6)
    found = run(lambda b, c, x: b.matmul(x, c(np.ones((1, 600_000)))), x.reshape(2, -1))
    np.testing.assert_allclose(found.T, 600_000 * mean, 2e-5)


@pytest.mark.parametrize("op", [ir.Sdpa(1, 1, 2, False), ir.SdpaScaled(1, False)])
@pytest.mark.parametrize("queries", [1, 9])
def test_attention_over_many_keys_does_not_drift(isa, op, queries):
    x = np.resize(np.float32([201.3, 203.1, 209.7]), (1, 1, 150_000, 2))
    x = x if isinstance(op, ir.SdpaScaled) else x[0]
    q = np.zeros((*x.shape[:-2], queries, 2))
    for backend in ["native", "numpy"][: 1 + (isa == "portable")]:
        found = run(lambda b, c, x: b.apply(op, c(q), x, x), x, backend)
        np.testing.assert_allclose(found, x.mean(dtype="f8"), 2e-5)


def test_long_products_in_numpy_do_not_drift():
    x = np.random.default_rng(0).random((1_000_000, 2), "f4") + 200
    exact = x.astype("f8")
    found = run(lambda b, c, x: x[:, 0] @ x, x, "numpy")
    np.testing.assert_allclose(found, exact[:, 0] @ exact, 2e-5)
    found = run(lambda b, c, x: b.conv2d(x, x), x.reshape(1, 2, 1000, -1), "numpy")
    np.testing.assert_allclose(found, (exact**2).sum(), 2e-5)


def test_long_sums_in_numpy_do_not_drift():
    x = np.resize(np.float32([20.1, 20.3, 20.9]), (400_000, 2))
    exact, one = x.astype("f8"), np.ones(len(x))
    for make, expected in [
        (lambda b, c, x: x.sum(0), exact.sum(0)),
        (lambda b, c, x: x.mean(0), exact.mean(0)),
        (lambda b, c, x: b.cumsum(x, 0), exact.cumsum(0)),
        (lambda b, c, x: b.softmax(x, 0), softmax(exact, 0)),
        (
            lambda b, c, x: b.apply(ir.LayerNorm(1e-5), b.swapaxes(x, 0, 1), c(one)),
            layer_norm(exact.T),
        ),
    ]:
        np.testing.assert_allclose(run(make, x, "numpy"), expected, 2e-6)
    pool = ir.PoolNd(ir.PoolMode.Avg, [6000], [1], [0], [0], [1], False, False)
    line = np.full((1, 1, 6000), 20.1, "f4")
    found = run(lambda b, c, x: b.apply(pool, x), line, "numpy")
    np.testing.assert_allclose(found, line[..., :1], 1e-6)


def test_a_chain_keeps_the_order_written(isa):
    x = np.float32(1.7e9 + 128 * np.arange(40)).reshape(2, 20)
    mean, scale, one = np.float32(1.7e9), np.float32(1 / 300), np.ones(20)
    found = run(lambda b, c, x: (b.matmul(x, c(np.eye(20))) - c(mean)) * c(scale), x)
    assert np.array_equal(found, (x - mean) * scale)

    def normed(b, c, x):
        return b.batch_norm(x, c(one), c(0 * one), c(mean * one), c(9e4 * one))

    np.testing.assert_allclose(run(normed, x), (x - mean) / 300, 1e-6)

    def many(b, c, x):
        x = b.matmul(x, c(np.eye(20)))
        for _ in range(20):
            x = x * c(-1) + c(128)
        return x

    assert np.array_equal(run(many, x), x)


@pytest.mark.parametrize("largest", [True, False])
def test_a_nan_ranks_as_the_largest(largest):
    b = opwire.Builder("top")
    x = np.float32([1, np.nan, 3, np.inf, 3, np.nan, 1])
    op = ir.TopValues(k=6, axis=0, largest=largest)
    b.output(b.apply(op, b.input("x", opwire.TensorSpec([7])))[1], "order")
    found = opwire.Session(b.build(), backend="numpy").run({"x": x})["order"]
    assert found.tolist() == ([1, 5, 3, 2, 4, 0] if largest else [0, 6, 2, 4, 3, 1])
