"""Block layouts, against the gguf package and bytes worked out from the formats."""

import struct

import gguf
import numpy as np
import pytest

import opwire_graph as ir
from helpers.graphs import run_op

X = np.random.default_rng(0).normal(size=(70, 512)).astype("f4")
X[1], X[2], X[3], X[4] = 0, abs(X[2]) + 1, -abs(X[3]), X[4] / 1000
BITS = {"BF16": 8, "Q8_0": 8, "Q4_0": 4, "Q2_K": 2, "Q3_K": 3, "Q4_K": 4}
BITS |= {"Q5_K": 5, "Q6_K": 6}


@pytest.mark.parametrize("name", BITS)
def test_gguf_reads_our_blocks_to_within_a_step(name):
    blocks = run_op(ir.Quantize(ir.DType[name]), X)
    read = gguf.dequantize(blocks.view("u1"), gguf.GGMLQuantizationType[name])
    step = 2 * np.abs(X).max(1, keepdims=True) / (2 ** BITS[name] - 1)
    assert (np.abs(read - X) <= 1.1 * step).all()
    assert (np.abs(read - X).mean(1, keepdims=True) <= step / 3).all()
    np.testing.assert_array_equal(run_op(ir.Dequantize(), blocks), read, strict=True)


RAMP = np.arange(-8, 8, dtype="f4")
NIBBLES = bytes(low | 8 << 4 for low in range(16))


@pytest.mark.parametrize(
    ("name", "values", "data", "back"),
    [
        ("F32", [1.5], struct.pack("<f", 1.5), None),
        ("F16", [1.5], struct.pack("<e", 1.5), None),
        ("I8", [-200, -1.6, 300, np.nan], b"\x80\xfe\x7f\x00", [-128, -2, 127, 0]),
        ("U8", [-3, 1.4, 300], b"\x00\x01\xff", [0, 1, 255]),
        ("Bool", [0, -0.1], b"\x00\x01", [0, 1]),
        ("U32", [-1.5], struct.pack("<i", -98304), None),
        ("U16", [0.5, 999], struct.pack("<2h", 128, 32767), [0.5, 32767 / 256]),
        ("Ternary", [0.2, 3, -1, 1], bytes([0b01_10_01_00]), [0, 1, -1, 1]),
        ("Q8", [127, -5] * 16, struct.pack("<h32b", 127 * 256, *[127, -5] * 16), None),
        ("Q4", [*RAMP, *0 * RAMP], struct.pack("<h", 8 * 256) + NIBBLES, None),
    ],
)
def test_the_other_types_have_their_layouts(name, values, data, back):
    stored = run_op(ir.Quantize(ir.DType[name]), np.array(values, "f4"))
    assert stored.tobytes() == data
    assert run_op(ir.Dequantize(), stored).tolist() == (back or values)


@pytest.mark.parametrize("bits", range(2, 9))
def test_kv_codes_are_packed_from_the_lowest_bit(bits):
    x, top = X[:5, :12], 2 ** (bits - 1) - 1
    codes, scales = run_op(ir.KvCompress(6, bits), x, results=2)
    vectors, packed = x.reshape(10, 6), codes.reshape(10, -1)
    np.testing.assert_allclose(scales.ravel(), np.abs(vectors).max(1) / top)
    restored = run_op(ir.KvDecompress(6, bits), codes, scales).reshape(10, 6)
    for index, scale in enumerate(scales.flat):
        nearest = [round(value / scale) if scale else 0 for value in vectors[index]]
        number = sum(code % 2**bits << bits * at for at, code in enumerate(nearest))
        assert packed[index].tobytes() == number.to_bytes(-(6 * bits // -8), "little")
        np.testing.assert_allclose(restored[index], scale * np.array(nearest), 1e-6)
