"""Branches, checks of shapes and recurrent layers, as onnxruntime runs their export."""

import random

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.exported import assert_exports, program_of, run_in_onnxruntime
from helpers.onnx_samples import model, normal
from opwire._ops.recurrent import CELLS


def test_the_side_that_is_not_taken_does_not_run():
    b = opwire.Builder("branches")
    shared = b.exp(b.input("x", opwire.TensorSpec(("n", 4))))
    rows = b.input("rows", opwire.TensorSpec(("n",), "int64"))
    outer, inner = (b.input(n, opwire.TensorSpec((), "bool")) for n in "ab")
    picked = b.apply(ir.Branch(1), shared[rows], b.sqrt(shared), inner)
    b.output(b.apply(ir.Branch(1), picked + shared, -shared, outer), "y")
    cases = (True, True, [2, 0, 1]), (True, False, [9] * 3), (False, True, [9] * 3)
    feeds = [
        {"x": normal(3, 4), "a": np.array(a), "b": np.array(c), "rows": np.array(at)}
        for a, c, at in cases
    ]
    exported = assert_exports(b.build(), *feeds)
    assert [node.op_type for node in exported.graph.node] == ["Exp", "If"]


def test_a_long_chain_of_branches_stays_within_protobufs_depth():
    b = opwire.Builder("chain")
    y = x = b.input("x", opwire.TensorSpec(("n",)))
    flag = b.input("flag", opwire.TensorSpec((), "bool"))
    for _ in range(50):
        y = b.apply(ir.Branch(1), y + 1, x, flag)
    b.output(y, "y")
    assert_exports(b.build(), {"x": normal(2), "flag": np.array(True)})


def test_shapes_choose_a_side_and_the_other_need_not_suit_them():
    text = """(float[1, 1, n] x) => (float y) {
        size = Size(x)
        is_long = Greater(size, limit)
        y = If<
            then_branch = g() => (float p) { p = MaxPool<kernel_shape=[5]>(x) },
            else_branch = g() => (float c) { c = Concat<axis=2>(x, x) }
        >(is_long)
    }"""
    feeds = [{"x": normal(1, 1, n)} for n in (2, 5, 6, 9)]
    program = opwire.from_onnx(model(text, limit=5))
    again = opwire.Session(opwire.from_onnx(assert_exports(program, *feeds)))
    assert [again.run(each)["y"].shape[2] for each in feeds] == [4, 10, 2, 5]


def test_a_requirement_still_refuses_shapes_after_a_round_trip():
    b = opwire.Builder("square")
    x = b.input("x", opwire.TensorSpec(("n", "m")))
    b.apply(ir.Require(ir.AxisLength(0, 0), ir.AxisLength(0, 1), "x is square"), x)
    b.output(b.relu(x), "y")
    exported = assert_exports(b.build(), {"x": normal(3, 3)})
    again = opwire.Session(opwire.from_onnx(exported))
    assert again.run({"x": [[-1]]})["y"].tolist() == [[0]]
    for shape in (2, 3), (5, 1):
        with pytest.raises(Exception, match="x is square"):
            run_in_onnxruntime(exported, {"x": normal(*shape)})
        with pytest.raises(opwire.ShapeMismatch):
            again.run({"x": normal(*shape)})


@pytest.mark.parametrize("cell", ir.RecurrentCell)
def test_random_recurrent_layers(cell):
    rng, (gates, count, usual) = random.Random(cell.name), CELLS[cell]
    for _ in range(12):
        ways, rows = rng.choice([1, 2]), 4 * gates
        functions = rng.choices([*ir.GateFunction], k=ways * len(usual))
        own = [ir.GateActivation(f, rng.random(), rng.random()) for f in functions]
        reverse = ways == 1 and rng.random() < 0.5
        op = ir.Recurrent(cell, reverse, rng.choice([own, []]), rng.choice([None, 0.7]))
        biases = 2 * rows + 12 * (count == 2 and rng.random() < 0.5)
        weights = normal(ways, rows, 5), normal(ways, rows, 4), normal(ways, biases)
        operands = [normal(7, 3, 5), *(each / 4 for each in weights)]
        operands += [normal(ways, 3, 4, seed=n) / 2 for n in range(count)]
        operands += [np.array([7, 0, 2])] * rng.randrange(2)
        assert_exports(*program_of(op, operands, {7: "time", 3: "batch"}))
