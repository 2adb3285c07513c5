"""Every listed op, in each of its versions from opset 9, beside onnxruntime."""

import numpy as np
import onnx
import pytest
from onnx import defs, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import opwire
from helpers.onnx_samples import LISTED, assert_same, normal, peer

pytestmark = pytest.mark.external

f, X = np.float32, normal(2, 4, 6, 6)
CODES, CHANNEL, FLAGS = (X * 40 + 128).astype("u1"), abs(normal(4)), X > 0
SCALE, ZERO, FILTERS = f(0.05), np.uint8(120), CODES[:, :, :3, :3]
AT = (abs(X) * 2).astype("i8") % 2


def recurrent(gates):
    weights = {"W": normal(1, 3 * gates, 6), "R": normal(1, 3 * gates, 3)}
    return {"X": X[0], **weights, "hidden_size": 3}


def qlinear(x, w, names):
    values = x, SCALE, ZERO, w, SCALE, ZERO, f(1), ZERO
    ends = "", "_scale", "_zero_point"
    keys = [name + end for name in names for end in ends if name + end != "y"]
    return dict(zip(keys, values, strict=True))


def alike(names, arguments):
    return dict.fromkeys(names, arguments)


# By name, so that each is an input or an attribute, as the version has it. Required
# inputs that are not here are X.
ARGUMENTS = {
    **alike(["And", "Or", "Xor"], {"A": FLAGS, "B": FLAGS[0]}),
    **alike(["Equal", "Mod"], {"A": AT - 1, "B": AT[0] * 3 - 1}),
    **alike(["Asin", "Acos", "Atanh"], {"input": X / 9}),
    **alike(["Softmax", "LogSoftmax", "ArgMax", "ArgMin"], {"axis": 1}),
    **alike(["MaxPool", "AveragePool"], {"kernel_shape": [2, 3]}),
    **alike(["DepthToSpace", "SpaceToDepth"], {"blocksize": 2}),
    **alike(["Conv", "ConvTranspose"], {"W": normal(4, 4, 3, 3)}),
    **alike(["Resize", "Upsample"], {"roi": f([]), "scales": f([1, 1, 2, 1.5])}),
    **alike(["Scatter", "ScatterElements"], {"indices": np.stack([AT[0], 1 - AT[0]])}),
    **alike(
        ["LayerNormalization", "RMSNormalization"],
        {"Scale": X[0, 0, 0], "scale": X[0, 0, 0]},
    ),
    **{name: {"axes": [1, 2]} for name in LISTED if name.startswith("Reduce")},
    "Not": {"X": FLAGS},
    "Pow": {"X": abs(X)},
    "Clip": {"input": X * f([np.inf, 1, 1, 1, 1, 1]), "min": f(-0.5)},
    "Where": {"condition": FLAGS, "Y": -X},
    "Cast": {"to": onnx.TensorProto.INT32},
    "CastLike": {"target_type": AT},
    "Constant": {"value": numpy_helper.from_array(X)},
    "ConstantOfShape": {"input": [2, 3]},
    "Range": {"start": 1, "limit": 9, "delta": 3},
    "Reshape": {"shape": [0, -1, 3]},
    "Squeeze": {"data": X[:1], "axes": [0]},
    "Unsqueeze": {"axes": [0, 3]},
    "Concat": {"axis": 1},
    "Split": {"axis": 1, "split": [4]},
    "Expand": {"shape": [3, 1, 1, 1, 1]},
    "Tile": {"repeats": [1, 2, 1, 3]},
    "Slice": {"starts": [1, -3], "ends": [9, -1], "axes": [1, 3]},
    "Gather": {"indices": AT[0, 0]},
    "GatherElements": {"indices": AT},
    "GatherND": {"indices": AT[0, 0, :, :2]},
    "ScatterND": {"indices": [[1]], "updates": -X[:1]},
    "OneHot": {"indices": AT, "depth": 3, "values": f([2, 5]), "axis": 1},
    "Pad": {"pads": [0, 0, 1, 2, 0, 0, 3, -1], "value": 2.0, "constant_value": f(2)},
    "CumSum": {"axis": 2},
    "TopK": {"k": 2, "K": [2]},
    "Gemm": {"A": X[0, 0], "B": X[0, 1], "C": X[0, 0, 0], "transB": 1, "beta": 2.0},
    "Einsum": {"equation": "abcd->db"},
    "LRN": {"size": 3},
    "BatchNormalization": dict.fromkeys(
        ["scale", "B", "mean", "var", "input_mean", "input_var"], CHANNEL
    ),
    "InstanceNormalization": {"scale": CHANNEL, "B": CHANNEL},
    "GroupNormalization": {"scale": CHANNEL, "bias": CHANNEL, "num_groups": 4},
    "QuantizeLinear": {"y_scale": SCALE, "y_zero_point": ZERO},
    "DequantizeLinear": {"x": CODES, "x_scale": SCALE, "x_zero_point": ZERO},
    "MatMulInteger": {"A": CODES, "B": CODES[0, 0], "a_zero_point": ZERO},
    "ConvInteger": {"x": CODES, "w": FILTERS, "x_zero_point": ZERO, "pads": [1] * 4},
    "QLinearMatMul": qlinear(CODES, CODES[0, 0], "aby"),
    "QLinearConv": qlinear(CODES, FILTERS, "xwy"),
    "RNN": recurrent(1),
    "GRU": recurrent(3),
    "LSTM": recurrent(4),
}


def one_node(schema, opset):
    """The model, and its first operand, which is the only one that is no constant."""
    given, arrays = ARGUMENTS.get(schema.name, {}), {}
    for each in schema.inputs:
        if each.name in given or each.option != each.option.Optional:
            arrays[each.name] = np.asarray(given.get(each.name, X))
    names = [each.name if each.name in arrays else "" for each in schema.inputs]
    attributes = {
        name: float(value) if isinstance(value, f) else value
        for name, value in given.items()
        if name in schema.attributes
    }
    results = [f"y{n}" for n in range(max(1, schema.min_output))]
    node = helper.make_node(schema.name, names, results, **attributes)
    is_fixed = schema.name in ("Constant", "ConstantOfShape", "Range")
    inputs = {} if is_fixed else {names[0]: arrays.pop(names[0])}
    graph = helper.make_graph(
        [node],
        "one",
        [
            helper.make_tensor_value_info(
                k, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
            )
            for k, x in inputs.items()
        ],
        map(helper.make_empty_tensor_value_info, results),
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), inputs


@pytest.mark.parametrize("name", sorted(set(LISTED) - {"If"}))
def test_each_version_of_an_op(name):
    opsets = [n for n in range(9, defs.onnx_opset_version() + 1) if defs.has(name, n)]
    if name in ("Scatter", "Upsample"):  # which nothing runs once they are deprecated
        opsets = [n for n in opsets if not defs.get_schema(name, n).deprecated]
    versions = {defs.get_schema(name, n).since_version: n for n in opsets[::-1]}
    assert versions
    for opset in versions.values():
        source, inputs = one_node(defs.get_schema(name, opset), opset)
        try:
            expected = peer(source).run(None, inputs)
        except Exception:  # onnxruntime lacks the newest versions
            expected = ReferenceEvaluator(source).run(None, inputs)
        assert_same(
            opwire.Session(opwire.from_onnx(source), threads=1).run(inputs), expected
        )
