"""Read a llama-family `config.json`, refusing what GGUF's llama cannot express."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opwire._base.errors import FileError
from opwire._base.files import parsing
from opwire._base.limits import HEAD_SIZE
from opwire._base.text import unquoted
from opwire._convert.reading import read_json, refusal
from opwire._formats.positions import YARN_NUMBERS, llama3_divisors
from opwire._formats.sizes import Sizes

_ARCHITECTURES = ("LlamaForCausalLM", "LLaMAForCausalLM", "MistralForCausalLM")

# Settings that change the arithmetic, with the one value that is supported.
_FIXED = {
    "attention_bias": False,
    "hidden_act": "silu",
    "is_causal": True,
    "mlp_bias": False,
    "partial_rotary_factor": 1,
    "quantization_config": None,
    "rope_interleaved": False,
}
_MISTRAL_WINDOW = 4096  # where a Mistral config has no `sliding_window` key


@dataclass(frozen=True, slots=True)
class Rope:
    base: float
    scaling: dict[str, Any] = field(default_factory=dict)  # keys under `rope.scaling.`
    divisors: NDArray[np.float32] | None = None  # of each pair's angle, for Llama 3


@dataclass(frozen=True, slots=True)
class Config:
    sizes: Sizes
    context: int
    window: int | None
    vocab: int
    norm_epsilon: float
    tied_head: bool
    rope: Rope


@dataclass(frozen=True, slots=True)
class _Settings:
    """Positive numbers from a JSON object, in which null means absent."""

    path: Path
    values: dict[str, Any]

    def integer(self, key: str, default: int | None = None) -> int:
        return int(self._positive(key, default, "integer", int))

    def number(self, key: str, default: float | None = None) -> float:
        return float(self._positive(key, default, "number", int, float))

    def _positive(self, key: str, default: object, kind: str, *types: type) -> Any:
        value: Any = default if self.values.get(key) is None else self.values[key]
        value = unquoted(value)
        if type(value) not in types or not 0 < value < 2**32:
            found = "missing" if value is None else repr(value)
            raise FileError(
                f"{self.path}: {key} is {found}, expected a positive {kind}"
            )
        return value


def read_config(folder: Path) -> Config:
    path = folder / "config.json"
    raw = read_json(path)
    with parsing(path):
        architecture = (raw.get("architectures") or [raw.get("model_type")])[0]
        # Older configs have `rope_theta` and `rope_scaling`, newer ones one object.
        rope = raw.get("rope_scaling") or raw.get("rope_parameters") or {}
        settings = _Settings(path, raw | rope)
    if architecture not in _ARCHITECTURES:
        raise refusal(path, f"a {architecture} model, only Llama and Mistral ones")
    for key, value in _FIXED.items():
        if unquoted(settings.values.get(key)) not in (None, value):
            raise refusal(path, f"a model with {key} = {settings.values[key]!r:.60}")

    width = settings.integer("hidden_size")
    heads = settings.integer("num_attention_heads")
    kv_heads = settings.integer("num_key_value_heads", heads)
    head_dim = settings.integer("head_dim", width // heads)
    if head_dim > HEAD_SIZE:
        raise FileError(f"{path}: head_dim is {head_dim}; the limit is {HEAD_SIZE:,}")
    if heads % kv_heads or head_dim % 2:
        raise FileError(
            f"{path}: {heads} heads of size {head_dim} with {kv_heads} key/value "
            "heads, expected an even size and equal groups"
        )

    # llama.cpp ignores a llama's window, so the context ends before one would slide.
    context, window = settings.integer("max_position_embeddings"), None
    if architecture == "MistralForCausalLM" and raw.get("sliding_window", True):
        seen = settings.integer("sliding_window", _MISTRAL_WINDOW)
        if seen < context:
            context = window = seen

    return Config(
        sizes=Sizes(
            layers=settings.integer("num_hidden_layers"),
            width=width,
            feed_forward=settings.integer("intermediate_size"),
            heads=heads,
            kv_heads=kv_heads,
            head_dim=head_dim,
        ),
        context=context,
        window=window,
        vocab=settings.integer("vocab_size"),
        norm_epsilon=settings.number("rms_norm_eps", 1e-6),
        tied_head=bool(unquoted(raw.get("tie_word_embeddings"))),
        rope=_read_rope(settings, rope.get("rope_type", rope.get("type")), head_dim),
    )


def _read_rope(settings: _Settings, scaling: object, head_dim: int) -> Rope:
    base = settings.number("rope_theta", 10_000)
    match scaling:
        case None | "default":
            return Rope(base)
        case "linear":
            return Rope(base, {"type": "linear", "factor": settings.number("factor")})
        case "yarn":
            return Rope(base, _yarn_keys(settings))
        case "llama3":
            return Rope(base, divisors=_llama3_divisors(settings, base, head_dim))
    raise refusal(settings.path, f"RoPE scaling of type {scaling!r}")


def _yarn_keys(settings: _Settings) -> dict[str, Any]:
    given = {key for key, value in settings.values.items() if value is not None}
    if "mscale" in given or "mscale_all_dim" in given:
        raise refusal(settings.path, "YaRN with mscale")
    context = settings.integer("max_position_embeddings")
    trained = settings.integer("original_max_position_embeddings", context)
    return {
        "type": "yarn",
        "factor": context / trained,
        "original_context_length": trained,
        "yarn_truncate": bool(unquoted(settings.values.get("truncate", True))),
    } | {new: settings.number(key) for key, new in YARN_NUMBERS.items() if key in given}


def _llama3_divisors(
    settings: _Settings, base: float, head_dim: int
) -> NDArray[np.float32]:
    factor = settings.number("factor")
    low = settings.number("low_freq_factor")
    high = settings.number("high_freq_factor")
    trained_context = settings.integer("original_max_position_embeddings")
    if low >= high:
        raise FileError(
            f"{settings.path}: low_freq_factor is {low}, expected less than "
            f"high_freq_factor, {high}"
        )
    return llama3_divisors(base, head_dim, factor, low, high, trained_context)
