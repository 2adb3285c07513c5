"""Ops on 8-bit codes export exactly, with any types and zero points."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto

import opwire
import opwire_graph as ir
from helpers.exported import assert_exports, program_of
from helpers.onnx_samples import normal

TYPES = list(itertools.product(["uint8", "int8"], repeat=2))


def codes(dtype, *shape):
    return np.random.default_rng([1, *shape]).integers(0, 256, shape).astype(dtype)


@pytest.mark.parametrize("shape", [(), (4,), (3, 4, 5)])
def test_each_shape_of_scales(shape):
    scale = np.array(abs(normal(*shape)) / 50 + 0.01)
    for dtype in "uint8", "int8":
        operands = normal(3, 4, 5), scale, codes(dtype, *shape)
        assert_exports(*program_of(ir.QuantizeLinear(-2), operands, {3: "n"}))
    for dtype in "uint8", "int8", "int32":
        operands = codes(dtype, 3, 4, 5), scale, codes(dtype, *shape)
        assert_exports(*program_of(ir.DequantizeLinear(-2), operands, {3: "n"}))


@pytest.mark.parametrize(("left", "right"), TYPES)
def test_products(left, right):
    for x, w, x_zero, w_zero in [
        ((2, 3, 40), (5, 40), (), ()),
        ((40,), (5, 40), (), (5,)),
        ((2, 3, 40), (5, 40), (3,), (1,)),
        ((2, 3, 40), (2, 5, 40), (), (2, 5)),
    ]:
        operands = [codes(left, *x), codes(right, *w)]
        operands += [codes(left, *x_zero), codes(right, *w_zero), codes("int32", 5)]
        assert_exports(*program_of(ir.IntegerMatmul(), operands, {3: "n"}))


def test_signed_weights_are_stored_unsigned_beside_unsigned_inputs():
    b = opwire.Builder("product")
    x = b.input("x", opwire.TensorSpec((3, 40), "uint8"))
    arrays = codes("int8", 5, 40), codes("uint8"), codes("int8")
    constants = [b.constant(f"c{n}", array) for n, array in enumerate(arrays)]
    b.output(b.apply(ir.IntegerMatmul(), x, *constants), "y")
    graph = assert_exports(b.build(), {"x": codes("uint8", 3, 40)}).graph
    assert {each.data_type for each in graph.initializer} == {TensorProto.UINT8}


@pytest.mark.parametrize(("left", "right"), TYPES)
def test_convolutions(left, right):
    for groups, zeros in itertools.product([1, 2], [(), (6,)]):
        op = ir.IntegerConv((2, 1), (1, 0), (0, 2), (1, 2), groups)
        operands = [codes(left, 2, 4, 9, 8), codes(right, 6, 4 // groups, 3, 3)]
        operands += [codes(left), codes(right, *zeros), codes("int32", 6)]
        assert_exports(*program_of(op, operands, {9: "h"}))


def test_a_quantized_constant_is_exported_with_the_values_that_it_holds():
    b = opwire.Builder("small")
    x = b.input("x", opwire.TensorSpec(("n", 32)))
    b.output(x @ b.constant("w", normal(32, 8)), "y")
    assert_exports(opwire.quantize(b.build(), "q4_0"), {"x": normal(3, 32)})
