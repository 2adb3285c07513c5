"""All that a decoder's graph depends on, read from metadata and checked once."""

import math
from dataclasses import dataclass

from opwire._base.errors import TRY_LLAMA_CPP, Unsupported, listing
from opwire._base.limits import HEAD_SIZE, LAYERS
from opwire._formats.families import FAMILIES, Family
from opwire._formats.metadata import Contents, Metadata, Refusals
from opwire._formats.positions import Positions, Rope, read_positions
from opwire._formats.sizes import Sizes, read_sizes

_REFUSED: Refusals = {
    "attention.causal": ("attention to later tokens", (True,)),
    "attention.clamp_kqv": ("clamped attention", (0,)),
    "attention.max_alibi_bias": ("ALiBi", (0,)),
    "attention.output_scale": ("scaled attention results", (0, 1)),
    "attention.scale": ("another scale of scores", (0,)),
    "attention.shared_kv_layers": ("layers that share a cache", (0,)),
    "attention.temperature_scale": ("attention temperature", (0,)),
    "attention.value_scale": ("scaled values", (0, 1)),
    "attn_logit_softcapping": ("soft-capped scores", (0,)),
    "embedding_scale": ("another scale of embeddings", (0, 1)),
    "expert_count": ("mixtures of experts", (0,)),
    "expert_used_count": ("mixtures of experts", (0,)),
    "final_logit_softcapping": ("soft-capped logits", (0,)),
    "logit_scale": ("scaled logits", (0, 1)),
    "residual_scale": ("scaled branches", (0, 1)),
    "rope.dimension_sections": ("RoPE over several axes", ()),
    "rope.scaling.alpha": ("NTK scaling", (0, 1)),
    "use_parallel_residual": ("parallel branches", (False,)),
}


@dataclass(frozen=True, slots=True)
class Config:
    family: Family
    sizes: Sizes
    eps: float
    positions: tuple[Positions, ...]  # of each layer

    @property
    def rope(self) -> Rope:
        """The RoPE of the global layers, the only one that is ever scaled."""
        return min(self.positions, key=lambda layer: layer.is_local).rope


def read_config(file: Contents) -> Config:
    name = Metadata(file).string("general.architecture")
    if name not in FAMILIES:
        raise Unsupported(
            f"{file.path}: the architecture is {name!r}, and opwire runs "
            f"{listing(list(FAMILIES))}",
            actual=name,
            remediation=TRY_LLAMA_CPP,
        )
    family, keys = FAMILIES[name], Metadata(file, f"{name}.")
    keys.refuse(_REFUSED)
    if rotated := [key for key in file.metadata if key.startswith("prism.hadamard.")]:
        raise Metadata(file).refusal(rotated[0], "rotated weights")

    sizes = read_sizes(keys)
    _check_sizes(keys, sizes)
    eps = keys.number("attention.layer_norm_rms_epsilon")
    if not 0 < eps < math.inf:
        raise keys.error("attention.layer_norm_rms_epsilon", f"is {eps}, expected > 0")
    positions = [read_positions(keys, family, sizes, n) for n in range(sizes.layers)]
    if positions[0].window and not family.window:
        raise keys.refusal("attention.sliding_window", f"a window in {name}")
    if positions[0].rope.dims < sizes.head_dim and not family.partial_rope:
        raise keys.refusal("rope.dimension_count", f"partial rotation in {name}")
    if any(layer.window for layer in positions):
        keys.refuse(_refused_with_a_window(family, sizes, positions[0].rope))
    return Config(family, sizes, eps, tuple(positions))


def _refused_with_a_window(family: Family, sizes: Sizes, rope: Rope) -> Refusals:
    head_size = "another head size in windows", (sizes.head_dim,)
    refused: Refusals = {
        "attention.key_length_swa": head_size,
        "attention.value_length_swa": head_size,
        "rope.dimension_count_swa": ("another RoPE size in windows", (rope.dims,)),
    }
    if not family.global_every:
        mixed = f"both local and global layers in {family.name}"
        refused["attention.sliding_window_pattern"] = mixed, (0, [True] * sizes.layers)
        refused["rope.freq_base_swa"] = mixed, (rope.base,)
    return refused


def _check_sizes(keys: Metadata, sizes: Sizes) -> None:
    """Check sizes against the file's own size, before allocating by them."""
    tensors = keys.file.tensors.values()
    if sizes.layers > len(tensors):
        raise keys.error(
            "block_count", f"is {sizes.layers}, but there are {len(tensors)} tensors"
        )
    if sizes.head_dim > max(max(tensor.shape, default=1) for tensor in tensors):
        raise keys.error(
            "attention.key_length", f"is {sizes.head_dim}, longer than any tensor"
        )
    keys.check_limit("block_count", sizes.layers, LAYERS)
    keys.check_limit("attention.key_length", sizes.head_dim, HEAD_SIZE)
    if keys.count("attention.value_length", sizes.head_dim) != sizes.head_dim:
        raise keys.refusal("attention.value_length", "values of another size than keys")
