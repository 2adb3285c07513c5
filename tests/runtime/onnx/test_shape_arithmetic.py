"""Random graphs that compute their shapes, beside onnxruntime, at sizes from 0 up."""

import itertools
import random

import numpy as np
import pytest

import opwire
from helpers.onnx_samples import assert_same, model, normal, peer

pytestmark = pytest.mark.external

ENDS = [-(2**63), -(2**31), -(10**9), 10**9, 2**62]
FACTORS = [0.1, 0.5, 0.7, 1 / 3, 1.1, 1.3, 1.5, 2, 3]


class RandomGraph:
    """Vectors made of x and z, by bounds and widths that follow from their lengths."""

    def __init__(self, seed):
        self.rng, self.lines, self.weights = random.Random(seed), [], {}
        self.vectors = ["x", "z"]
        for _ in range(self.rng.randint(1, 3)):
            self.vectors.append(self.vector())

    def node(self, call, *operands):
        self.lines.append(f"v{len(self.lines)} = {call}({', '.join(operands)})")
        return f"v{len(self.lines) - 1}"

    def constant(self, *values, dtype="i8"):
        self.weights[name := f"c{len(self.weights)}"] = np.array(values, dtype)
        return name

    def length(self, depth=2):
        rng, node = self.rng, self.node
        kind = rng.randrange(8 if depth else 2)
        if kind == 0:
            return self.constant(rng.randint(-4, 6))
        if kind == 1:
            return node("Shape", rng.choice(self.vectors))
        a = self.length(depth - 1)
        if kind == 2:
            return node(rng.choice(["Neg", "Neg", "Abs", "Sign"]), a)
        if kind == 3:
            call = rng.choice(["Div", "Mod", "Mod<fmod=1>", "Mul"])
            return node(call, a, self.constant(rng.choice([-2, 2, 3])))
        if kind == 4:
            code, dtype = rng.choice([(1, "f4"), (11, "f8")])
            factor = self.constant(rng.choice(FACTORS), dtype=dtype)
            real = node(rng.choice(["Mul", "Div"]), node(f"Cast<to={code}>", a), factor)
            rounding = rng.choice(["Floor", "Ceil", "Round", "Identity"])
            return node("Cast<to=7>", node(rounding, real))
        b = self.length(depth - 1)
        if kind == 5:
            test = node(rng.choice(["Less", "Equal", "GreaterOrEqual"]), a, b)
            return node("Where", test, a, self.length(0))
        return node(rng.choice(["Add", "Sub", "Min", "Max"]), a, b)

    def bound(self):
        is_end = self.rng.random() < 0.2
        return self.constant(self.rng.choice(ENDS)) if is_end else self.length()

    def count(self):
        return self.node("Max", self.length(1), self.constant(0))

    def vector(self):
        rng, node = self.rng, self.node
        x, kind = rng.choice(self.vectors[-2:]), rng.randrange(9)
        if kind == 0:
            return node("Concat<axis=0>", x, rng.choice(self.vectors))
        if kind == 1:
            return node("Pad", x, node("Concat<axis=0>", self.count(), self.count()))
        if kind == 2:
            return node("Tile", x, self.count())
        if kind == 3:
            ends = self.length(1), self.length(1), self.constant(rng.choice([-2, 1, 3]))
            return node(
                "Cast<to=1>", node("Range", *[node("Squeeze", n) for n in ends])
            )
        if kind == 4:
            return node("Resize", x, "", self.constant(rng.choice(FACTORS), dtype="f4"))
        step = self.constant(rng.choice([1, 1, 1, 2, -1, -3]))
        return node("Slice", x, self.bound(), self.bound(), self.constant(0), step)

    def model(self):
        outputs = f"float {self.vectors[-1]}, int64 {self.length()}"
        outputs = outputs if "int64 v" in outputs else outputs.split(",")[0]
        text = f"(float[n] x, float[m] z) => ({outputs}) {{ {' '.join(self.lines)} }}"
        return model(text, **self.weights)


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_random_shape_arithmetic(first, tmp_path):
    compared = 0
    for seed in range(first, first + 50):
        source = RandomGraph(seed).model()
        try:
            opwire.from_onnx(source).save(tmp_path / "saved.opw")
        except opwire.ResourceLimitExceeded:  # 1 in 200 outgrows the limit on formulas
            continue
        ours = opwire.Session(opwire.load_program(tmp_path / "saved.opw"), threads=1)
        theirs = peer(source)
        for n, m in itertools.product([0, 1, 2, 5, 10], [0, 3]):
            inputs = {"x": normal(n), "z": normal(m)}
            try:
                expected = theirs.run(None, inputs)
            except Exception:  # such as for resizing nothing
                continue
            try:
                assert_same(ours.run(inputs), expected)
            except (AssertionError, opwire.OpwireError) as error:
                pytest.fail(f"seed {seed}, n = {n}, m = {m}: {error}")
            compared += 1
    assert compared > 450


def test_any_ten_slices_in_a_row():
    far = 2**62
    kinds = [(0, 80, 1), (1, far, 1), (1, -1, 1), (-90, far, 1), (0, far, 2)]
    kinds += [
        (-1, -far, -1),
        (-70, -2, 1),
        (-2, 2, -1),
        (-200, 150, 1),
        (150, -200, -1),
    ]
    calls = " ".join(
        f"x{n + 1} = Slice(x{n}, a{n}, b{n}, axes, c{n})" for n in range(10)
    )
    for seed in range(20):
        weights = {
            f"{name}{n}": [value]
            for n, kind in enumerate(random.Random(seed).choices(kinds, k=10))
            for name, value in zip("abc", kind, strict=True)
        }
        source = model(
            f"(float[n] x0) => (float x10) {{ {calls} }}", axes=[0], **weights
        )
        ours, theirs = opwire.Session(opwire.from_onnx(source)), peer(source)
        for x in map(normal, [0, 7, 100, 250]):
            assert_same(ours.run({"x0": x}), theirs.run(None, {"x0": x}))


@pytest.mark.parametrize(
    "call",
    [
        'Conv<auto_pad="SAME_UPPER", strides=[2, 3]>(x, w)',
        'Conv<auto_pad="SAME_LOWER", strides=[4, 2]>(x, w)',
        'MaxPool<auto_pad="SAME_UPPER", kernel_shape=[3, 2], strides=[2, 2]>(x)',
        'AveragePool<auto_pad="SAME_LOWER", kernel_shape=[3, 3], strides=[2, 1]>(x)',
        *[f'Pad<mode="{m}">(x, pads)' for m in ("constant", "edge", "reflect", "wrap")],
        "Reshape(padded, windows)",
    ],
)
def test_padding_that_depends_on_the_size(call):
    text = f"""(float[b, 2, h, v] x) => (float y) {{
        sides = Shape<start=2>(x)
        over = Mod(sides, four)
        short = Sub(four, over)
        widths = Mod(short, four)
        pads = Concat<axis=0>(zeros, widths)
        padded = Pad(x, pads)
        y = {call}
    }}"""
    weights = {"w": normal(3, 2, 3, 3), "windows": [-1, 4, 4]}
    source = model(text, four=4, zeros=[0] * 6, **weights)
    ours, theirs = opwire.Session(opwire.from_onnx(source)), peer(source)
    for height, width in (4, 4), (5, 8), (6, 9), (7, 7):
        inputs = {"x": normal(2, 2, height, width)}
        assert_same(ours.run(inputs), theirs.run(None, inputs))


@pytest.mark.parametrize("grid", ["half_pixel", "asymmetric", "align_corners"])
@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor"])
def test_resizing_picks_the_same_elements(grid, rounding):
    how = f'coordinate_transformation_mode="{grid}", nearest_mode="{rounding}"'
    calls = [f"y{n} = Resize<{how}>(x, , s{n})" for n in range(len(FACTORS))]
    calls += [f"to{n} = Resize<{how}>(x, , , n{n})" for n in (7, 13, 30)]
    outputs = ", ".join(f"float {call.split()[0]}" for call in calls)
    weights = {f"s{n}": np.float32([factor]) for n, factor in enumerate(FACTORS)}
    weights |= {f"n{n}": [n] for n in (7, 13, 30)}
    source = model(f"(float[n] x) => ({outputs}) {{ {' '.join(calls)} }}", **weights)
    ours, theirs = opwire.Session(opwire.from_onnx(source)), peer(source)
    for n in range(10, 60):
        inputs = {"x": np.arange(n, dtype="f4")}
        assert_same(ours.run(inputs), theirs.run(None, inputs))
