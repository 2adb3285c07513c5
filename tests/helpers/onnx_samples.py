"""Small ONNX models in the format's own text, and their results by its evaluator."""

import re

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from helpers.locations import ROOT

# The ops that the manual lists.
_TABLE = (ROOT / "docs/onnx.md").read_text().split("## Ops")[1].split("\n\n")[2]
LISTED = [
    w for row in _TABLE.splitlines()[2:] for w in re.findall(r"\w+", row.split("|")[2])
]


def model(text, opset=20, **weights):
    """`text` is a graph without its name. Lists of integers become int64 weights."""
    opsets = f'"": {opset}, "own": 1, "com.microsoft": 1'
    header = f"<ir_version: 10, opset_import: [{opsets}]>"
    parsed = onnx.parser.parse_model(f"{header} test {text}")
    for name, value in weights.items():
        array = np.float32(value) if isinstance(value, float) else value
        parsed.graph.initializer.append(numpy_helper.from_array(np.array(array), name))
    return parsed


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("f4")


def assert_agrees(session, source, **inputs):
    expected = ReferenceEvaluator(source).run(None, inputs)
    for found, wanted in zip(session.run(inputs).values(), expected, strict=True):
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)


def peer(source):
    """onnxruntime, running each node as it is written."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel(0)
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    untyped = onnx.ModelProto.FromString(source.SerializeToString())
    for output in untyped.graph.output:
        output.ClearField("type")
    return onnxruntime.InferenceSession(untyped.SerializeToString(), options)


def assert_same(results, expected, tolerance=1e-4):
    for found, wanted in zip(results.values(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, tolerance, tolerance, strict=True)


def op_names(program):
    return [type(node.op).__name__ for node in program.graph.nodes]
