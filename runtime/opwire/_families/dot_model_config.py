"""Translate a `.model` file's config to the GGUF keys that the families read."""

from typing import Any

from opwire._base.errors import Unsupported, listing
from opwire._base.limits import HEAD_SIZE
from opwire._formats.dot_model import DotModel
from opwire._formats.metadata import Contents, Metadata, Refusals
from opwire._formats.names import EMBEDDING, HEAD, gguf_name
from opwire._formats.positions import YARN_NUMBERS, llama3_divisors
from opwire._tensors.tensor import Tensor, from_array

# Gemma is absent: the format does not say whether its stored gains include the +1.
_FAMILY_OF_TYPE = {
    "llama": "llama",
    "mistral": "llama",
    "phi3": "phi3",
    "qwen2": "qwen2",
    "qwen3": "qwen3",
}
_REQUIRED_COUNTS = {
    "num_hidden_layers": "block_count",
    "hidden_size": "embedding_length",
    "intermediate_size": "feed_forward_length",
    "num_attention_heads": "attention.head_count",
}
_OPTIONAL_COUNTS = {
    "num_key_value_heads": "attention.head_count_kv",
    "head_dim": "attention.key_length",
}
_REFUSED: Refusals = {
    "attn_logit_softcapping": ("soft-capped scores", (0,)),
    "final_logit_softcapping": ("soft-capped logits", (0,)),
    "hidden_act": ("that activation", ("silu",)),
    "hidden_activation": ("that activation", ("silu",)),
    "is_causal": ("attention to later tokens", (True,)),
    "num_experts": ("mixtures of experts", (0,)),
    "num_local_experts": ("mixtures of experts", (0,)),
    "rope_interleaved": ("RoPE on neighbours", (False,)),
    "rope_scaling": ("that scaling", ()),  # where it is not a table
    "use_sliding_window": ("a window on some layers", (False,)),
}


def tensors_with_head(file: DotModel) -> dict[str, Tensor]:
    key = "tie_word_embeddings"
    is_tied = Metadata(file, "architecture.").flag(key, Metadata(file).flag(key, True))
    tensors = dict(file.tensors)
    if is_tied and EMBEDDING in tensors:
        tensors[HEAD] = tensors[EMBEDDING]
    return tensors


def decoder_keys(file: DotModel) -> Contents:
    """The config and the tensors' names. Rows stay in Hugging Face's order."""
    model_type = Metadata(file).string("model_type")
    if model_type not in _FAMILY_OF_TYPE:
        raise Unsupported(
            f"{file.path}: model_type is {model_type!r}, and opwire builds a graph "
            f"only for {listing(list(_FAMILY_OF_TYPE))}",
            actual=model_type,
            remediation="give the model a graph that reads only its own tensors",
        )
    family, config = _FAMILY_OF_TYPE[model_type], Metadata(file, "architecture.")
    config.refuse(_REFUSED)

    keys: dict[str, Any] = {new: config.count(k) for k, new in _REQUIRED_COUNTS.items()}
    keys |= {new: config.count(k) for k, new in _OPTIONAL_COUNTS.items() if k in config}
    eps = config.number("rms_norm_eps")
    keys["attention.layer_norm_rms_epsilon"] = 1 / eps if eps >= 1 else eps
    if model_type in ("mistral", "phi3"):
        keys["attention.sliding_window"] = config.integer("sliding_window", 0)

    tensors = {gguf_name(n, family) or n: t for n, t in tensors_with_head(file).items()}
    _add_rope(config, keys, tensors)
    metadata = {f"{family}.{key}": value for key, value in keys.items()}
    return Contents(file.path, {"general.architecture": family, **metadata}, tensors)


def _add_rope(
    config: Metadata, keys: dict[str, Any], tensors: dict[str, Tensor]
) -> None:
    older = Metadata(config.file, f"{config.prefix}rope_scaling.")
    newer = Metadata(config.file, f"{config.prefix}rope_parameters.")
    has_older = any(key.startswith(older.prefix) for key in config.file.metadata)
    rope = older if has_older else newer

    def setting(key: str, default: float) -> float:
        return older.number(key, newer.number(key, config.number(key, default)))

    head_dim = keys["embedding_length"] // keys["attention.head_count"]
    head_dim = keys.get("attention.key_length", head_dim)
    config.check_limit("head_dim", head_dim, HEAD_SIZE)
    if not 0 < (share := setting("partial_rotary_factor", 1.0)) <= 1:
        raise config.error("partial_rotary_factor", f"is {share}, expected 0 to 1")
    keys["rope.dimension_count"] = dims = int(head_dim * share)
    keys["rope.freq_base"] = base = setting("rope_theta", 1e4)

    kind = "rope_type" if "rope_type" in rope else "type"
    needs_kind = has_older or "factor" in rope
    match rope.string(kind) if needs_kind else rope.string(kind, "default"):
        case "default":
            pass
        case "linear":
            keys["rope.scaling.factor"] = rope.number("factor")
        case "yarn" if "mscale" not in rope and "mscale_all_dim" not in rope:
            trained = "original_max_position_embeddings"
            scaling = {
                new: rope.number(k) for k, new in YARN_NUMBERS.items() if k in rope
            } | {
                "type": "yarn",
                "factor": rope.number("factor"),
                "yarn_truncate": rope.flag("truncate", True),
                "original_context_length": (
                    rope.count(trained)
                    if trained in rope
                    else config.count("max_position_embeddings")
                ),
            }
            keys |= {f"rope.scaling.{key}": value for key, value in scaling.items()}
        case "llama3":
            divisors = llama3_divisors(
                base,
                dims,
                factor=rope.number("factor"),
                low=rope.number("low_freq_factor"),
                high=rope.number("high_freq_factor"),
                trained=rope.count("original_max_position_embeddings"),
            )
            tensors["rope_freqs.weight"] = from_array("rope_scaling", divisors)
        case _:
            raise rope.refusal(kind, "that scaling")
