"""Make a model of Llama-3.2-1B's shape, with random weights and no vocabulary."""

import subprocess
from pathlib import Path

import gguf
import numpy as np

LAYERS, WIDTH, HIDDEN, HEADS, KV_HEADS, VOCAB = 16, 2048, 8192, 32, 8, 128256


def quantized(folder: Path, kind: str, llama_quantize: Path) -> Path:
    """The file of that type in `folder`, made first if it is not there."""
    source, target = (folder / f"random-1b-{name}.gguf" for name in ("f16", kind))
    draft = folder / "random-1b.part"
    if not target.exists():
        if not source.exists():
            _write(draft)
            draft.replace(source)
        command = [llama_quantize, source, draft, kind]
        subprocess.run(command, check=True, capture_output=True)
        draft.replace(target)
    return target


def _write(path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama", use_temp_file=True)
    writer.add_block_count(LAYERS)
    writer.add_context_length(131072)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(5e5)
    writer.add_vocab_size(VOCAB)
    writer.add_tokenizer_model("none")

    kv_width = WIDTH // HEADS * KV_HEADS
    layer = {"attn_q": (WIDTH, WIDTH), "attn_output": (WIDTH, WIDTH)}
    layer |= {"attn_k": (kv_width, WIDTH), "attn_v": (kv_width, WIDTH)}
    layer |= {"ffn_gate": (HIDDEN, WIDTH), "ffn_up": (HIDDEN, WIDTH)}
    layer |= {"ffn_down": (WIDTH, HIDDEN)}
    matrices, norms = {"token_embd": (VOCAB, WIDTH)}, ["output_norm"]
    for n in range(LAYERS):
        matrices |= {f"blk.{n}.{name}": shape for name, shape in layer.items()}
        norms += [f"blk.{n}.attn_norm", f"blk.{n}.ffn_norm"]

    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.02, 1 << 16).astype(np.float16)
    for name, shape in matrices.items():
        picks = rng.integers(len(values), size=shape, dtype=np.uint16)
        writer.add_tensor(f"{name}.weight", values[picks])
    for name in norms:
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
