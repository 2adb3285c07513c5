"""Bad attributes, integers at their limits, and floats that are not finite."""

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.graphs import graph, run_op

ONE, NO = (1, 1), (0, 0)
IMAGE = (1, 4, 6, 6)


@pytest.mark.parametrize(
    ("op", "shapes", "message"),
    [
        (ir.Sdpa(0, 1, 4, True), [(2, 4)] * 3, "num_heads is 0"),
        (ir.FlashAttention(3, 2, 4), [(2, 12)] * 3, "a multiple of kv_heads, 2"),
        (ir.SdpaWindow(1, 4, 0), [(2, 4)] * 3, "window_size is 0"),
        (ir.SdpaCross(1, 4), [(2, 4), (3, 4), (2, 4)], "expected 3 tokens, as k has"),
        (ir.Rope(3, 2, 1e4), [(2, 3), (2,)], "head_dim is 3, expected an even number"),
        (ir.Conv2d(ONE, (1, 0), NO, ONE, 1), [IMAGE, (2, 4, 1, 1)], "stride is (1, 0)"),
        (ir.Conv2d(ONE, ONE, NO, ONE, 3), [IMAGE, (3, 1, 1, 1)], "for 3 equal groups"),
        (ir.Conv1d(2, 1, 0, 1, 1), [(1, 4, 6), (2, 4, 3)], "expected [2, 4, 2]"),
        (ir.Pool(ir.PoolMode.Max, (7, 1), ONE, NO), [IMAGE], "room for a window of 7"),
        (ir.Interpolate(ir.InterpolateMode.Area, np.nan), [IMAGE], "scale is nan"),
        (ir.PixelShuffle(3), [IMAGE], "a multiple of 9 channels"),
        (ir.GroupNorm(0, 1e-5), [IMAGE], "num_groups is 0"),
        (ir.LayerNorm(0), [(2, 4), (4,)], "eps is 0.0, expected more than 0"),
        (ir.Softmax(2), [(2, 4)], "a rank that has an axis 2"),
        (ir.Transpose([0, 0]), [(2, 4)], "expected a permutation of [0, 1]"),
        (ir.Reshape([-1, -1]), [(2, 4)], "at most one -1"),
        (ir.Reshape([0, 2**62, 2**62]), [(0,)], "is too large"),
        (ir.Split(0, [1, 1]), [(2, 4)], "names 1 results, but makes 2"),
        (ir.Chunk(1, 3), [(2, 4)], "makes 3 equal parts"),
        (ir.Quantize(ir.DType.Q4_K), [(2, 32)], "whole blocks of 256"),
        (ir.Sample(ir.TopK(0, 1)), [(4,)], "k is 0"),
        (ir.Sample(ir.TopP(1.5, 1)), [(4,)], "p is 1.5, expected 0 to 1"),
        (ir.Sample(ir.Temperature(-1)), [(4,)], "temp is -1.0"),
        (ir.SwiGlu(), [(4,)] * 3, "has 3 operands, expected (gate, up) or (x, w_gate"),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "TAG") else "",
)
def test_a_fault_names_its_node_before_anything_runs(op, shapes, message):
    inputs = {f"x{index}": np.ones(shape, "f4") for index, shape in enumerate(shapes)}
    nodes = graph((ir.MatrixInverse(), "zeros", "first"), (op, " ".join(inputs), "y"))
    with pytest.raises(opwire.OpwireError) as caught:
        opwire.Session(nodes).run({"zeros": np.zeros((2, 2), "f4"), **inputs})
    assert caught.value.node == f"nodes[1] ({type(op).__name__} -> 'y')"
    assert message in str(caught.value)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integers_are_exact_up_to_their_limits_and_an_error_beyond(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    root = int(high**0.5)
    edges = [low, low + 1, -root - 1, -1, 0, 1, root, root + 1, high - 1, high]
    products = ir.Mul(), ir.Matmul(), ir.Kron()
    for a, b in ((a, b) for a in edges for b in edges):
        exact = {ir.Add(): a + b, ir.Sub(): a - b} | dict.fromkeys(products, a * b)
        for op, expected in exact.items():
            operands = np.array([[a]], dtype), np.array([[b]], dtype)
            if low <= expected <= high:
                result = run_op(op, *operands)
                assert (result.item(), result.dtype) == (expected, dtype)
            else:
                with pytest.raises(opwire.DTypeMismatch, match=f"overflows {dtype}"):
                    run_op(op, *operands)


def test_other_ops_that_take_integers_keep_every_bit():
    x = np.array([[2**62 + 1, -(2**62) - 1, 3]])
    assert run_op(ir.Relu(), x).tolist() == [[2**62 + 1, 0, 3]]
    assert run_op(ir.Clamp(-2, None), x).tolist() == [[2**62 + 1, -2, 3]]
    assert run_op(ir.Concat(0), x, x).tolist() == 2 * x.tolist()
    assert run_op(ir.Argmax(1), np.array([[2**62, 2**62 + 1]])).tolist() == [1]
    with pytest.raises(opwire.InvalidGraph, match="a whole number that fits int64"):
        run_op(ir.Clamp(0.5, None), x)


def test_floats_follow_ieee_without_a_warning():
    x = np.array([1, 0, -1e30, 1e30], "f4")
    np.testing.assert_equal(
        run_op(ir.Div(), x, 0 * x), [np.inf, np.nan, np.inf, np.inf]
    )
    np.testing.assert_equal(run_op(ir.Sigmoid(), x)[1:], [0.5, 0, 1])
    np.testing.assert_equal(run_op(ir.Softmax(0), x), [0, 0, 0, 1])
    for op in ir.Silu(), ir.Gelu(False), ir.Gelu(True):
        np.testing.assert_equal(np.abs(run_op(op, x)[1:]), np.array([0, 0, 1e30], "f4"))


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 2], [2, 4]],
        [[1, 2, 3], [4, 5, 6], [7, 8, 9]],
        [[3, 1, 4], [1, 5, 9], [4, 6, 13]],
    ],
)
def test_a_singular_matrix_is_an_error(rows):
    with pytest.raises(opwire.InvalidInput, match=r"MatrixInverse.*singular"):
        run_op(ir.MatrixInverse(), np.array(rows, "f4"))


def test_a_badly_scaled_matrix_is_not_singular():
    inverse = run_op(ir.MatrixInverse(), np.diag([2.0**-60, 2.0**60]).astype("f4"))
    np.testing.assert_equal(inverse, np.diag([2.0**60, 2.0**-60]))


def test_scratch_that_no_machine_has_is_refused():
    far, x = (2**31, 2**31), np.ones((1, 1, 1, 1), "f4")
    with pytest.raises(opwire.ResourceLimitExceeded, match="too little memory"):
        run_op(ir.Conv2d(ONE, far, far, ONE, 1), x, x)
