"""If, on a constant, on shapes and on data."""

import tracemalloc

import numpy as np
import pytest

import opwire
from helpers.onnx_samples import assert_agrees, model, normal, op_names

ON_DATA = "(float[n, 4] x, bool flag) => (float y)"
ON_SHAPE = "(float[n, 4] x) => (float y)"


def branch(then, otherwise, condition="flag", result="y"):
    """Each body ends in a node without its result's name."""
    bodies = []
    for key, body in ("then", then), ("else", otherwise):
        first, _, last = body.rpartition(";")
        name = f"{key}_{result}"
        bodies.append(
            f"{key}_branch = g() => (float {name}) {{ {first} {name} = {last} }}"
        )
    return f"{result} = If<{', '.join(bodies)}>({condition})"


def test_a_constant_condition_leaves_one_branch():
    text = f"{ON_SHAPE} {{ {branch('NonZero(x)', 'Relu(x)')} }}"
    assert op_names(opwire.from_onnx(model(text, flag=False))) == ["Relu"]


@pytest.mark.parametrize("options", [{}, {"rewrite": False}, {"check_finite": True}])
def test_only_the_taken_branch_runs(backend, options, tmp_path):
    inner = branch("Gather(shared, rows)", "Sqrt(shared)", "flag", "inner")
    text = f"""(float[3, 4] x, bool flag, bool outer, int64[3] rows) => (float y) {{
        shared = MatMul(x, w)
        {branch(f"{inner}; Add(inner, shared)", "Relu(shared)", "outer")}
    }}"""
    source = model(text, w=abs(normal(4, 4)))
    opwire.from_onnx(source).save(tmp_path / "if.opw")
    program = opwire.load_program(tmp_path / "if.opw")
    session = opwire.Session(program, backend=backend, **options)
    good, bad, x = np.array([2, 0, 1]), np.array([9, 9, 9]), abs(normal(3, 4))
    for outer, flag, rows, sign in (1, 1, good, -1), (1, 0, bad, 1), (0, 1, bad, -1):
        flags = {"outer": np.array(outer == 1), "flag": np.array(flag == 1)}
        assert_agrees(session, source, x=sign * x, rows=rows, **flags)
    with pytest.raises(opwire.InvalidInput, match="index 9"):
        session.run({"x": x, "rows": bad, "outer": True, "flag": True})


def test_the_promise_covers_the_larger_branch(backend):
    def wide(times):
        return f"t = Tile(x, by{times}) e = Exp(t); ReduceMax(e)"

    def peak(then, otherwise):
        text = f"{ON_DATA} {{ {branch(wide(then), wide(otherwise))} }}"
        program = opwire.from_onnx(model(text, by1=[1, 1], by2=[1, 2], by3=[1, 3]))
        return program, opwire.plan(program, {"n": 1 << 17}, backend=backend)

    program, plan = peak(2, 3)
    assert plan.peak_memory_bytes == pytest.approx(
        peak(1, 3)[1].peak_memory_bytes, 0.01
    )
    x = normal(1 << 17, 4)
    tracemalloc.start()
    session = opwire.Session(program, backend=backend)
    results = [session.run({"x": x, "flag": flag})["y"] for flag in (True, False)]
    used = tracemalloc.get_traced_memory()[1] + x.nbytes
    tracemalloc.stop()
    assert used <= plan.peak_memory_bytes <= 1.25 * used
    np.testing.assert_allclose(results, np.full((2, 1, 1), np.exp(x.max())), 1e-6)


def test_shapes_choose_a_branch_and_the_other_need_not_suit_them():
    pool = (
        "u = Unsqueeze(x, axes) p = MaxPool<kernel_shape=[5, 1]>(u); Squeeze(p, axes)"
    )
    text = f"""{ON_SHAPE} {{
        size = Size(x)
        flag = Greater(size, limit)
        {branch(pool, "Concat<axis=0>(x, x)")}
    }}"""
    source = model(text, limit=20, axes=[0, 1])
    session = opwire.Session(opwire.from_onnx(source))
    for n in 0, 2, 5, 6, 9:
        assert_agrees(session, source, x=normal(n, 4))


@pytest.mark.parametrize(("perm", "kept", "other"), [([1, 0], 3, 1), ([0], 1, 3)])
def test_of_branches_with_unlike_ranks_the_one_that_fits_is_kept(perm, kept, other):
    text = f"""{ON_SHAPE} {{
        n = Shape<end=1>(x)
        flag = Equal(n, one)
        {branch("Squeeze(x, zero)", "Identity(x)", result="z")}
        y = Transpose<perm={perm}>(z)
    }}"""
    source = model(text, one=[1], zero=[0])
    session = opwire.Session(opwire.from_onnx(source))
    assert_agrees(session, source, x=normal(kept, 4))
    with pytest.raises(
        opwire.ShapeMismatch, match=r"If 'z' needs its condition = .* with `dims=`"
    ):
        session.run({"x": normal(other, 4)})


@pytest.mark.parametrize(
    ("then", "message"),
    [
        (
            "Concat<axis=1>(x, x)",
            r"If with results of float32\[n, 8\] or float32\[n, 4\]",
        ),
        ("d = Det(x); NonZero(d)", "cannot import Det; NonZero"),
    ],
)
def test_what_a_branch_cannot_do_is_listed(then, message):
    with pytest.raises(opwire.Unsupported, match=message):
        opwire.from_onnx(model(f"{ON_DATA} {{ {branch(then, 'Relu(x)')} }}"))


@pytest.mark.parametrize("then", ["Div(twelve, n)", "q = Mod(twelve, n); Add(q, n)"])
def test_arithmetic_on_lengths_runs_only_in_the_taken_branch(then):
    text = f"""{ON_SHAPE} {{
        n = Shape<end=1>(x)
        flag = Greater(n, zero)
        {branch(then, "Identity(twelve)")}
    }}"""
    source = model(text, zero=[0], twelve=[12])
    session = opwire.Session(opwire.from_onnx(source))
    for n in 5, 0:
        assert_agrees(session, source, x=normal(n, 4))


def test_a_length_that_a_branch_chooses_fixes_a_shape():
    text = f"""{ON_SHAPE} {{
        n = Shape<end=1>(x)
        flag = Greater(n, two)
        {branch("Add(n, n)", "Identity(two)", result="length")}
        y = ConstantOfShape(length)
    }}"""
    source = model(text, two=[2])
    session = opwire.Session(opwire.from_onnx(source))
    for n in 1, 5:
        assert_agrees(session, source, x=normal(n, 4))


def test_a_branch_that_always_fails_refuses_only_its_own_shapes():
    text = f"""{ON_SHAPE} {{
        n = Shape<end=1>(x)
        flag = Greater(n, two)
        {branch("Gather(two, two)", "Identity(n)")}
    }}"""
    source = model(text, two=[2])
    session = opwire.Session(opwire.from_onnx(source))
    assert_agrees(session, source, x=normal(2, 4))
    with pytest.raises(opwire.ShapeMismatch, match="its then branch is not valid"):
        session.run({"x": normal(3, 4)})


def test_a_chosen_length_divides_another():
    text = f"""{ON_SHAPE} {{
        n = Shape<end=1>(x)
        flag = Greater(n, two)
        {branch("Gather(x, two)", "Concat<axis=0>(x, x)", result="z")}
        m = Shape<end=1>(z)
        end = Div(two, m)
        y = Slice(x, zero, end)
    }}"""
    source = model(text, two=[2], zero=[0])
    session = opwire.Session(opwire.from_onnx(source))
    for n in 1, 2, 5:
        assert_agrees(session, source, x=normal(n, 4))
