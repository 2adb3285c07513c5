"""Quantized models: exact sums, weights of 8 bits, and onnxruntime's quantizer."""

import numpy as np
import onnx
import pytest

import opwire
from helpers.onnx_samples import assert_agrees, model, normal, op_names, peer

RNG = np.random.default_rng(0)


def codes(*shape, dtype="i1"):
    return RNG.integers(0, 256, shape).astype(dtype)


def test_products_do_not_saturate():
    text = "(uint8[n, 4000] x) => (int32 y) { y = MatMulInteger(x, w, , zero) }"
    w = np.tile(np.int8([127, -128]), (4000, 9))
    program = opwire.from_onnx(model(text, w=w, zero=np.int8(-3)))
    found = opwire.Session(program).run({"x": np.full((2, 4000), 255)})
    assert found["y"].tolist() == [[4000 * 255 * 130, 4000 * 255 * -125] * 9] * 2


@pytest.mark.parametrize(
    ("call", "x", "w", "axis", "op"),
    [
        ("MatMul(a, b)", (2, 5, 4), (4, 6), 1, "IntegerMatmul"),
        ("Gemm<transB=1>(a, b, c)", (5, 4), (6, 4), 0, "IntegerMatmul"),
        ("Gemm<alpha=2.0>(a, b, c)", (5, 4), (4, 6), 1, "IntegerMatmul"),
        ("Conv<pads=[1, 2], group=2>(a, b, c)", (2, 4, 9), (6, 2, 3), 0, "IntegerConv"),
        ("MatMul(a, b)", (5, 6), (6, 4), 0, "Matmul"),  # a scale for each term of a sum
    ],
)
def test_dequantized_operands_stay_codes(call, x, w, axis, op):
    text = f"""(float[n, {str(x[1:])[1:-1].rstrip(",")}] x) => (float y) {{
        q = QuantizeLinear(x, scale, zero)
        a = DequantizeLinear(q, scale, zero)
        b = DequantizeLinear<axis={axis}>(w, scales, zeros)
        c = DequantizeLinear<axis=0>(bias, both)
        y = {call}
    }}"""
    scales = np.float32([1, 2, 3, 4, 5, 6]) / 1000
    weights = {"w": codes(*w), "zeros": codes(6), "bias": codes(6).astype("i4") * 9}
    weights |= {"scales": scales, "both": scales * np.float32(0.02)}
    source = model(text, 21, scale=0.02, zero=np.uint8(100), **weights)
    program = opwire.from_onnx(source)
    assert op in op_names(program)
    assert {
        t.type
        for t in program.constants.values()
        if len(t.shape) > 1 and min(t.shape) > 1
    } == {"I8"}
    assert_agrees(opwire.Session(program), source, x=normal(*x))


def test_a_table_is_dequantized_after_its_rows_are_looked_up():
    text = """(int64[n] ids) => (float y) {
        table = DequantizeLinear(w, scale)
        y = Gather(table, ids)
    }"""
    source = model(text, w=codes(50, 4), scale=0.5)
    program = opwire.from_onnx(source)
    assert op_names(program) == ["Gather", "DequantizeLinear"]
    assert_agrees(opwire.Session(program), source, ids=np.array([7, 0, -1]))


EVERY_OP = """(float[n, 4, h, v] x) => (float y, float soft, float state) {
    c = Conv<auto_pad="SAME_UPPER", strides=[2, 2]>(x, w, bias)
    leaky = LeakyRelu(c)
    gate = Sigmoid(c)
    m = Mul(leaky, gate)
    sum = Add(m, c)
    r = Relu(sum)
    most = MaxPool<kernel_shape=[2, 2]>(r)
    mean = AveragePool<kernel_shape=[2, 2]>(r)
    either = Where(mask, most, mean)
    both = Concat<axis=1>(either, mean)
    padded = Pad(both, pads)
    large = Resize(padded, , scales)
    pooled = GlobalAveragePool(large)
    flat = Flatten(pooled)
    g = Gemm<transB=1>(flat, matrix, shift)
    y = MatMul(g, last)
    soft = Softmax(y)
    sequence = Unsqueeze(g, one)
    all, state = LSTM<hidden_size=3>(sequence, gates, again)
}"""


@pytest.mark.external
@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("form", "kind"),
    [
        ("dynamic", "QUInt8"),
        ("QDQ", "QInt8"),
        ("QDQ", "QUInt8"),
        ("QOperator", "QUInt8"),
    ],
)
def test_each_form_of_onnxruntimes_quantizer(form, kind, per_channel, tmp_path):
    from onnxruntime import quantization as q

    weights = {"w": normal(8, 4, 3, 3) / 6, "bias": normal(8), "pads": [0, 0, 1, 0] * 2}
    weights |= {"matrix": normal(8, 16) / 4, "scales": np.float32([1, 1, 2, 2])}
    weights |= {"mask": normal(8, 1, 1) > 0, "one": [1]}
    weights |= {"last": normal(8, 16, seed=1), "shift": normal(8, seed=1)}
    weights |= {"gates": normal(1, 12, 8) / 4, "again": normal(1, 12, 3) / 4}
    source, path, kind = (
        model(EVERY_OP, 17, **weights),
        tmp_path / "q.onnx",
        q.QuantType[kind],
    )
    del source.opset_import[1:]
    for output in source.graph.output:
        output.type.tensor_type.ClearField("shape")
    batches = ({"x": normal(3, 4, 9, 8, seed=seed)} for seed in range(4))

    class Reader(q.CalibrationDataReader):
        def get_next(self):
            return next(batches, None)

    # Without VNNI, onnxruntime saturates on weights of more than 7 bits.
    options = {"per_channel": per_channel, "weight_type": kind, "reduce_range": True}
    if form == "dynamic":
        q.quantize_dynamic(source, path, **options)
    else:
        form = q.QuantFormat[form]
        options["extra_options"] = {"ForceQuantizeNoInputCheck": True}  # for Where
        q.quantize_static(source, path, Reader(), form, activation_type=kind, **options)
    program, theirs = opwire.from_onnx(path), peer(onnx.load(path))
    assert {"IntegerConv", "IntegerMatmul"} <= set(op_names(program))
    assert not {"Conv", "Conv2d", "Matmul"} & set(op_names(program))
    for shape in (3, 4, 9, 8), (1, 4, 6, 11):
        inputs = {"x": normal(*shape, seed=9)}
        results = opwire.Session(program).run(inputs).values()
        for found, wanted in zip(results, theirs.run(None, inputs), strict=True):
            # A tie may round the other way, which moves a result by a step of 1/255.
            np.testing.assert_allclose(
                found, wanted, 0, np.ptp(wanted) * 0.012, strict=True
            )


def test_blocks_of_scales_fix_a_symbolic_length():
    text = "(int8[n, 5] x) => (float y) { y = DequantizeLinear<block_size=2>(x, s, z) }"
    source = model(text, 21, s=normal(4, 3), z=codes(4, 3))
    assert_agrees(opwire.Session(opwire.from_onnx(source)), source, x=codes(4, 5))


def gemm(operands, **weights):
    text = f"(uint8[n, 4] x) => (float y) {{ y = com.microsoft.QGemm({operands}) }}"
    return model(text, half=0.5, zero=np.uint8(3), **weights)


@pytest.mark.parametrize("scale", [0.25, [1, 2, 4]])
@pytest.mark.parametrize("bias", [7, [7], [[7], [8]], [7, 8, 9]])
def test_scales_zeros_and_biases_broadcast(scale, bias):
    x, w, z = codes(2, 4, dtype="u1"), codes(4, 3), codes(3)
    weights = {"w": w, "s": np.float32(scale), "z": z, "b": np.int32(bias)}
    program = opwire.from_onnx(gemm("x, half, zero, w, s, z, b", **weights))
    sums = (x.astype(int) - 3) @ (w.astype(int) - z) + bias
    found = opwire.Session(program).run({"x": x})["y"]
    assert found.tolist() == (sums * 0.5 * scale).tolist()


@pytest.mark.parametrize(
    ("operands", "message"),
    [
        ("x, , zero, w, half, zero", "an input that it needs has an empty name"),
        ("x, half, zero, , half, zero", "an input that it needs has an empty name"),
        ("x, half, zero, w, half, zero, , half", "both a scale and a zero"),
    ],
)
def test_a_missing_operand_is_refused(operands, message):
    with pytest.raises(opwire.InvalidGraph, match=message):
        opwire.from_onnx(gemm(operands, w=codes(4, 3, dtype="u1")))


@pytest.mark.parametrize("kernel", [1, 3])
def test_a_depthwise_and_a_plain_convolution_share_their_weights(kernel, backend):
    text = """(uint8[n, 4, 6] x, uint8[n, 1, 6] line) => (int32 each, int32 all) {
        each = ConvInteger<group=4>(x, w, zero, zero)
        all = ConvInteger(line, w, zero, zero)
    }"""
    source = model(text, w=codes(4, 1, kernel, dtype="u1"), zero=np.uint8(100))
    session = opwire.Session(opwire.from_onnx(source), backend=backend)
    x, line = codes(2, 4, 6, dtype="u1"), codes(2, 1, 6, dtype="u1")
    assert_agrees(session, source, x=x, line=line)


@pytest.mark.parametrize(("call", "axes"), [("Gemm<transB=1>", 0), ("Conv", 1)])
@pytest.mark.parametrize(
    ("depth", "weight", "bias", "is_integer"),
    [(4, 100, 2**31 - 1, True), (70_000, 127, 0, False), (70_000, 9, 5, True)],
)
def test_scaled_sums_never_wrap(call, axes, depth, weight, bias, is_integer):
    """A quantizer clips the bias of a channel whose weights are all but zero."""
    text = f"""(uint8[n, {depth}{", 1" * axes}] x) => (float y) {{
        a = DequantizeLinear(x, one)
        b = DequantizeLinear(w, one)
        c = DequantizeLinear(bias, one)
        y = {call}(a, b, c)
    }}"""
    x = np.full((2, depth, *[1] * axes), 255, "u1")
    w = np.int8([np.full_like(x[0], weight)] * 2)
    w[1] *= -1
    program = opwire.from_onnx(model(text, one=1.0, w=w, bias=np.int32([bias, -bias])))
    assert any("Integer" in name for name in op_names(program)) == is_integer
    total, y = 255 * weight * depth + bias, opwire.Session(program).run({"x": x})["y"]
    np.testing.assert_allclose(y.reshape(2, 2), [[total, -total]] * 2, 1e-4)
