"""`block(n)`, against the gguf package's reader and the definition of RoPE."""

import os

import gguf
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opwire
from helpers.model_samples import LLAMA, LLAMA3, rewrite, sample

NINE = [
    *("attn_norm", "attn_q", "attn_k", "attn_v", "attn_output"),
    *("ffn_norm", "ffn_gate", "ffn_up", "ffn_down"),
]


def stored(path):
    return {tensor.name: tensor.data for tensor in gguf.GGUFReader(path).tensors}


def plain(base, dims):
    return np.array([base ** (-2 * i / dims) for i in range(dims // 2)])


@pytest.mark.parametrize(
    ("name", "optional"),
    [
        ("llama-linear", []),
        ("qwen2", ["attn_q.bias", "attn_k.bias", "attn_v.bias"]),
        ("gemma3", ["attn_q_norm.weight", "post_ffw_norm.weight"]),
    ],
)
def test_the_tensors(name, optional):
    block, arrays = opwire.open_gguf(sample(name)).block(0), stored(sample(name))
    for part in [f"{part}.weight" for part in NINE] + optional:
        field = part.removesuffix(".weight").replace(".", "_")
        assert_array_equal(getattr(block, field).to_numpy(), arrays[f"blk.0.{part}"])
    assert block.attn_output_bias is None


def test_stacked_tensors_are_split_and_stay_quantized(tmp_path):
    arrays, kind = stored(sample("phi3-window")), gguf.GGMLQuantizationType.Q8_0
    names = "blk.0.attn_qkv.weight", "blk.0.ffn_up.weight"
    rows = {name: gguf.quants.quantize(arrays[name], kind) for name in names}
    tensors = {name: (data, "Q8_0") for name, data in rows.items()}
    path = rewrite(sample("phi3-window"), tmp_path / "m.gguf", tensors=tensors)
    b = opwire.open_gguf(path).block(0)
    stacks = [b.attn_q, b.attn_k, b.attn_v], [b.ffn_gate, b.ffn_up]
    for name, parts in zip(names, stacks, strict=True):
        assert {part.type for part in parts} == {"Q8_0"}
        assert_array_equal(np.vstack(parts), gguf.quants.dequantize(rows[name], kind))
    assert [part.shape[0] for part in stacks[0] + stacks[1]] == [32, 16, 16, 16, 16]


@pytest.mark.parametrize(
    ("name", "layer", "overrides", "frequencies"),
    [
        ("qwen3", 0, {}, plain(1e4, 12)),
        ("qwen3", 0, {"rope_base": 500, "rope_dim": 4}, plain(500, 4)),
        ("llama-linear", 0, {}, plain(1e4, 8) / 3),
        ("gemma3", 4, {}, plain(50, 8)),
        ("gemma3", 5, {}, plain(500, 8) / 4),
        ("phi3-longrope-partial", 0, {}, plain(1e4, 12) / np.linspace(1, 2, 6)),
    ],
)
def test_inverse_frequencies(name, layer, overrides, frequencies):
    block = opwire.open_gguf(sample(name)).block(layer, **overrides)
    assert_allclose(block.inv_freq, frequencies, rtol=1e-6)


def test_llama3_scaling_divides():
    file = opwire.open_gguf(LLAMA3)
    unscaled = plain(file.metadata["llama.rope.freq_base"], 16)
    divisors = stored(LLAMA3)["rope_freqs.weight"]
    assert_allclose(file.block(0).inv_freq, unscaled / divisors, rtol=1e-6)


def test_overrides_stand_in_for_missing_keys(tmp_path):
    keys = {"attention.head_count_kv": None, "feed_forward_length": None}
    file = opwire.open_gguf(rewrite(sample("qwen2"), tmp_path / "m.gguf", keys))
    assert file.block(0, kv_heads=np.int64(2), feed_forward=16).attn_k.shape == (16, 32)
    with pytest.raises(opwire.FileError, match="feed_forward_length' is missing"):
        file.block(0)


@pytest.mark.parametrize(
    ("layer", "overrides", "error", "message"),
    [
        (2, {}, opwire.InvalidInput, "there is no layer 2, expected 0 to 1"),
        (-1, {}, opwire.InvalidInput, "there is no layer -1"),
        ("0", {}, opwire.InvalidInput, "there is no layer '0'"),
        (0, {"head": 1}, opwire.InvalidInput, "no override 'head', expected 'layers'"),
        (0, {"heads": 0}, opwire.InvalidInput, "heads is 0"),
        (
            2,
            {"layers": 3},
            opwire.UnknownValue,
            r"'blk.2.attn_norm.weight' is missing, expected .* of \[64\]",
        ),
        (
            1,
            {"kv_heads": 1},
            opwire.ShapeMismatch,
            r"'blk.1.attn_k.weight' is \[32, 64\], expected \[16, 64\]",
        ),
        (0, {"rope_base": 0}, opwire.InvalidRope, "freq_base is 0.0, expected a posi"),
        (0, {"rope_base": np.nan}, opwire.InvalidRope, "freq_base is nan"),
        (0, {"rope_base": "big"}, opwire.InvalidRope, "rope_base is 'big'"),
        (0, {"rope_dim": 7}, opwire.InvalidRope, "turns 7 values of a head of 16"),
        (0, {"rope_dim": 18}, opwire.InvalidRope, "turns 18 values of a head of 16"),
    ],
)
def test_bad_requests(layer, overrides, error, message):
    with pytest.raises(error, match=message):
        opwire.open_gguf(LLAMA).block(layer, **overrides)


@pytest.mark.parametrize(
    ("name", "tensor", "error", "message"),
    [
        ("rope_freqs.weight", np.zeros(8, "f4"), opwire.InvalidRope, "holds 0.0"),
        ("blk.0.attn_norm.weight", np.ones(64, "i4"), opwire.Unsupported, "is I32"),
    ],
)
def test_bad_tensors(tmp_path, name, tensor, error, message):
    path = rewrite(LLAMA, tmp_path / "m.gguf", tensors={name: tensor})
    with pytest.raises(error, match=f"'{name}'.* {message}"):
        opwire.open_gguf(path).block(0)


def test_a_type_that_cannot_be_read(tmp_path):
    matrix = np.zeros((128, 64), np.float32)
    tensors = {"blk.0.ffn_gate.weight": matrix, "blk.0.ffn_up.weight": matrix}
    tensors["blk.0.ffn_down.weight"] = np.zeros((64, 18), np.uint8), "Q1_0"
    file = opwire.open_gguf(rewrite(LLAMA, tmp_path / "m.gguf", tensors=tensors))
    with pytest.raises(opwire.Unsupported, match=r"ffn_down.* cannot dequantize Q1_0"):
        file.block(0, feed_forward=128)


def test_a_file_that_shrinks_once_it_is_open(tmp_path):
    file = opwire.open_gguf(rewrite(LLAMA, tmp_path / "m.gguf"))
    os.truncate(file.path, 4096)
    with pytest.raises(
        opwire.FileError, match=r"m.gguf: the file has shrunk to 4096 bytes"
    ):
        file.block(1)
