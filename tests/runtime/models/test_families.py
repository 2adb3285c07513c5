"""Every family against logits from transformers, and what each refuses."""

import json
import pickle
import random
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import opwire
import opwire_graph as ir
from helpers.gguf_samples import write_gguf
from helpers.locations import DATA, PEERS, SHARED
from helpers.model_samples import (
    LLAMA,
    assert_logits,
    expected,
    one_token_at_a_time,
    rewrite,
    sample,
)
from helpers.opwire_command import invoke

SAMPLES = sorted([*DATA.glob("gguf/*.gguf"), *DATA.glob("families/*.gguf")])


def check(path, ids, logits, backend="numpy"):
    model = opwire.load_model(path, backend=backend)
    assert_logits(model, ids, logits)
    stepwise = one_token_at_a_time(model.graph)
    assert_logits(opwire.load_model(path, graph=stepwise, backend=backend), ids, logits)


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_as_one_prompt_and_token_by_token(path, backend):
    check(path, *expected(path), backend)


@pytest.mark.parametrize("name", ["phi3-longrope", "phi3-longrope-partial"])
def test_long_rope_follows_the_length_of_the_text(name):
    model = opwire.load_model(sample(name), backend="numpy")
    for logits in "short_logits", "logits", "short_logits":
        assert_logits(model, *expected(sample(name), logits))


@pytest.mark.external
def test_the_reference_models():
    folder = SHARED / "data/gguf"
    files = json.loads((folder / "index.json").read_text("utf-8"))["files"]
    for name, about in files.items():
        with np.load(folder / about["expected"]) as arrays:
            check(folder / name, arrays["ids"], arrays["logits"])


@pytest.mark.external
def test_new_models_from_transformers(tmp_path):
    (llama_cpp,) = PEERS.glob("*/vendor/llama.cpp")
    script = Path(__file__).with_name("make_samples.py")
    command = [PEERS / "venv/bin/python", script, llama_cpp, tmp_path, "1"]
    subprocess.run(command, check=True)
    assert (tmp_path / "gemma3-62-layers.gguf").exists()
    for path in tmp_path.glob("*.gguf"):
        check(path, *expected(path))
        check(path, *expected(path, "short_logits"))


@pytest.mark.parametrize("name", ["llama-linear", "qwen2", "qwen3", "phi3-longrope"])
def test_graphs_without_a_window_stay_within_glias_ops(name):
    assert max(node.op.TAG for node in opwire.extract_graph(sample(name)).nodes) < 32768


@pytest.mark.parametrize(
    ("pattern", "local"),
    [
        (None, [1, 1, 1, 1, 1, 0, 1]),
        (3, [1, 1, 0, 1, 1, 0, 1]),
        ([False, True] * 4, [0, 1, 0, 1, 0, 1, 0]),
    ],
)
def test_which_gemma_layers_are_local(tmp_path, pattern, local):
    keys = {"attention.sliding_window_pattern": pattern}
    graph = opwire.extract_graph(rewrite(sample("gemma3"), tmp_path / "m.gguf", keys))
    ops = [node.op for node in graph.nodes if node.outputs[0].endswith("attn.heads")]
    assert [isinstance(op, ir.SdpaSliding) for op in ops] == local


@pytest.mark.parametrize(
    ("declared", "context"), [(96, 96), (131072, 8192)], ids=["short", "128k"]
)
def test_the_default_context(tmp_path, declared, context):
    path = rewrite(LLAMA, tmp_path / "m.gguf", {"context_length": declared})
    assert opwire.load_model(path).context == context


@pytest.mark.parametrize(
    ("name", "key", "value", "message"),
    [
        ("gemma3", "rope.scaling.type", "yarn", "is 'yarn', and opwire does not"),
        ("qwen2-yarn", "rope.scaling.yarn_log_multiplier", 0.1, "DeepSeek's YaRN"),
        ("qwen2-yarn", "rope.freq_base", 1.0, "YaRN needs more than 1"),
        ("llama-linear", "rope.scaling.type", "longrope", "is 'longrope'"),
        ("phi3-longrope", "rope.scaling.type", "yarn", "is 'yarn'"),
        ("phi3-window", "rope.scaling.type", "longrope", "rope_factors_short.weight"),
        ("qwen2", "expert_count", 8, "'qwen2.expert_count' is 8.* mixtures of experts"),
        ("qwen2", "attention.sliding_window", 8, "a window in qwen2"),
        ("qwen3", "attention.causal", False, "attention.causal"),
        ("qwen3", "rope.dimension_count", 4, "partial rotation in qwen3"),
        ("qwen3", "attention.value_length", 4, "values of another size"),
        ("gemma3", "final_logit_softcapping", 30.0, "soft-capped logits"),
        ("gemma3", "attention.sliding_window", -1, "sliding_window' is -1"),
        ("phi3-window", "attention.sliding_window_pattern", 2, "local and global"),
        ("phi3-window", "rope.freq_base_swa", 5.0, "local and global layers in phi3"),
        ("gemma3", "attention.key_length_swa", 2, "another head size in windows"),
        ("gemma3", "rope.dimension_count_swa", 2, "another RoPE size in windows"),
        ("gemma3", "attention.shared_kv_layers", 2, "layers that share a cache"),
        ("qwen2", "rope.freq_base", 1e-44, "freq_base is .* from 1e-18 to 1e"),
        ("qwen2", "rope.scaling.attn_factor", 1e30, "attn_factor is .* from 1e-18"),
        ("qwen2", "attention.head_count", 0, "head_count' is 0"),
        ("qwen2", "attention.head_count_kv", 3, "4 query heads cannot share 3"),
        ("qwen2", "attention.head_count_kv", 4, r"attn_k.weight' is \[16, 32\], exp"),
        ("qwen2", "attention.key_length", 2**30, "longer than any tensor"),
        ("qwen2", "attention.layer_norm_rms_epsilon", -1.0, "epsilon' is -1.0"),
        ("qwen2", "block_count", 1, "no use for 'blk.1."),
        ("qwen2", "block_count", 2**30, "but there are 27 tensors"),
        ("qwen2", "block_count", 3, "reads 'blk.2.attn_norm.weight'"),
    ],
)
def test_keys_that_are_refused(tmp_path, name, key, value, message):
    path = rewrite(sample(name), tmp_path / "m.gguf", {key: value})
    with pytest.raises(opwire.OpwireError, match=message):
        opwire.load_model(path)


@pytest.mark.parametrize(
    ("name", "tensor", "shape"),
    [
        ("llama-linear", "blk.0.attn_q.bias", 32),
        ("llama-linear", "blk.0.attn_qkv.weight", (64, 32)),
        ("llama-linear", "blk.0.ffn_gate_exps.weight", (2, 16, 32)),
        ("llama-linear", "rope_factors_long.weight", 4),
        ("qwen2", "blk.1.attn_q_norm.weight", 8),
        ("qwen2", "rope_freqs.weight", 4),
        ("qwen2", "output.bias", 48),
        ("qwen2", "model.norm.weight", 32),
        ("phi3-window", "blk.0.attn_k.weight", (16, 32)),
    ],
)
def test_a_tensor_that_the_graph_would_not_read(tmp_path, name, tensor, shape):
    tensors = {tensor: np.ones(shape, np.float32)}
    path = rewrite(sample(name), tmp_path / "m.gguf", tensors=tensors)
    with pytest.raises(opwire.Unsupported, match="has no use for"):
        opwire.load_model(path)


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("qwen2", "blk.1.attn_v.bias"),
        ("gemma3", "blk.3.ffn_norm.weight"),
        ("phi3-partial", "blk.0.attn_qkv.weight"),
        ("phi3-partial", "blk.0.ffn_up.weight"),
        ("qwen3", "token_embd.weight"),
    ],
)
def test_a_missing_tensor(tmp_path, name, tensor):
    path = rewrite(sample(name), tmp_path / "m.gguf", tensors={tensor: None})
    with pytest.raises(opwire.UnknownValue, match=tensor):
        opwire.load_model(path)


def test_rotated_weights_are_refused(tmp_path):
    file = opwire.open_gguf(sample("qwen3"))
    keys = {k: v for k, v in file.metadata.items() if k.startswith("qwen3.")}
    keys["prism.hadamard.version"] = 1
    tensors = {name: np.array(tensor) for name, tensor in file.tensors.items()}
    path = write_gguf(tmp_path / "m.gguf", keys, tensors, architecture="qwen3")
    with pytest.raises(
        opwire.Unsupported, match=r"hadamard\.version.* rotated weights"
    ):
        opwire.load_model(path)


def test_another_architecture(tmp_path):
    path = rewrite(LLAMA, tmp_path / "m.gguf", architecture="mamba")
    with pytest.raises(opwire.Unsupported, match="is 'mamba', and opwire runs 'llama'"):
        opwire.load_model(path)


@pytest.mark.parametrize("name", ["gemma3", "phi3-longrope-partial"])
def test_damaged_keys_are_refused_or_run(tmp_path, name):
    data, rng, refused = sample(name).read_bytes(), random.Random(0), 0
    keys = [m.end() for m in re.finditer(rb"(gemma3|phi3)\.[a-z_.]+", data[:2000])]
    for _ in range(50):
        damaged = bytearray(data)
        damaged[rng.choice(keys) + rng.randrange(8)] = rng.choice([0, 1, 6, 127, 255])
        (tmp_path / "m.gguf").write_bytes(damaged)
        try:
            opwire.open_gguf(tmp_path / "m.gguf").block(0)
            model = opwire.load_model(tmp_path / "m.gguf", backend="numpy")
            assert model.logits([1]).shape == (1, 48)
        except opwire.OpwireError:
            refused += 1
    assert 0 < refused < 50


@pytest.mark.parametrize("kind", [9, 99])
def test_an_unknown_tensor_type_is_shown_and_not_run(tmp_path, kind):
    data, name = bytearray(LLAMA.read_bytes()), b"blk.1.ffn_up.weight"
    data[data.index(name) + len(name) + 4 + 2 * 8] = kind  # after its rank and sizes
    (path := tmp_path / "m.gguf").write_bytes(data)
    shown = invoke("inspect", path)
    assert shown.exit_code == 0
    assert re.search(rf"layers.1.mlp.up_proj.weight +type {kind}\[", shown.stdout)
    assert f"type {kind}" in invoke("diff", LLAMA, path).stdout
    with pytest.raises(opwire.Unsupported, match=f"has the unknown type {kind}"):
        opwire.load_model(path)


def test_a_session_refuses_positions_past_long_ropes_short_factors():
    ids, logits = expected(path := sample("phi3-longrope"), "short_logits")
    session = opwire.Session(opwire.extract_graph(path), weights=path)
    found = session.run({"input_ids": ids})["logits"]
    np.testing.assert_allclose(found, logits, rtol=0, atol=1e-3)
    for each in session, pickle.loads(pickle.dumps(session)):
        with pytest.raises(opwire.Unsupported, match="position 12 is past the 12"):
            each.run({"input_ids": [1]})


def test_the_two_meanings_of_yarns_attention_factor(tmp_path):
    def with_keys(**keys):
        keys = {f"rope.scaling.yarn_{key}": value for key, value in keys.items()}
        return opwire.load_model(rewrite(path, tmp_path / f"{[*keys.values()]}", keys))

    ids, logits = expected(path := sample("qwen2-yarn"))
    for ignored in 0.878, 1.0, 1 + 0.1 * np.log(4):  # as by transformers and llama.cpp
        assert_logits(with_keys(attn_factor=float(ignored)), ids, logits)
    whole = with_keys(attn_factor=1.5, truncate=True)
    [scale] = whole.values(ids, "attention.query_scale").values()
    np.testing.assert_allclose(scale, 1.5**2)
    for unclear in 0.8, 1.5:
        with pytest.raises(opwire.Unsupported, match="whole gain or a multiplier"):
            with_keys(attn_factor=unclear)
