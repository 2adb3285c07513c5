"""Ops from a user's copy of the schema, and the slips made in defining them."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import opwire
import opwire_graph as ir
from helpers.codecs_for_tests import build
from helpers.manual_pages import ROOT

ENTRIES = """
      Twice: {tag: 40000, operands: x}
      Bare: {tag: 40001}
  SampleMethod:"""


@pytest.fixture(scope="module")
def mine():
    text = (ROOT / "schema/graph.yaml").read_text("utf-8")
    return build(text.replace("\n  SampleMethod:", ENTRIES))


def same(op, x):
    return x


def doubles(op, x, *, out):
    return np.multiply(x, 2, out=out)


def rebinds(op, x, *, out):
    out = x * 2  # noqa: F841


def program_of(mine, kernel, rule=same, dtype="float32", **options):
    opwire.define_op(mine.Twice, rule=rule, **options)(kernel)
    b = opwire.Builder("own")
    x = b.input("x", opwire.TensorSpec(["n"], dtype))
    b.output(b.apply(mine.Twice(), b.relu(x)), name="y")
    return b.build()


@pytest.mark.parametrize("in_place", [0, 1])
@pytest.mark.parametrize("dtype", ["float32", "float16", "int32", "int64"])
def test_a_sound_kernel_runs(mine, dtype, in_place):
    session = opwire.Session(program_of(mine, doubles, dtype=dtype, in_place=in_place))
    assert session.run({"x": [-1, 2, 3]})["y"].tolist() == [0, 4, 6]
    assert session.run({"x": [5]})["y"].tolist() == [10]


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
@pytest.mark.parametrize(
    ("kernel", "message"),
    [(lambda op, x, out: x * 2, "returned a new array"), (rebinds, "did not fill")],
)
def test_a_kernel_that_leaves_out_as_it_was(mine, kernel, message, dtype):
    session = opwire.Session(program_of(mine, kernel, dtype=dtype))
    with pytest.raises(opwire.ContractViolation, match=rf"Twice.*{message}.*out\[\."):
        session.run({"x": [1]})


def test_a_kernel_cannot_change_its_operand(mine):
    def spoils(op, x, *, out):
        x *= 2
        out[...] = x

    with pytest.raises(ValueError, match="read-only"):
        opwire.Session(program_of(mine, spoils)).run({"x": [1]})


@pytest.mark.parametrize("rule", [lambda op, x: None, lambda op, x: x.shape])
def test_a_rule_that_gives_no_spec(mine, rule):
    with pytest.raises(opwire.ContractViolation, match="twice: the rule returned"):
        program_of(mine, doubles, rule)


def test_what_cannot_be_registered(mine):
    for op in "Twice", mine.Twice(), mine.Bare:
        with pytest.raises(opwire.InvalidInput, match="expected the class of an op"):
            opwire.define_op(op, rule=same)
    with pytest.raises(opwire.InvalidInput, match="kernel of Twice takes no `out`"):
        program_of(mine, lambda op, x: x * 2)


def test_what_is_no_op(mine):
    for op, advice in (mine.Bare(), "`operands`"), (mine.Twice, "Twice(...)"):
        with pytest.raises(opwire.InvalidGraph, match=re.escape(advice)):
            opwire.Builder("own").apply(op)


def test_a_built_graph_is_saved_by_its_package(mine, tmp_path):
    program = program_of(mine, doubles)
    assert mine.deserialize(mine.serialize(program.graph)) == mine.Graph(
        [
            mine.Node(0, mine.Relu(), ["x"], ["relu"]),
            mine.Node(1, mine.Twice(), ["relu"], ["y"]),
        ]
    )
    program.save(tmp_path / "own.opw")
    assert opwire.load_program(tmp_path / "own.opw").graph == program.graph


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("a.opw", "load_program"),
        (ir.serialize(ir.Graph([])), "deserialize"),
        (opwire.Builder("unbuilt"), "build()"),
    ],
)
def test_a_session_says_how_to_get_a_graph(given, advice):
    with pytest.raises(opwire.InvalidGraph, match=re.escape(advice)):
        opwire.Session(given)


def test_a_memory_limit_needs_the_ops_scratch(mine):
    contract, inputs = opwire.Contract(1 << 20), {"x": [1.0]}
    program = program_of(mine, doubles)
    plan = opwire.plan(program, {"n": 1}, contract=contract, check=False)
    assert plan.claim("within_memory_limit").value is None
    with pytest.raises(
        opwire.ContractViolation, match=r"Twice.*give define_op its `scr"
    ):
        opwire.Session(program, contract=contract).run(inputs)
    session = opwire.Session(program_of(mine, doubles, scratch=0), contract=contract)
    assert session.run(inputs)["y"] == 2
    session = opwire.Session(
        program_of(mine, doubles, scratch=2**20), contract=contract
    )
    with pytest.raises(opwire.ResourceLimitExceeded):
        session.run(inputs)


def test_threads_limits_blas_under_another_threads_limit(mine):
    def counts(op, x, *, out):
        blas = threadpoolctl.ThreadpoolController().select(user_api="blas")
        out[...] = max((each["num_threads"] for each in blas.info()), default=1)

    session = opwire.Session(program_of(mine, counts), threads=1)
    with threadpoolctl.threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        assert pool.submit(session.run, {"x": [0.0]}).result()["y"] == 1
