"""Whole programs: their interface, users' ops, refusals and files."""

import numpy as np
import onnx
import pytest

import opwire
import opwire_graph as ir
from helpers.codecs_for_tests import build
from helpers.exported import assert_exports, run_in_onnxruntime
from helpers.onnx_samples import normal
from helpers.opwire_command import invoke
from helpers.random_graphs import assert_matches, random_program
from opwire._export import model as exporting
from opwire._ops import own

SCHEMA = """
package: exported_ops
root: Op
types:
  Op:
    union: u16
    variants:
      Twice: {tag: 0, operands: x}
      Squash: {tag: 1, operands: x}
      Secret: {tag: 2, operands: x}
"""


@pytest.fixture
def ops(monkeypatch):
    monkeypatch.setattr(own, "_CLASSES", {})
    package = build(SCHEMA)
    for op, function, form in (
        (package.Twice, lambda x: 2 * x, lambda b, op, x: x + x),
        (package.Squash, np.arctan, lambda b, op, x: b.onnx("Atan", x)),
        (package.Secret, np.negative, None),
    ):
        opwire.define_op(op, rule=lambda op, x: x, onnx=form)(
            lambda op, x, out, function=function: np.copyto(out, function(x))
        )
    return package


def linear(declare=lambda b, w: b.constant("w", w)):
    b = opwire.Builder("linear")
    x = b.input("x", opwire.TensorSpec(("batch", 40)))
    b.output(x @ declare(b, normal(40, 30)) + b.constant("bias", normal(30)), "y")
    return b.build()


@pytest.mark.parametrize("seed", range(10))
def test_a_random_program_gives_numpys_results_there_and_back(seed):
    program, inputs, expected = random_program(seed)
    onnx.checker.check_model(exported := opwire.to_onnx(program), full_check=True)
    assert_matches(run_in_onnxruntime(exported, inputs), expected)
    assert_matches(opwire.Session(opwire.from_onnx(exported)).run(inputs), expected)


def test_names_and_symbols_are_kept():
    graph = opwire.to_onnx(linear()).graph
    assert [*map(onnx.helper.printable_value_info, (*graph.input, *graph.output))] == [
        "%x[FLOAT, batchx40]",
        "%y[FLOAT, batchx30]",
    ]
    assert [node.op_type for node in graph.node] == ["MatMul", "Add"]


def test_an_output_may_be_an_input_a_constant_or_another_output():
    b = opwire.Builder("copies")
    x = b.input("x", opwire.TensorSpec(["n"]))
    for value, name in (x, None), (x, "copy"), (b.constant("c", [1.0]), None):
        b.output(value, name)
    for name in "one", "two":
        b.output(x.astype("float32"), name)
    assert_exports(b.build(), {"x": normal(3)})


def test_a_users_op_exports_by_its_function(ops):
    b = opwire.Builder("own")
    x = b.input("x", opwire.TensorSpec(["n"]))
    b.output(b.apply(ops.Squash(), b.apply(ops.Twice(), x)), "y")
    assert_exports(b.build(), {"x": normal(5)})


def test_one_error_names_every_op_without_a_form(ops):
    b = opwire.Builder("refused")
    b.input("pos", opwire.TensorSpec(["T"], "int64"))
    x = b.apply(ops.Secret(), b.input("x", opwire.TensorSpec(["T", 4])))
    b.output(b.apply(ops.Secret(), b.apply(ir.KvCache(), x, x)[0]), "y")
    with pytest.raises(opwire.Unsupported) as caught:
        opwire.to_onnx(b.build())
    assert caught.value.actual == [
        "Secret, which needs an `onnx` function in its define_op",
        "KvCache, which keeps state between runs",
    ]


def test_weights_are_inputs_until_they_are_bound():
    program = linear(lambda b, w: b.weight("w", opwire.TensorSpec(w.shape)))
    assert [each.name for each in opwire.to_onnx(program).graph.input] == ["x", "w"]
    bound = opwire.to_onnx(program, weights={"w": normal(40, 30)})
    y = run_in_onnxruntime(bound, {"x": (x := normal(2, 40))})["y"]
    np.testing.assert_allclose(y, x @ normal(40, 30) + normal(30), 1e-4, 1e-4)


@pytest.mark.parametrize("is_large", [False, True])
def test_convert_puts_the_weights_of_a_large_model_beside_it(
    is_large, tmp_path, monkeypatch
):
    if is_large:
        monkeypatch.setattr(exporting, "LARGEST_INLINE", 1000)
    linear().save(saved := tmp_path / "m.opw")
    path = tmp_path / "m.onnx"
    assert invoke("convert", saved, "-o", path).exit_code == 0
    assert (tmp_path / "m.onnx.data").exists() == is_large
    assert (path.stat().st_size < 1000) == is_large
    onnx.checker.check_model(path, full_check=True)
    inputs = {"x": normal(2, 40)}
    expected = {"y": inputs["x"] @ normal(40, 30) + normal(30)}
    assert_matches(run_in_onnxruntime(path, inputs), expected)
    assert_matches(opwire.Session(opwire.from_onnx(path)).run(inputs), expected)
