"""RNN, GRU and LSTM, with a symbolic length and batch."""

import tracemalloc

import numpy as np
import pytest

import opwire
from helpers.onnx_samples import (
    assert_agrees,
    assert_same,
    model,
    normal,
    op_names,
    peer,
)

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(kind, options, operands, directions=2, x="t, b, 5"):
    rows, results = 6 * GATES[kind], ["y", "h", "c"][: 2 + (kind == "LSTM")]
    weights = {"w": normal(directions, rows, 5), "r": normal(directions, rows, 6) / 3}
    weights |= {"bias": normal(directions, 2 * rows), "peep": normal(directions, 18)}
    inputs = f"float[{x}] x"
    if "h0" in operands:
        inputs += f", float[{directions}, b, 6] h0, int32[b] lengths"
    outputs = ", ".join(f"float {name}" for name in results)
    call = f"{', '.join(results)} = {kind}<hidden_size=6, {options}>({operands})"
    return model(f"({inputs}) => ({outputs}) {{ {call} }}", **weights)


@pytest.mark.parametrize("kind", GATES)
@pytest.mark.parametrize(("layout", "x"), [(0, "t, b, 5"), (1, "b, t, 5")])
def test_a_layer_is_one_op(kind, layout, x):
    source = layer(kind, f"layout={layout}", "x, w, r, bias", 1, x)
    program = opwire.from_onnx(source)
    assert op_names(program).count("Recurrent") == 1
    for shape in (1, 1), (7, 3):
        assert_agrees(opwire.Session(program), source, x=normal(*shape, 5))


@pytest.mark.external
@pytest.mark.parametrize("direction", ["reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("kind", "option", "more"),
    [
        ("RNN", "clip=0.7", ""),
        ("GRU", "linear_before_reset=0", ""),
        ("GRU", "linear_before_reset=1, clip=0.7", ""),
        ("LSTM", "clip=0.7", ", h0, peep"),
        ("LSTM", "input_forget=1", ", h0"),
        ("RNN", ["Relu"], ""),
        ("GRU", ["HardSigmoid", "Softsign"], ""),
        ("LSTM", ["Sigmoid", "LeakyRelu", "ScaledTanh"], ""),
        ("LSTM", ["HardSigmoid", "Elu", "Affine"], ""),
    ],
)
def test_the_options_mean_what_they_do_to_onnxruntime(kind, option, more, direction):
    count = 1 + (direction == "bidirectional")
    if isinstance(option, list):
        names = str(option * count).replace("'", '"')
        numbers = [0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
        option = f"activations={names}, activation_alpha={numbers}"
        option += f", activation_beta={numbers[::-1]}"
    options = f'direction="{direction}", {option}'
    source = layer(kind, options, f"x, w, r, bias, lengths, h0{more}", count)
    session = opwire.Session(opwire.from_onnx(source))
    inputs = {"x": normal(6, 4, 5), "h0": 2 * normal(count, 4, 6)}
    inputs["lengths"] = np.int32([6, 3, 0, 1])
    assert_same(session.run(inputs), peer(source).run(None, inputs))
    with pytest.raises(opwire.InvalidInput, match="length is 7, expected 0 to 6"):
        session.run(inputs | {"lengths": [7, 1, 1, 1]})


@pytest.mark.parametrize("k", ["Identity(n)", "Sub(n, one)", "Min(n, three)"])
def test_a_symbolic_batch_is_sorted_by_length(k):
    """As PyTorch's pack_padded_sequence does."""
    text = f"""(int64[b] lengths) => (int64 longest, int64 order) {{
        n = Shape(lengths)
        k = {k}
        longest, order = TopK(lengths, k)
    }}"""
    source = model(text, one=[1], three=[3])
    program = opwire.from_onnx(source)
    for each in program, opwire.from_onnx(opwire.to_onnx(program)):
        for lengths in [4, 7], [2, 9, 2, 5, 9]:
            assert_agrees(opwire.Session(each), source, lengths=np.array(lengths))


def test_a_symbolic_k_must_fit():
    text = "(float[n] x, float[m] z) => (float y) { k = Shape(z) y, i = TopK(x, k) }"
    with pytest.raises(opwire.ShapeMismatch, match="TopK 'y' needs"):
        opwire.Session(opwire.from_onnx(model(text))).run({"x": [1], "z": [1, 2]})


@pytest.mark.parametrize("kind", GATES)
@pytest.mark.parametrize("clip", ["", ", clip=1.0"])
@pytest.mark.parametrize("function", ["Tanh", "Elu"])
def test_the_promise_is_close_for_a_wide_batch(kind, clip, function):
    names = ", ".join([f'"{function}"'] * max(1, GATES[kind] - 1))
    program = opwire.from_onnx(
        layer(kind, f"activations=[{names}]{clip}", "x, w, r", 1)
    )
    assert_close_promise(program, {"t": 1, "b": 1 << 16}, normal(1, 1 << 16, 5))


def test_the_promise_is_close_for_a_long_sort():
    text = "(float[n] x) => (float y, int64 i) { k = Shape(x) y, i = TopK(x, k) }"
    assert_close_promise(opwire.from_onnx(model(text)), {"n": 1 << 18}, normal(1 << 18))


def assert_close_promise(program, dims, x):
    plan = opwire.plan(program, dims, backend="numpy")
    tracemalloc.start()
    opwire.Session(program, backend="numpy").run({"x": x})
    used = tracemalloc.get_traced_memory()[1] + x.nbytes
    tracemalloc.stop()
    assert used <= plan.peak_memory_bytes <= 1.25 * used + (768 << 10)
