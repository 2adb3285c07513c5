"""Native products and look-ups of every tensor type, against the gguf package."""

import gguf
import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.graphs import graph
from helpers.model_samples import assemble

# Where each type keeps its f16 factors. All its other bytes may be anything.
FACTORS = {"Q8_0": [0], "Q4_0": [0], "Q5_0": [0], "Q6_K": [208], "Q2_K": [80, 82]}
FACTORS |= dict.fromkeys(["Q4_1", "Q5_1", "Q4_K", "Q5_K"], (0, 2))
TYPES = ["F32", "F16", "BF16", *FACTORS]


def random_rows(rng, kind, rows, blocks):
    """Stored bytes, and the values that the gguf package reads from them."""
    code = gguf.GGMLQuantizationType[kind]
    if kind in FACTORS:
        size = gguf.GGML_QUANT_SIZES[code][1]
        stored = rng.integers(0, 256, (rows, blocks, size), np.uint8)
        for at in FACTORS[kind]:
            factors = rng.normal(0, 0.01, (rows, blocks, 1)).astype("<f2")
            stored[..., at : at + 2] = factors.view(np.uint8)
    else:
        values = rng.normal(size=(rows, 37 * blocks)).astype("f4")
        stored = gguf.quants.quantize(values, code).view(np.uint8)
    stored = stored.reshape(rows, -1)
    return stored, gguf.quants.dequantize(stored, code).astype("f8")


def as_tensors(path, matrices):
    writer = gguf.GGUFWriter(path, "test")
    for name, (kind, stored) in matrices.items():
        writer.add_tensor(name, stored, raw_dtype=gguf.GGMLQuantizationType[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return opwire.open_gguf(path).tensors


def whole_numbers(rng, tokens, width):
    """Tokens that 8 bits hold exactly, so that rounding them hides no mistake."""
    x = rng.integers(-127, 128, (tokens, width)).astype("f4")
    x[:, ::32] = 127
    return x


def assert_close(found, x, w):
    # The K types' scales are repacked as f16, which is exact to one part in 2048.
    room = 1e-3 * np.linalg.norm(x, axis=1)[:, None] * np.sqrt((w * w).mean(axis=1))
    assert (np.abs(found - x @ w.T) <= 2 * room).all()


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(("rows", "blocks"), [(1, 1), (16, 2), (49, 3), (133, 1)])
def test_products_and_look_ups(tmp_path, isa, on_numpy, kind, rows, blocks):
    if kind == "Q2_K":  # which has no kernel
        on_numpy.update(["y", "rows"])
    rng = np.random.default_rng(rows)
    stored, w = random_rows(rng, kind, rows, blocks)
    weights = as_tensors(tmp_path / "w.gguf", {"w": (kind, stored)})
    nodes = (ir.Matmul(), "x w", "y"), (ir.TokenEmbed(), "ids w", "rows")
    session = opwire.Session(graph(*nodes), weights=weights, backend="native")
    for tokens in 1, 3, 4, 7, 9, 133:
        x, ids = whole_numbers(rng, tokens, w.shape[1]), rng.integers(rows, size=tokens)
        results = session.run({"x": x, "ids": ids})
        assert_close(results["y"], x, w)
        np.testing.assert_allclose(results["rows"], w[ids], 0, 1e-6 * np.abs(w).max())


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0", "Q5_0", "Q6_K"])
@pytest.mark.parametrize("fill", [0x00, 0x80, 0xFF])
def test_the_largest_sums_do_not_overflow(tmp_path, isa, kind, fill):
    code = gguf.GGMLQuantizationType[kind]
    stored = np.full((16, gguf.GGML_QUANT_SIZES[code][1]), fill, np.uint8)
    [at] = FACTORS[kind]
    stored[:, at : at + 2] = np.ones(1, "<f2").view(np.uint8)
    if kind == "Q6_K":
        stored[:, 192:208] = 1
    w = gguf.quants.dequantize(stored, code)
    weights = as_tensors(tmp_path / "w.gguf", {"w": (kind, stored)})
    session = opwire.Session(
        graph((ir.Matmul(), "x w", "y")), weights=weights, backend="native"
    )
    for tokens in 1, 5, 13:
        x = np.ones((tokens, w.shape[1]), "f4") * np.resize([1, -1], (tokens, 1))
        found = session.run({"x": x.astype("f4")})["y"]
        np.testing.assert_allclose(found, x @ w.T, rtol=1e-5)


@pytest.mark.parametrize("kind", ["F16", "Q4_0"])
def test_a_tall_matrix_is_repacked_in_pieces(tmp_path, kind):
    rng = np.random.default_rng(0)
    stored, w = random_rows(rng, kind, 8200, 1)
    weights = as_tensors(tmp_path / "w.gguf", {"w": (kind, stored)})
    session = opwire.Session(
        graph((ir.Matmul(), "x w", "y")), weights=weights, backend="native"
    )
    x = whole_numbers(rng, 2, w.shape[1])
    assert_close(session.run({"x": x})["y"], x, w)


def test_one_operand_against_many_types(tmp_path, isa, on_numpy):
    on_numpy.add("yQ2_K")
    rng = np.random.default_rng(0)
    blocks = {
        "Q8_0": 8,
        "Q4_K": 1,
        "Q2_K": 1,
        "Q6_K": 1,
        "Q5_0": 8,
        "Q4_1": 8,
        "Q5_K": 1,
        "Q4_0": 8,
    }
    rows = {k: random_rows(rng, k, 20 + 9 * i, blocks[k]) for i, k in enumerate(blocks)}
    weights = as_tensors(tmp_path / "w.gguf", {k: (k, rows[k][0]) for k in rows})
    nodes = [(ir.Matmul(), f"x {kind}", f"y{kind}") for kind in rows]
    session = opwire.Session(graph(*nodes), weights=weights, backend="native")
    for tokens in 1, 10:
        results = session.run({"x": (x := whole_numbers(rng, tokens, 256))})
        for kind, (_, w) in rows.items():
            assert_close(results[f"y{kind}"], x, w)


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0"])
def test_rounding_does_not_hide_a_nan(tmp_path, isa, kind):
    stored, _ = random_rows(np.random.default_rng(0), kind, 4, 2)
    weights = as_tensors(tmp_path / "w.gguf", {"w": (kind, stored)})
    session = opwire.Session(
        graph((ir.Matmul(), "x w", "y")), weights=weights, backend="native"
    )
    x = np.zeros((2, 64), "f4")
    x[0, 5] = np.nan
    first, second = session.run({"x": x})["y"]
    assert np.isnan(first).all() and not second.any()


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_K", "Q6_K"])
def test_an_infinity_keeps_its_sign(tmp_path, isa, kind):
    stored, w = random_rows(np.random.default_rng(0), kind, 40, 2)
    weights = as_tensors(tmp_path / "w.gguf", {"w": (kind, stored)})
    session = opwire.Session(graph((ir.Matmul(), "x w", "y")), weights=weights)
    for tokens in 1, 3, 12:
        x = np.ones((tokens, w.shape[1]), "f4")
        x[-1, 37] = -np.inf
        with np.errstate(invalid="ignore"):
            expected = w[:, 37] * -np.inf
        np.testing.assert_array_equal(session.run({"x": x})["y"][-1], expected)


@pytest.mark.parametrize("kind", [kind for kind in TYPES if kind != "Q2_K"])
def test_a_few_rows_have_the_bits_that_each_has_alone(tmp_path, isa, kind):
    rng = np.random.default_rng(0)
    stored, w = random_rows(rng, kind, 133, 3)
    weights = as_tensors(tmp_path / "w.gguf", {"w": (kind, stored)})
    session = opwire.Session(
        graph((ir.Matmul(), "x w", "y")), weights=weights, backend="native"
    )
    x = rng.normal(size=(8, w.shape[1])).astype("f4")
    alone = np.stack([session.run({"x": row})["y"] for row in x])
    for count in range(2, 4 if isa == "portable" else 9):
        assert session.run({"x": x[:count]})["y"].tobytes() == alone[:count].tobytes()


def dot_model_rows(rng, encoding, rows, width):
    """Stored bytes, and their values by the format's formulas."""
    if encoding in ("u32", "u16"):
        kind, unit = ("<i4", 65536) if encoding == "u32" else ("<i2", 256)
        counts = rng.integers(-128 * unit, 128 * unit, (rows, width)).astype(kind)
        return counts.tobytes(), counts / unit
    if encoding == "ternary":
        codes = rng.integers(4, size=(rows, width))
        packed = (codes.reshape(-1, 4) @ [1, 4, 16, 64]).astype("u1")
        return packed.tobytes(), np.array([0.0, 1, -1, 0])[codes]
    scales = rng.integers(-2048, 2048, (rows * width // 32, 1)).astype("<i2")
    if encoding == "q8":
        codes = rng.integers(-128, 128, (len(scales), 32)).astype("i1")
        packed, values = codes.view("u1"), codes / 127
    else:
        codes = rng.integers(16, size=(len(scales), 32)).astype("u1")
        packed, values = codes[:, :16] | codes[:, 16:] << 4, codes / 8 - 1
    stored = np.hstack([scales.view("u1"), packed])
    return stored.tobytes(), (values * scales / 256).reshape(rows, width)


@pytest.mark.parametrize(
    ("encoding", "bits"),
    [("u32", 32), ("u16", 16), ("q8", 8.5), ("q4", 4.5), ("ternary", 4.5)],
)
def test_dot_model_weights_stay_small(tmp_path, isa, encoding, bits):
    rng = np.random.default_rng(0)
    stored, w = dot_model_rows(rng, encoding, 45, 96)
    path = assemble(tmp_path, {"w": (w.shape, encoding, stored)})
    nodes = (ir.Matmul(), "x w", "y"), (ir.TokenEmbed(), "ids w", "rows")
    session = opwire.Session(graph(*nodes), weights=path, backend="native")
    for tokens in 1, 7, 21:
        x, ids = rng.normal(size=(tokens, 96)).astype("f4"), np.arange(tokens) * 2
        results = session.run({"x": x, "ids": ids})
        exact = x @ w.T
        np.testing.assert_allclose(results["y"], exact, 0, 1e-4 * np.abs(exact).max())
        np.testing.assert_allclose(results["rows"], w[ids], 1e-6)
    specs = {"x": opwire.TensorSpec([1, 96]), "ids": opwire.TensorSpec([1], "int64")}
    assert session.analyze(inputs=specs).usage["weights"] == 48 * 96 * bits / 8


def test_ternary_rows_of_part_blocks_are_left_to_numpy(tmp_path, on_numpy):
    on_numpy.add("y")
    stored, w = dot_model_rows(np.random.default_rng(0), "ternary", 200, 36)
    path = assemble(tmp_path, {"w": (w.shape, "ternary", stored)})
    session = opwire.Session(graph((ir.Matmul(), "x w", "y")), weights=path)
    assert np.array_equal(session.run({"x": np.ones(36, "f4")})["y"], w.sum(axis=1))
