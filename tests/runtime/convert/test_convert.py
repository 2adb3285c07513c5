"""Conversion gives what llama.cpp's converter gives, or refuses by name."""

import json
import shutil
import struct
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal

from helpers.hf_models import (
    LLAMA3_ROPE,
    PREPEND_AND_REPLACE,
    edit_json,
    read,
    sample,
    scored_bpe,
    sentencepiece_model,
    write_model,
)
from helpers.locations import DATA, PEERS
from opwire import convert
from opwire._base.errors import FileError, InvalidInput, Unsupported
from opwire._formats.gguf import open_gguf
from opwire._models.text.tokenizer import end_ids, load_tokenizer

LLAMA2, LLAMA3, TIED = "llama-gqa-f32", "llama3-ropefreqs-f32", "llama-tied-f16"
UP = "model.layers.1.mlp.up_proj.weight"

# Labels, and settings that llama.cpp's converter spells out at their default.
INCIDENTAL = {
    "GGUF.kv_count",
    *(f"general.{key}" for key in ("basename", "finetune", "name", "size_label")),
    "tokenizer.ggml.add_eos_token",
    "tokenizer.ggml.add_sep_token",
    "tokenizer.ggml.add_space_prefix",
    "tokenizer.ggml.clean_spaces",
}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    return {name: write_model(root / name, name) for name in (LLAMA2, LLAMA3, TIED)}


@pytest.fixture
def llama2(originals, tmp_path):
    return shutil.copytree(originals[LLAMA2], tmp_path / "llama2")


@pytest.fixture
def llama3(originals, tmp_path):
    return shutil.copytree(originals[LLAMA3], tmp_path / "llama3")


def converted(folder, kind="f32"):
    output = folder.with_name(f"{folder.name}-{kind}.gguf")
    convert(str(folder), output, kind, progress=False)
    return output


def edit_weights(folder, changes):
    """Replace tensors; None removes one."""
    path = folder / "model.safetensors"
    weights = safetensors.numpy.load(path.read_bytes()) | changes
    safetensors.numpy.save_file(
        {k: v for k, v in weights.items() if v is not None}, path
    )


def assert_same_model(path, expected_path):
    (metadata, tensors), (wanted, expected) = read(path), read(expected_path)
    for key in wanted.keys() - INCIDENTAL:
        assert metadata[key] == wanted[key], key
    assert tensors.keys() == expected.keys()
    for name, tensor in tensors.items():
        assert tensor.tensor_type == expected[name].tensor_type, name
        if name == "rope_freqs.weight":  # llama.cpp computes these in float32
            assert_allclose(tensor.data, expected[name].data, rtol=1e-6)
        else:
            assert_array_equal(tensor.data, expected[name].data, name, strict=True)


@pytest.mark.parametrize("name", [LLAMA2, LLAMA3, TIED])
def test_the_samples_are_reproduced(originals, name):
    assert_same_model(converted(originals[name], name[-3:]), sample(name))


@pytest.mark.parametrize("kind", ["bf16", "q8_0"])
def test_matrices_take_the_type_and_vectors_stay_f32(llama2, kind):
    _, tensors = read(converted(llama2, kind))
    for name, original in read(sample(LLAMA2))[1].items():
        wanted = gguf.GGMLQuantizationType["F32" if "norm" in name else kind.upper()]
        assert tensors[name].tensor_type == wanted
        assert_array_equal(tensors[name].data, gguf.quantize(original.data, wanted))


def test_rows_that_are_not_whole_blocks_fall_back_to_f16(llama2):
    edit_json(llama2 / "config.json", intermediate_size=48)
    shapes = {"gate": (48, 64), "up": (48, 64), "down": (64, 48)}
    changes = {
        f"model.layers.{layer}.mlp.{part}_proj.weight": np.zeros(shape, "f4")
        for layer in range(2)
        for part, shape in shapes.items()
    }
    edit_weights(llama2, changes)
    tensors = open_gguf(converted(llama2, "q8_0")).tensors
    assert tensors["blk.0.ffn_up.weight"].type == "Q8_0"
    assert tensors["blk.0.ffn_down.weight"].type == "F16"


def test_shards_and_bf16(llama2):
    obsolete = "model.layers.0.self_attn.rotary_emb.inv_freq"
    edit_weights(llama2, {UP: None, obsolete: np.ones(8, "f4")})
    (llama2 / "model.safetensors").rename(llama2 / "a.safetensors")
    data = b"\xc0\x3f\x00\xc0" * (160 * 32)  # 1.5 and -2
    entry = {"dtype": "BF16", "shape": [160, 64], "data_offsets": [0, len(data)]}
    header = json.dumps({UP: entry, "__metadata__": {}}).encode()
    (llama2 / "b.safetensors").write_bytes(
        struct.pack("<Q", len(header)) + header + data
    )
    weight_map = {"model.norm.weight": "a.safetensors", UP: "b.safetensors"}
    edit_json(llama2 / "model.safetensors.index.json", weight_map=weight_map)
    up = read(converted(llama2))[1]["blk.1.ffn_up.weight"]
    assert_array_equal(up.data, np.tile([1.5, -2], (160, 32)))


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (
            {"rope_scaling": {"type": "linear", "factor": 4}},
            {"rope.scaling.type": "linear", "rope.scaling.factor": 4},
        ),
        (
            {"rope_scaling": {"type": "yarn", "factor": 4, "beta_fast": 8}},
            {
                "rope.scaling.type": "yarn",
                "rope.scaling.factor": 4,
                "rope.scaling.original_context_length": 256,
                "rope.scaling.yarn_beta_fast": 8,
            },
        ),
        (
            {"rope_theta": None, "rope_parameters": {"rope_theta": 5e5}},
            {"rope.freq_base": 5e5},
        ),
        (
            {"architectures": ["MistralForCausalLM"], "sliding_window": 100},
            {"context_length": 100, "attention.sliding_window": 100},
        ),
        (
            {"architectures": ["MistralForCausalLM"], "sliding_window": None},
            {"context_length": 256},
        ),
    ],
)
def test_settings(llama2, config, expected):
    edit_json(llama2 / "config.json", **config)
    metadata = open_gguf(converted(llama2)).metadata
    assert {key: metadata[f"llama.{key}"] for key in expected} == expected


def test_chat_template_and_added_tokens(llama2):
    (llama2 / "chat_template.jinja").write_text("{{ messages }}")
    edit_json(llama2 / "added_tokens.json", **{"<tool>": 510, "<pad>": 512})
    added = {"511": {"content": "<|im_end|>", "special": False}}
    edit_json(llama2 / "tokenizer_config.json", added_tokens_decoder=added)
    metadata = open_gguf(converted(llama2)).metadata
    assert metadata["tokenizer.chat_template"] == "{{ messages }}"
    assert metadata["tokenizer.ggml.tokens"][510:] == ["<tool>", "<|im_end|>"]
    assert metadata["tokenizer.ggml.token_type"][510:] == [4, 3]


@pytest.mark.parametrize(
    "settings", [None, {"chat_template": None}, {"chat_template": "x"}]
)
def test_the_templates_own_file_wins(llama2, settings):
    (llama2 / "chat_template.jinja").write_text("{{ messages }}")
    (llama2 / "tokenizer_config.json").unlink()
    if settings:
        edit_json(llama2 / "tokenizer_config.json", **settings)
    metadata = open_gguf(converted(llama2)).metadata
    assert metadata["tokenizer.chat_template"] == "{{ messages }}"


@pytest.mark.parametrize("file", ["config.json", "generation_config.json"])
def test_every_end_token_is_kept(llama3, file):
    edit_json(llama3 / file, eos_token_id=[506, 507, 40, 41], suppress_tokens=[7])
    model = open_gguf(converted(llama3))
    assert end_ids(model) == {506, 507, 509, 40, 41}  # 509 is <|eot_id|>
    for_llama_cpp = [f"tokenizer.ggml.{k}_token_id" for k in ("eos", "eot", "eom")]
    assert {model.metadata[key] for key in for_llama_cpp} >= {506, 507}
    assert model.metadata["tokenizer.ggml.suppress_tokens"] == [7]


def test_a_short_vocabulary_is_padded(llama3):
    edit_json(llama3 / "tokenizer.json", added_tokens=[])
    metadata = open_gguf(converted(llama3)).metadata
    assert metadata["tokenizer.ggml.tokens"][-1] == "[PAD511]"
    assert metadata["tokenizer.ggml.token_type"][-1] == gguf.TokenType.UNUSED


def test_sentencepiece_from_tokenizer_json_keeps_its_merge_order(llama2):
    metadata = read(sample(LLAMA2))[0]
    model = scored_bpe(metadata)
    (llama2 / "tokenizer.model").unlink()
    edit_json(
        llama2 / "tokenizer.json",
        model=model,
        normalizer={"type": "Sequence", "normalizers": PREPEND_AND_REPLACE},
        added_tokens=[
            {"id": i, "content": text, "special": True}
            for text, i in [*model["vocab"].items()][:4]
        ],
    )
    tokenizer = load_tokenizer(open_gguf(converted(llama2)))
    recorded = json.loads((DATA / "gguf/tokenizers.expected.json").read_bytes())
    for case in recorded["files"][f"{LLAMA2}.gguf"]["cases"]:
        assert tokenizer.encode(case["text"]) == [1, *case["ids"]]


def test_progress_goes_to_standard_error(llama2, capsys):
    converted(llama2)
    assert capsys.readouterr() == ("", "")
    convert(str(llama2), llama2 / "out.gguf", "f16")
    output, errors = capsys.readouterr()
    assert output == ""
    assert "Converting: 100%" in errors


@pytest.mark.parametrize(
    ("file", "changes", "feature"),
    [
        ("config", {"architectures": ["Qwen2ForCausalLM"]}, "a Qwen2ForCausalLM model"),
        ("config", {"hidden_act": "gelu"}, "a model with hidden_act = 'gelu'"),
        ("config", {"attention_bias": True}, "a model with attention_bias = True"),
        ("config", {"quantization_config": {"bits": 4}}, "a model with quantization"),
        ("config", {"rope_scaling": {"type": "su"}}, "RoPE scaling of type 'su'"),
        ("config", {"rope_scaling": {"type": "yarn", "mscale": 1}}, "YaRN with mscale"),
        ("config", {"num_hidden_layers": 1}, "the extra tensor 'model.layers.1."),
        ("tokenizer", {"model": {"type": "Unigram"}}, "a Unigram tokenizer"),
        ("tokenizer", {"normalizer": {"type": "NFKC"}}, "a tokenizer whose steps are"),
    ],
)
def test_refusals(llama3, file, changes, feature):
    edit_json(llama3 / f"{file}.json", **changes)
    with pytest.raises(Unsupported) as caught:
        converted(llama3)
    assert f"cannot convert {feature}" in str(caught.value)
    assert str(caught.value).endswith("llama.cpp's converter, convert_hf_to_gguf.py")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"algorithm": 1}, "is not BPE"), ({"collapses_spaces": 1}, "normalizes text")],
)
def test_other_sentencepiece_models_are_refused(llama2, options, message):
    model = sentencepiece_model(read(sample(LLAMA2))[0], **options)
    (llama2 / "tokenizer.model").write_bytes(model)
    with pytest.raises(Unsupported, match=f"a SentencePiece model that {message}"):
        converted(llama2)


def test_pytorch_checkpoints_are_refused(llama2):
    (llama2 / "model.safetensors").rename(llama2 / "pytorch_model.bin")
    with pytest.raises(Unsupported, match="PyTorch checkpoints, only safetensors"):
        converted(llama2)


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        (
            "config",
            {"hidden_size": None},
            "hidden_size is missing, expected a positive",
        ),
        ("config", {"rope_theta": "big"}, "rope_theta is 'big', expected a positive"),
        (
            "config",
            {"num_key_value_heads": 3},
            "expected an even size and equal groups",
        ),
        ("config", {"pad_token_id": -1}, r"config\.json: pad_token_id is -1, .* null"),
        ("generation_config", {"eos_token_id": [1, "x"]}, "json: eos_token_id is"),
        ("config", {"intermediate_size": 8}, r"but config.json implies \(8, 64\)"),
        ("config", {"vocab_size": 500}, "the id 500, but vocab_size in config.json is"),
        ("config", {"rope_scaling": LLAMA3_ROPE | {"low_freq_factor": 4}}, "less than"),
        ("tokenizer", {"added_tokens": [{}]}, "json: malformed: 'content' is missing"),
        (
            "model.safetensors.index",
            {"weight_map": {"w": "../w"}},
            "not in the model's",
        ),
    ],
)
def test_faulty_descriptions(llama3, file, changes, message):
    edit_json(llama3 / f"{file}.json", **changes)
    with pytest.raises(FileError, match=message):
        converted(llama3)


@pytest.mark.parametrize(
    ("file", "size", "message"),
    [
        ("config.json", -1, r"config\.json: malformed"),
        ("tokenizer.model", -1, "not a whole SentencePiece model"),
        ("model.safetensors", -1, "the file ends inside tensor"),
        ("model.safetensors", 100, "is not a whole safetensors file"),
    ],
)
def test_files_cut_short(llama2, file, size, message):
    (llama2 / file).write_bytes((llama2 / file).read_bytes()[:size])
    with pytest.raises(FileError, match=message):
        converted(llama2)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"lm_head.weight": None}, FileError, "tensor 'lm_head.weight' is missing"),
        ({UP: np.zeros((160, 64), "i1")}, Unsupported, f"tensor '{UP}' of type I8"),
        ({UP: np.full((160, 64), 7e4, "f4")}, InvalidInput, "70000, which F16 cannot"),
    ],
)
def test_a_failure_leaves_the_old_output(llama2, tmp_path, changes, error, message):
    edit_weights(llama2, changes)
    (tmp_path / "llama2-f16.gguf").write_text("old")
    with pytest.raises(error, match=message):
        converted(llama2, "f16")
    assert [p.read_text() for p in tmp_path.iterdir() if p.is_file()] == ["old"]


def test_the_default_type_and_either_kind_of_path(llama2, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    convert(llama2, "m.gguf")
    assert Path("m.gguf").read_bytes() == converted(llama2, "q8_0").read_bytes()
    with pytest.raises(FileError, match="no such folder"):  # a Path is no hub name
        convert(Path("owner/model"), "m.gguf")


def test_arguments_are_checked_before_the_source(tmp_path):
    source = str(tmp_path / "absent")
    with pytest.raises(InvalidInput, match="'q4' is not one of f32, f16, bf16, q8_0"):
        convert(source, tmp_path / "m.gguf", "q4")
    with pytest.raises(FileError, match=r"m\.gguf: cannot write: No such file"):
        convert(source, tmp_path / "nowhere/m.gguf", "f16")
    with pytest.raises(FileError, match="is a folder; name a file to write"):
        convert(source, tmp_path, "f16")
    with pytest.raises(FileError, match="absent: no such folder"):
        convert(source, tmp_path / "m.gguf", "f16")


@pytest.mark.external
def test_against_llama_cpps_converter(llama2, tmp_path):
    edit_json(llama2 / "config.json", rope_scaling={"type": "linear", "factor": 4.0})
    edit_json(llama2 / "added_tokens.json", **{"<tool>": 510, "<pad>": 512})
    added = {"511": {"content": "<|im_end|>", "special": False}}
    edit_json(llama2 / "tokenizer_config.json", added_tokens_decoder=added)
    (script,) = PEERS.glob("*/vendor/llama.cpp/convert_hf_to_gguf.py")
    options = ["--outtype", "q8_0", "--outfile", tmp_path / "theirs.gguf"]
    subprocess.run([PEERS / "venv/bin/python", script, llama2, *options], check=True)
    assert_same_model(converted(llama2, "q8_0"), tmp_path / "theirs.gguf")


@pytest.mark.external
@pytest.mark.parametrize("kind", ["f16", "q8_0"])
def test_smollm2_from_the_hub_runs_in_llama_cpp(tmp_path, kind):
    output = tmp_path / "smol.gguf"
    convert("HuggingFaceTB/SmolLM2-135M-Instruct", output, kind)
    assert_same_model(output, PEERS / f"models/smol-{kind}.gguf")
    options = ["-m", output, "-p", "0", "-n", "2", "-r", "1"]
    subprocess.run([PEERS / "build/bin/llama-bench", *options], check=True)
