"""One layer of a GGUF decoder, as a typed bundle of checked tensors."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from opwire._base.arguments import is_whole, whole_number
from opwire._base.errors import (
    InvalidInput,
    InvalidRope,
    UnknownValue,
    Unsupported,
    listing,
)
from opwire._formats.families import FAMILIES, Family
from opwire._formats.metadata import Contents, Metadata
from opwire._formats.positions import read_positions
from opwire._formats.sizes import layer_shapes, layer_tensors, read_sizes, stack_of
from opwire._tensors.tensor import Tensor, take_rows


class Overrides(TypedDict, total=False):
    """Values to use in place of the metadata's, or where it has none."""

    layers: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    head_dim: int
    rope_dim: int
    rope_base: float


_OVERRIDDEN_KEYS = {
    "layers": ["block_count"],
    "width": ["embedding_length"],
    "feed_forward": ["feed_forward_length"],
    "heads": ["attention.head_count"],
    "kv_heads": ["attention.head_count_kv"],
    "head_dim": ["attention.key_length"],
    "rope_dim": ["rope.dimension_count"],
    "rope_base": ["rope.freq_base", "rope.freq_base_swa"],
}


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Block:
    """A layer's tensors, still mapped and quantized, with rows in the file's order."""

    attn_norm: Tensor
    attn_q: Tensor
    attn_k: Tensor
    attn_v: Tensor
    attn_output: Tensor
    ffn_norm: Tensor
    ffn_gate: Tensor
    ffn_up: Tensor
    ffn_down: Tensor

    attn_q_bias: Tensor | None = None
    attn_k_bias: Tensor | None = None
    attn_v_bias: Tensor | None = None
    attn_output_bias: Tensor | None = None
    ffn_gate_bias: Tensor | None = None
    ffn_up_bias: Tensor | None = None
    ffn_down_bias: Tensor | None = None
    attn_q_norm: Tensor | None = None
    attn_k_norm: Tensor | None = None
    post_attention_norm: Tensor | None = None
    post_ffw_norm: Tensor | None = None

    inv_freq: NDArray[np.float32]  # radians per position of each pair, scaling included


_REQUIRED = [f.name for f in fields(Block) if f.type is Tensor]


def read_block(file: Contents, layer: int, overrides: Overrides) -> Block:
    architecture = Metadata(file).string("general.architecture")
    family = FAMILIES.get(architecture, Family(architecture, rope_freqs=True))
    keys = _overridden(file, f"{architecture}.", overrides)
    sizes = read_sizes(keys)
    if not is_whole(layer) or not 0 <= int(layer) < sizes.layers:
        raise InvalidInput(
            f"{file.path}: there is no layer {layer!r}, expected 0 to "
            f"{sizes.layers - 1}",
            expected=range(sizes.layers),
            actual=layer,
        )
    layer = int(layer)

    found = layer_tensors(file.path, file.tensors, layer, sizes, family.stacked)
    for name in (f"{field}.weight" for field in _REQUIRED):
        if name not in found:
            shape = layer_shapes(sizes)[name]
            stored = stack_of(name) if family.stacked else name
            raise UnknownValue(
                f"{file.path}: tensor 'blk.{layer}.{stored}' is missing, expected for "
                f"{name} of {list(shape)}",
                expected=shape,
                remediation="convert or download the model again",
            )
    for tensor in found.values():
        _check_readable(file, tensor)
    rope = read_positions(keys, family, sizes, layer).rope
    return Block(
        **{n.removesuffix(".weight").replace(".", "_"): t for n, t in found.items()},
        inv_freq=rope.frequencies.astype(np.float32),
    )


def _check_readable(file: Contents, tensor: Tensor) -> None:
    if tensor.type in ("I8", "I16", "I32", "I64"):
        raise Unsupported(
            f"{file.path}: tensor {tensor.name!r} is {tensor.type}, expected a float "
            "or quantized type",
            expected="a float or quantized type",
            actual=tensor.type,
        )
    take_rows(tensor, [0])  # one row shows whether it can be read


def _overridden(file: Contents, prefix: str, overrides: Overrides) -> Metadata:
    metadata = dict(file.metadata)
    for name, value in overrides.items():
        if name not in _OVERRIDDEN_KEYS:
            known = listing(list(_OVERRIDDEN_KEYS), most=len(_OVERRIDDEN_KEYS))
            raise InvalidInput(f"there is no override {name!r}, expected {known}")
        for key in _OVERRIDDEN_KEYS[name]:
            metadata[prefix + key] = _plain(name, value)
    return Metadata(Contents(file.path, metadata, file.tensors), prefix)


def _plain(name: str, value: object) -> float:
    """An override as a file would hold it. RoPE's ranges are checked with the rest."""
    if not name.startswith("rope_"):
        return whole_number(name, value, least=1)
    if name == "rope_base" and isinstance(value, Real):
        return float(value)
    if isinstance(value, Integral):
        return int(value)
    raise InvalidRope(f"{name} is {value!r}, expected a positive number", actual=value)
