"""The builder, symbolic shapes, and what a session makes of its inputs."""

import json
import pickle
import random

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from opwire import (
    ContractViolation,
    DTypeMismatch,
    ShapeMismatch,
    TensorSpec,
    UnknownValue,
)


def builder(**shapes):
    b = opwire.Builder("demo")
    return b, *(b.input(name, TensorSpec(shape)) for name, shape in shapes.items())


def test_a_spec_knows_its_symbols_and_its_bytes():
    spec = TensorSpec(["batch", np.int64(3)], np.float16)
    assert (spec.shape, spec.dtype) == (("batch", 3), "float16")
    assert (spec.symbols, spec.nbytes, spec.bind({"batch": 5}).nbytes) == (
        {"batch"},
        None,
        30,
    )
    assert pickle.loads(pickle.dumps(spec)) == spec
    for shape in (-1,), (True,), (1.0,), ("",), ("a b",), "ab", 3:
        with pytest.raises(ShapeMismatch):
            TensorSpec(shape)
    with pytest.raises(DTypeMismatch, match="no dtype 'float'"):
        TensorSpec((), "float")
    with pytest.raises(ContractViolation, match="layout"):
        TensorSpec((), layout="column_major")


def test_arithmetic_on_symbols_is_that_of_integers():
    rng = random.Random(0)
    for _ in range(300):
        dims = {name: rng.randrange(1, 50) for name in "abc"}
        terms = [
            *zip(TensorSpec(dims).shape, dims.values(), strict=True),
            (2, 2),
            (6, 6),
        ]
        for _ in range(5):
            (p, m), (q, n) = rng.choice(terms), rng.choice(terms)
            choices = [(p + q, m + n), (p * q, m * n), (p * q + p - p * q, m)]
            terms.append(rng.choice(choices + ([(p // q, m // n)] if n else [])))
        symbolic, numbers = zip(*terms, strict=True)
        spec = pickle.loads(pickle.dumps(TensorSpec(symbolic)))
        assert spec.bind(dims).shape == numbers


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (
            lambda b: b.add("x", "w"),
            ShapeMismatch,
            "[n, 4] and [3, 4] do not broadcast",
        ),
        (lambda b: b.relu("x") @ b.relu("w"), ShapeMismatch, "inner dimensions"),
        (lambda b: b.reshape("x", ("m", 4)), ShapeMismatch, "whatever the symbols are"),
        (lambda b: b.reshape("x", (-1, 8)), ShapeMismatch, "as many elements"),
        (lambda b: b.add("x", "i"), DTypeMismatch, "float32 and int32"),
        (lambda b: b.divide("i", "i"), DTypeMismatch, "found int32"),
        (lambda b: b.scale("i", 2), DTypeMismatch, "found int32"),
        (lambda b: b.relu("i") * 0.5, DTypeMismatch, "expected int32"),
        (lambda b: b.scale("x", "2"), ContractViolation, "expected a number"),
        (lambda b: b.transpose("x", (1, 1)), ShapeMismatch, "permutation"),
        (lambda b: b.transpose("x", (-3, 0)), ShapeMismatch, "permutation"),
        (lambda b: b.layer_norm("x", "g", "g", eps=0), ContractViolation, "eps is 0.0"),
        (lambda b: b.layer_norm("s", "g", "g"), ShapeMismatch, "rank 1 or more"),
        (lambda b: b.softmax("s"), ShapeMismatch, "an axis -1"),
        (lambda b: b.chunk("x", -3, 2), ShapeMismatch, "an axis -3"),
        (lambda b: b.concat(axis=0), ContractViolation, "has 0 operands"),
        (
            lambda b: b.group_norm("x", None, "g", num_groups=1, eps=1),
            UnknownValue,
            "None",
        ),
        (lambda b: b.relu("y"), UnknownValue, "no value 'y'"),
        (lambda b: b.relu(builder(x=())[1]), UnknownValue, "another builder"),
        (lambda b: b.add("x", np.ones(4)), UnknownValue, "constant(name, array)"),
        (lambda b: b.input("x", TensorSpec(())), ContractViolation, "'x' is taken"),
        (lambda b: b.output("x", name="w"), ContractViolation, "'w' is taken"),
        (lambda b: b.build(), UnknownValue, "no output"),
    ],
)
def test_a_mistake_fails_at_its_call(mistake, error, message):
    b, *_ = builder(x=("n", 4), w=(3, 4), g=(4,), s=())
    b.input("i", TensorSpec((4,), "int32"))
    with pytest.raises(error) as caught:
        mistake(b)
    report = json.loads(json.dumps(caught.value.to_dict()))
    assert message in report["message"]
    assert (report["graph"], report["code"]) == ("demo", caught.value.code)
    b.output("x")
    assert {type(node.op) for node in b.build().graph.nodes} <= {ir.Relu}


def test_names_are_made_unique_and_outputs_may_be_any_value():
    b, x = builder(x=(2,))
    first, second = x + x, x + x
    assert (first.name, second.name) == ("add", "add_2")
    assert b.layer_norm(x, x).name == "layer_norm"
    for value, name in (
        (first, "y"),
        (first, "z"),
        (x, "same"),
        (x, None),
        (second, None),
    ):
        b.output(value, name)
    results = opwire.Session(b.build()).run({"x": [1, 2]})
    doubled = {name: [2, 4] for name in ("y", "z", "add_2")}
    assert {k: v.tolist() for k, v in results.items()} == doubled | {
        "same": [1, 2],
        "x": [1, 2],
    }


@pytest.mark.parametrize(
    "shapes", [[(2, 3), (3, 4)], [(5, 2, 3), (3,)], [(3,), (2, 3, 4)], [(3,), (3,)]]
)
def test_operators_are_numpys(shapes):
    def formula(x, y):
        return (1 - x / 2) @ (np.float32(3) * y + 1 / (y * y + 1))

    b, x, y = builder(x=shapes[0], y=shapes[1])
    b.output(b.scale(formula(x, y), 0.5), name="z")
    p, q = (np.random.default_rng(0).normal(size=shape) for shape in shapes)
    z = opwire.Session(b.build()).run({"x": p, "y": q})["z"]
    np.testing.assert_allclose(
        z, np.float32(formula(p, q) / 2), 1e-5, 1e-5, strict=True
    )


@pytest.mark.parametrize("sizes", [(2, 3), (1, 5), (0, 4)])
def test_a_reshape_may_have_several_symbols(sizes):
    b, x = builder(x=("batch", "seq", 6))
    flat = b.reshape(x, (-1, 6))
    assert flat.shape == ("batch*seq", 6)
    b.output(b.reshape(b.relu(flat), ("seq", 2, "batch", 3)), name="y")
    array = np.arange(np.prod(sizes) * 6, dtype="f4").reshape(*sizes, 6)
    y = opwire.Session(b.build()).run({"x": array})["y"]
    np.testing.assert_array_equal(
        y, array.reshape(sizes[1], 2, sizes[0], 3), strict=True
    )


def test_a_bound_on_a_symbol_is_checked_when_it_is_bound():
    b, x = builder(x=(1, 1, "h", 4))
    b.output(b.pool(x, ir.PoolMode.Max, (3, 1), (2, 1), (0, 0)), name="y")
    assert opwire.plan(b.build(), {"h": 8}).values["y"].spec.shape == (1, 1, 3, 4)
    with pytest.raises(ShapeMismatch, match="room for a window of 3"):
        opwire.plan(b.build(), {"h": 2})


def test_a_built_cache_keeps_its_rows_and_gets_its_positions():
    b = opwire.Builder("cached")
    ids, pos = (
        b.input(name, TensorSpec(["t"], "int64")) for name in ("input_ids", "pos")
    )
    b.output(b.kv_cache(ids, pos)[1], name="seen")
    session = opwire.Session(b.build())
    session.run({"input_ids": [7, 7]})
    assert session.run({"input_ids": [7]})["seen"].tolist() == [[0], [1], [2]]


@pytest.fixture
def session():
    b, x, w = builder(x=("m", "n"), w=("n", 2))
    b.output(x @ w, name="y")
    b.output(b.input("i", TensorSpec((), "int32")))
    return opwire.Session(b.build())


def test_flat_lists_bind_a_symbol_each(session):
    results = session.run({"x": [1, 2, 3, 4, 5, 6], "w": [1, 0, 0, 1, 0, 0], "i": [3]})
    assert (results["y"].tolist(), results["i"].tolist()) == ([[1, 2], [4, 5]], 3)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"w": None, "i": None}, UnknownValue, "missing inputs: 'w', 'i'"),
        ({"z": 1}, UnknownValue, "unknown inputs: 'z'"),
        ({"w": [[1, 2]] * 2}, ShapeMismatch, "expected [n, 2] with n = 1"),
        ({"w": [1, 2, 3]}, ShapeMismatch, "does not fill [1, 2]"),
        ({"x": [[1], [2, 3]]}, ShapeMismatch, "rows of different lengths"),
        ({"x": [["1"]]}, DTypeMismatch, "expected float32"),
        ({"i": 1.0}, DTypeMismatch, "expected int32"),
        ({"i": 2**31}, DTypeMismatch, "overflows int32"),
        ({"i": 2**70}, DTypeMismatch, "beyond 64 bits"),
    ],
)
def test_bad_inputs_are_named(session, changes, error, message):
    inputs = {"x": [[1]], "w": [[1, 2]], "i": 0} | changes
    with pytest.raises(error) as caught:
        session.run({name: x for name, x in inputs.items() if x is not None})
    assert message in str(caught.value)
