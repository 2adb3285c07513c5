"""How GGUF and Hugging Face differ over a decoder's weights: names and row order."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from opwire._base.errors import ShapeMismatch

EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"

# `{}` is the layer's number. A name goes on with `.weight` or `.bias`.
_HF_BY_GGUF = {
    "token_embd": "model.embed_tokens",
    "output_norm": "model.norm",
    "output": "lm_head",
    "blk.{}.attn_norm": "model.layers.{}.input_layernorm",
    "blk.{}.attn_q": "model.layers.{}.self_attn.q_proj",
    "blk.{}.attn_k": "model.layers.{}.self_attn.k_proj",
    "blk.{}.attn_v": "model.layers.{}.self_attn.v_proj",
    "blk.{}.attn_q_norm": "model.layers.{}.self_attn.q_norm",
    "blk.{}.attn_k_norm": "model.layers.{}.self_attn.k_norm",
    "blk.{}.attn_output": "model.layers.{}.self_attn.o_proj",
    "blk.{}.ffn_norm": "model.layers.{}.post_attention_layernorm",
    "blk.{}.ffn_gate": "model.layers.{}.mlp.gate_proj",
    "blk.{}.ffn_up": "model.layers.{}.mlp.up_proj",
    "blk.{}.ffn_down": "model.layers.{}.mlp.down_proj",
}
# Where a family departs from that table.
_EXCEPTIONS = {
    "phi3": {
        "blk.{}.attn_qkv": "model.layers.{}.self_attn.qkv_proj",
        "blk.{}.ffn_up": "model.layers.{}.mlp.gate_up_proj",
    },
    "gemma3": {
        "blk.{}.post_attention_norm": "model.layers.{}.post_attention_layernorm",
        "blk.{}.ffn_norm": "model.layers.{}.pre_feedforward_layernorm",
        "blk.{}.post_ffw_norm": "model.layers.{}.post_feedforward_layernorm",
    },
}
_LAYER = re.compile(r"(?<=\.)[0-9]+(?=\.)")


def hf_name(gguf_name: str, family: str = "llama") -> str | None:
    """Hugging Face's name for a GGUF tensor, or None if it has no counterpart."""
    return _translate(gguf_name, _HF_BY_GGUF | _EXCEPTIONS.get(family, {}))


def gguf_name(hf_name: str, family: str = "llama") -> str | None:
    """GGUF's name for a Hugging Face tensor, or None if it has no counterpart."""
    table = _HF_BY_GGUF | _EXCEPTIONS.get(family, {})
    return _translate(hf_name, {hf: gguf for gguf, hf in table.items()})


def hf_row_order(rows: int, heads: int) -> NDArray[np.intp]:
    """The rows of a llama GGUF's q or k matrix, in Hugging Face's order.

    Within a head, GGUF keeps the two rows of a RoPE pair together, while Hugging Face
    has the first of every pair and then the second of every pair.
    """
    if heads < 1 or rows % (2 * heads):
        raise ShapeMismatch(f"{rows} rows do not make {heads} heads of whole pairs")
    return np.arange(rows).reshape(heads, -1, 2).swapaxes(1, 2).reshape(rows)


def gguf_row_order(rows: int, heads: int) -> NDArray[np.intp]:
    """The rows of Hugging Face's q or k matrix, in a llama GGUF's order."""
    return np.argsort(hf_row_order(rows, heads))


def _translate(name: str, table: Mapping[str, str]) -> str | None:
    stem, _, suffix = name.rpartition(".")
    template = table.get(_LAYER.sub("{}", stem))
    if template is None or suffix not in ("weight", "bias") or "{}" in stem:
        return None
    return f"{template.format(*_LAYER.findall(stem))}.{suffix}"
