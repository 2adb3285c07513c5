"""Give a file's tensors the names and row order that graphs use. Nothing is read."""

import numpy as np
from numpy.typing import NDArray

from opwire._families.config import Config
from opwire._families.constants import PAIRED
from opwire._formats.metadata import Contents
from opwire._formats.names import EMBEDDING, HEAD, hf_name, hf_row_order
from opwire._formats.sizes import check_shape, layer_tensors
from opwire._tensors.tensor import Tensor, with_row_order


def bind_weights(file: Contents, config: Config) -> dict[str, Tensor]:
    """The weights by Hugging Face's names. A tensor that has none keeps its own."""
    family, sizes, path = config.family, config.sizes, file.path
    weights = {hf_name(n, family.name) or n: t for n, t in file.tensors.items()}

    if embedding := weights.get(EMBEDDING):
        table = (*embedding.shape[:1], sizes.width)
        for name, shape in [
            (EMBEDDING, table),
            (HEAD, table),
            ("model.norm.weight", (sizes.width,)),
        ]:
            if name in weights:
                check_shape(path, weights[name], shape)

    for layer in range(sizes.layers):
        parts = layer_tensors(path, file.tensors, layer, sizes, family.stacked)
        for part, tensor in parts.items() if family.stacked else ():
            name = f"blk.{layer}.{part}"
            weights[hf_name(name) or name] = tensor
        for part, heads in ("q", sizes.heads), ("k", sizes.kv_heads):
            name = f"model.layers.{layer}.self_attn.{part}_proj.weight"
            if name in weights and family.paired_rows:
                order = hf_row_order(heads * sizes.head_dim, heads)
                weights[name] = with_row_order(weights[name], order)
            if name in weights and config.rope.dims < sizes.head_dim:
                order = _paired_order(heads, sizes.head_dim, config.rope.dims)
                weights[name + PAIRED] = with_row_order(weights[name], order)
    return weights


def _paired_order(heads: int, head_dim: int, turning: int) -> NDArray[np.intp]:
    """Hugging Face pairs the halves of the rotated part, `Rope` those of the head.

    So each half of the result is half of the turning rows, then half of the others.
    Scores do not mind, as long as q and k agree.
    """
    rows = np.arange(heads * head_dim).reshape(heads, head_dim)
    parts = [part.reshape(heads, 2, -1) for part in np.split(rows, [turning], axis=1)]
    return np.concatenate(parts, axis=2).reshape(-1)
