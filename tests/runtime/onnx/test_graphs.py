"""Shapes that stay symbolic, patterns, names and functions."""

import itertools

import numpy as np
import pytest

import opwire
from helpers.onnx_samples import assert_agrees, model, normal, op_names


def imported(source, **options):
    return opwire.Session(opwire.from_onnx(source, **options))


def test_a_chain_of_shape_ops_is_evaluated_over_symbols():
    source = model(
        """(float[batch, n, 6] x) => (float y, int64 size) {
            s = Shape(x)
            b = Gather(s, zero)
            n = Gather(s, one)
            twice = Mul(n, two)
            b1 = Unsqueeze(b, first)
            n1 = Unsqueeze(twice, first)
            shape = Concat<axis=0>(b1, n1, rest)
            y = Reshape(x, shape)
            size = ReduceProd<keepdims=0>(shape)
        }""",
        zero=0,
        one=1,
        two=2,
        first=[0],
        rest=[-1],
    )
    program = opwire.from_onnx(source)
    assert str(program.outputs["y"]) == "float32[batch, 2*n, 3]"
    assert opwire.plan(program, {"batch": 2, "n": 5}).peak_memory_bytes
    for shape in (1, 1), (2, 5):
        assert_agrees(opwire.Session(program), source, x=normal(*shape, 6))


def test_slices_of_a_symbolic_axis_are_clamped_as_onnx_clamps_them():
    bounds = [-(2**63), -9, -2, -1, 0, 1, 3, 2**63 - 1]
    for start, end, step in itertools.product(bounds, bounds, [1, 2, -1]):
        text = "(int64[n] x) => (int64 y) { y = Slice(x, start, end, axes, step) }"
        session = imported(model(text, start=[start], end=[end], axes=[0], step=[step]))
        for n in 1, 2, 6:
            # Python's, except that a start before the axis moves to its first element.
            expected = np.arange(n)[max(start, -n) : end : step]
            found = session.run({"x": np.arange(n)})["y"]
            assert found.tolist() == expected.tolist(), (start, end, step, n)


def test_a_table_cut_to_the_length_is_checked_by_the_run():
    source = model(
        """(float[n] x) => (float y) {
            s = Shape(x)
            cut = Slice(table, zero, s)
            y = Add(x, cut)
        }""",
        table=normal(8),
        zero=[0],
    )
    assert_agrees(imported(source), source, x=normal(8))
    with pytest.raises(opwire.ShapeMismatch, match=r"Add 'y' needs min\(8, n\) = n"):
        imported(source).run({"x": normal(9)})


def test_dimensions_that_have_to_be_equal_become_one():
    source = model("(float[?, 3] a, float[m, k] b) => (float y) { y = Add(a, b) }")
    program = opwire.from_onnx(source)
    assert program.inputs["a"].shape == program.inputs["b"].shape
    assert_agrees(opwire.Session(program), source, a=normal(2, 3), b=-normal(2, 3))


@pytest.mark.parametrize("call", ["Concat<axis=1>(up, x)", "Add(x, up)"])
def test_formulas_that_have_to_be_equal_are_checked_by_the_run(call):
    for ceil in 0, 1:
        text = f"""(float[1, 2, n] x) => (float y) {{
            down = MaxPool<kernel_shape=[2], strides=[2], ceil_mode={ceil}>(x)
            up = Resize(down, , scales)
            y = {call}
        }}"""
        session = imported(source := model(text, scales=np.float32([1, 1, 2])))
        assert_agrees(session, source, x=normal(1, 2, 6))
        with pytest.raises(
            opwire.ShapeMismatch, match=r"these inputs make that [68] = 7"
        ):
            session.run({"x": normal(1, 2, 7)})


def test_names_may_hold_any_character(tmp_path):
    source = model("(float[a, b] x) => (float y, float z, float x) { y = Relu(x) }")
    graph, odd = source.graph, ["in put/0:\n", "constant", "relu"]
    graph.node.append(type(graph.node[0])(op_type="Identity"))
    graph.input[0].name = graph.output[2].name = graph.node[0].input[0] = odd[0]
    graph.output[0].name = graph.node[0].output[0] = odd[1]
    graph.output[1].name = odd[2]
    graph.node[1].input[:], graph.node[1].output[:] = [odd[1]], [odd[2]]
    for n, text in zip(
        graph.input[0].type.tensor_type.shape.dim, ["n + 1", "n - 1"], strict=True
    ):
        n.dim_param = text
    opwire.from_onnx(source).save(tmp_path / "odd.opw")
    program = opwire.load_program(tmp_path / "odd.opw")
    assert list(program.outputs) == [odd[1], odd[2], odd[0]]
    assert_agrees(opwire.Session(program), source, **{odd[0]: normal(2, 3)})
    fixed = opwire.from_onnx(source, dims={"n + 1": 4})
    assert fixed.inputs[odd[0]].shape == (4, "n_1_")


def test_a_value_keeps_the_name_that_the_file_gives_it():
    source = model("(float[2] x) => (float y) { inner = Exp(x) y = Neg(inner) }")
    assert imported(source).run({"x": [0, 0]}, "inner")["inner"].tolist() == [1, 1]


LAYER_NORM = """
    mean = ReduceMean<axes=[-1]>(x)
    centred = Sub(x, mean)
    square = Pow(centred, two)
    variance = ReduceMean<axes=[{}]>(square)
    padded = Add(variance, eps)
    root = Sqrt(padded)
    normed = Div(centred, root)
    scaled = Mul(normed, gain)
    y = Add(scaled, bias)"""
GELU = "d = Div(x, root2) e = Erf(d) r = Add(e, one) p = Mul(x, r) y = Mul(p, {})"
TANH_GELU = """
    h = Mul(x, half) c = Pow(x, three) k = Mul(c, cubic) s = Add(x, k)
    u = Mul(s, slope) t = Tanh(u) r = Add(t, one) y = Mul(h, r)"""
ATTENTION = """
    q = Mul(x, half) t = Transpose<perm=[0, 1, 3, 2]>(x) s = MatMul(q, t)
    d = Div(s, three) m = Add(mask, d) w = Softmax<axis={}>(m) y = MatMul(w, x)"""


@pytest.mark.parametrize(
    ("body", "fused", "is_found"),
    [
        (LAYER_NORM.format(-1), "LayerNorm", True),
        (LAYER_NORM.format(-2), "LayerNorm", False),
        (GELU.format("half"), "Gelu", True),
        (GELU.format("three"), "Gelu", False),
        (TANH_GELU, "Gelu", True),
        ("s = Sigmoid(x) y = Mul(s, x)", "Silu", True),
        (ATTENTION.format(-1), "SdpaScaled", True),
        (ATTENTION.format(2), "SdpaScaled", False),
    ],
    ids=lambda item: str(item)[:12].strip(),
)
def test_what_exporters_spell_out_becomes_one_op(body, fused, is_found):
    numbers = {"one": 1.0, "two": 2.0, "three": 3.0, "half": 0.5, "root2": 2**0.5}
    numbers |= {"eps": 1e-5, "cubic": 0.044715, "slope": (2 / np.pi) ** 0.5}
    weights = {"gain": normal(8), "bias": normal(8, seed=1), "mask": normal(5, 5)}
    text = f"(float[batch, 3, 5, 8] x) => (float y) {{ {body} }}"
    source = model(text, 13, **numbers, **weights)
    program = opwire.from_onnx(source)
    assert (op_names(program) == [fused]) is is_found
    assert_agrees(opwire.Session(program), source, x=normal(2, 3, 5, 8))


def test_functions_are_inlined_with_their_attributes():
    source = model("""(float[n] x) => (float y) {
            a = own.Twice<slope=0.5>(x)
            b = own.Twice(a)
            y = Mish(b)
        }
        <domain: "own", opset_import: ["": 20]>
        Twice<slope: float = 0.25>(v) => (w) {
            u = LeakyRelu<alpha: float = @slope>(v)
            w = Add(u, u)
        }""")
    x = normal(9)
    b = np.where(x > 0, 4 * x, x / 2)
    expected = b * np.tanh(np.log1p(np.exp(b)))
    np.testing.assert_allclose(imported(source).run({"x": x})["y"], expected, 1e-5)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bij,bjk,kl->bli", [(2, 3, 4), (2, 4, 5), (5, 6)]),
        ("...ii,i", [(2, 3, 3), (3,)]),
        ("...j,...j->...", [(4, 1, 3), (5, 3)]),
        ("ij,kl->", [(2, 3), (4, 5)]),
        ("Ba,ac", [(2, 3), (3, 4)]),
    ],
)
def test_einsum(equation, shapes):
    inputs = {f"x{index}": normal(*shape) for index, shape in enumerate(shapes)}
    declared = ", ".join(f"float{list(x.shape)} {name}" for name, x in inputs.items())
    call = f'Einsum<equation="{equation}">({", ".join(inputs)})'
    session = imported(model(f"({declared}) => (float y) {{ y = {call} }}"))
    expected = np.einsum(equation, *inputs.values())
    np.testing.assert_allclose(session.run(inputs)["y"], expected, atol=1e-5)


@pytest.mark.parametrize(
    "call",
    [
        "Conv<pads=[0, 1, 2, 0], strides=[2, 1], group=2>(x, w)",
        'Conv<auto_pad="SAME_LOWER", dilations=[2, 1], group=2>(x, w)',
        "ConvTranspose<strides=[2, 3], pads=[1, 0, 0, 1], output_padding=[1, 0]>(x, w)",
        "MaxPool<kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1>(x)",
        "AveragePool<kernel_shape=[3, 3], pads=[1, 1, 1, 1]>(x)",
        'Resize<mode="linear">(x, , scales)',
        'Pad<mode="reflect">(x, pads)',
        "Tile(x, repeats)",
        "Trilu(x)",
        "ArgMax<axis=2, select_last_index=1>(x)",
        "CumSum<exclusive=1, reverse=1>(x, axis)",
        "DepthToSpace<blocksize=2>(x)",
        "Flatten<axis=2>(x)",
    ],
)
def test_an_op_on_images_of_any_size(call):
    weights = {"w": normal(4, 2, 3, 2), "scales": np.float32([1, 1, 2, 0.5])}
    weights |= {"pads": [0, 0, 1, 2, 0, 0, 2, 0], "repeats": [2, 1, 1, 3], "axis": 3}
    source = model(f"(float[b, 4, h, v] x) => (float y) {{ y = {call} }}", **weights)
    session = imported(source)
    for batch, height, width in (1, 5, 4), (2, 8, 10):
        assert_agrees(session, source, x=normal(batch, 4, height, width))


def test_a_large_constant_is_left_for_the_plan_to_count():
    text = """(float[1] x) => (float y) {
        zeros = ConstantOfShape(shape)
        y = Add(x, zeros)
    }"""
    program = opwire.from_onnx(model(text, shape=[1 << 20, 1 << 20]))
    assert opwire.plan(program).peak_memory_bytes > 1 << 42


def test_folding_has_a_bound_on_its_total():
    doublings = " ".join(f"c{n + 1} = Concat<axis=0>(c{n}, c{n})" for n in range(30))
    text = f"(float[1] x) => (float y) {{ {doublings} y = Add(x, c30) }}"
    program = opwire.from_onnx(model(text, c0=normal(4)))
    assert sum(tensor.nbytes for tensor in program.constants.values()) <= 16 << 20
    assert opwire.plan(program).peak_memory_bytes > 1 << 34


def test_nodes_may_come_in_any_order():
    text = "(float[n] x) => (float y) { y = Sub(a, b) b = Exp(a) a = Neg(x) }"
    found = imported(model(text)).run({"x": [0]})["y"]
    assert found.tolist() == [-1]
    with pytest.raises(opwire.UnknownValue, match="reads 'y', which nothing before"):
        imported(model("(float[n] x) => (float y) { a = Neg(y) y = Exp(a) }"))


@pytest.mark.parametrize("name", ["None", "?", "-1", "unknown"])
def test_a_placeholder_names_no_one_dimension(name):
    source = model("(float[a, b] x) => (float y) { y = Relu(x) }")
    for dim in source.graph.input[0].type.tensor_type.shape.dim:
        dim.dim_param = name
    assert_agrees(imported(source), source, x=normal(2, 5))


def test_a_check_stays_although_only_a_shape_relies_on_it():
    source = model(
        """(float[n] x) => (int64 y) {
            cut = Slice(x, zero, eight)
            both = Add(cut, x)
            y = Shape(both)
        }""",
        zero=[0],
        eight=[8],
    )
    assert imported(source).run({"x": normal(5)})["y"].tolist() == [5]
    with pytest.raises(opwire.ShapeMismatch, match="make that 8 = 9"):
        imported(source).run({"x": normal(9)})


def test_slices_in_a_row_keep_a_short_formula():
    crops = " ".join(f"x{n + 1} = Slice(x{n}, one, last)" for n in range(40))
    source = model(f"(float[n] x0) => (float x40) {{ {crops} }}", one=[1], last=[-1])
    assert len(str(opwire.from_onnx(source).outputs["x40"])) < 40
    for n in 0, 80, 83:
        assert_agrees(imported(source), source, x0=normal(n))


@pytest.mark.parametrize(
    ("x", "exponent", "expected"),
    [
        (np.int64([3]), np.float32(17), 3**17),
        (np.int32([10]), np.float32(0.5), 3),
        (np.int64([3]), np.int32(39), 3**39),
        (np.float32([-1]), np.int64(2**24 + 1), -1),
    ],
)
def test_a_power_of_two_types_loses_no_digits(x, exponent, expected):
    kind = x.dtype.name.replace("float32", "float")
    source = model(f"({kind}[1] x) => ({kind} y) {{ y = Pow(x, e) }}", e=exponent)
    assert imported(source).run({"x": x})["y"].tolist() == [expected]


def test_float16_is_computed_by_the_float32_kernels():
    text = """(float16[n, 8] x) => (float16 y, float rounded) {
        p = MatMul(x, w)
        r = Relu(p)
        y = Softmax(r)
        wide = Cast<to=1>(x)
        third = Div(wide, three)
        half = Cast<to=10>(third)
        rounded = Cast<to=1>(half)
    }"""
    x, w = normal(3, 8).astype("f2"), normal(8, 5).astype("f2")
    program = opwire.from_onnx(model(text, w=w, three=3.0))
    plan = opwire.plan(program, {"n": 3})
    assert program.outputs["y"].dtype == "float16"
    heavy = [step for step in plan.steps if "Matmul" in step.op or step.op == "Softmax"]
    assert [step.runs for step in heavy] == [plan.backend] * 2
    y, rounded = opwire.Session(program).run({"x": x}).values()
    powers = np.exp(np.maximum(x.astype("f8") @ w.astype("f8"), 0))
    np.testing.assert_allclose(y, powers / powers.sum(1, keepdims=True), 1e-3, 1e-7)
    assert rounded.tolist() == (x.astype("f4") / 3).astype("f2").tolist()


@pytest.mark.parametrize("opset", [9, 13, 18])
def test_standardizing_keeps_the_digits_of_values_far_from_zero(opset):
    text = "(float[n, 3, 4, 5] x) => (float y) { y = MeanVarianceNormalization(x) }"
    x = normal(2, 3, 4, 5) + np.float32(1e4)
    centred = x - x.mean((0, 2, 3), "f8", keepdims=True)
    found = imported(model(text, opset)).run({"x": x})["y"]
    expected = centred / centred.std((0, 2, 3), keepdims=True)
    np.testing.assert_allclose(found, expected, 1e-6)
