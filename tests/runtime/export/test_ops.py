"""Every op without state exports, and onnx's checker and onnxruntime agree."""

import itertools
import random
from typing import get_args

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.exported import assert_exports, program_of, run_in_onnxruntime
from helpers.onnx_samples import normal
from helpers.op_cases import op_cases
from opwire._export import model  # noqa: F401
from opwire._export.writer import EXPORTERS
from opwire._ops.sampling import is_random

FIXED = ir.FixedLength


def check(op, *operands, symbols=(), tolerance=1e-4):
    assert_exports(*program_of(op, operands, symbols), tolerance=tolerance)


def check_those_that_run(cases, **options):
    """Gives how many there were: the ops' rules decide which are valid."""
    count = 0
    for op, *operands in cases:
        try:
            program, inputs = program_of(op, operands, options.get("symbols", ()))
            opwire.Session(program, backend="numpy").run(inputs)
        except (opwire.DTypeMismatch, opwire.InvalidGraph, opwire.ShapeMismatch):
            continue
        check(op, *operands, **options)
        count += 1
    return count


def test_only_the_cache_and_custom_have_no_exporter():
    assert {*get_args(ir.Op)} - {*EXPORTERS} == {ir.KvCache, ir.Custom}


def test_every_op_with_symbols_wherever_its_rule_takes_them():
    for op, operands, _ in op_cases(0):
        if is_random(op):
            continue
        symbols = {n: f"n{n}" for x in operands for n in x.shape if n > 90}
        try:
            case = program_of(op, operands, symbols)
        except opwire.ShapeMismatch:
            case = program_of(op, operands)
        assert_exports(*case)


@pytest.mark.parametrize("dtype", ["float16", "int64", "int8", "bool"])
def test_other_types(dtype):
    x, at = (normal(3, 4, 5) * 3).astype(dtype), np.int32([[0], [2]])
    y = np.array([2, -3, 1, 4, -2]).astype(dtype)
    nearest = ir.Resize(1, FIXED(7), ir.ResizeFilter.Floor, ir.ResizeGrid.Asymmetric)
    cases = [
        *[(ir.Unary(each), x) for each in ir.UnaryFunction],
        *[(ir.Binary(each), x, y) for each in ir.BinaryFunction if each.name != "Pow"],
        *[(ir.Reduce(each, [1]), x) for each in ir.Reduction],
        *[(ir.ScatterNd(each), x, at, x[:2]) for each in (None, *ir.Reduction)],
        *[(ir.PadAxes([0, 5, 1], [4, 0, 2], mode), x) for mode in ir.PadMode],
        *[(op, x) for op in (ir.Relu(), ir.Clamp(1), ir.TopValues(2, 1), nearest)],
        (ir.Where(), normal(5) > 0, x, y),
        (ir.Matmul(), y, x),
    ]
    assert check_those_that_run(cases, tolerance=2e-3) > 20


def test_resizing():
    x, cases = normal(2, 2, 10, 23), []
    for mode, scale in itertools.product(ir.InterpolateMode, [0.7, 1.004, 2, 3]):
        cases.append((ir.Interpolate(mode, scale), x))
    for kind, grid in itertools.product(ir.ResizeFilter, ir.ResizeGrid):
        op = ir.Resize(2, FIXED(7), kind, grid, region=(0.13, 1.21))
        if grid.name == "TfHalfPixel" and kind.name in ("Linear", "Cubic"):
            with pytest.raises(opwire.Unsupported, match="Resize, interpolating"):
                check(op, x)
        else:
            cases.append((op, x))
    assert check_those_that_run(cases, symbols={10: "h"}) == len(cases)


def test_random_pools():
    rng = random.Random(0)

    def case():
        sizes = (1, 3), (1, 3), (0, 2), (0, 2), (1, 2)
        window = [[rng.randint(*size) for _ in "hw"] for size in sizes]
        flags = rng.random() < 0.5, rng.random() < 0.5
        return ir.PoolNd(rng.choice([*ir.PoolMode]), *window, *flags), normal(
            1, 2, 5, 6
        )

    assert check_those_that_run([case() for _ in range(40)], symbols={5: "h"}) > 30


def test_small_arguments_keep_their_digits():
    x = np.float32([0, 1e-30, -1e-9, 3e-5, -0.4, 7, np.inf])
    for name, function in ("Expm1", np.expm1), ("Log1p", np.log1p):
        program, inputs = program_of(ir.Unary(ir.UnaryFunction[name]), [x])
        [y] = run_in_onnxruntime(opwire.to_onnx(program), inputs).values()
        np.testing.assert_allclose(y, function(x), rtol=1e-5)


@pytest.mark.parametrize(
    ("method", "weights"),
    [
        (ir.Temperature(0.5), [4, 25, 1, 16]),
        (ir.TopK(2, 1), [0, 5, 0, 4]),
        (ir.TopP(0.95, 1), [2, 5, 0, 4]),
        (ir.TopP(0.1, 1), [0, 1, 0, 0]),
        (ir.MinP(0.3, 1), [2, 5, 0, 4]),
    ],
)
def test_draws_have_the_methods_distribution(method, weights):
    logits = np.tile(np.log(np.float32([2, 5, 1, 4])), (40_000, 1))
    program, inputs = program_of(ir.Sample(method), [logits])
    [ids] = run_in_onnxruntime(opwire.to_onnx(program), inputs).values()
    shares = np.bincount(ids, minlength=4) / len(ids)
    np.testing.assert_allclose(shares, np.divide(weights, sum(weights)), atol=0.02)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_floor_division_near_the_limits(dtype):
    most = np.iinfo(dtype).max
    x = np.array([-most, most, most - 1, -7, 6], dtype)
    check(ir.Binary(ir.BinaryFunction.FloorDiv), x[:, None], x)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int32"])
def test_the_extremes_of_nothing(dtype):
    for function in ir.Reduction.Max, ir.Reduction.Min:
        check(ir.Reduce(function, [1]), np.zeros((2, 0), dtype))


@pytest.mark.parametrize(("start", "least"), [(None, 0), (-2, 1), (-4, 3), (2, 3)])
def test_reversals_that_may_be_empty(start, least):
    b = opwire.Builder("reversals")
    x = b.input("x", opwire.TensorSpec(["n", 2]))
    for step in 1, 2:
        b.output(x[start::-step, ::-1], f"y{step}")
    assert_exports(b.build(), *({"x": normal(n, 2)} for n in range(least, 7)))
