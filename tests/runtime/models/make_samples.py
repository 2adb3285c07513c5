"""Make tiny random models with transformers, their logits, and their GGUF files.

    python make_samples.py LLAMA_CPP_SOURCE OUTPUT_FOLDER SEED [NAME...]

It needs torch and transformers, and uses nothing of opwire: the files are written by
llama.cpp's converter, without a tokenizer. tests/data/families is its output for
seed 0, less llama-yarn and the largest model.
"""

import json
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM

VOCAB = 48
TRAINED = 12  # LongRoPE's original context
TOKENS = 24

COMMON = {
    "vocab_size": VOCAB,
    "hidden_size": 32,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 96,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
YARN = {
    "rope_type": "yarn",
    "rope_theta": 100.0,
    "factor": 4.0,
    "original_max_position_embeddings": 24,
}
GEMMA = {
    "model_type": "gemma3_text",
    "hidden_size": 16,
    "head_dim": 8,
    "sliding_window": 5,
    "rope_parameters": {
        "full_attention": {"rope_type": "linear", "factor": 4.0, "rope_theta": 500.0},
        "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
    },
}


def long_rope(pairs, **settings):
    return {
        "model_type": "phi3",
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "original_max_position_embeddings": TRAINED,
        "rope_parameters": {
            "rope_type": "longrope",
            "rope_theta": 1e4,
            "short_factor": np.linspace(1, 2, pairs).tolist(),
            "long_factor": np.linspace(1.5, 9, pairs).tolist(),
            **settings,
        },
    }


MODELS = {
    "llama3": {
        "model_type": "llama",
        "num_hidden_layers": 1,
        "tie_word_embeddings": True,
        "rope_parameters": {
            "rope_type": "llama3",
            "rope_theta": 100.0,
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 32,
        },
    },
    "llama-linear": {
        "model_type": "llama",
        "num_hidden_layers": 1,
        "tie_word_embeddings": True,
        "rope_parameters": {"rope_type": "linear", "factor": 3.0, "rope_theta": 1e4},
    },
    "llama-yarn": {
        "model_type": "llama",
        "num_hidden_layers": 1,
        "tie_word_embeddings": True,
        "rope_parameters": YARN
        | {
            "beta_fast": 3.0,
            "beta_slow": 0.5,
            "attention_factor": 1.3,
            "truncate": False,
        },
    },
    "qwen2": {"model_type": "qwen2"},
    "qwen2-yarn": {
        "model_type": "qwen2",
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "tie_word_embeddings": True,
        "rope_parameters": YARN,
    },
    "qwen3": {"model_type": "qwen3", "head_dim": 12, "tie_word_embeddings": True},
    "phi3-window": {"model_type": "phi3", "sliding_window": 5},
    "phi3-partial": {"model_type": "phi3", "partial_rotary_factor": 0.5},
    "phi3-longrope": long_rope(8),
    "phi3-longrope-partial": long_rope(6, partial_rotary_factor=0.75)
    | {"tie_word_embeddings": True, "sliding_window": 9},
    "gemma3": GEMMA | {"num_hidden_layers": 7, "query_pre_attn_scalar": 8},
    "gemma3-62-layers": GEMMA | {"num_hidden_layers": 62, "query_pre_attn_scalar": 4},
}


def random_model(settings):
    config = AutoConfig.for_model(**COMMON | settings)
    model = AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    deep = config.num_hidden_layers > 10
    for name, weight in model.named_parameters():
        if weight.ndim == 2:
            weight.normal_(std=1.5 / weight.shape[1] ** 0.5)
        elif deep and "post_" in name:  # so that rounding does not grow layer by layer
            weight.normal_(mean=-0.95, std=0.01)
        else:
            weight.add_(torch.randn_like(weight) * 0.3)
        weight.mul_(65536).round_().div_(65536)  # exact in a .model's u32 too
    return model.eval()


def convert(llama_cpp, model, output):
    sys.path.insert(0, str(llama_cpp))
    import conversion

    conversion.get_model_class(type(model).__name__).set_vocab = lambda self: None
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        counted = {"model": {"vocab": list(range(VOCAB))}, "added_tokens": []}
        Path(folder, "tokenizer.json").write_text(json.dumps(counted))
        sys.argv[1:] = [folder, "--outtype=f32", f"--outfile={output}"]
        sys.argv.append(f"--model-name={output.stem}")
        runpy.run_path(f"{llama_cpp}/convert_hf_to_gguf.py", run_name="__main__")


@torch.no_grad()
def main(llama_cpp, folder, seed, *names):
    for name in names or MODELS:
        torch.manual_seed(int(seed))
        model = random_model(MODELS[name])
        ids = torch.randint(VOCAB, (1, TOKENS))
        np.savez(
            Path(folder, f"{name}.expected.npz"),
            ids=ids[0].numpy(),
            short_logits=model(ids[:, :TRAINED]).logits[0].numpy(),
            logits=model(ids).logits[0].numpy(),
        )
        convert(llama_cpp, model, Path(folder, f"{name}.gguf"))


if __name__ == "__main__":
    main(*sys.argv[1:])
