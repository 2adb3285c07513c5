"""The 8-bit layers against NumPy, which sums in float64 and runs each node alone."""

import itertools

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.native_arguments import each_array_cut
from helpers.random_networks import random_quantized_network


def agree(program, inputs):
    """To the bit, on both backends and on any number of threads."""
    expected = opwire.Session(program, backend="numpy", rewrite=False).run(inputs)
    for threads in 1, 3:
        found = opwire.Session(program, threads=threads).run(inputs)
        for name, wanted in expected.items():
            np.testing.assert_array_equal(
                found[name], wanted, program.name, strict=True
            )


def codes(rng, dtype, *shape):
    return rng.integers(256, size=shape).astype("u1").view(dtype)


def product(x, w, x_zero, w_zero):
    b = opwire.Builder("product")
    value = b.input("x", opwire.TensorSpec(x.shape, x.dtype))
    operands = map(b.constant, ["w", "x_zero", "w_zero"], [w, x_zero, w_zero])
    b.output(b.apply(ir.IntegerMatmul(), value, *operands), "y")
    return b.build()


def test_random_networks(isa):
    for seed in range(60):
        agree(*random_quantized_network(seed))


def test_products_of_any_size(isa):
    rng, dtypes = np.random.default_rng(0), itertools.product(["u1", "i1"], repeat=2)
    sizes = itertools.product([1, 2, 5, 7, 31], [1, 6, 67], [1, 17, 48, 100])
    sizes = [*sizes, (250, 300, 70), (13, 2100, 300)]
    for (rows, depth, width), (of_x, of_w) in zip(
        sizes, itertools.cycle([*dtypes, ("u1", "u1")])
    ):
        x, w = codes(rng, of_x, rows, depth), codes(rng, of_w, width, depth)
        zeros = codes(rng, of_x), codes(rng, of_w, width) * bool(rng.integers(2))
        found = opwire.Session(product(x, w, *zeros)).run({"x": x})["y"]
        expected = (x.astype("i8") - zeros[0]) @ (w.astype("i8").T - zeros[1])
        assert np.array_equal(found, expected)


@pytest.mark.parametrize(("of_x", "of_w"), [("u1", "i1"), ("i1", "i1"), ("i1", "u1")])
@pytest.mark.parametrize("odd", [64, 65, -64, -65, 127, -128])
def test_small_weights_with_a_few_large_pairs(isa, of_x, of_w, odd):
    """Products of bytes would saturate on those pairs."""
    rng, middle = np.random.default_rng(0), 128 * (of_w == "u1")
    x, w = codes(rng, of_x, 15, 70), rng.integers(-64, 65, (37, 70))
    x[::7] = np.iinfo(of_x).max
    for row, column in zip(rng.integers(37, size=6), range(68, 0, -13), strict=True):
        w[row, column : column + 2] = odd
    zeros = codes(rng, of_x), codes(rng, of_w, 37)
    program = product(x, (w + middle).astype(of_w), *zeros)
    expected = (x.astype("i8") - zeros[0]) @ (w.T + middle - zeros[1])
    assert np.array_equal(opwire.Session(program).run({"x": x})["y"], expected)


@pytest.mark.parametrize("groups", [1, 3])
def test_filters_with_a_few_large_pairs(isa, groups):
    rng, b = np.random.default_rng(0), opwire.Builder("filters")
    w = rng.normal(0, 30, (20 * groups, 37, 3, 3)).clip(-128, 127).astype("i1")
    x = 255 - codes(rng, "u1", 1, 37 * groups, 5, 6) // 64
    value = b.input("x", opwire.TensorSpec(x.shape, x.dtype))
    operands = map(b.constant, "wab", [w, np.uint8(3), np.int8(0)])
    op = ir.IntegerConv((1, 1), (1, 1), (1, 1), (1, 1), groups)
    b.output(b.apply(op, value, *operands), "y")
    agree(b.build(), {"x": x})


@pytest.mark.parametrize("code", [-128, -65, -64, 64, 65, 127])
def test_the_largest_codes_do_not_saturate(isa, code):
    x, w = np.full((7, 4096), 255, "u1"), np.full((20, 4096), code, "i1")
    session = opwire.Session(product(x, w, np.uint8(0), np.int8(0)))
    assert (session.run({"x": x})["y"] == 4096 * 255 * code).all()


@pytest.mark.parametrize("odd", [0.5, 1e30, np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("size", [5, 40_000, 40_001])
def test_quantizing_any_value(isa, odd, size):
    x = np.resize(np.arange(-600, 600, dtype="f4") / 4, size)  # with ties
    x[size // 2] = odd
    b = opwire.Builder("quantize")
    value = b.input("x", opwire.TensorSpec(x.shape))
    grid = b.constant("scale", np.float32(0.5)), b.constant("zero", np.int8(-3))
    b.output(b.apply(ir.QuantizeLinear(0), value, *grid), "static")
    for index, each in enumerate(b.apply(ir.DynamicQuantize(), value)):
        b.output(each, f"dynamic{index}")
    agree(program := b.build(), {"x": x})
    agree(program, {"x": np.zeros_like(x)})


def test_a_residual_block_is_one_step():
    rng, names = np.random.default_rng(0), (f"w{n}" for n in itertools.count())
    b, x = opwire.Builder("block"), codes(rng, "u1", 1, 8, 5, 5)

    def constants(*arrays):
        return [b.constant(next(names), each) for each in arrays]

    grid = constants(np.float32(0.1), np.uint8(120))
    value = b.input("x", opwire.TensorSpec(x.shape, "uint8"))
    skipped = b.apply(ir.DequantizeLinear(0), value, *grid)
    w, zero, scale = constants(
        codes(rng, "i1", 8, 8, 3, 3), np.int8(0), np.float32(1e-4)
    )
    conv = ir.IntegerConv([1, 1], [1, 1], [1, 1], [1, 1], 1)
    y = b.apply(conv, value, w, grid[1], zero).astype("float32") * scale
    y = b.apply(ir.DequantizeLinear(0), b.apply(ir.QuantizeLinear(0), y, *grid), *grid)
    b.output(b.apply(ir.QuantizeLinear(0), b.relu(y + skipped), *grid), "y")
    agree(program := b.build(), {"x": x})
    [step] = opwire.plan(program).steps
    assert step.op == (
        "IntegerConv+Cast+Mul+QuantizeLinear+DequantizeLinear+Add+Relu+QuantizeLinear"
    )


def test_every_argument_is_checked(engine):
    def words(count):
        return np.zeros(count, "f4")

    def codes(count):
        return "uint8", np.zeros(count, "u1"), words(1), np.zeros(1, "u1")

    axis, zero = (4, 2, 3, 1, 1, 0, 0, 0), np.zeros(1, "u1")
    ending = codes(32), 8, words(8), words(8), "+", None, None, codes(32), "none", 0, 0
    image = np.zeros(128, "u1"), False, zero, 8, 1, False, axis, axis
    steps = {
        "integer_convolution": (
            *image,
            words(16 * 18),
            np.zeros(18, "u1"),
            *[words(16)] * 3,
            ending,
        ),
        "recode": (codes(32), ending),
        "dynamic_quantize": ((("float32", words(32)), ending), words(1), zero),
    }
    for kind, arguments in steps.items():
        engine.Program().add(kind, arguments)
        for wrong in each_array_cut(arguments):
            with pytest.raises(ValueError):
                engine.Program().add(kind, wrong)
