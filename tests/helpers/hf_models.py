"""Hugging Face folders for tests, worked back from GGUF files that llama.cpp made."""

import json
import struct

import gguf
import numpy as np
import safetensors.numpy

from helpers.locations import DATA

TOP = {
    "token_embd": "model.embed_tokens",
    "output_norm": "model.norm",
    "output": "lm_head",
}
LAYER = {
    "attn_norm": "input_layernorm",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    **{f"attn_{part}": f"self_attn.{part}_proj" for part in "qkv"},
    **{f"ffn_{part}": f"mlp.{part}_proj" for part in ("gate", "up", "down")},
}
CONFIG_KEYS = {
    "num_hidden_layers": "block_count",
    "max_position_embeddings": "context_length",
    "hidden_size": "embedding_length",
    "intermediate_size": "feed_forward_length",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
    "rms_norm_eps": "attention.layer_norm_rms_epsilon",
    "rope_theta": "rope.freq_base",
    "vocab_size": "vocab_size",
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
LLAMA3_RULE = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
TEKKEN_RULE = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
GPT4O_RULE = (TEKKEN_RULE.replace("]+|[", "]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|[")).replace(
    r"]*|\p{N}", r"]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|\p{N}{1,3}"
)
PREPEND_AND_REPLACE = [
    {"type": "Prepend", "prepend": "▁"},
    {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
]
NORMAL, CONTROL = 1, 3


def sample(name):
    return DATA / "gguf" / f"{name}.gguf"


def read(path):
    """The metadata and tensors of a GGUF file, by the gguf package."""
    reader = gguf.GGUFReader(path)
    metadata = {key: field.contents() for key, field in reader.fields.items()}
    return metadata, {tensor.name: tensor for tensor in reader.tensors}


def edit_json(path, **changes):
    old = json.loads(path.read_bytes()) if path.exists() else {}
    path.write_text(json.dumps(old | changes))


def write_model(folder, name):
    """Write the model that the sample `name` was converted from."""
    metadata, tensors = read(sample(name))
    folder.mkdir()
    edit_json(
        folder / "config.json",
        architectures=["LlamaForCausalLM"],
        model_type="llama",
        tie_word_embeddings="output.weight" not in tensors,
        rope_scaling=LLAMA3_ROPE if tensors.pop("rope_freqs.weight", None) else None,
        **{hf: metadata[f"llama.{key}"] for hf, key in CONFIG_KEYS.items()},
        **{
            key: metadata[f"tokenizer.ggml.{key}"]
            for key in ("bos_token_id", "eos_token_id")
        },
    )
    head_size = metadata["llama.attention.key_length"]
    weights = dict(hf_weight(tensor, head_size) for tensor in tensors.values())
    safetensors.numpy.save_file(weights, folder / "model.safetensors")

    edit_json(folder / "tokenizer_config.json", add_bos_token=True)
    if metadata["tokenizer.ggml.model"] == "llama":
        (folder / "tokenizer.model").write_bytes(sentencepiece_model(metadata))
    else:
        edit_json(folder / "tokenizer.json", **llama3_tokenizer(metadata))
    return folder


def hf_weight(tensor, head_size):
    *block, part, _ = tensor.name.split(".")
    values = np.array(tensor.data)
    if part in ("attn_q", "attn_k"):
        pairs = values.reshape(-1, head_size // 2, 2, values.shape[1])
        values = pairs.swapaxes(1, 2).reshape(values.shape)
    stem = f"model.layers.{block[1]}.{LAYER[part]}" if block else TOP[part]
    return f"{stem}.weight", values


def llama3_tokenizer(metadata):
    tokens = metadata["tokenizer.ggml.tokens"]
    types = metadata["tokenizer.ggml.token_type"]
    split = {"type": "Split", "pattern": {"Regex": LLAMA3_RULE}}
    steps = [
        split | {"behavior": "Isolated", "invert": False},
        {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
    ]
    return {
        "added_tokens": [
            {"id": i, "content": tokens[i], "special": kind == CONTROL}
            for i, kind in enumerate(types)
            if kind != NORMAL
        ],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "model": {
            "type": "BPE",
            "ignore_merges": True,
            "vocab": {text: i for i, text in enumerate(tokens) if types[i] == NORMAL},
            "merges": [pair.split(" ") for pair in metadata["tokenizer.ggml.merges"]],
        },
    }


def scored_bpe(metadata):
    """A SentencePiece vocabulary as the BPE model of a `tokenizer.json`."""
    vocab = {text: i for i, text in enumerate(metadata["tokenizer.ggml.tokens"])}
    scores = metadata["tokenizer.ggml.scores"]
    merges = [
        [text[:cut], text[cut:]]
        for text in sorted(vocab, key=lambda text: -scores[vocab[text]])
        for cut in range(len(text))
        if text[:cut] in vocab and text[cut:] in vocab
    ]
    return {"type": "BPE", "byte_fallback": True, "vocab": vocab, "merges": merges}


def sentencepiece_model(metadata, algorithm=2, collapses_spaces=0):
    """A ModelProto. Its sizes all fit in one-byte varints."""

    def sized(number, payload):
        return bytes([number << 3 | 2, len(payload)]) + payload

    def score_and_type(score, kind):
        return struct.pack("<BfBB", 2 << 3 | 5, score, 3 << 3, kind)

    columns = (
        metadata[f"tokenizer.ggml.{k}"] for k in ("tokens", "scores", "token_type")
    )
    pieces = [
        sized(1, sized(1, text.encode()) + score_and_type(score, kind))
        for text, score, kind in zip(*columns, strict=True)
    ]
    byte_fallback = b"\x98\x02\x01"
    trainer = sized(2, bytes([3 << 3, algorithm]) + byte_fallback)
    return b"".join([*pieces, trainer, sized(3, bytes([4 << 3, collapses_spaces]))])
