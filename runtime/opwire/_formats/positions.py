"""The rotary embedding and the attention window of each layer of a decoder."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from opwire._base.errors import InvalidRope, UnknownValue, Unsupported
from opwire._formats.families import Family
from opwire._formats.metadata import Metadata, Refusals
from opwire._formats.sizes import Sizes, check_shape

_FREQS = "rope_freqs.weight"
_SHORT, _LONG = "rope_factors_short.weight", "rope_factors_long.weight"
_WINDOW, _PATTERN = "attention.sliding_window", "attention.sliding_window_pattern"
_DEFAULT_BASE = 1e4
# Of a base, factor or gain, so that a product of two is still a normal float32.
_LEAST, _MOST = 1e-18, 1e18
_REFUSED_WITH_YARN: Refusals = {
    "rope.scaling.yarn_ext_factor": ("a blend with linear scaling", (-1, 1)),
    "rope.scaling.yarn_log_multiplier": ("DeepSeek's YaRN", (0,)),
}
# What a Hugging Face config may say of YaRN, and GGUF's key under `rope.scaling.`.
YARN_NUMBERS = {
    "factor": "factor",
    "attention_factor": "yarn_attn_factor",
    "beta_fast": "yarn_beta_fast",
    "beta_slow": "yarn_beta_slow",
}


@dataclass(frozen=True, slots=True, eq=False)
class Rope:
    """Pair i of a head's first `dims` values turns by `base^(-2i/dims) / divisors[i]`.

    LongRoPE has `long`, which takes over for a text of more than `trained` tokens.
    """

    dims: int
    base: float
    divisors: NDArray[np.float64]
    gain: float = 1.0  # on the values that turn
    long: "Rope | None" = None
    trained: int = 0
    sources: tuple[str, ...] = ()  # the tensors that it was read from

    @property
    def frequencies(self) -> NDArray[np.float64]:
        """Radians per position."""
        pairs = np.arange(len(self.divisors))
        return self.base ** (-2 * pairs / self.dims) / self.divisors


@dataclass(frozen=True, slots=True)
class Positions:
    rope: Rope
    window: int | None = None  # the positions that a query sees, its own included
    is_local: bool = False  # among global layers, whose RoPE it does not share


def read_positions(
    keys: Metadata, family: Family, sizes: Sizes, layer: int
) -> Positions:
    dims = keys.integer("rope.dimension_count", sizes.head_dim)
    if dims % 2 or sizes.head_dim % 2 or not 0 < dims <= sizes.head_dim:
        raise InvalidRope(
            f"{keys.file.path}: RoPE turns {dims} values of a head of "
            f"{sizes.head_dim}, expected an even number of each, and no more than all",
            expected=f"an even number up to {sizes.head_dim}",
            actual=dims,
        )
    window = keys.count(_WINDOW) if keys.integer(_WINDOW, 0) else None
    if window and family.global_every:
        if _is_local(keys, family.global_every, layer):
            base = _positive(keys, "rope.freq_base_swa", _DEFAULT_BASE)
            return Positions(Rope(dims, base, np.ones(dims // 2)), window, True)
        window = None
    return Positions(_scaled_rope(keys, family, dims), window)


def llama3_divisors(
    base: float, dims: int, factor: float, low: float, high: float, trained: int
) -> NDArray[np.float32]:
    """Slow pairs are slowed by `factor`, fast ones kept, and those between blended."""
    with np.errstate(all="ignore"):  # what comes of bad settings is refused on reading
        turns = trained * Rope(dims, base, np.ones(dims // 2)).frequencies / math.tau
        kept = np.clip((turns - low) / (high - low), 0, 1)
        divisors: NDArray[np.float64] = 1 / (kept + (1 - kept) / factor)
        return divisors.astype(np.float32)


def _is_local(keys: Metadata, global_every: int, layer: int) -> bool:
    pattern = keys.file.metadata.get(keys.prefix + _PATTERN)
    if not isinstance(pattern, list):
        return (layer + 1) % keys.count(_PATTERN, global_every) != 0
    if layer >= len(pattern):
        raise keys.error(_PATTERN, f"has no entry for layer {layer}")
    return bool(pattern[layer])


def _scaled_rope(keys: Metadata, family: Family, dims: int) -> Rope:
    tensors = keys.file.tensors
    scaling = keys.string("rope.scaling.type", "linear")
    is_long = family.long_rope and (
        scaling == "longrope" or _SHORT in tensors or _LONG in tensors
    )
    # YaRN's gain would have to pass over the layers that have a RoPE of their own.
    other = "longrope" if is_long else None if family.global_every else "yarn"
    if scaling not in ("none", "linear", other):
        raise keys.refusal("rope.scaling.type", "that scaling")

    factor = 1.0
    for key in "rope.scale_linear", "rope.scaling.factor":  # the older spelling first
        if scaling in ("linear", "yarn") and keys.number(key, 0.0) != 0:
            factor = _positive(keys, key, factor)
    rope = Rope(
        dims,
        base=_positive(keys, "rope.freq_base", _DEFAULT_BASE),
        divisors=np.full(dims // 2, factor),
        gain=_positive(keys, "rope.scaling.attn_factor", 1.0),
    )
    if scaling == "yarn":
        rope = _yarn(keys, rope, factor)
    if is_long:
        return replace(
            _divided(keys, rope, _SHORT),
            long=_divided(keys, rope, _LONG),
            trained=keys.count("rope.scaling.original_context_length"),
            sources=(_SHORT, _LONG),
        )
    if family.rope_freqs and _FREQS in tensors:
        return _divided(keys, rope, _FREQS)
    return rope


def _yarn(keys: Metadata, rope: Rope, factor: float) -> Rope:
    """Pairs that turned often in training keep their speed; slow ones are scaled."""
    keys.refuse(_REFUSED_WITH_YARN)
    if rope.base <= 1:
        raise keys.error(
            "rope.freq_base", f"is {rope.base}, and YaRN needs more than 1"
        )
    key = "rope.scaling.original_context_length"
    trained = keys.count(key if key in keys else "context_length")

    def pair_that_turns(key: str, default: float) -> float:
        turns = _positive(keys, f"rope.scaling.{key}", default)
        return rope.dims / 2 * math.log(trained / (turns * math.tau), rope.base)

    first = pair_that_turns("yarn_beta_fast", 32)
    last = pair_that_turns("yarn_beta_slow", 1)
    if keys.flag("rope.scaling.yarn_truncate", True):
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, rope.dims - 1)
    scaled = ((np.arange(rope.dims // 2) - first) / (last - first or 1e-3)).clip(0, 1)
    gain = rope.gain * _yarn_gain(keys, usual=1 + 0.1 * math.log(max(factor, 1)))
    if not _LEAST <= gain <= _MOST:
        raise keys.error("rope.scaling.attn_factor", f"makes a gain of {gain}")
    return replace(rope, divisors=1 / (1 - scaled + scaled / factor), gain=gain)


def _yarn_gain(keys: Metadata, usual: float) -> float:
    """YaRN's gain on q and k, from a key that has two meanings.

    llama.cpp's converter stores there a config's `attention_factor`, which is the whole
    gain, or else its `attn_factor`, a multiplier that transformers and llama.cpp both
    ignore. Configs of the first kind have `truncate`, which our converter always
    stores. Without it, only the values that each kind is known to have are taken.
    """
    stored = _positive(keys, key := "rope.scaling.yarn_attn_factor", usual)
    if "rope.scaling.yarn_truncate" in keys:
        return stored
    is_multiplier = stored == 1 or math.isclose(stored * usual, 1, rel_tol=1e-3)
    if is_multiplier or math.isclose(stored, usual, rel_tol=1e-6):
        return usual
    raise Unsupported(
        f"{keys.file.path}: key {keys.prefix + key!r} is {stored:g}, which may be "
        f"YaRN's whole gain or a multiplier of the usual {usual:g}",
        actual=stored,
        remediation='if the config has `attention_factor`, add `"truncate": true` '
        "beside it, and otherwise remove its `attn_factor`; then convert it again",
    )


def _divided(keys: Metadata, rope: Rope, name: str) -> Rope:
    path = keys.file.path
    if name not in keys.file.tensors:
        raise UnknownValue(f"{path}: tensor {name!r} is missing, and RoPE needs it")
    check_shape(path, keys.file.tensors[name], rope.divisors.shape)
    divisors = keys.file.tensors[name].to_numpy()
    if (bad := divisors[~((divisors > 0) & (divisors < math.inf))]).size:
        raise InvalidRope(
            f"{path}: tensor {name!r} holds {bad[0]}, expected positive numbers",
            expected="positive numbers",
            actual=float(bad[0]),
        )
    return replace(rope, divisors=rope.divisors * divisors, sources=(name,))


def _positive(keys: Metadata, key: str, default: float) -> float:
    if not _LEAST <= (value := keys.number(key, default)) <= _MOST:
        raise InvalidRope(
            f"{keys.file.path}: {keys.prefix}{key} is {value}, expected a positive, "
            f"finite number, from {_LEAST} to {_MOST}",
            expected="a positive, finite number",
            actual=value,
        )
    return value
