"""The float32 layers against the NumPy backend, which runs their nodes one by one."""

import itertools
import random

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.native_arguments import each_array_cut
from helpers.random_networks import random_network
from opwire._plan.layouts import reshaped_order


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f4")


def agree(program, inputs):
    """On both backends, and to the bit on any number of threads."""
    expected = opwire.Session(program, backend="numpy", rewrite=False).run(inputs)
    one, three = (opwire.Session(program, threads=n).run(inputs) for n in (1, 3))
    for name, wanted in expected.items():
        largest = abs(wanted[np.isfinite(wanted)]).max(initial=1)
        np.testing.assert_allclose(one[name], wanted, rtol=0, atol=2e-5 * largest)
        assert one[name].tobytes() == three[name].tobytes()


def built(make, **inputs):
    b = opwire.Builder("layers")
    names = (f"w{n}" for n in itertools.count())
    values = [b.input(name, opwire.TensorSpec(x.shape)) for name, x in inputs.items()]
    b.output(make(b, lambda *s: b.constant(next(names), normal(*s)), *values), "y")
    return b.build()


def fused(program):
    return [step.op for step in opwire.plan(program).steps if step.runs == "native"]


def test_random_networks(isa):
    for seed in range(120):
        agree(*random_network(seed))


@pytest.mark.parametrize(
    "shape", [(1, 16, 16, 10, 10), (3, 24, 40, 13, 31), (1, 64, 24, 50, 47)]
)
@pytest.mark.parametrize("padding", [0, 1, 3])
def test_winograd(isa, shape, padding):
    batch, channels, filters, *sides = shape

    def make(b, w, x):
        y = b.conv2d(x, w(filters, channels, 3, 3), w(filters), padding=padding)
        return b.silu(y * w(filters, 1, 1) + w(*y.shape))

    x = normal(batch, channels, *sides)
    agree(program := built(make, x=x), {"x": x})
    assert fused(program) == ["Conv2d+Mul+Add+Silu"]


def test_products_of_any_size(isa):
    sizes = itertools.product([1, 2, 3, 4, 5, 7, 13, 250], [1, 6, 41], [1, 9, 16, 45])
    for rows, depth, width in [*sizes, (500, 300, 300), (14, 1301, 109)]:

        def make(b, w, x, depth=depth, width=width):
            y = (b.matmul(x, w(width, depth)) + w(width)).reshape(1, -1, width)
            return b.gelu(y + w(*y.shape))

        x = normal(rows, depth)
        agree(program := built(make, x=x), {"x": x})
    assert fused(program) == ["Matmul+Add+Add+Gelu"]


def test_a_value_that_is_wanted_ends_its_chain(isa):
    b = opwire.Builder("two")
    x = b.input("x", opwire.TensorSpec((1, 3, 5, 5)))
    y = b.conv2d(x, b.constant("w", normal(4, 3, 2, 2)), name="y")
    b.output(b.relu(y), "z")
    found = opwire.Session(b.build()).run({"x": normal(1, 3, 5, 5)}, ["y", "z"])
    assert found["y"].min() < 0 and found["y"].flags.c_contiguous
    assert np.array_equal(found["z"], np.maximum(found["y"], 0))


@pytest.mark.parametrize("zeroes_nan", [False, True])
@pytest.mark.parametrize("sizes", [(1, 1, 1, 1), (7, 19, 10, 33), (260, 48, 32, 16)])
def test_masked_attention(isa, sizes, zeroes_nan):
    queries, keys, width, value_width = sizes
    mask = np.where(normal(2, 1, queries, keys) > 1, -np.inf, 0).astype("f4")
    mask[0, 0, 0] = -np.inf  # a query that sees nothing
    inputs = {"q": normal(2, queries, 3, width), "k": normal(2, 3, width, keys)}
    inputs |= {"v": normal(2, 3, keys, value_width), "mask": mask}
    for masks in 0, 1:

        def make(b, w, q, k, v, *mask, masks=masks):
            operands = b.swapaxes(q, 1, 2), b.swapaxes(k, 2, 3), v, *mask[:masks]
            y = b.apply(ir.SdpaScaled(0.3, zeroes_nan), *operands)
            return b.swapaxes(y, 1, 2).reshape(2, queries, -1)

        agree(program := built(make, **inputs), inputs)
    assert fused(program) == ["SdpaScaled"]  # joining the heads is a view


@pytest.mark.parametrize("width", [1, 7, 32, 77])
def test_norms(isa, width):
    x = normal(300, width) * 30 + 5
    agree(built(lambda b, w, x: b.layer_norm(x, w(width), w(width)), x=x), {"x": x})
    x[:3, 0], x[3] = (np.inf, -np.inf, np.nan), -np.inf
    agree(built(lambda b, w, x: b.softmax(x), x=x), {"x": x})


def test_a_nan_passes_through_pools_and_clamps(isa):
    x = normal(1, 9, 6, 6)
    x[0, ::2, 2, 2] = np.nan
    program = built(lambda b, w, x: b.clamp(b.pool(x, "max", 3, 1, 1), 0, 1), x=x)
    agree(program, {"x": x})


def test_tanh_and_sqrt_keep_their_digits(isa):
    x = np.float32([0, np.inf, np.nan, *np.geomspace(1e-20, 100, 2000)])
    x = np.concat([x, -x])
    for name in "tanh", "sqrt":
        program = built(lambda b, w, x, name=name: getattr(b, name)(x), x=x)
        with np.errstate(invalid="ignore"):
            expected = getattr(np, name)(x.astype("f8"))
        np.testing.assert_allclose(
            opwire.Session(program).run({"x": x})["y"], expected, 1e-6
        )


def test_means_along_neighbouring_axes():
    x = normal(3, 4, 1, 5, 6)
    for axes in [0], [1, 3], [2], [4], [3, 4], range(5):
        agree(built(lambda b, w, x, axes=axes: x.mean(axes), x=x), {"x": x})


def test_padding_by_reflection():
    x, widths = normal(2, 4, 5), [(0, 1), (3, 0), (2, 4)]
    program = built(lambda b, w, x: b.pad(x, widths, mode="reflect"), x=x)
    found = opwire.Session(program).run({"x": x})["y"]
    assert np.array_equal(found, np.pad(x, widths, "reflect"))


def test_a_reshape_is_a_view_only_where_numpy_finds_the_same():
    rng, views = random.Random(0), 0
    shapes = [
        s for r in range(1, 5) for s in itertools.product([1, 2, 3, 4, 6, 12], repeat=r)
    ]
    shapes = [shape for shape in shapes if np.prod(shape) == 24]
    for _ in range(2000):
        stored, new = rng.choices(shapes, k=2)
        order = tuple(rng.sample(range(len(stored)), len(stored)))
        memory = np.arange(24)
        x = memory.reshape(stored).transpose(order)
        found, is_view = reshaped_order(x.shape, order, new)
        assert is_view == np.shares_memory(x, x.reshape(new))
        laid = memory.reshape([new[found.index(n)] for n in range(len(new))])
        assert np.shares_memory(laid.transpose(found).reshape(x.shape), memory)
        if is_view:
            views += 1
            assert np.array_equal(laid.transpose(found), x.reshape(new))
    assert 200 < views < 1800


def test_every_argument_is_checked(engine):
    def floats(count):
        return np.zeros(count, "f4")

    axis, line = (4, 2, 3, 1, 1, 0, 0, 0), np.zeros((1, 2, 3, 4), "f4")
    ending = floats(32), 8, floats(16), "*+", floats(32), "clamp", 0, 1
    direct = floats(128), 8, 1, axis, axis, floats(16 * 72), ending
    steps = {
        "convolution": direct,
        "winograd": (direct, floats(16 * 36 * 8), floats(8)),
        "windows": (floats(128), axis, axis, "weighted", floats(72), ending),
        "pointwise": (floats(32), ending),
        "layer_norm": (floats(16), floats(16), 8, floats(8), floats(8), 1e-5),
        "copy": (floats(5), floats(5), 4),
        "scaled_attention": (line, line, line, line[..., :3], line, 1.0, False),
    }

    for kind, arguments in steps.items():
        engine.Program().add(kind, arguments)
        for wrong in each_array_cut(arguments):
            with pytest.raises(ValueError):
                engine.Program().add(kind, wrong)
    with pytest.raises(ValueError, match="a window leaves the image"):
        arguments = steps["convolution"]
        strided = 4, 2, 3, 2, 1, 0, 0, 0
        engine.Program().add("convolution", (*arguments[:4], strided, *arguments[5:]))
