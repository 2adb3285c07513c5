"""Every op against PyTorch's stored results."""

import contextlib
import json
import random
import typing

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.locations import DATA
from opwire._ops import definition_of

LINES = (DATA / "ops/nodes.jsonl").read_text().splitlines()
NODES = [ir.from_dict(json.loads(line), ir.Node) for line in LINES]
with np.load(DATA / "ops/arrays.npz") as stored:
    ARRAYS = dict(stored)

each_node = pytest.mark.parametrize("node", NODES, ids=lambda n: type(n.op).__name__)


def test_every_op_of_the_schema_has_a_rule_and_a_kernel():
    missing = []
    for kind in typing.get_args(ir.Op):
        try:
            definition_of(object.__new__(kind))
        except opwire.Unsupported:
            missing.append(kind.__name__)
    assert missing == []


@pytest.mark.parametrize("backend", ["numpy", "auto"])
@each_node
def test_an_op_agrees_with_pytorch(node, backend):
    session = opwire.Session(ir.Graph([node]), backend=backend)
    results = session.run({name: ARRAYS[name] for name in node.inputs})
    for name in node.outputs:
        np.testing.assert_allclose(
            results[name], ARRAYS[name], rtol=1e-4, atol=1e-4, strict=True
        )


def test_some_of_those_cases_run_in_c():
    pytest.importorskip("opwire._run.csrc.engine")
    native = set()
    for node in NODES:
        arrays = {name: ARRAYS[name] for name in node.inputs}
        specs = {n: opwire.TensorSpec(a.shape, a.dtype) for n, a in arrays.items()}
        steps = opwire.plan(ir.Graph([node]), inputs=specs).steps
        native.update(step.op for step in steps if step.runs == "native")
    assert native >= {"Gelu", "Matmul", "RmsNorm", "Rope", "Sdpa", "Silu", "SwiGlu"}


@each_node
def test_float16_differs_only_by_rounding(node):
    def narrowed(x):
        return x.astype(np.float16) if x.dtype == np.float32 else x

    inputs = {name: narrowed(ARRAYS[name]) for name in node.inputs}
    results = opwire.Session(ir.Graph([node])).run(inputs)
    for name in node.outputs:
        expected = narrowed(ARRAYS[name])
        scale = np.abs(expected).max()  # inputs are rounded by 2**-11 of their size
        np.testing.assert_allclose(
            results[name], expected, atol=scale * 2**-8, strict=True
        )


@each_node
def test_operands_may_be_transposed_views_that_die_at_the_op(node):
    b = opwire.Builder("views")
    inputs, operands = {}, []
    for index, name in enumerate(node.inputs):
        inputs[name] = np.array(ARRAYS[name].T, order="C")
        x = b.input(name, opwire.TensorSpec(inputs[name].shape, inputs[name].dtype))
        operands.append(b.transpose(x * 1) if index % 2 else b.transpose(x) * 1)
    for ways in operands, [b.transpose(name) for name in node.inputs]:
        results = b.apply(node.op, *ways)
        for result in results if isinstance(results, tuple) else [results]:
            b.output(result)
    results = opwire.Session(b.build()).run(inputs).values()
    for result, name in zip(results, 2 * node.outputs, strict=True):
        np.testing.assert_allclose(result, ARRAYS[name], rtol=1e-4, atol=1e-4)


@each_node
def test_other_shapes_are_refused_when_planned_or_else_run(node):
    """Whatever a rule lets through, its kernel takes. Symbols agree with numbers."""
    rng = random.Random(str(node))
    for is_changed in [False] + [True] * 12:
        inputs = {name: ARRAYS[name] for name in node.inputs}
        name = rng.choice(node.inputs)
        shape = list(inputs[name].shape)
        if is_changed:
            at = rng.randrange(len(shape) + 1)
            shape[at : at + rng.randrange(2)] = rng.choice(
                [[], [0], [1], [2], [3], [4]]
            )
        inputs[name] = np.resize(inputs[name], shape)
        specs = {n: opwire.TensorSpec(x.shape, x.dtype) for n, x in inputs.items()}
        try:
            planned = opwire.plan(ir.Graph([node]), inputs=specs).values
        except opwire.OpwireError as error:
            assert is_changed
            assert error.node.startswith(f"nodes[0] ({type(node.op).__name__} ->")
            continue
        with contextlib.suppress(opwire.InvalidInput):  # a bad id, a singular matrix
            for output, y in opwire.Session(ir.Graph([node])).run(inputs).items():
                assert planned[output].spec == opwire.TensorSpec(y.shape, y.dtype)

        length = rng.choice(shape or [1])
        symbolic = {
            n: opwire.TensorSpec(["n" if d == length else d for d in s.shape], s.dtype)
            for n, s in specs.items()
        }
        with contextlib.suppress(opwire.ShapeMismatch):  # not proven for every n
            values = opwire.plan(ir.Graph([node]), inputs=symbolic).values
            for output in node.outputs:
                assert values[output].spec.bind({"n": length}) == planned[output].spec
