"""One expression, given the builder and values or NumPy and arrays, has one result."""

import itertools
import math

import numpy as np
import pytest

import opwire

X = np.random.default_rng(0).normal(size=(3, 4, 5)).astype("f4")
IDS = np.array([[2, -1], [0, 1]])

EXPRESSIONS = [
    *[
        "-x",
        "abs(x)",
        "x ** 2",
        "2 ** x",
        "abs(x) ** 0.5",
        "1 - x",
        "3 / x",
        "x // 0.3",
    ],
    *[
        "x % 0.7",
        "i // 2",
        "i % -3",
        "i ** 3",
        "-i",
        "x.T",
        "x @ x[0].T",
        "x @ x[0, 0]",
    ],
    *["(x > 0) & ~(x >= 1) | (x < -1) ^ (x <= -2)", "(x * 9).astype('int32')"],
    *["x[:, 0]", "x[-1]", "x[..., ::-2]", "x[None, 1:, None, :-1]", "x[1, 2, 3]"],
    *[
        "x[:, 1:99, 4:1]",
        "x[:, i]",
        "x[i]",
        "x.reshape(-1, 5)",
        "x.transpose(0, -1, -2)",
    ],
    *["x.sum()", "x.mean(-1)", "x.max((0, -1), keepdims=True)", "x.min(1)", "i.sum(0)"],
    *[
        "np.prod(x, -2)",
        "np.where(x > 0, x, 0.5)",
        "np.maximum(x, 0)",
        "np.equal(i, 1)",
    ],
    *[
        "np.minimum(x, x[0])",
        "np.swapaxes(x, -1, 0)",
        "np.cumsum(x, -2)",
        "np.arange(4)",
    ],
    *["np.argmax(x, -2)", "np.broadcast_to(x[:, :1], (2, *x.shape))", "np.isnan(x)"],
    *["np.arange(x.shape[0])", "np.pad(x, 1)", "np.pad(x, (2, 0), 'reflect')"],
    *["np.pad(x, [(0, 0), (1, 0), (0, 7)], 'wrap')", "np.pad(x, 2, 'edge')"],
    *[f"np.{f}(x)" for f in ("exp", "sin", "cos", "floor", "ceil", "round", "sign")],
    *[f"np.{f}(abs(x))" for f in ("sqrt", "log")],
]


def evaluated(text, shape, x=X):
    b = opwire.Builder("expression")
    values = {"x": b.input("x", opwire.TensorSpec(shape)), "i": b.constant("i", IDS)}
    b.output(eval(text, {"np": b, **values}), "y")
    return opwire.Session(b.build()).run({"x": x})["y"]


@pytest.mark.parametrize("shape", [X.shape, ("n", 4, 5)], ids=["fixed", "symbolic"])
def test_expressions(shape):
    for text in EXPRESSIONS:
        expected = eval(text, {"np": np, "x": X, "i": IDS})
        found = evaluated(text, shape)
        np.testing.assert_allclose(
            found, expected, 1e-5, 1e-6, err_msg=text, strict=True
        )


def test_every_slice():
    bounds, x = [None, -7, -2, 0, 1, 4, 9], X[0, 0]
    for key in itertools.starmap(slice, itertools.product(bounds, bounds, [1, 3, -2])):
        assert evaluated(f"x[{key}]", (5,), x).tolist() == x[key].tolist(), key


def test_erf():
    x = np.float32([*np.linspace(-6, 6, 999), 1e-20])
    expected = [math.erf(n) for n in x.tolist()]
    np.testing.assert_allclose(evaluated("np.erf(x)", x.shape, x), expected, 2e-6)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("x[3]", opwire.ShapeMismatch, "an axis 0 that has the positions 3 to 3"),
        ("x[0, 0, 0, 0]", opwire.ShapeMismatch, "too few axes"),
        ("x[[0, 1]]", opwire.InvalidInput, "make a list into a value"),
        ("x[::0]", opwire.InvalidInput, "a step is 0"),
        ("x[i, 0]", opwire.InvalidInput, "index in two steps"),
        ("x[i * 2]", opwire.InvalidInput, "index 4 is not in an axis of length 3"),
        ("x.sum(3)", opwire.ShapeMismatch, "an axis 3"),
        ("i // 0", opwire.InvalidInput, "divided by zero"),
        ("(i + 9) ** 40", opwire.DTypeMismatch, "overflows int64"),
        ("np.conv2d(x[None], x)", opwire.ShapeMismatch, "then a kernel of 2"),
        ("x if x > 0 else -x", opwire.InvalidInput, "no truth value until it runs"),
    ],
)
def test_mistakes(text, error, message):
    with pytest.raises(error, match=message):
        evaluated(text, X.shape)


@pytest.mark.parametrize(
    ("short", "full"),
    [
        (
            "np.conv2d(x[None], x[None, :, :2, :3], stride=2)",
            "np.conv2d(x[None], x[None, :, :2, :3], kernel=(2, 3), stride=(2, 2), "
            "padding=(0, 0), dilation=(1, 1), groups=1)",
        ),
        (
            "np.pool(x[None], 'max', 2)",
            "np.pool(x[None], 'max', (2, 2), (2, 2), (0, 0))",
        ),
        ("np.gelu(x)", "np.gelu(x, False)"),
        ("np.concat(x, -x, axis=-1)", "np.concat(x, x * -1, axis=2)"),
        ("np.split(x, -1, [2, 3])[1]", "x[..., 2:]"),
        ("np.chunk(x, -2, 2)[0]", "x[:, :2]"),
    ],
)
def test_defaults_and_negative_axes(short, full):
    assert np.array_equal(evaluated(short, X.shape), evaluated(full, X.shape))
