"""A decoder's sizes, and the shape that they give each of its tensors."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from opwire._base.errors import ShapeMismatch
from opwire._formats.metadata import Metadata
from opwire._tensors.tensor import Tensor, row_range

_SAME_MODEL = "check that the metadata and the tensors are of one model"

# The parts of each stacked tensor, in the order of its rows.
_STACKS = {
    "attn_qkv.weight": ("attn_q.weight", "attn_k.weight", "attn_v.weight"),
    "ffn_up.weight": ("ffn_gate.weight", "ffn_up.weight"),
}


@dataclass(frozen=True, slots=True)
class Sizes:
    layers: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    head_dim: int


def read_sizes(keys: Metadata) -> Sizes:
    width, heads = keys.count("embedding_length"), keys.count("attention.head_count")
    kv_heads = keys.count("attention.head_count_kv", heads)
    if heads % kv_heads:
        raise ShapeMismatch(
            f"{keys.file.path}: {heads} query heads cannot share {kv_heads} key/value "
            "heads evenly",
            expected=f"a divisor of {heads}",
            actual=kv_heads,
        )
    return Sizes(
        layers=keys.count("block_count"),
        width=width,
        feed_forward=keys.count("feed_forward_length"),
        heads=heads,
        kv_heads=kv_heads,
        head_dim=keys.count("attention.key_length", width // heads),
    )


def layer_shapes(sizes: Sizes) -> dict[str, tuple[int, ...]]:
    """Every tensor that a layer may have, by its name after `blk.N.`."""
    width, hidden = sizes.width, sizes.feed_forward
    queries, keys = sizes.heads * sizes.head_dim, sizes.kv_heads * sizes.head_dim
    matrices = {
        "attn_q": (queries, width),
        "attn_k": (keys, width),
        "attn_v": (keys, width),
        "attn_output": (width, queries),
        "ffn_gate": (hidden, width),
        "ffn_up": (hidden, width),
        "ffn_down": (width, hidden),
    }
    gains = {
        "attn_norm": width,
        "attn_q_norm": sizes.head_dim,
        "attn_k_norm": sizes.head_dim,
        "post_attention_norm": width,
        "ffn_norm": width,
        "post_ffw_norm": width,
    }
    return {
        **{f"{name}.weight": shape for name, shape in matrices.items()},
        **{f"{name}.bias": shape[:1] for name, shape in matrices.items()},
        **{f"{name}.weight": (length,) for name, length in gains.items()},
    }


def layer_tensors(
    path: Path, tensors: Mapping[str, Tensor], layer: int, sizes: Sizes, stacked: bool
) -> dict[str, Tensor]:
    """The tensors of `layer_shapes` that a layer has, unstacked and checked."""
    shapes, at = layer_shapes(sizes), f"blk.{layer}."
    found = {part: tensors[at + part] for part in shapes if at + part in tensors}
    for name, parts in _STACKS.items() if stacked else ():
        if (stack := tensors.get(at + name)) and parts[0] not in found:
            bounds = [0, *accumulate(shapes[part][0] for part in parts)]
            check_shape(path, stack, (bounds[-1], sizes.width))
            for i, part in enumerate(parts):
                found[part] = row_range(stack, bounds[i], bounds[i + 1])
    for part, tensor in found.items():
        check_shape(path, tensor, shapes[part])
    return found


def stack_of(name: str) -> str:
    """The stacked tensor that contains the named one, where a file stacks them."""
    for stack, parts in _STACKS.items():
        for part in parts:
            name = name.replace(part, stack)
    return name


def check_shape(path: Path, tensor: Tensor, shape: tuple[int, ...]) -> None:
    if tensor.shape != shape:
        raise ShapeMismatch(
            f"{path}: tensor {tensor.name!r} is {list(tensor.shape)}, "
            f"expected {list(shape)}",
            expected=shape,
            actual=tensor.shape,
            remediation=_SAME_MODEL,
        )
