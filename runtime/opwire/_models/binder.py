"""Give a GGUF file's tensors the names and row order that graphs use."""

import numpy as np

from opwire._errors import ShapeMismatch
from opwire._models.llama import ROPE_DIVISORS, Config
from opwire._weights.gguf import GGUFFile
from opwire._weights.names import hf_name, hf_row_order
from opwire._weights.tensor import Tensor, from_array, with_row_order


def bind_weights(file: GGUFFile, config: Config) -> dict[str, Tensor]:
    """The weights by Hugging Face's names. A tensor that has none keeps its own."""
    reordered = {"attn_q.weight": config.heads, "attn_k.weight": config.kv_heads}
    weights = {}
    for name, tensor in file.tensors.items():
        if heads := reordered.get(name.split(".", 2)[-1]):
            rows = heads * config.head_dim
            _expect(file, tensor, (rows, *tensor.shape[-1:]))
            tensor = with_row_order(tensor, hf_row_order(rows, heads))
        weights[hf_name(name) or name] = tensor

    if embedding := weights.get("model.embed_tokens.weight"):
        weights.setdefault("lm_head.weight", embedding)  # no key marks a tied head
    if config.has_rope_divisors:
        divisors = np.full(config.head_dim // 2, config.rope_factor, np.float32)
        if stored := weights.pop("rope_freqs.weight", None):
            _expect(file, stored, divisors.shape)
            divisors *= stored.to_numpy()
        weights[ROPE_DIVISORS] = from_array(ROPE_DIVISORS, divisors)
    return weights


def _expect(file: GGUFFile, tensor: Tensor, shape: tuple[int, ...]) -> None:
    if tensor.shape != shape:
        raise ShapeMismatch(
            f"{file.path}: tensor {tensor.name!r} is {list(tensor.shape)}, but the "
            f"metadata calls for {list(shape)}",
            expected=shape,
            actual=tensor.shape,
        )
