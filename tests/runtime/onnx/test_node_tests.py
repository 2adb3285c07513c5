"""ONNX's own node tests: nearly all of the listed ops pass, and none is wrong."""

import warnings

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

import opwire
from helpers.onnx_samples import LISTED
from opwire._onnx.traversal import all_nodes

pytestmark = pytest.mark.external

NAMES = ("FLOAT", "FLOAT16", "INT64", "INT32", "INT8", "UINT8", "BOOL")
TYPES = {getattr(TensorProto, name) for name in NAMES}


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings(action="ignore"):
        from onnx.backend.test.case.node import collect_testcases

        return collect_testcases(None)


def is_listed(graph):
    types = {each.type.tensor_type.elem_type for each in (*graph.input, *graph.output)}
    return types <= TYPES and all(
        node.op_type in LISTED for node in all_nodes(graph.node)
    )


def array(value):
    is_proto = isinstance(value, TensorProto)
    return numpy_helper.to_array(value) if is_proto else np.asarray(value)


def run(case, backend, is_symbolic):
    """The tests pass shapes and axes as inputs, so those become constants."""
    model, inputs = onnx.ModelProto(), {}
    model.CopyFrom(case.model)
    for declared, value in zip(model.graph.input, case.data_sets[0][0], strict=True):
        if not declared.type.HasField("tensor_type"):
            continue
        if inputs and not (is_symbolic and is_data(declared.type.tensor_type)):
            tensor = numpy_helper.from_array(array(value), declared.name)
            model.graph.initializer.append(tensor)
            continue
        inputs[declared.name] = array(value)
        for dim in declared.type.tensor_type.shape.dim if is_symbolic else ():
            if dim.dim_value != 1:
                dim.dim_param = f"n{dim.dim_value}"
    try:
        program = opwire.from_onnx(model)
    except opwire.ShapeMismatch as error:
        if not is_symbolic:
            raise
        # A symbol stands where the op needs a number, such as a count of gates.
        raise opwire.Unsupported(str(error)) from error
    results = opwire.Session(program, backend=backend, threads=1).run(inputs)
    return [results[each.name] for each in model.graph.output]


def is_data(tensor):
    return tensor.elem_type != TensorProto.INT64 and len(tensor.shape.dim) > 1


@pytest.mark.parametrize("is_symbolic", [False, True])
@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_node_tests(cases, backend, is_symbolic):
    """With symbols, matrices are inputs too. Otherwise only the first operand is."""
    wrong, refused = {}, {}
    for case in cases:
        try:
            results = run(case, backend, is_symbolic)
            for found, wanted in zip(results, case.data_sets[0][1], strict=True):
                wanted = array(wanted)
                exact = wanted.dtype.kind != "f"
                bounds = (0, 0) if exact else (case.rtol, case.atol)
                np.testing.assert_allclose(found, wanted, *bounds, strict=True)
        except opwire.Unsupported as error:
            refused[case.name] = error.args[0]
        except (opwire.OpwireError, AssertionError) as error:
            wrong[case.name] = " ".join(str(error).split())[:300]
    listed = {case.name for case in cases if is_listed(case.model.graph)}
    for name in sorted(listed & refused.keys()):
        print(name, refused[name])
    passed = len(listed - refused.keys() - wrong.keys())
    print(f"{passed} of {len(listed)} listed pass; of all {len(cases)},", end=" ")
    print(f"{len(refused)} are refused and {len(wrong)} wrong")
    assert not wrong, "\n".join(map(" ".join, wrong.items()))
    assert passed >= (0.9 if is_symbolic else 0.95) * len(listed) > 500
