"""`quantize`, beside the gguf package's encoders."""

import gguf
import numpy as np
import pytest

import opwire
from helpers.onnx_samples import model, normal
from helpers.opwire_command import invoke


def rounded(matrix, kind):
    kind = gguf.GGMLQuantizationType[kind.upper()]
    return gguf.dequantize(gguf.quantize(np.ascontiguousarray(matrix), kind), kind)


@pytest.mark.parametrize("kind", ["q8_0", "q4_0", "f16", "bf16"])
def test_products_and_embeddings_take_the_types_values(kind, tmp_path):
    table, first, second = normal(9, 64), normal(32, 64), normal(32, 5)
    b = opwire.Builder("small")
    x = b.constant("table", table)[b.input("ids", opwire.TensorSpec(["n"], "int64"))]
    x = b.matmul(x, b.constant("first", first))
    b.output(x @ b.constant("second", second), "y")
    opwire.quantize(b.build(), kind).save(tmp_path / "small.opw")
    small = opwire.load_program(tmp_path / "small.opw")
    assert [tensor.type for tensor in small.constants.values()] == [kind.upper()] * 3
    y = opwire.Session(small, backend="numpy").run({"ids": [8, 0]})["y"]
    expected = rounded(table, kind)[[8, 0]] @ rounded(first, kind).T
    np.testing.assert_allclose(y, expected @ rounded(second.T, kind).T, 1e-4, 1e-4)


def test_ragged_rows_and_matrices_with_other_readers_stay_exact():
    b = opwire.Builder("kept")
    shared = b.constant("shared", normal(3, 32))
    x = b.matmul(b.input("x", opwire.TensorSpec((3, 32))) + shared, shared)
    b.output(b.matmul(x, b.constant("ragged", normal(4, 3))), "y")
    assert {t.type for t in opwire.quantize(b.build()).constants.values()} == {"F32"}


def test_what_a_type_cannot_hold_is_refused():
    b = opwire.Builder("large")
    x = b.input("x", opwire.TensorSpec((1, 32)))
    b.output(b.matmul(x, b.constant("w", np.full((2, 32), 1e9, "f4"))))
    with pytest.raises(opwire.InvalidInput, match=r"'w' reaches 1e\+09, which Q8_0"):
        opwire.quantize(b.build())
    with pytest.raises(opwire.InvalidInput, match="type is 'q9', expected one of q8_0"):
        opwire.quantize(b.build(), "q9")


def test_convert_quantizes_an_onnx_file(backend, tmp_path):
    source, saved, w = tmp_path / "m.onnx", tmp_path / "m.opw", normal(64, 40)
    text = "(float[n, 64] x) => (float y) { y = MatMul(x, w) }"
    source.write_bytes(model(text, w=w).SerializeToString())
    assert invoke("convert", source, "-o", saved, "--type", "q8_0").exit_code == 0
    assert saved.stat().st_size < w.nbytes / 2
    session = opwire.Session(opwire.load_program(saved), backend=backend)
    y = session.run({"x": np.eye(64)})["y"]
    np.testing.assert_allclose(y, rounded(w.T, "q8_0").T, 1e-3)


@pytest.mark.parametrize("kind", ["q8_0", "q4_0", "q6_k", "f16"])
def test_a_tiny_matrix_is_not_rounded_to_zeros(kind):
    b, w = opwire.Builder("tiny"), normal(2, 256) * np.float32(1e-9)
    x = b.input("x", opwire.TensorSpec((256, 256)))
    b.output(b.matmul(x, b.constant("w", w)), "y")
    y = opwire.Session(opwire.quantize(b.build(), kind)).run({"x": np.eye(256)})["y"]
    np.testing.assert_array_equal(y, w.T)
