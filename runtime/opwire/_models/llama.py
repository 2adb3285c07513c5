"""The llama family: from a GGUF file's metadata to its graph.

The graph maps `input_ids[T]` and `pos[T]` to `logits[T, vocab]`, and uses Hugging
Face's weight names and row order.
"""

from dataclasses import dataclass

import opwire_graph as ir
from opwire._errors import Unsupported
from opwire._weights.gguf import GGUFFile
from opwire._weights.metadata import Metadata

ROPE_DIVISORS = "rope.divisors"


@dataclass(frozen=True, slots=True)
class Config:
    layers: int
    context: int
    heads: int
    kv_heads: int
    head_dim: int
    eps: float
    rope_base: float
    rope_factor: float  # of linear scaling
    has_rope_divisors: bool


def read_config(file: GGUFFile) -> Config:
    keys = Metadata(file, "llama.")

    def count(key: str, default: int | None = None) -> int:
        value = keys.integer(key) if default is None else keys.integer(key, default)
        if value < 1:
            raise keys.error(key, f"is {value}, expected 1 or more")
        return value

    def refuse(key: str, feature: str) -> Unsupported:
        found = file.metadata[keys.prefix + key]
        return Unsupported(
            f"{file.path}: {keys.prefix}{key} is {found!r}, and opwire does not run "
            f"{feature}",
            actual=found,
        )

    heads = count("attention.head_count")
    head_dim = count("attention.key_length", count("embedding_length") // heads)
    if (layers := count("block_count")) > len(file.tensors):
        raise keys.error("block_count", f"is {layers}, more than the file has tensors")
    if keys.integer("expert_count", 0):
        raise refuse("expert_count", "mixtures of experts")
    if count("rope.dimension_count", head_dim) != head_dim:
        raise refuse("rope.dimension_count", "partial rotation")
    scaling = keys.string("rope.scaling.type", "linear")
    if scaling not in ("none", "linear"):
        raise refuse("rope.scaling.type", "that scaling")
    factor = keys.number("rope.scaling.factor", keys.number("rope.scale_linear", 0.0))
    factor = factor if factor and scaling == "linear" else 1.0
    return Config(
        layers=layers,
        context=count("context_length"),
        heads=heads,
        kv_heads=count("attention.head_count_kv", heads),
        head_dim=head_dim,
        eps=keys.number("attention.layer_norm_rms_epsilon"),
        rope_base=keys.number("rope.freq_base", 1e4),
        rope_factor=factor,
        has_rope_divisors=factor != 1 or "rope_freqs.weight" in file.tensors,
    )


def build_graph(config: Config) -> ir.Graph:
    nodes: list[ir.Node] = []

    def node(name: str, op: ir.Op, *inputs: str) -> str:
        nodes.append(ir.Node(len(nodes), op, inputs, [name]))
        return name

    def apply(module: str, op: ir.Op, x: str) -> str:
        """An op with the weight of a Hugging Face module, and that module's name."""
        return node(module, op, x, f"{module}.weight")

    def rotate(name: str, x: str) -> str:
        by_head = node(f"{name}_heads", ir.Reshape([-1, config.head_dim]), x)
        rope = ir.Rope(config.head_dim, config.head_dim, config.rope_base)
        divisors = [ROPE_DIVISORS] * config.has_rope_divisors
        return node(f"{name}_rotated", rope, by_head, "pos", *divisors)

    def attention(at: str, x: str) -> str:
        q, k, v = (apply(f"{at}.{part}_proj", ir.Matmul(), x) for part in "qkv")
        q, k = rotate(f"{at}.q", q), rotate(f"{at}.k", k)
        cached = f"{at}.keys", f"{at}.values"
        nodes.append(ir.Node(len(nodes), ir.KvCache(), [k, v], cached))
        sdpa = ir.Sdpa(config.heads, config.kv_heads, config.head_dim, causal=True)
        x = node(f"{at}.heads", sdpa, q, *cached)
        x = node(f"{at}.joined", ir.Reshape([-1, config.heads * config.head_dim]), x)
        return apply(f"{at}.o_proj", ir.Matmul(), x)

    def feed_forward(at: str, x: str) -> str:
        gate, up = (
            apply(f"{at}.{part}_proj", ir.Matmul(), x) for part in ("gate", "up")
        )
        x = node(f"{at}.gated", ir.Mul(), node(f"{at}.act", ir.Silu(), gate), up)
        return apply(f"{at}.down_proj", ir.Matmul(), x)

    norm = ir.RmsNorm(config.eps)
    x = apply("model.embed_tokens", ir.TokenEmbed(), "input_ids")
    for layer in range(config.layers):
        at = f"model.layers.{layer}"
        normed = apply(f"{at}.input_layernorm", norm, x)
        x = node(f"{at}.attended", ir.Add(), x, attention(f"{at}.self_attn", normed))
        normed = apply(f"{at}.post_attention_layernorm", norm, x)
        x = node(at, ir.Add(), x, feed_forward(f"{at}.mlp", normed))
    node("logits", ir.Matmul(), apply("model.norm", norm, x), "lm_head.weight")
    return ir.Graph(nodes)
