"""`replace_pattern`."""

import sys

import numpy as np
import pytest

import opwire
from helpers.onnx_samples import model, normal, op_names
from helpers.random_graphs import assert_matches, random_program


def built(function, shape=("n", 2)):
    b = opwire.Builder("test")
    results = function(b, *(b.input(name, opwire.TensorSpec(shape)) for name in "xy"))
    for n, value in enumerate(results if isinstance(results, tuple) else [results]):
        b.output(value, f"z{n}")
    return b.build()


def results(program):
    inputs = {"x": [[1, -5]], "y": [[2, 3]]}
    return [z.tolist() for [z] in opwire.Session(program).run(inputs).values()]


def relu_sum(b, x, y):
    return b.relu(x + y)


def product(b, x, y):
    return x * y


def test_each_match_is_replaced():
    program = built(lambda b, x, y: relu_sum(b, relu_sum(b, x, y), y))
    replaced = opwire.replace_pattern(program, relu_sum, product)
    assert (op_names(replaced), results(replaced)) == (["Mul", "Mul"], [[4, -45]])
    assert results(program) == [[5, 3]]


@pytest.mark.parametrize(
    "function",
    [
        lambda b, x, y: b.relu(total := x + y) - total,
        lambda b, x, y: (b.relu(total := x + y), total),
    ],
)
def test_a_match_whose_inner_value_has_another_reader_is_left_alone(function):
    program = built(function)
    assert opwire.replace_pattern(program, relu_sum, product) is program


def test_a_pattern_may_return_the_inner_value_too():
    def both(b, x, y):
        return b.relu(total := x + y), total

    replaced = opwire.replace_pattern(built(both), both, lambda b, x, y: (x * y, x - y))
    assert results(replaced) == [[2, -15], [-1, -8]]


@pytest.mark.parametrize(
    ("function", "pattern", "matches"),
    [
        (lambda b, x, y: 2 * x, lambda b, x: x * 2, True),
        (lambda b, x, y: 3 * x, lambda b, x: x * 2, False),
        (lambda b, x, y: 2 - x, lambda b, x: x - 2, False),
        (lambda b, x, y: x * y, lambda b, x: x * x, False),
        (lambda b, x, y: b.softmax(x, 1), lambda b, x: b.softmax(x, -1), True),
        (lambda b, x, y: b.softmax(x, 0), lambda b, x: b.softmax(x, -1), False),
    ],
)
def test_operands_numbers_and_attributes_must_agree(function, pattern, matches):
    replaced = opwire.replace_pattern(built(function), pattern, lambda b, x: b.tanh(x))
    assert (op_names(replaced) == ["Tanh"]) == matches


def test_a_replacement_may_be_an_operand_or_decline():
    program = built(lambda b, x, y: (b.relu(b.relu(x)) + y, b.relu(y)))
    bare = opwire.replace_pattern(program, lambda b, x: b.relu(x), lambda b, x: x)
    assert results(bare) == [[3, -2], [2, 3]]
    assert opwire.replace_pattern(program, product, lambda b, x, y: None) is program


def test_a_product_is_found_in_an_imported_model():
    text = "(float[n, 3] x) => (float y) { h = MatMul(x, w) y = Relu(h) }"
    program = opwire.from_onnx(model(text, w=(w := normal(3, 5))))
    replaced = opwire.replace_pattern(
        program, lambda b, x, w: b.relu(x @ w), lambda b, x, w: b.tanh(x @ w)
    )
    y = opwire.Session(replaced).run({"x": (x := normal(2, 3))})["y"]
    np.testing.assert_allclose(y, np.tanh(x @ w), atol=1e-6)


def test_mistakes_are_named():
    program = built(relu_sum)
    with pytest.raises(opwire.ShapeMismatch, match=r"gives float32\[n\], expected"):
        opwire.replace_pattern(program, relu_sum, lambda b, x, y: x.sum(1))
    with pytest.raises(opwire.InvalidInput, match="the same number of values"):
        opwire.replace_pattern(program, relu_sum, lambda b, x: x)
    with pytest.raises(opwire.InvalidInput, match="must return the results of ops"):
        opwire.replace_pattern(program, lambda b, x: x, lambda b, x: x)


IDENTITIES = [
    (lambda b, x, y: b.silu(x) * y, lambda b, x, y: x * y * b.sigmoid(x)),
    (lambda b, x, y: x - y, lambda b, x, y: -y + x),
    (lambda b, x: b.tanh(x), lambda b, x: 2 * b.sigmoid(2 * x) - 1),
    (
        lambda b, x, y, gain: (b.rms_norm(total := x + y, gain, 0.5), total),
        lambda b, x, y, gain: (
            b.fused_skip_norm(x, y, gain, 0.5) if x.shape == y.shape else None
        ),
    ),
]


def test_identities_keep_the_results_of_random_programs():
    changes = np.zeros(len(IDENTITIES))
    for seed in range(20):
        program, inputs, expected = random_program(seed)
        for index, (pattern, replacement) in enumerate(IDENTITIES):
            program, old = (
                opwire.replace_pattern(program, pattern, replacement),
                program,
            )
            changes[index] += program is not old
        assert_matches(opwire.Session(program, backend="numpy").run(inputs), expected)
    assert changes.min() >= 5


def test_a_pattern_and_a_part_may_be_deeper_than_the_interpreters_stack():
    def deep(b, x):
        for _ in range(sys.getrecursionlimit() + 100):
            x = b.relu(x)
        return b.tanh(x)

    program = built(lambda b, x, y: deep(b, x)).extract(["x"])
    specs = [program.inputs["x"]]
    replaced = opwire.replace_pattern(program, deep, lambda b, x: x + x, specs=specs)
    assert op_names(replaced) == ["Add"]
